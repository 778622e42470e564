"""Smoothing a grammar. A whole sequence escapes, and is then drawn from the background symbol by symbol."""

from dataclasses import dataclass

import numpy as np

from gramdsl.algorithms.estimation.smoothing import (
    PSEUDOCOUNT,
    BackgroundDistribution,
    estimate_escape_probability,
)
from gramdsl.api import Dataset

MAX_COUNTED_ESCAPES = 10**6


@dataclass(frozen=True)
class TrainingCounts:
    """These are the statistics of the training data that smoothing uses."""

    sequence_count: int
    symbol_counts: np.ndarray

    @classmethod
    def from_dataset(cls, data: Dataset) -> TrainingCounts:
        """Count the sequences and symbols of `data`."""
        return cls(data.sequences, data.symbol_counts.astype(float))

    def estimate_escape(self, rule_counts: np.ndarray, uncovered_count: int) -> float:
        """Return the escape probability. Each uncovered training sequence counts as a rule used once."""
        choice_counts = np.append(rule_counts, np.ones(min(uncovered_count, MAX_COUNTED_ESCAPES)))
        return estimate_escape_probability(self.sequence_count - uncovered_count, choice_counts)

    def smooth_scores(self, scores: np.ndarray, data: Dataset, escape: float) -> np.ndarray:
        """Mix the grammar's `scores` for the distinct sequences of `data` with the background's."""
        background = BackgroundDistribution.from_counts(
            self.symbol_counts, self.sequence_count, self.symbol_counts
        )
        symbol_scores = np.log(background.symbol_probabilities)
        steps = symbol_scores[np.minimum(data.symbols, len(symbol_scores) - 1)]
        steps = np.insert(steps, data.starts[1:], np.log(background.end))
        background_scores = np.add.reduceat(steps, data.starts[:-1] + np.arange(len(data.counts)))
        return np.asarray(np.logaddexp(scores + np.log1p(-escape), background_scores + np.log(escape)))

    def compute_log_likelihood(self, scores: np.ndarray, data: Dataset) -> float:
        """Return the log likelihood of `data`, with just enough escape for the uncovered sequences."""
        uncovered_count = data.counts[scores == -np.inf].sum()
        if uncovered_count:
            scores = self.smooth_scores(scores, data, uncovered_count / (data.sequences + PSEUDOCOUNT))
        return float(scores @ data.counts)
