"""Evidence that a sublanguage is regular: an automaton that generalizes, and that reproduces the data."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.model_metrics import MIN_RULE_USES, MIN_SEQUENCES
from gramdsl.evaluation.verdict.candidates import MIN_ARC_USES, Candidate
from gramdsl.evaluation.verdict.conditional import decode_strings, encode_strings
from gramdsl.evaluation.verdict.constraints import has_unexplained_constraint
from gramdsl.evaluation.verdict.evidence import MARGIN, MIN_LENGTHS, InsufficientEvidenceError
from gramdsl.evaluation.verdict.goodness_of_fit import (
    DrawsByLength,
    are_absences_plausible,
    find_misfit,
    group_by_length,
)
from gramdsl.evaluation.verdict.pumping import find_run_depths, find_runs, select_bounded_runs
from gramdsl.evaluation.verdict.sublanguages import count_lengths, has_length_gaps
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.automata.forward_backward import ForwardBackward
from gramdsl.formalisms.automata.length_conditioning import compute_log_length_totals, sample_given_lengths

MAX_TESTED_CANDIDATES = 3
MIN_DRAWS_PER_LENGTH, MAX_DRAWS_PER_LENGTH = 200, 2000
MAX_SYMBOL_PAIRS = 2e8  # in the draws, since the search for copies is quadratic in the length
MAX_TESTED_RUNS = 300
EXTRA_COPIES = 6  # a multiple of the lengths of most loops
MIN_EXPECTED_NESTINGS = 3.0
TWO_SQUARES = re.compile(r"(.+)\1.*(.+)\2", re.DOTALL)  # as in aabb, the first sign of a matched count


def find_regular_witness(data: Dataset, candidates: Sequence[Candidate]) -> Candidate:
    """Return the first of `candidates` that is a witness, or raise `InsufficientEvidenceError`."""
    if data.sequences < MIN_SEQUENCES:
        raise InsufficientEvidenceError(f"{data.sequences} sequences are too few to test a model.")
    competitive = [
        candidate
        for candidate in candidates
        if not any(
            is_outperformed(
                candidate.log_likelihood,
                candidate.description_length,
                other.log_likelihood,
                other.description_length,
            )
            for other in candidates
        )
    ]
    reasons, tested_count = [], 0
    for candidate in competitive:
        reason = _find_structural_defect(data, candidate)
        if not reason and tested_count < MAX_TESTED_CANDIDATES:
            tested_count += 1
            if not (reason := _test_samples(data, candidate)):
                return candidate
        reasons.append(f"The best finite-state model, {candidate.description}, {reason}.")
    raise InsufficientEvidenceError(reasons[0] if reasons else "No automaton is small enough to test.")


def is_outperformed(
    log_likelihood: float,
    description_length: float,
    other_log_likelihood: float,
    other_description_length: float,
) -> bool:
    """Whether the other model both predicts better and is shorter. A more compact notation is not enough."""
    return min(other_log_likelihood - log_likelihood, description_length - other_description_length) > MARGIN


def is_certainly_finite(automaton: Automaton) -> bool:
    """Whether no symbol can recur in a string, so that a cap on length cannot be what hides a loop."""
    return not automaton.has_cycle and count_max_occurrences(automaton) == 1


def count_max_occurrences(automaton: Automaton) -> int:
    """Return the most times that one symbol occurs on a path of an acyclic automaton."""
    arc_counts = np.eye(len(automaton.alphabet), dtype=int)[automaton.symbols]
    counts, total = np.zeros((len(automaton.stops), len(automaton.alphabet)), int), -1
    while total < (total := int(counts.sum())):
        np.maximum.at(counts, automaton.targets, counts[automaton.sources] + arc_counts)
    return int(counts.max())


def _find_structural_defect(data: Dataset, candidate: Candidate) -> str | None:
    """Return why the automaton would match a sample of this size even if its language were not regular."""
    automaton = candidate.automaton
    if (candidate.conditional_scores == -math.inf).any():
        return "cannot produce every sequence"
    length_counts = count_lengths(data)
    uses = candidate.transition_uses.reshape(len(length_counts), -1)
    uses = uses[:, uses.sum(0) >= MIN_ARC_USES]
    min_sequence_count = np.minimum(uses, length_counts[:, None]).sum(0).min()

    strings = encode_strings(data, data.alphabet)
    if not automaton.has_cycle:
        if min_sequence_count < MIN_RULE_USES or data.counts.max() == 1:
            return "has transitions that rest on a few sequences"
        if count_max_occurrences(automaton) > 2 or any(map(TWO_SQUARES.search, strings)):
            return "has no loop although symbols recur, which a cap on length would also explain"
        return None

    if (uses >= MIN_ARC_USES).sum(0).min() < MIN_LENGTHS:
        return "has transitions for particular lengths, so it only lists what it has seen"
    # A construction in a fraction f of the sequences would occur within itself in about f² of them.
    if min_sequence_count**2 / data.sequences < MIN_EXPECTED_NESTINGS:
        return "has transitions so rare that the sample would not show whether they nest"

    def query_membership(strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        probes = decode_strings(strings, data.alphabet)
        is_accepted = ForwardBackward(automaton, probes).log_weights[probes.rows] > -math.inf
        return is_accepted, ~is_accepted

    runs = sorted((run for string in strings for run in find_runs(string)), key=lambda run: len(run.string))
    runs = select_bounded_runs(runs[:: len(runs) // MAX_TESTED_RUNS + 1], EXTRA_COPIES, query_membership)
    # A run that always has one depth is part of a word, and not a count.
    if any(len(find_run_depths(unit, strings) - {1}) > 1 for unit in {run.unit for run in runs}):
        return "counts repetitions with a state for each count"
    if has_length_gaps(data, compute_log_length_totals(automaton, len(length_counts) - 1) > -math.inf):
        return "does not explain which lengths occur, and those may be design or grammar"
    return None


def _test_samples(data: Dataset, candidate: Candidate) -> str | None:
    """Return how samples from the automaton, at the lengths of `data`, fail to support a verdict."""
    if _count_draws(data) @ np.arange(data.lengths.max() + 1.0) ** 2 > MAX_SYMBOL_PAIRS:
        return "cannot be tested quickly on so many long sequences"
    draws = _draw_at_observed_lengths(data, candidate)
    if misfit := find_misfit(data, candidate.conditional_scores, draws):
        return f"does not reproduce the data's {misfit}"
    if data.counts.max() > 1 and _overgenerates(data, candidate.automaton, draws):
        return "produces common strings that the data lacks"
    if has_unexplained_constraint(data, group_by_length(data), draws):
        return "violates a constraint on counts of symbols that all the data obeys"
    return None


def _overgenerates(data: Dataset, automaton: Automaton, draws: DrawsByLength) -> bool:
    """Whether `data` lacks too many of the strings that recur among `draws`."""
    counts = Counter("".join(map(chr, row)) for strings in draws.values() for row in strings.tolist())
    if not (common := [string for string, count in counts.items() if count > 1]):
        return False
    probes = decode_strings(common, data.alphabet)
    log_totals = compute_log_length_totals(automaton, int(probes.lengths.max()))
    scores = ForwardBackward(automaton, probes).log_weights - log_totals[probes.lengths]
    expected_counts = count_lengths(data)[probes.lengths] * np.exp(scores)
    observed = set(encode_strings(data, data.alphabet))
    is_absent = np.array([string not in observed for string in common])
    return not are_absences_plausible(expected_counts[probes.rows], is_absent)


def _count_draws(data: Dataset) -> np.ndarray:
    """Return how many strings of each length from 0 to compare with `data`."""
    length_counts = count_lengths(data)
    draw_counts = np.clip(3 * length_counts, MIN_DRAWS_PER_LENGTH, MAX_DRAWS_PER_LENGTH)
    return np.where(length_counts > 0, draw_counts, 0).astype(int)


def _draw_at_observed_lengths(data: Dataset, candidate: Candidate) -> DrawsByLength:
    lengths = np.unique(data.lengths)
    draw_counts = _count_draws(data)[lengths]
    strings = sample_given_lengths(
        candidate.automaton, np.repeat(lengths, draw_counts), np.random.default_rng(1)
    )
    blocks = np.split(strings, draw_counts.cumsum()[:-1])
    return {length: block[:, :length] for length, block in zip(lengths.tolist(), blocks, strict=True)}
