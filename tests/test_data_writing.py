"""Whatever is written as data reads back as the same data."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gramdsl.api import Dataset, Reader, Registry
from gramdsl.data.files import AutoReader, read_files
from gramdsl.data.plain import Lines
from gramdsl.data.writing import format_lines, format_plain_text

READERS = tuple(Registry().get_items(Reader))
SPECIAL_SYMBOLS = [
    "a",
    "bc",
    "1",
    "2",
    ",",
    ";",
    '"',
    '"q"',
    "long call",
    " ",
    "\t",
    "\n",
    "ε",
    ">",
    "e\u0301",
]
SYMBOLS = st.sampled_from(SPECIAL_SYMBOLS) | st.text(min_size=1, max_size=3)
SEQUENCES = st.lists(SYMBOLS, min_size=1, max_size=4).flatmap(
    lambda alphabet: st.lists(st.lists(st.sampled_from(alphabet), max_size=4), min_size=1, max_size=6)
)


def read_text(text, reader):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data.txt")
        path.write_bytes(text.encode())
        return read_files(reader, [path])


def list_sequences(data):
    return [list(data.sequence(row)) for row in data.rows]


@settings(max_examples=300)
@given(SEQUENCES, st.none() | st.integers(1, 10**12), st.sampled_from(["characters", "tokens"]))
@example([["bout", "call"], ["1", "a"], ["1", "b"]], None, "tokens")
@example([["2", "2"], ["1", "1", "a"], ["0", "1", "b"]], None, "tokens")
@example([list(">x"), list("ACG")], None, "characters")
@example([["a"], list("Sum")], 1, "characters")
@example([[], []], 10**12, "tokens")
def test_sequences_read_back_with_no_options(sequences, count, split):
    counts = None if count is None else [count] * len(sequences)
    data = Dataset.of(sequences, counts)
    text = format_plain_text(replace(data, split=split), READERS)

    result = read_text(text, AutoReader(READERS))

    assert list_sequences(result) == sequences
    assert result.row_weights.tolist() == data.row_weights.tolist()


@settings(max_examples=200)
@given(SEQUENCES, st.sampled_from(["characters", "tokens", "space", "comma", "tab", "_"]))
def test_samples_read_back_with_the_split_of_their_model(sequences, split):
    lines = format_lines(sequences, split, set().union(*sequences))
    assert list_sequences(read_text("\n".join(lines), Lines(split))) == sequences


@pytest.mark.parametrize(
    "text", ["xy\nε\nxy\n", "up down\t3\nup\t1\n", 'up,"long call"\nup\n', "up,\ndown,\n"]
)
def test_ordinary_data_is_written_as_ordinary_lines(text):
    assert format_plain_text(read_text(text, Lines()), READERS) == text


def test_a_sample_with_a_comma_symbol_is_scored(gramdsl):
    Path("list.cfg").write_text("S -> 'x' | 'x' ';' S | 'yy' ',' S\n")
    sample = gramdsl("sample", "list.cfg", "-n", 20, "--seed", 1).out
    Path("sample.txt").write_text(sample)
    assert "," in sample
    assert None not in gramdsl("score", "list.cfg", "sample.txt", "--json").json["log_probabilities"]
