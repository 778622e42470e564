"""The older CoNLL formats: one token per line, in columns, and a blank line after each sentence."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.api import Dataset, InputError, Reader, Source, option
from gramdsl.data.splitting import QUOTED_CELL
from gramdsl.wording import format_option
from gramdsl_std.readers.text import get_file_name, iterate_lines, split_head

SUFFIX = re.compile(r"\.(?:conll.*|iob2?|bio)", re.IGNORECASE)
BLANK_LINE = re.compile(r'\n[ \t\r,;"]*+\n')
METADATA_LINE = re.compile(r"-DOCSTART-|#(?:begin|end) document|# [\w ]++=")
CONLL_X_MIN_WIDTH = 6
CONLL_2009_MIN_WIDTH = 12
MIN_AGREEMENT = 0.9  # the fraction of lines that establishes a delimiter or a width
MIN_SENTENCES = 3  # for a file that is recognized by its content alone
MIN_TAG_CONSISTENCY = 0.75


@dataclass(frozen=True)
class _Sentence:
    """The tokens of one block of non-blank lines."""

    line_numbers: list[int]
    tokens: list[list[str]]  # each token's cells

    @property
    def is_numbered(self) -> bool:
        """Whether the first column counts the tokens from 1."""
        return all(cells[0] == str(position) for position, cells in enumerate(self.tokens, 1))

    @property
    def is_rectangular(self) -> bool:
        """Whether every token has the same number of cells."""
        return len(set(map(len, self.tokens))) == 1


@dataclass(frozen=True)
class Conll(Reader):
    """One token per line, with a blank line after each sentence, as in CoNLL-2000, 2003 and 2009."""

    name = "conll"

    column: int | None = option(None, help="the column of symbols, from 1; `auto` is the tags", least=1)

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        if SUFFIX.fullmatch(file.suffix) or head.startswith("-DOCSTART-"):
            return 2
        if not BLANK_LINE.search(head):  # the usual case, which needs no parsing
            return 0
        sentences = list(_iterate_sentences(split_head(head)))
        tokens = [cells for sentence in sentences for cells in sentence.tokens]
        if len(sentences) < 2 or 2 * len(tokens) < 3 * len(sentences):
            return 0
        width = statistics.mode(map(len, tokens))
        if width > 1 and all(sentence.is_numbered and sentence.is_rectangular for sentence in sentences):
            return 2
        # A few lines of another width do not change the format: reading reports them.
        valid_tokens = [cells for cells in tokens if len(cells) == width]
        if width < 2 or len(sentences) < MIN_SENTENCES or len(valid_tokens) < MIN_AGREEMENT * len(tokens):
            return 0
        return 2 if _has_tag_column(valid_tokens) else 0

    @override
    def read(self, file: Path | Source) -> Dataset:
        sentences = list(_iterate_sentences(iterate_lines(file)))
        if not sentences:
            return replace(Dataset.of([]), reading="one token a line")
        column = self.column or _detect_tag_column(sentences)
        usual_width = statistics.mode(len(cells) for sentence in sentences for cells in sentence.tokens)
        for sentence in sentences:
            # CoNLL-2009 has a column for each predicate, so its width varies between sentences.
            width = statistics.mode(map(len, sentence.tokens)) if sentence.is_numbered else usual_width
            for line_number, cells in zip(sentence.line_numbers, sentence.tokens, strict=True):
                if len(cells) != width or len(cells) < column:
                    raise InputError(
                        f"{get_file_name(file)}:{line_number}: expected {max(width, column)} columns, "
                        f"got {len(cells)}",
                        hint="correct the line, or choose another `column`",
                    )
        data = Dataset.of([cells[column - 1] for cells in sentence.tokens] for sentence in sentences)
        if data.alphabet == ("_",):
            reader_option = format_option("reader", "conll(column: 2)")
            hint = t"choose another, as in {reader_option}"
            raise InputError(f"column {column} of {get_file_name(file)} is blank", hint=hint)
        return replace(
            data,
            reading=f"one token a line, and a sequence a sentence, as conll(column: {column})",
            line_numbers=np.array([sentence.line_numbers[0] for sentence in sentences]),
            reader=Conll(column),
        )


def _iterate_sentences(lines: Iterable[str]) -> Iterator[_Sentence]:
    text_by_line_number = {
        line_number: line for line_number, line in enumerate(lines, 1) if not METADATA_LINE.match(line)
    }
    delimiter = _detect_delimiter([line for line in text_by_line_number.values() if line.strip()])
    rows = ((line_number, _split_cells(line, delimiter)) for line_number, line in text_by_line_number.items())
    for has_cells, block in itertools.groupby(rows, key=lambda row: bool(row[1])):
        if has_cells:
            line_numbers, tokens = zip(*block, strict=True)
            yield _Sentence(list(line_numbers), list(tokens))


def _detect_delimiter(lines: list[str]) -> str | None:
    """Return the delimiter that nearly every line has, or None for whitespace."""
    if all(len(line.split()) > 1 and "\t" not in line for line in lines):
        return None
    for delimiter in "\t;,":
        if sum(delimiter in line for line in lines) >= MIN_AGREEMENT * len(lines):
            return delimiter
    return None


def _split_cells(line: str, delimiter: str | None) -> list[str]:
    """Return the non-empty cells of `line`. A token may be a quotation mark, or be in CSV quotes."""
    if delimiter in (",", ";"):
        cells = next(csv.reader([line.strip()], delimiter=delimiter))
    else:
        cells = line.strip().split(delimiter)
        if '"' in line:
            cells = [QUOTED_CELL.sub(r"\1", cell) for cell in cells]
    return list(filter(None, map(str.strip, cells)))


def _has_tag_column(tokens: list[list[str]]) -> bool:
    """Return whether the first two columns have separate vocabularies, and one predicts the other."""
    tags, words = sorted(({cells[index] for cells in tokens} for index in (0, 1)), key=len)
    pairs = {(cells[0], cells[1]) for cells in tokens}
    shared_words = [word for word in words & tags if word.isalnum()]  # punctuation is often its own tag
    return len(words) >= MIN_TAG_CONSISTENCY * len(pairs) and 4 * len(shared_words) < len(tags) > 1


def _detect_tag_column(sentences: list[_Sentence]) -> int:
    """Return the number of the part-of-speech column, or of the only column."""
    tokens = [cells for sentence in sentences for cells in sentence.tokens]
    width = statistics.mode(map(len, tokens))
    if width == 1:
        return 1
    if not all(sentence.is_numbered for sentence in sentences):
        # CoNLL-2000, 2002 and 2003 have the form and then the tag. Tags are fewer than forms.
        first_size, second_size = (len({cells[index] for cells in tokens if cells[1:]}) for index in (0, 1))
        return 1 if first_size < second_size else 2
    if width >= CONLL_2009_MIN_WIDTH:
        return 5  # id, form, lemma, predicted lemma, tag, ...
    if width >= CONLL_X_MIN_WIDTH:
        return 4  # id, form, lemma, tag, ...
    if width > 3 and 2 * sum(_is_lemma(cells) for cells in tokens if cells[2:]) > len(tokens):
        return 4
    return min(width, 3)  # id, form, tag


def _is_lemma(cells: list[str]) -> bool:
    """Return whether the third cell starts like the form in the second, as a lemma usually does."""
    return cells[1][:2].casefold() == cells[2][:2].casefold()
