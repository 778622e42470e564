"""Subsampling a data set, so that a search can start on less data."""

import numpy as np

from gramdsl.data.dataset import Dataset


def draw_subsample(data: Dataset, symbol_count: int, generator: np.random.Generator) -> Dataset:
    """Draw random sequences of `data` with about `symbol_count` symbols in total, truncating longer ones."""
    fraction = np.ceil(symbol_count * data.sequences / max(data.tokens, 1)) / data.sequences
    counts = generator.binomial(data.counts, min(fraction, 1))
    if not counts @ data.lengths:  # the subsample must have a symbol
        counts[np.argmax(data.lengths)] += 1
    return data.replace_counts(counts, symbol_count)
