"""Fitting a model's probabilities by EM, and pruning the result."""

import contextlib
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gramdsl.algorithms.cancellation import CancelledError, cancel_when, raise_if_cancelled
from gramdsl.algorithms.estimation.em import MAX_STALLED_ITERATIONS, EmLoop
from gramdsl.algorithms.estimation.iteration import iterate_em
from gramdsl.algorithms.estimation.probability_table import ProbabilityTable
from gramdsl.algorithms.estimation.result import EmResult
from gramdsl.data.dataset import Dataset
from gramdsl.execution.work import Work

MIN_USED_COUNT = 0.02  # an entry with a lower expected count is treated as zero
COARSE_TOLERANCE = 1e-5  # in nats per token
FINE_TOLERANCE = 1e-8
MIN_TOLERANCE_TOKENS = 1000  # smaller data has the same absolute tolerance
MIN_TIMED_SECONDS = 0.02
UNLIMITED_ITERATIONS = 10**9
PRUNING_FACTOR = 1e-15  # scales the entries that are candidates for pruning
MIN_REQUIRED_COUNT = 1e-6  # a candidate that keeps this expected count has no substitute


@dataclass(frozen=True)
class EmEstimator:
    """An estimator fits any `ProbabilityTable` to `data` by EM.

    `max_iterations` limits each run of EM. `fixed_values` has the value of each entry that may not change,
    and 0 elsewhere; with None, every entry is free.

    Each method raises `CancelledError` if the caller's `cancel_when` stops it before it has a result.
    """

    data: Dataset
    max_iterations: int
    fixed_values: np.ndarray | None = None

    def evaluate_model[R: ProbabilityTable](self, model: R) -> EmResult[R]:
        """Normalise `model`, and return it with its expected counts and log likelihood from one E step."""
        values = self._normalize_rows(model)
        model = model.replace_values(values)
        counts = np.zeros_like(values)
        expectation = model.create_expectation(self.data, counts)
        log_likelihood = expectation.compute_counts()
        return EmResult(
            model, model.replace_values(counts), model, log_likelihood, expectation.uncovered_count
        )

    def measure_pass_seconds(self, model: ProbabilityTable) -> float:
        """Return the seconds that one E step of `model` takes, averaged over several if they are short."""
        normalized = model.replace_values(self._normalize_rows(model))
        expectation = normalized.create_expectation(self.data, np.zeros_like(model.values))
        start_time = time.monotonic()
        pass_count = 0
        while not pass_count or time.monotonic() < start_time + MIN_TIMED_SECONDS:
            expectation.compute_counts()
            pass_count += 1
        return (time.monotonic() - start_time) / pass_count

    def run_em[R: ProbabilityTable](
        self,
        work: Work,
        start: R,
        iterations: int = UNLIMITED_ITERATIONS,
        tolerance: float = COARSE_TOLERANCE,
        sparsity_penalty: float = 0,
    ) -> EmResult[R]:
        """Run EM from `start` until it converges, reaches `iterations` or exhausts the budget of `work`.

        `start` need not be normalised, and is not modified. Each iteration is one step of `work`, and
        progress is checkpointed. With no budget left, `start` is only evaluated.

        EM has converged when three consecutive iterations each gain at most `tolerance` nats per token. About
        `sparsity_penalty` is subtracted from every expected count, which drives redundant entries to zero.
        """
        values = self._normalize_rows(start)
        counts = np.zeros_like(values)
        best_counts = np.zeros_like(values)
        best_values = values.copy()
        updated_values = values.copy()
        expectation = start.replace_values(values).create_expectation(self.data, counts)
        em = EmLoop(
            compute_counts=expectation.compute_counts,
            row_starts=start.row_starts,
            fixed_values=np.zeros_like(values) if self.fixed_values is None else self.fixed_values,
            values=values,
            counts=counts,
            best_values=best_values,
            best_counts=best_counts,
            updated_values=updated_values,
            tolerance=tolerance * max(self.data.tokens, MIN_TOLERANCE_TOKENS),
            sparsity_penalty=sparsity_penalty,
            last_gain=math.inf,
        )
        iterate_em(em, expectation, work, min(iterations, self.max_iterations))
        if not em.iterations:
            raise_if_cancelled()
            return self.evaluate_model(start)
        return EmResult(
            model=start.replace_values(updated_values),
            counts=start.replace_values(best_counts),
            evaluated=start.replace_values(best_values),
            log_likelihood=em.log_likelihood,
            uncovered=expectation.uncovered_count,
            iterations=em.iterations,
            converged=em.stalled_count >= MAX_STALLED_ITERATIONS,
            last_gain=em.last_gain,
        )

    def run_successive_halving[R: ProbabilityTable](
        self, work: Work, starts: Iterable[R], iterations: int
    ) -> list[EmResult[R]]:
        """Run EM from each of `starts`, by successive halving, within the budget of `work`.

        Each start runs for `iterations`. The worse half is then dropped and the rest run twice as long, until
        one remains, which runs to convergence. Return all the results, with that one last. A cancellation
        omits the starts that were not run.
        """
        dropped = list[EmResult[R]]()
        fits = list[EmResult[R]]()
        try:
            for start in starts:
                fits.append(self.run_em(work, start, iterations))
        except CancelledError:
            if not fits:
                raise
        while len(fits) > 1:
            fits.sort(key=lambda fit: fit.log_likelihood)
            dropped += fits[: len(fits) // 2]
            iterations = 2 * iterations
            fits = [self.resume_em(work, fit, iterations) for fit in fits[len(fits) // 2 :]]
        return [*dropped, self.resume_em(work, fits[0])]

    def resume_em[R: ProbabilityTable](
        self, work: Work, fit: EmResult[R], iterations: int = UNLIMITED_ITERATIONS
    ) -> EmResult[R]:
        """Continue `fit` for up to `iterations`. Return it as is if it has converged or `work` is over."""
        if fit.converged or work.is_over or fit.iterations >= self.max_iterations:
            return fit
        try:
            continued = self.run_em(work, fit.model, min(iterations, self.max_iterations - fit.iterations))
        except CancelledError:
            return fit
        return replace(continued, iterations=fit.iterations + continued.iterations)

    def finalize_fit[R: ProbabilityTable](
        self, work: Work, fit: EmResult[R], prune_threshold: float | None
    ) -> EmResult[R]:
        """Converge `fit` to `FINE_TOLERANCE`, prune it and refit it, as far as `work` allows.

        `prune_threshold` is passed to `prune_entries`, except that 0 disables pruning. The result's counts
        and log likelihood are exactly those of its `model`.
        """
        with contextlib.suppress(CancelledError), cancel_when(lambda: work.is_cancelled):
            with work.part(1 if prune_threshold == 0 else 0.5, "converge") as converge_work:
                if not converge_work.is_over:
                    fit = self.run_em(converge_work, fit.model, tolerance=FINE_TOLERANCE)
            model = fit.model
            is_converged = fit.converged
            if prune_threshold != 0:
                model = self.prune_entries(fit, prune_threshold)
                if not work.is_over:
                    fit = self.run_em(work, model, tolerance=FINE_TOLERANCE)
                    model = fit.model
                    is_converged = fit.converged or (is_converged and prune_threshold is None)
            return replace(
                self.evaluate_model(model),
                iterations=fit.iterations,
                converged=is_converged,
                last_gain=fit.last_gain,
            )
        return fit.undo_last_step()

    def prune_entries[R: ProbabilityTable](self, fit: EmResult[R], threshold: float | None) -> R:
        """Return the model of `fit` with its probabilities below `threshold` set to zero.

        If `threshold` is None, the entries with an expected count below `MIN_USED_COUNT` are pruned. Fixed
        entries, the maximum of each row, and entries that a sequence requires are never pruned. An entry is
        required if the data still uses it after scaling by `PRUNING_FACTOR`. The result is not normalised.
        """
        values = fit.model.values
        starts = fit.model.row_starts
        is_small = fit.counts.values < MIN_USED_COUNT if threshold is None else values < threshold
        is_small &= values < np.repeat(np.maximum.reduceat(values, starts[:-1]), np.diff(starts))
        if self.fixed_values is not None:
            is_small &= self.fixed_values == 0
        if not values[is_small].any():
            return fit.model
        scaled_model = fit.model.replace_values(np.where(is_small, values * PRUNING_FACTOR, values))
        counts = self.evaluate_model(scaled_model).counts.values
        return fit.model.replace_values(np.where(is_small & (counts < MIN_REQUIRED_COUNT), 0, values))

    def _normalize_rows(self, model: ProbabilityTable) -> np.ndarray:
        """Return the values of `model`, with the free entries scaled so that each row sums to 1."""
        values = model.values
        starts = model.row_starts
        fixed_values = np.zeros_like(values) if self.fixed_values is None else self.fixed_values
        free_values = np.where(fixed_values > 0, 0, values)
        free_totals = np.add.reduceat(free_values, starts[:-1])
        fixed_totals = np.add.reduceat(fixed_values, starts[:-1])
        factors = np.maximum(1 - fixed_totals, 0) / np.where(free_totals > 0, free_totals, 1)
        return np.asarray(fixed_values + free_values * np.repeat(factors, np.diff(starts)))
