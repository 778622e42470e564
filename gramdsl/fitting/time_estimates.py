"""The `--time` to suggest when a budget was too small for a result."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from gramdsl.extension.status import FitStatus
from gramdsl.fitting.budget import DEFAULT_SECONDS_PER_DATASET, compute_default_seconds

SAFETY_FACTOR = 2  # for the error of an extrapolation
UNMEASURED_GROWTH = 10  # if no fit reports how much work it lacked
MIN_USABLE_FRACTION = 0.01  # a fit that did less was mostly setup, which does not grow


def estimate_required_seconds(
    model_summaries: Iterable[Mapping[str, Any]], dataset_count: int, refit_count: int = 0
) -> int:
    """Estimate the total time with which a command would support its results.

    `model_summaries` are the `FitResult.summary` of each fit on `dataset_count` data sets, which have
    `refit_count` further splits in all. Time is allocated in fixed proportions, so the measured time of every
    fit is scaled by the largest growth that any one needs, and each refit is charged as a full fit.
    """
    summaries = list(model_summaries)
    extrapolable = [summary for summary in summaries if not _is_mostly_setup(summary)]
    if any(map(_is_insufficient, extrapolable)):  # these results need not wait for a far slower model
        summaries = extrapolable
    fractions = [_get_measured_fraction(summary) for summary in summaries if _is_insufficient(summary)]
    seconds_per_dataset = sum(summary["seconds"] for summary in summaries) / dataset_count
    total_count = dataset_count + refit_count

    growth = SAFETY_FACTOR / max(min(filter(None, fractions), default=1), MIN_USABLE_FRACTION)
    scaled_fit_count = growth * total_count
    if not fractions or not all(fractions):  # a guess is applied to one split of each data set, not to all
        scaled_fit_count = max(scaled_fit_count, UNMEASURED_GROWTH * min(total_count, 2 * dataset_count))
    return math.ceil(max(scaled_fit_count * seconds_per_dataset, compute_default_seconds(total_count)))


def _is_insufficient(summary: Mapping[str, Any]) -> bool:
    return summary.get("status") == FitStatus.INSUFFICIENT


def _is_mostly_setup(summary: Mapping[str, Any]) -> bool:
    return bool((summary.get("usable_fraction") or 1) < MIN_USABLE_FRACTION)


def _get_measured_fraction(summary: Mapping[str, Any]) -> float | None:
    """Return the `usable_fraction` in `summary`, unless the fit was too brief to measure its speed."""
    if _is_mostly_setup(summary) and summary["seconds"] < DEFAULT_SECONDS_PER_DATASET:
        return None
    return summary.get("usable_fraction")
