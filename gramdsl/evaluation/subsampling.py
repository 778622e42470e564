"""A random subsample of a data set that is cheap enough to score."""

import math
from collections.abc import Iterable

import numpy as np

from gramdsl.data.row_table import InputData
from gramdsl.extension.models import Model

MAX_SCORING_WORK = 1e9  # in the units of `Model.scoring_work`


def subsample_counts(
    data: InputData,
    models: Iterable[Model],
    max_sequences: float = math.inf,
    max_work: float = MAX_SCORING_WORK,
) -> np.ndarray:
    """Return the counts of a seeded random subsample of `data` that each of `models` can afford to score.

    Every occurrence is kept with the same probability: the highest at which at most `max_sequences` distinct
    sequences remain, and they take at most `max_work`. All the counts may be zero.
    """
    work = np.max([model.scoring_work(data.lengths) for model in models], axis=0)
    if len(work) <= max_sequences and work.sum() <= max_work:
        return data.counts
    # Give each occurrence a uniform key, and keep those below a threshold. Only each minimum is drawn.
    generator = np.random.default_rng(0)
    min_keys = generator.beta(1, data.counts)
    order = np.argsort(min_keys)
    is_affordable = (np.cumsum(work[order]) <= max_work) & (np.arange(len(order)) < max_sequences)
    if is_affordable.all():
        return data.counts
    threshold = min_keys[order[is_affordable.sum()]]
    selected = order[is_affordable]
    probabilities = (threshold - min_keys[selected]) / (1 - min_keys[selected])
    counts = np.zeros_like(data.counts)
    counts[selected] = 1 + generator.binomial(data.counts[selected] - 1, probabilities)
    return counts
