"""The content and the files of `gramdsl report`."""

import csv
import html
import json
import math
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gramdsl.api import Plot, Section, Series
from gramdsl.report.drawing.layout import LayoutEdge, compute_layout
from gramdsl.report.exports import format_latex
from gramdsl.report.pruning import MAX_STATES, prune_diagram
from reports import LABELS, create_figure_sections, create_report, generate_state_diagram
from support import EXAMPLES, STORED, read_directory

REPORT_DIRECTORY = Path("run/report")


def read_page_text():
    return html.unescape(re.sub(r"<[^>]*>", "", (REPORT_DIRECTORY / "report.html").read_text()))


def read_csv_rows(name):
    with (REPORT_DIRECTORY / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def parse_svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_every_family_is_reported_from_the_run_directory_alone(gramdsl):
    shutil.copy(EXAMPLES / "anbncn.txt", "data.txt")
    models = "model p = program(Lean)  model h = hmm(states: 1..3)  model a = automaton  model n = ngram"
    Path("a.gram").write_text(f'import learn  data d = "data.txt"  {models}  model g = pcfg')
    run = gramdsl("run", "a.gram", "--steps", 600, "--seed", 1, "--out", "run", "--json").json
    Path("data.txt").unlink()
    result = gramdsl("report", "run", "--pdf")
    assert (result.out, result.err) == (f"{REPORT_DIRECTORY / 'report.html'}\n", "")
    figure_names = (
        "h-bic-by-number-of-states h-state-diagram h-transitions h-emissions a-state-diagram n-next-symbols "
        "g-parse-trees p-best-program p-restarts p-chain-traces p-ladder simulated-lengths simulated-repeats"
    )
    for name in figure_names.split():
        assert parse_svg_texts((REPORT_DIRECTORY / f"figures/{name}.svg").read_bytes())
        assert (REPORT_DIRECTORY / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert run["data"]["sha256"] in read_page_text()
    assert read_csv_rows("tables/result-comparison")[1][0] == run["best"]
    hmm = next(model for model in run["models"] if model["name"] == "h")
    assert (
        np.array(read_csv_rows("figures/h-transitions"))[2:, 1:-1].astype(float).tolist()
        == hmm["transitions"]
    )
    assert sum(row[1].endswith("start") for row in read_csv_rows("figures/h-bic-by-number-of-states")) == len(
        hmm["restarts"]
    )
    for name in "a-next-symbols", "n-next-symbols":
        assert np.array(read_csv_rows(f"figures/{name}"))[1:, 1:].astype(float).sum(1) == pytest.approx(1)


def test_ngram_report_has_a_distribution_per_context(gramdsl):
    Path("data.txt").write_text("abc\t900\ncbd\t100\n")
    Path("a.gram").write_text('data d = "data.txt"  model n = ngram(order: 3)')
    gramdsl("run", "a.gram", "--out", "run")
    gramdsl("report", "run")
    header, *body = read_csv_rows("figures/n-next-symbols")
    most_probable = {row[0]: header[1 + np.array(row[1:], float).argmax()] for row in body}
    assert most_probable == {
        **{"(start)": "a", "(start) a": "b", "ab": "c", "bc": "(stop)"},
        **{"(start) c": "b", "cb": "d", "bd": "(stop)"},
    }


@pytest.mark.parametrize("run_name", sorted(path.name for path in STORED.iterdir()))
def test_every_stored_run_has_a_report(gramdsl, run_name):
    result = gramdsl("report", STORED / run_name / "run", "--out", REPORT_DIRECTORY)
    assert (result.status, result.err) == (0, "")
    pages = "".join(path.read_text(encoding="utf-8") for path in Path(REPORT_DIRECTORY).rglob("*.html"))
    assert all(
        f"Model {name}" in pages for name in json.loads((STORED / run_name / "scores.json").read_text())
    )


def test_a_stored_run_keeps_its_traces_and_its_data(gramdsl):
    gramdsl("report", STORED / "format-1-with-data" / "run", "--out", REPORT_DIRECTORY)
    assert read_csv_rows("tables/simulated-lengths")[1][:2] == ["the data", "4"]
    assert len(read_csv_rows("figures/m-chain-traces")) == 1 + 2 * 10


def test_report_includes_a_plugin_that_uses_the_oldest_api(gramdsl):
    create_report(gramdsl, write=lambda model, data: [Section(f"{data.tokens} tokens")])
    assert "heads & tails" in read_page_text()
    assert "7 tokens" in read_page_text()
    assert read_csv_rows("tables/m-sides") == [["side", "probability"], ["heads", "-0.5"]]


def test_a_failing_section_does_not_abort_the_report(gramdsl):
    run = create_report(gramdsl, write=lambda model, data: 1 / 0)
    assert "ZeroDivisionError" in run("report", "run").err
    assert "The section `mine` is missing" in read_page_text()
    assert "heads & tails" in read_page_text()


def test_an_invalid_figure_does_not_abort_the_report(gramdsl):
    create_report(gramdsl, Section("odd", figure=Plot("x", "y", [Series("uneven", [1, 2], [1])])))
    assert "`odd` is missing" in read_page_text()
    assert "heads & tails" in read_page_text()


def test_the_checks_against_the_data_are_exact(gramdsl):
    create_report(gramdsl, data="ab\n" * 6 + "aaab\n" * 3 + "b\n")
    real = [row for row in read_csv_rows("figures/simulated-lengths") if row[1] == "the data"]
    fractions = {float(x): float(y) for *_, x, y in real if float(y)}
    assert fractions == pytest.approx({1: 0.1, 2: 0.6, 4: 0.3})
    repeats = [row for row in read_csv_rows("figures/simulated-repeats") if row[:2] == ["a", "the data"]]
    assert [float(row[3]) for row in repeats[:3]] == pytest.approx([6 / 9, 0, 3 / 9])
    assert float(read_csv_rows("tables/simulated-lengths")[2][2]) == pytest.approx(2, abs=0.15)
    worst = read_csv_rows("tables/m-worst-fitted-sequences")[1:]
    assert [row[0] for row in worst] == ["ab", "aaab", "b"]
    assert float(worst[0][4]) == pytest.approx(math.log(0.6 * 27) / 3)


def test_the_verdict_and_comparison_come_first(gramdsl):
    run = create_report(gramdsl)
    path = Path("run/run.json")
    comparison = [{"model": "m", "held_out": -1234.56, "regular": True}, {"model": "other", "held_out": None}]
    added = {"verdict": "non-regular", "evidence": ["No automaton <fits>."], "comparison": comparison}
    path.write_text(json.dumps(json.loads(path.read_text()) | added))
    run("report", "run")
    offsets = [
        read_page_text().index(text)
        for text in ("Verdict: non-regular", "automaton <fits>", "−1,234.6", "Sides")
    ]
    assert offsets == sorted(offsets)
    assert read_csv_rows("tables/result-comparison")[0] == ["model", "held out", "regular"]


def test_labels_are_escaped_in_every_format(gramdsl):
    create_report(gramdsl, *create_figure_sections(LABELS))
    assert " ".join(LABELS) in read_page_text()
    assert "<img" not in (REPORT_DIRECTORY / "report.html").read_text()
    for name in "plot", "matrix", "trees", "machine":
        assert set(LABELS) <= set(parse_svg_texts((REPORT_DIRECTORY / f"figures/m-{name}.svg").read_bytes()))
    machine = pygraphviz.AGraph(str(REPORT_DIRECTORY / "machines/m-machine.dot"))
    assert set(LABELS) <= set(parse_svg_texts(machine.draw(format="svg", prog="dot")))
    escaped_labels = [f"'{label}" if label[0] in "=-@" else label for label in LABELS]
    assert read_csv_rows("tables/m-table")[1:] == [[label, "-1234.5"] for label in escaped_labels]
    assert read_csv_rows("figures/m-matrix")[0][1:] == escaped_labels
    latex = (REPORT_DIRECTORY / "tables/m-table.tex").read_text()
    for cell in (
        r"\$x\textasciicircum{}2\$",
        r"\textbackslash{}N",
        r"50\%",
        r"\&amp;",
        "{[}a{]}",
        "$-$1,234.5",
    ):
        assert cell in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no TeX")
def test_latex_compiles(tmp_path):
    table = format_latex([["[label]", "*"], *([label * 20, -math.inf] for label in [*LABELS, "(ε)…é'`|"])])
    text = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{table}\\end{{document}}"
    (tmp_path / "a.tex").write_text(text)
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "a"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("values", [[], [None], [0, 0], [-math.inf, -5], [1e-9, 1e12]])
def test_a_plot_accepts_missing_and_extreme_values(gramdsl, values):
    series = [Series(style, range(len(values)), values, style) for style in ("curve", "bars")]
    plots = [Plot("x", "y", series, y_scale=scale) for scale in ("linear", "log", "symlog")]
    create_report(gramdsl, *(Section(plot.y_scale, figure=plot) for plot in plots))
    assert "y" in parse_svg_texts((REPORT_DIRECTORY / "figures/m-log.svg").read_bytes())


@settings(max_examples=30)
@given(st.integers(1, 80), st.integers(0, 1000))
def test_a_pruned_machine_is_connected_and_its_arrows_join_their_states(size, seed):
    pruned = prune_diagram(
        generate_state_diagram(list(map(str, range(size))), "ab", np.random.default_rng(seed))
    )
    reached = {0}
    for link in pruned.links:
        assert link.source in reached
        reached.add(link.target)
    assert reached == set(pruned.states)
    assert len(reached) == min(size, MAX_STATES)
    edges = [LayoutEdge(link.source, link.target, (30, 10), 1) for link in pruned.links]
    layout = compute_layout(dict.fromkeys(pruned.states, (40, 20)), edges)
    for edge, route in zip(edges, layout.routes, strict=True):
        assert math.dist(route.curve[0], layout.positions[edge.source]) < 30
        assert math.dist(route.tip, layout.positions[edge.target]) < 30


def test_a_long_chain_is_wrapped_to_fit_a_page():
    edges = [LayoutEdge(state, state + 1, (20, 10), 1) for state in range(45)]
    assert compute_layout(dict.fromkeys(range(46), (40, 30)), edges).overflow <= 1


def test_a_report_is_reproducible_and_does_not_block_an_overwrite(gramdsl):
    run = create_report(gramdsl)
    first = read_directory("run")
    assert run("report", "run", "--pdf").status == run("report", "run").status == 0
    assert read_directory("run") == first
    assert run("run", "a.gram", "--out", "run", "--overwrite").status == 0
    assert not REPORT_DIRECTORY.exists()


@pytest.mark.parametrize(
    ("name", "status"), [("tables/m-sides.tex", 2), ("report.html", 2), ("notes.txt", 0)]
)
def test_user_files_and_edits_are_preserved(gramdsl, name, status):
    run = create_report(gramdsl)
    (REPORT_DIRECTORY / name).write_text("mine")
    before = read_directory("run")
    assert run("report", "run").status == status
    assert run("run", "a.gram", "--out", "run", "--overwrite").status == 2
    assert read_directory("run") == before


@pytest.mark.parametrize(
    ("file", "text", "arguments", "message"),
    [
        ("report.html", "mine", ["--out", "."], "files of your own"),
        ("mine", "", ["--out", "mine"], "cannot write"),
        ("run/data.json", '{"symbols": []}', [], "damaged"),
        ("run/run.json", '{"format": 1}', [], "damaged"),
    ],
)
def test_bad_input_is_an_error_that_changes_nothing(gramdsl, file, text, arguments, message):
    run = create_report(gramdsl)
    Path(file).write_text(text)
    before = read_directory(".")
    result = run("report", "run", *arguments)
    assert (result.status, read_directory(".")) == (2, before)
    assert message in result.err


def test_a_run_without_its_data_sample_still_has_a_report(gramdsl):
    run = create_report(gramdsl)
    Path("run/data.json").unlink()
    assert run("report", "run").status == 0
    assert "holds none of the data" in read_page_text()
    assert not any(re.search(rb"\ba+ab\b", content) for content in read_directory("run").values())


def test_several_data_sets_get_separate_reports_and_an_overview(gramdsl):
    Path("one.txt").write_text("ab\n")
    Path("two.txt").write_text("abc\nabc\n")
    spec = 'data x = "one.txt"  data y = "two.txt"  model m = ngram on x  model n = ngram on y'
    Path("a.gram").write_text(spec)
    assert gramdsl("run", "a.gram", "--out", "run", "--json").json
    assert gramdsl("report", "run").status == gramdsl("report", "run/x").status == 0
    assert [row[:4] for row in read_csv_rows("tables/result-best-model-on-each-data-set")[1:]] == [
        ["x", "1", "2", "m"],
        ["y", "2", "6", "n"],
    ]
    links = re.findall(r'href="([^#].*?)"', (REPORT_DIRECTORY / "report.html").read_text())
    assert [re.findall("<h1>(.*?)<", (REPORT_DIRECTORY / link).read_text()) for link in links] == [
        ["one.txt: x"],
        ["two.txt: y"],
    ]
    assert gramdsl("run", "a.gram", "--out", "run", "--overwrite").status == 0
