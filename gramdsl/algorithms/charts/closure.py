"""This module sums over all the chains of empty and unit rules, once per set of weights.

The probabilities that symbols derive the empty string are the least solution of a polynomial system. Its
Jacobian is the matrix of links, so the closure that a chart needs is also the inverse for Newton's method.
"""

import numpy as np

from gramdsl.algorithms.charts.binary import BinaryGrammar
from gramdsl.algorithms.charts.semirings import INFINITE_SUM
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import Array, Struct

MAX_NEWTON_ITERATIONS = 200  # each gains at least one bit
RELATIVE_TOLERANCE = 2e-15


class LinkClosure(Struct):
    """A link closure holds the total weights of the empty derivations and of the chains of links."""

    binary: BinaryGrammar
    weights: Array[float]  # of the original rules
    empty_weights: Array[float]  # by symbol, the weight of deriving the empty string; then 1, for no symbol
    chain_weights: Array[
        float
    ]  # by child, then head: the sum over chains of links, including the empty chain
    residuals: Array[float]  # by symbol

    def __init__(self, binary: BinaryGrammar, weights: np.ndarray) -> None:
        size = binary.linked_symbol_count
        self.binary = binary
        self.weights = weights
        self.empty_weights = np.zeros(size + 1)
        self.chain_weights = np.zeros(size**2)
        self.residuals = np.zeros(size)

    @kernel
    def get_weight(self, rule: int) -> float:
        """Return the weight of the rule with index `rule`, which is 1 for an auxiliary rule."""
        return self.weights[rule] if rule < len(self.weights) else 1.0

    @entry
    def compute_closure(self, is_viterbi: bool) -> None:
        """Compute both tables from the current weights, with maxima instead of sums if `is_viterbi`."""
        size = self.binary.linked_symbol_count
        for symbol in range(size):
            self.empty_weights[symbol] = 0.0
        self.empty_weights[size] = 1.0
        self._compute_chains(is_viterbi)
        for _ in range(MAX_NEWTON_ITERATIONS + size):
            if not self._compute_residuals(is_viterbi):
                return
            for child in range(size):
                if not self.residuals[child]:
                    continue
                for head in range(size):
                    step = self.chain_weights[child * size + head] * self.residuals[child]
                    self.empty_weights[head] = _add_weights(self.empty_weights[head], step, is_viterbi)
            self._compute_chains(is_viterbi)

    @kernel
    def _compute_residuals(self, is_viterbi: bool) -> bool:
        """Apply the nullable rules once more, and return whether any symbol's empty weight increases.

        Each residual is the increase, or the new weight if `is_viterbi`. It is zero within the tolerance.
        """
        empty = self.empty_weights
        residuals = self.residuals
        for symbol in range(len(residuals)):
            residuals[symbol] = 0.0
        for index in range(len(self.binary.nullable_rules)):
            link = self.binary.nullable_rules[index]
            term = self.get_weight(link.rule) * empty[link.child] * empty[link.sibling]
            residuals[link.head] = _add_weights(residuals[link.head], term, is_viterbi)
        has_increase = False
        for symbol in range(len(residuals)):
            increase = residuals[symbol] - empty[symbol]
            if increase > RELATIVE_TOLERANCE * residuals[symbol]:
                has_increase = True
                if not is_viterbi:
                    residuals[symbol] = increase
            else:
                residuals[symbol] = 0.0
        return has_increase

    @kernel
    def _compute_chains(self, is_viterbi: bool) -> None:
        """Compute the reflexive transitive closure of the matrix of links, by Kleene's algorithm."""
        chains = self.chain_weights
        size = self.binary.linked_symbol_count
        for index in range(len(chains)):
            chains[index] = 0.0
        for index in range(len(self.binary.links)):
            link = self.binary.links[index]
            offset = link.child * size + link.head
            link_weight = self.get_weight(link.rule) * self.empty_weights[link.sibling]
            chains[offset] = _add_weights(chains[offset], link_weight, is_viterbi)
        for pivot in range(size):
            star = 1.0 if is_viterbi else _sum_geometric_series(chains[pivot * size + pivot])
            for head in range(size):
                chains[pivot * size + head] = min(chains[pivot * size + head] * star, INFINITE_SUM)
            for child in range(size):
                to_pivot = chains[child * size + pivot]
                if not to_pivot or child == pivot:
                    continue
                for head in range(size):
                    offset = child * size + head
                    via_pivot = to_pivot * chains[pivot * size + head]
                    chains[offset] = _add_weights(chains[offset], via_pivot, is_viterbi)
        for symbol in range(size):
            chains[symbol * size + symbol] = _add_weights(chains[symbol * size + symbol], 1.0, is_viterbi)


@kernel
def _sum_geometric_series(ratio: float) -> float:
    return 1 / (1 - ratio) if ratio < 1 else INFINITE_SUM


@kernel
def _add_weights(first: float, second: float, is_viterbi: bool) -> float:
    return min(max(first, second) if is_viterbi else first + second, INFINITE_SUM)
