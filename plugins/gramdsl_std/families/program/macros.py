"""This module converts a program that only chooses, concatenates and calls to a context-free grammar.

Such a program is a macro grammar (Fischer 1968). It is context-free if its arguments take finitely many
values. In a string here, the symbol with index n is the character with code n.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gramdsl.compiler.expressions import CALL, Application, Constant, Expression, Parameter
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl_std.primitives.chance import random_choices
from gramdsl_std.primitives.logic import logic
from gramdsl_std.primitives.sets import sets
from gramdsl_std.primitives.strings import strings

MAX_NONTERMINALS = 300
MAX_ARGUMENT_LENGTH = 300  # summed over the arguments of one call
MAX_VALUES = 500  # of one argument
MAX_COMBINATIONS = 20 * MAX_VALUES  # of the values of several terms
IF = logic.members[0]
FLIP = random_choices["flip"]
ANY_SYMBOL = Application(random_choices["sample"], (Application(sets["alphabet"], ()),))


@dataclass(frozen=True, eq=False)
class MacroConcatenation:
    parts: tuple[MacroTerm, ...]


@dataclass(frozen=True, eq=False)
class MacroChoice:
    branches: tuple[tuple[float, MacroTerm], ...]  # each with its probability


@dataclass(frozen=True, eq=False)
class MacroCall:
    factor_index: int
    arguments: tuple[MacroTerm, ...]


type MacroTerm = str | int | MacroConcatenation | MacroChoice | MacroCall  # an int is a parameter's index
type Arguments = tuple[str, ...]


class _NotConvertibleError(Exception):
    """The program is not a macro grammar, or its context-free grammar exceeds a size limit."""


def convert_program_to_grammar(program: CheckedProgram, alphabet: tuple[str, ...]) -> Pcfg | None:
    """Return a grammar over `alphabet` with the distribution of `program`, or None if none is found."""
    if not program.signature.has_only_strings:
        return None
    start = MacroCall(len(program.bodies) - 1, ("",) * len(program.signature.parameters))
    try:
        bodies = [_translate_expression(body, alphabet) for body in program.bodies]
        return Pcfg.of(alphabet, _MacroExpander(bodies).build_table(start))
    except _NotConvertibleError:
        return None


class _MacroExpander:
    """Creates a nonterminal for each choice or call in `bodies`, and each value of the arguments."""

    def __init__(self, bodies: Sequence[MacroTerm]) -> None:
        self._bodies = bodies
        self._names: dict[tuple[MacroTerm, Arguments], str] = {}
        self._worklist: list[tuple[MacroTerm, Arguments]] = []

    def build_table(self, start: MacroCall) -> RuleTable:
        """Return the rules of every nonterminal that is reachable from `start`."""
        table: RuleTable = {}
        self._build_body(start, ())
        for term, arguments in self._worklist:  # `_build_body` appends to it
            if len(self._names) > MAX_NONTERMINALS or sum(map(len, arguments)) > MAX_ARGUMENT_LENGTH:
                raise _NotConvertibleError
            rules = defaultdict[Body, float](float)
            for probability, child, child_arguments in self._expand_term(term, arguments, len(self._bodies)):
                rules[self._build_body(child, child_arguments)] += probability
            table[self._names[term, arguments]] = rules
        return table

    def _build_body(self, term: MacroTerm, arguments: Arguments) -> Body:
        """Return `term` as the body of a rule, and add its new nonterminals to the worklist."""
        if isinstance(term, str):
            return tuple(map(ord, term))
        if isinstance(term, int):
            return tuple(map(ord, arguments[term]))
        if isinstance(term, MacroConcatenation):
            return tuple(symbol for part in term.parts for symbol in self._build_body(part, arguments))
        if (term, arguments) not in self._names:
            self._names[term, arguments] = f"N{len(self._names)}"
            self._worklist.append((term, arguments))
        return (self._names[term, arguments],)

    def _expand_term(
        self, term: MacroTerm, arguments: Arguments, max_depth: int
    ) -> list[tuple[float, MacroTerm, Arguments]]:
        """Return the alternatives of the choice or call `term`: a probability, a term and its arguments."""
        if isinstance(term, MacroChoice):
            return [(probability, branch, arguments) for probability, branch in term.branches]
        assert isinstance(term, MacroCall)
        body = self._bodies[term.factor_index]
        combinations = self._enumerate_jointly(term.arguments, arguments, max_depth)
        return [(probability, body, values) for values, probability in combinations]

    def _enumerate_values(self, term: MacroTerm, arguments: Arguments, max_depth: int) -> dict[str, float]:
        """Return the distribution of `term`, which may nest at most `max_depth` calls."""
        if isinstance(term, str):
            return {term: 1.0}
        if isinstance(term, int):
            return {arguments[term]: 1.0}
        distribution = defaultdict[str, float](float)
        if isinstance(term, MacroConcatenation):
            for values, probability in self._enumerate_jointly(term.parts, arguments, max_depth):
                distribution["".join(values)] += probability
        else:
            child_depth = max_depth - 1 if isinstance(term, MacroCall) else max_depth
            if child_depth < 0:
                raise _NotConvertibleError
            for weight, child, child_arguments in self._expand_term(term, arguments, max_depth):
                for value, probability in self._enumerate_values(child, child_arguments, child_depth).items():
                    distribution[value] += weight * probability
        if len(distribution) > MAX_VALUES:
            raise _NotConvertibleError
        return distribution

    def _enumerate_jointly(
        self, terms: Sequence[MacroTerm], arguments: Arguments, max_depth: int
    ) -> list[tuple[Arguments, float]]:
        """Return each combination of the values of the independent `terms`, with its probability."""
        distributions = [self._enumerate_values(term, arguments, max_depth) for term in terms]
        if math.prod(map(len, distributions)) > MAX_COMBINATIONS:
            raise _NotConvertibleError
        return [
            (values, math.prod(map(dict.__getitem__, distributions, values, strict=True)))
            for values in itertools.product(*distributions)
        ]


def _translate_expression(expression: Expression, alphabet: tuple[str, ...]) -> MacroTerm:
    """Return the term for `expression`, with nested concatenations and choices flattened."""
    match expression:
        case Constant(value=tuple() as symbols):
            return "".join(chr(alphabet.index(symbol)) for symbol in symbols)
        case Parameter(index):
            return index
        case Application(operator, operands) if operator in (strings["append"], strings["pair"]):
            parts: list[MacroTerm] = []
            for operand in operands:
                term = _translate_expression(operand, alphabet)
                parts.extend(term.parts if isinstance(term, MacroConcatenation) else [term])
            return MacroConcatenation(tuple(parts))
        case Application(operator, (Application(test, (Constant(value=float() as weight),)), *operands)) if (
            operator == IF and test == FLIP
        ):
            terms = [_translate_expression(operand, alphabet) for operand in operands]
            return _flatten_choice(terms, (weight, 1 - weight))
        case _ if expression == ANY_SYMBOL:
            return MacroChoice(tuple((1 / len(alphabet), chr(code)) for code in range(len(alphabet))))
        case Application(operator, (Constant(value=int() as factor_index), *operands)) if operator == CALL:
            terms = [_translate_expression(operand, alphabet) for operand in operands]
            return MacroCall(factor_index, tuple(terms))
    raise _NotConvertibleError


def _flatten_choice(terms: Sequence[MacroTerm], weights: Sequence[float]) -> MacroChoice:
    """Return one choice among `terms` and their own branches, omitting those with weight 0."""
    branches: list[tuple[float, MacroTerm]] = []
    for term, weight in zip(terms, weights, strict=True):
        if weight:
            nested = term.branches if isinstance(term, MacroChoice) else [(1.0, term)]
            branches.extend((weight * probability, branch) for probability, branch in nested)
    return MacroChoice(tuple(branches))
