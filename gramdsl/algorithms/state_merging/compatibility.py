"""Alergia's two tests of whether a blue node may be merged into a red one.

The classic test compares each count with Hoeffding's bound. The test by evidence is a likelihood ratio over
the blue node's whole tree, and also measures how well the red node predicts that tree.
"""

import math

from gramdsl.algorithms.cancellation import SCALAR_OPERATION, Poller
from gramdsl.algorithms.state_merging.children import ChildIndex
from gramdsl.algorithms.state_merging.prefix_tree import NONE, PrefixTreeNode
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, Array, Struct

MIN_TESTED_VISITS = 8  # for a node to count in the likelihood ratio
UNMATCHED_STEP_PENALTY = 1.5  # nats for each step of a blue tree that the red node never took
NODE_OPERATIONS = 4 * SCALAR_OPERATION  # a visit to a node usually misses the cache


class NodePair(Struct):
    """A pair is two nodes that are reached by the same symbols from a red node and a blue node."""

    red: I32
    blue: I32


class CompatibilityTest(Struct):
    """This test compares the counts of a red node and a blue node, and of their successors."""

    nodes: Array[PrefixTreeNode]
    children: ChildIndex
    stack: Array[NodePair]
    strictness: float  # ln(2/α)
    poller: Poller

    @kernel
    def is_compatible(self, red: int, blue: int) -> bool:
        """Return whether `red` and `blue`, and all their common successors, pass Hoeffding's test."""
        nodes = self.nodes
        stack = self.stack
        depth = 1
        stack[0].red = red
        stack[0].blue = blue
        while depth:
            depth -= 1
            red = stack[depth].red
            blue = stack[depth].blue
            red_visits = nodes[red].visit_count
            blue_visits = nodes[blue].visit_count
            bound = math.sqrt(self.strictness / 2) * (1 / math.sqrt(red_visits) + 1 / math.sqrt(blue_visits))
            self.poller.add_operations(NODE_OPERATIONS)
            if abs(nodes[red].stop_count / red_visits - nodes[blue].stop_count / blue_visits) > bound:
                return False
            blue_child = nodes[blue].first_child
            while blue_child != NONE:
                red_child = self.children.find_child(red, nodes[blue_child].symbol)
                red_frequency = 0.0 if red_child == NONE else nodes[red_child].arc_count / red_visits
                if abs(red_frequency - nodes[blue_child].arc_count / blue_visits) > bound:
                    return False
                # With fewer visits than half the strictness, the bound is over 1.
                if red_child != NONE and 2 * nodes[blue_child].visit_count > self.strictness:
                    stack[depth].red = nodes[red_child].target
                    stack[depth].blue = blue_child
                    depth += 1
                blue_child = nodes[blue_child].next_sibling
                self.poller.add_operations(NODE_OPERATIONS)
            if bound < 1 and self._lacks_frequent_arc(red, blue, bound * red_visits):
                return False
        return True

    @kernel
    def _lacks_frequent_arc(self, red: int, blue: int, max_count: float) -> bool:
        """Return whether `blue` lacks a symbol that `red` has taken more than `max_count` times."""
        if not self.children.may_exceed_arc_count(red, max_count):
            return False
        child = self.nodes[red].first_child
        while child != NONE:
            node = self.nodes[child]
            if node.arc_count > max_count and self.children.find_child(blue, node.symbol) == NONE:
                return True
            child = node.next_sibling
            self.poller.add_operations(NODE_OPERATIONS)
        return False

    @kernel
    def compute_evidence(self, red: int, blue: int, min_evidence: float) -> float:
        """Return the log probability of the tree of `blue` under `red`, or minus infinity if they differ.

        It stops early once the result is known to be at most `min_evidence`.
        """
        nodes = self.nodes
        stack = self.stack
        depth = 1
        stack[0].red = red
        stack[0].blue = blue
        evidence = deviance = degrees_of_freedom = 0.0
        while depth and evidence > min_evidence:
            depth -= 1
            red = stack[depth].red
            red_node = nodes[red]
            blue_node = nodes[stack[depth].blue]
            is_tested = blue_node.visit_count >= MIN_TESTED_VISITS
            evidence += _predict_count(red_node, red_node.stop_count, blue_node.stop_count)
            red_only_count = red_node.visit_count - red_node.stop_count
            blue_only_arcs = 0
            blue_child = blue_node.first_child
            while blue_child != NONE:
                red_child = self.children.find_child(red, nodes[blue_child].symbol)
                red_count = 0
                blue_count = nodes[blue_child].arc_count
                if red_child == NONE:
                    evidence -= UNMATCHED_STEP_PENALTY * self._count_steps(blue_child, depth)
                    blue_only_arcs += 1
                else:
                    red_count = nodes[red_child].arc_count
                    stack[depth].red = nodes[red_child].target
                    stack[depth].blue = blue_child
                    depth += 1
                evidence += _predict_count(red_node, red_count, blue_count)
                if is_tested:
                    deviance += _compute_deviance(red_node, red_count, blue_node, blue_count)
                red_only_count -= red_count
                blue_child = nodes[blue_child].next_sibling
                self.poller.add_operations(NODE_OPERATIONS)
            self.poller.add_operations(NODE_OPERATIONS)
            if not is_tested:
                continue
            # The deviance of an arc that blue lacks is linear in red's count, so all such arcs are one term.
            deviance += _compute_deviance(red_node, red_only_count, blue_node, 0)
            deviance += _compute_deviance(red_node, red_node.stop_count, blue_node, blue_node.stop_count)
            degrees_of_freedom += self.children.count_children(red) + blue_only_arcs - 1
            if red_node.stop_count or blue_node.stop_count:
                degrees_of_freedom += 1
            # Laurent & Massart's bound on the tail of χ².
            margin = 2 * math.sqrt(degrees_of_freedom * self.strictness) + 2 * self.strictness
            if deviance > degrees_of_freedom + margin:
                return -math.inf
        return evidence

    @kernel
    def _count_steps(self, root: int, stack_base: int) -> int:
        """Return the number of steps that the data takes in the tree of `root`."""
        stack = self.stack
        depth = stack_base + 1
        step_count = 0
        node_count = 0
        stack[stack_base].blue = root
        while depth > stack_base:
            depth -= 1
            node = self.nodes[stack[depth].blue]
            step_count += node.visit_count
            node_count += 1
            child = node.first_child
            while child != NONE:
                stack[depth].blue = child
                depth += 1
                child = self.nodes[child].next_sibling
        self.poller.add_operations(NODE_OPERATIONS * node_count)
        return step_count


@kernel
def _predict_count(red: PrefixTreeNode, red_count: int, blue_count: int) -> float:
    """Return the log probability of `blue_count` uses of a choice that `red` has made `red_count` times."""
    return blue_count * math.log((red_count + 0.2) / (red.visit_count + 1)) if blue_count else 0.0


@kernel
def _compute_deviance(red: PrefixTreeNode, red_count: int, blue: PrefixTreeNode, blue_count: int) -> float:
    """Return one choice's term in twice the log likelihood that is lost by pooling `red` and `blue`."""
    pooled = (red_count + blue_count) / (red.visit_count + blue.visit_count)
    deviance = 0.0
    if red_count:
        deviance += 2 * red_count * math.log(red_count / red.visit_count / pooled)
    if blue_count:
        deviance += 2 * blue_count * math.log(blue_count / blue.visit_count / pooled)
    return deviance
