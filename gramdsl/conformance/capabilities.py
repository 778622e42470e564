"""This module checks that a model's optional methods agree with its scores."""

from typing import Any

import numpy as np

from gramdsl.conformance.common import (
    ROUNDING_TOLERANCE,
    assert_true,
    call_validated,
    enumerate_short_strings,
)
from gramdsl.data.dataset import Dataset
from gramdsl.extension.capabilities import ConvertsToAutomaton, ConvertsToGrammar, Decodes, HasLengthTotals
from gramdsl.extension.models import SCORE_TOLERANCE, Model, ScoreBounds
from gramdsl.formalisms.automata.scoring import score_automaton


def check_capabilities(model: Model, data: Dataset) -> None:
    """Check each capability of `model` on the sequences of `data` and on the shortest strings."""
    short_strings = enumerate_short_strings(model.alphabet)
    for sequences in data, short_strings:
        _check_score_bounds(model, sequences)
        bounds = model.unsmoothed().compute_score_bounds(sequences)
        if isinstance(model, ConvertsToAutomaton):
            scores = score_automaton(call_validated(model, "convert_to_automaton"), sequences)
            _check_within_bounds("the result of `convert_to_automaton`", scores, bounds, sequences)
        if isinstance(model, ConvertsToGrammar) and (grammar := call_validated(model, "convert_to_grammar")):
            scores = grammar.compute_log_probabilities(sequences.extend_alphabet(grammar.alphabet))
            _check_within_bounds("the result of `convert_to_grammar`", scores, bounds, sequences)
        if isinstance(model, Decodes):
            _check_decoding(model, sequences, bounds)
    if isinstance(model, HasLengthTotals):
        _check_length_totals(model, short_strings, bounds)


def _check_score_bounds(model: Model, data: Dataset) -> None:
    """Check that the scores of `data` lie within the bounds that `model` gives for them."""
    bounds = call_validated(model, "compute_score_bounds", data)
    scores = model.log_probabilities(data)
    message = "`log_probabilities` is outside the bounds of `compute_score_bounds`"
    assert_true(_is_within_bounds(scores, bounds).all(), message)


def _is_within_bounds(scores: np.ndarray, bounds: ScoreBounds) -> np.ndarray:
    return np.asarray((bounds.lower <= scores + SCORE_TOLERANCE) & (scores <= bounds.upper + SCORE_TOLERANCE))


def _check_within_bounds(source: str, scores: np.ndarray, bounds: ScoreBounds, data: Dataset) -> None:
    """Check that the `scores` of `data` under `source` lie within the unsmoothed model's `bounds`."""
    is_valid = _is_within_bounds(scores, bounds)
    index = int(np.argmin(is_valid))
    assert_true(
        is_valid[index],
        f"{data.sequence(index)} has a log probability of {scores[index]:.6g} under {source}, "
        f"but {bounds.lower[index]:.6g} under `unsmoothed()`",
    )


def _check_decoding(model: Any, data: Dataset, bounds: ScoreBounds) -> None:
    """Check that `model` decodes every possible sequence of `data`, with valid probabilities."""
    is_possible = bounds.lower > -np.inf
    max_scores = np.maximum(bounds.upper, model.log_probabilities(data)) + SCORE_TOLERANCE
    for posterior in False, True:
        decoding = call_validated(model, "decode_states", data, posterior=posterior)
        scores = np.asarray(decoding.log_probabilities)
        assert_true(np.all(scores[is_possible] > -np.inf), "`decode_states` rejected a possible sequence")
        assert_true(
            np.all(scores[is_possible] <= max_scores[is_possible]),
            "`decode_states` returned a path that is more probable than its sequence",
        )
    posteriors = np.asarray(decoding.posteriors)
    message = "`decode_states` must return a probability for each symbol if `posterior` is true"
    assert_true(len(posteriors) == len(data.symbols), message)
    posteriors = posteriors[np.repeat(is_possible, data.lengths)]
    assert_true(np.all((posteriors > 0) & (posteriors <= 1 + ROUNDING_TOLERANCE)), message)


def _check_length_totals(model: Model, short_strings: Dataset, bounds: ScoreBounds) -> None:
    """Compare the length totals of `model` with sums of the `bounds` of `short_strings`."""
    max_length = max(int(short_strings.lengths.max()) - 1, 0)  # the longest strings are not all listed
    totals = call_validated(model, "compute_length_totals", max_length)
    lower_totals = np.bincount(short_strings.lengths, np.exp(bounds.lower - SCORE_TOLERANCE))
    upper_totals = np.bincount(short_strings.lengths, np.exp(bounds.upper + SCORE_TOLERANCE))
    for length, total in enumerate(totals):
        assert_true(
            lower_totals[length] - ROUNDING_TOLERANCE <= total <= upper_totals[length] + ROUNDING_TOLERANCE,
            f"`compute_length_totals` returned {total:.6g} for length {length}, "
            f"but the strings of that length have a total probability of {lower_totals[length]:.2g}",
        )
