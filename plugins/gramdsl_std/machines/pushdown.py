"""This module defines the block `pushdown Name { State "in" Top -> Next Pushed ... }`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from gramdsl.api import BlockType, Dataset, InputError, Span
from gramdsl.errors import ErrorCollector, suggest_name
from gramdsl.extension.language import Language
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import remove_useless_rules
from gramdsl.formalisms.notation.reading import Clause, RuleItem
from gramdsl.formalisms.notation.writing import format_block, format_rule, format_rule_side
from gramdsl.formalisms.sampling import sample_grammar
from gramdsl.formalisms.search import (
    EMPTY_STACK,
    MAX_TRACE_SYMBOLS,
    BestFirstSearch,
    MembershipResult,
    StackPool,
    String,
    format_remaining_input,
)
from gramdsl.syntax.quoting import quote
from gramdsl_std.machines.clauses import (
    format_item,
    format_right_side,
    partition_clauses,
    read_unweighted_clauses,
)
from gramdsl_std.machines.pushdown_grammar import Transitions, build_grammar
from gramdsl_std.machines.recognizer import Recognizer

type Configuration = tuple[str, int, int]  # the state, the input position and the stack


@dataclass(frozen=True, eq=False)
class PushdownAutomaton(Recognizer):
    """This automaton pops one stack symbol in every transition, and may be non-deterministic."""

    name: str
    alphabet: tuple[str, ...]
    start: tuple[str, str]  # the initial state and the initial stack symbol
    final_states: tuple[str, ...]  # If there are none, it accepts by empty stack.
    transitions: Transitions

    @classmethod
    def from_grammar(cls, name: str, grammar: Pcfg) -> PushdownAutomaton:
        """Return a one-state automaton whose stack holds the rest of a leftmost derivation in `grammar`."""
        transitions: Transitions = {
            ("Q", (symbol,), quote(symbol)): [("Q", ())] for symbol in grammar.alphabet
        }
        for head, bodies in remove_useless_rules(grammar.build_table()).items():
            transitions["Q", (), head] = [
                ("Q", tuple(format_rule_side([part], grammar.alphabet) for part in body)) for body in bodies
            ]
        return cls(name, grammar.alphabet, ("Q", grammar.rules.names[0]), (), transitions)

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        """The block that declares this automaton."""
        rules = [f"start -> {' '.join(self.start)}", f"accept -> {' | '.join(self.final_states) or 'empty'}"]
        for (state, consumed, top), row in self.transitions.items():
            alternatives = [(" ".join([target, *pushed]), 1.0) for target, pushed in row]
            rules.append(format_rule(" ".join([state, *map(quote, consumed), top]), alternatives, None))
        return format_block("pushdown", self.name, rules)

    @cached_property
    def _grammar(self) -> Pcfg:
        return build_grammar(self.name, self.alphabet, self.transitions, self.start, self.final_states)

    def convert_to_grammar(self) -> Pcfg:
        return self._grammar

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[String]:
        return sample_grammar(self._grammar, count, generator)

    @override
    def classify_formalism(self) -> dict[str, Any]:
        is_deterministic = all(
            len(row) == 1 and not (consumed and (state, (), top) in self.transitions)
            for (state, consumed, top), row in self.transitions.items()
        )
        class_name = f"{'deterministic' if is_deterministic else 'non-deterministic'} pushdown automaton"
        acceptance = "final state" if self.final_states else "empty stack"
        return {
            "class": class_name,
            "type": 2,
            "notes": [f"It is a {class_name}, which accepts by {acceptance}."],
        }

    @override
    def run(self, string: String, steps: int) -> MembershipResult:
        stacks = StackPool()

        def generate_successors(configuration: Configuration) -> Iterator[Configuration]:
            state, position, stack = configuration
            top, popped_stack = stacks.cells[stack]
            for consumed in dict.fromkeys([(), string[position : position + 1]]):
                for target, pushed in self.transitions.get((state, consumed, top), ()):
                    yield target, position + len(consumed), stacks.push(popped_stack, *pushed)

        def is_accepting(configuration: Configuration) -> bool:
            state, position, stack = configuration
            if position < len(string):
                return False
            return state in self.final_states if self.final_states else stack == EMPTY_STACK

        def format_configuration(configuration: Configuration) -> str:
            state, position, stack = configuration
            stack_text = " ".join(stacks.list_symbols(stack, MAX_TRACE_SYMBOLS)) or "ε"
            return f"{state}  {format_remaining_input(string, position)}  stack: {stack_text}"

        start_state, start_symbol = self.start
        search = BestFirstSearch(
            (start_state, 0, stacks.push(EMPTY_STACK, start_symbol)), generate_successors
        )
        answer = search.decide_membership(is_accepting, format_configuration, steps)
        if answer.accepts is not None:
            return answer
        # The stack can grow without bound, but parsing with the equivalent grammar always terminates.
        log_parse_counts = self._grammar.compute_log_parse_counts(
            Dataset.of([string]).extend_alphabet(self.alphabet)
        )
        return replace(answer, accepts=bool(log_parse_counts[0] > -np.inf), trace=[])


def _parse_pushdown(name: str, body: Span) -> PushdownAutomaton:
    """Parse `body` as the pushdown automaton `name`."""
    clauses = read_unweighted_clauses(body, "pushdown automaton")
    start_clauses, accept_clauses, transition_clauses = partition_clauses(clauses)
    errors = ErrorCollector()
    transitions = _parse_transitions(transition_clauses, errors)
    states = {source for source, _, _ in transitions}
    states.update(target for row in transitions.values() for target, _ in row)
    final_states = _parse_final_states(accept_clauses, states, body, errors)
    start = [format_item(item) for item in start_clauses[0].right] if len(start_clauses) == 1 else []
    if len(start) != 2 or start[0] not in states:
        message = "expected one `start` rule, with a state and a stack symbol"
        errors.add(
            message, start_clauses[-1].span if start_clauses else body, "write `start -> State Bottom`"
        )
    errors.raise_if_any()

    start_state, start_symbol = start
    _validate_popped_symbols(transition_clauses, transitions, start_symbol)
    alphabet = tuple(sorted({symbol for _, consumed, _ in transitions for symbol in consumed}))
    return PushdownAutomaton(name, alphabet, (start_state, start_symbol), final_states, transitions)


def _parse_final_states(
    clauses: list[Clause], states: set[str], body: Span, errors: ErrorCollector
) -> tuple[str, ...]:
    """Return the `states` that the `accept` rules in `clauses` name: none for `accept -> empty`."""
    if not clauses:
        errors.add("the `accept` rule is missing", body, "add `accept -> empty`, or `accept -> State`")
    names = [format_right_side(clause) for clause in clauses]
    for name, clause in zip(names, clauses, strict=True):
        if name not in states and names != ["empty"]:
            message = f"`accept` takes states, or `empty` alone, got `{name}`"
            errors.add(message, clause.span, suggest_name(name, [*states, "empty"]))
    return tuple(name for name in names if name in states)


def _parse_transitions(clauses: list[Clause], errors: ErrorCollector) -> Transitions:
    """Return the transitions in `clauses`, and add each malformed clause to `errors`."""
    transitions: Transitions = defaultdict(list)
    for clause in clauses:
        match clause.left, clause.right:
            case (
                [RuleItem(state, False), top] | [RuleItem(state, False), RuleItem(_, True), top],
                [RuleItem(target, False), *pushed],
            ):
                consumed = tuple(item.text for item in clause.left[1:-1])
                transitions[state, consumed, format_item(top)].append(
                    (target, tuple(map(format_item, pushed)))
                )
            case _:
                hint = 'write `State "in" Top -> Next Pushed ...`. The input and pushed symbols are optional'
                errors.add("expected a transition of a pushdown automaton", clause.span, hint)
    return dict(transitions)


def _validate_popped_symbols(clauses: list[Clause], transitions: Transitions, start_symbol: str) -> None:
    """Raise `InputError` if one of `clauses` pops an input symbol that is never on the stack.

    In some textbooks `Q "a"` reads "a" and pops nothing. In this notation it pops "a" and reads nothing.
    """
    pushed_by_top = defaultdict[str, list[str]](list)
    for (_, _, top), row in transitions.items():
        pushed_by_top[top].extend(symbol for _, pushed in row for symbol in pushed)
    reachable_symbols = set(BestFirstSearch(start_symbol, pushed_by_top.__getitem__))
    for clause in clauses:
        item = clause.left[-1]
        if len(clause.left) == 2 and item.is_symbol and format_item(item) not in reachable_symbols:
            message = f"this transition would pop {format_item(item)}, which is never on the stack"
            raise InputError(message, item.span, 'every transition pops a symbol: write `State "in" Top`')


def _format_pushdown(language: Language) -> str:
    return PushdownAutomaton.from_grammar(language.name, language.grammar).text


PUSHDOWN = BlockType("pushdown", _parse_pushdown, write=_format_pushdown)
