"""The forward and backward passes of an HMM.

A sequence has one trellis row for its start, and one after each symbol. The rows of a prefix that it shares
with the previous sequence are reused. A long sequence is processed in segments: only the first row of each is
stored, and the backward pass recomputes the others.
"""

import math

import numpy as np

from gramdsl.algorithms.cancellation import Poller
from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.algorithms.estimation.linear_algebra import Floats, allocate_aligned
from gramdsl.algorithms.underflow import compute_underflow_threshold
from gramdsl.api import (
    I32,
    LANES,
    Array,
    Lanes,
    Struct,
    kernel,
    larger,
    load_lanes,
    slice_array,
    smaller,
    spread,
    store_lanes,
    sum_lanes,
)
from gramdsl.native.intrinsics import copy_to_stack
from gramdsl_std.families.hmm.layout import BlockLayout, SlotGroup
from gramdsl_std.families.hmm.steps import apply_backward_step, apply_forward_step, apply_viterbi_step

MAX_SEGMENT_ENTRIES = 2**22
SCORING_SEGMENT_LENGTH = 512  # fits the CPU cache; used when there is no backward pass
MAX_SHARED_LENGTH = 64  # of a prefix whose rows are reused
MIN_ROW_SUM = 1e-30  # a row is rescaled only when it sums to less, which keeps division out of the loop
ROW_OPERATIONS = 150  # in addition to those of the matrix product
MAX_BACKWARD_VALUE = 1e250  # the backward values of unreachable states would grow without bound

Symbols = Array[I32]


class RowScale(Struct):
    """This records how one trellis row was rescaled."""

    factor: float  # by which this row was multiplied
    log_total: float  # of all the factors in the segment so far


