"""This module defines the value types `List` and `IntSet`, which hold 64-bit integers."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, override

import numpy as np

from gramdsl.native.intrinsics import load_word
from gramdsl.native.kernels import kernel
from gramdsl.runtime.arena import (
    UNIT_BITS,
    UNIT_MASK,
    UNITS_PER_WORD,
    Arena,
    Boxed,
    PathFailedError,
    size_of,
    start_of,
)

_INTEGER_PATTERN = r"[-+]?[0-9]{1,18}"  # 18 digits always fit in an `Int`


class IntegerSequence(Boxed):
    """An integer sequence stores one word for each item. It supports `len` and iteration."""

    @kernel
    def __len__(self) -> int:
        return size_of(self.handle) // UNITS_PER_WORD

    @kernel
    def item(self, index: int) -> int:
        """Return the integer at `index`, without a bounds check."""
        return load_word(self.arena.units, start_of(self.handle) + UNITS_PER_WORD * index)

    if TYPE_CHECKING:  # kernels dispatch this to `item`

        def __iter__(self) -> Iterator[int]: ...

    @classmethod
    def read(cls, text: str) -> Sequence[int]:
        """Parse the `text` of a table cell into units, or raise `ValueError`."""
        return _encode_integers(_parse_integers(text))

    @classmethod
    def show(cls, units: Sequence[int]) -> list[int]:
        """Decode `units` into a list of integers for JSON."""
        return list(np.array(units, np.uint16).view(np.int64).tolist())


class List(IntegerSequence):
    """A `List` holds integers in any order."""


class IntSet(IntegerSequence):
    """An `IntSet` holds distinct integers in ascending order."""

    @override
    @classmethod
    def read(cls, text: str) -> Sequence[int]:
        """Parse the `text` of a table cell into units, sorting the integers and dropping duplicates."""
        return _encode_integers(sorted(set(_parse_integers(text))))


@kernel
def push_integer(arena: Arena, integer: int) -> None:
    """Allocate one word and store `integer` in it, as the next item of a `List` or an `IntSet`."""
    start = arena.allocate(UNITS_PER_WORD)
    for offset in range(UNITS_PER_WORD):
        arena.units[start + offset] = integer >> UNIT_BITS * offset & UNIT_MASK


@kernel
def finish_integers(arena: Arena, start: int) -> int:
    """Return the handle of the integers pushed from index `start` onwards.

    More than `arena.max_string_length` integers fail the path.
    """
    if arena.top - start > UNITS_PER_WORD * arena.max_string_length:
        raise PathFailedError
    return arena.make_handle_since(start)


def _parse_integers(text: str) -> list[int]:
    """Parse integers separated by spaces, commas or semicolons, optionally inside brackets."""
    tokens = re.findall(r"[^\s,;]+", text.strip("[](){} ε"))
    if not all(re.fullmatch(_INTEGER_PATTERN, token) for token in tokens):
        raise ValueError("write integers, as in 3 1 2 or [3, 1, 2]")
    return list(map(int, tokens))


def _encode_integers(integers: list[int]) -> list[int]:
    return list(np.array(integers, np.int64).view(np.uint16).tolist())
