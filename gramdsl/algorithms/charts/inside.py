"""This module fills a chart by the inside algorithm, which is written once and compiled per semiring."""

import math
from collections.abc import Callable

from gramdsl.algorithms.cancellation import SCALAR_OPERATION
from gramdsl.algorithms.charts.binary import MASK_BITS
from gramdsl.algorithms.charts.chart import LOG_SCALE_FACTOR, SCALE_FACTOR, CellSplit, Chart
from gramdsl.algorithms.charts.semirings import LOG, REAL, VITERBI, Semiring
from gramdsl.algorithms.charts.substrings import EMPTY_CELL
from gramdsl.algorithms.estimation.linear_algebra import Floats, create_product_kernel, create_tiled_kernel
from gramdsl.native.intrinsics import copy_to_stack, slice_array
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.lanes import load_lanes, spread, store_lanes
from gramdsl.native.structs import Array

LAST_MASK_BIT = 1 << (MASK_BITS - 1)


def create_pair_sum_kernel(semiring: Semiring) -> Callable[..., None]:
    """Return a kernel that sums, over splits, one left symbol's value times each of a range of right ones."""
    zero = semiring.zero
    multiply = semiring.multiply
    multiply_add = semiring.multiply_add

    @create_tiled_kernel
    def sum_pairs(tile_width: int) -> Callable[..., None]:
        @kernel
        def sum_tile(
            column: int,
            width: int,
            inside: Floats,
            splits: Array[CellSplit],
            left_symbol: int,
            first_right: int,
            pair_sums: Floats,
        ) -> None:
            total = spread(zero, tile_width)
            for index in range(len(splits)):
                split = splits[index]
                right_values = load_lanes(inside, split.right + first_right + column, tile_width)
                left_value = multiply(inside[split.left + left_symbol], split.factor)
                total = multiply_add(total, right_values, left_value)
            store_lanes(pair_sums, column, total)

        return sum_tile

    return sum_pairs


def _create_weight_loader(semiring: Semiring) -> Callable[[Chart], None]:
    """Return a kernel that converts the current weights to `semiring`, and fills the empty string's cell."""
    zero = semiring.zero
    from_probability = semiring.from_probability
    is_viterbi = semiring.is_viterbi

    @kernel
    def load_weights(chart: Chart) -> None:
        chart.solve_closure(is_viterbi)
        binary = chart.binary
        closure = chart.closure
        for index in range(len(chart.block_weights)):
            chart.block_weights[index] = zero
        for index in range(len(binary.rules)):
            chart.weights[index] = from_probability(closure.get_weight(index))
            if binary.rules[index].right >= 0:
                chart.block_weights[binary.rules[index].block_offset] = chart.weights[index]
        for index in range(len(chart.chain_weights)):
            chart.chain_weights[index] = from_probability(closure.chain_weights[index])
        empty_values = chart.get_values(EMPTY_CELL)
        for symbol in range(binary.stride):
            empty_values[symbol] = (
                from_probability(closure.empty_weights[symbol])
                if symbol < binary.linked_symbol_count
                else zero
            )

    return load_weights


