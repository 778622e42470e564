"""This module defines type-checked expressions, which are the bodies of programs and templates of rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gramdsl.errors import Span
from gramdsl.runtime.primitives import Conditional, Primitive
from gramdsl.runtime.values import ValueType

FACTOR = "Factor"  # the built-in nonterminal that derives a factor's index


@dataclass(frozen=True)
class Constant:
    """A constant is a literal value. A `Str` is a tuple of symbols, and a `Char` is a tuple of one."""

    type: ValueType
    value: bool | int | float | tuple[str, ...]
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Parameter:
    """A parameter refers to the argument at `index` of the enclosing factor."""

    index: int
    name: str


@dataclass(frozen=True)
class Hole:
    """A hole is a position in a template that a derivation from `nonterminal` fills."""

    nonterminal: str


@dataclass(frozen=True)
class EachSymbol:
    """This template expands to one rule for each symbol, when the alphabet is available."""

    type: ValueType


@dataclass(frozen=True)
class Uniform:
    """This template is a real constant that is sampled from `low..high` at each use of the rule."""

    type: ValueType
    low: float
    high: float


@dataclass(frozen=True)
class FactorCall:
    """This operator calls the factor whose index is its first argument. It prints as `prefix` and index."""

    name: str
    prefix: str


@dataclass(frozen=True)
class Field:
    """This operator reads a row's column as `type`. With a second argument, it tests for that label."""

    name: str  # of the column
    type: ValueType


@dataclass(frozen=True)
class Features:
    """This template expands to a test for each label of `column_name`, once the table is read."""

    row: Parameter
    column_name: str | None  # None for every column


CALL = FactorCall("call", "F")
MEMO = FactorCall("memo", "Fm")

type Operator = Primitive | Conditional | FactorCall | Field


@dataclass(frozen=True)
class Application:
    """An application applies an operator to argument expressions."""

    operator: Operator
    arguments: tuple[Expression, ...]


Expression = Constant | Parameter | Hole | EachSymbol | Features | Uniform | Application


def iterate_subexpressions(expression: Expression) -> Iterator[Expression]:
    """Yield `expression` and all its descendants, in prefix order."""
    stack = [expression]
    while stack:
        subexpression = stack.pop()
        yield subexpression
        if isinstance(subexpression, Application):
            stack.extend(reversed(subexpression.arguments))


def iterate_operators(expressions: Iterable[Expression]) -> Iterator[Operator]:
    """Yield the operator of every application in `expressions`, in prefix order."""
    for expression in expressions:
        for subexpression in iterate_subexpressions(expression):
            if isinstance(subexpression, Application):
                yield subexpression.operator


def list_holes(template: Expression) -> list[str]:
    """Return the nonterminal of each hole in `template`, from left to right."""
    return [node.nonterminal for node in iterate_subexpressions(template) if isinstance(node, Hole)]


def collect_fields(expressions: Iterable[Expression]) -> list[Field]:
    """Return the distinct fields that `expressions` read, in order of first occurrence."""
    operators = iterate_operators(expressions)
    return list(dict.fromkeys(operator for operator in operators if isinstance(operator, Field)))
