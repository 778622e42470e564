"""LLVM code for the operations that `gramdsl.native.intrinsics` declares, and for calling closures."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from gramdsl.native import intrinsics, structs
from gramdsl.native.backend.memory import emit_item_pointer
from gramdsl.native.backend.types import POINTER, WORD, ArrayType, ClosureType, StructType, get_numba_type
from gramdsl.native.intrinsics import ARGUMENT_WORD_COUNT, COPY_BLOCK_SIZE, FAILED

NATIVE_FUNCTION = ir.FunctionType(WORD, [WORD] * ARGUMENT_WORD_COUNT)


def implement_intrinsic(stub: Callable[..., Any], typer: Callable[..., Any]) -> Callable[[Any], Any]:
    """Register `typer` for `stub`, and return a decorator that registers its code generator."""
    type_callable(stub)(lambda _: typer)
    return lower_builtin(stub, types.VarArg(types.Any))  # type: ignore[no-any-return]


def pack_word(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    """Emit the conversion of a number or struct pointer to a 64-bit word."""
    if isinstance(value_type, StructType):
        return builder.ptrtoint(value, WORD)
    if isinstance(value_type, types.Float):
        return builder.bitcast(context.cast(builder, value, value_type, types.float64), WORD)
    return WORD(0) if value_type == types.none else context.cast(builder, value, value_type, types.int64)


def unpack_word(context: Any, builder: Any, value_type: Any, word: Any) -> Any:
    """Emit the conversion of a 64-bit word to a number or struct pointer."""
    if isinstance(value_type, StructType):
        return builder.inttoptr(word, POINTER)
    if value_type == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    if value_type == types.boolean:
        return builder.icmp_signed("!=", word, WORD(0))
    return (
        context.get_dummy_value()
        if value_type == types.none
        else context.cast(builder, word, types.int64, value_type)
    )


def _emit_call(builder: Any, address: Any, words: list[Any]) -> Any:
    """Emit a call to the native function at `address`, with its unused arguments undefined."""
    function = builder.inttoptr(address, NATIVE_FUNCTION.as_pointer())
    return builder.call(function, words + [WORD(ir.Undefined)] * (ARGUMENT_WORD_COUNT - len(words)))


@implement_intrinsic(intrinsics.to_word, lambda value: types.int64)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return pack_word(context, builder, signature.args[0], values[0])


@implement_intrinsic(
    intrinsics.from_word,
    lambda value_type, word: get_numba_type(value_type.typing_key)(value_type, types.int64),
)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return unpack_word(context, builder, signature.return_type, values[1])


def _resolve_as_declared_signature(value_type: Any, value: Any) -> Any:
    """Check at compile time that `value` matches its declared type, and return the call's signature."""
    actual_type = value.type if isinstance(value, types.Optional) else types.unliteral(value)
    is_number = isinstance(actual_type, types.Number | types.Boolean)
    python_type = type(actual_type.cast_python_value(0)) if is_number else type(str(actual_type), (), {})
    intrinsics.check_type_compatibility(getattr(actual_type, "owner", python_type), value_type.typing_key)
    return actual_type(value_type, actual_type)


@implement_intrinsic(intrinsics.check_declared_type, _resolve_as_declared_signature)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return values[1]


@implement_intrinsic(intrinsics.call_address, lambda address, words: types.int64)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    words = zip(signature.args[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
    return _emit_call(builder, values[0], [pack_word(context, builder, *word) for word in words])


@implement_intrinsic(intrinsics.copy_to_stack, lambda struct: struct)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    size = structs.get_dtype(signature.return_type.owner).itemsize
    copy = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(WORD, (size + 7) // 8)), POINTER)
    cgutils.raw_memcpy(builder, copy, values[0], WORD(size), 1)
    return copy


@implement_intrinsic(
    intrinsics.slice_array, lambda items, start, length: items(items, types.int64, types.int64)
)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = emit_item_pointer(builder, signature.args[0], *values)
    return cgutils.make_anonymous_struct(builder, [pointer, values[2]])


@implement_intrinsic(intrinsics.load_word, lambda items, index: types.int64(items, types.int64))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value_type = signature.args[0]
    pointer = emit_item_pointer(
        builder, value_type, values[0], values[1], WORD(8 // structs.get_dtype(value_type.item).itemsize)
    )
    return builder.load(builder.bitcast(pointer, WORD.as_pointer()), align=1)


@implement_intrinsic(
    intrinsics.copy_blocks, lambda items, target, source, count: types.none(items, *[types.int64] * 3)
)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value_type: ArrayType = signature.args[0]
    items, target, source, count = values
    block = ir.VectorType(
        ir.IntType(8), COPY_BLOCK_SIZE * structs.get_dtype(value_type.item).itemsize
    ).as_pointer()
    entry_block = builder.block
    loop_block = builder.append_basic_block()
    exit_block = builder.append_basic_block()
    builder.branch(loop_block)  # always copy one block: testing for an empty run first costs more
    builder.position_at_end(loop_block)
    offset = builder.phi(WORD)
    target_pointer, source_pointer = (
        builder.bitcast(
            emit_item_pointer(builder, value_type, items, builder.add(start, offset), WORD(COPY_BLOCK_SIZE)),
            block,
        )
        for start in (target, source)
    )
    builder.store(builder.load(source_pointer, align=1), target_pointer, align=1)
    next_offset = builder.add(offset, WORD(COPY_BLOCK_SIZE))
    offset.add_incoming(WORD(0), entry_block)
    offset.add_incoming(next_offset, builder.block)
    builder.cbranch(builder.icmp_signed("<", next_offset, count), loop_block, exit_block)
    builder.position_at_end(exit_block)
    return context.get_dummy_value()


@lower_builtin(ClosureType, ClosureType, types.VarArg(types.Any))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, first = cgutils.unpack_tuple(builder, values[0], 2)
    other_words = [
        pack_word(context, builder, *word) for word in zip(signature.args[1:], values[1:], strict=True)
    ]
    word = _emit_call(builder, address, [first, *other_words])
    with cgutils.if_unlikely(builder, builder.icmp_signed("==", word, WORD(FAILED))):
        context.call_conv.return_user_exc(builder, RuntimeError)
    return unpack_word(context, builder, signature.return_type, word)
