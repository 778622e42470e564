"""Register with Numba the kernels, structs and records that a function uses."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, overload, overload_method, type_callable

from gramdsl.native import structs
from gramdsl.native.backend.memory import register_fields
from gramdsl.native.backend.types import WORD, RecordIterator, RecordType, get_numba_type
from gramdsl.native.fingerprint import get_kernel_methods

OPERATORS: dict[str, list[Callable[..., Any]]] = {
    "__add__": [operator.add, operator.iadd],
    "__contains__": [operator.contains],
    "__eq__": [operator.eq],
    "__len__": [len],
    "__bool__": [bool],
    "__mul__": [operator.mul, operator.imul],
    "__ne__": [operator.ne],
    "at": [operator.getitem],
    "sliced": [operator.getitem],
}
JIT_OPTIONS = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
OVERLOAD_OPTIONS = {"strict": False, "jit_options": JIT_OPTIONS}


@functools.cache
def register_definition(definition: Any) -> None:
    """Make a kernel, struct class or record class usable in compiled code."""
    if hasattr(definition, "kernel"):
        overload(definition, **OVERLOAD_OPTIONS)(
            functools.wraps(definition.kernel)(lambda *_, **__: definition.kernel)
        )
    elif inspect.isclass(definition) and issubclass(definition, structs.Struct | structs.Record):
        _register_class(definition)
        for name, method in get_kernel_methods(definition).items():
            _register_method(get_numba_type(definition), name, method)


def _register_class(owner: type) -> None:
    """Register the fields of a struct class, or the constructor of a record class."""
    receiver_type = get_numba_type(owner)
    if issubclass(owner, structs.Struct):
        register_fields(owner)
        type_callable(owner)(lambda _: lambda: None)  # only so that `from_word` can name the class
        return
    signature = receiver_type(*map(get_numba_type, structs.get_type_annotations(owner).values()))
    typer = type(owner.__name__, (ConcreteTemplate,), {"key": owner, "cases": [signature]})
    infer_global(owner, types.Function(typer))
    lower_builtin(owner, *signature.args)(
        lambda context, builder, _, fields: cgutils.make_anonymous_struct(builder, fields)
    )


def _register_method(receiver_type: Any, name: str, method: Callable[..., Any]) -> None:
    """Register `method` on `receiver_type`, and as an operator if its `name` is in `OPERATORS`."""

    @functools.wraps(method)
    def select_implementation(self: Any, *argument_types: Any, **_: Any) -> Any:
        is_slice = any(isinstance(argument_type, types.SliceType) for argument_type in argument_types)
        return method if self == receiver_type and is_slice == (name == "sliced") else None

    for operation in OPERATORS.get(name, []):
        overload(operation, **OVERLOAD_OPTIONS)(select_implementation)
    if not name.startswith("__"):
        overload_method(type(receiver_type), name, **OVERLOAD_OPTIONS)(select_implementation)


@lower_builtin("getiter", RecordType)
def _emit_iterator(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.record, iterator.index = values[0], cgutils.alloca_once_value(builder, WORD(0))
    return iterator._getvalue()


@lower_builtin("iternext", RecordIterator)
@iternext_impl(RefType.UNTRACKED)
def _emit_iterator_step(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    receiver_type = signature.args[0]
    iterator = context.make_helper(builder, receiver_type, values[0])

    def emit_method_call(method: Any, *arguments: tuple[Any, Any]) -> Any:
        argument_types, words = zip((receiver_type.record, iterator.record), *arguments, strict=True)
        function = context.typing_context.resolve_value_type(method)
        resolved = function.get_call_type(context.typing_context, argument_types, {})
        return context.get_function(function, resolved)(builder, words)

    index = builder.load(iterator.index)
    has_next = builder.icmp_signed("<", index, emit_method_call(receiver_type.record.owner.__len__))
    result.set_valid(has_next)
    with builder.if_then(has_next):
        result.yield_(emit_method_call(receiver_type.record.owner.item, (types.int64, index)))
        builder.store(builder.add(index, WORD(1)), iterator.index)
