"""This module manages the memory that holds a running program's values.

A boxed value is a run of 16-bit units. A handle packs the run's start index and size into one 64-bit word.
"""

from typing import override

from gramdsl.native.exception_codes import ExpectedError
from gramdsl.native.intrinsics import COPY_BLOCK_SIZE, copy_blocks, load_word
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import U16, Array, Record, Struct

UNIT_BITS = 16
UNIT_MASK = (1 << UNIT_BITS) - 1
UNITS_PER_WORD = 4
MAX_ALPHABET_SIZE = 2**UNIT_BITS  # a symbol occupies one unit
PADDING_UNITS = COPY_BLOCK_SIZE  # left free at the end, because block copies and word loads overrun a value
HASH_MULTIPLIER = 0x2545F4914F6CDD1D

_HANDLE_SIZE_BITS = 32
_HANDLE_SIZE_MASK = (1 << _HANDLE_SIZE_BITS) - 1
_HASH_SHIFT = 29
_HASH_SHIFT_MASK = (1 << (64 - _HASH_SHIFT)) - 1  # turns an arithmetic shift into a logical shift


class PathFailedError(ExpectedError):
    """A primitive raises this to end the execution path with no output. The path's probability is lost."""


class Outcome(Struct):
    """An outcome is one possible result of a random primitive, with its probability."""

    value: int
    probability: float
    run_length: int  # set in the first of a run of equally probable outcomes


class Arena(Struct):
    """An arena is a stack allocator of 16-bit units, with the size limits that primitives must obey."""

    units: Array[U16]
    top: int
    end: int
    alphabet_size: int
    max_string_length: int
    max_set_size: int
    outcomes: Array[Outcome]  # a second stack, on which random primitives leave their outcomes
    outcomes_top: int
    outcomes_end: int
    fork_outcomes: int  # the handle, in `outcomes`, of those of the latest fork
    probability_cutoff: float  # a fork may omit outcomes whose probability is at most this
    has_invalid_probabilities: bool  # some fork had a negative probability, or a total above 1

    @kernel
    def allocate(self, size: int) -> int:
        """Allocate `size` units and return their start index. Successive allocations are adjacent."""
        start = self.top
        if size < 0 or size > self.end - start:
            raise PathFailedError
        self.top = start + size
        return start

    @kernel
    def push(self, unit: int) -> None:
        """Allocate one unit and store `unit` in it."""
        self.units[self.allocate(1)] = unit

    @kernel
    def push_copy(self, handle: int) -> None:
        """Allocate a copy of the units that `handle` refers to."""
        copy_blocks(self.units, self.allocate(size_of(handle)), start_of(handle), size_of(handle))

    @kernel
    def make_handle_since(self, start: int) -> int:
        """Return the handle of all units allocated from index `start` onwards."""
        return make_handle(start, self.top - start)


class Boxed(Record):
    """A boxed value is stored as a run of units in an arena. Equal values must have equal units."""

    arena: Arena
    handle: int

    # The methods below serve primitives that run as plain Python.

    @override
    def __init_subclass__(cls) -> None:
        # Python clears `__hash__` in a subclass that defines `__eq__`.
        cls.__hash__ = cls.__hash__ or Boxed.__hash__  # type: ignore[method-assign, truthy-function]

    @override
    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and _get_units(self) == _get_units(other)

    @override
    def __hash__(self) -> int:
        return hash(_get_units(self))

    @override
    def __repr__(self) -> str:
        return f"{type(self).__name__}{list(_get_units(self))}"


def _get_units(value: Boxed) -> tuple[int, ...]:
    start = start_of(value.handle)
    return tuple(value.arena.units[index] for index in range(start, start + size_of(value.handle)))


@kernel
def make_handle(start: int, size: int) -> int:
    """Return the handle of the `size` items that begin at index `start`."""
    return start << _HANDLE_SIZE_BITS | size


@kernel
def start_of(handle: int) -> int:
    """Return the index of the first item that `handle` refers to."""
    return handle >> _HANDLE_SIZE_BITS


@kernel
def size_of(handle: int) -> int:
    """Return the number of items that `handle` refers to."""
    return handle & _HANDLE_SIZE_MASK


@kernel
def mix(digest: int, word: int) -> int:
    """Return the hash `digest` updated with the 64-bit `word`."""
    product = (digest ^ word) * HASH_MULTIPLIER
    return product ^ (product >> _HASH_SHIFT & _HASH_SHIFT_MASK) ^ HASH_MULTIPLIER


@kernel
def hash_units(arena: Arena, handle: int) -> int:
    """Return a hash of the units that `handle` refers to, reading them a word at a time."""
    index, remaining = start_of(handle), size_of(handle)
    digest = mix(1, remaining)
    while remaining >= UNITS_PER_WORD:
        digest = mix(digest, load_word(arena.units, index))
        index += UNITS_PER_WORD
        remaining -= UNITS_PER_WORD
    return mix(digest, load_word(arena.units, index) & ((1 << UNIT_BITS * remaining) - 1))


@kernel
def are_units_equal(arena: Arena, left_handle: int, right_handle: int) -> bool:
    """Return whether two handles refer to equal runs of units, comparing them a word at a time."""
    remaining = size_of(left_handle)
    if remaining != size_of(right_handle):
        return False
    left_index, right_index = start_of(left_handle), start_of(right_handle)
    while True:
        difference = load_word(arena.units, left_index) ^ load_word(arena.units, right_index)
        if remaining < UNITS_PER_WORD:
            return difference & ((1 << UNIT_BITS * remaining) - 1) == 0
        if difference:
            return False
        left_index += UNITS_PER_WORD
        right_index += UNITS_PER_WORD
        remaining -= UNITS_PER_WORD
