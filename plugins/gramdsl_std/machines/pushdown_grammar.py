"""This module converts a pushdown automaton to a context-free grammar, by the triple construction."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from gramdsl.api import InputError
from gramdsl.formalisms.grammars.description_length import canonicalize_table
from gramdsl.formalisms.grammars.edits import inline_short_rules
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import remove_useless_rules
from gramdsl.formalisms.search import String

MAX_RULES = 200_000
# These are not valid names, so they cannot collide with a user's.
CLEANUP_STATE = "…"
BOTTOM_MARKER = "⊥"

# This maps (state, input, top of stack) to a list of (next state, pushed symbols).
type Transitions = dict[tuple[str, String, str], list[tuple[str, String]]]
# This is a nonterminal (source, symbols, end). It derives the inputs that pop the symbols between the states.
type Triple = tuple[str, String, str]


class _TripleExpander:
    """This class generates the rules of a `Triple`."""

    def __init__(self, transitions: Transitions, alphabet: tuple[str, ...]) -> None:
        symbol_indices = {symbol: index for index, symbol in enumerate(alphabet)}
        self.target_states = list(dict.fromkeys(target for row in transitions.values() for target, _ in row))
        self._transitions = defaultdict[tuple[str, str], list[tuple[Body, str, String]]](list)
        for (source, consumed, top), row in transitions.items():
            terminals = tuple(symbol_indices[symbol] for symbol in consumed)
            self._transitions[source, top] += [(terminals, target, pushed) for target, pushed in row]

    def expand_triple(self, source: str, stack: String, end: str) -> Iterator[tuple[Body, list[Triple]]]:
        """Yield the terminals and nonterminals of each rule for popping `stack` from `source` to `end`."""
        if len(stack) > 1:
            for middle in self.target_states:
                yield (), [(source, stack[:1], middle), (middle, stack[1:], end)]
            return
        for terminals, target, pushed in self._transitions[source, stack[0]]:
            if pushed:
                yield terminals, [(target, pushed, end)]
            elif target == end:
                yield terminals, []


def build_grammar(
    name: str,
    alphabet: tuple[str, ...],
    transitions: Transitions,
    start: tuple[str, str],
    final_states: tuple[str, ...],
) -> Pcfg:
    """Return a grammar for the automaton `name`, which accepts by empty stack if `final_states` is empty."""
    start_state, start_symbol = start
    worklist: list[Triple]
    if final_states:
        expander = _TripleExpander(
            _add_cleanup_transitions(transitions, start_symbol, final_states), alphabet
        )
        worklist = [(start_state, (start_symbol, BOTTOM_MARKER), CLEANUP_STATE)]
    else:
        expander = _TripleExpander(transitions, alphabet)
        worklist = [(start_state, (start_symbol,), end) for end in expander.target_states]

    table: RuleTable = {"S": {(repr(triple),): 1.0 for triple in worklist}}
    rule_count = 0
    for triple in worklist:
        if repr(triple) in table:
            continue
        rules = list(expander.expand_triple(*triple))
        table[repr(triple)] = {(*terminals, *map(repr, children)): 1.0 for terminals, children in rules}
        worklist.extend(child for _, children in rules for child in children)
        rule_count += len(rules)
        if rule_count > MAX_RULES:
            raise InputError(f"the grammar of `{name}` would have more than {MAX_RULES:,} rules")
    return Pcfg.of(
        alphabet, canonicalize_table(inline_short_rules(remove_useless_rules(table))), is_weighted=False
    ).normalize_weights()


def _add_cleanup_transitions(
    transitions: Transitions, start_symbol: str, final_states: tuple[str, ...]
) -> Transitions:
    """Return a copy of `transitions` in which each of `final_states` can empty the stack."""
    pushed_symbols = (symbol for row in transitions.values() for _, pushed in row for symbol in pushed)
    stack_symbols = dict.fromkeys([BOTTOM_MARKER, start_symbol, *pushed_symbols])
    extended = dict(transitions)
    for state, top in itertools.product([*final_states, CLEANUP_STATE], stack_symbols):
        extended[state, (), top] = [*extended.get((state, (), top), ()), (CLEANUP_STATE, ())]
    return extended
