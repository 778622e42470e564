"""LLVM vectors for the operations that `gramdsl.native.lanes` declares."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from gramdsl.native import lanes
from gramdsl.native.backend.intrinsics import implement_intrinsic
from gramdsl.native.backend.memory import emit_item_pointer
from gramdsl.native.backend.types import WORD

INDEX = ir.IntType(32)


class LanesType(types.Type):
    """The Numba type of a vector of `width` floats."""

    def __init__(self, width: int) -> None:
        self.width, self.vector = width, ir.VectorType(ir.DoubleType(), width)
        super().__init__(f"Lanes[{width}]")


register_model(LanesType)(
    lambda manager, lanes_type: models.PrimitiveModel(manager, lanes_type, lanes_type.vector)
)


def _resolve_vector_signature(width: Any, *leading_types: Any) -> Any:
    """Return the signature of a call that yields `width` lanes, or None unless `width` is a constant."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    return LanesType(width.literal_value)(*leading_types, width)


def _emit_vector_pointer(builder: Any, signature: Any, values: Any, lanes_type: LanesType) -> Any:
    """Emit a pointer to the vector at the array and index that are the call's first two arguments."""
    pointer = emit_item_pointer(builder, signature.args[0], values[0], values[1], WORD(lanes_type.width))
    return builder.bitcast(pointer, lanes_type.vector.as_pointer())


def _emit_shuffle(builder: Any, vector: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(indices))(indices))


def _emit_broadcast(builder: Any, lanes_type: LanesType, value: Any) -> Any:
    first = builder.insert_element(lanes_type.vector(ir.Undefined), value, INDEX(0))
    return _emit_shuffle(builder, first, [0] * lanes_type.width)


@implement_intrinsic(
    lanes.load_lanes, lambda items, start, width: _resolve_vector_signature(width, items, types.int64)
)
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_emit_vector_pointer(builder, signature, values, signature.return_type), align=8)


@implement_intrinsic(lanes.store_lanes, lambda items, start, vector: types.none(items, types.int64, vector))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _emit_vector_pointer(builder, signature, values, signature.args[2]), align=8)
    return context.get_dummy_value()


@implement_intrinsic(lanes.spread, lambda value, width: _resolve_vector_signature(width, types.float64))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _emit_broadcast(builder, signature.return_type, values[0])


@implement_intrinsic(lanes.sum_lanes, lambda vector: types.float64(vector))
def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector, width = values[0], signature.args[0].width
    while width > 1:
        width //= 2
        low_half = _emit_shuffle(builder, vector, list(range(width)))
        high_half = _emit_shuffle(builder, vector, list(range(width, 2 * width)))
        vector = builder.fadd(low_half, high_half)
    return builder.extract_element(vector, INDEX(0))


def _register_binary_operation(
    operation: Callable[..., Any], emit_code: Callable[[Any, Any, Any], Any]
) -> None:
    """Register a lane-wise binary `operation`, whose second operand may be a float."""

    def resolve_type(first: Any, second: Any) -> Any:
        is_valid = isinstance(first, LanesType) and (second == first or isinstance(second, types.Float))
        return first if is_valid else None

    def emit_operation(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes_type, other = signature.args
        return emit_code(
            builder,
            values[0],
            values[1] if other == lanes_type else _emit_broadcast(builder, lanes_type, values[1]),
        )

    type_callable(operation)(lambda _: resolve_type)
    lower_builtin(operation, LanesType, types.Any)(emit_operation)


def _emit_maximum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _emit_minimum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _emit_log_add(builder: Any, first: Any, second: Any) -> Any:
    def emit_llvm_call(name: str, value: Any) -> Any:
        function_type = ir.FunctionType(value.type, [value.type])
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.{name}.v{value.type.count}f64"
        )
        return builder.call(function, [value])

    maximum = _emit_maximum(builder, first, second)
    ratio = emit_llvm_call("exp", builder.fsub(_emit_minimum(builder, first, second), maximum))
    return builder.fadd(
        maximum, emit_llvm_call("log", builder.fadd(ratio, maximum.type([1.0] * maximum.type.count)))
    )


FUSED_FLAGS = ("contract",)  # a product and a sum may become one instruction
_register_binary_operation(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=FUSED_FLAGS))
_register_binary_operation(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=FUSED_FLAGS))
_register_binary_operation(lanes.larger, _emit_maximum)
_register_binary_operation(lanes.smaller, _emit_minimum)
_register_binary_operation(lanes.log_add, _emit_log_add)
