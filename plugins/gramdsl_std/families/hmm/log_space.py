"""The forward, backward and Viterbi passes in log space, for a sequence on which rescaling underflows.

They are much slower than those of `Trellis`, whose rows and segments they reuse to hold logarithms.
"""

import math

from gramdsl.algorithms.cancellation import SCALAR_OPERATION
from gramdsl.algorithms.estimation.linear_algebra import Floats
from gramdsl.algorithms.underflow import add_logs
from gramdsl.api import kernel, slice_array
from gramdsl_std.families.hmm.trellis import Symbols, Trellis


@kernel
def run_log_forward(trellis: Trellis, sequence: Symbols, best_only: bool) -> float:
    """Fill the rows of the last segment, and return the log probability of `sequence` or of its best path."""
    stride = trellis.layout.stride
    last_start = trellis.get_last_segment_start(sequence)
    for start in range(0, last_start + 1, trellis.segment_length):
        fill_log_segment(trellis, sequence, start, best_only)
        if start < last_start:
            for slot in range(stride):
                next_row = start // trellis.segment_length + 1
                trellis.first_rows[next_row * stride + slot] = trellis.get_alpha(trellis.segment_length)[slot]
    group = trellis.get_group(sequence, len(sequence))
    stop_probabilities = slice_array(trellis.layout.stop_probabilities, group.first_slot, group.size)
    return _combine_log_terms(trellis.get_alpha(len(sequence) - last_start), stop_probabilities, best_only)


@kernel
def fill_log_segment(trellis: Trellis, sequence: Symbols, start: int, best_only: bool) -> None:
    """Fill the rows of the segment that begins at position `start`."""
    stride = trellis.layout.stride
    for slot in range(stride):
        trellis.alphas[slot] = (
            trellis.first_rows[start // trellis.segment_length * stride + slot] if start else 0.0
        )
    for row in range(1, min(len(sequence) - start, trellis.segment_length) + 1):
        emissions = slice_array(trellis.layout.slot_emissions, sequence[start + row - 1] * stride, stride)
        for slot in range(trellis.get_group(sequence, start + row).size):
            transitions = get_incoming_transitions(trellis, sequence, start + row, slot)
            incoming = _combine_log_terms(trellis.get_alpha(row - 1), transitions, best_only)
            trellis.get_alpha(row)[slot] = incoming + math.log(emissions[slot])
        trellis.poller.add_operations(SCALAR_OPERATION * stride * stride)


@kernel
def get_incoming_transitions(trellis: Trellis, sequence: Symbols, position: int, slot: int) -> Floats:
    """Return the probability of moving to `slot` at `position` from each slot of the previous position."""
    layout = trellis.layout
    source = trellis.get_group(sequence, position - 1)
    target = trellis.get_group(sequence, position)
    return slice_array(
        layout.get_block(layout.backward_blocks, target, source), slot * layout.get_width(source), source.size
    )


@kernel
def _combine_log_terms(log_values: Floats, factors: Floats, best_only: bool) -> float:
    """Return the log of the sum, or of the maximum, of the values times `factors`."""
    total = -math.inf
    for slot in range(len(factors)):
        if factors[slot] > 0:
            term = log_values[slot] + math.log(factors[slot])
            total = max(total, term) if best_only else add_logs(total, term)
    return total


@kernel
def find_best_log_slot(log_values: Floats, factors: Floats) -> int:
    """Return the slot with the largest value times factor."""
    best_slot = 0
    best_term = -math.inf
    for slot in range(len(factors)):
        term = log_values[slot] + math.log(factors[slot])
        if term > best_term:
            best_slot = slot
            best_term = term
    return best_slot


@kernel
def get_posteriors(trellis: Trellis, position: int) -> Floats:
    """Return the posterior of each slot at `position`. Only two consecutive positions are kept."""
    stride = trellis.layout.stride
    return slice_array(trellis.posteriors, position % 2 * stride, stride)


@kernel
def initialize_posteriors(trellis: Trellis, sequence: Symbols, log_probability: float, weight: float) -> None:
    """Set the posteriors of the last position, scaled to sum to `weight`."""
    group = trellis.get_group(sequence, len(sequence))
    alpha = trellis.get_alpha(len(sequence) - trellis.get_last_segment_start(sequence))
    for slot in range(group.size):
        joint = alpha[slot] + math.log(trellis.layout.stop_probabilities[group.first_slot + slot])
        get_posteriors(trellis, len(sequence))[slot] = weight * math.exp(joint - log_probability)


@kernel
def propagate_posteriors(
    trellis: Trellis, sequence: Symbols, position: int, row: int, counts: Floats
) -> None:
    """Compute the posteriors of the position before `position`, which is in `row` of the segment.

    The expected transitions and emissions of that step are added to `counts`, unless it is empty.
    """
    layout = trellis.layout
    symbol = sequence[position - 1]
    source = trellis.get_group(sequence, position - 1)
    target = trellis.get_group(sequence, position)
    previous = get_posteriors(trellis, position - 1)
    current = get_posteriors(trellis, position)
    for source_slot in range(source.size):
        previous[source_slot] = 0.0
    for slot in range(target.size):
        if not current[slot]:
            continue
        state = layout.state_by_slot[target.first_slot + slot]
        incoming = trellis.get_alpha(row)[slot] - math.log(
            layout.slot_emissions[symbol * layout.stride + slot]
        )
        transitions = get_incoming_transitions(trellis, sequence, position, slot)
        for source_slot in range(source.size):
            if transitions[source_slot] > 0:
                term = trellis.get_alpha(row - 1)[source_slot] + math.log(transitions[source_slot])
                count = current[slot] * math.exp(term - incoming)
                previous[source_slot] += count
                if len(counts):
                    counts[
                        layout.state_by_slot[source.first_slot + source_slot] * layout.state_count + state
                    ] += count
        if len(counts):
            counts[layout.state_count**2 + state * layout.symbol_count + symbol] += current[slot]


@kernel
def add_log_space_counts(trellis: Trellis, sequence: Symbols, weight: float, counts: Floats) -> float:
    """Add `weight` times the expected counts of `sequence` to `counts`, and return its log probability."""
    layout = trellis.layout
    log_probability = run_log_forward(trellis, sequence, False)
    if log_probability == -math.inf:
        return log_probability
    initialize_posteriors(trellis, sequence, log_probability, weight)
    group = trellis.get_group(sequence, len(sequence))
    last_start = trellis.get_last_segment_start(sequence)
    for slot in range(group.size if layout.has_stops else 0):
        stop_index = layout.state_by_slot[group.first_slot + slot] * layout.state_count
        counts[stop_index] += get_posteriors(trellis, len(sequence))[slot]
    for start in range(last_start, -1, -trellis.segment_length):
        if start < last_start:
            fill_log_segment(trellis, sequence, start, False)
        for row in range(min(len(sequence) - start, trellis.segment_length), 0, -1):
            propagate_posteriors(trellis, sequence, start + row, row, counts)
    return log_probability
