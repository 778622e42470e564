"""This module indexes a data set's sequences, to find those within one edit of a string.

One edit leaves the prefix or the suffix of a sequence unchanged, if the two cover less than all of it. Each
sequence is therefore hashed three times with its length: by prefix, by suffix, and in full.
"""

import functools
from typing import Any

import numpy as np

from gramdsl.api import I32, Array, Dataset, Struct, entry, kernel, mix, slice_array

PREFIX_KEY, SUFFIX_KEY, FULL_KEY, KEY_COUNT = range(4)


class EditIndex(Struct):
    """An edit index is a hash table with separate chaining. It has one node per sequence and kind of key."""

    symbols: Array[I32]
    starts: Array[int]
    first_nodes: Array[I32]  # by bucket; nodes are numbered from 1, and 0 ends a list
    next_nodes: Array[I32]  # by node

    @kernel
    def get_row(self, node: int) -> int:
        """Return the row of the data to which `node` belongs."""
        return (node - 1) // KEY_COUNT

    @kernel
    def get_sequence(self, node: int) -> Array[I32]:
        """Return the sequence to which `node` belongs."""
        row = self.get_row(node)
        return slice_array(self.symbols, self.starts[row], self.starts[row + 1] - self.starts[row])

    @kernel
    def find_bucket(self, string: Any, length: int, key_kind: int) -> int:
        """Return the bucket of the sequences of `length` that match `string` on the key `key_kind`."""
        key_length = length if key_kind == FULL_KEY else compute_affix_length(length)
        start = len(string) - key_length if key_kind == SUFFIX_KEY else 0
        digest = mix(key_kind, length)
        for position in range(start, start + key_length):
            digest = mix(digest, string[position])
        mask = len(self.first_nodes) // KEY_COUNT - 1
        return ((digest >> 32) & mask) * KEY_COUNT + key_kind

    @entry
    def insert_sequences(self) -> None:
        """Insert every node into its bucket."""
        for node in range(1, len(self.next_nodes)):
            sequence = self.get_sequence(node)
            bucket = self.find_bucket(sequence, len(sequence), (node - 1) % KEY_COUNT)
            self.next_nodes[node] = self.first_nodes[bucket]
            self.first_nodes[bucket] = node


@kernel
def compute_affix_length(length: int) -> int:
    """Return the length of the prefix key and of the suffix key, for a sequence of `length` symbols."""
    return max(length - 1, 0) // 2


@functools.lru_cache(maxsize=1)
def build_edit_index(data: Dataset) -> EditIndex:
    """Return an index of the distinct sequences of `data`."""
    row_count = len(data.counts)
    index = EditIndex(
        symbols=data.symbols,
        starts=data.starts,
        first_nodes=np.zeros((KEY_COUNT * 2) << row_count.bit_length(), np.int32),
        next_nodes=np.zeros(KEY_COUNT * row_count + 1, np.int32),
    )
    index.insert_sequences()
    return index
