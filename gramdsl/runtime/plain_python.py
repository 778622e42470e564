"""This module runs primitives that are not compiled. Their adapters and values run as Python too."""

import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any, cast

from gramdsl.native.callbacks import Callback
from gramdsl.native.structs import cache_result
from gramdsl.native.views import create_view_class
from gramdsl.runtime.arena import Arena, Boxed
from gramdsl.runtime.values import STR, ValueType, string_since, validate_symbol

EXPIRED_VALUE_MESSAGE = (
    "a boxed value from a previous call has expired; store a copy instead, such as tuple(string)"
)


def make_callback(adapter: Callable[..., int], function: Callable[..., Any]) -> Callback:
    """Return a native callback that runs `adapter`, the adapter of the primitive `function`, in Python."""
    arena_view, expired_view = create_view_class(Arena), _make_expired_view()

    def call(arena_address: int, *words: int) -> int:
        arena = arena_view.from_address(arena_address)
        try:
            return operator.index(adapter(arena, *words))
        finally:  # the units of this call's values are about to be overwritten
            arena.__class__ = expired_view

    return Callback(call, inspect.unwrap(function).__code__.co_filename)


@cache_result
def _make_expired_view() -> type:
    """Return a subclass of the arena's view that raises on any attribute access."""

    def reject_access(*_: object) -> None:
        raise RuntimeError(EXPIRED_VALUE_MESSAGE)

    return type("Expired", (create_view_class(Arena),), {"__getattribute__": reject_access})


def make_result_converter(result_type: ValueType) -> Callable[[Arena, Any], Any]:
    """Return a function that converts a primitive's Python result to `result_type`.

    A `Str` may be any iterable of symbols. A type with a `read` method may be its text or an iterable
    of its items.
    """
    storage: Any = result_type.storage

    def convert(arena: Arena, value: Any) -> Any:
        """Copy an iterable `value` into `arena` as a boxed value, and return any other value unchanged."""
        if isinstance(value, Boxed):
            if value.arena is not arena:
                raise RuntimeError(EXPIRED_VALUE_MESSAGE)
        elif result_type == STR and isinstance(value, str) and value:
            raise TypeError("it gives text, but a symbol is its index in the alphabet")
        elif result_type == STR and isinstance(value, Iterable):
            symbols = [validate_symbol(arena, operator.index(symbol)) for symbol in value]
            return string_since(arena, _push_units(arena, symbols))
        elif hasattr(storage, "read") and isinstance(value, Iterable):
            text = value if isinstance(value, str) else " ".join(map(str, value))
            start = _push_units(arena, list(storage.read(text)))
            return storage(arena, arena.make_handle_since(start))
        return value

    return convert


def _push_units(arena: Arena, units: list[int]) -> int:
    """Copy `units` into `arena`, and return their start index."""
    start = arena.allocate(len(units))
    cast(Any, arena.units)[start : arena.top] = units
    return start
