"""Structs, records, arrays and closures as Numba types. None of them is reference-counted."""

import typing
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import make_attribute_wrapper, models, register_model

from gramdsl.native import structs

WORD = ir.IntType(64)
POINTER = ir.IntType(8).as_pointer()


class StructType(types.Type):
    """A pointer to a struct. Each struct class has a subclass, which carries its methods."""

    owner: type


class RecordType(types.IterableType):
    """A record, by value. Each record class has a subclass."""

    owner: type

    @property
    def iterator_type(self) -> Any:
        return RecordIterator(self)


class RecordIterator(types.SimpleIteratorType):
    """An iterator over a record that has `__len__` and `item`."""

    def __init__(self, record: RecordType) -> None:
        self.record = record
        item = structs.get_type_annotations(record.owner.item)["return"]  # type: ignore[attr-defined]
        super().__init__(f"iter({record})", get_numba_type(item))


class ArrayType(types.Type):
    """A pointer to items, with their count."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"Array[{get_numba_type(item)}, {structs.get_dtype(item).itemsize}]")

    @property
    def key(self) -> Any:
        return self.item


class ClosureType(types.Callable):
    """The address of a native function, with its first argument."""

    def __init__(self, hint: Any) -> None:
        parameters, result = typing.get_args(hint)
        self.signature = get_numba_type(result)(*map(get_numba_type, parameters))
        super().__init__(f"Closure[{self.signature}]")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return self.signature.replace(recvr=self)

    def get_call_signatures(self) -> Any:
        return [self.signature], False

    def get_impl_key(self, signature: Any) -> Any:
        return ClosureType


@structs.cache_result
def get_numba_type(hint: Any) -> Any:
    """Return the type of a value annotated with `hint` inside a kernel. All integers widen to 64 bits."""
    if hint in (None, type(None)):
        return types.none
    if (scalar := structs.get_scalar_dtype(hint)) is not None:
        return types.int64 if np.issubdtype(scalar, np.integer) else numba.from_dtype(scalar)
    if structs.get_inline_length(hint):
        return get_numba_type(hint.__origin__)
    if typing.get_origin(hint) is structs.Array:
        return ArrayType(typing.get_args(hint)[0])
    if typing.get_origin(hint) is Callable:
        return ClosureType(hint)
    return _create_class_type(hint)


def _create_class_type(owner: type) -> Any:
    """Create and register the Numba type of a struct or record class."""
    base = StructType if issubclass(owner, structs.Struct) else RecordType
    numba_type: Any = type(owner.__name__, (base,), {"owner": owner})
    if base is StructType:
        register_model(numba_type)(models.OpaqueModel)
    else:
        _register_members(
            numba_type,
            lambda _: [
                (name, get_numba_type(hint)) for name, hint in structs.get_type_annotations(owner).items()
            ],
        )
        for name in structs.get_type_annotations(owner):
            make_attribute_wrapper(numba_type, name, name)
    return numba_type(owner.__name__)


def _register_members(numba_type: type, get_members: Callable[[Any], list[tuple[str, Any]]]) -> None:
    """Lay `numba_type` out as a C struct, with the fields that `get_members` returns for an instance."""
    register_model(numba_type)(
        lambda manager, instance: models.StructModel(manager, instance, get_members(instance))
    )


_register_members(ArrayType, lambda _: [("data", types.voidptr), ("length", types.int64)])
_register_members(ClosureType, lambda _: [("address", types.int64), ("argument", types.int64)])
_register_members(
    RecordIterator,
    lambda numba_type: [("record", numba_type.record), ("index", types.EphemeralPointer(types.int64))],
)
