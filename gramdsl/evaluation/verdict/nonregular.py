"""Evidence of non-regularity: a model that matches counts, as the data does at several depths."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.verdict.conditional import ConditionalModel, decode_strings, encode_strings, is_within
from gramdsl.evaluation.verdict.evidence import MIN_LENGTHS, InsufficientEvidenceError
from gramdsl.evaluation.verdict.goodness_of_fit import MIN_DRAWS, DrawsByLength, find_misfit
from gramdsl.evaluation.verdict.pumping import (
    MIN_RUN_DEPTH,
    Pump,
    Run,
    find_pumps,
    find_run_depths,
    find_runs,
    find_symbol_classes,
    select_bounded_runs,
)
from gramdsl.evaluation.verdict.sublanguages import count_lengths

MIN_COVERAGE = 0.85
MIN_PUMP_DEPTH = 6  # that the data must reach: a small sample cannot reveal a limit of up to five levels
MIN_DEEP_SEQUENCES = 5
TESTED_DEPTH_COUNT = 5
# Sequences that the model may expect beyond the greatest depth in the data, for each level of that depth:
# a shallow cap is more plausible than a deep one.
MAX_EXPECTED_DEEPER_PER_LEVEL = 1 / 3


def certify_nonregular(model: ConditionalModel) -> list[str]:
    """Return the evidence that `model` is a witness, or raise `InsufficientEvidenceError`.

    One sublanguage is enough, since restricting a regular language to some symbols leaves it regular.
    """
    pairs = list(zip(model.sublanguages, model.conditional_scores, strict=True))
    covered_count = sum(data.counts[scores.lower > -math.inf].sum() for data, scores in pairs)
    if covered_count < MIN_COVERAGE * sum(data.sequences for data in model.sublanguages):
        raise InsufficientEvidenceError("But it cannot produce enough of the data.")

    errors = []
    for data, scores in pairs:
        is_covered = scores.lower > -math.inf
        covered = data.replace_counts(np.where(is_covered, data.counts, 0))
        if covered.sequences >= MIN_COVERAGE * data.sequences and len(set(covered.lengths)) >= MIN_LENGTHS:
            try:
                if evidence := _Sublanguage(model, covered, scores.lower[is_covered]).collect_evidence():
                    return evidence
            except InsufficientEvidenceError as error:
                errors.append(error)
    if errors:
        raise errors[0]
    raise InsufficientEvidenceError(
        f"But no count that it must match was found in the data at depths up to {MIN_PUMP_DEPTH}."
    )


@dataclass(frozen=True)
class _Sublanguage:
    """The sequences of one sublanguage that `model` can produce."""

    model: ConditionalModel
    data: Dataset
    conditional_scores: np.ndarray

    def collect_evidence(self) -> list[str]:
        """Return the evidence, which is empty if the data uses no pump of the model at several depths."""
        strings = encode_strings(self.data, self.data.alphabet)
        classes = find_symbol_classes(strings, self._query_membership)
        for translation in [classes, {}] if classes else [classes]:
            counts = defaultdict[str, int](int)
            for string, count in zip(strings, self.data.counts.tolist(), strict=True):
                counts[string.translate(translation)] += count
            for pump in find_pumps(counts, self._query_membership):
                runs = self._find_matched_runs(pump, list(counts))
                depths = {run.depth // pump.bounded_increment for run in runs}
                sequence_count = sum(counts[string] for string in {run.string for run in runs})
                if len(depths) > 1 and max(depths) >= MIN_PUMP_DEPTH and sequence_count >= MIN_DEEP_SEQUENCES:
                    self._validate_fit(pump, translation, list(counts))
                    return [
                        f"It produces {self._format_pump(pump)} as n grows, and only if the counts match. "
                        f"The data does so at several depths, including {max(depths)}.",
                        "At each length, samples from it reproduce the data.",
                    ]
        return []

    def _query_membership(self, strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        probes = decode_strings(strings, self.data.alphabet)
        scores = self.model.score_sequences(probes)
        return scores.lower[probes.rows] > -math.inf, scores.upper[probes.rows] == -math.inf

    def _find_matched_runs(self, pump: Pump, strings: Sequence[str]) -> list[Run]:
        """Return runs of the pump's unit whose count the model requires, from the shortest `strings`."""
        runs_by_depth = defaultdict[int, list[Run]](list)
        for string in sorted(strings, key=len):
            for run in find_runs(string):
                depth = run.depth // pump.bounded_increment
                if run.unit == pump.bounded_run.unit and depth >= MIN_RUN_DEPTH:
                    runs_by_depth[depth].append(run)
        depths = sorted(runs_by_depth)[:TESTED_DEPTH_COUNT]
        runs = [run for depth in depths for run in runs_by_depth[depth][:MIN_DEEP_SEQUENCES]]
        return select_bounded_runs(runs, 2 * pump.bounded_increment, self._query_membership)

    @cached_property
    def _draws(self) -> dict[int, list[str]]:
        """The model's samples within this sublanguage, shuffled, for each length that the data has."""
        draws: dict[int, list[str]] = {length: [] for length in np.unique(self.data.lengths).tolist()}
        if self.model.draws:
            strings = encode_strings(self.model.draws, self.data.alphabet)
            for row in self.model.draws.rows.tolist():
                if len(strings[row]) in draws and is_within(strings[row], self.data.alphabet):
                    draws[len(strings[row])].append(strings[row])
        return draws

    def _validate_fit(self, pump: Pump, translation: dict[int, int], strings: Sequence[str]) -> None:
        """Raise `InsufficientEvidenceError` if the data caps the depth, or otherwise differs from samples."""
        unit = pump.bounded_run.unit
        max_depth = max(find_run_depths(unit, strings))
        deeper, length_counts = unit * (max_depth + 1), count_lengths(self.data)
        expected_deeper = sum(
            length_counts[length] * np.mean([deeper in string.translate(translation) for string in draws])
            for length, draws in self._draws.items()
            if draws
        )
        if expected_deeper > MAX_EXPECTED_DEEPER_PER_LEVEL * max_depth:
            raise InsufficientEvidenceError(
                f"But the data stops at depth {max_depth}, at lengths that would allow more."
            )

        matrices: DrawsByLength = {
            length: np.array(list(map(ord, "".join(draws))), np.int16).reshape(-1, length)
            for length, draws in self._draws.items()
            if len(draws) >= MIN_DRAWS
        }
        if misfit := find_misfit(self.data, self.conditional_scores, matrices):
            raise InsufficientEvidenceError(f"But it does not reproduce the data's {misfit}.")

    def _format_pump(self, pump: Pump) -> str:
        """Write the pumped strings as a pattern, such as `(a)^n c (b b)^n`."""

        def format_symbols(string: str) -> list[str]:
            return [self.data.alphabet[ord(code)] for code in string]

        pairs = list(zip(pump.runs, pump.increments, strict=True))
        steps = min(run.depth // increment for run, increment in pairs)
        string, position, words = pump.bounded_run.string, 0, []
        for run, increment in pairs:
            words += format_symbols(string[position : run.start])
            words.append(f"({' '.join(format_symbols(run.unit * increment))})^n")
            position = run.start + len(run.unit) * increment * steps
        return " ".join(words + format_symbols(string[position:]))
