"""Checks on the result of reading plain lines, for files that parse but are not one sequence per line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string.templatelib import Template

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.data.splitting import QUOTED_CELL, get_separator
from gramdsl.wording import format_option

NUMBER = re.compile(r'\s*+"?[-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"?\s*+')
DECIMAL = re.compile(r"[-+]?[0-9]*+\.[0-9]++")
# Quotes attached to brackets (JSON, Python), attributes and adjacent tags (XML), or nested S-expressions.
MARKUP = re.compile(
    r"""[\[{(]["']\w|\w["'](?:[\]}]|: )|\w="|</\w++><|\(\w++ [^\s()]++\)\)|^\[\d++, \d"""
    r"|^\[[A-Z]\w*+ \[[A-Z]\w*+ "  # a tree in square brackets
)
MARKUP_CHARACTERS = frozenset("[{(<\"'")
DECLARATION = re.compile(r"\s*(?:<[?!]\w|\{\\rtf|%PDF|```|sep=.$)")
MISSING_VALUES = frozenset(["NA", "N/A", "#N/A", "NaN", "nan", "None", "null"])
TOTAL_LABEL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum):?", re.IGNORECASE)
COMMENT_MARKERS = "#", ">", "@", "%", "//"

MAX_HEADER_LINES = 3  # a title and a header
MAX_COLUMNS = 64  # that are checked, from the left
MIN_LINES_FOR_OUTLIER = 11
MIN_ROWS_FOR_TIMES = 3
MIN_ROWS_FOR_TREND = 5
MIN_ROWS_FOR_IDENTIFIERS = 8
MIN_SINGLETON_ROWS = 20
MIN_BLOCKS = 5
MIN_ONE_HOT_ROWS = 3
MIN_WORDS_IN_ONE_SEQUENCE = 5

COUNTS_REMEDY = (
    t"for counts, put an integer last on each line, with no header, and give {format_option('counts', True)}"
)
STARRED_MESSAGE = "the `*` that starts this sequence may mark it as ungrammatical"
COLUMN_REMEDY = "remove that column, or add a header row that names the columns"


@dataclass(frozen=True)
class Anomaly:
    """A sign at `row_index` that a file was misread, with the `remedy` that its hint suggests."""

    row_index: int
    message: str
    remedy: str | Template


def find_counted_anomalies(lines: np.ndarray, data: Dataset) -> Iterator[Anomaly]:
    """Yield the anomalies of a file in which every line has a count. `lines` has each row's line."""
    yield from _find_starred_lines(lines, data)
    is_sum = 2 * data.counts[data.rows[-1]] == data.sequences
    if is_sum and TOTAL_LABEL.fullmatch(lines[-1].partition("\t")[0].strip(' "')):
        yield Anomaly(len(lines) - 1, "this looks like the total of the counts", "remove it")
    if len(lines) > 2 and all(DECIMAL.fullmatch(line.partition("\t")[0].strip()) for line in lines):
        remedy = "add a header row that names the columns"
        yield Anomaly(0, "every line is a decimal and an integer, like a time and a label", remedy)


def find_anomalies(lines: np.ndarray, has_count: np.ndarray, data: Dataset) -> Iterator[Anomaly]:
    """Yield the anomalies of a file that was read without counts, the most specific first.

    `lines` has each row's line, and `has_count` whether that ends in a tab and a count.
    """
    yield from _find_markup(lines, data)
    yield from _find_counts(lines, has_count, data)
    yield from _find_header(lines, data)
    yield from _find_starred_lines(lines, data)
    if data.split != "characters":
        yield from _find_metadata_columns(data)
        yield from _find_padding(data)
        if is_one_hot(data):
            remedy = "replace each line by the label that it encodes, with each sequence on one line"
            yield Anomaly(0, "every line has one 1 among zeros, like a one-hot encoding", remedy)


def is_one_hot(data: Dataset) -> bool:
    """Return whether the rows have one length, and each has a single 1 among zeros."""
    if data.alphabet not in (("0", "1"), ("False", "True")) or len(data.rows) < MIN_ONE_HOT_ROWS:
        return False
    if len(data.counts) < 2 or (data.lengths != data.lengths[0]).any():
        return False
    return bool((data.symbols.reshape(len(data.counts), -1).sum(axis=1) == 1).all())


def find_empty_cell(lines: np.ndarray, text: str, data: Dataset) -> Iterator[Anomaly]:
    """Yield the first row with an empty cell between two symbols, unless its whole column is empty."""
    delimiters = ",;\t" if data.split == "tokens" else get_separator(data.split)
    unpadded_text = text.replace(" ", "").replace('""', "") if any(mark in text for mark in ",;\t") else ""
    for delimiter in {",", ";", "\t"}.intersection(delimiters):
        if 2 * delimiter not in unpadded_text:
            continue
        filled_columns: set[int] = set()
        first_row_by_empty_column: dict[int, int] = {}
        for row_index, line in enumerate(lines):
            cells = [cell.strip() for cell in QUOTED_CELL.sub(_mask_cell, line).split(delimiter)]
            columns = [column for column, cell in enumerate(cells) if cell.strip(",;")]
            filled_columns.update(columns)
            for column in range(min(columns, default=0), max(columns, default=0)):
                if not cells[column]:
                    first_row_by_empty_column.setdefault(column, row_index)
        for column, row_index in first_row_by_empty_column.items():
            if column in filled_columns or len(lines) == 1:
                message = f"cell {column + 1} is empty, so the symbols on either side may not be adjacent"
                yield Anomaly(row_index, message, "fill it in, or delete it")


def find_split_anomalies(data: Dataset) -> Iterator[Anomaly]:
    """Yield the anomalies that suggest that the detected split confused symbols with sequences."""
    if data.split == "characters":
        yield from _find_one_symbol_per_line(data)
    elif len(data.rows) == 1 or data.lengths.max() <= 1:
        yield from _find_sequences_as_symbols(data)


def _find_one_symbol_per_line(data: Dataset) -> Iterator[Anomaly]:
    """Yield an anomaly if the lines of `data` look like single symbols rather than sequences."""
    row_count, distinct_count = len(data.rows), len(data.counts)
    if data.row_counts is not None or data.line_numbers is None:
        return
    if row_count < MIN_SINGLETON_ROWS or distinct_count < 2:
        return
    remedy = (
        t"for one symbol per line and a blank line between sequences, give {format_option('reader', 'conll')}"
    )
    if data.lengths.max() == 1:
        yield Anomaly(0, "every sequence is one symbol", remedy)
    # Strings outnumber their characters, whereas a few recurring labels do not.
    are_labels = distinct_count <= min(len(data.alphabet), row_count / 2)
    block_count = np.count_nonzero(np.diff(data.line_numbers) > 1) + 1
    if are_labels and MIN_BLOCKS <= block_count <= row_count / 2:
        yield Anomaly(0, "the lines are a few recurring words, in blocks between blank lines", remedy)


def _find_sequences_as_symbols(data: Dataset) -> Iterator[Anomaly]:
    """Yield an anomaly if the symbols of `data` look like sequences of characters."""
    words = data.alphabet
    characters = set("".join(words))
    are_numbered_labels = sum(map(str.isdigit, characters)) > 4
    word_lengths = set(map(len, words))
    has_more_words = len(words) > len(characters)
    if are_numbered_labels or (len(word_lengths) < 2 and not has_more_words):
        return
    are_strings = has_more_words and len(word_lengths) > 2
    if len(data.rows) > 1:
        if are_strings:
            yield Anomaly(0, "every sequence is one word", "remove the separators at the ends of the lines")
        return
    are_unique = data.lengths[0] >= MIN_WORDS_IN_ONE_SEQUENCE and len(words) > 0.8 * data.lengths[0]
    if are_strings or are_unique:
        remedy = "if each word is a sequence, put it on its own line"
        yield Anomaly(0, "this is the only sequence, and its words look like sequences themselves", remedy)


def _find_markup(lines: np.ndarray, data: Dataset) -> Iterator[Anomaly]:
    """Yield an anomaly if `lines` look like UTF-16 text, markup or comments."""
    characters = set("".join(data.alphabet))
    if "\0" in characters:
        yield Anomaly(0, "the file has NUL characters, as UTF-16 text does", "save it as UTF-8")
    is_markup = bool(DECLARATION.match(lines[0])) or "\x1b" in characters  # a terminal's escape codes
    if not is_markup and characters & MARKUP_CHARACTERS:
        is_document = (
            lines[0].strip() in ("[", "{") and lines[-1].strip() in ("]", "}") and '"' in "".join(lines)
        )
        is_markup = is_document or 2 * sum(map(bool, map(MARKUP.search, lines))) >= len(lines)
    if is_markup:
        yield Anomaly(0, "this looks like markup, not symbols", "export the data with one sequence per line")
    for marker in COMMENT_MARKERS:
        if lines[0].startswith(marker):
            is_marked = np.array([line.startswith(marker) for line in lines])
            marked_symbols, other_symbols = (
                _get_used_symbols(data, mask) for mask in (is_marked, ~is_marked)
            )
            if other_symbols.any() and 2 * (marked_symbols & other_symbols).sum() <= marked_symbols.sum() > 1:
                message = f"the lines that start with `{marker}` look like comments or names, not sequences"
                yield Anomaly(0, message, "remove them")


def _find_starred_lines(lines: np.ndarray, data: Dataset) -> Iterator[Anomaly]:
    """Yield an anomaly if some of `lines` are starred as ungrammatical examples."""
    if (row_index := find_starred_text(lines, data)) is not None:
        yield Anomaly(row_index, STARRED_MESSAGE, "remove the starred lines")


def find_starred_text(texts: Sequence[str] | np.ndarray, data: Dataset) -> int | None:
    """Return the index of the first of `texts` that starts with `*`, if only some do and none has another."""
    if "*" not in "".join(data.alphabet) or any("*" in text[1:] for text in texts):
        return None
    is_starred = np.array([text.startswith("*") and text != "*" for text in texts])
    return int(is_starred.argmax()) if is_starred.any() and not is_starred.all() else None


def _find_counts(lines: np.ndarray, has_count: np.ndarray, data: Dataset) -> Iterator[Anomaly]:
    """Yield an anomaly if `lines` look as if they have counts that were read as symbols."""
    remedy: str | Template
    if 2 * has_count.sum() > len(lines):
        remedy = "remove any title or header, and give each line a tab and a count above zero"
        yield Anomaly(int(has_count.argmin()), "most lines end in a count, but not this one", remedy)
    body = lines[1:] if len(lines) > 2 else lines  # the first line may be a header
    if len(lines) > 1 and all(map(_is_label_and_number, body)):
        remedy = t"{COUNTS_REMEDY}; for any other number, add a header row that names the columns"
        yield Anomaly(len(lines) - 1, "the lines have two cells, the second like a count", remedy)
    if len(lines) >= MIN_LINES_FOR_OUTLIER and _is_frequency_list(data):
        remedy = t"{COUNTS_REMEDY}; remove any other number"
        yield Anomaly(0, "every line has one number, at one end, like a count or an index", remedy)


def _find_header(lines: np.ndarray, data: Dataset) -> Iterator[Anomaly]:
    """Yield an anomaly if one of the first `lines` looks like a title or a header."""
    for row_index in range(min(MAX_HEADER_LINES, len(lines) - 3)):
        if _has_title_above_numbers(_split_cells(lines[row_index]), lines[row_index + 1 :]):
            remedy = t"give {format_option('reader', 'table')}"
            if any(map(NUMBER.fullmatch, _split_cells(lines[row_index]))):  # pandas numbers untitled columns
                remedy = t"give each column a title that is not a number, such as `sequence`"
            yield Anomaly(row_index, "this looks like the header of a table", remedy)
    if len(lines) >= MIN_LINES_FOR_OUTLIER and _is_first_row_an_outlier(data):
        yield Anomaly(0, "this is unlike every other line, as a title or header would be", "remove it")


def _find_metadata_columns(data: Dataset) -> Iterator[Anomaly]:
    """Yield each position that holds an index, a time, an identifier or a length in every row."""
    row_count, min_length = len(data.rows), int(data.lengths.min())
    if row_count < MIN_ROWS_FOR_TIMES or min_length < 1 or data.lengths.max() < 2:
        return
    offsets_by_name = {
        f"symbol {position + 1}": data.starts[:-1] + position
        for position in range(min(min_length, MAX_COLUMNS))
    }
    offsets_by_name["the last symbol"] = data.starts[1:] - 1
    for name, offsets in offsets_by_name.items():
        column = data.symbols[offsets]
        role = _classify_column(data, column, data.starts[1:] - offsets - 1)
        if role:
            yield Anomaly(0, f"{name} of every line looks like {role}, not a symbol", COLUMN_REMEDY)


def _find_padding(data: Dataset) -> Iterator[Anomaly]:
    """Yield a missing-value marker that only fills the ends of rows of one length."""
    if len(data.counts) < 2 or (data.lengths != data.lengths[0]).any():
        return
    for marker in MISSING_VALUES.intersection(data.alphabet):
        is_marker = data.symbols.reshape(len(data.counts), -1) == data.alphabet.index(marker)
        if (is_marker[:, :-1] <= is_marker[:, 1:]).all() and is_marker.sum(axis=1).max() > 1:
            row_index = int(is_marker[data.rows, -1].argmax())
            yield Anomaly(row_index, f"`{marker}` only pads the lines to one length", "delete those cells")


def _classify_column(data: Dataset, column: np.ndarray, suffix_lengths: np.ndarray) -> str | None:
    """Return the kind of metadata in `column`, which has one symbol of each distinct sequence, or None.

    `suffix_lengths` has the number of symbols after the column in each sequence.
    """
    column_counts = np.bincount(column, minlength=len(data.alphabet))
    used_symbols, row_count = np.flatnonzero(column_counts), len(data.rows)

    def count_other_occurrences() -> np.ndarray:  # a pass over all tokens, which ordinary files never need
        return np.bincount(data.symbols, minlength=len(data.alphabet)) - column_counts

    if all(NUMBER.fullmatch(data.alphabet[symbol]) for symbol in used_symbols):
        values = np.zeros(len(data.alphabet))
        values[used_symbols] = [float(data.alphabet[symbol].strip().strip('"')) for symbol in used_symbols]
        column_values = values[column][data.rows]
        is_increasing = bool((column_values[1:] > column_values[:-1]).all())
        is_sorted = bool((column_values[1:] >= column_values[:-1]).all())
        has_fractions = any("." in data.alphabet[symbol] for symbol in used_symbols)
        if row_count < MIN_ROWS_FOR_TREND:
            return "a time" if has_fractions and is_increasing else None
        if is_increasing:
            return "an index or a time"
        if len(used_symbols) > 2 and is_sorted and not count_other_occurrences()[used_symbols].any():
            return "the number of a group"
        if 2 * len(used_symbols) > row_count and has_fractions:
            return "a measurement"
        if len(used_symbols) > 2 and np.array_equal(values[column], suffix_lengths):
            return "a length"
    if row_count < MIN_ROWS_FOR_IDENTIFIERS or len(used_symbols) < 0.9 * row_count:
        return None
    other_counts = count_other_occurrences()
    is_disjoint = not other_counts[used_symbols].any()
    do_others_recur = 2 * np.count_nonzero(other_counts) <= other_counts.sum()
    return "an identifier" if is_disjoint and do_others_recur else None


def _get_used_symbols(data: Dataset, row_mask: np.ndarray) -> np.ndarray:
    """Return whether each symbol of the alphabet occurs in the selected rows."""
    return data.select_rows(row_mask.astype(np.int64)).symbol_counts > 0


def _mask_cell(match: re.Match[str]) -> str:
    """Return a placeholder without delimiters for a quoted cell, which is empty if the cell is."""
    return "x" if match[1] else ""


def _split_cells(line: str) -> list[str]:
    return re.split("[,;\t]", line.rstrip(",;\t "))


def _is_label_and_number(line: str) -> bool:
    cells = _split_cells(line)
    return len(cells) == 2 and not NUMBER.fullmatch(cells[0]) and bool(NUMBER.fullmatch(cells[1]))


def _is_frequency_list(data: Dataset) -> bool:
    """Return whether no line repeats, and the only numbers are every line's first symbol, or its last."""
    if data.split == "characters" or len(data.counts) < len(data.rows) or data.lengths.min() < 2:
        return False
    is_number = np.array([bool(NUMBER.fullmatch(symbol)) for symbol in data.alphabet], bool)
    offsets = np.flatnonzero(is_number[data.symbols])
    return np.array_equal(offsets, data.starts[:-1]) or np.array_equal(offsets, data.starts[1:] - 1)


def _has_title_above_numbers(titles: list[str], body: np.ndarray) -> bool:
    """Return whether one of `titles` is text above a numeric column of the lines in `body`."""
    columns = [index for index, title in enumerate(titles) if not NUMBER.fullmatch(title)]
    for cells in map(_split_cells, body):
        if len(titles) < 2 or len(cells) != len(titles):
            return False
        columns = [index for index in columns if NUMBER.fullmatch(cells[index])]
        if not columns:
            return False
    return True


def _is_first_row_an_outlier(data: Dataset) -> bool:
    """Return whether most symbols of the first row occur in no later row, although new symbols are rare."""
    first_symbols = np.flatnonzero(np.bincount(data.symbols[: data.starts[1]]))
    occurs_later = np.zeros(len(data.alphabet), bool)
    occurs_later[data.symbols[data.starts[min(MAX_HEADER_LINES, len(data.counts))] :]] = True
    if occurs_later[first_symbols].all():  # the usual case, which needs no counting
        return False
    body_counts = np.bincount(data.rows[MAX_HEADER_LINES:], minlength=len(data.counts))
    symbol_counts = np.bincount(data.symbols, np.repeat(body_counts, data.lengths), len(data.alphabet))
    if 2 * np.count_nonzero(symbol_counts[first_symbols] == 0) <= len(first_symbols):
        return False
    has_hapaxes = (symbol_counts == 1).any()
    return bool(not has_hapaxes or data.lengths[body_counts > 0].max() == 1 < len(first_symbols))
