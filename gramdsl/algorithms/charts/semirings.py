"""This module defines a chart's semirings: probabilities, log probabilities, and Viterbi scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from gramdsl.algorithms.estimation.linear_algebra import add_scaled
from gramdsl.native.kernels import kernel
from gramdsl.native.lanes import Lanes, larger, log_add

INFINITE_SUM = 1e100  # a sum that diverges is clamped to this
# The logarithms of 0 and of infinity are represented by finite values, so that no sum is NaN.
LOG_ZERO = -1e30
LOG_INFINITY = 1e9
LOG_ZERO_THRESHOLD = LOG_ZERO / 2  # any lower value also represents the logarithm of 0


@dataclass(frozen=True)
class Semiring:
    """A semiring holds the constants and kernels for which the chart algorithm is compiled."""

    zero: float
    one: float
    zero_threshold: float  # a value counts as zero unless it is above this
    from_probability: Callable[[float], float]
    multiply: Callable[[float, float], float]
    multiply_add: Callable[[Lanes, Lanes, float], Lanes]  # total + values × factor
    is_scaled: bool = False
    is_viterbi: bool = False


@kernel
def _return_unchanged(value: float) -> float:
    return value


@kernel
def _compute_finite_log(value: float) -> float:
    if value <= 0:
        return LOG_ZERO
    return LOG_INFINITY if value >= INFINITE_SUM else math.log(value)


@kernel
def _multiply_reals(first: float, second: float) -> float:
    return first * second


@kernel
def _multiply_logs(first: float, second: float) -> float:
    return first + second


@kernel
def _accumulate_logs(total: Lanes, values: Lanes, factor: float) -> Lanes:
    return log_add(total, values + factor) if factor > LOG_ZERO_THRESHOLD else total


@kernel
def _accumulate_maximum(maximum: Lanes, values: Lanes, factor: float) -> Lanes:
    return larger(maximum, values + factor)


# `REAL` is the fastest, and `LOG` never underflows.
REAL = Semiring(0.0, 1.0, 0.0, _return_unchanged, _multiply_reals, add_scaled, is_scaled=True)
LOG = Semiring(LOG_ZERO, 0.0, LOG_ZERO_THRESHOLD, _compute_finite_log, _multiply_logs, _accumulate_logs)
VITERBI = Semiring(
    LOG_ZERO,
    0.0,
    LOG_ZERO_THRESHOLD,
    _compute_finite_log,
    _multiply_logs,
    _accumulate_maximum,
    is_viterbi=True,
)
