"""What a run directory stores, and when it may be replaced."""

import json
import shutil
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramdsl.api import Dataset
from gramdsl.evaluation.comparison import Comparison
from gramdsl.storage.data_sample import MAX_STORED_SYMBOLS, create_data_sample, load_data_sample
from support import EXAMPLES, STORED, read_directory

LEARN = "learn", EXAMPLES / "anbncn.txt", "--steps", 500


@pytest.mark.parametrize("run_name", sorted(path.name for path in STORED.iterdir()))
def test_runs_stored_by_every_release_still_open(gramdsl, run_name):
    """Each stored run has `data.txt`, and each model's expected scores for it in `scores.json`."""
    directory = STORED / run_name
    for model, expected in json.loads((directory / "scores.json").read_text()).items():
        scored = gramdsl("score", directory / "run", directory / "data.txt", "--model", model, "--json").json
        assert scored["log_probabilities"] == pytest.approx(expected)
        if not (directory / "predictions.json").exists():  # a model of rows needs inputs
            samples = gramdsl("sample", directory / "run", "--model", model, "-n", 3, "--json").json
            assert len(samples["sequences"]) == 3


def test_the_index_records_how_to_reproduce_the_run(gramdsl):
    first = gramdsl(*LEARN, "--out", "run", "--json").json
    index = json.loads(Path("run/run.json").read_text())
    assert (index["format"], index["data"]["sha256"]) == (1, first["data"]["sha256"])
    assert {"gramdsl", "numba", "python"} <= index["versions"].keys()
    budget = "--seed", index["seed"], "--steps", index["budget"]["steps"]
    repeated = gramdsl("run", "run/spec.gram", "--data", index["data"]["file"], *budget, "--json").json
    assert repeated["models"][0]["programs"] == first["models"][0]["programs"]


def test_a_run_is_replaced_only_with_overwrite(gramdsl):
    Path("run").mkdir()
    assert gramdsl(*LEARN, "--seed", 1, "--out", "run").status == 0
    before = read_directory("run")
    assert gramdsl(*LEARN, "--out", "run").status == 2
    assert read_directory("run") == before
    assert gramdsl(*LEARN, "--seed", 2, "--out", "run", "--overwrite").status == 0
    assert read_directory("run") != before
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_an_overwrite_that_fails_leaves_the_run_with_its_checkpoint(gramdsl):
    gramdsl(*LEARN, "--out", "run")
    before = read_directory("run")
    assert "too few to split" in gramdsl(*LEARN, "--out", "run", "--overwrite", "--folds", 1000).err
    assert read_directory("run") == before
    assert gramdsl("resume", "run").status == 0


def test_user_files_are_never_replaced(gramdsl):
    gramdsl(*LEARN, "--out", "run")
    Path("run/notes.txt").write_text("mine")
    before = read_directory("run")
    assert "holds more than a run" in gramdsl(*LEARN, "--out", "run", "--overwrite").err
    assert read_directory("run") == before


def test_default_directories_are_numbered(gramdsl):
    assert [gramdsl(*LEARN, "--json").json["out"] for _ in range(2)] == ["runs/anbncn-1", "runs/anbncn-2"]


def test_a_run_is_saved_elsewhere_if_its_directory_is_replaced_during_the_search(gramdsl, monkeypatch):
    def replace_directory_and_run(self, *arguments, run=Comparison.run):
        shutil.rmtree("run")
        Path("run").write_text("someone else's")
        return run(self, *arguments)

    monkeypatch.setattr(Comparison, "run", replace_directory_and_run)
    assert Path(gramdsl(*LEARN, "--out", "run", "--json").json["out"], "run.json").is_file()
    assert Path("run").read_text() == "someone else's"


def test_a_full_disk_is_reported_before_any_search(gramdsl, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    result = gramdsl(*LEARN, "--out", "run")
    assert (result.status, list(Path().iterdir())) == (2, [])
    assert "Searching" not in result.err
    assert "No space left" in result.err


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("run.json", '{"format": 99}', "upgrade gramdsl"),
        ("run.json", '{"format": 1}', "damaged"),
        ("models/0.json", "[1", "damaged"),
        ("models/0.json", '{"spec": ""}', "damaged"),
    ],
)
def test_a_corrupt_run_directory_is_an_input_error(gramdsl, file, text, message):
    shutil.copytree(STORED / "format-1-program" / "run", "run")
    Path("run", file).write_text(text)
    result = gramdsl("sample", "run")
    assert result.status == 2
    assert message in result.err


@given(st.lists(st.tuples(st.text("abc", max_size=8), st.integers(1, 5)), min_size=1))
def test_the_stored_histograms_match_a_direct_count(rows):
    data = Dataset.of(*zip(*rows, strict=True))
    saved = create_data_sample(data).save()
    strings = [string for string, count in rows for _ in range(count)]
    repeats = Counter((symbol, len(list(group))) for string in strings for symbol, group in groupby(string))
    assert dict(saved["lengths"]) == Counter(map(len, strings))
    assert dict(zip(data.alphabet, saved["symbols"], strict=True)) == Counter("".join(strings))
    assert {(data.alphabet[symbol], length): count for symbol, length, count in saved["repeats"]} == {
        key: count for key, count in repeats.items() if key[1] > 1
    }
    assert load_data_sample(saved, data.alphabet).data.digest == data.digest


def test_the_data_sample_has_a_bounded_number_of_complete_sequences():
    data = Dataset.of(["a" * MAX_STORED_SYMBOLS, *(f"{index:020b}" for index in range(10_000))])
    sample = create_data_sample(data)
    assert sample.data.lengths.tolist() == [20] * (MAX_STORED_SYMBOLS // 21)
    assert sample.histograms.lengths.tolist() == [[20, 10_000], [MAX_STORED_SYMBOLS, 1]]
    assert sample.data.item_count < sample.distinct_count


def test_traces_keep_their_points_as_a_run_grows(gramdsl):
    def read_trace(steps):
        Path("a.gram").write_text("import learn  model m = program(Lean, sampler: tempering(chains: 3))")
        gramdsl("run", "a.gram", "--data", LEARN[1], "--steps", steps, "--seed", 1, "--out", steps)
        saved = json.loads(Path(f"{steps}/models/0.json").read_text())
        traces = saved["history"]["traces"]
        assert max(filter(None, traces["log_posteriors"][0])) <= saved["programs"][0]["log_posterior"] + 1e-6
        return dict(zip(traces["proposals"], zip(*traces["log_posteriors"], strict=True), strict=True))

    short, long = read_trace(48 * 128), read_trace(48 * 300)
    assert (list(short), list(long)) == (list(range(48, 6145, 48)), list(range(48, 14400, 192)))
    assert all(long[step] == short[step] for step in list(short)[::4])
