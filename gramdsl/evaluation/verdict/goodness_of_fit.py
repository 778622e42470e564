"""Tests of whether a sublanguage could be a sample from a model, given the lengths of its sequences."""

from collections.abc import Iterator, Mapping

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.model_metrics import are_frequencies_plausible
from gramdsl.evaluation.verdict.statistics import LearnedStatistics, compute_repeat_statistics
from gramdsl.evaluation.verdict.sublanguages import count_lengths

TAIL_FRACTIONS = 1.0, 0.4, 0.1, 0.02  # each test is repeated on these fractions of the longest sequences
MAX_Z_SCORE = 4.5
VARIANCE_FLOOR = 4.0  # so that one outlier cannot reject a model
MIN_DRAWS = 20  # of one length, for its sequences to be tested
MAX_ROWS_PER_LENGTH = 1000
MAX_ABSENCE_P_VALUE = 0.01

DrawsByLength = Mapping[int, np.ndarray]  # a matrix of symbol indices, with a row for each draw


def find_misfit(data: Dataset, conditional_scores: np.ndarray, draws: DrawsByLength) -> str | None:
    """Return the name of a property of `data` that the model does not reproduce, or None if there is none.

    `conditional_scores` are the model's log probabilities of the distinct sequences, given their lengths.
    """
    draws = {length: strings for length, strings in draws.items() if len(strings) >= MIN_DRAWS}
    observed = group_by_length(data)
    # In a word list, no sequence repeats however probable it is.
    if data.counts.max() > 1 and not _are_counts_plausible(data, conditional_scores):
        return "frequencies of whole sequences"
    observed = {length: strings for length, strings in observed.items() if length in draws}
    if 2 * sum(map(len, observed.values())) < np.minimum(count_lengths(data), MAX_ROWS_PER_LENGTH).sum():
        return "range of lengths"
    return _find_misfitting_statistic(observed, draws, len(data.alphabet))


def group_by_length(data: Dataset) -> dict[int, np.ndarray]:
    """Return a shuffled matrix for each length, with each sequence as often as it occurs, up to a limit."""
    generator = np.random.default_rng(0)
    matrices = {}
    for length in np.unique(data.lengths).tolist():
        rows = np.flatnonzero(data.lengths == length)
        ends = data.counts[rows].cumsum()
        selected = generator.choice(ends[-1], min(ends[-1], MAX_ROWS_PER_LENGTH), replace=False)
        starts = data.starts[rows[np.searchsorted(ends, selected, side="right")]]
        matrices[length] = data.symbols[starts[:, None] + np.arange(length)].astype(np.int16)
    return matrices


def _find_tail_starts(length_counts: np.ndarray) -> Iterator[int]:
    """Yield the indices at which the tails of `TAIL_FRACTIONS` start."""
    tail_counts = length_counts[::-1].cumsum()[::-1]
    yield from {
        int(np.flatnonzero(tail_counts >= fraction * tail_counts[0])[-1]) for fraction in TAIL_FRACTIONS
    }


def _are_counts_plausible(data: Dataset, conditional_scores: np.ndarray) -> bool:
    length_counts = count_lengths(data)
    expected = length_counts[data.lengths] * np.exp(conditional_scores)
    tails = (data.lengths >= min_length for min_length in _find_tail_starts(length_counts))
    return all(are_frequencies_plausible(data.counts[in_tail], expected[in_tail]) for in_tail in tails)


def are_absences_plausible(expected_counts: np.ndarray, is_absent: np.ndarray) -> bool:
    """Whether sampling error explains which of some strings the data lacks.

    The statistic is the total expected count of the absent strings, and its p-value is a Chernoff bound.
    """
    exponents = np.linspace(0.1, 0.9, 9)
    log_generating_function = np.log(
        -np.expm1(-expected_counts) + np.exp(np.outer(exponents - 1, expected_counts))
    ).sum(1)
    log_bounds = log_generating_function - exponents * expected_counts[is_absent].sum()
    return bool(np.exp(log_bounds.min()) > MAX_ABSENCE_P_VALUE)


def _find_misfitting_statistic(
    observed: DrawsByLength, draws: DrawsByLength, symbol_count: int
) -> str | None:
    """Run a rank test, stratified by length, of each statistic in each tail of the lengths.

    The rows are split into two folds, and each is tested on statistics that were learned from the other.
    """
    lengths = sorted(observed)
    folds = [
        {
            length: (strings, draws[length][fold::2])
            for index, length in enumerate(lengths)
            if len(strings := observed[length][(fold + index) % 2 :: 2])
        }
        for fold in (0, 1)
    ]
    if not all(folds):
        return "range of lengths"

    names: list[str] = []
    moments = []
    stratum_lengths = []
    for test_fold, training_fold in (folds, folds[::-1]):
        training_strings, training_draws = zip(*training_fold.values(), strict=True)
        learned = LearnedStatistics.fit(training_strings, training_draws, symbol_count)
        for length, (strings, sampled) in test_fold.items():
            pooled = np.concatenate([strings, sampled])
            statistics = [*compute_repeat_statistics(pooled).items(), *learned.compute_values(pooled)]
            names = [name for name, _ in statistics]
            moments.append(
                _compute_rank_moments(np.stack([values for _, values in statistics]), len(strings))
            )
            stratum_lengths.append(length)

    length_counts = np.bincount(lengths, [len(observed[length]) for length in lengths])
    z_scores = np.zeros(len(names))
    for min_length in _find_tail_starts(length_counts):
        excess, variance = np.array(moments)[np.array(stratum_lengths) >= min_length].sum(0)
        z_scores = np.maximum(z_scores, np.abs(excess / np.sqrt(variance + VARIANCE_FLOOR)).max(0))
    return names[z_scores.argmax()] if z_scores.max() > MAX_Z_SCORE else None


def _compute_rank_moments(values: np.ndarray, observed_count: int) -> np.ndarray:
    """Return the excess score of the first `observed_count` columns, and its variance under permutation.

    `values` has a row for each statistic. A score is minus the log of a tail probability, so that a few
    extreme sequences count. The result is indexed by moment, tail (upper or lower) and statistic.
    """
    total = values.shape[1]
    values = values.round(6)
    scores = np.empty((2, *values.shape))
    for index, row in enumerate(values):
        _, ranks, counts = np.unique(row, return_inverse=True, return_counts=True)
        scores[0, index] = -np.log(counts[::-1].cumsum()[::-1] / total)[ranks]
        scores[1, index] = -np.log(counts.cumsum() / total)[ranks]
    excess = scores[..., :observed_count].sum(2) - observed_count * scores.mean(2)
    variance = scores.var(2) * observed_count * (total - observed_count) / (total - 1)
    return np.stack([excess, variance])
