"""The distinct sequences of a data set, in the form that kernels read."""

import weakref

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.native.intrinsics import slice_array
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct

SORT_KEY_BITS = 63


class Corpus(Struct):
    """A corpus orders the distinct sequences so that those with a common prefix are adjacent."""

    symbols: Array[I32]
    starts: Array[int]
    counts: Array[int]
    order: Array[int]  # row indices, sorted by prefix
    max_length: int

    def __init__(self, data: Dataset) -> None:
        self.symbols = data.symbols
        self.starts = data.starts
        self.counts = data.counts
        self.max_length = int(data.lengths.max())
        sort_keys = np.zeros(len(data.counts), np.int64)
        self.order = sort_keys
        self.compute_sort_keys(max(len(data.alphabet), 1).bit_length())
        self.order = np.argsort(sort_keys, kind="stable")

    @staticmethod
    def from_dataset(data: Dataset) -> Corpus:
        """Return the corpus of `data`. It is read-only, so it is cached for the lifetime of `data`."""
        return _corpus_cache.get(data) or _corpus_cache.setdefault(data, Corpus(data))

    @entry
    def compute_sort_keys(self, bits_per_symbol: int) -> None:
        """Set each entry of `order` to its row's first symbols, packed at `bits_per_symbol`."""
        for row in range(len(self.order)):
            sequence = self.get_sequence(row)
            key = 0
            for position in range(SORT_KEY_BITS // bits_per_symbol):
                key = key << bits_per_symbol | (sequence[position] + 1 if position < len(sequence) else 0)
            self.order[row] = key

    @kernel
    def get_sequence(self, row: int) -> Array[I32]:
        """Return a view of the symbols of `row`."""
        return slice_array(self.symbols, self.starts[row], self.starts[row + 1] - self.starts[row])

    @kernel
    def measure_shared_prefix(self, index: int, max_length: int) -> int:
        """Return the common prefix length of `order[index]` and its successor, up to `max_length`."""
        if index + 1 == len(self.order):
            return 0
        current = self.get_sequence(self.order[index])
        successor = self.get_sequence(self.order[index + 1])
        max_length = min(max_length, len(current), len(successor))
        length = 0
        while length < max_length and current[length] == successor[length]:
            length += 1
        return length


_corpus_cache: weakref.WeakKeyDictionary[Dataset, Corpus] = weakref.WeakKeyDictionary()
