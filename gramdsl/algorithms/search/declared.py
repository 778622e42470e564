"""Fitting the weights of a model whose structure a spec declares."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from gramdsl.algorithms.cancellation import CancelledError, cancel_after_grace
from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.algorithms.estimation.probability_table import ProbabilityTable
from gramdsl.algorithms.estimation.result import EmResult
from gramdsl.algorithms.search.driver import StructureSearch
from gramdsl.algorithms.search.problem import Job, RestartGroup, SearchProblem
from gramdsl.algorithms.search.trials import RANDOM_ORIGIN, Trial
from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.execution.work import Work
from gramdsl.wording import format_option

SEARCH_FRACTION = 0.9  # of the budget; the rest refits the best restart
MAX_USABLE_GAIN = 1e-4  # of the last iteration of EM, as a fraction of the log likelihood


@dataclass(frozen=True, eq=False)
class DeclaredProblem[R: ProbabilityTable](SearchProblem[EmResult[R]]):
    """This problem fits the weights of `start`, and keeps its structure.

    Each of `restart_count` restarts multiplies the entries at the mask `is_unknown` by random noise. If there
    are none, EM runs once from `start`. `compute_metrics` returns a restart's row in the history.
    """

    data: Dataset
    estimator: EmEstimator
    start: R
    is_unknown: np.ndarray
    restart_count: int
    noise_shape: float  # of the gamma distribution that scales unknown weights
    batch_iterations: int  # before the worse half of a batch is dropped
    compute_metrics: Callable[[EmResult[R]], dict[str, Any]]

    @override
    def list_initial_jobs(self, is_first_stage: bool) -> Sequence[Job[EmResult[R]]]:
        return () if self.is_unknown.any() else [self._fit_declared_weights]

    @override
    def list_restart_groups(self) -> Sequence[RestartGroup[EmResult[R]]]:
        if not self.is_unknown.any():
            return ()
        return [
            RestartGroup(1, self.restart_count, self.start.estimate_pass_cost(self.data), self._run_restarts)
        ]

    @override
    def refine_model(self, model: EmResult[R], origin: str, work: Work) -> Iterator[Trial[EmResult[R]]]:
        yield self._create_trial(origin, self.estimator.run_em(work, model.model))

    @override
    def save_model(self, model: EmResult[R]) -> Any:
        return model.save()

    @override
    def load_model(self, saved: Any) -> EmResult[R]:
        return EmResult.load(self.start, saved)

    @override
    def describe_trial(self, trial: Trial[EmResult[R]]) -> str:
        return f"log likelihood {trial.score:,.1f}"

    def _fit_declared_weights(self, work: Work) -> Iterator[Trial[EmResult[R]]]:
        yield self._create_trial("written", self.estimator.run_em(work, self.start))

    def _run_restarts(self, count: int, work: Work) -> Iterator[Trial[EmResult[R]]]:
        """Yield a trial for each of `count` random restarts, which compete by successive halving."""
        noise = work.generator.gamma(self.noise_shape, size=(count, len(self.is_unknown)))
        starts = map(self.start.replace_values, self.start.values * np.where(self.is_unknown, noise, 1))
        for fit in self.estimator.run_successive_halving(work, starts, self.batch_iterations):
            yield self._create_trial(RANDOM_ORIGIN, fit)

    def _create_trial(self, origin: str, fit: EmResult[R]) -> Trial[EmResult[R]]:
        """Score `fit` by the covered sequences, which are the same for every restart."""
        return Trial(origin, fit, fit.log_likelihood, 1, 0, self.compute_metrics(fit), is_restart=True)


@dataclass(frozen=True)
class DeclaredFit[R: ProbabilityTable]:
    """This is the result of `fit_declared_model`."""

    fit: EmResult[R]
    history: list[dict[str, Any]]  # the metrics of each restart
    is_complete: bool  # every restart was run, and EM converged
    is_usable: bool  # a restart finished, or EM had stopped making large gains


def fit_declared_model[R: ProbabilityTable](
    problem: DeclaredProblem[R], warm_starts: Sequence[R], prune_threshold: float | None, work: Work
) -> DeclaredFit[R]:
    """Run the restarts of `problem` and the `warm_starts`, and return the best, converged and pruned.

    `prune_threshold` is that of `EmEstimator.finalize_fit`. Raise `InputError` if the budget of `work` ends
    before one pass over the data.
    """
    start_time = time.monotonic()
    estimator = problem.estimator
    warm_start_fits = [EmResult.from_model(model, model, 0.0) for model in warm_starts]
    search = StructureSearch(lambda _: problem, problem.data, warm_starts=warm_start_fits)
    with work.part(SEARCH_FRACTION, "search") as search_work:
        search.run_stages(search_work)

    state = search.last_stage.state
    try:
        with cancel_after_grace(work, start_time):
            best = (
                state.archive.ranked[0].model
                if state.archive.ranked
                else estimator.evaluate_model(problem.start)
            )
    except CancelledError:
        message = "the fit was stopped before one pass over the data had finished"
        raise InputError(message, hint=t"raise {format_option('time')}") from None
    with work.part(1, "finish") as finish_work:
        fit = estimator.finalize_fit(finish_work, best, prune_threshold)

    has_free_weights = estimator.fixed_values is None or bool(
        ((problem.start.values > 0) & (estimator.fixed_values == 0)).any()
    )
    is_complete = not has_free_weights or (search.is_complete and fit.converged)
    has_plateaued = min(best.last_gain, fit.last_gain) <= MAX_USABLE_GAIN * abs(fit.log_likelihood)
    return DeclaredFit(fit, state.history, is_complete, is_usable=has_plateaued or bool(state.best_scores))
