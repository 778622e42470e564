"""This module binds `name(option: value, ...)` to the options dataclass that a plugin declared."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from gramdsl.compiler.ranges import check_range
from gramdsl.errors import ErrorCollector, InputError, Source, Span, suggest_name
from gramdsl.extension.registry import KIND_NOUNS, Registry
from gramdsl.options import Options
from gramdsl.syntax import tree
from gramdsl.syntax.parser import parse_value

_SCALAR_DESCRIPTIONS = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: 'a "string"',
    range: "an integer or a range such as 1..3",
}


class AlreadyReportedError(Exception):
    """A value refers to a definition whose errors are already reported, so it needs no further error."""


@dataclass(frozen=True)
class Binder:
    """A binder converts syntax trees to option values, guided by the annotations of dataclass fields."""

    registry: Registry
    definitions: Mapping[str, object | None]  # the spec's blocks; None for one with errors

    def bind[T: Options](self, node: tree.Value, kind: type[T]) -> T:
        """Build the options object that the name or call `node` describes.

        `kind` is either a base class under which plugins register, or the exact class to build.
        """
        if isinstance(node, tree.Name):
            node = tree.CallExpression(node.span, node, arguments=(), keywords=(), depth=0)
        if not isinstance(node, tree.CallExpression):
            raise _make_type_error(node.span, kind)
        name = node.name
        options_class = self.registry.find(kind, name.text, name.span) if kind in KIND_NOUNS else kind
        if name.text != options_class.name:
            raise _make_type_error(name.span, kind)
        values = self._convert_arguments(node, options_class)
        try:
            return options_class(**values)
        except ValueError as error:
            hint = f"`gramdsl plugins {options_class.name}` lists the options"
            raise InputError(str(error), name.span, hint) from None

    def _convert_arguments(self, call: tree.CallExpression, options_class: Any) -> dict[str, Any]:
        """Return the values of the arguments of `call` by option name, or raise all their errors."""
        fields = {field.name: field for field in dataclasses.fields(options_class)}
        annotations = typing.get_type_hints(options_class)
        collector = ErrorCollector()
        nodes = _match_arguments(call, {name: annotations[name] for name in fields}, collector)
        values = {}
        has_reported_errors = False
        for name, field in fields.items():
            default_text = field.metadata.get("default_text")
            try:
                with collector:
                    if name in nodes:
                        values[name] = self._convert_value(nodes[name], annotations[name])
                        _check_bounds(values[name], field, nodes[name].span)
                    elif default_text:
                        default_node = parse_value(Source(f"the default of `{name}`", default_text))
                        values[name] = self._convert_value(default_node, annotations[name])
                    elif field.default is field.default_factory is dataclasses.MISSING:
                        message = f"`{call.name.text}` needs its `{name}`"
                        raise InputError(message, call.name.span, _format_usage(fields))
            except AlreadyReportedError:
                has_reported_errors = True
        collector.raise_if_any()
        if has_reported_errors:
            raise AlreadyReportedError
        return values

    def _convert_value(self, node: tree.Value, annotation: Any) -> Any:
        """Convert `node` to a Python value of the type `annotation`, or raise `InputError`."""
        origin, type_arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is types.UnionType:  # `X | None`, where a spec has `auto` for None
            if isinstance(node, tree.TextLiteral) and str in type_arguments:  # `Literal[...] | str | None`
                return self._convert_value(node, str)
            return None if node.span.text == "auto" else self._convert_value(node, type_arguments[0])
        if isinstance(annotation, type) and issubclass(annotation, Options):
            return self.bind(node, annotation)
        match node:
            case tree.Name(text=text) if origin is Literal:
                if text not in type_arguments:
                    raise InputError(
                        f"unknown choice `{text}`", node.span, suggest_name(text, type_arguments)
                    )
                return text
            case tree.Name(text="true" | "false" as text) if annotation is bool:
                return text == "true"
            case tree.NumberLiteral(value=value) if annotation is float:
                return float(value)
            case tree.NumberLiteral(value=value) if annotation is int and value.is_integer():
                return int(value)
            case tree.TextLiteral(parts=[text]) if annotation is str:
                return text
            case tree.ListLiteral(items=items) if origin is tuple:
                return tuple(self._convert_value(item, type_arguments[0]) for item in items)
            case tree.TextLiteral() if origin is tuple:
                return (self._convert_value(node, type_arguments[0]),)
            case tree.NumberLiteral() if annotation is range:
                return _convert_range(tree.RangeLiteral(node.span, node, node, None))
            case tree.RangeLiteral() if annotation is range:
                return _convert_range(node)
            case tree.Name() if origin is None and annotation not in _SCALAR_DESCRIPTIONS:
                return self._resolve_definition(node, annotation)
        raise _make_type_error(node.span, annotation)

    def _resolve_definition(self, name: tree.Name, expected_type: type) -> object:
        """Return the value of the block called `name`, which must be an instance of `expected_type`."""
        candidates = {
            key: value for key, value in self.definitions.items() if isinstance(value, expected_type | None)
        }
        if name.text not in candidates:
            message = f"`{name.text}` is not {describe_type(expected_type)}"
            raise InputError(message, name.span, suggest_name(name.text, candidates))
        if candidates[name.text] is None:
            raise AlreadyReportedError
        return candidates[name.text]


def _match_arguments(
    call: tree.CallExpression, annotations: dict[str, Any], collector: ErrorCollector
) -> dict[str, tree.Value]:
    """Return the argument nodes of `call` by option name. Add surplus and unknown ones to `collector`.

    `annotations` has the type of each option, in positional order.
    """
    positional = call.arguments
    takes_list_first = typing.get_origin(next(iter(annotations.values()), None)) is tuple
    if takes_list_first and positional and not isinstance(positional[0], tree.ListLiteral):
        positional = (tree.ListLiteral(call.span, positional, call.depth),)  # as in `drop("a", "b")`
    has_surplus = len(positional) > len(annotations)
    _reject_decimal_commas(call, has_surplus)
    if has_surplus:
        surplus_span = positional[len(annotations)].span
        collector.add(f"too many options for `{call.name.text}`", surplus_span, _format_usage(annotations))

    nodes = dict(zip(annotations, positional, strict=False))
    for keyword in call.keywords:
        name = keyword.name
        if name.text not in annotations:
            hint = suggest_name(name.text, annotations)
            collector.add(f"`{call.name.text}` has no option `{name.text}`", name.span, hint)
        elif name.text in nodes:
            collector.add(f"the option `{name.text}` is set twice", name.span, "remove one")
        else:
            nodes[name.text] = keyword.value
    return nodes


def _format_usage(options: Mapping[str, object]) -> str:
    return f"its options are: {', '.join(options) or 'none'}"


def _reject_decimal_commas(call: tree.CallExpression, has_surplus_arguments: bool) -> None:
    """Raise `InputError` for text such as `gap: 1,5`, whose `5` parses as a positional argument.

    Two positional numbers, as in `f(1,5)`, are rejected only if `has_surplus_arguments`.
    """
    candidates = [keyword.value for keyword in call.keywords]
    if has_surplus_arguments:
        candidates += call.arguments
    spans_by_end = {node.span.end: node.span for node in candidates if isinstance(node, tree.NumberLiteral)}
    for argument in call.arguments:
        integer_span = spans_by_end.get(argument.span.start - 1)
        if integer_span and isinstance(argument, tree.NumberLiteral):
            span = Span(integer_span.source, integer_span.start, argument.span.end)
            raise InputError("this looks like a decimal comma", span, f"write {span.text.replace(',', '.')}")


def _convert_range(literal: tree.RangeLiteral) -> range:
    """Convert `literal`, whose bounds and step must be integers, to a non-empty `range`."""
    for number in literal.first, literal.last, literal.step:
        if number and not number.value.is_integer():
            raise _make_type_error(number.span, int)
    first, last, step = map(int, check_range(literal))
    return range(first, last + 1, step)


def _check_bounds(value: Any, field: dataclasses.Field[Any], span: Span) -> None:
    """Raise `InputError` at `span` if `value`, or either end of a range, violates the bounds of `field`."""
    if value is None:
        return
    min_value, max_value = field.metadata.get("least"), field.metadata.get("most")
    lowest, highest = (value[0], value[-1]) if isinstance(value, range) else (value, value)
    if min_value is not None and lowest < min_value:
        raise InputError(f"`{field.name}` is too small", span, f"the minimum is {min_value:,}")
    if max_value is not None and highest > max_value:
        raise InputError(f"`{field.name}` is too large", span, f"the maximum is {max_value:,}")


def _make_type_error(span: Span, annotation: Any) -> InputError:
    return InputError("this value has the wrong type", span, f"write {describe_type(annotation)}")


def describe_type(annotation: Any) -> str:
    """Describe, for the author of a spec, the values that an option of the type `annotation` accepts."""
    origin, type_arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is types.NoneType:
        return "auto"
    if origin is Literal:
        return " or ".join(type_arguments)
    if origin is tuple:
        return f"a list, each item {describe_type(type_arguments[0])}"
    if type_arguments:
        return " or ".join(map(describe_type, type_arguments))
    if issubclass(annotation, Options):
        return f"a {KIND_NOUNS[annotation]}" if annotation in KIND_NOUNS else f"{annotation.name}(...)"
    if annotation in _SCALAR_DESCRIPTIONS:
        return _SCALAR_DESCRIPTIONS[annotation]
    noun = getattr(annotation, "noun", f"a {annotation.__name__.lower()}")
    return f"the name of {noun} block"
