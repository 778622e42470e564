"""Statistics of a sequence that reveal a counter, a stack or a copy.

The strings of one length are the rows of a matrix of symbol indices.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

RIDGE = 0.01
PSEUDOCOUNT = 2.0

# Each gives two views of a matrix, whose corresponding entries are a pair of positions.
ALIGNMENTS: dict[str, Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]] = {
    "nested dependencies": lambda strings, half: (strings[:, :half], strings[:, ::-1][:, :half]),
    "crossed dependencies": lambda strings, half: (strings[:, :half], strings[:, strings.shape[1] - half :]),
    "symbols in the middle": lambda strings, half: (strings[:, [half]], strings[:, [-half - 1]]),
    "dependencies at a distance of 2": lambda strings, _: (strings[:, :-2], strings[:, 2:]),
    "dependencies at a distance of 3": lambda strings, _: (strings[:, :-3], strings[:, 3:]),
}


def compute_repeat_statistics(strings: np.ndarray) -> dict[str, np.ndarray]:
    """Return each row's longest repeated substring, and longest substring that also occurs reversed."""
    return {
        "copies": _find_longest_match(strings, strings, excludes_diagonal=True),
        "mirror images": _find_longest_match(strings, strings[:, ::-1], excludes_diagonal=False),
    }


def _find_longest_match(strings: np.ndarray, others: np.ndarray, *, excludes_diagonal: bool) -> np.ndarray:
    """Return the length of the longest common substring of each pair of rows."""
    columns = np.ascontiguousarray(others.T)
    match_lengths = np.zeros((len(columns) + 1, len(strings)), np.int16)
    max_lengths = np.zeros(len(strings), np.int16)
    for position, symbols in enumerate(strings.T):
        # The product resets the length at a mismatch, in one vectorized operation.
        match_lengths[1:] = (match_lengths[:-1] + 1) * (columns == symbols)
        if excludes_diagonal:
            match_lengths[position + 1] = 0
        np.maximum(max_lengths, match_lengths.max(0), out=max_lengths)
    return max_lengths


@dataclass(frozen=True)
class LearnedStatistics:
    """Statistics that were chosen to separate some data from a model's samples. Test them on other data."""

    counters: list[np.ndarray]  # a weight for each symbol
    mean_counts: np.ndarray  # of each symbol in a sequence of the data
    pair_scores: dict[str, np.ndarray]  # by alignment, the log ratio of each pair of symbols

    @classmethod
    def fit(
        cls, observed: Sequence[np.ndarray], sampled: Sequence[np.ndarray], symbol_count: int
    ) -> LearnedStatistics:
        """Fit to one matrix of `observed` strings and one of `sampled` strings for each length."""
        observed_counts = np.concatenate([count_symbols(strings, symbol_count) for strings in observed])
        mean_counts = observed_counts.mean(0)
        end_covariance = _compute_moments(observed_counts - mean_counts) + RIDGE * np.eye(symbol_count)

        sampled_covariance = np.zeros((symbol_count, symbol_count))
        prefix_covariance = np.zeros((symbol_count, symbol_count))
        for strings, draws in zip(observed, sampled, strict=True):
            sampled_covariance += len(strings) * _compute_moments(
                count_symbols(draws, symbol_count) - mean_counts
            )
            first_halves = strings[:, : strings.shape[1] // 2]
            prefix_covariance += len(strings) * _compute_moments(count_symbols(first_halves, symbol_count))
        # A counter varies little at the end of a sequence, compared with its middle or with the samples.
        counters = [
            _solve_eigenproblem(matrix, end_covariance) for matrix in (prefix_covariance, sampled_covariance)
        ]

        pair_scores = {}
        for name in ALIGNMENTS:
            observed_pairs, expected_pairs = np.full((2, symbol_count**2), PSEUDOCOUNT)
            for strings, draws in zip(observed, sampled, strict=True):
                observed_pairs += np.bincount(
                    _encode_pairs(strings, name, symbol_count).ravel(), None, symbol_count**2
                )
                draw_pairs = np.bincount(
                    _encode_pairs(draws, name, symbol_count).ravel(), None, symbol_count**2
                )
                expected_pairs += draw_pairs * len(strings) / len(draws)
            pair_scores[name] = np.log(observed_pairs / expected_pairs)
        return cls(counters, mean_counts, pair_scores)

    def compute_values(self, strings: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """Return the name of each statistic, and its value for each row."""
        values = []
        for weights in self.counters:
            running_sums = weights[strings].cumsum(1)
            end_deviations = np.abs(running_sums[:, -1] - weights @ self.mean_counts)
            values += [
                ("balance between counts of symbols", column)
                for column in (end_deviations, running_sums.min(1), running_sums.max(1))
            ]
        for name, scores in self.pair_scores.items():
            values.append((name, scores[_encode_pairs(strings, name, len(self.mean_counts))].sum(1)))
        return values


def count_symbols(strings: np.ndarray, symbol_count: int) -> np.ndarray:
    """Return how often each symbol occurs in each row."""
    keys = np.arange(len(strings))[:, None] * symbol_count + strings
    return np.bincount(keys.ravel(), minlength=len(strings) * symbol_count).reshape(-1, symbol_count)


def _compute_moments(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(float)
    return np.asarray(vectors.T @ vectors / max(len(vectors), 1))


def _solve_eigenproblem(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the vector that maximizes the ratio of two quadratic forms."""
    whitening = np.linalg.inv(np.linalg.cholesky(denominator))
    _, vectors = np.linalg.eigh(whitening @ numerator @ whitening.T)
    return np.asarray(whitening.T @ vectors[:, -1])


def _encode_pairs(strings: np.ndarray, alignment: str, symbol_count: int) -> np.ndarray:
    first, second = ALIGNMENTS[alignment](strings, strings.shape[1] // 2)
    return np.asarray(first.astype(np.int64) * symbol_count + second)
