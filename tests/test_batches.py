import csv
import shutil
import signal
from pathlib import Path

import pytest

from gramdsl.interface.session import Session
from resume_support import drop_volatile_keys
from support import EXAMPLES

FILES = {"in/one.txt": "ab\naabb\nab\n" * 3, "in/two.txt": "ba\nbba\n" * 4, "in/more/one.txt": "c\ncc\n" * 5}
BATCH = "batch", "a.gram", "in/**/*.txt", "--steps", 2000, "--seed", 1, "--json", "--out"


@pytest.fixture(autouse=True)
def input_files(gramdsl):
    Path("in/more").mkdir(parents=True)
    Path("a.gram").write_text("model h = hmm(states: 1..2)  model a = automaton")
    for name, text in FILES.items():
        Path(name).write_text(text)


def read_summary(directory):
    with Path(directory, "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_batch_gives_each_file_the_result_of_a_single_run(gramdsl):
    rows = gramdsl(*BATCH, "all", "--folds", 2).json["rows"]
    assert [row["folder"] for row in rows[::2]] == ["all/one", "all/one-2", "all/two"]
    assert read_summary("all") == [
        {key: "" if value is None else str(value) for key, value in row.items()} for row in rows
    ]
    for file in FILES:
        single_run = gramdsl(
            "run", "a.gram", "--data", file, "--steps", 2000, "--seed", 1, "--folds", 2, "--json"
        ).json
        metric_keys = "description_length", "log_likelihood", "held_out_loss"
        batch_rows = {row["model"]: row for row in rows if row["file"] == file}
        assert [name for name in batch_rows if batch_rows[name]["best"]] == [single_run["best"]]
        expected_rows = {row["model"]: row for row in single_run["comparison"]}
        for name, row in batch_rows.items():
            assert [row[key] for key in metric_keys] == [expected_rows[name][key] for key in metric_keys]
    assert gramdsl("score", "all/two", "in/two.txt").status == 0


def test_invalid_file_is_reported_and_retried_on_resume(gramdsl):
    expected = gramdsl(*BATCH, "uninterrupted").json
    Path("in/one.txt").write_text("")
    result = gramdsl(*BATCH, "all")
    (failed,) = (row for row in read_summary("all") if row["status"] != "finished")
    assert (result.status, failed["file"], failed["status"]) == (2, "in/one.txt", "failed")
    assert "has no sequences" in failed["error"]
    Path("in/one.txt").write_text(FILES["in/one.txt"])
    modification_time = Path("all/two/run.json").stat().st_mtime_ns
    assert drop_volatile_keys(gramdsl("resume", "all", "--json").json) == drop_volatile_keys(expected)
    assert Path("all/two/run.json").stat().st_mtime_ns == modification_time


def test_interrupted_batch_resumes_unless_its_spec_has_changed(gramdsl, monkeypatch):
    expected = gramdsl(*BATCH, "uninterrupted").json
    create_comparison = Session.create_comparison

    def interrupt_second_file(session):
        if session.directory.name == "one-2":
            signal.raise_signal(signal.SIGINT)
        return create_comparison(session)

    with monkeypatch.context() as patch:
        patch.setattr(Session, "create_comparison", interrupt_second_file)
        assert gramdsl(*BATCH, "all").status == 130
    assert list({row["file"]: row["status"] for row in read_summary("all")}.values()) == [
        "finished",
        "unfinished",
        "waiting",
    ]
    assert "already exists" in gramdsl(*BATCH, "all").err
    assert drop_volatile_keys(gramdsl("resume", "all", "--json").json) == drop_volatile_keys(expected)
    Path("a.gram").write_text("model n = ngram")
    assert "the spec has changed" in gramdsl("resume", "all").err


def test_groups_get_separate_rows_and_file_names_are_escaped(gramdsl):
    Path("=calls.csv").write_bytes((EXAMPLES / "data" / "calls.csv").read_bytes())
    reading = "--reader", 'table(label: "call", by: ["monkey", "bout"])', "--then", 'per("monkey")'
    result = gramdsl("batch", "learn", "=calls.csv", "--family", "ngram", *reading, "--out", "all")
    rows = read_summary("all")
    assert (result.status, {row["file"] for row in rows}) == (0, {"'=calls.csv"})
    assert len({row["part"] for row in rows}) == len(rows) > 1
    assert all(row["part"] in result.out for row in rows)


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_resume_rejects_a_finished_file_that_has_changed(gramdsl, has_checkpoint):
    expected = gramdsl(*BATCH, "all").json
    if not has_checkpoint:
        shutil.rmtree("all/two/checkpoint")
    assert gramdsl("resume", "all", "--json").json == expected

    Path("in/two.txt").write_text("ba\nbaa\n" * 4)
    result = gramdsl("resume", "all")
    assert result.status == 2
    assert "the data has changed since the batch began: in/two.txt" in result.err

    shutil.rmtree("all/two")
    assert gramdsl("resume", "all", "--json").json["rows"][-1]["tokens"] == 20
