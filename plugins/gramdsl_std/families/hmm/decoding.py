"""Decoding hidden states: the most probable path (Viterbi), or the most probable state at each position."""

import math
from dataclasses import dataclass

import numpy as np

from gramdsl.algorithms.estimation.linear_algebra import Floats, allocate_aligned
from gramdsl.api import I32, LANES, Array, Struct, entry, kernel, load_lanes, slice_array, to_word
from gramdsl.native.intrinsics import copy_to_stack
from gramdsl_std.families.hmm import log_space
from gramdsl_std.families.hmm.trellis import Symbols, Trellis

SLOT_MASK = 2**11 - 1  # exceeds every slot index within a group


class HmmDecoder(Struct):
    """This decoder writes the hidden states of every sequence in the corpus of `trellis`."""

    trellis: Trellis
    by_position: bool
    states: Array[I32]  # by symbol of the data
    posteriors: Array[float]  # of those states, if `by_position`
    scores: Array[float]
    weighted_beta: Array[float]

    @entry
    def decode_corpus(self) -> None:
        """Set `states` and `scores`, and also `posteriors` if `by_position` is true."""
        trellis = copy_to_stack(self.trellis)
        trellis.layout = copy_to_stack(trellis.layout)
        for row in range(len(self.scores)):
            sequence = trellis.corpus.get_sequence(row)
            log_scale = trellis.run_forward(sequence, 0, not self.by_position)
            if trellis.may_underflow:
                self._decode_in_log_space(trellis, sequence, row)
                continue
            start = trellis.get_last_segment_start(sequence)
            group = trellis.get_group(sequence, len(sequence))
            stop_probabilities = slice_array(trellis.layout.stop_probabilities, group.first_slot, group.width)
            last_alpha = trellis.get_alpha(len(sequence) - start)
            slot = _find_best_slot(last_alpha, stop_probabilities)
            if self.by_position:
                probability = trellis.compute_scaled_probability(sequence)
            else:
                probability = last_alpha[slot] * stop_probabilities[slot]
            self.scores[row] = math.log(probability) - log_scale
            if probability > 0 and self.by_position:
                trellis.start_backward(sequence, 1 / probability)
            while probability > 0:
                slot = self._decode_segment(trellis, sequence, trellis.corpus.starts[row], start, slot)
                if not start:
                    break
                start -= trellis.segment_length
                trellis.fill_segment(sequence, start, 0, not self.by_position)

    @kernel
    def _decode_in_log_space(self, trellis: Trellis, sequence: Symbols, index: int) -> None:
        """Decode `sequence`, which has this `index` in the corpus."""
        layout = trellis.layout
        offset = trellis.corpus.starts[index]
        last_start = trellis.get_last_segment_start(sequence)
        self.scores[index] = log_space.run_log_forward(trellis, sequence, not self.by_position)
        if self.scores[index] == -math.inf:
            return
        log_space.initialize_posteriors(trellis, sequence, self.scores[index], 1.0)
        group = trellis.get_group(sequence, len(sequence))
        # These are the probabilities of continuing from each slot to the rest of the best path.
        transitions = slice_array(layout.stop_probabilities, group.first_slot, group.size)
        for start in range(last_start, -1, -trellis.segment_length):
            if start < last_start:
                log_space.fill_log_segment(trellis, sequence, start, not self.by_position)
            for row in range(min(len(sequence) - start, trellis.segment_length), 0, -1):
                position = start + row
                slot = 0
                group = trellis.get_group(sequence, position)
                if self.by_position:
                    posteriors = log_space.get_posteriors(trellis, position)
                    for candidate in range(group.size):
                        if posteriors[candidate] > posteriors[slot]:
                            slot = candidate
                    self.posteriors[offset + position - 1] = posteriors[slot]
                    log_space.propagate_posteriors(
                        trellis, sequence, position, row, slice_array(posteriors, 0, 0)
                    )
                else:
                    slot = log_space.find_best_log_slot(trellis.get_alpha(row), transitions)
                    transitions = log_space.get_incoming_transitions(trellis, sequence, position, slot)
                self.states[offset + position - 1] = layout.state_by_slot[group.first_slot + slot]

    @kernel
    def _decode_segment(self, trellis: Trellis, sequence: Symbols, offset: int, start: int, slot: int) -> int:
        """Decode the segment at `start`, and return the Viterbi path's slot in its first row.

        `slot` is the path's slot in the last row, and `offset` is the index of `sequence` in `states`.
        """
        row_count = min(len(sequence) - start, trellis.segment_length)
        states = slice_array(self.states, offset + start, row_count)
        if self.by_position:
            self._select_most_probable_states(
                trellis, sequence, start, states, slice_array(self.posteriors, offset + start, row_count)
            )
            return 0
        if trellis.layout.is_narrow():  # the identical branches are compiled separately
            return _trace_best_path(trellis, sequence, start, states, slot)
        return _trace_best_path(trellis, sequence, start, states, slot)

    @kernel
    def _select_most_probable_states(
        self, trellis: Trellis, sequence: Symbols, start: int, states: Array[I32], posteriors: Floats
    ) -> None:
        """Set `states` and `posteriors` to the most probable state at each position of the segment."""
        first_vector = load_lanes(trellis.get_beta(start + len(states)), 0, LANES)
        for row in range(len(states), 0, -1):
            group = trellis.get_group(sequence, start + row)
            alpha = trellis.get_alpha(row)
            beta = slice_array(trellis.get_beta(start + row), 0, trellis.layout.get_width(group))
            slot = _find_best_slot(alpha, beta)
            states[row - 1] = trellis.layout.state_by_slot[group.first_slot + slot]
            posteriors[row - 1] = alpha[slot] * beta[slot]
            first_vector = trellis.step_backward(sequence, start + row, row, self.weighted_beta, first_vector)


