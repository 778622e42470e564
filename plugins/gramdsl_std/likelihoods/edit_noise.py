"""This module defines a noise model that corrupts a fraction of the strings, and leaves the rest unchanged.

Nine corruptions in ten are one insertion, deletion or substitution, at any position. The others replace the
string with an arbitrary one, which also gives a probability to the strings that the limits exclude.
An edit that gives another of the program's strings is counted only for the first `MAX_EDITED_OUTPUTS`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.algorithms.underflow import add_logs
from gramdsl.api import (
    I32,
    Array,
    Dataset,
    Likelihood,
    Limits,
    Machine,
    Scorer,
    Signature,
    Str,
    Struct,
    entry,
    kernel,
    option,
)
from gramdsl_std.likelihoods.edit_index import (
    FULL_KEY,
    PREFIX_KEY,
    EditIndex,
    build_edit_index,
    compute_affix_length,
)
from gramdsl_std.likelihoods.log_probabilities import score_natural_number, subtract_logs
from gramdsl_std.likelihoods.parsable import OneEdit, ParsableLikelihood, ParsedOutputs, Unchanged

SEARCH_RATE = 0.02  # used until `auto` has been fitted
CANDIDATE_RATES = SEARCH_RATE, 0.0005, 0.005, 0.06, 0.15
ARBITRARY_FRACTION = 0.1  # of the corrupted strings
EDIT_KIND_COUNT = 3
MAX_EDITED_OUTPUTS = 512  # in the order of enumeration; a later output adds only to its own string


@dataclass(frozen=True)
class EditNoise(ParsableLikelihood):
    """A few strings have one wrong symbol, and a very few are arbitrary."""

    name = "edit_noise"

    rate: float | None = option(
        None, help="the fraction of strings that are corrupted; `auto` fits it", least=1e-30, most=0.99
    )

    @override
    def check(self, signature: Signature) -> None:
        if not signature.has_only_strings:
            raise ValueError(f"`{self.name}` needs programs that take and give Str")

    @override
    def settings(self) -> list[Likelihood]:
        return [self] if self.rate else [replace(self, rate=rate) for rate in CANDIDATE_RATES]

    @property
    @override
    def max_noisy_outputs(self) -> int | None:
        return MAX_EDITED_OUTPUTS if self._effective_rate else None

    @property
    def _effective_rate(self) -> float:
        return SEARCH_RATE if self.rate is None else self.rate

    @override
    def score_parsed_outputs(self, outputs: ParsedOutputs) -> np.ndarray:
        unchanged = outputs.evaluate_query(Unchanged())
        if not self._effective_rate:
            return unchanged
        # Enumeration has the noise, and part of the probability of the unchanged output. Add the rest.
        enumerated = outputs.score_by_enumeration(NO_NOISE)
        remainder = subtract_logs(unchanged, enumerated) + math.log1p(-self._effective_rate)
        bounds = np.logaddexp(outputs.score_by_enumeration(self), remainder)
        is_outside_language = unchanged[1] == -math.inf
        bounds[:, is_outside_language] = self._score_noise(outputs, is_outside_language)
        return np.asarray(bounds)

    def _score_noise(self, outputs: ParsedOutputs, is_selected: np.ndarray) -> np.ndarray:
        """Bound the log probability of the selected sequences, which the program itself cannot produce."""
        lengths = outputs.data.lengths[is_selected]
        choice_count = outputs.alphabet_size + 1
        log_rate_per_kind = math.log(self._effective_rate * (1 - ARBITRARY_FRACTION) / EDIT_KIND_COUNT)
        bounds = np.tile(self._score_arbitrary_strings(lengths, outputs.alphabet_size), (2, 1))
        for length_change in -1, 0, 1:
            edit_count = lengths + 1 if length_change < 0 else np.maximum(lengths, 1) * choice_count
            expected_edits = outputs.evaluate_query(OneEdit(length_change), is_selected)
            bounds = np.logaddexp(bounds, expected_edits + log_rate_per_kind - np.log(edit_count))
        return bounds

    def _score_arbitrary_strings(self, lengths: np.ndarray, alphabet_size: int) -> np.ndarray:
        """Return the log probability that an output is replaced by a given string of each of `lengths`."""
        rate = self._effective_rate
        log_weight = math.log(rate * ARBITRARY_FRACTION) if rate else -math.inf
        return np.asarray(log_weight - lengths * math.log(alphabet_size + 1) + score_natural_number(lengths))

    @override
    def prepare(self, data: Dataset, alphabet_size: int, limits: Limits) -> Callable[[], Scorer]:
        arbitrary_scores = self._score_arbitrary_strings(data.lengths, alphabet_size)
        index = build_edit_index(data)
        return lambda: _EditNoiseScorer(
            index=index,
            counts=data.counts,
            arbitrary_scores=arbitrary_scores,
            rate=self._effective_rate,
            choice_count=alphabet_size + 1,
            probabilities=np.zeros(len(data.counts)),
            scores=np.zeros(len(data.counts)),
        )


NO_NOISE = EditNoise(0.0)


class _EditNoiseScorer(Struct):
    """This scorer computes the likelihood of `EditNoise`. Its arrays are by row of the data."""

    index: EditIndex
    counts: Array[int]
    arbitrary_scores: Array[float]
    rate: float
    choice_count: int  # for a new symbol: those of the alphabet, and one that represents all others
    probabilities: Array[float]  # of arising from an output with at most one edit
    scores: Array[float]

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return the log likelihood of the data."""
        machine.run()
        probabilities = self.probabilities
        for row in range(len(probabilities)):
            probabilities[row] = 0.0
        for index in range(machine.outputs.count):
            item = machine.outputs.items[index]
            output = Str(machine.arena, item.value)
            self._add_unchanged(output, item.probability * (1 - self.rate))
            if index < MAX_EDITED_OUTPUTS:
                edit_probability = item.probability * self.rate * (1 - ARBITRARY_FRACTION)
                self._add_edits(output, edit_probability / EDIT_KIND_COUNT)
        total = 0.0
        for row in range(len(probabilities)):
            score = self.arbitrary_scores[row]
            if probabilities[row]:
                score = add_logs(math.log(probabilities[row]), score)
            self.scores[row] = score
            total += self.counts[row] * score
        return total

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Run the program in `machine`, and return the log probability of each distinct sequence."""
        self.log_likelihood(machine)
        return np.array(self.scores)

    @kernel
    def _add_unchanged(self, output: Str, probability: float) -> None:
        """Add `probability` to the sequence that equals `output`, if there is one."""
        index = self.index
        node = index.first_nodes[index.find_bucket(output, len(output), FULL_KEY)]
        while node:
            sequence = index.get_sequence(node)
            if len(sequence) == len(output) and _count_matches(output, sequence, 0, 0, 1) == len(sequence):
                self.probabilities[index.get_row(node)] += probability
            node = index.next_nodes[node]

    @kernel
    def _add_edits(self, output: Str, probability_per_kind: float) -> None:
        """Add to each sequence within one edit of `output` its fraction of `probability_per_kind`."""
        index = self.index
        for length in range(max(len(output) - 1, 0), len(output) + 2):
            for key_kind in range(FULL_KEY):
                node = index.first_nodes[index.find_bucket(output, length, key_kind)]
                while node:
                    sequence = index.get_sequence(node)
                    if len(sequence) == length:
                        fraction = self._compute_edit_probability(output, sequence, key_kind)
                        self.probabilities[index.get_row(node)] += probability_per_kind * fraction
                    node = index.next_nodes[node]

    @kernel
    def _compute_edit_probability(self, output: Str, sequence: Array[I32], key_kind: int) -> float:
        """Return the probability that one edit, of the kind the lengths imply, maps `output` to `sequence`.

        A pair can match on both keys, so the result is 0 unless `key_kind` is the first that matches.
        """
        prefix_length = _count_matches(output, sequence, 0, 0, 1)
        suffix_length = _count_matches(output, sequence, len(output) - 1, len(sequence) - 1, -1)
        has_prefix_key = prefix_length >= compute_affix_length(len(sequence))
        if has_prefix_key != (key_kind == PREFIX_KEY):
            return 0.0
        is_substitution = len(output) == len(sequence)
        position_count = max(len(output), len(sequence))
        # An edit must retain `position_count - 1` symbols. Each further match is another position for it.
        valid_positions = prefix_length + suffix_length - (position_count - 1) + 1
        if position_count == 0 or valid_positions < 1 or (is_substitution and valid_positions > 1):
            return 0.0
        choice_count = self.choice_count if len(sequence) >= len(output) else 1
        return valid_positions / (position_count * choice_count)


@kernel
def _count_matches(
    output: Str, sequence: Array[I32], output_start: int, sequence_start: int, step: int
) -> int:
    """Return how many consecutive symbols are equal, from the two start indices in the direction `step`."""
    max_count = min(len(output), len(sequence))
    count = 0
    while count < max_count:
        if output.item(output_start + count * step) != sequence[sequence_start + count * step]:
            break
        count += 1
    return count
