"""Finding a node's child by symbol in constant time, whatever the size of the alphabet."""

import numpy as np

from gramdsl.algorithms.state_merging.prefix_tree import NONE, PrefixTreeNode
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.arena import mix

MAX_SCANNED_CHILDREN = 8  # the children of a node with more are also put in a hash table


class IndexEntry(Struct):
    """An entry holds one node's links and totals in a `ChildIndex`."""

    next_in_bucket: I32
    child_count: I32  # zero unless the node's children are in the hash table
    max_arc_count: int  # among those children


class ChildIndex(Struct):
    """This index makes every change to a list of children. Few pages of its arrays are ever touched."""

    nodes: Array[PrefixTreeNode]
    entries: Array[IndexEntry]  # by node
    buckets: Array[I32]

    def __init__(self, nodes: np.ndarray) -> None:
        self.nodes = nodes
        self.entries = IndexEntry.array(len(nodes))
        self.buckets = np.zeros(1 << len(nodes).bit_length(), np.int32)

    @kernel
    def find_child(self, parent: int, symbol: int) -> int:
        """Return the child of `parent` that has `symbol`, or `NONE`."""
        nodes = self.nodes
        child = nodes[parent].first_child
        for _ in range(MAX_SCANNED_CHILDREN + 1):
            if child == NONE or nodes[child].symbol == symbol:
                return child
            child = nodes[child].next_sibling
        self.count_children(parent)
        child = self.buckets[self._hash_arc(parent, symbol)]
        while child != NONE and (nodes[child].parent != parent or nodes[child].symbol != symbol):
            child = self.entries[child].next_in_bucket
        return child

    @kernel
    def count_children(self, parent: int) -> int:
        """Return the number of children of `parent`, and put them in the hash table if they are many."""
        if self.entries[parent].child_count:
            return self.entries[parent].child_count
        child_count = 0
        child = self.nodes[parent].first_child
        while child != NONE:
            child_count += 1
            child = self.nodes[child].next_sibling
        child = self.nodes[parent].first_child
        while child != NONE and child_count > MAX_SCANNED_CHILDREN:
            self._insert_child(parent, child)
            child = self.nodes[child].next_sibling
        return child_count

    @kernel
    def may_exceed_arc_count(self, parent: int, limit: float) -> bool:
        """Return false only if no arc from `parent` has a count above `limit`."""
        return (
            self.count_children(parent) <= MAX_SCANNED_CHILDREN or self.entries[parent].max_arc_count > limit
        )

    @kernel
    def add_child(self, parent: int, child: int) -> None:
        """Move `child`, whose former parent has been passed to `remove_children`, to `parent`."""
        node = self.nodes[child]
        node.parent = parent
        node.next_sibling = self.nodes[parent].first_child
        self.nodes[parent].first_child = child
        if self.entries[parent].child_count:
            self._insert_child(parent, child)

    @kernel
    def add_arc_count(self, child: int, count: int) -> None:
        """Add `count` to the arc into `child`."""
        node = self.nodes[child]
        node.arc_count += count
        entry = self.entries[node.parent]
        if entry.child_count:
            entry.max_arc_count = max(entry.max_arc_count, node.arc_count)

    @kernel
    def remove_children(self, parent: int) -> None:
        """Take the children of `parent` out of the hash table, before it is merged."""
        entries = self.entries
        child = self.nodes[parent].first_child
        while child != NONE and entries[parent].child_count:
            bucket = self._hash_arc(parent, self.nodes[child].symbol)
            previous = self.buckets[bucket]
            if previous == child:
                self.buckets[bucket] = entries[child].next_in_bucket
            else:
                while entries[previous].next_in_bucket != child:
                    previous = entries[previous].next_in_bucket
                entries[previous].next_in_bucket = entries[child].next_in_bucket
            entries[parent].child_count -= 1
            child = self.nodes[child].next_sibling

    @kernel
    def _insert_child(self, parent: int, child: int) -> None:
        bucket = self._hash_arc(parent, self.nodes[child].symbol)
        entry = self.entries[parent]
        self.entries[child].next_in_bucket = self.buckets[bucket]
        self.buckets[bucket] = child
        entry.child_count += 1
        entry.max_arc_count = max(entry.max_arc_count, self.nodes[child].arc_count)

    @kernel
    def _hash_arc(self, parent: int, symbol: int) -> int:
        return hash_arc(parent, symbol) & len(self.buckets) - 1


@kernel
def hash_arc(source: int, symbol: int) -> int:
    """Return a hash whose low 32 bits depend on all the bits of `source` and `symbol`."""
    return mix(mix(1, source), symbol) >> 32
