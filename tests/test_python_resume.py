"""Tests of batches and curves from Python, whose code the command line shares."""

from pathlib import Path

import pytest

import gramdsl as library

SPEC = "model m = ngram(order: 1)"


def test_a_batch_from_python_matches_the_command_and_resumes(gramdsl):
    Path("spec.gram").write_text(SPEC)
    Path("first.txt").write_text("ab\nabb\n")
    Path("second.txt").write_text("")

    batch = library.Spec(SPEC).batch("*.txt", out="python", seed=1, progress=False)
    assert batch["status"] == ["finished", "failed"]
    assert gramdsl("batch", "spec.gram", "*.txt", "--out", "command").status == 2

    Path("second.txt").write_text("b\nba\n")
    resumed = library.resume("python", progress=False)
    assert resumed["status"] == ["finished", "finished"]
    rows = gramdsl("resume", "command", "--json").json["rows"]
    assert resumed["log_likelihood"] == [row["log_likelihood"] for row in rows]


def test_a_curve_from_python_is_saved_and_resumes(tmp_path):
    data, spec = ["ab", "abb", "b", "ba"], library.Spec(SPEC)
    curve = spec.curve(data, [1, 3], out=tmp_path / "curve", steps=1, seed=1, progress=False)

    assert (tmp_path / "curve" / "curve.csv").is_file()
    assert library.resume(tmp_path / "curve", data, progress=False)["unseen_loss"] == curve["unseen_loss"]
    with pytest.raises(library.InputError, match="overwrite=True"):
        spec.curve(data, [1, 3], out=tmp_path / "curve")
    with pytest.raises(library.InputError, match="is a learning curve"):
        library.Run.open(tmp_path / "curve")


@pytest.mark.parametrize(
    ("data", "out", "message"), [(["ab"], "batch", "takes files"), ("*.txt", None, "`out`")]
)
def test_a_batch_needs_files_and_a_directory(data, out, message):
    with pytest.raises(library.InputError, match=message):
        library.Spec(SPEC).batch(data, out=out)
