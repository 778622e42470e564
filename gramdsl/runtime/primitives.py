"""This module declares primitives, the annotated Python functions that programs are built from."""

import dis
import functools
import inspect
import itertools
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, overload

from gramdsl.errors import InputError, Span, locate_python_line
from gramdsl.native import cache
from gramdsl.native.callbacks import Callback
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import get_parameter_types, get_type_annotations
from gramdsl.runtime.adapters import MAX_ARGUMENTS, make_adapter
from gramdsl.runtime.arena import Arena
from gramdsl.runtime.plain_python import make_callback
from gramdsl.runtime.values import ValueType, resolve_value_type

LOADED_PRIMITIVES: list[Primitive] = []  # those whose code this process has loaded


@dataclass(frozen=True)
class Promises:
    """These optimization hints state facts about a primitive `f` that let programs run faster.

    Only the conformance kit verifies them.
    """

    likeliest_first: bool = False  # `f` yields its outcomes in descending order of probability
    empty_is_neutral: bool = False  # f(s, "") = f("", s) = s
    undoes: Primitive | None = None  # the `g` for which f(g(s)) = s


NO_OPTIMIZATION_HINTS = Promises()


@dataclass(frozen=True)
class Primitive:
    """A primitive is a typed Python function that programs can call."""

    name: str
    parameters: tuple[ValueType, ...]
    result: ValueType
    help: str
    function: Callable[..., Any]
    optimization_hints: Promises
    python: bool = False  # it runs as plain Python, and is not compiled

    @property
    def is_random(self) -> bool:
        """Return whether the function yields `(value, probability)` pairs instead of returning a value."""
        return inspect.isgeneratorfunction(self.function)

    @property
    def usage(self) -> str:
        """Return the name and type, as in `pair(Str, Char) -> Str`."""
        if not self.parameters:
            return f"{self.name} -> {self.result.name}"
        parameter_list = ", ".join(value_type.name for value_type in self.parameters)
        return f"{self.name}({parameter_list}) -> {self.result.name}"

    @property
    def definition_span(self) -> Span | None:
        """Return the function's `def` line, or None if its source is unavailable."""
        code = inspect.unwrap(self.function).__code__
        line_numbers = itertools.count(code.co_firstlineno)  # the first line is that of the first decorator
        lines = (locate_python_line(code.co_filename, line_number) for line_number in line_numbers)
        return next(line for line in lines if line is None or line.text.startswith("def "))

    @property
    def address(self) -> int:
        """Return the address that the interpreter calls, compiling the primitive unless it is cached."""
        return self.code.address

    @functools.cached_property
    def code(self) -> cache.NativeFunction | Callback:
        """Return the adapter's executable code, compiling it unless it is cached."""
        adapter = make_adapter(
            self.function,
            self.parameters,
            self.result,
            is_plain_python=self.python,
            has_sorted_outcomes=self.optimization_hints.likeliest_first,
        )
        code = make_callback(adapter, self.function) if self.python else self._compile_adapter(adapter)
        LOADED_PRIMITIVES.append(self)
        return code

    def _compile_adapter(self, adapter: Any) -> cache.NativeFunction:
        """Compile `adapter`, reporting a failure at the line of the primitive's author."""
        try:
            return cache.load_function(adapter)
        except cache.CompileError as error:
            message = f"Numba cannot compile the primitive `{self.name}`: {error.cause}"
            hint = "mark any helper with @kernel; or run it as plain Python, with `primitive(python=True)`"
            raise InputError(message, error.span or self.definition_span, hint) from None


@dataclass(frozen=True)
class Conditional:
    """A conditional is a lazy operator that tests its first argument and evaluates only one branch.

    `if_true` and `if_false` are each a constant result, or None to evaluate the next argument. If both
    are None, the two branches and the result may have any one type.
    """

    name: str
    if_true: bool | None
    if_false: bool | None
    help: str

    @property
    def branch_count(self) -> int:
        """Return the number of arguments after the condition."""
        return [self.if_true, self.if_false].count(None)

    @property
    def usage(self) -> str:
        """Return the name and type, as in `if(Bool, T, T) -> T`."""
        branch_type = "T" if self.branch_count == 2 else "Bool"
        parameter_list = ", ".join(["Bool", *[branch_type] * self.branch_count])
        return f"{self.name}({parameter_list}) -> {branch_type}"


