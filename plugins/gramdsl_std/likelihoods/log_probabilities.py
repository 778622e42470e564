"""This module holds the functions on arrays of log probabilities that several likelihoods use."""

import numpy as np


def subtract_logs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return `log(exp(first) - exp(second))`, or -inf where `second` is not the smaller."""
    with np.errstate(all="ignore"):
        return np.where(first > second, first + np.log(-np.expm1(second - first)), -np.inf)


def score_natural_number(numbers: np.ndarray) -> np.ndarray:
    """Return log(1 / ((n + 1)(n + 2))) for each n in `numbers`: a heavy-tailed distribution over n >= 0."""
    return np.asarray(-np.log((numbers + 1.0) * (numbers + 2.0)))
