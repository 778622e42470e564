"""Exception codes: compiled code returns a small integer in place of raising, and its entry counts them."""


class ExpectedError(Exception):
    """An exception that makes an entry fail without being counted."""


EXCEPTION_TYPES = (
    Exception,
    ExpectedError,
    AssertionError,
    IndexError,
    KeyError,
    MemoryError,
    NotImplementedError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
    ZeroDivisionError,
)


def get_exception_code(exception_type: type) -> int:
    """Return the 1-based index in `EXCEPTION_TYPES` of the nearest base class of `exception_type`."""
    for base in exception_type.__mro__:
        if base in EXCEPTION_TYPES:
            return EXCEPTION_TYPES.index(base) + 1
    return 1
