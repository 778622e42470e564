"""This module defines a surrogate likelihood on the most frequent strings, which credits partial matches.

An output is aligned with a target string by their longest common subsequence, with a penalty for every other
symbol of either. The rest of the data counts as one outcome: any output that is not a target.
"""

import math

import numpy as np

from gramdsl.api import Array, Dataset, Machine, Str, Struct, entry, kernel, slice_array

MAX_TARGET_LENGTH = 62  # a mask has one bit per symbol, in a signed 64-bit word
MIN_OTHER_PROBABILITY = 1e-3
MIN_TARGET_PROBABILITY = 1e-300


class TargetString(Struct):
    """A target is one of the data's most frequent strings. Checkpoints store its field names."""

    length: int
    weight: float
    probability: float  # under the program being scored


class SurrogateLikelihood(Struct):
    """A surrogate likelihood scores a program by the similarity of its outputs to the targets."""

    targets: Array[TargetString]
    masks: Array[int]  # by symbol, then target: a bit for each position that has the symbol
    other_weight: float  # of all the strings that are not targets
    deletion_factors: Array[float]  # by the number of deletions
    insertion_factors: Array[float]  # by the number of insertions

    def __init__(self, targets: np.ndarray, masks: np.ndarray, other_weight: float, noise: float) -> None:
        self.targets = targets
        self.masks = masks
        self.other_weight = other_weight
        symbol_count = int(masks.any(1).sum())
        edit_counts = np.arange(MAX_TARGET_LENGTH + 1)
        self.deletion_factors = noise**edit_counts
        self.insertion_factors = (noise / max(symbol_count, 1)) ** edit_counts

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return its surrogate log likelihood."""
        machine.run()
        targets = self.targets
        for index in range(len(targets)):
            targets[index].probability = 0.0
        matched_probability = 0.0
        for index in range(machine.outputs.count):
            output = machine.outputs.items[index]
            if self._add_output(Str(machine.arena, output.value), output.probability):
                matched_probability += output.probability
        total = self.other_weight * math.log(max(1 - matched_probability, MIN_OTHER_PROBABILITY))
        for index in range(len(targets)):
            total += targets[index].weight * math.log(targets[index].probability + MIN_TARGET_PROBABILITY)
        return total if machine.outputs.count else -math.inf

    @kernel
    def _add_output(self, output: Str, probability: float) -> bool:
        """Add `probability`, less the penalties, to each target, and return whether `output` equals one.

        The longest common subsequence is computed bit-parallel (Hyyrö 2004).
        """
        targets = self.targets
        is_target = False
        for index in range(len(targets)):
            target = targets[index]
            masks = slice_array(self.masks, index, len(self.masks) - index)
            unmatched = -1
            for position in range(len(output)):
                matches = unmatched & masks[output.item(position) * len(targets)]
                unmatched = (unmatched + matches) | (unmatched - matches)
            common_length = _count_set_bits(~unmatched & ((1 << target.length) - 1))
            deletions = min(len(output) - common_length, MAX_TARGET_LENGTH)
            insertions = target.length - common_length
            target.probability += (
                probability * self.deletion_factors[deletions] * self.insertion_factors[insertions]
            )
            is_target |= deletions + insertions == 0
        return is_target


@kernel
def _count_set_bits(bits: int) -> int:
    bits -= bits >> 1 & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    return (bits + (bits >> 4) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56


def select_targets(data: Dataset, max_targets: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets and masks of the `max_targets` most frequent strings of `data`.

    A target's weight is its relative frequency. Ties go to the shorter string. Strings longer than
    `MAX_TARGET_LENGTH` rank last, and are truncated.
    """
    sort_keys = data.lengths / 1e6 - data.counts
    sort_keys[data.lengths > MAX_TARGET_LENGTH] += 1e15
    rows = np.argsort(sort_keys, kind="stable")[:max_targets]
    targets = TargetString.array(len(rows))
    targets["length"] = np.minimum(data.lengths[rows], MAX_TARGET_LENGTH)
    targets["weight"] = data.counts[rows] / data.sequences
    masks = np.zeros((len(data.alphabet), len(rows)), np.int64)
    for index, (start, length) in enumerate(zip(data.starts[rows], targets["length"], strict=True)):
        np.bitwise_or.at(masks[:, index], data.symbols[start : start + length], 1 << np.arange(length))
    return targets, masks
