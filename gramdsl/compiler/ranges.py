"""This module checks a range literal such as `1..9 by 2`."""

from fractions import Fraction

from gramdsl.errors import InputError
from gramdsl.syntax import tree


def check_range(literal: tree.RangeLiteral) -> tuple[Fraction, Fraction, Fraction]:
    """Return the first value, the upper bound and the step of `literal`, or raise if it has no values."""
    first, last = literal.first.value, literal.last.value
    step = literal.step.value if literal.step else Fraction(1)
    if step <= 0 or last < first:
        raise InputError(
            "this range is empty", literal.span, "put the lower bound first, with a positive step"
        )
    return first, last, step
