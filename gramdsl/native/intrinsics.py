"""Machine operations for kernels. `backend/intrinsics.py` generates their LLVM code.

Those that value types use also have a Python body here, for primitives that run as plain Python.
"""

import ctypes
import numbers
import struct
from typing import Any, cast

import numpy as np

from gramdsl.native.structs import Array, Record, Struct

ARGUMENT_WORD_COUNT = 6  # every native function takes this many 64-bit words, and returns one
FAILED = 2**63 - 1  # returned in place of raising; as a float it is a NaN
COPY_BLOCK_SIZE = 16  # `copy_blocks` may read and write this many items past the end
RETURN_TYPE_MISMATCH = "it returns {}, but is annotated to return {}"


def to_word(value: Any) -> int:
    """Return the 64 bits of a number, or the address of a struct."""
    if isinstance(value, float):
        return int(struct.unpack("q", struct.pack("d", value))[0])
    return value.address if isinstance(value, Struct) else int(value)


def from_word(value_type: Any, word: int) -> Any:
    """Invert `to_word`. `value_type` is int, float, bool or a struct class."""
    return struct.unpack("d", struct.pack("q", word))[0] if value_type is float else value_type(word)


def check_declared_type[T](declared_type: Any, value: T) -> T:
    """Return `value`, after checking it against `declared_type`: int, float, bool or a record class."""
    check_type_compatibility(type(value), declared_type)
    return value


def check_type_compatibility(actual_type: type, declared_type: type) -> None:
    """Raise `TypeError` unless both types are numbers, or are records related by inheritance."""
    if issubclass(actual_type, Record) and issubclass(declared_type, Record):
        is_compatible = issubclass(actual_type, declared_type) or issubclass(declared_type, actual_type)
    else:
        number_type = numbers.Real | np.bool_
        is_compatible = issubclass(actual_type, number_type) and issubclass(declared_type, number_type)
    if not is_compatible:
        raise TypeError(RETURN_TYPE_MISMATCH.format(actual_type.__name__, declared_type.__name__))


def call_address(address: int, words: tuple[int, ...]) -> int:
    """Call the native function at `address` with the arguments `words`."""
    raise NotImplementedError


def copy_to_stack[T](original: T) -> T:
    """Copy a struct to the calling kernel's stack, so that LLVM can keep its fields in registers."""
    raise NotImplementedError


def slice_array[T](items: Array[T], start: int, length: int) -> Array[T]:
    """Return a view of `length` items from the index `start`, which shares the memory of `items`."""
    array = cast(Any, items)
    byte_offset = start * ctypes.sizeof(array._type_)
    return cast(Array[T], (array._type_ * length).from_buffer(array, byte_offset))


def load_word(items: Array[int], index: int) -> int:
    """Read eight bytes from the item at `index`, whatever its alignment."""
    array = cast(Any, items)
    return int(struct.unpack_from("q", array, index * ctypes.sizeof(array._type_))[0])


def copy_blocks(items: Array[int], target: int, source: int, count: int) -> None:
    """Copy `count` items through vector registers, which is faster than `memcpy` for short runs."""
    array = cast(Any, items)
    array[target : target + count] = array[source : source + count]
