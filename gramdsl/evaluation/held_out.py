"""Scoring models on sequences that they were not fitted to."""

import math
from dataclasses import dataclass

import numpy as np

from gramdsl.data.row_table import InputData
from gramdsl.errors import InputError
from gramdsl.extension.models import SCORE_TOLERANCE, Model

NORMAL_QUANTILE = 1.96  # of a 95% interval
ROUNDING_TOLERANCE = 1e-9  # nats, below which two losses are equal


@dataclass(frozen=True)
class HeldOutScore:
    """One model's columns in the comparison. Losses are in nats per sequence."""

    held_out_loss: float | None = None
    # The 95% interval of its excess over the lowest loss, paired by sequence:
    excess_from: float | None = None
    excess_to: float | None = None


@dataclass(frozen=True)
class LengthScore:
    """One model's loss and coverage on sequences longer than any that it was fitted to."""

    longer_loss: float | None = None
    longer_coverage: float | None = None


def compute_losses(model: Model, data: InputData) -> np.ndarray | None:
    """Return the loss on each distinct sequence of `data`.

    Return None if their mean is only an upper bound, or if a sequence is past the model's limits.
    """
    try:
        bounds = model.compute_score_bounds(data)
    except InputError:
        return None
    is_inexact = bounds.upper > bounds.lower
    total_gap = (bounds.upper[is_inexact] - bounds.lower[is_inexact]) @ data.counts[is_inexact]
    return -bounds.lower if total_gap <= SCORE_TOLERANCE * data.sequences else None


def compute_mean_loss(model: Model, data: InputData) -> float | None:
    losses = compute_losses(model, data)
    return None if losses is None else float(np.average(losses, weights=data.counts))


def compute_length_score(model: Model, data: InputData) -> LengthScore:
    unsmoothed_losses = compute_losses(model.unsmoothed(), data)
    if unsmoothed_losses is None:
        return LengthScore(compute_mean_loss(model, data))
    coverage = float(np.average(unsmoothed_losses < math.inf, weights=data.counts))
    return LengthScore(compute_mean_loss(model, data), coverage)


def compare_losses(
    losses: dict[str, np.ndarray], unit_counts: np.ndarray, multiplicities: np.ndarray
) -> dict[str, HeldOutScore]:
    """Compare each model's mean loss with the lowest.

    The arrays have an entry for each class of sampling units. Copies add weight, but no precision.
    """
    weights = unit_counts * multiplicities / (unit_counts @ multiplicities)
    means = {name: float(model_losses @ weights) for name, model_losses in losses.items()}
    scores = {name: HeldOutScore(mean) for name, mean in means.items()}
    finite_names = [name for name, mean in means.items() if math.isfinite(mean)]
    unit_count = int(unit_counts.sum())
    if unit_count < 2:
        return scores
    for name in finite_names:
        excesses = losses[name] - losses[min(finite_names, key=means.__getitem__)]
        excesses[np.abs(excesses) < ROUNDING_TOLERANCE] = 0
        mean_excess = float(excesses @ weights)
        variance = (excesses - mean_excess) ** 2 @ (weights**2 / unit_counts) * unit_count / (unit_count - 1)
        half_width = NORMAL_QUANTILE * math.sqrt(variance)
        scores[name] = HeldOutScore(means[name], mean_excess - half_width, mean_excess + half_width)
    return scores
