"""This module lets kernels draw random numbers from a NumPy generator."""

from collections.abc import Callable
from typing import cast

import numpy as np

from gramdsl.native.kernels import kernel
from gramdsl.native.structs import NativeClosure, Struct, get_address

_MANTISSA_BITS = 52
_MANTISSA_MASK = (1 << _MANTISSA_BITS) - 1
_MANTISSA_SCALE = 1 / (1 << _MANTISSA_BITS)


class Random(Struct):
    """A `Random` draws from the NumPy generator that it was made from, and advances that generator."""

    next_word: Callable[[], int]

    def __init__(self, generator: np.random.Generator) -> None:
        interface = generator.bit_generator.ctypes
        closure = NativeClosure(get_address(interface.next_uint64), interface.state_address, generator)
        self.next_word = cast(Callable[[], int], closure)

    @kernel
    def uniform(self) -> float:
        """Return a uniform random number from the open interval (0, 1)."""
        return ((self.next_word() & _MANTISSA_MASK) + 0.5) * _MANTISSA_SCALE

    @kernel
    def sample_index(self, count: int) -> int:
        """Return a uniform random integer from `range(count)`."""
        return int(self.uniform() * count)
