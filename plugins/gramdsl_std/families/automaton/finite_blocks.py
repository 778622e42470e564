"""This module defines the blocks `dfa Name { ... }` and `nfa Name { ... }`, which are automata."""

from gramdsl.api import BlockType, InputError, Span
from gramdsl.formalisms.notation.reading import parse_clauses
from gramdsl_std.families.automaton.block import AUTOMATON

NFA_HINT = "declare the block as an `nfa`"


def _parse_dfa(name: str, body: Span) -> object:
    """Parse `body` as an automaton, and raise `InputError` unless it is deterministic."""
    automaton = AUTOMATON.check(name, body)
    arc_keys = set()
    for clause in parse_clauses(body):
        state = clause.left[0].text
        label = clause.right[0]
        if not label.is_symbol and not label.is_word("stop"):
            raise InputError("a dfa must have no silent arcs", clause.span, NFA_HINT)
        arc_key = state, label.text, label.is_symbol
        if arc_key in arc_keys:
            raise InputError(f"`{state}` already has an arc for this symbol", clause.span, NFA_HINT)
        arc_keys.add(arc_key)
    return automaton


DFA_BLOCK = BlockType("dfa", _parse_dfa)
NFA_BLOCK = BlockType("nfa", AUTOMATON.check)
