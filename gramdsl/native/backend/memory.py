"""LLVM code that reads and writes struct fields and array items."""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_setattr
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, lower_getattr, type_callable

from gramdsl.native import structs
from gramdsl.native.backend.types import WORD, ArrayType, get_numba_type
from gramdsl.native.cache import CHECK_BOUNDS


def _emit_load(context: Any, builder: Any, pointer: Any, hint: Any) -> Any:
    """Emit a read of the field or item at `pointer`, which is annotated with `hint`."""
    value_type = get_numba_type(hint)
    if length := structs.get_inline_length(hint):
        return cgutils.make_anonymous_struct(builder, [pointer, WORD(length)])
    storage_type = _get_storage_type(hint)
    typed_pointer = builder.bitcast(pointer, context.get_data_type(storage_type).as_pointer())
    return context.cast(
        builder, context.unpack_value(builder, storage_type, typed_pointer), storage_type, value_type
    )


def _emit_store(context: Any, builder: Any, pointer: Any, hint: Any, value: Any, value_type: Any) -> None:
    """Emit a write of `value` to the field or item at `pointer`, which is annotated with `hint`."""
    storage_type = _get_storage_type(hint)
    typed_pointer = builder.bitcast(pointer, context.get_data_type(storage_type).as_pointer())
    context.pack_value(
        builder, storage_type, context.cast(builder, value, value_type, storage_type), typed_pointer
    )


def emit_item_pointer(builder: Any, value_type: Any, array: Any, index: Any, item_count: Any = None) -> Any:
    """Emit a pointer to the item at `index`. A bounds check covers `item_count` items from it."""
    if CHECK_BOUNDS:
        last_index = builder.sub(builder.extract_value(array, 1), item_count or WORD(1))
        is_out_of_bounds = builder.or_(
            builder.icmp_signed("<", index, WORD(0)), builder.icmp_signed(">", index, last_index)
        )
        # Trap, because an exception in a primitive would only fail one execution path.
        with cgutils.if_unlikely(builder, is_out_of_bounds):
            trap = builder.module.declare_intrinsic("llvm.trap", fnty=ir.FunctionType(ir.VoidType(), []))
            builder.call(trap, [])
    offset = builder.mul(index, WORD(structs.get_dtype(value_type.item).itemsize))
    return builder.gep(builder.extract_value(array, 0), [offset], inbounds=True)


def _get_storage_type(hint: Any) -> Any:
    """Return the Numba type of a value in memory, where an integer may be narrower than in a kernel."""
    scalar = structs.get_scalar_dtype(hint)
    return get_numba_type(hint) if scalar is None else numba.from_dtype(scalar)


def register_fields(owner: type) -> None:
    """Let kernels read and assign the fields of a struct class."""
    value_type, fields = type(get_numba_type(owner)), structs.get_type_annotations(owner)

    @infer_getattr
    class Fields(AttributeTemplate):
        key = value_type

        def generic_resolve(self, _: Any, name: str) -> Any:
            return get_numba_type(fields[name]) if name in fields else None

    for name, (_, offset, *_) in (structs.get_dtype(owner).fields or {}).items():
        _register_field(value_type, name, fields[name], WORD(offset))


def _register_field(value_type: type, name: str, hint: Any, offset: Any) -> None:
    @lower_getattr(value_type, name)
    def emit_read(context: Any, builder: Any, _: Any, struct: Any) -> Any:
        return _emit_load(context, builder, builder.gep(struct, [offset], inbounds=True), hint)

    @lower_setattr(value_type, name)
    def emit_write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = builder.gep(values[0], [offset], inbounds=True)
        _emit_store(context, builder, pointer, hint, values[1], signature.args[1])


@type_callable(len)
def _resolve_length_type(_: Any) -> Any:
    return lambda array: types.int64 if isinstance(array, ArrayType) else None


@lower_builtin(len, ArrayType)
def _emit_length(context: Any, builder: Any, _: Any, values: Any) -> Any:
    return builder.extract_value(values[0], 1)


@type_callable(operator.getitem)
def _resolve_getitem_type(_: Any) -> Any:
    return lambda array, index: (
        get_numba_type(array.item)(array, types.int64) if _is_array_indexing(array, index) else None
    )


@lower_builtin(operator.getitem, ArrayType, types.int64)
def _emit_getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = signature.args[0]
    pointer = emit_item_pointer(builder, array, *values)
    return (
        pointer
        if structs.get_scalar_dtype(array.item) is None
        else _emit_load(context, builder, pointer, array.item)
    )


@type_callable(operator.setitem)
def _resolve_setitem_type(_: Any) -> Any:
    def resolve_signature(array: Any, index: Any, item: Any) -> Any:
        return (
            types.none(array, types.int64, get_numba_type(array.item))
            if _is_array_indexing(array, index)
            else None
        )

    return resolve_signature


@lower_builtin(operator.setitem, ArrayType, types.int64, types.Any)
def _emit_setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, _, item = signature.args
    pointer = emit_item_pointer(builder, array, *values[:2])
    if structs.get_scalar_dtype(array.item) is None:
        cgutils.raw_memmove(builder, pointer, values[2], WORD(structs.get_dtype(array.item).itemsize), 1)
    else:
        _emit_store(context, builder, pointer, array.item, values[2], item)
    return context.get_dummy_value()


def _is_array_indexing(array: Any, index: Any) -> bool:
    return isinstance(array, ArrayType) and isinstance(index, types.Integer)
