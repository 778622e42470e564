"""Validation of the names and arrays from which automata and grammars are constructed."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

TINY = 1e-300  # the lower bound on a divisor, so that a total of 0 gives weights of 0


def parse_names(parameter: str, values: Iterable[str]) -> tuple[str, ...]:
    """Return `values` as a tuple, or raise `ValueError` for `parameter` unless they are distinct strings."""
    names = tuple(values)
    for name in names:
        if not isinstance(name, str):
            raise ValueError(f"{parameter} must be strings, got {name!r}")
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"{parameter} must be distinct, got {name!r} {count} times")
    return names


def parse_indices(parameter: str, values: ArrayLike, length: int, valid_range: range) -> np.ndarray:
    """Return `values` as `length` integers in `valid_range`, or raise `ValueError` for `parameter`."""
    indices = np.asarray(values)
    _validate_shape(parameter, indices, length)
    if not length:
        return indices.astype(int)
    if indices.dtype.kind not in "iu":
        raise ValueError(f"{parameter} must be integer indices, got dtype {indices.dtype}")
    for index in int(indices.min()), int(indices.max()):
        if index not in valid_range:
            raise ValueError(
                f"{parameter} must be between {valid_range.start} and {valid_range.stop - 1}, got {index}"
            )
    return indices.astype(int, copy=False)


def parse_weights(parameter: str, values: ArrayLike, length: int) -> np.ndarray:
    """Return `values` as `length` finite, non-negative floats, or raise `ValueError` for `parameter`."""
    try:
        weights = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{parameter} must be numbers: {error}") from None
    _validate_shape(parameter, weights, length)
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        raise ValueError(f"{parameter} must be finite and non-negative, got {weights[~is_valid][0]:g}")
    return weights


def _validate_shape(parameter: str, array: np.ndarray, length: int) -> None:
    if array.shape != (length,):
        raise ValueError(f"{parameter} must have shape ({length},), got {array.shape}")
