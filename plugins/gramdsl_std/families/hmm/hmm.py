"""An HMM's probability tables, and its conversion to and from an automaton."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.algorithms.cancellation import SCALAR_OPERATION
from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.api import Automaton, Dataset, InputError, ProbabilityTable
from gramdsl.formalisms.automata.automaton import SILENT
from gramdsl_std.families.hmm.expectation import HmmExpectation
from gramdsl_std.families.hmm.layout import BlockLayout
from gramdsl_std.families.hmm.scoring import compute_log_probabilities
from gramdsl_std.families.hmm.trellis import Trellis

MAX_STATES = 1000


@dataclass(frozen=True, eq=False)
class Hmm(ProbabilityTable):
    """These tables hold an HMM's probabilities, or its expected counts.

    State 0 is the boundary state, and emits nothing. In `transitions`, its row is the start distribution, its
    column has the stop probabilities, and their intersection is the empty sequence. Without stops, that
    column is zero, and each length has probability 1.
    """

    transitions: np.ndarray
    emissions: np.ndarray
    has_stops: bool = True

    @property
    def state_count(self) -> int:
        """The number of states, excluding the boundary state."""
        return len(self.transitions) - 1

    @property
    @override
    def values(self) -> np.ndarray:
        return np.concatenate([self.transitions.ravel(), self.emissions.ravel()])

    @property
    @override
    def row_starts(self) -> np.ndarray:
        row_count, symbol_count = self.emissions.shape
        return np.append(
            np.arange(row_count) * row_count, row_count * row_count + np.arange(row_count + 1) * symbol_count
        )

    @override
    def replace_values(self, values: np.ndarray) -> Hmm:
        transitions, emissions = np.split(values, [self.transitions.size])
        return Hmm(
            transitions.reshape(self.transitions.shape),
            emissions.reshape(self.emissions.shape),
            self.has_stops,
        )

    def create_trellis(self, data: Dataset) -> Trellis:
        """Return a trellis for running this HMM on `data`."""
        return Trellis(
            BlockLayout(self.transitions, self.emissions, self.has_stops, len(data.symbols)),
            Corpus.from_dataset(data),
        )

    def log_probabilities(self, data: Dataset) -> np.ndarray:
        """Return the log probability of each distinct sequence. `data` must have this HMM's alphabet."""
        return compute_log_probabilities(self.create_trellis(data))

    @override
    def create_expectation(self, data: Dataset, counts: np.ndarray) -> HmmExpectation:
        return HmmExpectation(self.create_trellis(data), counts)

    @override
    def count_parameters(self, is_used: np.ndarray) -> int:
        """Count the free parameters of the entries at `is_used`.

        A full row has one fewer than its entries. In a row with zeros, that one pays for their positions.
        """
        mask = self.replace_values(is_used)
        start_width = self.state_count + mask.transitions[0, 0]
        widths = np.append(start_width, np.full(self.state_count, self.state_count + self.has_stops))
        transition_count = np.minimum(mask.transitions.sum(1), widths - 1).sum()
        emission_count = np.minimum(mask.emissions.sum(1), self.emissions.shape[1] - 1).sum()
        return int(transition_count + emission_count)

    @override
    def estimate_pass_cost(self, data: Dataset) -> float:
        return estimate_pass_cost(self.state_count, data)

    def normalize_rows(self) -> Hmm:
        """Return a copy in which each non-zero row sums to 1."""
        return replace(
            self, transitions=normalize_table(self.transitions), emissions=normalize_table(self.emissions)
        )

    def select_states(self, states: np.ndarray) -> Hmm:
        """Return the HMM that has only `states`, in that order. The first must be the boundary state."""
        return replace(
            self, transitions=self.transitions[np.ix_(states, states)], emissions=self.emissions[states]
        )

    def compute_display_order(self) -> np.ndarray:
        """Return the states in depth-first order from the start, most probable transitions first."""
        order = dict[int, None]()
        stack = [0]
        while stack:
            state = stack.pop()
            if state not in order:
                order[state] = None
                ranked = np.argsort(self.transitions[state], kind="stable")
                stack += ranked[self.transitions[state, ranked] > 0].tolist()
        return np.array([*(order | dict.fromkeys(range(self.state_count + 1)))])

    def build_automaton(self, alphabet: tuple[str, ...], names: Sequence[str]) -> Automaton:
        """Return the equivalent automaton, in which transitions are silent arcs.

        Each state occurs twice: after it emits, under its entry in `names`, and before it emits.
        """
        state_count = self.state_count
        sources, targets = np.nonzero(self.transitions[:, 1:])
        emitters, symbols = np.nonzero(self.emissions)
        suffix = "_emits"
        while not set(names).isdisjoint(name + suffix for name in names):
            suffix += "_"
        return Automaton(
            alphabet,
            ("start", *names, *(name + suffix for name in names)),
            np.append(sources, emitters + state_count),
            np.append(np.full(len(sources), SILENT), symbols),
            np.append(targets + 1 + state_count, emitters),
            np.append(self.transitions[sources, targets + 1], self.emissions[emitters, symbols]),
            np.append(self.transitions[:, 0], np.zeros(state_count)),
        )

    @classmethod
    def from_automaton(cls, automaton: Automaton) -> Hmm:
        """Return the equivalent HMM, with a state for each distinct target and symbol of an arc."""
        automaton = automaton.remove_silent_arcs()
        arrivals = np.stack([automaton.targets, automaton.symbols])
        unique_arrivals, arrival_indices = np.unique(arrivals, axis=1, return_inverse=True)
        state_count = unique_arrivals.shape[1]
        if state_count > MAX_STATES:
            raise InputError(f"an HMM has at most {MAX_STATES:,} states, but this one needs {state_count:,}")
        entered_states, row_indices = np.unique(np.append(0, unique_arrivals[0]), return_inverse=True)
        rows = np.zeros((len(entered_states), state_count + 1))
        is_outgoing = np.isin(automaton.sources, entered_states)
        rows[:, 0] = automaton.stops[entered_states]
        cells = (
            np.searchsorted(entered_states, automaton.sources[is_outgoing]),
            arrival_indices[is_outgoing] + 1,
        )
        np.add.at(rows, cells, automaton.weights[is_outgoing])
        emissions = np.zeros((state_count + 1, len(automaton.alphabet)))
        emissions[np.arange(1, state_count + 1), unique_arrivals[1]] = 1
        return cls(rows[row_indices], emissions)


def estimate_pass_cost(state_count: int, data: Dataset) -> float:
    """Return roughly how many vectorised operations one E step of a dense HMM takes."""
    entry_count = state_count * (state_count + len(data.alphabet))
    return len(data.symbols) * (100 + state_count**2) + SCALAR_OPERATION * entry_count


def normalize_table(table: np.ndarray) -> np.ndarray:
    """Return `table` with each non-zero row scaled to sum to 1."""
    return np.asarray(table / np.maximum(table.sum(1, keepdims=True), 1e-300))
