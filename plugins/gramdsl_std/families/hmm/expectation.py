"""Baum-Welch's expected counts of each transition and emission."""

import math
from collections.abc import Callable

import numpy as np

from gramdsl.algorithms.estimation.linear_algebra import add_outer_products, allocate_aligned
from gramdsl.api import LANES, Array, Struct, entry, kernel, load_lanes, slice_array, store_lanes
from gramdsl.native.intrinsics import copy_to_stack
from gramdsl_std.families.hmm.log_space import add_log_space_counts
from gramdsl_std.families.hmm.trellis import MAX_SHARED_LENGTH, Symbols, Trellis

MAX_BATCH_SIZE = 32  # consecutive steps through one block that are accumulated together


class LogSpaceCounter(Struct):
    """This E step works in log space. It is a separate entry, since inlining it slows the scaled one."""

    trellis: Trellis
    counts: Array[float]

    @entry
    def count_sequence(self, row: int) -> float:
        """Add the expected counts of the sequence in `row` of the corpus, and return its log probability."""
        corpus = self.trellis.corpus
        return add_log_space_counts(
            self.trellis, corpus.get_sequence(row), float(corpus.counts[row]), self.counts
        )


class HmmExpectation(Struct):
    """This is the E step of an HMM. It accumulates sums by slot, and then converts them to `counts`."""

    trellis: Trellis
    counts: Array[float]  # of transitions, and then of emissions
    transition_sums: Array[float]  # indexed like `forward_blocks`; their product is the counts
    emission_counts: Array[float]  # indexed like `slot_emissions`
    stop_sums: Array[float]  # indexed like `stop_probabilities`; their product is the counts
    weighted_beta: Array[float]  # a row for each step of a batch
    count_in_log_space: Callable[[int], float]
    uncovered_count: int  # sequences with probability zero, which add no counts

    def __init__(self, trellis: Trellis, counts: np.ndarray) -> None:
        self.trellis = trellis
        self.counts = counts
        layout = trellis.layout
        self.count_in_log_space = LogSpaceCounter(trellis=trellis, counts=counts).count_sequence
        self.transition_sums = allocate_aligned(len(layout.forward_blocks))
        self.emission_counts = allocate_aligned(len(layout.slot_emissions))
        self.stop_sums = allocate_aligned(len(layout.stop_probabilities))
        self.weighted_beta = allocate_aligned(MAX_BATCH_SIZE * layout.stride)

    @entry
    def compute_counts(self) -> float:
        """Overwrite `counts`, and return the log likelihood of the sequences with non-zero probability."""
        trellis = copy_to_stack(self.trellis)
        trellis.layout = copy_to_stack(trellis.layout)
        corpus = trellis.corpus
        log_likelihood = 0.0
        shared_length = 0
        uncovered_count = 0
        trellis.layout.copy_tables()
        for index in range(len(self.counts)):
            self.counts[index] = 0.0
        for index in range(len(corpus.order)):
            sequence = corpus.get_sequence(corpus.order[index])
            count = corpus.counts[corpus.order[index]]
            log_scale = trellis.run_forward(sequence, shared_length, False)
            probability = trellis.compute_scaled_probability(sequence)
            needs_log_space = trellis.may_underflow
            if probability > 0 and not needs_log_space:
                self._count_stops(trellis, sequence, count / probability)
            # Log space overwrites the rows, so the counts pending on the shared prefix are added now.
            shared_length = 0 if needs_log_space else corpus.measure_shared_prefix(index, MAX_SHARED_LENGTH)
            self._run_backward(trellis, sequence, shared_length)
            log_probability = math.log(probability) - log_scale
            if needs_log_space:
                log_probability = self.count_in_log_space(corpus.order[index])
            if log_probability > -math.inf:
                log_likelihood += count * log_probability
            else:
                uncovered_count += count
        self.uncovered_count = uncovered_count
        self._collect_counts()
        return log_likelihood

    @kernel
    def _count_stops(self, trellis: Trellis, sequence: Symbols, weight: float) -> None:
        """Accumulate the stops of `sequence`, times `weight`, and start its backward pass."""
        group = trellis.get_group(sequence, len(sequence))
        alpha = trellis.get_alpha(len(sequence) - trellis.get_last_segment_start(sequence))
        for slot in range(group.size):
            self.stop_sums[group.first_slot + slot] += weight * alpha[slot]
        trellis.start_backward(sequence, weight)

    @kernel
    def _run_backward(self, trellis: Trellis, sequence: Symbols, shared_length: int) -> None:
        """Count the steps of `sequence` after `shared_length`. A later sequence counts the shared prefix."""
        start = trellis.get_last_segment_start(sequence)
        while True:
            last_row = min(len(sequence) - start, trellis.segment_length)
            if trellis.layout.is_narrow():  # the identical branches are compiled separately
                self._count_segment(trellis, sequence, start, 0 if start else shared_length, last_row)
            else:
                self._count_segment(trellis, sequence, start, 0 if start else shared_length, last_row)
            if not start:
                return
            start -= trellis.segment_length
            trellis.fill_segment(sequence, start, 0, False)

    @kernel
    def _count_segment(
        self, trellis: Trellis, sequence: Symbols, start: int, first_row: int, last_row: int
    ) -> None:
        """Count the steps of the segment at `start`, backwards from `last_row` to just after `first_row`."""
        layout = trellis.layout
        stride = layout.stride
        emission_counts = self.emission_counts
        weighted_beta = self.weighted_beta
        batch_size = 1 if layout.is_narrow() else MAX_BATCH_SIZE  # the latency of a step hides a narrow sum
        batched_count = 0
        first_vector = load_lanes(trellis.get_beta(start + last_row), 0, LANES)
        for row in range(last_row, first_row, -1):
            position = start + row
            source = trellis.get_group(sequence, position - 1)
            target = trellis.get_group(sequence, position)
            alpha = trellis.get_alpha(row)
            beta = trellis.get_beta(position)
            slot = 0
            while slot < layout.get_width(target):
                offset = sequence[position - 1] * stride + slot
                posteriors = load_lanes(alpha, slot, LANES) * load_lanes(beta, slot, LANES)
                store_lanes(emission_counts, offset, load_lanes(emission_counts, offset, LANES) + posteriors)
                slot += LANES
            batched_count += 1
            right_vectors = slice_array(
                weighted_beta, (MAX_BATCH_SIZE - batched_count) * stride, batched_count * stride
            )
            first_vector = trellis.step_backward(sequence, position, row, right_vectors, first_vector)
            may_extend_batch = (
                row - 1 > first_row and batched_count < batch_size and source.first_slot == target.first_slot
            )
            if not (
                may_extend_batch and trellis.get_group(sequence, position - 2).first_slot == source.first_slot
            ):
                left_vectors = slice_array(trellis.alphas, (row - 1) * stride, batched_count * stride)
                block = layout.get_block(self.transition_sums, source, target)
                row_count = LANES if layout.is_narrow() else source.size
                add_outer_products(
                    left_vectors, right_vectors, stride, row_count, layout.get_width(target), block
                )
                batched_count = 0

    @kernel
    def _collect_counts(self) -> None:
        """Add the sums by slot to the `counts` by state, and reset the sums to zero."""
        layout = self.trellis.layout
        counts = self.counts
        for source_index in range(len(layout.groups)):
            source = layout.groups[source_index]
            for group_slot in range(source.size):
                slot = source.first_slot + group_slot
                row_start = layout.state_by_slot[slot] * layout.state_count
                counts[row_start] += self.stop_sums[slot] * layout.transitions[row_start]
                self.stop_sums[slot] = 0.0
                for target_index in range(len(layout.groups) - 1):
                    target = layout.groups[target_index]
                    block = layout.get_block(self.transition_sums, source, target)
                    block_row = slice_array(block, group_slot * target.width, target.size)
                    for column in range(target.size):
                        transition_index = row_start + layout.state_by_slot[target.first_slot + column]
                        counts[transition_index] += block_row[column] * layout.transitions[transition_index]
                        block_row[column] = 0.0
        for symbol in range(layout.symbol_count):
            group = layout.group_by_symbol[symbol]
            emission_counts = slice_array(self.emission_counts, symbol * layout.stride, layout.stride)
            for group_slot in range(group.size):
                state = layout.state_by_slot[group.first_slot + group_slot]
                counts[layout.state_count**2 + state * layout.symbol_count + symbol] += emission_counts[
                    group_slot
                ]
                emission_counts[group_slot] = 0.0
