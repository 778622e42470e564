"""Constraints on counts of symbols that all the data obeys, such as #a > #b or #a ≠ #b.

An automaton can imitate such a constraint closely enough to pass a test of fit on a small sample. So the
burden of proof is reversed: the automaton must obey any inequality that the data often meets exactly.
"""

import itertools
from collections.abc import Mapping

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.verdict.evidence import MIN_LENGTHS
from gramdsl.evaluation.verdict.statistics import count_symbols
from gramdsl.evaluation.verdict.sublanguages import count_lengths

MAX_PAIRED_SYMBOLS = 6
COEFFICIENT_PAIRS = (1, -1), (1, -2), (2, -1)
PRINCIPAL_COMPONENTS = 2
MIN_TIGHT_FRACTION = 0.05  # of the sequences, at which an inequality is an equality
MAX_EXPECTED_VIOLATIONS = 1.0
MAX_EXPECTED_ZEROS = 6.0  # of a weighted count that is never 0 in the data


def has_unexplained_constraint(
    data: Dataset, observed: Mapping[int, np.ndarray], draws: Mapping[int, np.ndarray]
) -> bool:
    """Whether `draws` violate a constraint on a weighted count, of whole sequences or of all prefixes.

    `observed` and `draws` have a matrix of symbol indices for each length in `data`.
    """
    weights = _propose_weights(data, observed)
    length_counts = count_lengths(data)
    extremes = {length: _compute_extremes(strings, weights) for length, strings in observed.items()}
    bounds = np.min([values.min(0) for values in extremes.values()], axis=0)

    tight_counts = np.array([(values == bounds).sum(0) for values in extremes.values()])
    is_tight = tight_counts.sum(0) >= MIN_TIGHT_FRACTION * sum(map(len, observed.values()))
    is_tight &= np.count_nonzero(tight_counts, axis=0) >= MIN_LENGTHS
    # A bound far below 0 is only the extreme of a sample.
    is_tight &= bounds >= -1

    is_never_zero = np.all([values.all(0) for values in extremes.values()], axis=0)

    expected_violations, expected_zeros = np.zeros((2, len(bounds)))
    for length, strings in draws.items():
        values = _compute_extremes(strings, weights)
        expected_violations += length_counts[length] * (values < bounds).mean(0)
        expected_zeros += length_counts[length] * (values == 0).mean(0)
    violates_bound = is_tight & (expected_violations > MAX_EXPECTED_VIOLATIONS)
    return bool((violates_bound | is_never_zero & (expected_zeros > MAX_EXPECTED_ZEROS)).any())


def _propose_weights(data: Dataset, observed: Mapping[int, np.ndarray]) -> np.ndarray:
    """Return integer weights with a row for each symbol, and a column for each inequality to try."""
    symbol_count = len(data.alphabet)
    identity = np.eye(symbol_count, dtype=np.int16)
    frequent = identity[np.argsort(-data.symbol_counts, kind="stable")[:MAX_PAIRED_SYMBOLS]]
    columns = [
        first_weight * first + second_weight * second
        for first, second in itertools.permutations(frequent, 2)
        for first_weight, second_weight in COEFFICIENT_PAIRS
    ]
    # Two opposed classes: every split of the frequent symbols, and the signs of the principal components.
    columns += [np.array(signs) @ frequent for signs in itertools.product((1, -1), repeat=len(frequent))]
    counts = [count_symbols(strings, symbol_count) for strings in observed.values()]
    residuals = np.concatenate([matrix - matrix.mean(0) for matrix in counts])
    components = np.linalg.eigh(residuals.T @ residuals)[1].T[-PRINCIPAL_COMPONENTS:]
    for signs in np.sign(components.round(6)):
        columns += [signs, -signs]
    return np.unique(np.array(columns, np.int16), axis=0).T


def _compute_extremes(strings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's weighted counts, followed by their minima over its non-empty prefixes."""
    sums = weights[strings[:, 0]]
    minima = sums.copy()
    for symbols in strings.T[1:]:
        sums += weights[symbols]
        np.minimum(minima, sums, out=minima)
    return np.concatenate([sums, minima], axis=1)
