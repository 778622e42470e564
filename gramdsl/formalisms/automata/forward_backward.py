"""The forward-backward algorithm for a small automaton without silent arcs."""

from dataclasses import replace

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.formalisms.arrays import TINY
from gramdsl.formalisms.automata.automaton import Automaton


class ForwardBackward:
    """The paths of `automaton` through each distinct sequence of `data`. Their alphabets must be equal."""

    def __init__(self, automaton: Automaton, data: Dataset) -> None:
        self.automaton = automaton
        self.data = data
        state_count = len(automaton.stops)
        self._matrices = np.zeros((len(data.alphabet), state_count, state_count))
        np.add.at(
            self._matrices, (automaton.symbols, automaton.sources, automaton.targets), automaton.weights
        )

        self._forward = np.zeros((len(data.symbols), state_count))  # normalized, before each token
        self._scales = np.ones(len(data.symbols))
        self._final = np.zeros((len(data.counts), state_count))
        self._final[:, 0] = 1
        log_scales = np.zeros(len(data.counts))
        for position in range(int(data.lengths.max())):
            rows = np.flatnonzero(data.lengths > position)
            tokens = data.starts[rows] + position
            self._forward[tokens] = self._final[rows]
            masses = _multiply_by_symbol(self._final[rows], self._matrices, data.symbols[tokens])
            scales = np.maximum(masses.sum(1), TINY)
            self._scales[tokens] = scales
            self._final[rows] = masses / scales[:, None]
            log_scales[rows] += np.log(scales)
        self._end_masses = self._final @ automaton.stops
        with np.errstate(divide="ignore"):
            self.log_weights: np.ndarray = np.log(self._end_masses) + log_scales

    def count_uses(self) -> tuple[Automaton, np.ndarray]:
        """Return the expected uses of each arc and stop, and the uses of each transition by string length.

        A transition is a pair of states, with stopping as a last target: the second result is indexed by
        length, source and target.
        """
        automaton, data = self.automaton, self.data
        state_count = len(automaton.stops)
        row_weights = np.where(self._end_masses > TINY, data.counts / np.maximum(self._end_masses, TINY), 0)
        current = row_weights[:, None] * automaton.stops
        stop_uses = self._final * current

        backward = np.zeros_like(self._forward)  # after each token
        transposed = self._matrices.transpose(0, 2, 1)
        for position in reversed(range(int(data.lengths.max()))):
            rows = np.flatnonzero(data.lengths > position)
            tokens = data.starts[rows] + position
            backward[tokens] = current[rows] / self._scales[tokens, None]
            masses = _multiply_by_symbol(backward[tokens], transposed, data.symbols[tokens])
            current[rows] = np.where(self._forward[tokens] > TINY, masses, 0)

        arc_uses = np.zeros_like(self._matrices)
        transition_uses = np.zeros((int(data.lengths.max()) + 1, state_count, state_count + 1))
        np.add.at(transition_uses[:, :, -1], data.lengths, stop_uses)
        keys = np.repeat(data.lengths, data.lengths) * len(data.alphabet) + data.symbols
        order = np.argsort(keys, kind="stable")
        for tokens in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            length, symbol = divmod(int(keys[tokens[0]]), len(data.alphabet))
            uses = self._forward[tokens].T @ backward[tokens] * self._matrices[symbol]
            arc_uses[symbol] += uses
            transition_uses[length, :, :-1] += uses

        symbols, sources, targets = np.nonzero(arc_uses)
        counts = replace(
            automaton,
            sources=sources,
            symbols=symbols,
            targets=targets,
            weights=arc_uses[symbols, sources, targets],
            stops=stop_uses.sum(0),
        )
        return counts, transition_uses


def _multiply_by_symbol(vectors: np.ndarray, matrices: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    """Multiply each row of `vectors` by the matrix of its symbol."""
    products = np.empty_like(vectors)
    for symbol in np.unique(symbols):
        rows = symbols == symbol
        products[rows] = vectors[rows] @ matrices[symbol]
    return products
