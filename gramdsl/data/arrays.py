"""Array routines for concatenated sequences."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

BATCH_SIZE = 1 << 16  # bounds the number of temporary Python objects


class IndexEncoder[Key: Hashable]:
    """A callable that assigns consecutive indices to keys, in order of first occurrence."""

    def __init__(self) -> None:
        self._index_by_key: dict[Key, int] = defaultdict(itertools.count().__next__)

    def __call__(self, keys: Iterable[Key]) -> np.ndarray:
        return np.fromiter(map(self._index_by_key.__getitem__, keys), np.int32)

    @property
    def keys(self) -> list[Key]:
        """The distinct keys, in index order."""
        return list(self._index_by_key)


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the offset of each sequence with these `lengths`, followed by the total length."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenate_ranges(offsets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `range(offset, offset + length)` for each offset and length."""
    starts = compute_offsets(lengths)
    indices = np.repeat(offsets - starts[:-1], lengths)
    indices += np.arange(starts[-1])
    return indices


def deduplicate_sequences(
    symbols: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the symbols and starts of the distinct sequences, and each input sequence's index among them."""
    dtype = np.min_scalar_type(symbols.max(initial=0))
    buffer = symbols.astype(dtype).tobytes()
    numbering = IndexEncoder[bytes]()
    index_batches = [np.zeros(0, np.int32)]
    for batch_start in range(0, len(starts) - 1, BATCH_SIZE):
        offsets = (starts[batch_start : batch_start + BATCH_SIZE + 1] * dtype.itemsize).tolist()
        index_batches.append(numbering([buffer[start:end] for start, end in itertools.pairwise(offsets)]))
    sequences = numbering.keys
    lengths = np.fromiter(map(len, sequences), np.int64) // dtype.itemsize
    return np.frombuffer(b"".join(sequences), dtype), compute_offsets(lengths), np.concatenate(index_batches)


def factorize_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factorize non-negative integers into `(unique_values, indices)`, ordered by first occurrence."""
    is_run_start = np.concatenate([[True], values[1:] != values[:-1]])[: len(values)]
    run_starts = np.flatnonzero(is_run_start)
    first_indices = np.full(values.max(initial=-1) + 1, len(values))
    np.minimum.at(first_indices, values[run_starts], run_starts)
    unique_values = values[np.sort(first_indices[first_indices < len(values)])]
    index_by_value = np.zeros(len(first_indices), np.int32)
    index_by_value[unique_values] = np.arange(len(unique_values))
    return unique_values, index_by_value[values]
