"""This module holds a chart: for each substring and symbol, the semiring's sum over their derivations."""

import math
from collections.abc import Callable

import numpy as np

from gramdsl.algorithms.cancellation import SCALAR_OPERATION, Poller
from gramdsl.algorithms.charts.binary import ANY_SPLIT, FIRST_SPLIT, BinaryGrammar, RuleBlock
from gramdsl.algorithms.charts.closure import LinkClosure
from gramdsl.algorithms.charts.substrings import SubstringIndex
from gramdsl.algorithms.estimation.linear_algebra import Floats, allocate_aligned
from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.native.intrinsics import slice_array
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, Array, Struct

MAX_CHART_SIZE = 2**27  # cells times symbols
SCALE_FACTOR = 2.0**100  # a cell of probabilities is multiplied by this until its maximum reaches the inverse
LOG_SCALE_FACTOR = math.log(SCALE_FACTOR)
MAX_EXPONENT_GAP = 12  # after this many divisions by `SCALE_FACTOR`, 1.0 has underflowed to zero
INFINITE_EXPONENT = 2**40


class CellSummary(Struct):
    """A summary records which values of a cell are non-zero, and how they are scaled."""

    symbol_mask: int
    scale_exponent: int  # the values are multiplied by `SCALE_FACTOR` to this power


class CellSplit(Struct):
    """A split divides a substring into two non-empty parts."""

    left: I32  # the offset of the first part's values in `Chart.inside`
    right: I32  # that of the second part's
    factor: float  # converts the product of their values to the scale `Chart.split_exponent`


class Chart(Struct):
    """A chart holds the inside values of one batch of sequences, and the buffers to compute them."""

    binary: BinaryGrammar
    closure: LinkClosure
    solve_closure: Callable[[bool], None]
    substrings: SubstringIndex
    load_batch: Callable[[int], int]
    # The next four are in the semiring.
    weights: Array[float]  # by rule
    block_weights: Array[float]
    chain_weights: Array[float]
    inside: Array[float]  # by cell, then symbol
    summaries: Array[CellSummary]
    # `collect_splits` sets the next four.
    splits: Array[CellSplit]
    left_mask: int
    right_mask: int
    split_exponent: int
    scratch: Array[float]
    scores: Array[float]  # by row of the data, as logs
    is_scaled: bool  # whether the chart now holds rescaled probabilities, rather than logarithms
    poller: Poller

    def __init__(self, binary: BinaryGrammar, weights: np.ndarray, data: Dataset) -> None:
        """Allocate a chart for `data`. `weights` is not copied, and is read again at each first batch."""
        closure = LinkClosure(binary, weights)
        substrings = SubstringIndex(data, binary.stride)
        cell_count = len(substrings.cells)
        max_length = substrings.corpus.max_length
        if cell_count * binary.stride > MAX_CHART_SIZE and cell_count > max_length**2 / 2:
            raise InputError(
                f"this grammar is too large for sequences of {max_length:,} symbols: its chart needs "
                f"{cell_count * binary.stride:,} entries (limit {MAX_CHART_SIZE:,})"
            )
        self.binary = binary
        self.closure = closure
        self.solve_closure = closure.compute_closure
        self.substrings = substrings
        self.load_batch = substrings.load_batch
        self.weights = np.zeros(len(binary.rules))
        self.block_weights = allocate_aligned(binary.block_entry_count)
        self.chain_weights = allocate_aligned(binary.linked_symbol_count**2)
        self.inside = allocate_aligned(cell_count * binary.stride)
        self.summaries = CellSummary.array(cell_count)
        self.splits = CellSplit.array(max_length)
        self.scratch = allocate_aligned(binary.stride)
        self.scores = np.zeros(len(data.counts))
        self.poller = Poller()

    @kernel
    def poll_cancellation(self, cell_index: int, operation_cost: int) -> None:
        """Record the operations that one pass spends on a cell, each of which costs `operation_cost`."""
        split_count = self.substrings.cells[cell_index].length if self.binary.cubic_pair_count else 2
        split_operations = SCALAR_OPERATION // 4 + 2 * self.binary.cubic_pair_count
        cell_operations = (
            10 * SCALAR_OPERATION + self.binary.block_entry_count + self.binary.linked_symbol_count**2
        )
        self.poller.add_operations(operation_cost * (cell_operations + split_count * split_operations))

    @kernel
    def get_values(self, cell_index: int) -> Floats:
        """Return the inside values of the cell at `cell_index`, by symbol."""
        return slice_array(self.inside, cell_index * self.binary.stride, self.binary.stride)

    @kernel
    def collect_splits(self, cell_index: int, one: float) -> Array[CellSplit]:
        """Return the splits of a cell in which both parts have non-zero values. `one` is the semiring's."""
        cell = self.substrings.cells[cell_index]
        summaries = self.summaries
        splits = self.splits
        stride = self.binary.stride
        prefix_cells = slice_array(self.substrings.span_cells, cell.prefix_offset, cell.length)
        suffix_cells = slice_array(self.substrings.span_cells, cell.suffix_offset, cell.length)
        split_count = 0
        left_mask = 0
        right_mask = 0
        min_exponent = INFINITE_EXPONENT
        max_exponent = 0
        step = 1 if self.binary.cubic_pair_count else max(cell.length - 2, 1)  # only the first and last
        for position in range(1, cell.length, step):
            left = summaries[prefix_cells[position]]
            right = summaries[suffix_cells[position]]
            if (left.symbol_mask != 0) & (right.symbol_mask != 0):  # `&` saves a branch
                exponent = left.scale_exponent + right.scale_exponent
                split = splits[split_count]
                split.left = prefix_cells[position] * stride
                split.right = suffix_cells[position] * stride
                split.factor = one
                split_count += 1
                left_mask |= left.symbol_mask
                right_mask |= right.symbol_mask
                min_exponent = min(min_exponent, exponent)
                max_exponent = max(max_exponent, exponent)

        if max_exponent > min_exponent:
            for index in range(split_count):
                split = splits[index]
                exponent = summaries[split.left // stride].scale_exponent
                exponent += summaries[split.right // stride].scale_exponent
                for _ in range(min(exponent - min_exponent, MAX_EXPONENT_GAP)):
                    split.factor /= SCALE_FACTOR
        self.left_mask = left_mask
        self.right_mask = right_mask
        self.split_exponent = min(min_exponent, max_exponent)  # 0 if there are no splits
        return slice_array(splits, 0, split_count)

    @kernel
    def select_splits(self, splits: Array[CellSplit], block: RuleBlock) -> Array[CellSplit]:
        """Return those of `splits`, which must not be empty, to which the rules of `block` may apply."""
        if not (block.left_mask & self.left_mask and block.right_mask & self.right_mask):
            return slice_array(splits, 0, 0)
        if block.split_kind == ANY_SPLIT:
            return splits
        return slice_array(splits, 0 if block.split_kind == FIRST_SPLIT else len(splits) - 1, 1)

    @kernel
    def get_lexical_rules(self, cell_index: int) -> Array[int]:
        """Return the indices of the rules whose terminal is the entire substring at `cell_index`."""
        cell = self.substrings.cells[cell_index]
        starts = self.binary.first_lexical_rule
        if cell.length != 1 or cell.symbol + 1 >= len(starts):
            return slice_array(self.binary.lexical_rules, 0, 0)
        start = starts[cell.symbol]
        return slice_array(self.binary.lexical_rules, start, starts[cell.symbol + 1] - start)
