"""Equal description lengths for models of different families that define the same distribution."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from gramdsl.data.row_table import InputData, RowTable
from gramdsl.evaluation.limited_scoring import score_shortest_first
from gramdsl.evaluation.model_metrics import MAX_OPERATIONS_PER_METRIC
from gramdsl.fitting.result import FitResult

# Two estimates of one distribution differ by a chi-squared amount, with a degree of freedom for each
# parameter that only one of them has. This allows about three.
MAX_SQUARED_DIFFERENCE = 10.0


def unify_description_lengths(fits: Sequence[FitResult], data: InputData) -> dict[str, float]:
    """Return each fit's description length by name: that of the shortest form of its distribution.

    Two models are one distribution if their certificates agree, and `data` cannot tell their scores apart.
    """
    lengths = {fit.name: fit.description_length for fit in fits}
    if isinstance(data, RowTable):
        return lengths

    @functools.cache
    def get_language_class(fit: FitResult) -> str | None:
        structure = fit.model.structure()
        return structure.kind if structure else None

    @functools.cache
    def compute_scores(fit: FitResult) -> np.ndarray:
        return score_shortest_first(fit.model.unsmoothed(), data, MAX_OPERATIONS_PER_METRIC).lower

    def is_same_distribution(first: FitResult, second: FitResult) -> bool:
        if not abs(first.log_likelihood - second.log_likelihood) < MAX_SQUARED_DIFFERENCE / 2:
            return False
        if first.model.family.name == second.model.family.name:  # one family has one code
            return False
        if get_language_class(first) is None or get_language_class(first) != get_language_class(second):
            return False
        with np.errstate(invalid="ignore"):  # an impossible sequence gives NaN, and so False
            differences = compute_scores(first) - compute_scores(second)
            return bool(data.counts @ differences**2 < MAX_SQUARED_DIFFERENCE)

    ranked = sorted((fit for fit in fits if fit.is_usable), key=lambda fit: fit.description_length)
    for shorter, longer in itertools.combinations(ranked, 2):
        if lengths[shorter.name] < lengths[longer.name] and is_same_distribution(shorter, longer):
            lengths[longer.name] = lengths[shorter.name]
    return lengths
