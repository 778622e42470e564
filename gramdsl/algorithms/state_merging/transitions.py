"""A deterministic automaton's arcs, and counting how often the data takes each."""

from dataclasses import dataclass

import numpy as np

from gramdsl.algorithms.state_merging.children import hash_arc
from gramdsl.data.dataset import Dataset
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct


@dataclass(frozen=True, eq=False)
class Transitions:
    """These are the arcs of a deterministic automaton that starts in state 0."""

    state_count: int
    sources: np.ndarray
    symbols: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True, eq=False)
class TransitionCounts:
    """These are the numbers of times that the data takes each arc, and stops in each state."""

    transitions: Transitions
    arc_counts: np.ndarray
    stop_counts: np.ndarray

    @property
    def parameter_count(self) -> int:
        return len(self.arc_counts) + int(np.count_nonzero(self.stop_counts))

    def compute_log_likelihood(self) -> float:
        """Return the log likelihood of the counted data, under the relative frequencies."""
        visit_counts = self.stop_counts + np.bincount(
            self.transitions.sources, self.arc_counts, len(self.stop_counts)
        )
        counts = np.concatenate([self.arc_counts, self.stop_counts])
        totals = np.concatenate([visit_counts[self.transitions.sources], visit_counts])
        is_used = counts > 0
        return float(counts[is_used] @ np.log(counts[is_used] / totals[is_used]))


class CountedArc(Struct):
    """This is an arc with the number of times that the data takes it."""

    source: I32
    symbol: I32
    target: I32
    count: int


class TransitionCounter(Struct):
    """This counter runs the data through a deterministic automaton."""

    symbols: Array[I32]
    starts: Array[int]
    counts: Array[int]
    arcs: Array[CountedArc]  # from index 1
    arc_count: int
    slots: Array[I32]  # a hash table of indices into `arcs`
    stop_counts: Array[float]

    @entry
    def count_sequences(self) -> None:
        """Follow each sequence from state 0. An arc that is missing is added, and leads to state 0."""
        for index in range(1, self.arc_count + 1):
            self.slots[self._find_slot(self.arcs[index].source, self.arcs[index].symbol)] = index
        for row in range(len(self.counts)):
            state = 0
            for position in range(self.starts[row], self.starts[row + 1]):
                slot = self._find_slot(state, self.symbols[position])
                if not self.slots[slot]:
                    self.arc_count += 1
                    self.slots[slot] = self.arc_count
                    self.arcs[self.arc_count].source = state
                    self.arcs[self.arc_count].symbol = self.symbols[position]
                arc = self.arcs[self.slots[slot]]
                arc.count += self.counts[row]
                state = arc.target
            self.stop_counts[state] += self.counts[row]

    @kernel
    def _find_slot(self, source: int, symbol: int) -> int:
        """Return the index in `slots` of the arc from `source` on `symbol`, or of the empty slot for it."""
        mask = len(self.slots) - 1
        slot = hash_arc(source, symbol) & mask
        while self.slots[slot]:
            arc = self.arcs[self.slots[slot]]
            if (arc.source == source) & (arc.symbol == symbol):
                break
            slot = (slot + 1) & mask
        return slot


def count_transitions(transitions: Transitions, data: Dataset) -> TransitionCounts:
    """Count the arcs and stops that `data` takes, adding an arc to state 0 wherever one is missing.

    `transitions` must come from `data` or from a sample of it, so that the data takes all of them.
    """
    capacity = min(len(data.symbols), transitions.state_count * len(data.alphabet)) + 1
    arcs = CountedArc.array(capacity)
    stop_counts = np.zeros(transitions.state_count)
    initial_arcs = arcs[1 : len(transitions.sources) + 1]
    initial_arcs["source"] = transitions.sources
    initial_arcs["symbol"] = transitions.symbols
    initial_arcs["target"] = transitions.targets
    counter = TransitionCounter(
        symbols=data.symbols,
        starts=data.starts,
        counts=data.counts,
        arcs=arcs,
        arc_count=len(initial_arcs),
        slots=np.zeros(2 << capacity.bit_length(), np.int32),
        stop_counts=stop_counts,
    )
    counter.count_sequences()

    arcs = arcs[1 : counter.arc_count + 1]
    arcs = arcs[np.argsort(arcs["source"].astype(np.int64) << 32 | arcs["symbol"])]
    sources, symbols, targets = (arcs[column].astype(np.int64) for column in ("source", "symbol", "target"))
    completed = Transitions(transitions.state_count, sources, symbols, targets)
    return TransitionCounts(completed, arcs["count"].astype(float), stop_counts)


def count_prefixes(tree: np.ndarray) -> TransitionCounts:
    """Return the automaton that has a state for each node of a prefix `tree`."""
    sources, symbols, targets = (
        tree[column][1:].astype(np.int64) for column in ("parent", "symbol", "target")
    )
    transitions = Transitions(len(tree), sources, symbols, targets)
    return TransitionCounts(
        transitions, tree["arc_count"][1:].astype(float), tree["stop_count"].astype(float)
    )
