"""This module computes ArviZ's rank-normalised R-hat and bulk effective size (Vehtari et al. 2021)."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

MIN_DRAWS = 8  # in each run
MIN_RANGE = 1e-9  # a statistic with a smaller range is constant


def load_diagnostics() -> Any:
    """Import ArviZ's diagnostics. This takes most of a second, so a family calls it before it is timed."""
    from arviz_stats.base import array_stats

    return array_stats


def compute_convergence_diagnostics(statistics: Iterable[np.ndarray]) -> dict[str, float]:
    """Return the lowest `effective_size` and the highest `r_hat` of `statistics`, where they are defined.

    Each statistic is indexed by run and draw. One that is constant, or has too few draws, is ignored.
    """
    varying_statistics = [
        values.astype(float)
        for values in statistics
        if values.shape[1] >= MIN_DRAWS and np.ptp(values) > MIN_RANGE
    ]
    if not varying_statistics:
        return {}
    array_stats = load_diagnostics()
    with np.errstate(all="ignore"):
        effective_sizes = [float(array_stats.ess(values)) for values in varying_statistics]
        r_hats = [float(array_stats.rhat(values)) for values in varying_statistics if len(values) > 1]
    diagnostics = {"effective_size": min(effective_sizes)}
    if defined_r_hats := [r_hat for r_hat in r_hats if not math.isnan(r_hat)]:
        diagnostics["r_hat"] = max(defined_r_hats)
    return diagnostics
