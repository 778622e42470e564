"""Learning curves."""

import contextlib
import csv
import json
import shutil
import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from fitting_support import count_strings
from gramdsl import Data, InputError, Spec
from gramdsl.api import Dataset
from gramdsl.evaluation import curves
from gramdsl.fitting import datasets
from gramdsl.interface import searching
from gramdsl.storage import checkpoint
from resume_support import wait_until

pytestmark = pytest.mark.usefixtures("gramdsl")

ROWS = ["ab", "b", "aab", "ab", "bb", "ab", "ba", "aabb", "b", "ab"]
NGRAM = "model n = ngram(order: 2)"


def draw_samples(data, sizes, shuffle=True, seed=0):
    samples = curves.NestedSamples(data, shuffle, seed)
    return [count_strings(samples.select_seen(counts)) for counts in samples.generate_unit_counts(sizes)]


def test_a_point_is_a_fit_to_the_first_rows_scored_on_the_rest():
    curve = Spec(NGRAM).curve(ROWS, [6, 3, 10], shuffle=False)
    assert (curve["size"], curve["scored"]) == ([3, 6, 10], [7, 4, 0])
    for row in curve[:2]:
        run = Spec(NGRAM).fit(ROWS[: row["size"]])
        assert row["description_length"] == pytest.approx(run.comparison[0]["description_length"])
        assert row["unseen_loss"] == pytest.approx(-run.score(ROWS[row["size"] :]).total / row["scored"])
        assert curve.model("n", row["size"]).score(ROWS).total == pytest.approx(run.score(ROWS).total)
    assert curve[2]["unseen_loss"] is None


def test_samples_are_nested_and_follow_the_file_only_without_shuffle():
    data = Dataset.of(ROWS)
    assert draw_samples(data, [1, 4], shuffle=False) == [Counter(ROWS[:1]), Counter(ROWS[:4])]
    shuffled = [draw_samples(data, [4, 7, 10], True, seed) for seed in (0, 0, 1)]
    assert shuffled[0] == shuffled[1] != shuffled[2]
    assert all(small <= medium <= full == Counter(ROWS) for small, medium, full in shuffled)


def test_sampling_is_proportional_to_counts():
    data = Dataset.of(["a", "b", "c"], [600, 300, 100])
    draws = [draw_samples(data, [10], False, seed)[0] for seed in range(400)]
    assert {sample.total() for sample in draws} == {10}
    assert [np.mean([sample[name] for sample in draws]) for name in "abc"] == pytest.approx(
        [6, 3, 1], abs=0.25
    )


def test_default_sizes_grow_geometrically_to_four_fifths_of_the_data():
    assert curves.choose_default_sizes(1) == curves.choose_default_sizes(2) == [1]
    assert curves.choose_default_sizes(60) == [1, 2, 5, 10, 20, 48]
    assert curves.choose_default_sizes(1000) == [1, 3, 10, 30, 100, 300, 800]
    assert curves.choose_default_sizes(10**6) == [1, 10, 100, 1000, 10_000, 100_000, 800_000]


def test_large_unseen_data_is_subsampled(monkeypatch):
    monkeypatch.setattr(curves, "MAX_SCORED_SEQUENCES", 3)
    assert Spec(NGRAM).curve(["ab", *("a" * n for n in range(1, 13))], [1])["scored"] == [3]


def test_each_group_has_its_own_curve():
    events = {"bird": list("AAABB"), "bout": [1, 2, 3, 1, 2], "call": list("xxyzz")}
    reader = 'table(label: "call", by: ["bird", "bout"])'
    curve = Spec(NGRAM).curve(Data(events, reader=reader, then='per("bird")'), [1, 3])
    assert [(row["data"], row["size"]) for row in curve] == [("A", 1), ("A", 3), ("B", 1)]
    assert curve.model("n", 1, "B").alphabet == ("z",)
    with pytest.raises(InputError, match="no model `n` at size 3"):
        curve.model("n", 3, "B")