@kernel
def _trace_best_path(trellis: Trellis, sequence: Symbols, start: int, states: Array[I32], slot: int) -> int:
    """Set `states` by backtracking from `slot` in a segment's last row. Return the slot in its first."""
    layout = trellis.layout
    for row in range(len(states), 0, -1):
        source = trellis.get_group(sequence, start + row - 1)
        target = trellis.get_group(sequence, start + row)
        states[row - 1] = layout.state_by_slot[target.first_slot + slot]
        block = layout.get_block(layout.backward_blocks, target, source)
        width = layout.get_width(source)
        slot = _find_best_slot(trellis.get_alpha(row - 1), slice_array(block, slot * width, width))
    return slot


@kernel
def _find_best_slot(values: Floats, factors: Floats) -> int:
    """Return the slot with the largest product of `values` and `factors`.

    Non-negative floats sort as their bit patterns do. With the slot in the low bits, which costs 5e-13 of
    relative precision, one integer maximum finds both, and no branch is mispredicted.
    """
    best = 0
    slot = 0
    while slot < len(factors):
        first = max(_tag_product(values, factors, slot), _tag_product(values, factors, slot + 1))
        second = max(_tag_product(values, factors, slot + 2), _tag_product(values, factors, slot + 3))
        best = max(best, max(first, second))
        slot += 4
    return ~best & SLOT_MASK


@kernel
def _tag_product(values: Floats, factors: Floats, slot: int) -> int:
    """Return the bits of the product at `slot`, with the complement of `slot` in the low bits."""
    return (to_word(values[slot] * factors[slot]) | SLOT_MASK) - slot


@dataclass(frozen=True)
class DecodedStates:
    """The states are aligned with the data's symbols. A sequence of probability zero has only state 0."""

    states: np.ndarray
    posteriors: np.ndarray  # empty for Viterbi
    log_probabilities: np.ndarray  # by sequence; for Viterbi, jointly with its path


def decode_sequences(trellis: Trellis, by_position: bool) -> DecodedStates:
    """Return the Viterbi paths, or with `by_position` the most probable state at each position."""
    symbol_count = len(trellis.corpus.symbols)
    sequence_count = len(trellis.corpus.counts)
    posteriors = np.zeros(symbol_count if by_position else 0)
    result = DecodedStates(np.zeros(symbol_count, np.int32), posteriors, np.zeros(sequence_count))
    trellis.layout.copy_tables()
    HmmDecoder(
        trellis=trellis,
        by_position=by_position,
        states=result.states,
        posteriors=result.posteriors,
        scores=result.log_probabilities,
        weighted_beta=allocate_aligned(trellis.layout.stride),
    ).decode_corpus()
    return result
