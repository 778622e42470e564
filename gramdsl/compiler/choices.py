"""This module expands `each`, `uniform` and `features`, the forms that denote a choice among templates."""

from fractions import Fraction

from gramdsl.compiler.expressions import EachSymbol, Expression, Features, Uniform
from gramdsl.compiler.ranges import check_range
from gramdsl.compiler.scope import FEATURES_FORM, Scope, check_number
from gramdsl.errors import InputError, Span
from gramdsl.runtime.values import BOOL, CHAR, STR, ValueType
from gramdsl.syntax import tree

MAX_RANGE_VALUES = 10_000


def expand_choice(call: tree.CallExpression, expected_type: ValueType, scope: Scope) -> list[Expression]:
    """Return the templates of `expected_type` that the `each`, `uniform` or `features` in `call` denotes."""
    match call.name.text, call.arguments:
        case "features", [tree.Name() as row] if expected_type == BOOL:
            return [Features(scope.check_row_parameter(row), None)]
        case "features", [tree.FieldAccess(record=row, column=column, label=None)] if expected_type == BOOL:
            return [Features(scope.check_row_parameter(row), column)]
        case "each", [tree.Name(text="alphabet")]:
            if expected_type not in (STR, CHAR):
                message = f"expected {expected_type.name}, but symbols are Str or Char"
                raise InputError(message, call.span, "try each(1..5)")
            return [EachSymbol(expected_type)]
        case "each", [tree.RangeLiteral() as literal]:
            return [check_number(value, expected_type, literal.span) for value in _list_range_values(literal)]
        case "each", [_, *_]:
            return [scope.check_expression(argument, expected_type) for argument in call.arguments]
        case "uniform", [tree.NumberLiteral() as low, tree.NumberLiteral() as high]:
            if expected_type.storage is float:
                return [_check_uniform(low, high, expected_type, call.span)]
    usage = "each(alphabet), each(1..5), each(0 .. 1 by 1/4), each(A, B, ...) or uniform(0, 1)"
    if call.name.text == FEATURES_FORM:
        usage = "features(x) or features(x.colour) for a Bool, where `x: Row` is a parameter"
    message = f"`{call.name.text}` with these arguments cannot produce {expected_type.name}"
    raise InputError(message, call.span, f"write {usage}")


def _check_uniform(
    low: tree.NumberLiteral, high: tree.NumberLiteral, expected_type: ValueType, span: Span
) -> Uniform:
    """Return the template for `uniform(low, high)`, whose bounds must be ascending values of the type."""
    for bound in low, high:
        check_number(bound.value, expected_type, bound.span)
    if float(low.value) >= float(high.value):
        raise InputError("this interval is empty", span, "put the lower bound first")
    return Uniform(expected_type, float(low.value), float(high.value))


def _list_range_values(literal: tree.RangeLiteral) -> list[Fraction]:
    """Return the values of `literal`, whose steps must end exactly at its upper bound."""
    first, last, step = check_range(literal)
    step_count, remainder = divmod(last - first, step)
    if remainder:
        hint = "add `by` and a step that divides the range"
        raise InputError(f"steps of {step} from {first} miss {last}", literal.span, hint)
    if step_count >= MAX_RANGE_VALUES:
        message = f"this range has more than {MAX_RANGE_VALUES:,} values"
        raise InputError(message, literal.span, "try uniform(low, high)")
    return [first + index * step for index in range(step_count + 1)]
