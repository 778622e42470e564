"""This module implements the priority queue of pending branches, which pops the most probable first.

Paths are popped in descending order of probability, so the branches created with any one outcome
probability (say 1/3) arrive already sorted. They are appended to a linked list, selected by hashing that
probability, and the heap holds only the head of each list.
"""

import numpy as np

from gramdsl.native.intrinsics import to_word
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.arena import HASH_MULTIPLIER

_BUCKET_BITS = 7
_BUCKET_COUNT = 1 << _BUCKET_BITS
_BUCKET_SHIFT = 64 - _BUCKET_BITS

# Special values of `PendingBranch.next_branch`.
_END = 0
POPPED = -1


class PendingBranch(Struct):
    """A pending branch is a forked path and a run of equally probable outcomes to resume it with."""

    probability: float
    outcome: I32  # the index of the run's first outcome
    path: I32
    next_branch: I32
    rank: I32  # a lower bound on the steps executed by the end of this branch


class HeapEntry(Struct):
    """A heap entry refers to the first branch of one sorted list."""

    probability: float
    branch: int


class BranchQueue(Struct):
    """A branch queue is a max-heap of sorted lists of branches."""

    branches: Array[PendingBranch]  # branch 0 is the sentinel that ends every list
    branch_count: int
    tails: Array[I32]  # the last branch pushed in each bucket
    heap: Array[HeapEntry]
    size: int  # of the heap
    step_limit: int
    cutoff: float  # a branch whose probability is at most this is discarded

    def __init__(self, capacity: int, step_limit: int) -> None:
        self.branches = PendingBranch.array(capacity)
        self.heap = HeapEntry.array(capacity)
        self.tails = np.zeros(_BUCKET_COUNT, np.int32)
        self.step_limit = step_limit

    @kernel
    def clear(self, cutoff: float) -> None:
        """Remove all branches, and set the probability `cutoff`."""
        self.branch_count, self.size, self.cutoff = 1, 0, cutoff
        tails = self.tails
        for bucket in range(_BUCKET_COUNT):
            tails[bucket] = _END

    @kernel
    def push(
        self, probability: float, outcome_probability: float, path: int, outcome: int, run_length: int
    ) -> None:
        """Add a branch, unless its `probability` is at most the cutoff or the queue is full.

        The branch resumes `path` with each of the `run_length` outcomes from index `outcome`.
        """
        if probability <= self.cutoff or self.branch_count == len(self.branches):
            return
        branches, index = self.branches, self.branch_count
        bucket = (to_word(outcome_probability) * HASH_MULTIPLIER >> _BUCKET_SHIFT) & (_BUCKET_COUNT - 1)
        tail = branches[self.tails[bucket]]
        is_in_order = tail.probability >= probability
        rank = tail.rank + run_length if is_in_order else run_length
        if rank >= self.step_limit:  # no less probable branch can be reached
            self.cutoff = probability
        branch = branches[index]
        branch.probability, branch.outcome, branch.path = probability, outcome, path
        branch.next_branch, branch.rank = _END, rank
        self.branch_count, self.tails[bucket] = index + 1, index
        if is_in_order and tail.next_branch == _END:
            tail.next_branch = index
        else:
            self._insert_head(probability, index)

    @kernel
    def pop(self) -> PendingBranch:
        """Remove and return the most probable branch."""
        heap = self.heap
        branch = self.branches[heap[0].branch]
        replacement = branch.next_branch
        branch.next_branch = POPPED
        if replacement == _END:
            self.size -= 1
            replacement = heap[self.size].branch
        self._replace_root(self.branches[replacement].probability, replacement)
        return branch

    @kernel
    def _insert_head(self, probability: float, branch: int) -> None:
        """Add a heap entry for the list that starts at `branch`, and sift it up."""
        heap, index = self.heap, self.size
        self.size = index + 1
        while index > 0 and heap[(index - 1) >> 1].probability < probability:
            parent = (index - 1) >> 1
            heap[index] = heap[parent]
            index = parent
        heap[index].probability, heap[index].branch = probability, branch

    @kernel
    def _replace_root(self, probability: float, branch: int) -> None:
        """Replace the heap's root with an entry for `branch`, and sift it down."""
        heap, size, index = self.heap, self.size, 0
        while 2 * index + 1 < size:
            child = 2 * index + 1
            # Select the larger child without a branch, which would be unpredictable.
            child += (child + 1 < size) & (heap[child + 1].probability > heap[child].probability)
            if heap[child].probability <= probability:
                break
            heap[index].probability, heap[index].branch = heap[child].probability, heap[child].branch
            index = child
        heap[index].probability, heap[index].branch = probability, branch
