"""Plain data: one sequence per line, with or without counts."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.data import checks
from gramdsl.data.arrays import IndexEncoder
from gramdsl.data.contracts import Reader
from gramdsl.data.dataset import Dataset
from gramdsl.data.json_lines import parse_json_lines
from gramdsl.data.split_detection import AmbiguousTextError, detect_split
from gramdsl.data.splitting import DELIMITERS, SEPARATOR, Split, iterate_chunks, split_texts
from gramdsl.errors import InputError, Source, Span
from gramdsl.options import option
from gramdsl.wording import format_option

# Separators and every kind of white space, of which U+3000 is the last.
NON_CONTENT_CHARACTERS = ",;" + "".join(filter(str.isspace, map(chr, range(0x3001))))
QUOTED_EMPTY_ROW = re.compile(r'""(?:[,;\t]"")++\s*+')
COUNT = r"0*+(?:10{12}|[1-9][0-9]{0,11})"
COUNTED_LINE = re.compile(rf'([^\t]*+)\t *+(?:({COUNT})|"({COUNT})")[\s,;]*+')
LAST_CELL_COUNT = re.compile(rf'[\s,;]"?({COUNT})(?:\.0*+)?"?[\s,;]*+$')
QUOTED_TEXT = re.compile(r'"([^"]+)"')


@dataclass(frozen=True)
class Lines(Reader):
    """One sequence per line."""

    name = "lines"

    split: Split | None = option(
        None, help='what separates the symbols: `tokens` is any separator, and "text" is that text'
    )
    counts: bool | None = option(None, help="whether each line ends in a count")

    def __post_init__(self) -> None:
        if self.split == "":
            raise ValueError("`split` cannot be empty; for no separator, write `split: characters`")

    @override
    def read(self, file: Path | Source) -> Dataset:
        index = _LineIndex.build(Source.read(file) if isinstance(file, Path) else file)
        if parsed := parse_json_lines(index.lines):
            return self._build_from_arrays(index, *parsed)
        return self._parse_lines(index)

    @override
    def read_each(self, files: Sequence[Path | Source]) -> list[Dataset]:
        parts = [self.read(file) for file in files]
        splits = {part.split for part in parts}
        if len(splits) == 1:
            return parts
        # A file of one-word lines has no separator, but its symbols are words like those of the others.
        reader = replace(self, split="space" if "space" in splits else "tokens")
        return [reader.read(file) for file in files]

    def _build_from_arrays(
        self, index: _LineIndex, sequences: list[list[str]], counts: list[int] | None
    ) -> Dataset:
        """Build the data set from the `sequences` and `counts` of the distinct JSON lines in `index`."""
        data = Dataset.of(sequences, counts)
        return replace(
            data.replace_rows(data.rows[index.rows], index.rows),
            reading="a JSON array a line" + (", then a count" if counts else ""),
            split=self.split or "tokens",
            line_numbers=index.line_numbers,
            reader=self,
        )

    def _parse_lines(self, index: _LineIndex) -> Dataset:
        """Split the lines of `index` into symbols and counts, and reject an ambiguous or misread file."""
        has_tabs = "\t" in index.source.text
        has_count = np.zeros(len(index.lines), bool)
        if has_tabs:
            has_count = np.array([bool(COUNTED_LINE.fullmatch(line)) for line in index.lines])
        is_counted = bool(has_count.all()) if self.counts is None else self.counts
        texts, row_counts = list(map(str.strip, index.lines)), None
        if is_counted:
            texts, counts = _extract_counts(index)
            row_counts = np.array(counts)[index.rows]

        split_error = None
        try:
            split = self.split or detect_split(texts, index.rows)
        except AmbiguousTextError as error:  # a title or a header explains it better, if there is one
            split = "tokens" if any(map(SEPARATOR.search, texts)) else "characters"
            split_error = InputError(error.message, index.locate_line(error.text_index), error.hint)
        data = Dataset.packed(*split_texts(texts, split), index.rows, row_counts)
        data = replace(data, split=split, line_numbers=index.line_numbers)
        if not self.split and not split_error:
            split_error = _build_split_error(index, data)
        if self.counts is None:
            _reject_anomalies(index, has_count, data, is_split_ambiguous=split_error is not None)
        if split_error:
            raise split_error

        reading = f"a sequence a line, {describe_split(split)}"
        if not self.split and split != "characters":
            first_separated = next(itertools.compress(itertools.count(), map(SEPARATOR.search, texts)))
            reading += f" (as on line {index.locate_line(first_separated).line})"
        if is_counted:
            reading += ", then a count"
        # If numbers between tabs are symbols here, they are not counts in later files.
        has_numeric_symbols = not is_counted and has_tabs and any(map(str.isdigit, data.alphabet))
        reader = Lines(split, False if has_numeric_symbols else self.counts)
        return replace(data, reading=reading, reader=reader)


def describe_split(split: Split) -> str:
    """Return a phrase that tells the user how `split` finds symbols."""
    descriptions = {"characters": "a symbol a character", "tokens": "symbols between separators"}
    descriptions |= {name: f"symbols between {name}s" for name in ("space", *DELIMITERS)}
    return descriptions.get(split, f"symbols between `{split}`")


@dataclass(frozen=True)
class _LineIndex:
    """The distinct non-blank lines of a text, and where each occurs."""

    source: Source
    lines: list[str]
    rows: np.ndarray  # for each non-blank line of the text, its index in `lines`
    line_numbers: np.ndarray

    @classmethod
    def build(cls, source: Source) -> _LineIndex:
        """Index the lines of `source`, and reject a text that has only blank lines."""
        numbering = IndexEncoder[str]()
        chunks = iterate_chunks(source.text, "\n")
        indices = np.concatenate([numbering(chunk.split("\n")) for chunk in chunks])
        stripped_lines = map(str.strip, numbering.keys, itertools.repeat(NON_CONTENT_CHARACTERS))
        has_content = np.fromiter(map(bool, stripped_lines), bool)
        if '""' in source.text:
            has_content &= [not QUOTED_EMPTY_ROW.fullmatch(line) for line in numbering.keys]
        if not has_content.any():
            raise InputError(f"{source.name} has no sequences")
        lines = list(itertools.compress(numbering.keys, has_content.tolist()))
        line_indices = np.flatnonzero(has_content[indices]).astype(np.int32)
        rows = (np.cumsum(has_content, dtype=np.int32) - 1)[indices[line_indices]]
        return cls(source, lines, rows, line_indices + 1)

    def locate_line(self, line_index: int) -> Span:
        """Return the first occurrence of `lines[line_index]`."""
        line = self.lines[line_index]
        start = f"\n{self.source.text}\n".index(f"\n{line}\n")
        return Span(self.source, start, start + len(line))

    def locate_row(self, row_index: int) -> Span:
        return self.locate_line(int(self.rows[row_index]))


def _extract_counts(index: _LineIndex) -> tuple[list[str], list[int]]:
    """Return the text and the count of each distinct line."""
    texts, counts = [], []
    for line_index, line in enumerate(index.lines):
        if match := COUNTED_LINE.fullmatch(line):
            text, count = match[1].strip(), match[2] or match[3]
        elif match := LAST_CELL_COUNT.search(line):
            text, count = line[: match.start()].strip(" \t,;"), match[1]
        else:
            raise InputError("this line does not end in a count above zero", index.locate_line(line_index))
        texts.append(text)
        counts.append(int(count))
    # An exporter that quotes every text cell does not mean each sequence to be one symbol.
    if all(map(QUOTED_TEXT.fullmatch, texts)):
        texts = [text[1:-1].strip() for text in texts]
    return texts, counts


def _build_split_error(index: _LineIndex, data: Dataset) -> InputError | None:
    """Return the error for the first sign that the detected split of `data` is wrong, if there is one."""
    if not (anomaly := next(checks.find_split_anomalies(data), None)):
        return None
    hint = t"{anomaly.remedy}; or, to read it as it is, give {format_option('split', data.split)}"
    return InputError(anomaly.message, index.locate_row(anomaly.row_index), hint)


def _reject_anomalies(
    index: _LineIndex, has_count: np.ndarray, data: Dataset, is_split_ambiguous: bool
) -> None:
    """Raise an error for the first sign that the lines of `index` are not one sequence each."""
    row_lines = np.array(index.lines, object)[index.rows]
    is_counted = bool(has_count.all())
    if is_counted:
        anomalies = checks.find_counted_anomalies(row_lines, data)
    else:
        anomalies = checks.find_anomalies(row_lines, has_count[index.rows], data)
    empty_cells = checks.find_empty_cell(row_lines, index.source.text, data)
    if anomaly := next(itertools.chain(anomalies, empty_cells), None):
        spec_option = f"counts: {str(is_counted).lower()}"
        override = t"{format_option('counts', is_counted)} (in a spec, `{spec_option}`)"
        if is_split_ambiguous:  # the hint must settle both, or following it would give another error
            reader_call = f"lines(split: {data.split}, {spec_option})"
            override = t"{format_option('reader', reader_call)}"
        hint = t"{anomaly.remedy}; or, to read it as it is, give {override}"
        raise InputError(anomaly.message, index.locate_row(anomaly.row_index), hint)
