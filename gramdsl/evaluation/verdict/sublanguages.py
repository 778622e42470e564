"""The parts of a data set that share no symbols, and the lengths that occur in one."""

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.model_metrics import MIN_SEQUENCES

MAX_SUBLANGUAGES = 8
MIN_LENGTH_DENSITY = 0.85
MIN_NEIGHBOR_COUNT = 5  # sequences on each side of a missing length, for its absence to be significant


def split_sublanguages(data: Dataset) -> list[Dataset]:
    """Split the non-empty sequences by connected component of symbols, largest first.

    Each result has only its own symbols as its alphabet. Components too small to test are pooled.
    """
    import networkx

    data = data.replace_counts(np.where(data.lengths > 0, data.counts, 0))
    first_symbols = data.symbols[data.starts[:-1]].astype(np.int64)
    pairs = np.unique(np.repeat(first_symbols, data.lengths) * len(data.alphabet) + data.symbols)
    graph = networkx.Graph([divmod(pair, len(data.alphabet)) for pair in pairs.tolist()])
    component_by_symbol = np.zeros(len(data.alphabet), int)
    for index, symbols in enumerate(networkx.connected_components(graph)):
        component_by_symbol[list(symbols)] = index

    components = component_by_symbol[first_symbols]
    sizes = np.bincount(components, data.counts)
    largest = np.argsort(-sizes, kind="stable")[:MAX_SUBLANGUAGES]
    largest = largest[sizes[largest] >= MIN_SEQUENCES]
    masks = [components == component for component in largest] + [~np.isin(components, largest)]
    return [data.replace_counts(np.where(mask, data.counts, 0)).normalize() for mask in masks if mask.any()]


def count_lengths(data: Dataset) -> np.ndarray:
    """Return the number of sequences of each length from 0."""
    return np.bincount(data.lengths, data.counts)


def has_length_gaps(data: Dataset, is_possible: np.ndarray) -> bool:
    """Whether the lengths skip values that `is_possible` allows, other than by a constant step.

    Lengths such as 1, 2, 4, 8 may be an experimenter's choice, or the reason why a language is not regular.
    """
    length_counts = count_lengths(data)
    observed = np.flatnonzero(length_counts)
    step = max(int(np.gcd.reduce(np.diff(observed))), 1)
    expected = np.arange(observed[0], observed[-1] + 1, step)
    expected = expected[is_possible[expected]]
    missing = expected[length_counts[expected] == 0]

    next_indices = np.searchsorted(observed, missing)
    neighbor_counts = np.minimum(
        length_counts[observed[next_indices - 1]], length_counts[observed[next_indices]]
    )
    if (neighbor_counts >= MIN_NEIGHBOR_COUNT).any():
        return True
    # The longest quarter of the lengths is sparse in any sample.
    upper_quartile = observed[3 * len(observed) // 4]
    return bool((length_counts[expected[expected <= upper_quartile]] > 0).mean() < MIN_LENGTH_DENSITY)
