"""Finite automata as unweighted acceptors: runs, determinization, equivalence and pumping."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gramdsl.errors import InputError
from gramdsl.formalisms.automata.automaton import SILENT, Automaton, UnweightedArc
from gramdsl.formalisms.automata.minimization import construct_subsets
from gramdsl.formalisms.search import BestFirstSearch, MembershipResult, String, format_remaining_input

if TYPE_CHECKING:
    from automata.fa.dfa import DFA

MAX_DFA_STATES = 50_000

type Configuration = tuple[int, int]  # a state, and the number of symbols that have been read
ACCEPTED = -1, -1  # an artificial successor of every accepting configuration


class Acceptor:
    """The runs of `automaton` on strings."""

    def __init__(self, automaton: Automaton) -> None:
        self.automaton = automaton
        # The targets of each state by symbol, with None for a silent arc.
        self._targets: list[dict[str | None, list[int]]] = [defaultdict(list) for _ in automaton.names]
        for source, symbol, target in _list_possible_arcs(automaton):
            self._targets[source][None if symbol == SILENT else automaton.alphabet[symbol]].append(target)

    def create_search(self, string: String) -> BestFirstSearch[Configuration]:
        """Create a search over the configurations that are reachable on `string`, in order of position."""

        def iterate_successors(configuration: Configuration) -> Iterator[Configuration]:
            state, position = configuration
            for target in self._targets[state].get(None, ()):
                yield target, position
            if position < len(string):
                for target in self._targets[state].get(string[position], ()):
                    yield target, position + 1

        return BestFirstSearch((0, 0), iterate_successors, rank=lambda configuration: configuration[1])

    def is_accepting(self, string: String, configuration: Configuration) -> bool:
        """Return whether `configuration` is in a final state at the end of `string`."""
        state, position = configuration
        return position == len(string) and bool(self.automaton.stops[state])

    def find_live_configurations(self, string: String) -> set[Configuration]:
        """Return the configurations that are on an accepting run on `string`."""
        search = self.create_search(string)
        predecessors = defaultdict[Configuration, list[Configuration]](list)
        for configuration in search:
            for successor in search.successors(configuration):
                predecessors[successor].append(configuration)
            if self.is_accepting(string, configuration):
                predecessors[ACCEPTED].append(configuration)
        return set(BestFirstSearch(ACCEPTED, predecessors.__getitem__)) - {ACCEPTED}

    def decide_membership(self, string: String) -> MembershipResult:
        """Return whether the automaton accepts `string`, with the trace of a run."""

        def format_configuration(configuration: Configuration) -> str:
            state, position = configuration
            return f"{self.automaton.names[state]}  {format_remaining_input(string, position)}"

        return self.create_search(string).decide_membership(
            lambda configuration: self.is_accepting(string, configuration), format_configuration, None
        )


def _list_possible_arcs(automaton: Automaton) -> list[UnweightedArc]:
    """Return the arcs of `automaton` whose weight is positive."""
    return [(source, symbol, target) for source, symbol, target, weight in automaton.iterate_arcs() if weight]


def _build_dfa(automaton: Automaton, alphabet: tuple[str, ...]) -> DFA:
    """Determinize `automaton` into an automata-lib DFA in which `alphabet[n]` is the character `chr(n)`.

    The library's own subset construction has no limit on the number of states.
    """
    from automata.fa.dfa import DFA

    indices = {symbol: index for index, symbol in enumerate(alphabet)}
    arcs = [
        (source, SILENT if symbol == SILENT else indices[automaton.alphabet[symbol]], target)
        for source, symbol, target in _list_possible_arcs(automaton)
    ]
    subsets, rows = construct_subsets(arcs, MAX_DFA_STATES)
    return DFA(
        states=set(range(len(subsets))),
        input_symbols=set(map(chr, range(len(alphabet)))),
        transitions={
            state: {chr(symbol): target for symbol, target in row} for state, row in enumerate(rows)
        },
        initial_state=0,
        final_states={state for state, subset in enumerate(subsets) if automaton.stops[[*subset]].any()},
        allow_partial=True,
    )


def determinize_automaton(automaton: Automaton, minimize: bool) -> Automaton:
    """Return a DFA for the language of `automaton`, minimized if `minimize`.

    Its weights are uniform, and its states are in breadth-first order.
    """
    dfa: Any = _build_dfa(automaton, automaton.alphabet).to_partial(minify=minimize)
    rows = {state: sorted(row.items()) for state, row in dfa.transitions.items()}
    order = BestFirstSearch(dfa.initial_state, lambda state: (target for _, target in rows[state]))
    indices = {state: index for index, state in enumerate(order)}
    arcs = [(indices[state], ord(code), indices[target]) for state in indices for code, target in rows[state]]
    return Automaton.from_arcs(automaton.alphabet, arcs, [state in dfa.final_states for state in indices])


def find_distinguishing_string(first: Automaton, second: Automaton) -> String | None:
    """Return a shortest string that exactly one of `first` and `second` accepts, or None."""
    alphabet = tuple(sorted({*first.alphabet, *second.alphabet}))
    symmetric_difference = _build_dfa(first, alphabet).minify() ^ _build_dfa(second, alphabet).minify()
    if symmetric_difference.isempty():
        return None
    codes = symmetric_difference.random_word(symmetric_difference.minimum_word_length(), seed=0)
    return tuple(alphabet[ord(code)] for code in codes)


@dataclass(frozen=True)
class PumpingDecomposition:
    """A split of an accepted string as in the pumping lemma. Reading `loop` leads from `state` to itself."""

    before: String
    loop: String
    after: String
    state: str
    pumping_length: int


def find_pumping_decomposition(automaton: Automaton, string: String) -> PumpingDecomposition:
    """Split `string` at the first loop of an accepting run of `automaton`, which must have no silent arcs."""
    acceptor = Acceptor(automaton)
    search = acceptor.create_search(string)
    end = next((candidate for candidate in search if acceptor.is_accepting(string, candidate)), None)
    if end is None:
        raise InputError("the automaton does not accept this string, so there is nothing to pump")
    state_count = len(automaton.names)
    first_positions: dict[int, int] = {}
    for state, position in search.get_path(end):
        start = first_positions.setdefault(state, position)
        if start < position:
            parts = string[:start], string[start:position], string[position:]
            return PumpingDecomposition(*parts, automaton.names[state], state_count)
    hint = f"use an accepted string of at least {state_count:,} symbols"
    raise InputError("the run on this string visits no state twice", hint=hint)
