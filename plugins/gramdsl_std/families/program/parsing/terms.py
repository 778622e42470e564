"""This module translates a program into the terms that the parser reads."""

from dataclasses import dataclass
from decimal import Decimal

from gramdsl.api import CHAR, STR, Limits
from gramdsl.compiler.expressions import (
    CALL,
    Application,
    Constant,
    Expression,
    FactorCall,
    Parameter,
    iterate_subexpressions,
)
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.runtime.primitives import Primitive
from gramdsl_std.families.program.enumeration import Enumeration
from gramdsl_std.families.program.parsing.patterns import ONE
from gramdsl_std.primitives.chance import random_choices
from gramdsl_std.primitives.logic import logic
from gramdsl_std.primitives.strings import strings

IF = logic.members[0]
CONCATENATING_PRIMITIVES = strings["append"], strings["pair"], strings["insert"]
ANY_LENGTH = range(2**62)
CLOSED_EXPRESSION_LIMITS = Limits(steps=70_000, outputs=70_000, log_probability=-700, set_size=70_000)


@dataclass(frozen=True, eq=False)
class Literals:
    """A finite distribution over strings."""

    probabilities: dict[str, Decimal]
    lengths: range


@dataclass(frozen=True, eq=False)
class Argument:
    """The parameter at `index` of the enclosing factor."""

    index: int
    lengths: range = ANY_LENGTH


@dataclass(frozen=True, eq=False)
class Concatenation:
    """`second` after `first`, or in the middle of it if `is_insertion`."""

    first: Term
    second: Term
    is_insertion: bool
    lengths: range


@dataclass(frozen=True, eq=False)
class Choice:
    """A random choice among `branches`, each with its probability."""

    branches: tuple[tuple[Decimal, Term], ...]
    lengths: range


@dataclass(frozen=True, eq=False)
class Call:
    """A call of the factor with index `factor`."""

    factor: int
    arguments: tuple[Term, ...]
    lengths: range


type Term = Literals | Argument | Concatenation | Choice | Call  # `lengths` holds those of all its outputs


class _NotParsableError(Exception):
    """The program inspects a string, discards part of one, or memoises a call."""


def translate_program(program: CheckedProgram, alphabet: tuple[str, ...]) -> dict[int, Term] | None:
    """Return the body of each reachable factor by its index, or None if the program cannot be parsed."""
    if not program.signature.has_only_strings:
        return None
    translator = _Translator(program, alphabet)
    try:
        translator.translate_factor(len(program.bodies) - 1)
    except _NotParsableError:
        return None
    return translator.bodies


class _Translator:
    """Translates the factors that are reachable from a given one. A symbol becomes one character."""

    def __init__(self, program: CheckedProgram, alphabet: tuple[str, ...]) -> None:
        self.program = program
        self.alphabet = alphabet
        self.characters = {symbol: chr(index) for index, symbol in enumerate(alphabet)}
        self.bodies: dict[int, Term] = {}
        self.visited_factors: set[int] = set()

    def translate_factor(self, factor: int) -> range:
        """Add the body of `factor` to `bodies`, and return the possible lengths of its outputs."""
        if factor not in self.visited_factors:
            self.visited_factors.add(factor)
            self.bodies[factor] = self._translate(self.program.bodies[factor])
        return self.bodies[factor].lengths if factor in self.bodies else ANY_LENGTH

    def _translate(self, expression: Expression) -> Term:
        """Return the term for `expression`, or raise `_NotParsableError`."""
        match expression:
            case Constant(value=tuple() as symbols):
                return self._create_literals({symbols: 1.0})
            case Parameter(index):
                return Argument(index)
            case Application(operator, (Constant(value=int() as factor), *arguments)) if operator == CALL:
                return Call(factor, tuple(map(self._translate, arguments)), self.translate_factor(factor))
            case Application(operator, (condition, if_true, if_false)) if operator == IF:
                probabilities = self._enumerate_condition(condition)
                branches = zip(probabilities, (if_true, if_false), strict=True)
                return _create_choice(
                    [(weight, self._translate(body)) for weight, body in branches if weight]
                )
            case Application(operator, (first, second)) if operator in CONCATENATING_PRIMITIVES:
                is_insertion = operator == strings["insert"]
                return _create_concatenation(self._translate(first), self._translate(second), is_insertion)
        return self._create_literals(self._enumerate_closed_expression(expression))

    def _create_literals(self, probabilities: dict[tuple[str, ...], float]) -> Literals:
        encoded = {
            "".join(self.characters[symbol] for symbol in symbols): Decimal(probability)
            for symbols, probability in probabilities.items()
        }
        lengths = list(map(len, encoded))
        return Literals(encoded, range(min(lengths), max(lengths) + 1))

    def _enumerate_condition(self, condition: Expression) -> tuple[Decimal, Decimal]:
        """Return the probabilities that `condition` is true and false."""
        match condition:
            case Application(operator, (Constant(value=float() as probability),)) if (
                operator == random_choices["flip"]
            ):
                return Decimal(probability), ONE - Decimal(probability)
        marker = self.alphabet[:1]
        if not marker:
            raise _NotParsableError
        indicator = Application(IF, (condition, Constant(STR, marker), Constant(STR, ())))
        outputs = self._enumerate_closed_expression(indicator)
        return Decimal(outputs.get(marker, 0)), Decimal(outputs.get((), 0))

    def _enumerate_closed_expression(self, expression: Expression) -> dict[tuple[str, ...], float]:
        """Run an expression that has no parameter and no call, and return its whole distribution."""
        for part in iterate_subexpressions(expression):
            is_call = isinstance(part, Application) and isinstance(part.operator, FactorCall)
            if is_call or isinstance(part, Parameter):
                raise _NotParsableError
        program = CheckedProgram(self.program.signature, (_convert_to_string(expression),))
        enumeration = Enumeration(program, self.alphabet, CLOSED_EXPRESSION_LIMITS)
        if not enumeration.is_complete:
            raise _NotParsableError
        return enumeration.list_outputs()


def _convert_to_string(expression: Expression) -> Expression:
    """Wrap a primitive that returns a Char, since a factor returns a Str."""
    match expression:
        case Application(Primitive(result=result)) if result == CHAR:
            return Application(strings["pair"], (Constant(STR, ()), expression))
    return expression


def _create_choice(branches: list[tuple[Decimal, Term]]) -> Choice:
    """Create a choice among `branches`, with nested choices flattened."""
    flattened: list[tuple[Decimal, Term]] = []
    for weight, term in branches:
        nested = term.branches if isinstance(term, Choice) else [(ONE, term)]
        flattened.extend((weight * nested_weight, nested_term) for nested_weight, nested_term in nested)
    start = min(term.lengths.start for _, term in branches)
    return Choice(tuple(flattened), range(start, max(term.lengths.stop for _, term in branches)))


def _create_concatenation(first: Term, second: Term, is_insertion: bool) -> Concatenation:
    stop = min(first.lengths.stop + second.lengths.stop - 1, ANY_LENGTH.stop)
    return Concatenation(first, second, is_insertion, range(first.lengths.start + second.lengths.start, stop))
