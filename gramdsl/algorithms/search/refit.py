"""Fitting the result of a search on a sample to all the data, without overrunning the budget."""

import math
from collections.abc import Callable, Iterable

from gramdsl.algorithms.cancellation import POLL_INTERVAL, compute_grace_seconds
from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.algorithms.estimation.probability_table import ProbabilityTable
from gramdsl.algorithms.search.trials import Trial
from gramdsl.data.dataset import Dataset
from gramdsl.execution.work import Work


def select_affordable_trial[M, R: ProbabilityTable](
    ranked: Iterable[Trial[M]],
    create_start: Callable[[M], R],
    sample: Dataset,
    data: Dataset,
    work: Work,
    start_time: float,
) -> tuple[Trial[M], R]:
    """Return the best trial whose start has time for one pass over `data`, or else the smallest.

    A pass is timed on `sample`, and scaled by `Rows.estimate_pass_cost`.
    """
    selected: tuple[Trial[M], R] | None = None
    for trial in ranked:
        if trial.retained_model is None or (selected and 2 * trial.size > selected[0].size):
            continue
        start = create_start(trial.model)
        selected = trial, start
        cost = start.estimate_pass_cost(data)
        if sample is data or work.deadline == math.inf or cost < POLL_INTERVAL:
            break
        seconds = EmEstimator(sample, 1).measure_pass_seconds(start) * cost / start.estimate_pass_cost(sample)
        if seconds <= work.remaining_seconds + compute_grace_seconds(start_time) / 2:
            break
    assert selected
    return selected
