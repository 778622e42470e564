"""This module computes the expected count of each rule in the data, by the outside algorithm.

It differentiates the inside pass in reverse mode. A cell's outside values are the derivatives of the log
likelihood with respect to its inside values, and a rule's count is its weight times its own derivative.
"""

import math
from collections.abc import Callable

import numpy as np

from gramdsl.algorithms.cancellation import SCALAR_OPERATION
from gramdsl.algorithms.charts.binary import RuleBlock
from gramdsl.algorithms.charts.chart import SCALE_FACTOR, CellSplit, Chart
from gramdsl.algorithms.charts.inside import create_pair_sum_kernel
from gramdsl.algorithms.charts.scoring import ExactFiller
from gramdsl.algorithms.charts.semirings import LOG_ZERO_THRESHOLD, REAL
from gramdsl.algorithms.charts.substrings import EMPTY_CELL
from gramdsl.algorithms.estimation.linear_algebra import (
    Floats,
    add_outer_products,
    allocate_aligned,
    create_tiled_kernel,
    multiply_vector_matrix,
)
from gramdsl.algorithms.underflow import add_logs
from gramdsl.native.intrinsics import copy_to_stack, slice_array
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.lanes import load_lanes, store_lanes, sum_lanes
from gramdsl.native.structs import Array, Struct

MAX_GRADIENT = 1e250  # derivatives are clamped to this, to prevent overflow

_sum_pairs = create_pair_sum_kernel(REAL)


@create_tiled_kernel
def _backpropagate_pairs(tile_width: int) -> Callable[..., None]:
    """Return a kernel that propagates the gradients of a block's pair sums to both parts of every split."""

    @kernel
    def backpropagate_tile(
        column: int,
        width: int,
        inside: Floats,
        outside: Floats,
        splits: Array[CellSplit],
        block: RuleBlock,
        pair_gradients: Floats,
    ) -> None:
        gradients = load_lanes(pair_gradients, column, tile_width)
        left_symbol = block.left
        first_right = block.first_right + column
        for index in range(len(splits)):
            split = splits[index]
            left = split.left + left_symbol
            right = split.right + first_right
            left_value = inside[left] * split.factor
            outside[left] += sum_lanes(gradients * load_lanes(inside, right, tile_width)) * split.factor
            store_lanes(outside, right, load_lanes(outside, right, tile_width) + gradients * left_value)

    return backpropagate_tile


