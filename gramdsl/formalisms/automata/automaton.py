"""Probabilistic finite automata."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gramdsl.errors import InputError
from gramdsl.formalisms.arrays import TINY, parse_indices, parse_names, parse_weights
from gramdsl.formalisms.notation.writing import WeightedAlternative, format_block, format_rule
from gramdsl.syntax.quoting import quote

SILENT = -1  # the symbol of an arc that reads no input
MAX_CLOSURE_STATES = 4000  # removing silent arcs takes a dense matrix of this order
MAX_CLOSURE_ARCS = 20_000_000

type UnweightedArc = tuple[int, int, int]  # source, symbol, target


def generate_state_names(state_count: int) -> tuple[str, ...]:
    """Return `state_count` names: Q0, Q1, and so on."""
    return tuple(f"Q{index}" for index in range(state_count))


@dataclass(frozen=True, eq=False)
class Automaton:
    """A probabilistic finite automaton that starts in state 0. It may be nondeterministic.

    The probability of a string is the sum, over the paths that read it, of the product of their arc
    weights and the stop weight of their last state. For example, this automaton gives aⁿ the probability
    0.4ⁿ × 0.6: `Automaton(("a",), ("Q0",), [0], [0], [0], [0.4], [0.6])`.

    In an automaton that a model's `convert_to_automaton` returns, the arc weights and the stop weight of
    each state sum to 1. During fitting, the same class also holds counts. Lists are converted to arrays.

    Attributes:
        alphabet: The distinct symbols.
        names: A distinct name for each state.
        sources: For each arc, the index of the state that it leaves.
        symbols: For each arc, the index in `alphabet` of the symbol that it reads, or -1 for a silent arc.
        targets: For each arc, the index of the state that it enters.
        weights: For each arc, its probability.
        stops: For each state, the probability that the string ends there.

    Raises:
        ValueError: If there is no state, a name or symbol repeats, an array has the wrong length, an index
            is out of range, or a weight is negative or not finite.
    """

    alphabet: tuple[str, ...]
    names: tuple[str, ...]
    sources: np.ndarray
    symbols: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    stops: np.ndarray

    def __post_init__(self) -> None:
        alphabet = parse_names("alphabet", self.alphabet)
        names = parse_names("names", self.names)
        if not names:
            raise ValueError("names must have at least one item, for the start state")
        arc_count = np.size(self.sources)
        vars(self).update(  # the dataclass is frozen
            alphabet=alphabet,
            names=names,
            sources=parse_indices("sources", self.sources, arc_count, range(len(names))),
            symbols=parse_indices("symbols", self.symbols, arc_count, range(SILENT, len(alphabet))),
            targets=parse_indices("targets", self.targets, arc_count, range(len(names))),
            weights=parse_weights("weights", self.weights, arc_count),
            stops=parse_weights("stops", self.stops, len(names)),
        )

    @classmethod
    def from_arcs(
        cls, alphabet: tuple[str, ...], arcs: Sequence[UnweightedArc], is_final: Sequence[bool]
    ) -> Automaton:
        """Create an automaton from `(source, symbol, target)` triples and a flag for each state.

        The `arcs` of a state, and stopping if it `is_final`, are equally probable.
        """
        sources, symbols, targets = np.array(arcs, int).reshape(-1, 3).T
        names = generate_state_names(len(is_final))
        stops = np.array(is_final, float)
        return cls(alphabet, names, sources, symbols, targets, np.ones(len(arcs)), stops).normalize_weights()

    @property
    def is_deterministic(self) -> bool:
        """Whether no arc is silent, and no state has two arcs with the same symbol."""
        keys = self.sources * len(self.alphabet) + self.symbols
        return SILENT not in self.symbols and len(np.unique(keys)) == len(keys)

    @property
    def has_cycle(self) -> bool:
        """Whether some path returns to a state."""
        sources, targets = self.sources, self.targets
        while not (has_predecessor := np.isin(sources, targets)).all():
            sources, targets = sources[has_predecessor], targets[has_predecessor]
        return len(sources) > 0

    @property
    def state_totals(self) -> np.ndarray:
        """The sum of each state's arc and stop weights: its number of visits, if the weights are counts."""
        return np.asarray(self.stops + np.bincount(self.sources, self.weights, len(self.stops)))

    def iterate_arcs(self) -> Iterator[tuple[int, int, int, float]]:
        """Yield `(source, symbol, target, weight)` for each arc."""
        columns = self.sources, self.symbols, self.targets, self.weights
        return zip(*(column.tolist() for column in columns), strict=True)

    def normalize_weights(self) -> Automaton:
        """Return a copy in which each state's arc and stop weights sum to 1, unless they are all 0."""
        totals = np.maximum(self.state_totals, TINY)
        return replace(self, weights=self.weights / totals[self.sources], stops=self.stops / totals)

    def remove_silent_arcs(self) -> Automaton:
        """Return an automaton without silent arcs that gives every string the same probability."""
        is_silent = self.symbols == SILENT
        if not is_silent.any():
            return self
        closure = self._compute_silent_closure(is_silent)
        is_connected = closure > 0
        labelled_arcs = np.flatnonzero(~is_silent)
        arc_count = int(is_connected.sum(0)[self.sources[labelled_arcs]].sum())
        if arc_count > MAX_CLOSURE_ARCS:
            raise InputError(
                f"too many arcs after removing silent arcs: {arc_count:,} (limit {MAX_CLOSURE_ARCS:,})"
            )

        # Each state copies the arcs of the states that it reaches silently. Parallel copies are summed.
        sources, columns = np.nonzero(is_connected[:, self.sources[labelled_arcs]])
        arcs = labelled_arcs[columns]
        shape = len(self.stops), len(self.alphabet), len(self.stops)
        keys = np.ravel_multi_index((sources, self.symbols[arcs], self.targets[arcs]), shape)
        keys, key_indices = np.unique(keys, return_inverse=True)
        path_weights = closure[sources, self.sources[arcs]] * self.weights[arcs]
        weights = np.bincount(key_indices, path_weights, len(keys))
        sources, symbols, targets = np.unravel_index(keys, shape)
        stops = closure @ self.stops
        return Automaton(
            self.alphabet, self.names, sources, symbols, targets, weights, stops
        ).remove_unreachable_states()

    def _compute_silent_closure(self, is_silent: np.ndarray) -> np.ndarray:
        """Return the total weight of the paths of `is_silent` arcs between each pair of states."""
        state_count = len(self.stops)
        if state_count > MAX_CLOSURE_STATES:
            raise InputError(
                f"too many states for an automaton with silent arcs: {state_count:,} "
                f"(limit {MAX_CLOSURE_STATES:,})"
            )
        paths = np.zeros((state_count, state_count))
        np.add.at(paths, (self.sources[is_silent], self.targets[is_silent]), self.weights[is_silent])
        # Kleene's algorithm. Unlike a matrix inverse, it skips zeros and leaves them exactly zero.
        for state in range(state_count):
            sources, targets = np.flatnonzero(paths[:, state]), np.flatnonzero(paths[state])
            loop_weight = paths[state, state]
            loop_total = 1 / (1 - loop_weight) if loop_weight < 1 else 1  # a certain loop has no exit
            new_paths = np.outer(paths[sources, state] * loop_total, paths[state, targets])
            paths[np.ix_(sources, targets)] += new_paths
        return np.asarray(np.eye(state_count) + paths)

    def select_arcs(self, is_selected: np.ndarray) -> Automaton:
        """Keep the arcs where `is_selected` is true, and the states that they reach."""
        return replace(
            self,
            sources=self.sources[is_selected],
            symbols=self.symbols[is_selected],
            targets=self.targets[is_selected],
            weights=self.weights[is_selected],
        ).remove_unreachable_states()

    def remove_unreachable_states(self) -> Automaton:
        """Return a copy without the states that are unreachable from the start state."""
        is_reachable = np.arange(len(self.stops)) == 0
        while True:
            is_reachable_arc = is_reachable[self.sources]
            successors = self.targets[is_reachable_arc]
            if is_reachable[successors].all():
                break
            is_reachable[successors] = True
        new_indices = np.cumsum(is_reachable) - 1
        return Automaton(
            self.alphabet,
            tuple(self.names[state] for state in np.flatnonzero(is_reachable).tolist()),
            new_indices[self.sources[is_reachable_arc]],
            self.symbols[is_reachable_arc],
            new_indices[successors],
            self.weights[is_reachable_arc],
            self.stops[is_reachable],
        )

    def list_alternatives(self, stop_label: str) -> list[list[WeightedAlternative]]:
        """Return each state's arcs and stop as `(text, weight)`, by decreasing weight.

        The text of a stop is `stop_label`.
        """
        rows: list[list[WeightedAlternative]] = [
            [(stop_label, stop)] if stop else [] for stop in self.stops.tolist()
        ]
        labels = [*(f"{quote(symbol)} " for symbol in self.alphabet), ""]  # the last is at index `SILENT`
        for source, symbol, target, weight in self.iterate_arcs():
            rows[source].append((labels[symbol] + self.names[target], weight))
        # A block needs a rule for every state, so a trap state is written as a silent loop.
        rows = [row or [(name, 1)] for name, row in zip(self.names, rows, strict=True)]
        return [sorted(row, key=lambda choice: -choice[1]) for row in rows]

    def format_block(self, name: str, digits: int) -> str:
        """Format the automaton as an `automaton` block called `name`, with `digits` significant digits."""
        rows = zip(self.names, self.list_alternatives("stop"), strict=True)
        return format_block("automaton", name, (format_rule(state, row, digits) for state, row in rows))

    def build_sampling_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the heads, weights, body lengths and concatenated bodies of the equivalent grammar.

        The grammar is right-linear, with a nonterminal for each state, and is used for sampling.
        """
        final_states = np.flatnonzero(self.stops)
        heads = np.append(self.sources, final_states)
        weights = np.append(self.weights, self.stops[final_states])
        arc_count = len(self.sources)
        bodies = np.zeros((len(heads), 2), np.int32)
        bodies[:arc_count, 0] = ~self.symbols
        bodies[:arc_count, 1] = self.targets
        is_present = np.zeros((len(heads), 2), bool)
        is_present[:arc_count, 0] = self.symbols != SILENT
        is_present[:arc_count, 1] = True
        order = np.argsort(heads, kind="stable")
        return heads[order], weights[order], is_present[order].sum(1), bodies[order][is_present[order]]
