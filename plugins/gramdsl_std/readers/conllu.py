"""CoNLL-U, the format of Universal Dependencies, and CoNLL-X, which has the same ten columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, override

import numpy as np

from gramdsl.api import Dataset, InputError, Reader, Source, option
from gramdsl.data.arrays import IndexEncoder
from gramdsl.wording import format_option
from gramdsl_std.readers.text import get_file_name, iterate_lines, split_head

COLUMNS = "id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"
FIRST_WORD = re.compile(r" *1 *(?:\t[^\t]+){5}\t *(?:[0-9]+|_) *(?:\t[^\t]+){3}\s*$")
# A comment, a multiword token, an empty node or a blank line:
NON_WORD_LINE = re.compile(r"\s*+(?:#|[0-9]++[-.][0-9]++ *\t|[\s;,]*+$)")


@dataclass(frozen=True)
class Conllu(Reader):
    """A CoNLL-U or CoNLL-X treebank, with one sequence per sentence."""

    name = "conllu"

    column: Literal["form", "lemma", "upos", "xpos", "feats", "deprel"] = option("upos", help="the symbols")

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        word_lines = [line for line in split_head(head) if not NON_WORD_LINE.match(line)][:3]
        # Ten tab-separated numbers are a sequence, so the tag must not be one.
        has_word = any(FIRST_WORD.match(line) and not line.split("\t")[3].isdecimal() for line in word_lines)
        return 3 if has_word or file.suffix.casefold() == ".conllu" else 0

    @override
    def read(self, file: Path | Source) -> Dataset:
        starts: list[int] = []
        line_numbers: list[int] = []
        numbering = IndexEncoder[str]()
        symbols = numbering(self._iterate_words(file, starts, line_numbers))
        if numbering.keys == ["_"]:
            other_column = "xpos" if self.column == "form" else "form"
            hint = t"choose another, as in {format_option('reader', f'conllu(column: {other_column})')}"
            raise InputError(f"the {self.column} column of {get_file_name(file)} is blank", hint=hint)
        return replace(
            Dataset.packed(numbering.keys, symbols, np.array([*starts, len(symbols)])),
            reading=f"a sequence a sentence, from the {self.column} column of CoNLL-U",
            line_numbers=np.array(line_numbers, int),
        )

    def _iterate_words(
        self, file: Path | Source, starts: list[int], line_numbers: list[int]
    ) -> Iterator[str]:
        """Yield each word's symbol, and append each sentence's offset and line to the two lists."""
        column_index = COLUMNS.index(self.column)
        word_count = sentence_length = 0
        for line_number, line in enumerate(iterate_lines(file), 1):
            cells = line.split("\t")
            word_id = cells[0].strip()
            if not word_id.isdecimal() and NON_WORD_LINE.match(line):
                continue
            if len(cells) < len(COLUMNS) or not (symbol := cells[column_index].strip()):
                raise InputError(
                    f"{get_file_name(file)}:{line_number}: this is not a word's ten cells, between tabs"
                )
            if word_id == "1":
                starts.append(word_count)
                line_numbers.append(line_number)
                sentence_length = 0
            sentence_length += 1
            if word_id != str(sentence_length):
                message = f"word {sentence_length} should be here, or a new sentence"
                raise InputError(f"{get_file_name(file)}:{line_number}: {message}")
            word_count += 1
            yield symbol