class ChartExpectation(Struct):
    """This is the E-step of the inside-outside algorithm. Its gradients are zero between calls."""

    chart: Chart
    fill_batch: Callable[[int], int]
    counts: Array[float]  # of the original rules
    outside: Array[float]
    transposed_weights: Array[float]  # of the blocks
    block_gradients: Array[float]
    rule_gradients: Array[float]
    link_gradients: Array[float]
    uncovered_count: int  # the number of sequences of probability zero, which are left out

    def __init__(self, chart: Chart, counts: np.ndarray) -> None:
        binary = chart.binary
        self.chart = chart
        self.counts = counts
        self.fill_batch = ExactFiller(chart).fill_batch
        self.outside = allocate_aligned(len(chart.inside))
        self.transposed_weights = allocate_aligned(binary.block_entry_count)
        self.block_gradients = allocate_aligned(binary.block_entry_count)
        self.rule_gradients = np.zeros(len(binary.rules))
        self.link_gradients = np.zeros(len(binary.links))

    @entry
    def compute_counts(self) -> float:
        """Set `counts`, and return the log likelihood of the sequences that have non-zero probability."""
        chart = copy_to_stack(self.chart)
        chart.binary = copy_to_stack(chart.binary)
        corpus = chart.substrings.corpus
        for index in range(len(chart.binary.rules)):
            rule = chart.binary.rules[index]
            if rule.right >= 0:
                self.transposed_weights[rule.transposed_offset] = chart.closure.get_weight(index)

        log_likelihood = 0.0
        uncovered_count = 0
        batch_start = 0
        while batch_start < len(corpus.order):
            batch_end = self.fill_batch(batch_start)
            for index in range(batch_start, batch_end):
                row = corpus.order[index]
                if chart.scores[row] == -math.inf:
                    uncovered_count += corpus.counts[row]
                else:
                    log_likelihood += corpus.counts[row] * chart.scores[row]
                    self._add_root_gradient(chart, chart.substrings.root_cells[row], corpus.counts[row])
            for cell_index in range(chart.substrings.cell_count - 1, EMPTY_CELL, -1):
                if self.chart.is_scaled:
                    self._backpropagate_cell(chart, cell_index)
                    chart.poll_cancellation(cell_index, 2)
                else:
                    self._backpropagate_log_cell(chart, cell_index)
                    chart.poll_cancellation(cell_index, SCALAR_OPERATION)
            batch_start = batch_end
        self.uncovered_count = uncovered_count
        self._backpropagate_empty_cell(chart)
        self._collect_counts(chart)
        return log_likelihood

    @kernel
    def _add_root_gradient(self, chart: Chart, root_cell: int, sequence_count: int) -> None:
        """Add `sequence_count` sequences to the outside value of the start symbol in `root_cell`."""
        offset = root_cell * chart.binary.stride
        if self.chart.is_scaled:
            self.outside[offset] += sequence_count / chart.inside[offset]
        elif root_cell == EMPTY_CELL:
            self.outside[offset] += sequence_count / chart.closure.empty_weights[0]
        else:
            self.outside[offset] += sequence_count

    @kernel
    def _backpropagate_cell(self, chart: Chart, cell_index: int) -> None:
        """Propagate the outside values at `cell_index` to the rules and the substrings, and clear them."""
        binary = chart.binary
        inside = chart.get_values(cell_index)
        outside = slice_array(self.outside, cell_index * len(inside), len(inside))
        total = 0.0
        for symbol in range(len(inside)):
            outside[symbol] = min(outside[symbol], MAX_GRADIENT) if inside[symbol] else 0.0
            total += outside[symbol]
        if not total:
            return

        self._backpropagate_links(chart, outside)
        for index in range(len(self.link_gradients)):
            link = binary.links[index]
            self.link_gradients[index] += outside[link.head] * inside[link.child]
        splits = chart.collect_splits(cell_index, 1.0)
        lexical_rules = chart.get_lexical_rules(cell_index)
        for _ in range(chart.summaries[cell_index].scale_exponent - chart.split_exponent):
            for symbol in range(len(inside)):
                outside[symbol] = min(outside[symbol] * SCALE_FACTOR, MAX_GRADIENT)
        for index in range(len(lexical_rules)):
            rule_index = lexical_rules[index]
            self.rule_gradients[rule_index] += outside[binary.rules[rule_index].head]
        if len(splits):
            for index in range(len(binary.blocks)):
                block = binary.blocks[index]
                block_splits = chart.select_splits(splits, block)
                if len(block_splits):
                    head_gradients = slice_array(outside, block.first_head, block.head_count)
                    self._backpropagate_block(chart, block, block_splits, head_gradients)
        for symbol in range(len(inside)):
            outside[symbol] = 0.0

    @kernel
    def _backpropagate_log_cell(self, chart: Chart, cell_index: int) -> None:
        """Do the work of `_backpropagate_cell` on a chart of logarithms.

        Derivatives could overflow, so `outside` holds expected counts: derivatives times inside values.
        """
        binary = chart.binary
        inside = chart.get_values(cell_index)
        log_gradients = chart.scratch
        self._extract_log_gradients(chart, cell_index, log_gradients)
        for index in range(len(self.link_gradients)):
            link = binary.links[index]
            gradient = math.exp(log_gradients[link.head] + inside[link.child])
            self.link_gradients[index] += min(gradient, MAX_GRADIENT)
        lexical_rules = chart.get_lexical_rules(cell_index)
        for index in range(len(lexical_rules)):
            rule_index = lexical_rules[index]
            gradient = math.exp(log_gradients[binary.rules[rule_index].head])
            self.rule_gradients[rule_index] += min(gradient, MAX_GRADIENT)

        splits = chart.collect_splits(cell_index, 0.0)
        for index in range(len(binary.rules)):
            rule = binary.rules[index]
            weight = chart.closure.get_weight(index)
            if rule.right < 0 or not weight or log_gradients[rule.head] < LOG_ZERO_THRESHOLD:
                continue
            for split_index in range(len(splits)):
                left = splits[split_index].left + rule.left
                right = splits[split_index].right + rule.right
                gradient = math.exp(log_gradients[rule.head] + chart.inside[left] + chart.inside[right])
                self.rule_gradients[index] += gradient
                self.outside[left] += gradient * weight
                self.outside[right] += gradient * weight

    @kernel
    def _extract_log_gradients(self, chart: Chart, cell_index: int, log_gradients: Floats) -> None:
        """Convert the counts at `cell_index` to `log_gradients`, through the links, and clear the counts."""
        binary = chart.binary
        inside = chart.get_values(cell_index)
        counts = slice_array(self.outside, cell_index * binary.stride, binary.stride)
        for symbol in range(binary.stride):
            is_linked = symbol < binary.linked_symbol_count
            log_gradients[symbol] = -math.inf if is_linked else math.log(counts[symbol]) - inside[symbol]
        for head in range(binary.linked_symbol_count):
            if not counts[head]:
                continue
            for child in range(binary.linked_symbol_count):
                chain_weight = chart.chain_weights[child * binary.linked_symbol_count + head]
                term = chain_weight + math.log(counts[head]) - inside[head]
                log_gradients[child] = add_logs(log_gradients[child], term)
        for symbol in range(binary.stride):
            counts[symbol] = 0.0

    @kernel
    def _backpropagate_block(
        self, chart: Chart, block: RuleBlock, splits: Array[CellSplit], head_gradients: Floats
    ) -> None:
        """Propagate `head_gradients` to the weights of `block`, and to both parts of each of `splits`."""
        pairs = slice_array(chart.scratch, 0, block.right_count)  # first their sums, then their gradients
        head_count = len(head_gradients)
        block_size = block.right_count * block.head_count
        _sum_pairs(len(pairs), (chart.inside, splits, block.left, block.first_right, pairs))
        block_gradients = slice_array(self.block_gradients, block.start, block_size)
        add_outer_products(pairs, head_gradients, head_count, len(pairs), head_count, block_gradients)
        multiply_vector_matrix(
            head_gradients, slice_array(self.transposed_weights, block.start, block_size), pairs, False
        )
        _backpropagate_pairs(len(pairs), (chart.inside, self.outside, splits, block, pairs))

    @kernel
    def _backpropagate_links(self, chart: Chart, outside: Floats) -> None:
        """Multiply one cell's `outside` values by the closure of the links, in place."""
        size = chart.binary.linked_symbol_count
        head_gradients = chart.scratch
        for symbol in range(size):
            head_gradients[symbol] = outside[symbol]
            outside[symbol] = 0.0
        for head in range(size):
            if head_gradients[head]:
                for child in range(size):
                    outside[child] += chart.closure.chain_weights[child * size + head] * head_gradients[head]

    @kernel
    def _backpropagate_empty_cell(self, chart: Chart) -> None:
        """Propagate the gradients of the links and of the empty string's cell, which all the others use."""
        binary = chart.binary
        empty = chart.closure.empty_weights
        outside = self.outside
        for index in range(len(self.link_gradients)):
            link = binary.links[index]
            self.rule_gradients[link.rule] += self.link_gradients[index] * empty[link.sibling]
            if link.sibling < binary.linked_symbol_count:
                outside[link.sibling] += self.link_gradients[index] * chart.closure.get_weight(link.rule)
            self.link_gradients[index] = 0.0
        self._backpropagate_links(chart, outside)
        for index in range(len(binary.nullable_rules)):
            link = binary.nullable_rules[index]
            self.rule_gradients[link.rule] += outside[link.head] * empty[link.child] * empty[link.sibling]
        for symbol in range(binary.stride):
            outside[symbol] = 0.0

    @kernel
    def _collect_counts(self, chart: Chart) -> None:
        """Convert the gradients to `counts`, and clear them."""
        for index in range(len(self.counts)):
            rule = chart.binary.rules[index]
            gradient = self.rule_gradients[index]
            if rule.right >= 0:
                gradient += self.block_gradients[rule.block_offset]
            self.counts[index] = gradient * chart.closure.get_weight(index)
            self.rule_gradients[index] = 0.0
        for index in range(len(self.block_gradients)):
            self.block_gradients[index] = 0.0
