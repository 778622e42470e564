"""The decorators that mark functions for compiling. They import no Numba and compile nothing yet."""

import functools
from collections.abc import Callable
from typing import Any, cast

from gramdsl.native import cache
from gramdsl.native.callbacks import defer_keyboard_interrupt
from gramdsl.native.intrinsics import ARGUMENT_WORD_COUNT, FAILED, from_word, to_word
from gramdsl.native.structs import Struct, get_parameter_types, get_type_annotations


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Let compiled code call this function or method, which is inlined there."""
    vars(function)["kernel"] = function
    return function


def entry[F: Callable[..., Any]](function: F) -> F:
    """Mark a kernel that Python can also call, without holding the GIL.

    It must take at most six numbers and structs, all annotated, and return a number or None.
    """

    @functools.wraps(kernel(function))
    def call(*arguments: Any) -> Any:
        words = list(map(_encode_argument, get_parameter_types(function), arguments, strict=True))
        code = compile_kernel(call)
        with defer_keyboard_interrupt():
            word = code.call(*words, *[0] * (ARGUMENT_WORD_COUNT - len(words)))
        if word == FAILED:
            exception_names = " or ".join(code.count_exceptions()) or "an exception"
            raise RuntimeError(f"the kernel {function.__qualname__} raised {exception_names}")
        return_type = get_type_annotations(function)["return"]
        return None if return_type is type(None) else from_word(return_type, word)

    vars(call)["native"] = functools.partial(compile_kernel, call)
    return cast(F, call)


def compile_kernel(function: Callable[..., Any]) -> cache.NativeFunction:
    """Return the machine code of the entry `function`, and compile it first unless it is cached."""
    return cache.load_function(vars(function)["kernel"])


def _encode_argument(annotation: Any, value: Any) -> int:
    """Convert `value` to the type of its parameter, and then to a word."""
    if isinstance(value, Struct):
        return to_word(value)
    return to_word(float(value) if annotation is float else int(value))
