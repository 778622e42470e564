"""Formatting sequences as the lines of a plain file."""

import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from gramdsl.data.contracts import Reader
from gramdsl.data.dataset import Dataset
from gramdsl.data.files import HEAD_BYTES, detect_reader
from gramdsl.data.json_lines import format_json_line
from gramdsl.data.plain import Lines
from gramdsl.data.splitting import EMPTY_SEQUENCE, SEPARATOR, Split, get_separator, select_split
from gramdsl.errors import InputError, Source

MAX_DETECTION_LINES = 10_000


def format_line(sequence: Sequence[str], split: Split) -> str:
    """Join the symbols of `sequence`, with CSV quotes around any that `split` would divide."""
    separator = get_separator(split)
    if split == "characters":
        return "".join(sequence) or EMPTY_SEQUENCE
    pattern = {"tokens": SEPARATOR.pattern, "space": r"\s"}.get(split) or re.escape(separator)
    if not any(re.search(f'{pattern}|^".*"$', symbol) for symbol in sequence):
        return separator.join(sequence) or EMPTY_SEQUENCE
    cells = [
        '"' + symbol.replace('"', '""') + '"' if re.search(f'{pattern}|"', symbol) else symbol
        for symbol in sequence
    ]
    # A quoted cell is only recognized between delimiters, and a space is not one.
    return {"tokens": ",", "space": "\t"}.get(split, separator).join(cells)


def format_lines(
    sequences: Iterable[Sequence[str]],
    split: Split,
    alphabet: Collection[str],
    readers: Sequence[type[Reader]] = (),
) -> list[str]:
    """Return a line for each sequence, such that a model whose data had this `split` reads them back."""
    sequences = list(sequences)
    lines = _join_symbols(sequences, split, alphabet)
    # Words between spaces split back wherever they stand, so only the detection of the format needs a test.
    has_plain_words = get_separator(split) in ("", " ") and all(map(_is_plain_word, alphabet))
    tested = slice(MAX_DETECTION_LINES if has_plain_words else None)
    text = "\n".join(lines[tested])
    if not lines or _reads_back(text, Dataset.of(sequences[tested]), Lines(split), readers):
        return lines
    return list(map(format_json_line, sequences))


def format_rows(data: Dataset) -> list[str]:
    """Return each row for display, with its symbols separated as they were in the input."""
    lines = _join_symbols(data.decode_items(), select_split(data.split, data.alphabet), data.alphabet)
    return [lines[row] for row in data.rows.tolist()]


def format_plain_text(data: Dataset, readers: Sequence[type[Reader]] = ()) -> str:
    """Return a line for each row, with any count. The text reads back as `data` with no options.

    If joined symbols would be misread, rejected or claimed by one of `readers`, lines are JSON arrays.
    """
    sequences = data.decode_items()
    for lines in _generate_line_forms(data, sequences):
        text = _format_rows(data, lines)
        if _reads_back(text, data, Lines(), readers):
            return text
    return _format_rows(data, list(map(format_json_line, sequences)))


def _is_plain_word(symbol: str) -> bool:
    return symbol.isascii() and symbol.isalnum()


def _generate_line_forms(data: Dataset, sequences: list[tuple[str, ...]]) -> Iterator[list[str]]:
    """Yield the ways to write `sequences` as joined symbols, the most readable first."""
    separator = "" if select_split(data.split, data.alphabet) == "characters" else " "
    yield [separator.join(sequence) or EMPTY_SEQUENCE for sequence in sequences]
    csv_lines = list(map(_format_csv_line, sequences))
    yield csv_lines
    yield [f"{line}," for line in csv_lines]  # single words with no separator would be read as characters


def _format_csv_line(sequence: Sequence[str]) -> str:
    return ",".join(format_line([symbol], "tokens") for symbol in sequence) or EMPTY_SEQUENCE


def _join_symbols(sequences: Iterable[Sequence[str]], split: Split, alphabet: Iterable[str]) -> list[str]:
    """Apply `format_line` to each sequence, with a fast path for an alphabet that needs no quotes."""
    if all(format_line([symbol], split) == symbol for symbol in alphabet):
        separator = get_separator(split)
        return [separator.join(sequence) or EMPTY_SEQUENCE for sequence in sequences]
    return [format_line(sequence, split) for sequence in sequences]


def _format_rows(data: Dataset, sequence_lines: list[str]) -> str:
    lines = [sequence_lines[row] for row in data.rows.tolist()]
    if data.row_counts is not None:
        lines = [f"{line}\t{count}" for line, count in zip(lines, data.row_counts.tolist(), strict=True)]
    return "\n".join([*lines, ""])


def _reads_back(text: str, expected: Dataset, reader: Lines, readers: Sequence[type[Reader]]) -> bool:
    """Return whether a file with this `text` would be read as the rows of `expected`."""
    text = unicodedata.normalize("NFC", io.StringIO(text.removeprefix("\ufeff"), newline=None).read())
    if detect_reader(Path("data.txt"), text[:HEAD_BYTES], readers) is not Lines:
        return False
    try:
        actual = reader.read(Source("data.txt", text))
    except InputError:
        return False
    expected = expected.only(np.arange(len(expected.rows))).normalize()
    return actual.digest == expected.digest and np.array_equal(actual.rows, expected.rows)
