"""This module defines the primitive set `integers`."""

from collections.abc import Iterator

from gramdsl.api import Char, PathFailedError, PrimitiveSet, Promises
from gramdsl.runtime.values import MAX_INT

_MAX_EXACT_COUNT = 2**53  # a float represents every integer up to this

integers = PrimitiveSet("integers", "Integers and labels.")


@integers.primitive
def add(left: int, right: int) -> int:
    """Return the sum."""
    return left + right


@integers.primitive
def sub(left: int, right: int) -> int:
    """Return the first argument minus the second."""
    return left - right


@integers.primitive
def mul(left: int, right: int) -> int:
    """Return the product."""
    if abs(float(left) * float(right)) > float(MAX_INT):
        raise PathFailedError
    return left * right


@integers.primitive
def div(dividend: int, divisor: int) -> int:
    """Return the quotient, rounded down."""
    if divisor == 0:
        raise PathFailedError
    return dividend // divisor


@integers.primitive
def mod(dividend: int, divisor: int) -> int:
    """Return the remainder, with the sign of the divisor."""
    return dividend - divisor * div(dividend, divisor)


@integers.primitive
def less(left: int, right: int) -> bool:
    """Return whether the first argument is less than the second."""
    return left < right


@integers.primitive
def same(left: int, right: int) -> bool:
    """Return whether two integers are equal."""
    return left == right


@integers.primitive
def same_label(left: Char, right: Char) -> bool:
    """Return whether two labels are equal."""
    return left == right


@integers.primitive(promises=Promises(likeliest_first=True))
def between(low: int, high: int) -> Iterator[tuple[int, float]]:
    """Choose an integer uniformly from the first argument to the second, inclusive."""
    if not 0 <= high - low < _MAX_EXACT_COUNT:
        raise PathFailedError
    for integer in range(low, high + 1):
        yield integer, 1 / (high - low + 1)
