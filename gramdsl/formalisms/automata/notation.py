"""Parsing of the rules of a finite-state block."""

from collections import defaultdict

import numpy as np

from gramdsl.errors import ErrorCollector, InputError, Span, suggest_name
from gramdsl.formalisms.automata.automaton import SILENT, Automaton
from gramdsl.formalisms.notation.reading import (
    Clause,
    RuleItem,
    normalize_weights,
    parse_clauses,
    reject_duplicates,
)


def group_by_state(clauses: list[Clause], *, emissions: bool = False) -> dict[str, list[Clause]]:
    """Group the transition clauses, or with `emissions` the `emits` clauses, by the state on their left."""
    clauses_by_state = defaultdict(list)
    for clause in clauses:
        if len(clause.left) != 1 or clause.left[0].is_symbol or clause.left[0].text == "stop":
            span = clause.left[0].span if clause.left else clause.span
            raise InputError("expected one state's name before the arrow", span)
        if (clause.arrow == "emits") == emissions:
            clauses_by_state[clause.left[0].text].append(clause)
    return dict(clauses_by_state)


def get_state_index(item: RuleItem, state_indices: dict[str, int]) -> int:
    """Return the index of the state that `item` names, or raise `InputError` at `item`."""
    if item.text not in state_indices:
        hint = suggest_name(item.text, [*state_indices, "stop"])
        raise InputError(f"the state `{item.text}` has no rule", item.span, hint)
    return state_indices[item.text]


def parse_automaton(body: Span) -> Automaton:
    """Parse the `body` of an `automaton` block."""
    clauses = parse_clauses(body)
    reject_duplicates(clauses)
    clauses_by_state = group_by_state(clauses)
    if emission := next((clause for clause in clauses if clause.arrow == "emits"), None):
        hint = 'write `"a" State` after an arrow, or make this an `hmm` block'
        raise InputError("an automaton's symbols are on its arcs", emission.span, hint)

    names = tuple(sorted(clauses_by_state, key=lambda name: name != "start"))
    alphabet = tuple(sorted({item.text for clause in clauses for item in clause.right if item.is_symbol}))
    state_indices = {name: index for index, name in enumerate(names)}
    symbol_indices = {symbol: index for index, symbol in enumerate(alphabet)}
    arcs = []
    weights = []
    stops = np.zeros(len(names))
    errors = ErrorCollector()
    for state, alternatives in clauses_by_state.items():
        for clause, probability in zip(alternatives, normalize_weights(alternatives), strict=True):
            with errors:
                match clause.right:
                    case [RuleItem("stop", False)]:
                        stops[state_indices[state]] = probability
                    case [RuleItem(_, False) as target] | [RuleItem(_, True), RuleItem(_, False) as target]:
                        symbol = symbol_indices[clause.right[0].text] if len(clause.right) == 2 else SILENT
                        arcs.append((state_indices[state], symbol, get_state_index(target, state_indices)))
                        weights.append(probability)
                    case _:
                        hint = 'write `"a" State`, `State` for a silent arc, or `stop`'
                        raise InputError("this is not an arc", clause.span, hint)
    errors.raise_if_any()

    nonzero = np.flatnonzero(weights)
    sources, symbols, targets = np.array(arcs, np.int64).reshape(-1, 3)[nonzero].T
    return Automaton(alphabet, names, sources, symbols, targets, np.array(weights)[nonzero], stops)
