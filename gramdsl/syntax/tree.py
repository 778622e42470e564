"""This module defines the syntax tree of a spec. Every value records its span in the source."""

from dataclasses import dataclass
from fractions import Fraction

from gramdsl.errors import Span


@dataclass(frozen=True)
class Name:
    """This node is an identifier."""

    span: Span
    text: str


@dataclass(frozen=True)
class NumberLiteral:
    """This node is an integer, a decimal or a fraction."""

    span: Span
    value: Fraction


@dataclass(frozen=True)
class SymbolLiteral:
    """This node is one symbol in single quotes."""

    span: Span
    text: str


@dataclass(frozen=True)
class TextLiteral:
    """This node is text in double quotes. In a rule or a program, it may have several adjacent `parts`."""

    span: Span
    parts: tuple[str, ...]


@dataclass(frozen=True)
class RangeLiteral:
    """This node is `first..last by step`, which includes both bounds."""

    span: Span
    first: NumberLiteral
    last: NumberLiteral
    step: NumberLiteral | None


@dataclass(frozen=True)
class ListLiteral:
    """This node is `[item, ...]`."""

    span: Span
    items: tuple[Value, ...]
    depth: int  # of nesting, as in the other compound nodes


@dataclass(frozen=True)
class KeywordArgument:
    """This node is `name: value` in a call."""

    name: Name
    value: Value


@dataclass(frozen=True)
class CallExpression:
    """This node is `name(argument, ..., keyword: value, ...)`."""

    span: Span
    name: Name
    arguments: tuple[Value, ...]
    keywords: tuple[KeywordArgument, ...]
    depth: int


@dataclass(frozen=True)
class FieldAccess:
    """This node is `record.column`, or the test `record.column == label`."""

    span: Span
    record: Name
    column: str
    label: Value | None
    depth: int


type Value = (
    Name
    | NumberLiteral
    | SymbolLiteral
    | TextLiteral
    | RangeLiteral
    | ListLiteral
    | CallExpression
    | FieldAccess
)


@dataclass(frozen=True)
class Alternative:
    """This node is one right-hand side of a production: `template [weight, propose: proposal_weight]`."""

    template: Value
    weight: NumberLiteral | None
    proposal_weight: NumberLiteral | None


@dataclass(frozen=True)
class ProductionClause:
    """This node is `name: type -> alternative | ...` in a `hypotheses` block."""

    name: Name
    type: Name | None
    alternatives: tuple[Alternative, ...]


@dataclass(frozen=True)
class UseStatement:
    """This node is `use name, ...`."""

    names: tuple[Name, ...]


@dataclass(frozen=True)
class ImportStatement:
    """This node is `import "file"`, or `import name` for a shipped spec."""

    target: TextLiteral | Name


@dataclass(frozen=True)
class HypothesesBlock:
    """This node is `hypotheses name(parameter: type, ...) -> start { productions }`."""

    span: Span
    name: Name
    parameters: tuple[tuple[Name, Name], ...]
    start: Name
    productions: tuple[ProductionClause, ...]


@dataclass(frozen=True)
class DataStatement:
    """This node is `data name = source then step ... over alphabet`."""

    name: Name
    source: Value
    steps: tuple[Value, ...]
    alphabet: Value | None


@dataclass(frozen=True)
class ModelStatement:
    """This node is `model name = family on dataset, ...`."""

    name: Name
    family: Value
    datasets: tuple[Name, ...]


@dataclass(frozen=True)
class CompareStatement:
    """This node is `compare model, ... on dataset, ...`."""

    models: tuple[Name, ...]
    datasets: tuple[Name, ...]


@dataclass(frozen=True)
class PluginBlock:
    """This node is `keyword name { body }`. The plugin that registered `keyword` parses `body`."""

    keyword: Name
    name: Name
    body: Span


type Statement = (
    UseStatement
    | ImportStatement
    | HypothesesBlock
    | DataStatement
    | ModelStatement
    | CompareStatement
    | PluginBlock
)


@dataclass(frozen=True)
class FactorDefinition:
    """This node is `name(parameter, ...) = body` in the text of a program."""

    name: Name
    parameters: tuple[Name, ...]
    body: Value
