"""The result of state merging, as an automaton."""

from gramdsl.algorithms.state_merging.transitions import TransitionCounts
from gramdsl.formalisms.automata.automaton import Automaton, generate_state_names


def build_count_automaton(counts: TransitionCounts, alphabet: tuple[str, ...]) -> Automaton:
    """Return the automaton whose weights are `counts`, with states named Q0, Q1, and so on."""
    arcs = counts.transitions
    names = generate_state_names(arcs.state_count)
    return Automaton(
        alphabet, names, arcs.sources, arcs.symbols, arcs.targets, counts.arc_counts, counts.stop_counts
    )
