"""This module tests whether the independent runs of a sampler agree on the prediction for one input."""

import math
from collections.abc import Sequence

import numpy as np

MAX_R_HAT = 1.1  # of the predicted value
MAX_PROBABILITY_ERROR = 0.05  # the standard error of a probability, from the spread of the runs
MAX_SPREAD_TO_NOISE = 0.5  # the range of the runs' means, relative to the likelihood's noise
ROUNDING_ERROR = 1e-9


class RunAgreement:
    """Compares the runs' averages of a quantity that has one value for each program of the posterior."""

    def __init__(self, chains: Sequence[Sequence[int]], program_count: int) -> None:
        """`chains` holds each run's draws, as program indices. A single run is split in halves."""
        runs = chains if len(chains) > 1 else np.array_split(chains[0], 2)
        self._draw_count = len(runs[0])
        self._weights = np.array([np.bincount(run, minlength=program_count) / len(run) for run in runs])

    def agrees_on_probability(self, probabilities: np.ndarray) -> bool:
        """Return whether the runs' means of `probabilities` have a small standard error."""
        means = self._weights @ probabilities
        return bool(np.std(means, ddof=1) / math.sqrt(len(means)) <= MAX_PROBABILITY_ERROR)

    def agrees_on_majority(self, probabilities: np.ndarray) -> bool:
        """Return whether every run's mean of `probabilities` is above one half."""
        return bool((self._weights @ probabilities > 0.5).all())

    def agrees_on_distribution(self, values: np.ndarray) -> bool:
        """Return whether the R-hat of `values` is small. NaN marks a program that gives no output."""
        means, variances = self._compute_moments(values)
        within, between = float(np.mean(variances)), float(np.var(means, ddof=1))
        pooled = within * (self._draw_count - 1) / self._draw_count + between
        return pooled <= MAX_R_HAT**2 * within or self._is_range_within(means, 0)

    def agrees_on_mean(self, values: np.ndarray, noise_scale: float) -> bool:
        """Return whether the runs' means of `values` differ by much less than `noise_scale`."""
        return self._is_range_within(self._compute_moments(values)[0], MAX_SPREAD_TO_NOISE * noise_scale)

    def _compute_moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each run's mean and variance of `values`, ignoring NaN."""
        has_output = ~np.isnan(values)
        weights, values = self._weights[:, has_output], values[has_output]
        with np.errstate(all="ignore"):
            weights = weights / weights.sum(axis=1, keepdims=True)
            means = weights @ values
            return means, (weights * (values - means[:, None]) ** 2).sum(axis=1)

    @staticmethod
    def _is_range_within(means: np.ndarray, tolerance: float) -> bool:
        return bool(np.ptp(means) <= tolerance + ROUNDING_ERROR * np.abs(means).max())
