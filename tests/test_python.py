"""Tests of the Python API, as a notebook uses it."""

import contextlib
import math
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import gramdsl as api
from gramdsl import Data, InputError, Run, Spec
from gramdsl.api import ReportSection, Section
from gramdsl.interface import searching
from support import EXAMPLES, create_plugin, find_code_blocks

pytestmark = pytest.mark.usefixtures("gramdsl")

COUNTS = {"ab": 50, "aabb": 25, "aaabbb": 12, "aaaabbbb": 6}
FINITE = "model h = hmm(states: 1..3)  model n = ngram(order: 2)"
COIN = 'grammar Coin { S -> "h" [3] | "t" [1] }'


@pytest.mark.parametrize("name", ["python", "curves"])
def test_the_manuals_examples_run(gramdsl, name, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("examples").symlink_to(EXAMPLES)
    namespace = {}
    for language, text in find_code_blocks(name):
        if language == "python":
            exec(text, namespace)
        for line in text.splitlines() if language == "console" else ():
            assert (result := gramdsl(*shlex.split(line)[2:])).status == 0, result.err
    results = [
        value for value in namespace.values() if isinstance(value, Spec | Run | Data | api.Model | api.Table)
    ]
    assert results
    for value in results:
        assert "is missing" not in repr(value) + value._repr_html_()


def test_heavy_libraries_are_imported_lazily():
    code = """
import sys, gramdsl
assert not {"numpy", "click", "lark"} & sys.modules.keys()
run = gramdsl.Spec("model n = ngram").fit(["ab", "b"] * 5)
run.score(["ab"])._repr_html_(), run._repr_html_()
assert not {"pandas", "polars", "pyarrow", "matplotlib", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(api, name).__name__ == name for name in api.__all__)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (["ab", "", "ab", " b\n"], [("a", "b"), (), ("a", "b"), ("b",)]),
        (["the dog", "cat", " "], [("the", "dog"), ("cat",), ()]),
        (["e\u0301"], [("é",)]),
        (["ab"] * 5 + ["b"], [("a", "b")] * 5 + [("b",)]),
        ([["long call", "ε"], [], ("ab",)], [("long call", "ε"), (), ("ab",)]),
        (np.array([[1, 2], [10, 1]]), [("1", "2"), ("10", "1")]),
        ((text for text in ["a", "b"]), [("a",), ("b",)]),
        (Counter({"ab": 2, "c": 0, "b": 1}), [("a", "b"), ("b",)]),
    ],
)
def test_in_memory_sequences_are_read(source, expected):
    assert Data(source).sequences() == expected


def test_python_results_equal_those_of_the_command_line(gramdsl):
    Path("a.gram").write_text(FINITE)
    Path("a.txt").write_text("".join(f"{text}\t{count}\n" for text, count in COUNTS.items()))
    Path("new.txt").write_text("ab\nba\nε\nabc\nab\n")
    cli_result = gramdsl(
        "run", "a.gram", "--data", "a.txt", "--steps", 90, "--seed", 3, "--out", "cli", "--json"
    )
    run = Spec.read("a.gram").fit(COUNTS, steps=90, seed=3)
    assert run.summary()["data"]["sha256"] == cli_result.json["data"]["sha256"]
    assert list(run.comparison) == cli_result.json["comparison"]
    run.save("api")
    expected = gramdsl("score", "cli", "new.txt", "--json").json
    assert gramdsl("score", "api", "new.txt", "--json").json == expected
    for candidate_run in run, Run.open("api"), Run.open("cli"):
        for new_data in "new.txt", [Path("new.txt")], ["ab", "ba", "", "abc", "ab"]:
            scores = candidate_run.score(new_data)
            assert scores["log_probability"] == pytest.approx(expected["log_probabilities"])
            assert (scores.unseen, scores["sequence"]) == (["c"], ["ab", "ba", "ε", "abc", "ab"])
        expected_samples = gramdsl("sample", "cli", "--seed", 1, "--json").json["sequences"]
        assert list(map(list, candidate_run.sample(seed=1))) == expected_samples
        assert (list(candidate_run.models), candidate_run.best.name) == (
            ["h", "n"],
            cli_result.json["default_model"],
        )


def test_scores_are_a_table():
    scores = Spec(COIN).model().score({"h": 2, "t": 1})
    rows = [
        {"sequence": "h", "count": 2, "log_probability": pytest.approx(math.log(0.75)), "covered": True},
        {"sequence": "t", "count": 1, "log_probability": pytest.approx(math.log(0.25)), "covered": True},
    ]
    assert list(scores) == scores.to_pandas().to_dict("records") == scores.to_polars().to_dicts() == rows
    assert (scores[-1], scores[::-1], scores[2:]) == (rows[1], rows[::-1], [])
    assert scores.total == pytest.approx(math.log(0.75**2 * 0.25))
    with pytest.raises(KeyError, match="did you mean `sequence`"):
        scores["sequences"]


def test_a_single_word_is_not_split_into_characters():
    for data in (
        [["hoo", "krak"], ["hoo"]],
        ["hoo krak", "hoo"],
        {"bout": [1, 1, 2], "call": ["hoo", "krak", "hoo"]},
    ):
        scores = Spec("model n = ngram(order: 1)").fit(data).score(["hoo"])
        assert (scores.unseen, scores["covered"]) == ([], [True])


def test_a_specs_steps_apply_to_a_list_when_fitting_and_scoring():
    run = Spec('data d = "absent.txt" then drop("x")  model n = ngram(order: 1)').fit(["axb", "xa"])
    assert run.best.alphabet == ("a", "b")
    assert run.score(["xbx"])["sequence"] == ["b"]
    assert run.score(Data(["xbx"], unprepared=True)).unseen == ["x"]


def test_groups_are_scored_by_their_own_models():
    events = {"bird": list("AAAABBBB"), "bout": [1, 1, 2, 2] * 2, "call": list("xyxyzzzz")}
    fresh = Spec("model n = ngram(order: 2)").fit(Data(events, then='per("bird")'))
    fresh.save("run")
    for run in fresh, Run.open("run"):
        totals = [run.parts["A"].score(["xy"]).total, run.parts["B"].score(["zz"]).total]
        assert run.score(events)["log_probability"] == pytest.approx(
            [totals[0], totals[0], totals[1], totals[1]]
        )
        assert run.score(events)["bird"] == list("AABB")
        assert run.comparison["data"] == ["A", "B"]
        with pytest.raises(InputError, match="several data sets"):
            run.sample()
        with pytest.raises(InputError, match='no model for "C"'):
            run.score(events | {"bird": list("AAAACCCC")})


def test_a_program_from_text_is_sampled_and_scored():
    model = Spec.read("fleet").program('F0(x) = if(flip(1/2), "a", "b")')
    assert set(model.sample(50, seed=1)) == {("a",), ("b",)}
    scores = model.score(["a", "b"])
    assert scores.figures["log_likelihood"] == pytest.approx(scores.total)
    assert scores.total == pytest.approx(2 * math.log(0.5), abs=0.1)
    assert "flip(1/2)" in repr(model)


def test_save_requires_overwrite_and_an_unsaved_run_can_be_reported():
    run = Spec(FINITE).fit(COUNTS, steps=30)
    with pytest.raises(InputError, match="not saved"):
        run.report()
    assert "Model h" in run.report("pages").read_text(encoding="utf-8")
    assert [path.name for path in Path().iterdir()] == ["pages"]
    run.save("run")
    with pytest.raises(InputError, match="give overwrite=True"):
        run.save("run")
    assert run.save("run", overwrite=True) == Path("run").absolute()
    assert run.report() == Path("run/report/report.html").absolute()


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda: Data(["a", None]).summary(), "item 1 of the list is None"),
        (lambda: Data(["a", ["b"]]).summary(), "all strings, or all lists"),
        (lambda: Data([["a"], [], ["b", math.nan]]).summary(), "item 2 of the list has the symbol nan"),
        (lambda: Data([["a", ""]]).summary(), "has the symbol ''"),
        (lambda: Data([[["a"]]]).summary(), "lists inside"),
        (lambda: Data(["\ud800"]).summary(), "not valid Unicode"),
        (lambda: Data([]), "no sequences"),
        (lambda: Data(3), "3 is not data"),
        (lambda: Data({"a": 0.5}), "the count of 'a' is 0.5"),
        (lambda: Data({"a": -1}), "the count of 'a' is -1"),
        (lambda: Data({"a": [1], "b": [1, 2]}), "differ in length"),
        (lambda: Data(["a"], label="call").summary(), "sequences already"),
        (lambda: Data(["a"], split="letters"), "`split` cannot be"),
        (lambda: Data(["a"], then="colapse"), "did you mean `collapse`"),
        (lambda: Spec("a.gram"), "use Spec.read"),
        (lambda: Spec("model m = hm"), "the spec:1:11"),
        (lambda: Spec().with_model("m", "hmm", state=2), "did you mean `states`"),
        (lambda: Spec().with_model("m", "hmm", states=range(0)), "cannot be range"),
        (lambda: Spec(FINITE).fit(), "give `data`"),
        (lambda: Spec(FINITE).fit(["a"], time=-1), "`time` cannot be -1"),
        (lambda: Spec(FINITE).fit(["a"], steps=0.5), "`steps` cannot be 0.5"),
        (lambda: Spec(FINITE).fit(["a"], sed=1), "did you mean `seed`"),
        (lambda: Spec(FINITE).model(), "call the spec's `fit`"),
        (lambda: Spec(COIN).model().sample(-1), "`n` cannot be -1"),
        (lambda: Spec(plugins=["mine"]), "give the module"),
        (lambda: Spec(plugins=[math]), "no function marked @hookimpl"),
        (lambda: api.learn(["a"], "hm"), "did you mean `hmm`"),
        (lambda: Run.resume(None), "None is not a directory path"),
        (lambda: Spec(FINITE).fit(["a"], out=""), "'' is not a directory path"),
        (lambda: Spec(FINITE).fit(["a"], cluster=8786), "`cluster` needs the address"),
        (lambda: Run.open("nowhere"), "is not a run"),
    ],
)
def test_invalid_arguments_raise_short_errors_in_python_terms(call, expected_message):
    with pytest.raises(InputError) as caught:
        call()
    assert expected_message in str(caught.value)
    assert "--" not in str(caught.value)
    assert len(caught.traceback) <= 4


def test_a_plugin_module_is_used():
    section = ReportSection("mine", lambda model, data: [Section("A section of my own")])
    run = Spec("model n = ngram", plugins=[create_plugin(report_sections=[section])]).fit(COUNTS)
    assert "A section of my own" in run.report("pages").read_text(encoding="utf-8")


def test_an_interrupt_returns_the_current_best_model(monkeypatch):
    interrupts = iter([lambda: os.kill(os.getpid(), signal.SIGINT)])
    show = contextlib.nullcontext(lambda status: next(interrupts, int)())
    monkeypatch.setattr(searching, "display_progress", lambda seconds: show)
    original_handler = signal.getsignal(signal.SIGINT)
    run = Spec.read("fleet").fit(COUNTS, time="1h")
    assert run.interrupted and "interrupted" in repr(run)
    assert Run.open(run.save("run")).best.summary()["text"] == run.best.summary()["text"]
    assert signal.getsignal(signal.SIGINT) is original_handler


def test_a_fit_with_an_output_directory_is_resumed_from_python_or_the_command_line(gramdsl):
    spec = Spec("import learn  model m = program(Lean)")
    first = spec.fit(COUNTS, steps=300, seed=1, out="run")
    assert first.folder == Path("run").absolute()
    assert first.summary()["models"][0]["proposals"] == 300
    with pytest.raises(InputError, match="overwrite"):
        spec.fit(COUNTS, steps=300, out="run")
    with pytest.raises(InputError, match="would drop its checkpoint"):
        first.save("run", overwrite=True)
    with pytest.raises(InputError, match="was not in a file"):
        Run.resume("run")
    with pytest.raises(InputError, match="the data has changed"):
        Run.resume("run", ["ab"])
    assert Run.resume("run", COUNTS, time=0.1).summary()["models"][0]["proposals"] > 300
    expected = api.learn(EXAMPLES / "anbncn.txt", "hmm", steps=50, out="other").summary()
    assert gramdsl("resume", "other", "--json").json["models"] == expected["models"]


def test_a_run_retains_its_directory_and_data_path(monkeypatch):
    Path("a.txt").write_text("ab\nb\n")
    Spec(FINITE).fit("a.txt", steps=9, out="run")
    Run.resume("run", ["ab", "b"])
    run, page = Run.resume("run"), Path("run/report/report.html").absolute()
    monkeypatch.chdir("run/models")
    assert run.report() == page


def test_fit_works_outside_the_main_thread():
    runs = []
    thread = threading.Thread(target=lambda: runs.append(Spec("model n = ngram").fit(COUNTS)))
    thread.start()
    thread.join()
    assert runs[0].best.alphabet == ("a", "b")


def test_html_output_escapes_user_text():
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)

        def handle_data(self, data):
            texts.append(data)

    label = "<script>x</script>"
    data = Data({f"<i>{label}": [label] * 4, "call": [label, "&amp;"] * 2}, label="call", by=f"<i>{label}")
    spec = Spec(f"# {label}\nmodel h = hmm(states: 1)")
    run = spec.fit(data)
    for result in data, spec, run, run.best, run.score(data):
        tags, texts = set(), []
        Page().feed(result._repr_html_())
        assert not tags & {"script", "i"}
        assert label in "".join(texts) and label in repr(result)
