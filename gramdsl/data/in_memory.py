"""In-memory data, used instead of a file."""

import itertools
import numbers
import re
import reprlib
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, override

import numpy as np

from gramdsl.data.arrays import IndexEncoder, compute_offsets
from gramdsl.data.checks import is_one_hot
from gramdsl.data.contracts import Reader
from gramdsl.data.dataset import Dataset
from gramdsl.data.files import AutoReader
from gramdsl.data.plain import Lines, describe_split
from gramdsl.data.row_table import InputData
from gramdsl.data.source import DataSource
from gramdsl.data.split_detection import AmbiguousTextError, detect_split
from gramdsl.data.splitting import Split, split_texts
from gramdsl.errors import InputError, Source
from gramdsl.wording import format_option

MAX_COUNT = 10**12
SAMPLE_SIZE = 10_000  # of the items that decide whether deduplicating first is faster
NUMBER_TYPES = int, float, np.integer, np.floating
SURROGATE = re.compile("[\ud800-\udfff]")
SEQUENCE_HINT = (
    'a sequence is a string, such as "aab", or a list of symbols, such as ["the", "dog"] or [1, 2]'
)


class InMemoryData(Source, ABC):
    """In-memory data, which a reader receives as a `Source`."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "name", name)

    @property
    def text(self) -> str:
        raise InputError(
            f"this reader takes a file, and not {self.name}", hint=t"give {format_option('reader', 'table')}"
        )

    @abstractmethod
    def select_reader(self, declared: Reader, registered_readers: Sequence[type[Reader]]) -> Reader:
        """Return the reader to use instead of `declared`, which was chosen for files."""

    @abstractmethod
    def read_with(self, reader: Reader) -> InputData:
        """Read this data with `reader`."""

    def replace_source(self, source: DataSource, registered_readers: Sequence[type[Reader]]) -> DataSource:
        """Return `source` with this data instead of its files."""
        return _InMemorySource(
            self.select_reader(source.reader, registered_readers), self, source.alphabet, None, source.steps
        )


DataArgument = tuple[Path, ...] | InMemoryData  # replaces a spec's data, unless it is empty


@dataclass(frozen=True)
class _InMemorySource(DataSource):
    @override
    def read_raw(self) -> InputData:
        return cast(InMemoryData, self.file).read_with(self.reader)


class InMemorySequences(InMemoryData):
    """Sequences that are all strings, which are split like the lines of a file, or all lists of symbols."""

    def __init__(self, items: Sequence[Any], counts: Iterable[Any] | None = None) -> None:
        super().__init__("the list" if counts is None else "the counts")
        self.items = items
        self.counts = None if counts is None else _validate_counts(items, list(counts))
        if self.counts is not None:
            self.items = list(itertools.compress(items, self.counts))
            self.counts = self.counts[self.counts > 0]
        if not len(self.items):
            raise InputError(f"there are no sequences in {self.name}")

    @override
    def select_reader(self, declared: Reader, registered_readers: Sequence[type[Reader]]) -> Reader:
        if declared.name == "rows":
            hint = 'give a data frame, a list of dicts, or a dict of columns such as {"n": [16, 8]}'
            raise InputError(f"this model takes a table, and {self.name} has no column names", hint=hint)
        return Lines(getattr(declared.lines if isinstance(declared, AutoReader) else declared, "split", None))

    @override
    def read_with(self, reader: Reader) -> Dataset:
        if not isinstance(reader, Lines) or reader.counts:
            hint = 'for counts, give a mapping such as {"ab": 3}; for a table, a data frame'
            raise InputError(f"{self.name} is sequences already, so only `split` applies to it", hint=hint)
        is_text = isinstance(self.items[0], str)
        self._validate_item_types(is_text)
        data = self._read_strings(reader.split) if is_text else self._read_lists()
        if SURROGATE.search("".join(data.alphabet)):
            raise InputError(f"{self.name} has text that is not valid Unicode", hint="decode it as UTF-8")
        if not is_text and not reader.split and is_one_hot(data):
            raise InputError(
                f"every row of {self.name} has one 1 among zeros, like the one-hot encoding of a symbol",
                hint=t"for one sequence, give [array.argmax(axis=1)]; "
                t"or, if each row is a sequence, give {format_option('split', 'characters')}",
            )
        return data if self.counts is None else replace(data, reading=f"{data.reading}, with counts")

    def _validate_item_types(self, is_text: bool) -> None:
        """Reject an item that is not a string if `is_text` is true, or not a list if it is false."""
        item_types = set(map(type, self.items))
        if is_text:
            invalid_types = {item_type for item_type in item_types if not issubclass(item_type, str)}
        else:
            invalid_types = set(itertools.filterfalse(_is_list_type, item_types))
        if invalid_types:
            index = next(index for index, item in enumerate(self.items) if type(item) in invalid_types)
            item = self.items[index]
            hint = "give all strings, or all lists" if _is_list_type(type(item)) else SEQUENCE_HINT
            raise self._build_error(index, f"is {reprlib.repr(item)}", hint)

    def _read_strings(self, split: Split | None) -> Dataset:
        """Split each string into symbols with `split`, which is detected if it is None."""
        numbering, sample = IndexEncoder[str](), self.items[:: len(self.items) // SAMPLE_SIZE + 1]
        rows = numbering(self.items) if 2 * len(set(sample)) < len(sample) else None
        texts = list(map(str.strip, self.items if rows is None else numbering.keys))
        if not "".join(texts).isascii():
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        try:
            split = split or detect_split(texts, rows)
        except AmbiguousTextError as error:
            index = error.text_index if rows is None else int((rows == error.text_index).argmax())
            raise self._build_error(index, f"is ambiguous: {error.message}", error.hint) from None
        data = Dataset.packed(*split_texts(texts, split), rows, self.counts)
        return replace(data, reading=f"strings, {describe_split(split)}", split=split, reader=Lines(split))

    def _read_lists(self) -> Dataset:
        """Build the data set from lists of symbols, and reject an invalid symbol."""
        numbering, starts = IndexEncoder[Any](), compute_offsets(np.fromiter(map(len, self.items), np.int64))
        try:
            symbols = numbering(itertools.chain.from_iterable(self.items))
        except TypeError:
            hint = f"{SEQUENCE_HINT}; decode one-hot arrays with array.argmax(axis=-1)"
            raise InputError(f"{self.name} has lists inside its sequences", hint=hint) from None
        for symbol_index, symbol in enumerate(numbering.keys):
            if not isinstance(symbol, str | numbers.Integral) or symbol == "":
                index = int(np.searchsorted(starts, (symbols == symbol_index).argmax(), "right")) - 1
                hint = "a symbol must be an integer or a non-empty string"
                raise self._build_error(index, f"has the symbol {reprlib.repr(symbol)}", hint)
        alphabet = [unicodedata.normalize("NFC", str(symbol)) for symbol in numbering.keys]
        split = "characters" if all(len(symbol) == 1 for symbol in alphabet) else "tokens"
        data = Dataset.packed(alphabet, symbols, starts, row_counts=self.counts)
        return replace(data, reading="lists of symbols", split=split, reader=Lines())

    def _build_error(self, index: int, predicate: str, hint: str | None) -> InputError:
        return InputError(f"item {index:,} of {self.name} {predicate}", hint=hint)


def _validate_counts(items: Sequence[Any], counts: list[Any]) -> np.ndarray:
    """Return `counts` as an array, and reject one that is not an integer from 0 to below `MAX_COUNT`."""
    for item, count in zip(items, counts, strict=True):
        if not (isinstance(count, NUMBER_TYPES) and 0 <= count < MAX_COUNT and count % 1 == 0):
            message = f"the count of {reprlib.repr(item)} is {reprlib.repr(count)}"
            raise InputError(message, hint="a count must be an integer from 0 to below 10¹²")
    return np.array(counts, np.int64)


def _is_list_type(item_type: type) -> bool:
    return issubclass(item_type, Sequence | np.ndarray) and not issubclass(item_type, str | bytes)
