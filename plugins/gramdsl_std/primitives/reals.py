"""This module defines the primitive set `reals`."""

import math

from gramdsl.api import PathFailedError, PrimitiveSet

reals = PrimitiveSet("reals", "Real numbers. A result that is not finite fails the path.")


@reals.primitive
def plus(left: float, right: float) -> float:
    """Return the sum."""
    return left + right


@reals.primitive
def subtract(left: float, right: float) -> float:
    """Return the first argument minus the second."""
    return left - right


@reals.primitive
def times(left: float, right: float) -> float:
    """Return the product."""
    return left * right


@reals.primitive
def divide(dividend: float, divisor: float) -> float:
    """Return the first argument divided by the second."""
    if divisor == 0:
        raise PathFailedError
    return dividend / divisor


@reals.primitive
def power(base: float, exponent: float) -> float:
    """Return the first argument to the power of the second."""
    return math.pow(base, exponent)


@reals.primitive
def exp(number: float) -> float:
    """Return the exponential."""
    return math.exp(number)


@reals.primitive
def log(number: float) -> float:
    """Return the natural logarithm."""
    return math.log(number)


@reals.primitive
def sin(radians: float) -> float:
    """Return the sine."""
    return math.sin(radians)


@reals.primitive
def cos(radians: float) -> float:
    """Return the cosine."""
    return math.cos(radians)


@reals.primitive
def below(left: float, right: float) -> bool:
    """Return whether the first argument is less than the second."""
    return left < right


@reals.primitive
def real(integer: int) -> float:
    """Convert an integer to a real number."""
    return float(integer)
