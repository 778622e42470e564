"""This module converts a value of any type from the text of a cell to a word, and from a word to JSON."""

import re
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from gramdsl.api import CHAR, STR, InputError, ValueType, size_of, start_of
from gramdsl.data.arrays import IndexEncoder
from gramdsl.data.columns import DECIMAL, Labels, Locate, require_numbers
from gramdsl.errors import format_list
from gramdsl.logs import LOG
from gramdsl.runtime.arena import make_handle
from gramdsl.runtime.rows import FIRST_ROW_UNIT
from gramdsl.syntax.quoting import quote

MAX_SYMBOLS = 2**16  # a symbol is one unit
EMPTY_STRING_TEXTS = "", "ε"
TRUE_TEXTS = "true", "yes", "t", "y", "1", "1.0", "+"
FALSE_TEXTS = "false", "no", "f", "n", "0", "0.0", "-"
BOOLEAN_VALUES = dict.fromkeys(TRUE_TEXTS, 1) | dict.fromkeys(FALSE_TEXTS, 0)
INTEGER_PATTERN = re.compile(r"[-+]?[0-9]+")


def split_symbols(text: str, value_type: ValueType, splits_at_spaces: bool) -> list[str]:
    """Return the symbols in the `text` of a cell. Only a Str or a Char has any."""
    if value_type == CHAR and text:
        return [text]
    if value_type != STR or text in EMPTY_STRING_TEXTS:
        return []
    return text.split() if splits_at_spaces else list(text)


def match_labels(texts: list[str], model_labels: Sequence[str], column: str, locate: Locate) -> list[str]:
    """Replace each of `texts` by the one of `model_labels` that has the same numeric or Boolean value.

    Spreadsheets and data frames reformat values, so that 1 may become 1.0 or TRUE. Log a warning for a text
    with no match, and raise `InputError` for one that differs from a label only in case.
    """
    are_boolean = all(label.casefold() in BOOLEAN_VALUES for label in model_labels)

    def parse_value(text: str) -> float | None:
        if DECIMAL.fullmatch(text):
            return float(text)
        return BOOLEAN_VALUES.get(text.casefold()) if are_boolean else None

    exact_labels = {"", *model_labels}
    labels_by_value = {parse_value(label): label for label in model_labels}
    labels_by_casefold = {label.casefold(): label for label in model_labels}
    matched_labels, unseen_labels = list(texts), []
    for index, text in enumerate(texts):
        if text in exact_labels:
            continue
        value = parse_value(text)
        if value is not None and value in labels_by_value:
            matched_labels[index] = labels_by_value[value]
        elif label := labels_by_casefold.get(text.casefold()):
            message = f"{locate(index)}: the `{column}` is {quote(text)}, and the model knows {quote(label)}"
            raise InputError(message, hint="labels are case-sensitive, so use the same case")
        else:
            unseen_labels.append(quote(text))
    if unseen_labels:
        LOG.warning(f"Labels of `{column}` that the model has not seen: {format_list(unseen_labels)}")
    return matched_labels


class CellCodec:
    """Encodes cells as words, and decodes words. Symbols outside `alphabet` are indexed after it."""

    def __init__(self, alphabet: Sequence[str], splits_at_spaces: bool) -> None:
        self._splits_at_spaces = splits_at_spaces
        self._symbol_indexer = IndexEncoder[str]()
        self._symbol_indexer(alphabet)
        self._unit_blocks = [np.zeros(0, np.uint16)]
        self._next_unit = FIRST_ROW_UNIT

    @property
    def symbols(self) -> Sequence[str]:
        """The alphabet, followed by the other symbols that have been encoded."""
        return self._symbol_indexer.keys

    @property
    def units(self) -> np.ndarray:
        """The units of all the boxed values so far, to be copied into an arena at `FIRST_ROW_UNIT`."""
        return np.concatenate(self._unit_blocks)

    def box_values(self, units: np.ndarray) -> np.ndarray:
        """Store each row of the matrix `units` as one boxed value, and return their handles."""
        value_size = units.shape[1]
        starts = self._next_unit + value_size * np.arange(len(units))
        self._unit_blocks.append(units.ravel())
        self._next_unit += units.size
        return np.asarray(make_handle(cast(int, starts), value_size))

    def encode_cells(
        self, texts: list[str], value_type: ValueType, column: str, locate: Locate
    ) -> np.ndarray:
        """Return a word for each of `texts`. `column` and `locate` identify a bad cell in an error."""
        is_numeric = value_type.storage in (int, float) and value_type != CHAR
        if is_numeric:
            values = require_numbers(Labels(texts, np.arange(len(texts))), f"`{column}`", locate, True)
        words = np.zeros(len(texts), np.int64)
        for index, text in enumerate(texts):
            try:
                if is_numeric:
                    words[index] = _encode_numeric(text, values[index], value_type)
                else:
                    words[index] = self._encode_text(text, value_type)
            except ValueError as error:
                message = f"{locate(index)}: the `{column}` is {quote(text)}, which is not {value_type.name}"
                raise InputError(message, hint=str(error)) from None
        return words

    def _encode_text(self, text: str, value_type: ValueType) -> int:
        """Return the word for `text`, or raise `ValueError` with a hint."""
        if value_type.storage is bool:
            if text.casefold() not in BOOLEAN_VALUES:
                raise ValueError("write true or false, yes or no, or 1 or 0")
            return BOOLEAN_VALUES[text.casefold()]
        if value_type == CHAR:
            if not text:
                raise ValueError("fill in the cell, or remove the row")
            return int(self._symbol_indexer([text])[0])
        if value_type == STR:
            units = self._symbol_indexer(split_symbols(text, STR, self._splits_at_spaces))
            if units.max(initial=0) >= MAX_SYMBOLS:
                raise ValueError(f"programs take at most {MAX_SYMBOLS:,} symbols")
        elif hasattr(value_type.storage, "read"):
            units = value_type.storage.read(text)
        else:
            message = f"{value_type.name} cannot be read from a table"
            raise InputError(message, hint="in its plugin, give it a `read` method")
        return int(self.box_values(np.array([units], np.uint16))[0])

    def decode_word(self, word: int, value_type: ValueType, arena_units: np.ndarray) -> Any:
        """Return the JSON value of `word`. A boxed value is read from `arena_units`."""
        symbols, storage = self.symbols, value_type.storage
        if value_type == CHAR:
            return symbols[word]
        if not value_type.is_boxed:
            return float(np.int64(word).view(np.float64)) if storage is float else storage(word)
        units = arena_units[start_of(word) :][: size_of(word)].tolist()
        if value_type == STR:
            separator = " " if self._splits_at_spaces else ""
            return separator.join(symbols[unit] for unit in units)
        return storage.show(units) if hasattr(storage, "show") else units


def _encode_numeric(text: str, value: float, value_type: ValueType) -> int:
    """Return the word for `value`, which was parsed from `text`, or raise `ValueError` with a hint."""
    if not value_type.min_value <= value <= value_type.max_value:
        raise ValueError(f"write a number from {value_type.min_value:g} to {value_type.max_value:g}")
    if value_type.storage is float:
        return int((value + np.float64(0)).view(np.int64))  # adding zero turns −0 into 0
    if not value.is_integer():
        raise ValueError("write an integer")
    return int(text) if INTEGER_PATTERN.fullmatch(text) else int(value)  # a float has only 53 bits