def test_the_command_fits_every_family_repeatably_and_saves_its_files(gramdsl):
    Path("a.txt").write_text("ab\t20\naabb\t10\naaabbb\t5\n")
    arguments = "curve", "learn", "--data", "a.txt", "--sizes", "1,20", "--steps", 60, "--seed", 1
    points = gramdsl(*arguments, "--json").json["points"]
    assert [point["model"] for point in points] == ["programs", "ngram", "automaton", "hmm", "pcfg"] * 2
    for point in points:
        assert point["hypothesis"]
        assert point["unseen_loss"] is None if point["status"] == "insufficient" else point["unseen_loss"] > 0
    assert gramdsl(*arguments, "--threads", 1, "--json").json["points"] == points
    with Path("runs/learn-curve-1/curve.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.DictReader(file)) == [
            {key: "" if value is None else str(value) for key, value in row.items()} for row in points
        ]
    assert "rows seen" in Path("runs/learn-curve-2/curve.svg").read_text(encoding="utf-8")


def test_command_validates_before_fitting_and_preserves_other_files(gramdsl):
    Path("a.gram").write_text(f"data d = {ROWS}  {NGRAM}".replace("'", '"'))
    assert "unseen loss" in gramdsl("curve", "a.gram", "--out", "out").out
    Path("out/notes.txt").write_text("mine")
    for arguments, message in [
        (["--out", "out"], "give --overwrite"),
        (["--out", "a.gram/out"], "cannot write"),
        (["--sizes", "5,11"], "the data has 10 rows, too few for 11"),
        (["--sizes", "1,000"], "not a list of sizes"),
    ]:
        result = gramdsl("curve", "a.gram", *arguments)
        assert (result.status, message in result.err, "Searching" in result.err) == (2, True, False)
    assert gramdsl("curve", "a.gram", "--out", "out", "--overwrite", "--sizes", 4).status == 0
    assert len(Path("out/curve.csv").read_text().splitlines()) == 2
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_command_saves_its_completed_sizes(gramdsl, monkeypatch, signum):
    stops = iter([lambda: signal.raise_signal(signum)])
    show = contextlib.nullcontext(lambda status: next(stops, int)())
    monkeypatch.setattr(searching, "display_progress", lambda seconds: show)
    Path("a.txt").write_text("\n".join(ROWS))
    result = gramdsl("curve", "fleet", "--data", "a.txt", "--time", "1h", "--out", "out", "--json")
    summary = json.loads(result.out)
    assert (result.status, summary["interrupted"], summary["points"][0]["size"]) == (130, True, 1)
    assert summary["points"][-1]["size"] < 8
    assert "fleet" in Path("out/curve.csv").read_text(encoding="utf-8")


def test_curve_does_not_depend_on_the_order_of_the_file():
    rows = ["a" * length + "b" * length for length in np.random.default_rng(0).geometric(0.3, 120)]
    expected = list(Spec(NGRAM).curve(rows, [15, 90], seed=3))
    assert list(Spec(NGRAM).curve(sorted(rows, key=len), [15, 90], seed=3)) == expected


@pytest.mark.parametrize("shuffle", [True, False])
def test_curve_never_scores_a_copy_of_a_seen_row(shuffle):
    rows = [format(value, "08b") for value in np.random.default_rng(0).permutation(256)[:40]]
    expected = list(Spec(NGRAM).curve(rows, [10, 30], shuffle=shuffle, seed=1))
    assert list(Spec(NGRAM).curve(rows * 2, [10, 30], shuffle=shuffle, seed=1)) == expected


def test_killed_curve_resumes_without_repeating_finished_sizes(gramdsl, monkeypatch):
    Path("a.txt").write_text("\n".join(ROWS))
    Path("a.gram").write_text("model h = hmm(states: 2)")
    fitted_sizes, prepare_and_fit = [], datasets._prepare_and_fit

    def copy_checkpoint_at_last_size(family, data, work):
        fitted_sizes.append(data.sequences)
        if data.sequences == 8 and not Path("killed").exists():
            wait_until(lambda: len(list(Path("out/checkpoint").glob("*.npz"))) == 3)
            shutil.copytree("out/checkpoint", "killed/checkpoint")
        return prepare_and_fit(family, data, work)

    monkeypatch.setattr(checkpoint, "WRITE_INTERVAL", 0.01)
    monkeypatch.setattr(datasets, "_prepare_and_fit", copy_checkpoint_at_last_size)
    arguments = "--data", "a.txt", "--sizes", "3,5,8", "--steps", 500, "--out", "out", "--json"
    expected = gramdsl("curve", "a.gram", *arguments).json
    fitted_sizes.clear()

    assert gramdsl("resume", "killed", "--json").json == expected | {"out": "killed"}
    assert fitted_sizes == [8]
    assert Path("killed/curve.csv").read_text() == Path("out/curve.csv").read_text()
