"""This module prints expressions as the text of a program, or as trees for a report."""

import re
from fractions import Fraction

from gramdsl.compiler.expressions import Application, Constant, Expression, FactorCall, Field, Hole, Parameter
from gramdsl.extension.figures import Tree
from gramdsl.runtime.values import BOOL, CHAR, STR
from gramdsl.syntax.quoting import quote

LINE_WIDTH = 76
MAX_PRINTED_DENOMINATOR = 1000
MAX_PRINTED_INTEGER = 2**63  # exclusive; larger floats are printed with an exponent


def format_expression(expression: Expression) -> str:
    """Format `expression` on one line, in the syntax of a program."""
    head, arguments = _split_head(expression)
    return f"{head}({', '.join(map(format_expression, arguments))})" if arguments else head


def format_indented_expression(expression: Expression, start_column: int) -> str:
    """Format `expression` from `start_column`, with one argument a line where it exceeds `LINE_WIDTH`."""
    head, arguments = _split_head(expression)
    single_line = format_expression(expression)
    if not arguments or start_column + len(single_line) <= LINE_WIDTH:
        return single_line
    argument_column = start_column + len(head) + 1
    lines = [format_indented_expression(argument, argument_column) for argument in arguments]
    separator = ",\n" + " " * argument_column
    return f"{head}({separator.join(lines)})"


def convert_to_tree(expression: Expression) -> Tree:
    """Convert `expression` to a tree that a report can draw."""
    head, arguments = _split_head(expression)
    return Tree(head, tuple(map(convert_to_tree, arguments)))


def _format_float(number: float) -> str:
    """Format `number` as an integer or a small fraction if that is exact, and otherwise as a decimal."""
    fraction = Fraction(number).limit_denominator(MAX_PRINTED_DENOMINATOR)
    if float(fraction) == number and abs(number) < MAX_PRINTED_INTEGER:
        return str(fraction)
    return repr(number)


def _split_head(expression: Expression) -> tuple[str, tuple[Expression, ...]]:
    """Return the text of the root of `expression`, and the arguments to print in parentheses after it."""
    match expression:
        case Application(FactorCall(prefix=prefix), (Constant(value=index), *arguments)):
            return f"{prefix}{index}" + ("" if arguments else "()"), tuple(arguments)
        case Application(Field(name=column), (row, *labels)):
            column_text = column if re.fullmatch(r"[^\W\d]\w*", column) else quote(column)
            field_text = f"{format_expression(row)}.{column_text}"
            return " == ".join([field_text, *map(format_expression, labels)]), ()
        case Application(operator, arguments):
            return operator.name, arguments
        case Constant(value_type, tuple() as symbols) if value_type in (STR, CHAR):
            mark = "'" if value_type == CHAR else '"'
            return " ".join(quote(symbol, mark) for symbol in symbols or [""]), ()
        case Constant(value_type, bool() | int() as value):
            return str(value).lower() if value_type == BOOL else str(value), ()
        case Constant(value=float() as number):
            return _format_float(number), ()
        case Parameter(name=name) | Hole(name):
            return name, ()
    raise ValueError(f"{expression} is not part of a program")
