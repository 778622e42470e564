"""The prefix tree of the data, with its nodes ordered by length and then by alphabet."""

import numpy as np

from gramdsl.algorithms.cancellation import SCALAR_OPERATION, Poller
from gramdsl.data.dataset import Dataset
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct

NONE = 0  # the root is never a child or a sibling


class PrefixTreeNode(Struct):
    """A node is a state and the arc into it. Only the arc remains once the state is merged."""

    symbol: I32
    parent: I32
    target: I32  # the node itself, until it is merged
    first_child: I32
    next_sibling: I32
    rank: I32  # the smallest index among the nodes that were folded into this one
    arc_count: int
    visit_count: int
    stop_count: int


class PrefixTreeBuilder(Struct):
    """This builder sorts the sequences, and adds a node for each symbol after a common prefix."""

    symbols: Array[I32]
    starts: Array[int]
    counts: Array[int]
    order: Array[int]
    sort_buffer: Array[int]
    shared_lengths: Array[int]  # by index in `order`
    next_nodes: Array[int]  # by depth: the index that its next node gets
    path: Array[int]  # by depth: the nodes of the last sequence
    nodes: Array[PrefixTreeNode]
    poller: Poller

    @entry
    def sort_sequences(self) -> None:
        """Set `order` by a bottom-up merge sort, and then `shared_lengths`."""
        order = self.order
        row_count = len(order)
        run_length = 1
        while run_length < row_count:
            for start in range(0, row_count - run_length, 2 * run_length):
                self._merge_runs(start, start + run_length, min(start + 2 * run_length, row_count))
            run_length *= 2
        for index in range(1, row_count):
            self.shared_lengths[index] = self._measure_shared_prefix(order[index - 1], order[index])

    @kernel
    def _merge_runs(self, start: int, middle: int, end: int) -> None:
        """Merge the sorted ranges of `order` from `start` to `middle` and from `middle` to `end`."""
        order = self.order
        left_run = self.sort_buffer
        for index in range(start, middle):
            left_run[index] = order[index]
        left = start
        right = middle
        while left < middle:
            index = left + right - middle
            if right < end and self._is_before(order[right], left_run[left]):
                order[index] = order[right]
                right += 1
            else:
                order[index] = left_run[left]
                left += 1

    @kernel
    def _is_before(self, first_row: int, second_row: int) -> bool:
        """Return whether `first_row` precedes `second_row` in lexicographic order."""
        length = self._measure_shared_prefix(first_row, second_row)
        first = self.starts[first_row] + length
        second = self.starts[second_row] + length
        if second == self.starts[second_row + 1]:
            return False
        return first == self.starts[first_row + 1] or self.symbols[first] < self.symbols[second]

    @kernel
    def _measure_shared_prefix(self, first_row: int, second_row: int) -> int:
        first = self.starts[first_row]
        second = self.starts[second_row]
        length = 0
        max_length = min(self.starts[first_row + 1] - first, self.starts[second_row + 1] - second)
        while length < max_length and self.symbols[first + length] == self.symbols[second + length]:
            length += 1
        self.poller.add_operations(4 * (SCALAR_OPERATION + length))
        return length

    @entry
    def add_sequences(self) -> None:
        """Create the nodes of each sequence in `order`, and add its count along its path."""
        nodes = self.nodes
        path = self.path
        for index in range(len(self.order)):
            row = self.order[index]
            start = self.starts[row]
            length = self.starts[row + 1] - self.starts[row]
            for depth in range(self.shared_lengths[index] + 1, length + 1):
                child = self.next_nodes[depth]
                parent = path[depth - 1]
                node = nodes[child]
                node.symbol = self.symbols[start + depth - 1]
                node.parent = parent
                node.target = node.rank = child
                if nodes[parent].first_child == NONE:
                    nodes[parent].first_child = child
                else:
                    nodes[child - 1].next_sibling = child
                path[depth] = child
                self.next_nodes[depth] = child + 1
                self.poller.add_operations(4 * SCALAR_OPERATION)
            for depth in range(length + 1):
                nodes[path[depth]].arc_count += self.counts[row]
                nodes[path[depth]].visit_count += self.counts[row]
            nodes[path[length]].stop_count += self.counts[row]


def build_prefix_tree(data: Dataset) -> np.ndarray:
    """Return the array of `PrefixTreeNode`s for the prefixes of `data`."""
    row_count = len(data.counts)
    depth_count = int(data.lengths.max()) + 1
    order = np.arange(row_count)
    shared_lengths = np.zeros(row_count, np.int64)
    builder = PrefixTreeBuilder(
        symbols=data.symbols,
        starts=data.starts,
        counts=data.counts,
        order=order,
        sort_buffer=np.empty_like(order),
        shared_lengths=shared_lengths,
        path=np.zeros(depth_count, np.int64),
        poller=Poller(),
    )
    builder.sort_sequences()

    # Entry d counts the nodes of depth d + 1.
    level_sizes = np.cumsum(np.bincount(shared_lengths, minlength=depth_count) - np.bincount(data.lengths))
    level_starts = np.append([0, 1], 1 + np.cumsum(level_sizes))
    builder.nodes = nodes = PrefixTreeNode.array(int(level_starts[-1]))
    builder.next_nodes = level_starts
    builder.add_sequences()
    return np.asarray(nodes)