class Trellis(Struct):
    """A trellis holds the forward and backward values of one sequence of `corpus` at a time."""

    layout: BlockLayout
    corpus: Corpus
    segment_length: int  # in symbols
    alphas: Array[float]  # the forward values of one segment
    scales: Array[RowScale]
    first_rows: Array[float]  # of each segment
    betas: Array[float]  # backward values: a row per shareable position, and one for all later ones
    posteriors: Array[float]  # two rows, for the passes in log space
    may_underflow: bool  # whether the last `run_forward` must be redone in log space
    poller: Poller

    def __init__(self, layout: BlockLayout, corpus: Corpus) -> None:
        self.layout = layout
        self.corpus = corpus
        stride = layout.stride
        segment_length = max(min(corpus.max_length, MAX_SEGMENT_ENTRIES // stride), MAX_SHARED_LENGTH + 1)
        self.segment_length = segment_length
        self.alphas = allocate_aligned((segment_length + 1) * stride)
        self.scales = RowScale.array(segment_length + 1)
        self.first_rows = allocate_aligned(
            (corpus.max_length // min(segment_length, SCORING_SEGMENT_LENGTH) + 1) * stride
        )
        self.betas = allocate_aligned((MAX_SHARED_LENGTH + 2) * stride)
        self.posteriors = np.empty(2 * stride)
        self.poller = Poller()
        self.first_rows[0] = 1.0

    @kernel
    def get_group(self, sequence: Symbols, position: int) -> SlotGroup:
        """Return the slot group of the row after `position` symbols of `sequence`."""
        return self.layout.group_by_symbol[sequence[position - 1] if position else self.layout.symbol_count]

    @kernel
    def get_last_segment_start(self, sequence: Symbols) -> int:
        """Return the position at which the last segment of `sequence` starts."""
        if len(sequence) <= self.segment_length:
            return 0
        return (len(sequence) - 1) // self.segment_length * self.segment_length

    @kernel
    def get_alpha(self, row: int) -> Floats:
        """Return the forward values in `row` of the current segment."""
        return slice_array(self.alphas, row * self.layout.stride, self.layout.stride)

    @kernel
    def get_beta(self, position: int) -> Floats:
        """Return the backward values at `position`."""
        return slice_array(
            self.betas, min(position, MAX_SHARED_LENGTH + 1) * self.layout.stride, self.layout.stride
        )

    @kernel
    def run_forward(self, sequence: Symbols, shared_length: int, best_only: bool) -> float:
        """Fill the rows of the last segment of `sequence`, and return the log of its last row's scale.

        The rows of the first `shared_length` symbols are reused. With `best_only`, the pass takes the maximum
        over paths (Viterbi) instead of the sum.
        """
        start = 0
        log_scale = 0.0
        stride = self.layout.stride
        self.may_underflow = False
        while True:
            log_scale += self.fill_segment(sequence, start, shared_length, best_only)
            start += self.segment_length
            shared_length = 0
            if start >= len(sequence):
                return log_scale
            for slot in range(stride):
                self.first_rows[start // self.segment_length * stride + slot] = self.get_alpha(
                    self.segment_length
                )[slot]

    @kernel
    def fill_segment(self, sequence: Symbols, start: int, shared_length: int, best_only: bool) -> float:
        """Fill the rows of the segment at `start`, and return the log of their total scale factor."""
        layout = copy_to_stack(self.layout)
        if not shared_length:
            segment_index = start // self.segment_length if start else 0
            for slot in range(layout.stride):
                self.alphas[slot] = self.first_rows[segment_index * layout.stride + slot]
        symbols = slice_array(sequence, start, min(len(sequence) - start, self.segment_length))
        source = self.get_group(sequence, start + shared_length)
        self.poller.add_operations((len(symbols) - shared_length + 1) * (ROW_OPERATIONS + layout.stride**2))
        if layout.is_narrow():  # the identical branches are compiled separately
            log_scale = self._fill_rows(layout, symbols, source, shared_length, best_only)
        else:
            log_scale = self._fill_rows(layout, symbols, source, shared_length, best_only)
        # Every state is refilled from the best one at each step, unless some transition is zero.
        min_value = (
            MIN_ROW_SUM / layout.state_count * layout.min_step_probability
            if layout.is_fully_connected
            else 0.0
        )
        threshold = compute_underflow_threshold(layout.min_step_probability)
        if min_value < threshold:
            self.may_underflow |= self._has_tiny_value(layout, symbols, shared_length, threshold)
        return log_scale

    @kernel
    def _has_tiny_value(
        self, layout: BlockLayout, symbols: Symbols, shared_length: int, threshold: float
    ) -> bool:
        """Return whether a row after `shared_length` had an unscaled value between 0 and `threshold`."""
        tiny_values = spread(0.0, LANES)
        for row in range(shared_length + 1, len(symbols) + 1):
            limit = threshold * self.scales[row].factor
            slot = 0
            while slot < layout.get_width(layout.group_by_symbol[symbols[row - 1]]):
                values = load_lanes(self.alphas, row * layout.stride + slot, LANES)
                tiny_values = larger(tiny_values, smaller(values, values * -1.0 + limit))
                slot += LANES
        return sum_lanes(tiny_values) > 0

    @kernel
    def _fill_rows(
        self, layout: BlockLayout, symbols: Symbols, source: SlotGroup, shared_length: int, best_only: bool
    ) -> float:
        """Fill a row for each of `symbols` after `shared_length`, and return the log of the total scale."""
        alphas = self.alphas
        scales = self.scales
        stride = layout.stride
        log_total = scales[shared_length].log_total
        first_vector = load_lanes(alphas, shared_length * stride, LANES)
        for row in range(shared_length + 1, len(symbols) + 1):
            target = layout.group_by_symbol[symbols[row - 1]]
            previous_alpha = slice_array(alphas, (row - 1) * stride, layout.get_width(source))
            alpha = slice_array(alphas, row * stride, layout.get_width(target))
            block = layout.get_block(layout.forward_blocks, source, target)
            emissions = slice_array(layout.slot_emissions, symbols[row - 1] * stride, len(alpha))
            layout.store_first_vector(previous_alpha, first_vector)
            if best_only:
                apply_viterbi_step(previous_alpha, block, emissions, alpha)
            else:
                apply_forward_step(previous_alpha, block, emissions, alpha)
            first_vector = load_lanes(alpha, 0, LANES)
            total = _sum_row(alpha)
            factor = 1.0
            if total < MIN_ROW_SUM and total > 1 / MAX_BACKWARD_VALUE:
                factor = 1 / total
                log_total += math.log(factor)
                for slot in range(len(alpha)):
                    alpha[slot] *= factor
                first_vector = first_vector * factor
            scales[row].factor = factor
            scales[row].log_total = log_total
            source = target
        return log_total

    @kernel
    def compute_scaled_probability(self, sequence: Symbols) -> float:
        """Return the probability of `sequence` after `run_forward`, in the scale of its last row."""
        group = self.get_group(sequence, len(sequence))
        alpha = self.get_alpha(len(sequence) - self.get_last_segment_start(sequence))
        total = 0.0
        for slot in range(group.size):
            total += alpha[slot] * self.layout.stop_probabilities[group.first_slot + slot]
        return total

    @kernel
    def start_backward(self, sequence: Symbols, weight: float) -> None:
        """Add the stop probabilities, times `weight`, to the backward values at the end of `sequence`.

        Backward values are scaled so that their dot product with a forward row is the number of sequences
        that pass through that row.
        """
        group = self.get_group(sequence, len(sequence))
        beta = self.get_beta(len(sequence))
        for slot in range(group.size):
            beta[slot] += weight * self.layout.stop_probabilities[group.first_slot + slot]

    @kernel
    def step_backward(
        self, sequence: Symbols, position: int, row: int, weighted_beta: Floats, first_vector: Lanes
    ) -> Lanes:
        """Propagate the backward values at `position` to the previous position, and reset them to zero.

        `weighted_beta` receives them times the emission probabilities. `first_vector` is their first vector,
        and the result is that of the previous position.
        """
        layout = self.layout
        beta = self.get_beta(position)
        factor = self.scales[row].factor
        source = self.get_group(sequence, position - 1)
        target = self.get_group(sequence, position)
        weighted_beta = slice_array(weighted_beta, 0, layout.get_width(target))
        slot = 0
        emissions = slice_array(
            layout.slot_emissions, sequence[position - 1] * layout.stride, len(weighted_beta)
        )
        previous_beta = slice_array(self.get_beta(position - 1), 0, layout.get_width(source))
        block = layout.get_block(layout.backward_blocks, target, source)
        layout.store_first_vector(beta, first_vector)
        while slot < len(weighted_beta):
            value = load_lanes(beta, slot, LANES) * (load_lanes(emissions, slot, LANES) * factor)
            store_lanes(beta, slot, spread(0.0, LANES))
            store_lanes(weighted_beta, slot, smaller(value, MAX_BACKWARD_VALUE))
            slot += LANES
        apply_backward_step(weighted_beta, block, previous_beta, previous_beta)
        return load_lanes(previous_beta, 0, LANES)


@kernel
def _sum_row(values: Floats) -> float:
    total = load_lanes(values, 0, LANES)
    slot = LANES
    while slot < len(values):
        total = total + load_lanes(values, slot, LANES)
        slot += LANES
    return sum_lanes(total)
