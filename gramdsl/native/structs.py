"""Data that Python and kernels share: annotated classes laid out as C structs."""

import ctypes
import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import numpy as np

I32 = Annotated[int, np.int32]
U16 = Annotated[int, np.uint16]


def cache_result[F: Callable[..., Any]](function: F) -> F:
    """Apply `functools.cache`, and keep the signature: its own annotations reject classes as arguments."""
    return typing.cast(F, functools.cache(function))


class Array[T](Protocol):
    """A flat NumPy array in a struct. Kernels index it from 0, with no wrap-around and no bounds check.

    `Annotated[Array[T], n]` stores n items in the struct itself.
    """

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> T: ...
    def __setitem__(self, index: int, item: T, /) -> None: ...


@dataclass(frozen=True)
class NativeClosure:
    """A native function with its first argument; `owner` keeps that argument alive."""

    address: int
    argument: int
    owner: object

    def __call__(self, *_: object) -> Any:
        raise TypeError("only a kernel can call this")


class Record:
    """An immutable group of fields that kernels pass by value.

    Its kernel methods may define operators. `at` gives it indexing and `sliced` slicing; `item` with
    `__len__` gives it iteration.
    """

    def __init__(self, *fields: object) -> None:
        vars(self).update(zip(get_type_annotations(type(self)), fields, strict=True))

    if not TYPE_CHECKING:  # as in kernels, for plain Python

        def __getitem__(self, index):
            return self.sliced(index) if isinstance(index, slice) else self.at(index)

        def __iter__(self):
            return map(self.item, range(len(self)))


class Struct:
    """A mutable group of fields that Python and kernels share. Each field starts at zero.

    A field is a number, a struct, an `Array`, or a `Callable` that holds an `@entry` method of any struct.
    """

    def __init__(self, **fields: object) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def __init_subclass__(cls) -> None:
        for member in vars(cls).values():
            if hasattr(member, "kernel"):
                member.kernel.owner = cls

    @functools.cached_property
    def _memory(self) -> Any:
        return np.zeros((), get_dtype(type(self)))

    @functools.cached_property
    def address(self) -> int:
        return int(self._memory.ctypes.data)

    @classmethod
    def array(cls, length: int | tuple[int, ...]) -> Any:
        """Allocate a contiguous array of zeroed structs, for an `Array` field."""
        return np.zeros(length, get_dtype(cls))

    if not TYPE_CHECKING:  # so that mypy still catches a misspelt field

        def __getattr__(self, name):
            if name not in get_type_annotations(type(self)):
                raise AttributeError(name)
            return self._memory[name].item()

        def __setattr__(self, name, value):
            hint = get_type_annotations(type(self))[name]
            self._memory[name] = _encode_field(hint, value)
            if get_scalar_dtype(hint) is None:
                vars(self)[name] = value  # keeps the object alive while the struct points to it


@cache_result
def get_type_annotations(owner: Any) -> dict[str, Any]:
    """Return the annotations of the class or function `owner`, without class variables."""
    all_hints = typing.get_type_hints(owner, include_extras=True)
    return {name: hint for name, hint in all_hints.items() if typing.get_origin(hint) is not typing.ClassVar}


@cache_result
def get_parameter_types(function: Any) -> list[Any]:
    """Return the annotations of the parameters of `function`. That of `self` is the method's class."""
    hint_by_name = {"self": vars(function).get("owner"), **get_type_annotations(function)}
    return [hint_by_name[name] for name in inspect.signature(function).parameters]


def get_scalar_dtype(hint: Any) -> np.dtype[Any] | None:
    """Return the NumPy type that stores a number annotated with `hint`, or None if it is not a number."""
    if typing.get_origin(hint) is Annotated:
        base, metadata = typing.get_args(hint)[:2]
        return np.dtype(metadata) if isinstance(metadata, type) else get_scalar_dtype(base)
    return {int: np.dtype(np.int64), float: np.dtype(np.float64), bool: np.dtype(np.bool_)}.get(hint)


def get_inline_length(hint: Any) -> int | None:
    """Return n if `hint` is `Annotated[Array[T], n]`, and otherwise None."""
    metadata = typing.get_args(hint)[1] if typing.get_origin(hint) is Annotated else None
    return metadata if isinstance(metadata, int) else None


@cache_result
def get_dtype(hint: Any) -> np.dtype[Any]:
    """Return the memory layout of a number or struct annotated with `hint`."""
    if (scalar := get_scalar_dtype(hint)) is not None:
        return scalar
    return np.dtype(
        [(name, _get_field_dtype(field)) for name, field in get_type_annotations(hint).items()], align=True
    )


def _get_field_dtype(hint: Any) -> np.dtype[Any]:
    """Return the layout of a struct field. An array or a closure takes two words, and a struct takes one."""
    if length := get_inline_length(hint):
        return np.dtype((get_dtype(typing.get_args(hint.__origin__)[0]), length))
    if typing.get_origin(hint) in (Array, Callable):
        return np.dtype((np.int64, 2))
    scalar = get_scalar_dtype(hint)
    return np.dtype(np.int64) if scalar is None else scalar


def _encode_field(hint: Any, value: Any) -> Any:
    """Return the numbers and addresses that represent `value` in a field annotated with `hint`."""
    if typing.get_origin(hint) is Array:
        expected_dtype = get_dtype(typing.get_args(hint)[0])
        if value.dtype != expected_dtype or not value.flags.c_contiguous:
            raise TypeError(f"expected a contiguous array of {expected_dtype}, got {value.dtype}")
        return value.ctypes.data, value.size
    if typing.get_origin(hint) is Callable:
        if isinstance(value, NativeClosure):
            return value.address, value.argument
        return value.__func__.native().address, value.__self__.address
    return value.address if isinstance(value, Struct) else value


def get_address(pointer: Any) -> int:
    """Return the address that a ctypes function or pointer points to."""
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0
