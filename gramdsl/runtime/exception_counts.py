"""This module reports the exceptions raised by primitives, each of which fails only one execution path."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar

from gramdsl.errors import format_list
from gramdsl.logs import LOG
from gramdsl.runtime.primitives import LOADED_PRIMITIVES, Primitive

MAX_DISPLAYED_EXCEPTIONS = 3

_is_counting = ContextVar("is_counting", default=False)


@contextlib.contextmanager
def report_primitive_exceptions() -> Iterator[None]:
    """On exit, log a warning for each primitive that raised inside the context.

    When contexts are nested, only the outermost one reports.
    """
    if _is_counting.get():
        yield
        return
    initial_counts = {id(primitive): primitive.code.count_exceptions() for primitive in LOADED_PRIMITIVES}
    token = _is_counting.set(True)
    try:
        yield
    finally:
        _is_counting.reset(token)
        for primitive in LOADED_PRIMITIVES:
            new_counts = primitive.code.count_exceptions() - initial_counts.get(id(primitive), Counter())
            if new_counts:
                _log_exception_counts(primitive, new_counts)


def _log_exception_counts(primitive: Primitive, counts: Counter[str]) -> None:
    """Log one warning with the most frequent exceptions of `primitive`."""
    descriptions = (f"{count:,} × {exception}" for exception, count in counts.most_common())
    location = f" ({primitive.definition_span})" if primitive.definition_span else ""
    LOG.warning(
        f"The primitive `{primitive.name}`{location} raised an exception in {counts.total():,} calls, "
        f"whose paths failed: {format_list(descriptions, MAX_DISPLAYED_EXCEPTIONS)}."
    )
