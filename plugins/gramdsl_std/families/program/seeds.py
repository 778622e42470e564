"""This module builds programs from the grammars and automata that other families find."""

import functools
from collections.abc import Iterator, Sequence

from gramdsl.api import INT, STR, Hypotheses, InputError, Model, Signature, Source
from gramdsl.compiler.expressions import CALL, Application, Constant, Expression
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.extension.capabilities import ConvertsToAutomaton, ConvertsToGrammar
from gramdsl.formalisms.grammars.automaton_conversion import convert_automaton_to_grammar
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import is_empty, remove_useless_rules
from gramdsl.runtime.values import PROB
from gramdsl_std.primitives.chance import random_choices
from gramdsl_std.primitives.logic import logic
from gramdsl_std.primitives.strings import strings

MAX_RULES = 200
MAX_RULES_BEFORE_PRUNING = 4 * MAX_RULES
PRUNING_THRESHOLDS = 0, 0.01, 0.04  # rules below these probabilities may be noise, so each cut is tried
MAX_FLIP_PROBABILITY = 0.999
EMPTY_STRING = Constant(STR, ())


def convert_to_programs(model: Model, signature: Signature) -> Iterator[CheckedProgram]:
    """Yield `model` as a program, with and without its rare rules, if it converts to a small grammar."""
    grammar = _convert_to_small_grammar(model)
    if not grammar:
        return
    for threshold in PRUNING_THRESHOLDS:
        table = remove_useless_rules(grammar.build_table(threshold))
        if not is_empty(table) and sum(map(len, table.values())) <= MAX_RULES:
            yield _build_program(table, grammar.alphabet, signature)


def is_writable(program: CheckedProgram, hypotheses: Hypotheses) -> bool:
    """Return whether a stored run could parse `program`, given the primitives of `hypotheses`."""
    try:
        CheckedProgram.from_source(Source("a seed", program.text), hypotheses)
    except InputError:
        return False
    return True


def build_choice(alternatives: Sequence[tuple[Expression, float]]) -> Expression:
    """Return nested flips that choose among `alternatives` in proportion to their weights."""
    expression, total_weight = alternatives[-1]
    for alternative, weight in reversed(alternatives[:-1]):
        total_weight += weight
        probability = float(f"{min(weight / total_weight, MAX_FLIP_PROBABILITY):.3g}")
        condition = Application(random_choices["flip"], (Constant(PROB, probability),))
        expression = Application(logic.members[0], (condition, alternative, expression))
    return expression


def _convert_to_small_grammar(model: Model) -> Pcfg | None:
    if isinstance(model, ConvertsToGrammar):
        grammar = model.convert_to_grammar()
        return grammar if grammar and len(grammar.weights) <= MAX_RULES_BEFORE_PRUNING else None
    if isinstance(model, ConvertsToAutomaton):
        automaton = model.convert_to_automaton()
        return (
            convert_automaton_to_grammar(automaton)
            if len(automaton.weights) <= MAX_RULES_BEFORE_PRUNING
            else None
        )
    return None


def _build_program(table: RuleTable, alphabet: tuple[str, ...], signature: Signature) -> CheckedProgram:
    """Convert `table` to a program. A nonterminal becomes a factor unless it is used only once."""
    start = next(iter(table))
    uses = [part for rules in table.values() for body in rules for part in body]
    factors = [name for name in reversed(table) if uses.count(name) > 1 or name == start]
    empty_arguments = (EMPTY_STRING,) * len(signature.parameters)

    def build_part(part: str | int) -> Expression:
        if isinstance(part, int):
            return Constant(STR, (alphabet[part],))
        if part in factors:
            return Application(CALL, (Constant(INT, factors.index(part)), *empty_arguments))
        return build_nonterminal(part)

    def build_body(body: Body) -> Expression:
        parts = [build_part(part) for part in reversed(body)] or [EMPTY_STRING]
        return functools.reduce(lambda suffix, part: Application(strings["append"], (part, suffix)), parts)

    def build_nonterminal(name: str) -> Expression:
        return build_choice([(build_body(body), weight) for body, weight in table[name].items()])

    return CheckedProgram(signature, tuple(map(build_nonterminal, factors)))