def _create_cell_filler(semiring: Semiring) -> Callable[[Chart, int], None]:
    """Return a kernel that computes one cell's values in `semiring`, from the cells of its substrings."""
    zero = semiring.zero
    one = semiring.one
    zero_threshold = semiring.zero_threshold
    is_scaled = semiring.is_scaled
    sum_pairs = create_pair_sum_kernel(semiring)
    multiply_matrix = create_product_kernel(semiring.multiply_add, semiring.zero)

    @kernel
    def apply_binary_rules(chart: Chart, splits: Array[CellSplit], values: Floats) -> None:
        """Add to `values` the derivations whose first rule has two symbols, over each of `splits`."""
        if not len(splits):
            return
        for index in range(len(chart.binary.blocks)):
            block = chart.binary.blocks[index]
            block_splits = chart.select_splits(splits, block)
            if len(block_splits):
                pair_sums = slice_array(chart.scratch, 0, block.right_count)
                sum_pairs(
                    len(pair_sums), (chart.inside, block_splits, block.left, block.first_right, pair_sums)
                )
                weights = slice_array(chart.block_weights, block.start, block.right_count * block.head_count)
                multiply_matrix(
                    pair_sums, weights, slice_array(values, block.first_head, block.head_count), True
                )

    @kernel
    def apply_links(chart: Chart, values: Floats) -> None:
        """Multiply `values` by the closure of the links, in place."""
        size = chart.binary.linked_symbol_count
        child_values = chart.scratch
        for symbol in range(size):
            child_values[symbol] = values[symbol]
            values[symbol] = zero
        for child in range(size):
            if child_values[child] > zero_threshold:
                weights = slice_array(chart.chain_weights, child * size, size)
                multiply_matrix(
                    slice_array(child_values, child, 1), weights, slice_array(values, 0, size), True
                )

    @kernel
    def fill_cell(chart: Chart, cell_index: int) -> None:
        """Compute the values at `cell_index`, rescale them, and set the cell's summary."""
        values = chart.get_values(cell_index)
        lexical_rules = chart.get_lexical_rules(cell_index)
        summary = chart.summaries[cell_index]
        for symbol in range(len(values)):
            values[symbol] = zero
        for index in range(len(lexical_rules)):
            rule_index = lexical_rules[index]
            values[chart.binary.rules[rule_index].head] = chart.weights[rule_index]
        apply_binary_rules(chart, chart.collect_splits(cell_index, one), values)
        apply_links(chart, values)

        symbol_mask = 0
        bit = 1
        max_value = zero
        for symbol in range(len(values)):
            symbol_mask |= bit * (values[symbol] > zero_threshold)  # the product avoids a branch
            max_value = max(max_value, values[symbol])
            bit = bit << 1 if bit < LAST_MASK_BIT else 1
        summary.symbol_mask = symbol_mask
        summary.scale_exponent = chart.split_exponent
        while is_scaled and 0 < max_value < 1 / SCALE_FACTOR:
            summary.scale_exponent += 1
            max_value *= SCALE_FACTOR
            for symbol in range(len(values)):
                values[symbol] *= SCALE_FACTOR

    return fill_cell


def _create_batch_filler(semiring: Semiring) -> Callable[[Chart, int], int]:
    """Return the entry that fills a chart in `semiring`."""
    load_weights = _create_weight_loader(semiring)
    fill_cell = _create_cell_filler(semiring)
    zero_threshold = semiring.zero_threshold
    is_scaled = semiring.is_scaled
    operation_cost = SCALAR_OPERATION if semiring is LOG else 1

    @entry
    def fill_batch(shared_chart: Chart, batch_start: int) -> int:
        """Fill and score the batch at index `batch_start` of the corpus's order, and return its end."""
        if not batch_start or shared_chart.is_scaled != is_scaled:
            load_weights(shared_chart)
            shared_chart.is_scaled = is_scaled
        chart = copy_to_stack(shared_chart)
        batch_end = shared_chart.load_batch(batch_start)
        chart.binary = copy_to_stack(chart.binary)
        chart.substrings = copy_to_stack(chart.substrings)
        for cell_index in range(1, chart.substrings.cell_count):
            fill_cell(chart, cell_index)
            chart.poll_cancellation(cell_index, operation_cost)
        for index in range(batch_start, batch_end):
            row = chart.substrings.corpus.order[index]
            root_cell = chart.substrings.root_cells[row]
            value = chart.get_values(root_cell)[0]
            score = value
            if is_scaled:
                score = math.log(value) - chart.summaries[root_cell].scale_exponent * LOG_SCALE_FACTOR
            chart.scores[row] = score if value > zero_threshold else -math.inf
        return batch_end

    return fill_batch


fill_real = _create_batch_filler(REAL)
fill_log = _create_batch_filler(LOG)
fill_viterbi = _create_batch_filler(VITERBI)
