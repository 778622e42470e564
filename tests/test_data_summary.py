from pathlib import Path

import numpy as np
import pytest

from gramdsl.api import Dataset
from gramdsl.data.copies import find_repeated_blocks
from support import EXAMPLES, SHARED, needs_shared

REAL = SHARED / "data" / "real"


def test_the_statistics_include_counts(gramdsl):
    Path("d.txt").write_text('up,down,up\t200\nε\t100\nUp\t1\n"long call",longcall\t2\n')
    summary = gramdsl("data", "d.txt", "--json").json
    assert [summary[key] for key in ("sequences", "distinct", "empty", "tokens")] == [303, 4, 100, 605]
    assert list(summary["lengths"].values()) == [0, 0, 3, 3, 3, 605 / 303]
    assert list(summary["symbols"].items())[:2] == [("up", 400), ("down", 200)]
    assert summary["rare"] == ["long call", "longcall", "Up"]
    assert summary["lookalikes"] == [["Up", "up"], ["long call", "longcall"]]


def sample_strings(size, stop_probability):
    return ["a" * length for length in np.random.default_rng(size).geometric(stop_probability, size)]


@pytest.mark.parametrize("stop_probability", [0.5, 0.05, 0.001])
def test_a_pasted_block_is_detected_and_random_repeats_are_not(stop_probability):
    rows = sample_strings(3000, stop_probability)
    assert find_repeated_blocks(Dataset.of(rows)) == find_repeated_blocks(Dataset.of(sorted(rows))) == []
    (copy,) = find_repeated_blocks(Dataset.of([*rows[:2000], "b", *rows[100:300], "c", *rows[2000:]]))
    assert (copy.first, copy.original, copy.length) == (2001, 100, 200)


def test_a_run_mentions_a_repeated_block(gramdsl):
    Path("d.txt").write_text("\n".join(sample_strings(30, 0.01) * 2))
    assert (
        "30 sequences, 31–60, repeat 1–30" in gramdsl("learn", "d.txt", "--family", "ngram", "--steps", 5).err
    )
    assert gramdsl("data", "d.txt", "--then", "drop_copies", "--json").json["sequences"] == 30


def test_writing_replaces_a_file_only_with_overwrite(gramdsl):
    Path("d.txt").write_text("aab\n")
    Path("old.txt").write_text("kept")
    assert "is the data itself" in gramdsl("data", "d.txt", "--write", "./d.txt", "--overwrite").err
    assert "already exists" in gramdsl("data", "d.txt", "--write", "old.txt").err
    assert (Path("d.txt").read_text(), Path("old.txt").read_text()) == ("aab\n", "kept")
    assert gramdsl("data", "d.txt", "--then", "collapse", "--write", "old.txt", "--overwrite").status == 0
    assert Path("old.txt").read_text() == "ab\n"


@pytest.mark.parametrize(
    ("name", "alphabet"),
    [("clauses", "a d n p t v"), ("monkeys", "hok-oo krak krak-oo"), ("labels", "buzz intro trill whistle")],
)
def test_example_specs_have_the_expected_alphabets(gramdsl, name, alphabet):
    assert gramdsl("check", spec := EXAMPLES / "data" / f"{name}.gram").status == 0
    assert gramdsl("data", spec, "--json").json["alphabet"] == alphabet.split()


@needs_shared
def test_the_thesis_turns_tags_into_clauses(gramdsl):
    result = gramdsl(
        "data", EXAMPLES / "data" / "clauses.gram", "--data", REAL / "english-tags.txt", "--write", "-"
    )
    assert result.out == (REAL / "english-clauses.txt").read_text()


@needs_shared
def test_the_raw_finch_songs_have_a_repeated_block(gramdsl):
    raw, clean = (gramdsl("data", REAL / name, "--json").json for name in ("finch-raw.txt", "finch.txt"))
    assert ([block["length"] for block in raw["repeated_blocks"]], clean["repeated_blocks"]) == ([166], [])
    steps = "--then", "drop_copies", "--then", 'strip("S", "E")'
    assert gramdsl("data", REAL / "finch-raw.txt", *steps, "--json").json["sha256"] == clean["sha256"]
