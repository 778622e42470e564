"""This module type-checks an expression against the type that its context expects."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from gramdsl.compiler.expressions import (
    CALL,
    FACTOR,
    MEMO,
    Application,
    Constant,
    Expression,
    FactorCall,
    Field,
    Hole,
    Operator,
    Parameter,
)
from gramdsl.errors import ErrorCollector, InputError, Span, find_similar_name, suggest_name
from gramdsl.runtime.primitives import Conditional, Primitive
from gramdsl.runtime.records import ROW
from gramdsl.runtime.signature import Signature
from gramdsl.runtime.values import BOOL, CHAR, INT, STR, ValueType
from gramdsl.syntax import tree
from gramdsl.syntax.quoting import quote

FACTOR_CALL_PATTERN = re.compile(r"(?P<prefix>Fm?)(?P<index>[0-9]{1,9})")
CHOICE_FORMS = "each", "uniform"
FEATURES_FORM = "features"  # also a choice, unless a primitive has this name


@dataclass
class Scope:
    """A scope holds the names that an expression can use, in a program or in a rule."""

    operators: Mapping[str, Operator]
    signature: Signature
    # Only a program has this field.
    callable_factor_count: int = 0
    # Only a rule has these fields.
    nonterminals: Mapping[str, ValueType] = field(default_factory=dict)
    check_nested_choice: Callable[[tree.CallExpression, ValueType], Expression] | None = None
    set_names_by_primitive: Mapping[str, str] = field(default_factory=dict)  # for hints to add a `use`

    @property
    def _is_rule(self) -> bool:
        return self.check_nested_choice is not None

    def check_expression(self, node: tree.Value, expected_type: ValueType) -> Expression:
        """Convert `node` to an expression of `expected_type`, or raise `InputError`."""
        match node:
            case tree.Name():
                return self._check_name(node, expected_type)
            case tree.FieldAccess():
                return self._check_field(node, expected_type)
            case tree.CallExpression() if self.is_choice(node) and self.check_nested_choice:
                return self.check_nested_choice(node, expected_type)
            case tree.CallExpression():
                return self._check_application(node.span, node.name, node.arguments, expected_type)
            case tree.NumberLiteral():
                return check_number(node.value, expected_type, node.span)
            case tree.TextLiteral(parts=parts):
                hint = None
                if expected_type == CHAR and parts[0]:
                    hint = "a Char has single quotes: " + quote(parts[0], "'")
                _require_type(expected_type, STR, node.span, hint)
                return Constant(STR, tuple(part for part in parts if part), node.span)
            case tree.SymbolLiteral(text=text):
                hint = f"a Str has double quotes: {quote(text)}" if expected_type == STR else None
                _require_type(expected_type, CHAR, node.span, hint)
                return Constant(CHAR, (text,), node.span)
        hint = f"in a rule, write each({node.span.text})"
        raise InputError("a range is not allowed in this position", node.span, hint)

    def is_choice(self, call: tree.CallExpression) -> bool:
        """Return whether `call` is a form that expands to several rules."""
        name = call.name.text
        return name in CHOICE_FORMS or (name == FEATURES_FORM and name not in self.operators)

    def check_row_parameter(self, name: tree.Name) -> Parameter:
        """Return the parameter that `name` refers to, which must have the type `Row`."""
        row = self._check_name(name, ROW)
        if not isinstance(row, Parameter):
            raise InputError("only a parameter has fields", name.span, "declare one, as in `(x: Row)`")
        return row

    def _check_field(self, node: tree.FieldAccess, expected_type: ValueType) -> Expression:
        """Check `x.column`, which is read as `expected_type`, or the test `x.column == label`."""
        if node.label is None:
            return Application(Field(node.column, expected_type), (self.check_row_parameter(node.record),))
        _require_type(expected_type, BOOL, node.span)
        arguments = self.check_row_parameter(node.record), self.check_expression(node.label, CHAR)
        return Application(Field(node.column, CHAR), arguments)

    def _check_name(self, name: tree.Name, expected_type: ValueType) -> Expression:
        """Resolve `name` as a nonterminal, a parameter, a Boolean or an operator without arguments."""
        if name.text in self.nonterminals:
            _require_type(expected_type, self.nonterminals[name.text], name.span)
            return Hole(name.text)
        for index, (parameter_name, parameter_type) in enumerate(self.signature.parameters):
            if parameter_name == name.text:
                _require_type(expected_type, parameter_type, name.span)
                return Parameter(index, parameter_name)
        if name.text in ("true", "false"):
            _require_type(expected_type, BOOL, name.span)
            return Constant(BOOL, name.text == "true")
        return self._check_application(name.span, name, (), expected_type)

    def _check_application(
        self, span: Span, name: tree.Name, argument_nodes: tuple[tree.Value, ...], expected_type: ValueType
    ) -> Expression:
        """Check the operator `name` applied to `argument_nodes`, and report all errors in them."""
        operator, arguments = self._resolve_operator(name, expected_type)
        parameter_types, result_type = self._get_operator_type(operator, expected_type)
        takes_factor = isinstance(operator, FactorCall) and not arguments  # as in `call(Factor, ...)`
        type_names = [parameter_type.name for parameter_type in parameter_types]
        if takes_factor:
            type_names.insert(0, FACTOR)
        usage = f"{name.text}({', '.join(type_names)}) -> {result_type.name}"
        if len(argument_nodes) != len(type_names):
            raise InputError(f"`{name.text}` has the wrong number of arguments", span, usage)

        collector = ErrorCollector()
        with collector:
            _require_type(expected_type, result_type, span, usage)
        if takes_factor:
            factor_node, argument_nodes = argument_nodes[0], argument_nodes[1:]
            if factor_node.span.text != FACTOR:
                message = f"the first argument of `{name.text}` must be `{FACTOR}`"
                collector.add(message, factor_node.span, usage)
            arguments.append(Hole(FACTOR))
        for node, parameter_type in zip(argument_nodes, parameter_types, strict=True):
            with collector:
                arguments.append(self.check_expression(node, parameter_type))
        collector.raise_if_any()
        return Application(operator, tuple(arguments))

    def _resolve_operator(
        self, name: tree.Name, expected_type: ValueType
    ) -> tuple[Operator, list[Expression]]:
        """Return the operator called `name`, and its implicit arguments: the index in a name such as `F1`."""
        operators = dict(self.operators)
        if self._is_rule:
            operators |= {CALL.name: CALL, MEMO.name: MEMO}
        if name.text in operators:
            return operators[name.text], []
        factor_call = FACTOR_CALL_PATTERN.fullmatch(name.text)
        if factor_call is None:
            valid_names = [*operators, *self.nonterminals, *dict(self.signature.parameters)]
            hint = self._suggest_for_unknown_name(name.text, valid_names, expected_type)
            raise InputError(f"unknown name `{name.text}`", name.span, hint)
        factor_index = int(factor_call["index"])
        if factor_index >= self.callable_factor_count:
            usage = f"a rule calls a factor with `call({FACTOR}, ...)`" if self._is_rule else None
            raise InputError(f"there is no factor {factor_call['index']}", name.span, usage)
        operator = CALL if factor_call["prefix"] == CALL.prefix else MEMO
        return operator, [Constant(INT, factor_index)]

    def _suggest_for_unknown_name(self, name: str, valid_names: list[str], expected_type: ValueType) -> str:
        """Return the hint for an unknown `name` in a position that expects `expected_type`."""
        if name in self.set_names_by_primitive:
            return f"add `use {self.set_names_by_primitive[name]}`"
        if name == expected_type.name and self._is_rule:
            return f"give it rules: `{name} -> ...`"
        suggestion = suggest_name(name, valid_names)
        if expected_type == STR and not find_similar_name(name, valid_names):
            return f"for a symbol, write {quote(name)}; else {suggestion}"
        return suggestion

    def _get_operator_type(
        self, operator: Operator, expected_type: ValueType
    ) -> tuple[tuple[ValueType, ...], ValueType]:
        """Return the parameter types and result type of `operator`. An `if` adopts `expected_type`."""
        match operator:
            case Primitive():
                return operator.parameters, operator.result
            case Conditional(branch_count=2):
                return (BOOL, expected_type, expected_type), expected_type
            case Conditional():
                return (BOOL,) * (1 + operator.branch_count), BOOL
        return tuple(parameter_type for _, parameter_type in self.signature.parameters), self.signature.result


def check_number(value: Fraction, expected_type: ValueType, span: Span) -> Constant:
    """Convert `value` to a constant of the numeric `expected_type`, or raise `InputError` at `span`."""
    type_name, min_value, max_value = expected_type.name, expected_type.min_value, expected_type.max_value
    if expected_type.storage not in (int, float) or expected_type == CHAR:
        hint = f"use an expression of type {type_name}"
        raise InputError(f"expected {type_name}, but found a number", span, hint)
    if not min_value <= value <= max_value:
        message = f"a value of type {type_name} must be between {min_value:g} and {max_value:g}"
        raise InputError(message, span, "use a number in that range")
    if expected_type.storage is int and value.denominator > 1:
        raise InputError(f"expected {type_name}, but found a fraction", span, "use an integer")
    return Constant(expected_type, expected_type.storage(value))


def _require_type(expected: ValueType, actual: ValueType, span: Span, hint: str | None = None) -> None:
    """Raise `InputError` at `span` unless the `actual` type is the `expected` one."""
    if actual == expected:
        return
    if actual.name == expected.name:  # a plugin's type may shadow `Row`
        message = f"a plugin's type `{actual.name}` is not the built-in type of that name"
        raise InputError(message, span, "rename the plugin's type")
    hint = hint or f"use an expression of type {expected.name}"
    raise InputError(f"expected {expected.name}, but this is {actual.name}", span, hint)
