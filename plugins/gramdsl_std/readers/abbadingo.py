"""The formats of the Abbadingo and PAutomaC competitions, with FlexFringe's attributes."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, override

import numpy as np

from gramdsl.api import Dataset, InputError, Reader, Source, option
from gramdsl.wording import format_option
from gramdsl_std.readers.text import get_file_name, iterate_lines, split_head

LABELS = {"positive": ("1", "-1"), "negative": ("0",), "all": ("1", "0", "-1")}  # -1 means unlabelled
HEADER = re.compile(r'[\s,;"]*+([0-9]{1,12})(:\S++)?[\s,;"]++([0-9]{1,12})(:\S++)?[\s,;"]*+')
ATTRIBUTES = re.compile("[:/].*")
MAX_TITLE_LINES = 3
MIN_LINES_WITHOUT_MATCHING_SIZE = 6


@dataclass(frozen=True)
class _Header:
    """The first line of a file, with the numbers of strings and of symbols."""

    line_number: int
    string_count: int
    alphabet_size: int
    has_attributes: bool


@dataclass(frozen=True)
class Abbadingo(Reader):
    """Abbadingo, PAutomaC or FlexFringe strings: a line of sizes, then `[label] length symbols...` lines."""

    name = "abbadingo"

    strings: Literal["positive", "negative", "all"] = option(
        "positive", help="the strings to read, if they have labels"
    )

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        lines = enumerate(split_head(head), 1)
        if not (header := _parse_header(lines)):
            return 0
        body = [words for _, words in _split_lines(lines, header)]
        length_index = _detect_length_index(body)
        valid_count = sum(_has_valid_length(words, length_index) for words in body)
        # A few invalid lines do not change the format: reading reports them.
        if valid_count < 2 or 3 * valid_count < 2 * len(body):
            return 0
        if len(body) == header.string_count and (valid_count == len(body) or valid_count > 2):
            return 2
        # In a line of three numbers, the first may equal the length by coincidence, so require other widths.
        has_other_widths = any(len(words) != 2 for words in body)
        return 2 if has_other_widths and valid_count >= MIN_LINES_WITHOUT_MATCHING_SIZE else 0

    @override
    def read(self, file: Path | Source) -> Dataset:
        name, lines = get_file_name(file), enumerate(iterate_lines(file), 1)
        if not (header := _parse_header(lines)):
            hint = t"for a sequence a line, give {format_option('reader', 'lines')}"
            raise InputError(f"{name}:1: expected the numbers of strings and of symbols", hint=hint)
        body = list(_split_lines(lines, header))
        length_index = _detect_length_index([words for _, words in body])
        for line_number, words in body:
            self._validate_line(words, length_index, f"{name}:{line_number}")
        if len(body) != header.string_count:
            raise InputError(
                f"{name}:{header.line_number}: this announces {header.string_count} strings, "
                f"and {len(body)} follow",
                hint=f"if none is missing, change the number to {len(body)}",
            )
        if length_index and self.strings != "all":
            body = [(line_number, words) for line_number, words in body if words[0] in LABELS[self.strings]]
        data = _strip_attributes(Dataset.of(words[length_index + 1 :] for _, words in body), header)
        reading = "Abbadingo strings" if length_index else "PAutomaC strings"
        if len(body) < header.string_count:
            reading += f", less {header.string_count - len(body):,} that are not {self.strings}"
        return replace(
            data, reading=reading, line_numbers=np.array([line_number for line_number, _ in body], int)
        )

    def _validate_line(self, words: list[str], length_index: int, location: str) -> None:
        """Reject a line whose `words` have an incorrect length or an invalid label."""
        if not _has_valid_length(words, length_index):
            prefix = "a label, " if length_index else ""
            symbol_count = max(len(words) - length_index - 1, 0)
            raise InputError(
                f"{location}: this is not {prefix}a length, and that many symbols",
                hint=f"the line has {symbol_count} symbols: correct it or its length",
            )
        if length_index and self.strings != "all" and words[0] not in LABELS["all"]:
            raise InputError(
                f"{location}: the label must be 1, 0 or -1, got {words[0]}",
                hint=t"to keep every string whatever its label, "
                t"give {format_option('reader', 'abbadingo(strings: all)')}",
            )


def _parse_header(lines: Iterator[tuple[int, str]]) -> _Header | None:
    """Consume `lines` up to the line of sizes, which may follow a title."""
    nonblank_lines = ((line_number, line) for line_number, line in lines if line.strip().strip(" \t,;"))
    for line_number, line in itertools.islice(nonblank_lines, MAX_TITLE_LINES + 1):
        if match := HEADER.fullmatch(line):
            return _Header(line_number, int(match[1]), int(match[3]), bool(match[2] or match[4]))
        if line.split()[0].isdecimal():
            break
    return None


def _split_lines(lines: Iterable[tuple[int, str]], header: _Header) -> Iterator[tuple[int, list[str]]]:
    for line_number, line in lines:
        # Commas separate the values of attributes. Without attributes, a spreadsheet put them there.
        words = (line if header.has_attributes else line.replace(",", " ").replace(";", " ")).split()
        if words:
            yield line_number, words


def _detect_length_index(body: list[list[str]]) -> int:
    """Return the index of the length in a line: 1 if lines start with a label, and otherwise 0."""
    return max((0, 1), key=lambda index: sum(_has_valid_length(words, index) for words in body))


def _has_valid_length(words: list[str], length_index: int) -> bool:
    symbol_count = len(words) - length_index - 1
    return symbol_count >= 0 and words[length_index].partition(":")[0] == str(symbol_count)


def _strip_attributes(data: Dataset, header: _Header) -> Dataset:
    """Remove FlexFringe's `:attributes` and `/data`, if the header shows that they are not in the symbols."""
    alphabet = tuple(ATTRIBUTES.sub("", symbol) or symbol for symbol in data.alphabet)
    if header.has_attributes or len(set(alphabet)) <= header.alphabet_size < len(alphabet):
        return replace(data, alphabet=alphabet).normalize()
    return data
