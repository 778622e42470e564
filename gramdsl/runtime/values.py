"""This module defines the types of a program's values, and encodes each value as one 64-bit word."""

import functools
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, overload, override

from gramdsl.native.intrinsics import from_word, to_word
from gramdsl.native.kernels import kernel
from gramdsl.runtime.arena import (
    Arena,
    Boxed,
    PathFailedError,
    are_units_equal,
    make_handle,
    size_of,
    start_of,
)

MAX_INT = 2**62  # larger words are reserved for signals to the interpreter
MAX_FLOAT = 1e308


@dataclass(frozen=True)
class ValueType:
    """A value type is a type that grammars can name.

    `storage` is `int`, `float`, `bool` or a subclass of `Boxed`. A numeric result outside
    `min_value..max_value` fails its execution path.
    """

    name: str
    storage: type
    min_value: float = -MAX_INT
    max_value: float = MAX_INT

    @property
    def is_boxed(self) -> bool:
        """Return whether the values live in the arena, so that their words are handles."""
        return issubclass(self.storage, Boxed)


class Str(Boxed):
    """A `Str` is a string of symbols, each an index into the alphabet.

    It supports `len`, indexing, slicing, iteration, `==`, `in`, `+` and `*`, as Python's strings do.
    """

    @kernel
    def __len__(self) -> int:
        return size_of(self.handle)

    @kernel
    def __bool__(self) -> bool:
        return size_of(self.handle) > 0

    @kernel
    def item(self, index: int) -> int:
        """Return the symbol at `index`, without a bounds check."""
        return self.arena.units[start_of(self.handle) + index]

    @kernel
    def get_substring(self, start: int, stop: int) -> Str:
        """Return the symbols from `start` up to `stop`, without copying and without a bounds check."""
        return Str(self.arena, make_handle(start_of(self.handle) + start, stop - start))

    @kernel
    def at(self, index: int) -> int:
        """Implement `string[index]`. An index out of range fails the path."""
        if not -len(self) <= index < len(self):
            raise PathFailedError
        return self.item(index + len(self) if index < 0 else index)

    @kernel
    def sliced(self, bounds: slice) -> Str:
        """Implement `string[start:stop:step]`. Only a step other than 1 copies the symbols."""
        start, stop, step = bounds.indices(len(self))
        if step == 1:
            return self.get_substring(start, max(start, stop))
        result_start = self.arena.top
        for index in range(start, stop, step):
            self.arena.push(self.item(index))
        return string_since(self.arena, result_start)

    if TYPE_CHECKING:  # kernels dispatch these to `at`, `sliced` and `item`

        @overload
        def __getitem__(self, index: int) -> int: ...
        @overload
        def __getitem__(self, index: slice) -> Str: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __iter__(self) -> Iterator[int]: ...

    @override
    @kernel
    def __eq__(self, other: Str) -> bool:  # type: ignore[override]
        return are_units_equal(self.arena, self.handle, other.handle)

    @override
    @kernel
    def __ne__(self, other: Str) -> bool:  # type: ignore[override]
        return not are_units_equal(self.arena, self.handle, other.handle)

    @kernel
    def __contains__(self, symbol: int) -> bool:
        for index in range(len(self)):  # noqa: SIM110 (Numba cannot compile `any` of a generator)
            if self.item(index) == symbol:
                return True
        return False

    @kernel
    def __add__(self, other: Str) -> Str:
        start = self.arena.top
        self.arena.push_copy(self.handle)
        self.arena.push_copy(other.handle)
        return string_since(self.arena, start)

    @kernel
    def __mul__(self, repeat_count: int) -> Str:
        start = self.arena.top
        for _ in range(min(repeat_count, self.arena.max_string_length + 1)):
            self.arena.push_copy(self.handle)
        return string_since(self.arena, start)

    @kernel
    def then(self, symbol: int) -> Str:
        """Return a copy of this string with `symbol` appended."""
        start = self.arena.top
        self.arena.push_copy(self.handle)
        self.arena.push(validate_symbol(self.arena, symbol))
        return string_since(self.arena, start)


@kernel
def string_since(arena: Arena, start: int) -> Str:
    """Return the units allocated from index `start` onwards as a string.

    A string longer than `arena.max_string_length` fails the path.
    """
    if arena.top - start > arena.max_string_length:
        raise PathFailedError
    return Str(arena, arena.make_handle_since(start))


@kernel
def validate_symbol(arena: Arena, symbol: int) -> int:
    """Return `symbol`, or fail the path if it is not an index into the alphabet."""
    if not 0 <= symbol < arena.alphabet_size:
        raise PathFailedError
    return symbol


STR = ValueType("Str", Str)
CHAR = ValueType("Char", int)
BOOL = ValueType("Bool", bool)
INT = ValueType("Int", int)
PROB = ValueType("Prob", float, 0, 1)
FLOAT = ValueType("Float", float, -MAX_FLOAT, MAX_FLOAT)
CORE_TYPES = STR, CHAR, BOOL, INT, PROB, FLOAT

# These are not `type` statements, because `get_type_hints` must see through them.
Char = Annotated[int, CHAR]
Prob = Annotated[float, PROB]


def resolve_value_type(annotation: Any) -> ValueType:
    """Return the value type that a Python `annotation` denotes, or raise `TypeError`."""
    if typing.get_origin(annotation) is Annotated and isinstance(annotation.__metadata__[0], ValueType):
        return annotation.__metadata__[0]
    if isinstance(annotation, type) and issubclass(annotation, Boxed):
        return ValueType(annotation.__name__, annotation)
    if annotation in (bool, int, float):
        return {bool: BOOL, int: INT, float: FLOAT}[annotation]
    name = getattr(annotation, "__name__", annotation)
    raise TypeError(
        f"{name} is not a value type; use Str, Char, bool, int, float, Prob, List, IntSet, Set "
        "or a subclass of Boxed"
    )


@functools.cache
def make_decoder(value_type: ValueType) -> Callable[[Arena, int], Any]:
    """Return a kernel that converts a word to a value of `value_type`."""
    storage = value_type.storage
    if value_type.is_boxed:
        return kernel(lambda arena, word: storage(arena, word))
    return kernel(lambda arena, word: from_word(storage, word))


@functools.cache
def make_encoder(value_type: ValueType) -> Callable[[Arena, Any], int]:
    """Return a kernel that converts a value of `value_type` to a word. One out of bounds fails the path."""
    if value_type.is_boxed:
        return kernel(lambda arena, value: value.handle)
    if value_type == CHAR:
        return validate_symbol
    storage, min_value, max_value = value_type.storage, value_type.min_value, value_type.max_value

    @kernel
    def encode_number(arena: Arena, number: Any) -> int:
        if not min_value <= number <= max_value:
            raise PathFailedError
        return to_word(storage(number))

    return encode_number
