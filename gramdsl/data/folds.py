"""The one splitter of data sets, for cross-validation, learning curves and a family's own held-out set.

A split depends on the multiset of sequences and on the generator, and not on the order of the file.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gramdsl.data.copies import find_repeated_blocks
from gramdsl.data.dataset import Dataset
from gramdsl.data.observations import Observations

HOLDOUT_FOLDS = 5  # a single split holds out one fold of this many
MAX_EXACT_UNITS = 10**9 - 1  # the most that NumPy draws from without replacement
# By chance, this many counts share a divisor with a probability of about 2**-20.
MIN_COUNTS_FOR_COMMON_DIVISOR = 20
HASH_MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


@dataclass(frozen=True)
class SamplingUnits[DataT: Observations]:
    """The independent observations of a data set. A row and its copies are one unit.

    Equal sequences are otherwise separate units, since new data would repeat them too. Units with the same
    sequence and the same number of copies form one class, and a subset is a count for each class.
    """

    data: DataT  # with its distinct sequences in an order that depends only on their content
    original_indices: np.ndarray  # of those sequences, in the data set that was given
    sequence_indices: np.ndarray  # of each class, in `data`
    multiplicities: np.ndarray  # of each class: the sequences in one unit
    counts: np.ndarray  # of each class: its units
    file_order: np.ndarray | None  # the class of each unit, in the file's order, unless rows have counts

    @classmethod
    def find(cls, data: DataT) -> SamplingUnits[DataT]:
        """Group the rows of `data` into independent units, and the units into classes."""
        order = np.argsort(_hash_sequences(data), kind="stable")
        row_ranks = np.argsort(order)[data.rows]
        total_weights = _add_copies_to_originals(data)
        is_original = total_weights > 0
        unit_counts = np.gcd(total_weights, data.row_weights)[is_original]
        multiplicities = total_weights[is_original] // unit_counts

        base = int(multiplicities.max()) + 1
        keys, class_indices = np.unique(row_ranks[is_original] * base + multiplicities, return_inverse=True)
        counts = np.zeros(len(keys), np.int64)
        np.add.at(counts, class_indices, unit_counts)
        # A file that was pasted several times and then sorted or counted has no repeated block.
        divisor = np.gcd.reduce(counts) if len(counts) >= MIN_COUNTS_FOR_COMMON_DIVISOR else 1
        sorted_data = data.only(np.argsort(row_ranks, kind="stable"))
        return cls(
            data=sorted_data,
            original_indices=order[np.isin(order, data.rows)],
            sequence_indices=keys // base,
            multiplicities=keys % base * divisor,
            counts=counts // divisor,
            file_order=_list_units_in_order(class_indices, divisor) if unit_counts.max() == 1 else None,
        )

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def count_sequences(self, unit_counts: np.ndarray, *, with_copies: bool = True) -> np.ndarray:
        """Return the count of each distinct sequence of `data`, given a count of units for each class."""
        sequence_counts = np.zeros_like(self.data.counts)
        np.add.at(
            sequence_counts,
            self.sequence_indices,
            unit_counts * self.multiplicities if with_copies else unit_counts,
        )
        return sequence_counts

    def select(
        self, unit_counts: np.ndarray, *, with_copies: bool = True, is_held_out: bool = False
    ) -> DataT:
        """Return the data of these units, with the groups and locations of its rows.

        Held-out units take each sequence's last rows, and others its first, so that the two are disjoint.
        """
        counts = self.count_sequences(unit_counts, with_copies=with_copies)
        if not is_held_out:
            return self.data.replace_counts(counts)
        return self.data.select_rows(
            self.data.row_weights - self.data.allocate_counts(self.data.counts - counts)
        )

    def shuffle_rows(self, generator: np.random.Generator) -> SamplingUnits[DataT]:
        """Reorder the rows of each sequence, so that which of them are held out is random."""
        order = np.lexsort((generator.random(len(self.data.rows)), self.data.rows))
        return replace(self, data=self.data.replace_rows(self.data.rows[order], order))

    def draw_folds(self, fold_count: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
        """Partition the units at random, and yield each fold as a count for each class."""
        remaining = self.counts
        for remaining_folds in range(fold_count, 0, -1):
            fold = draw_subset(remaining, -(-int(remaining.sum()) // remaining_folds), generator)
            remaining = remaining - fold
            yield fold


def draw_subset(counts: np.ndarray, size: int, generator: np.random.Generator) -> np.ndarray:
    """Draw `size` of the items that `counts` counts, without replacement, and return their counts."""
    total = int(counts.sum())
    if total > MAX_EXACT_UNITS:  # the size is then only approximate
        return np.asarray(generator.binomial(counts, size / total))
    return generator.multivariate_hypergeometric(counts, size)


def draw_holdout_counts(data: Dataset, generator: np.random.Generator) -> np.ndarray:
    """Return, for each distinct sequence, its count in a random fifth of `data`.

    `data` must have at least two sequences. The other four fifths have a symbol if `data` has any.
    """
    units = SamplingUnits.find(data)
    counts = np.zeros_like(data.counts)
    while True:
        counts[units.original_indices] = units.count_sequences(
            next(units.draw_folds(HOLDOUT_FOLDS, generator))
        )
        if data.tokens == 0 or counts @ data.lengths < data.tokens:
            return counts


def split_holdout(data: Dataset, generator: np.random.Generator) -> tuple[Dataset, Dataset]:
    """Split `data` into a training set and the fifth that `draw_holdout_counts` draws."""
    counts = draw_holdout_counts(data, generator)
    return data.replace_counts(data.counts - counts), data.replace_counts(counts)


def _add_copies_to_originals(data: Observations) -> np.ndarray:
    """Return the weight of each row, with that of each row of a repeated block moved to its original."""
    originals = np.arange(len(data.rows))
    for block in find_repeated_blocks(data):
        period = block.first - block.original  # less than its length if the block overlaps its original
        rows = block.original + np.arange(block.length) % period
        originals[block.first : block.first + block.length] = originals[rows]
    weights = np.zeros(len(originals), np.int64)
    np.add.at(weights, originals, data.row_weights)
    return weights


def _list_units_in_order(class_indices: np.ndarray, rows_per_unit: int) -> np.ndarray:
    """Return `class_indices` with only the first of every `rows_per_unit` occurrences of a class."""
    if rows_per_unit == 1:
        return class_indices
    rows = np.argsort(class_indices, kind="stable")[::rows_per_unit]
    return np.asarray(class_indices[np.sort(rows)])


def _hash_sequences(data: Observations) -> np.ndarray:
    """Return a 64-bit hash of each distinct sequence's symbols."""
    symbols, starts = data.flatten_items()
    positions = np.arange(len(symbols)) - np.repeat(starts[:-1], data.lengths)
    hashes = (positions.astype(np.uint64) << np.uint64(32)) + symbols.astype(np.uint64) + np.uint64(1)
    for multiplier in HASH_MULTIPLIERS:
        hashes *= multiplier
        hashes ^= hashes >> np.uint64(31)
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes, out=hashes)])
    return np.asarray(np.diff(totals[starts]))
