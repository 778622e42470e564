"""The subset construction, and the minimal DFA of a language in a canonical form."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gramdsl.errors import InputError
from gramdsl.formalisms.automata.automaton import SILENT, Automaton, UnweightedArc


@dataclass(frozen=True)
class MinimalDfa:
    """A minimal DFA with states in breadth-first order, so that equal languages give equal objects."""

    arcs: tuple[UnweightedArc, ...]
    is_final: tuple[bool, ...]

    def convert_to_automaton(self, alphabet: tuple[str, ...]) -> Automaton:
        """Return the automaton over `alphabet` in which each state's choices are equally probable."""
        return Automaton.from_arcs(alphabet, self.arcs, self.is_final)


def build_minimal_dfa(
    arcs: Iterable[UnweightedArc], final_states: Collection[int], max_states: int
) -> MinimalDfa:
    """Determinize and minimize an automaton that starts in state 0 and has no dead states.

    Raise `InputError` if the subset construction needs more than `max_states`.
    """
    subsets, rows = construct_subsets(arcs, max_states)
    is_final = [not subset.isdisjoint(final_states) for subset in subsets]

    # Moore's algorithm. Subsets are in breadth-first order, so numbering by first occurrence is canonical.
    blocks = [0] * len(rows)
    previous_count = 0
    while previous_count < len(set(blocks)):
        previous_count = len(set(blocks))
        indices: dict[object, int] = {}
        signatures = [
            (final, tuple((symbol, blocks[target]) for symbol, target in row))
            for final, row in zip(is_final, rows, strict=True)
        ]
        blocks = [indices.setdefault(signature, len(indices)) for signature in signatures]

    merged_arcs = {
        (blocks[source], symbol, blocks[target]) for source, row in enumerate(rows) for symbol, target in row
    }
    return MinimalDfa(tuple(sorted(merged_arcs)), tuple(dict(zip(blocks, is_final, strict=True)).values()))


def construct_subsets(
    arcs: Iterable[UnweightedArc], max_states: int
) -> tuple[list[frozenset[int]], list[list[tuple[int, int]]]]:
    """Determinize `arcs` from state 0, or raise `InputError` if that needs more than `max_states`.

    Return the reachable sets of states, and the `(symbol, target index)` pairs of each set.
    """
    silent_targets = defaultdict[int, list[int]](list)
    labelled_arcs = defaultdict[int, list[tuple[int, int]]](list)
    for source, symbol, target in arcs:
        if symbol == SILENT:
            silent_targets[source].append(target)
        else:
            labelled_arcs[source].append((symbol, target))

    def compute_closure(states: set[int]) -> frozenset[int]:
        worklist = list(states)
        while worklist:
            for target in silent_targets[worklist.pop()]:
                if target not in states:
                    states.add(target)
                    worklist.append(target)
        return frozenset(states)

    subsets = [compute_closure({0})]
    rows = []
    indices = {subsets[0]: 0}
    for subset in subsets:
        targets_by_symbol = defaultdict[int, set[int]](set)
        for state in subset:
            for symbol, target in labelled_arcs[state]:
                targets_by_symbol[symbol].add(target)
        row = []
        for symbol in sorted(targets_by_symbol):
            successor = compute_closure(targets_by_symbol[symbol])
            if successor not in indices:
                indices[successor] = len(subsets)
                subsets.append(successor)
            row.append((symbol, indices[successor]))
        rows.append(row)
        if len(subsets) > max_states:
            raise InputError(f"the deterministic automaton would have more than {max_states:,} states")
    return subsets, rows
