"""Precision and recall of a model's language against the data, after Yang & Piantadosi (2022)."""

from collections.abc import Callable, Sequence

import numpy as np

from gramdsl.data.dataset import Dataset

TOP_SEQUENCE_COUNT = 25


def compute_precision(most_probable_sequences: Sequence[Sequence[str]], data: Dataset) -> float:
    """Return the fraction of the model's `TOP_SEQUENCE_COUNT` most probable sequences that are in `data`."""
    sequences = most_probable_sequences[:TOP_SEQUENCE_COUNT]
    return sum(sequence in data for sequence in sequences) / max(len(sequences), 1)


def compute_recall(score_unsmoothed: Callable[[Dataset], np.ndarray], data: Dataset) -> float:
    """Return the fraction of the `TOP_SEQUENCE_COUNT` most frequent sequences that the model can produce."""
    most_frequent = np.argsort(-data.counts, kind="stable")[:TOP_SEQUENCE_COUNT]
    subset = data.replace_counts(np.bincount(most_frequent, minlength=len(data.counts)))
    return float(np.mean(score_unsmoothed(subset) > -np.inf))
