"""Subsamples of the data that are small enough for grammar induction to parse."""

from dataclasses import dataclass, replace

import numpy as np

from gramdsl.algorithms.estimation.subsampling import draw_subsample
from gramdsl.api import Dataset
from gramdsl.formalisms.grammars.pcfg import RuleTable

MIN_COMPARED_SEQUENCES = 5
MIN_DENSE_SEQUENCES = 3


@dataclass(frozen=True)
class CompactSample:
    """This subsample has an alphabet of only its symbols, which keeps a dense grammar small."""

    data: Dataset
    terminals: list[int]  # for each of its symbols, the index in the full alphabet

    def restore_terminals(self, table: RuleTable) -> RuleTable:
        """Return `table` under the full alphabet."""
        return {
            head: {
                tuple(part if isinstance(part, str) else self.terminals[part] for part in body): count
                for body, count in row.items()
            }
            for head, row in table.items()
        }


def drop_long_sequences(data: Dataset, max_splits: int, generator: np.random.Generator) -> Dataset:
    """Return `data`, without its longer sequences if its charts have more than `max_splits` splits."""
    order = np.argsort(data.lengths * generator.uniform(1, 3, len(data.counts)), kind="stable")
    count = max(
        int(np.searchsorted(np.cumsum(data.lengths[order] ** 3 / 6), max_splits)), MIN_COMPARED_SEQUENCES
    )
    if count >= len(order):
        return data
    counts = np.zeros_like(data.counts)
    counts[order[:count]] = data.counts[order[:count]]
    return data.replace_counts(counts)


def draw_small_sample(data: Dataset, span_count: int, generator: np.random.Generator) -> CompactSample:
    """Draw non-empty sequences with about `span_count` spans: usually short ones, if sequences repeat."""
    if generator.random() < 0.8 - 0.6 * np.mean(data.counts == 1) ** 8:
        subset = _select_short_sequences(data, span_count, float(generator.choice([0, 0.5, 1])), generator)
    else:
        symbol_count = 2 * span_count * data.tokens / (data.counts @ data.lengths**2)
        subset = draw_subsample(
            data, max(int(symbol_count), MIN_DENSE_SEQUENCES * int(data.lengths.max())), generator
        )
        subset = subset.replace_counts(np.where(subset.lengths > 0, subset.counts, 0))
    terminals, symbols = np.unique(subset.symbols, return_inverse=True)
    alphabet = tuple(data.alphabet[terminal] for terminal in terminals)
    return CompactSample(
        replace(subset, alphabet=alphabet, symbols=symbols.astype(np.int32)), terminals.tolist()
    )


def _select_short_sequences(
    data: Dataset, span_count: int, flatness: float, generator: np.random.Generator
) -> Dataset:
    """Select short sequences. A higher `flatness` evens their counts, giving rare ones more weight."""
    order = np.argsort(data.lengths * generator.uniform(1, 1.3, len(data.counts)), kind="stable")
    order = order[data.lengths[order] > 0]
    count = int(np.searchsorted(np.cumsum(data.lengths[order] ** 2 / 2), span_count))
    selected = order[: max(count, MIN_DENSE_SEQUENCES)]
    counts = np.zeros_like(data.counts)
    counts[selected] = np.ceil(4 * data.counts[selected] ** (1 - flatness))
    return data.replace_counts(counts)
