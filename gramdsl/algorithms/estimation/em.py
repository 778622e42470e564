"""Expectation-maximisation (EM) for any model whose parameters are rows of probabilities."""

import math
from collections.abc import Callable

from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import Array, Struct

MIN_PROBABILITY = 1e-40  # keeps every entry that is not a structural zero clear of subnormal numbers
MAX_STALLED_ITERATIONS = 3  # EM has converged after this many consecutive gains below the tolerance
MIN_PENALIZED_COUNT = 1e-6


class EmLoop(Struct):
    """This loop runs EM with Nesterov momentum, and updates its arrays in place.

    All its float arrays have one element per parameter. An iteration that lowers the objective is reverted,
    so the objective never decreases. `EmEstimator` builds and runs the loop.
    """

    compute_counts: Callable[[], float]  # the E step: sets `counts` from `values`, returns the log likelihood
    row_starts: Array[int]
    fixed_values: Array[float]  # the value of each entry that may not change, and 0 elsewhere
    values: Array[float]  # the parameters that the next iteration evaluates
    counts: Array[float]
    best_values: Array[float]  # the parameters of the last accepted iteration
    best_counts: Array[float]  # their expected counts
    updated_values: Array[float]  # the M step from `best_counts`, without momentum
    tolerance: float  # in nats
    sparsity_penalty: float  # about this much is subtracted from each count, which zeroes redundant entries
    iterations: int
    log_likelihood: float  # of `best_values`
    objective: float  # the log likelihood minus the penalty
    last_gain: float
    momentum_steps: int  # iterations since the last reverted one
    stalled_count: int  # consecutive iterations that gained at most `tolerance`

    @entry
    def run_iterations(self, count: int) -> int:
        """Run `count` iterations, or fewer if EM converges, and return how many were run."""
        for step in range(count):
            if self.stalled_count >= MAX_STALLED_ITERATIONS:
                return step
            log_likelihood = self.compute_counts()
            objective = log_likelihood - self._compute_penalty()
            gain = objective - self.objective if self.iterations else math.inf
            self.iterations += 1
            if self.momentum_steps > 1 and not gain >= 0:  # a NaN gain is reverted too
                self.momentum_steps = 0
                for index in range(len(self.values)):
                    self.values[index] = self.updated_values[index]
                continue
            self.log_likelihood = log_likelihood
            self.objective = objective
            self.last_gain = gain
            self.stalled_count = 0 if gain > self.tolerance else self.stalled_count + 1
            momentum = self.momentum_steps / (self.momentum_steps + 3)
            for row in range(len(self.row_starts) - 1):
                self._maximize_row(self.row_starts[row], self.row_starts[row + 1], momentum)
            self.momentum_steps += 1
        return count

    @kernel
    def _compute_penalty(self) -> float:
        """Return the sparsity term of the objective for the current `counts`, in nats."""
        total = 0.0
        penalty = self.sparsity_penalty
        if not penalty:
            return total
        for index in range(len(self.counts)):
            if self.counts[index] > MIN_PENALIZED_COUNT:
                total += penalty * math.log1p(self.counts[index] / penalty)
        return total

    @kernel
    def _maximize_row(self, start: int, end: int, momentum: float) -> None:
        """Apply the M step to the entries from `start` to `end`, and extrapolate it by `momentum`."""
        values = self.values
        counts = self.counts
        updated_values = self.updated_values
        free_mass = 1.0
        total_count = 0.0
        for index in range(start, end):
            count = counts[index]
            self.best_values[index] = values[index]
            self.best_counts[index] = count
            free_mass -= self.fixed_values[index]
            is_free = count > MIN_PROBABILITY and not self.fixed_values[index]
            counts[index] = count * count / (count + self.sparsity_penalty) if is_free else 0.0
            total_count += counts[index]
        if total_count == 0:  # a row that the data never uses keeps its values
            return

        extrapolated_mass = 0.0
        for index in range(start, end):
            if values[index] and not self.fixed_values[index]:
                value = max(counts[index] * (free_mass / total_count), MIN_PROBABILITY)
                ratio = value / updated_values[index]
                updated_values[index] = value
                if ratio > 1:
                    factor = 1 + momentum * (ratio - 1)
                else:
                    factor = ratio / (ratio + momentum - momentum * ratio)
                values[index] = max(value * factor, MIN_PROBABILITY)
                extrapolated_mass += values[index]
        for index in range(start, end):
            if not self.fixed_values[index]:
                values[index] *= free_mass / extrapolated_mass
