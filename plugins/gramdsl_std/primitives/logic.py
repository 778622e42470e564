"""This module defines the primitive set `logic`."""

from gramdsl.api import PrimitiveSet
from gramdsl.runtime.primitives import Conditional

logic = PrimitiveSet(
    "logic",
    "Conditions and connectives.",
    [
        Conditional("if", None, None, "Evaluate the second argument if the first is true, else the third."),
        Conditional("and", None, False, "Return whether both are true. A false first skips the second."),
        Conditional("or", True, None, "Return whether either is true. A true first skips the second."),
    ],
)


@logic.primitive(name="not")
def negate(condition: bool) -> bool:
    """Return the negation."""
    return not condition
