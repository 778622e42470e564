"""Alergia (Carrasco & Oncina 1994), which merges the states of a prefix tree.

Red nodes are the states of the automaton so far. Their other children are blue, and each is the root of a
tree. A blue node is merged into a red one that it does not differ from, or else turns red.

The classic method takes blue nodes in the tree's order, and merges each into the first red that passes the
test. A folded node has the position of its first prefix in that order. The evidence method takes the most
frequent blue node, and the red one that predicts its tree best.
"""

import math

import numpy as np

from gramdsl.algorithms.cancellation import Poller
from gramdsl.algorithms.state_merging.children import ChildIndex
from gramdsl.algorithms.state_merging.compatibility import NODE_OPERATIONS, CompatibilityTest, NodePair
from gramdsl.algorithms.state_merging.prefix_tree import NONE, PrefixTreeNode
from gramdsl.algorithms.state_merging.transitions import Transitions
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct

NO_PARTNER = -1
RED = -1  # in `heap_positions`


class StateMerger(Struct):
    """This merger runs red-blue state merging on a prefix tree, one blue node at a time."""

    nodes: Array[PrefixTreeNode]
    children: ChildIndex
    test: CompatibilityTest
    by_evidence: bool
    max_states: int
    reds: Array[I32]
    red_count: int
    blue_heap: Array[I32]  # a binary heap, from position 1
    blue_count: int
    heap_positions: Array[I32]  # by node: positive if it is blue, `RED`, or else 0
    # Each blue node in turn, and the red that it joined. Finding those is slow, so a checkpoint keeps them.
    decided_nodes: Array[I32]
    partners: Array[I32]
    decision_count: int
    restored_count: int  # of partners that came from a checkpoint

    def __init__(self, tree: np.ndarray, alpha: float, by_evidence: bool, max_states: int) -> None:
        """Prepare to merge the nodes of `tree`, which is modified."""
        self.nodes = tree
        self.children = ChildIndex(tree)
        self.test = CompatibilityTest(
            nodes=tree,
            children=self.children,
            stack=NodePair.array(len(tree)),
            strictness=math.log(2 / alpha),
            poller=Poller(),
        )
        self.by_evidence = by_evidence
        self.max_states = max_states
        self.reds, self.blue_heap, self.heap_positions, self.decided_nodes, self.partners = (
            np.zeros(len(tree) + 1, np.int32) for _ in range(5)
        )
        self.blue_count = 1  # the root, which has no red node to join

    def restore_partners(self, partners: np.ndarray) -> None:
        """Replay `partners`, from a previous run's `get_partners`, as the first decisions."""
        np.asarray(self.partners)[: len(partners)] = partners
        self.restored_count = len(partners)

    def get_partners(self) -> np.ndarray:
        """Return a copy of the partners that have been decided or restored."""
        return np.asarray(self.partners)[: max(self.decision_count, self.restored_count)].copy()

    def get_transitions(self) -> Transitions:
        """Return the arcs among the red nodes. They are valid even after a cancellation."""
        reds = np.asarray(self.reds)[: max(self.red_count, 1)]
        arcs = np.asarray(self.nodes)[np.asarray(self.decided_nodes)[1 : max(self.decision_count, 1)]]
        by_index = np.argsort(reds)
        sources, targets = (
            by_index[np.searchsorted(reds[by_index], arcs[end])] for end in ("parent", "target")
        )
        return Transitions(len(reds), sources, arcs["symbol"].astype(np.int64), targets)

    @entry
    def decide_nodes(self, count: int) -> int:
        """Decide `count` blue nodes, and return how many. They are fewer at the end, or at `max_states`."""
        for step in range(count):
            if not self.blue_count:
                return step
            blue = self.blue_heap[1]
            red = self.partners[self.decision_count]
            is_valid = red == NO_PARTNER or (0 <= red < len(self.nodes) and self.heap_positions[red] == RED)
            if self.decision_count >= self.restored_count or not is_valid:
                red = self._find_partner(blue)
            if red == NO_PARTNER and self.red_count == self.max_states:
                return step
            self._pop_blue()
            self.decided_nodes[self.decision_count] = blue
            self.partners[self.decision_count] = red
            self.decision_count += 1
            if red == NO_PARTNER:
                self._promote_node(blue)
            else:
                self.nodes[blue].target = red
                self._fold_tree(red, blue)
        return count

    @kernel
    def _find_partner(self, blue: int) -> int:
        """Return the red node to merge `blue` into, or `NO_PARTNER` if none is compatible."""
        best_red = NO_PARTNER
        best_evidence = -math.inf
        for index in range(self.red_count):
            red = self.reds[index]
            if self.by_evidence:
                evidence = self.test.compute_evidence(red, blue, best_evidence)
                if evidence > best_evidence:
                    best_red = red
                    best_evidence = evidence
            elif self.test.is_compatible(red, blue):
                return red
        return best_red

    @kernel
    def _promote_node(self, blue: int) -> None:
        """Make `blue` red, and its children blue."""
        self.reds[self.red_count] = blue
        self.heap_positions[blue] = RED
        self.red_count += 1
        child = self.nodes[blue].first_child
        while child != NONE:
            self._push_blue(child)
            child = self.nodes[child].next_sibling

    @kernel
    def _fold_tree(self, red: int, blue: int) -> None:
        """Add the counts of the tree of `blue` to `red` and its successors, which adopt the rest of it."""
        nodes = self.nodes
        children = self.children
        stack = self.test.stack
        depth = 1
        stack[0].red = red
        stack[0].blue = blue
        while depth:
            depth -= 1
            surviving = stack[depth].red
            merged = stack[depth].blue
            nodes[surviving].visit_count += nodes[merged].visit_count
            nodes[surviving].stop_count += nodes[merged].stop_count
            nodes[surviving].rank = min(nodes[surviving].rank, nodes[merged].rank)
            if self.heap_positions[surviving] > 0:
                self._sift_up(surviving, self.heap_positions[surviving])
            children.remove_children(merged)
            child = nodes[merged].first_child
            while child != NONE:
                next_child = nodes[child].next_sibling
                surviving_child = children.find_child(surviving, nodes[child].symbol)
                if surviving_child == NONE:
                    children.add_child(surviving, child)
                    if self.heap_positions[surviving] == RED:
                        self._push_blue(child)
                else:
                    children.add_arc_count(surviving_child, nodes[child].arc_count)
                    stack[depth].red = nodes[surviving_child].target
                    stack[depth].blue = child
                    depth += 1
                child = next_child
                self.test.poller.add_operations(NODE_OPERATIONS)

    @kernel
    def _has_priority(self, first: int, second: int) -> bool:
        """Return whether the blue node `first` is decided before `second`."""
        first_node = self.nodes[first]
        second_node = self.nodes[second]
        if not self.by_evidence:
            return first_node.rank < second_node.rank
        if first_node.visit_count != second_node.visit_count:
            return first_node.visit_count > second_node.visit_count
        return first < second

    @kernel
    def _push_blue(self, node: int) -> None:
        self.blue_count += 1
        self._sift_up(node, self.blue_count)

    @kernel
    def _sift_up(self, node: int, position: int) -> None:
        """Store `node` in the heap at `position`, or above it if it has priority over its ancestors."""
        while position > 1 and self._has_priority(node, self.blue_heap[position // 2]):
            self._set_heap_entry(position, self.blue_heap[position // 2])
            position //= 2
        self._set_heap_entry(position, node)

    @kernel
    def _pop_blue(self) -> None:
        """Remove the first blue node from the heap."""
        heap = self.blue_heap
        position = 1
        first = heap[1]
        last = heap[self.blue_count]
        self.blue_count -= 1
        while 2 * position <= self.blue_count:
            child = 2 * position
            if child < self.blue_count and self._has_priority(heap[child + 1], heap[child]):
                child += 1
            if not self._has_priority(heap[child], last):
                break
            self._set_heap_entry(position, heap[child])
            position = child
        self._set_heap_entry(position, last)
        self.heap_positions[first] = 0

    @kernel
    def _set_heap_entry(self, position: int, node: int) -> None:
        self.blue_heap[position] = node
        self.heap_positions[node] = position
