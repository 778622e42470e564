"""Detecting underflow in rescaled sums over paths, and recomputing them in log space.

Rescaling keeps the largest value of a row in range, but not the values far below it. A pass is exact if every
non-zero value stays above a threshold from which one more step cannot underflow.
"""

import math

from gramdsl.native.kernels import kernel

MIN_EXACT_PRODUCT = 1e-300
MIN_INVERTIBLE = 1e-230  # a backward pass divides counts by forward values, and caps the result at 1e250


@kernel
def compute_underflow_threshold(min_step_probability: float) -> float:
    """Return the smallest value that can safely be multiplied by `min_step_probability`."""
    return max(MIN_EXACT_PRODUCT / max(min_step_probability, MIN_EXACT_PRODUCT), MIN_INVERTIBLE)


@kernel
def update_positive_minimum(minimum: float, value: float) -> float:
    """Return the smaller of `minimum` and `value`, unless `value` is zero."""
    return min(minimum, value if value > 0 else 1.0)


@kernel
def add_logs(first: float, second: float) -> float:
    """Return log(exp(first) + exp(second)). Either argument may be minus infinity."""
    maximum = max(first, second)
    minimum = min(first, second)
    if minimum == -math.inf:
        return maximum
    return maximum + math.log1p(math.exp(minimum - maximum))
