"""Scoring within a limit on counted operations, so that no result depends on the clock."""

import math

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.extension.capabilities import ConvertsToAutomaton, ConvertsToGrammar
from gramdsl.extension.models import Model, ScoreBounds

MAX_SCORING_WORK = 2e9  # in the units of `Model.scoring_work`
FIRST_BATCH_SIZE = 1000  # as a sum of squared lengths
BATCH_GROWTH = 2.0


def score_shortest_first(model: Model, data: Dataset, max_operations: float) -> ScoreBounds:
    """Bound the log probability of each distinct sequence of `data`. An unscored one gets -inf and 0.

    `max_operations` limits the total `ScoreBounds.operation_count` that `model` reports, which is returned
    too. It does not apply to an automaton or a grammar, whose `scoring_work` is reliable.
    """
    sequence_count = len(data.counts)
    lower, upper = np.full(sequence_count, -math.inf), np.zeros(sequence_count)
    order = np.argsort(data.lengths, kind="stable")
    order = order[model.scoring_work(data.lengths[order]).cumsum() <= MAX_SCORING_WORK]
    cumulative_sizes = (data.lengths[order].astype(float) ** 2).cumsum()
    size_limit: float = FIRST_BATCH_SIZE
    if _has_predictable_cost(model):
        size_limit = max_operations = math.inf
    start = 0
    operation_count = 0.0
    # Each batch about doubles the operations so far.
    while start < len(order) and BATCH_GROWTH * operation_count < max_operations:
        end = max(int(np.searchsorted(cumulative_sizes, size_limit, side="right")), start + 1)
        rows = np.sort(order[start:end])
        batch = model.compute_score_bounds(data.replace_counts(np.bincount(rows, minlength=sequence_count)))
        lower[rows], upper[rows] = batch.lower, batch.upper
        operation_count += batch.operation_count
        start = end
        size_limit = BATCH_GROWTH * cumulative_sizes[end - 1]
    return ScoreBounds(lower, upper, operation_count)


def _has_predictable_cost(model: Model) -> bool:
    if isinstance(model, ConvertsToAutomaton):
        return True
    return isinstance(model, ConvertsToGrammar) and model.convert_to_grammar() is not None
