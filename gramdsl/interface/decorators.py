"""The decorator for the entry points of the Python API."""

import functools
from collections.abc import Callable

from gramdsl.errors import InputError
from gramdsl.runtime.exception_counts import report_primitive_exceptions


def public_api[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate `function` to shorten an `InputError`'s traceback, and to log primitives' errors."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        __tracebackhide__ = True  # IPython and pytest then skip this frame
        try:
            with report_primitive_exceptions():
                return function(*arguments, **options)
        except InputError as error:
            raise error.with_traceback(None) from None

    return call
