"""Validating the arrays of a stored model, since kernels do not check bounds."""

from collections.abc import Sequence

import numpy as np

MAX_COUNT = 1e100
MAX_PROBABILITY = 1 + 1e-6  # allows for rounding


def load_indices(stored: Sequence[int] | np.ndarray, bound: int, length: int) -> np.ndarray:
    """Return `stored` as an array. Raise `ValueError` unless it has `length` indices below `bound`."""
    return _validate_range(np.array(stored, np.int64).reshape(length), bound - 1, "index")


def load_counts(stored: Sequence[float] | np.ndarray, length: int) -> np.ndarray:
    """Return `stored` as an array. Raise `ValueError` unless it has `length` valid counts."""
    return _validate_range(np.array(stored, float).reshape(length), MAX_COUNT, "count")


def load_probabilities(stored: Sequence[float] | np.ndarray, length: int) -> np.ndarray:
    """Return `stored` as an array. Raise `ValueError` unless it has `length` valid probabilities."""
    return _validate_range(np.array(stored, float).reshape(length), MAX_PROBABILITY, "probability")


def _validate_range(values: np.ndarray, max_value: float, noun: str) -> np.ndarray:
    is_valid = (values >= 0) & (values <= max_value)
    if not is_valid.all():
        raise ValueError(f"{noun} must be between 0 and {max_value:g}, got {values[~is_valid][0]}")
    return values
