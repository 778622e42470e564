"""A trie of the data's prefixes, whose edges are stored in one hash table."""

from typing import Any

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.arena import mix

ROOT = 0  # the root is never a child, so 0 also marks a missing child


class Prefix(Struct):
    """A prefix is a node of the trie."""

    parent: I32
    symbol: I32
    sequence_count: int  # the number of sequences that begin with this prefix


class Trie(Struct):
    """This trie counts the sequences that begin with each prefix of up to `max_depth` symbols."""

    prefixes: Array[Prefix]
    prefix_count: int
    slots: Array[I32]  # a hash table of indices into `prefixes`
    max_depth: int  # longer prefixes are omitted
    symbols: Array[I32]
    starts: Array[int]
    counts: Array[int]

    def __init__(self, data: Dataset, max_depth: int) -> None:
        capacity = 1 + int(np.minimum(data.lengths, max_depth).sum())
        self.prefixes = Prefix.array(capacity)
        self.slots = np.zeros(2 << capacity.bit_length(), np.int32)
        self.symbols = data.symbols
        self.starts = data.starts
        self.counts = data.counts
        self.max_depth = max_depth
        self.insert_sequences()

    @entry
    def insert_sequences(self) -> None:
        """Insert the prefixes of every sequence."""
        self.prefix_count = 1
        for row in range(len(self.counts)):
            prefix = ROOT
            start = self.starts[row]
            self.prefixes[ROOT].sequence_count += self.counts[row]
            for position in range(start, min(self.starts[row + 1], start + self.max_depth)):
                slot = find_slot(self.slots, self.prefixes, prefix, self.symbols[position])
                if not self.slots[slot]:
                    self.prefixes[self.prefix_count].parent = prefix
                    self.prefixes[self.prefix_count].symbol = self.symbols[position]
                    self.slots[slot] = self.prefix_count
                    self.prefix_count += 1
                prefix = self.slots[slot]
                self.prefixes[prefix].sequence_count += self.counts[row]

    @kernel
    def find_child(self, parent: int, symbol: int) -> int:
        """Return the index of the prefix that extends `parent` by `symbol`, or 0 if there is none."""
        return self.slots[find_slot(self.slots, self.prefixes, parent, symbol)]


@kernel
def find_slot(slots: Array[I32], nodes: Any, parent: int, symbol: int) -> int:
    """Return the index in `slots` of the node with `parent` and `symbol`, or of the empty slot for it."""
    mask = len(slots) - 1
    slot = mix(parent << 16, symbol) >> 32 & mask
    while slots[slot]:
        node = nodes[slots[slot]]
        if (node.parent == parent) & (node.symbol == symbol):
            break
        slot = (slot + 1) & mask
    return slot
