"""LLVM code for raising and counting exceptions. A normal return executes none of it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.callconv import CPUCallConv

from gramdsl.native.backend.types import WORD
from gramdsl.native.cache import EXCEPTION_COUNTS_SYMBOL
from gramdsl.native.exception_codes import EXCEPTION_TYPES, ExpectedError, get_exception_code

COUNTS_TYPE = ir.ArrayType(WORD, len(EXCEPTION_TYPES))


@contextlib.contextmanager
def return_exception_codes() -> Iterator[None]:
    """Make code compiled in this context return an exception's code as its status, where Numba returns 1."""
    return_static_exception, return_dynamic_exception = (
        CPUCallConv.return_user_exc,
        CPUCallConv.return_dynamic_user_exc,
    )

    def raise_with_code(
        convention: Any, builder: Any, exception_type: type | None, *arguments: Any, **options: Any
    ) -> None:
        if exception_type is None or getattr(builder, "_in_try_block", False):
            return_static_exception(convention, builder, exception_type, *arguments, **options)
        else:
            # A caller's `except` reads the stored exception.
            convention.set_static_user_exc(builder, exception_type, *arguments, **options)
            builder.ret(ir.IntType(32)(get_exception_code(exception_type)))

    def raise_without_arguments(
        convention: Any, builder: Any, exception_type: type, *_: Any, **__: Any
    ) -> None:
        """Raise without arguments: Numba would allocate for those that are not constants, and leak them."""
        raise_with_code(convention, builder, exception_type)

    CPUCallConv.return_user_exc, CPUCallConv.return_dynamic_user_exc = (
        raise_with_code,
        raise_without_arguments,
    )
    try:
        yield
    finally:
        CPUCallConv.return_user_exc, CPUCallConv.return_dynamic_user_exc = (
            return_static_exception,
            return_dynamic_exception,
        )


def emit_exception_count(builder: Any, status: Any) -> None:
    """Emit an atomic increment of the counter for the exception in `status`, unless it is expected."""
    counts = ir.GlobalVariable(builder.module, COUNTS_TYPE, EXCEPTION_COUNTS_SYMBOL)
    counts.initializer = COUNTS_TYPE(None)
    is_expected = builder.icmp_signed("==", status.code, status.code.type(get_exception_code(ExpectedError)))
    with cgutils.if_unlikely(builder, builder.and_(status.is_error, builder.not_(is_expected))):
        index = builder.select(
            status.is_user_exc, builder.sub(builder.sext(status.code, WORD), WORD(1)), WORD(0)
        )
        builder.atomic_rmw("add", builder.gep(counts, [WORD(0), index]), WORD(1), "monotonic")