@dataclass
class PrimitiveSet:
    """A primitive set is a named group of primitives that a spec imports with `use NAME`."""

    name: str
    help: str = ""
    members: list[Primitive | Conditional] = field(default_factory=list)

    def compile(self) -> list[int]:
        """Compile every primitive that is not cached, and return the addresses of all."""
        return [member.address for member in self.members if isinstance(member, Primitive)]

    def __getitem__(self, name: str) -> Primitive:
        return next(
            member for member in self.members if member.name == name and isinstance(member, Primitive)
        )

    @overload
    def primitive[F: Callable[..., Any]](self, function: F, /) -> F: ...
    @overload
    def primitive[F: Callable[..., Any]](
        self, /, *, name: str = "", promises: Promises = ..., python: bool = False
    ) -> Callable[[F], F]: ...
    def primitive(
        self,
        function: Any = None,
        /,
        *,
        name: str = "",
        promises: Promises = NO_OPTIMIZATION_HINTS,
        python: bool = False,
    ) -> Any:
        """Add the decorated function to this set, taking its type from its annotations.

        A first parameter of type `Arena` is supplied by the interpreter. A random primitive yields
        `(value, probability)` pairs. With `python=True`, the function is not compiled.
        """
        if function is None:
            return functools.partial(self.primitive, name=name, promises=promises, python=python)
        name = name or function.__name__
        try:
            parameter_types, result_type = _resolve_signature(function)
            if not python:
                _reject_string_comparisons(function)
        except TypeError as error:
            raise TypeError(f"the primitive `{name}`: {error}") from None
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        self.members.append(
            Primitive(name, parameter_types, result_type, summary, function, promises, python)
        )
        return function if python else kernel(function)


def _reject_string_comparisons(function: Callable[..., Any]) -> None:
    """Raise `TypeError` if `function` compares with a string literal, which Numba would compile to false."""
    for load, consumer in itertools.pairwise(dis.get_instructions(function)):
        loads_string = load.opname == "LOAD_CONST" and isinstance(load.argval, str) and load.argval
        if loads_string and consumer.opname == "COMPARE_OP":
            raise TypeError(f"a symbol is a number, and never equals {load.argval!r}; take it as an argument")


def _resolve_signature(function: Callable[..., Any]) -> tuple[tuple[ValueType, ...], ValueType]:
    """Return the value types of the parameters and of the result of `function`, or raise `TypeError`."""
    unannotated = {*inspect.signature(function).parameters, "return"} - get_type_annotations(function).keys()
    if unannotated:
        raise TypeError(f"it needs an annotation for: {', '.join(sorted(unannotated))}")
    parameter_annotations, result_annotation = (
        get_parameter_types(function),
        get_type_annotations(function)["return"],
    )
    if parameter_annotations[:1] == [Arena]:
        parameter_annotations = parameter_annotations[1:]
    if len(parameter_annotations) > MAX_ARGUMENTS:
        raise TypeError(f"it has more than {MAX_ARGUMENTS} parameters")
    if inspect.isgeneratorfunction(function):
        result_annotation = _get_outcome_annotation(result_annotation)
    return tuple(map(resolve_value_type, parameter_annotations)), resolve_value_type(result_annotation)


def _get_outcome_annotation(iterator_annotation: Any) -> Any:
    """Return the `T` of the annotation `Iterator[tuple[T, float]]`, or raise `TypeError`."""
    item_annotations = typing.get_args(iterator_annotation)
    pair = typing.get_args(item_annotations[0]) if item_annotations else ()
    if len(pair) != 2:
        raise TypeError("it yields, so annotate its result as Iterator[tuple[TYPE, float]]")
    return pair[0]
