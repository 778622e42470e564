"""Validators for the results of a model's methods.

Each takes a result and the method's first argument, and raises `InvalidResultError` with a message that
completes a sentence whose subject is the method.
"""

import itertools
import json
import math
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.data.observations import Observations
from gramdsl.extension.capabilities import Decoding
from gramdsl.extension.sections import Section
from gramdsl.extension.status import FitStatus
from gramdsl.extension.structure import Structure
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.grammars.pcfg import Pcfg

WEIGHT_SUM_TOLERANCE = 1e-4
RANKING_KEYS = "log_likelihood", "description_length", "bic", "log_posterior"


class InvalidResultError(Exception):
    """The result of a method violates its contract."""


def validate_type(result: object, expected_type: Any, description: str) -> None:
    """Require that `result` is an instance of `expected_type`, which `description` names."""
    if not isinstance(result, expected_type):
        raise InvalidResultError(f"must return {description}, got {type(result).__name__}")


def validate_scores(scores: Any, data: Observations) -> None:
    """Require an array with one log probability for each distinct item of `data`."""
    validate_type(scores, np.ndarray, "a NumPy array")
    if scores.shape != data.counts.shape or scores.dtype.kind not in "fiu":
        raise InvalidResultError(
            f"must return floats of shape {data.counts.shape}, one value per distinct item, "
            f"got {scores.dtype} of shape {scores.shape}"
        )
    if not np.all(scores < math.inf):
        raise InvalidResultError("returned NaN or +inf; the score of an impossible item is -inf")


def validate_score_bounds(bounds: Any, data: Observations) -> None:
    """Require ordered bounds for each distinct item of `data`."""
    if not hasattr(bounds, "lower") or not hasattr(bounds, "upper"):
        raise InvalidResultError(f"must return a `ScoreBounds`, got {type(bounds).__name__}")
    validate_scores(bounds.lower, data)
    validate_scores(np.minimum(bounds.upper, 0), data)  # an upper bound may be +inf
    if np.any(bounds.lower > bounds.upper + WEIGHT_SUM_TOLERANCE):
        raise InvalidResultError("returned a `lower` bound that exceeds its `upper` bound")


def validate_sample(sequences: Any, count: int) -> None:
    """Require a list of `count` sequences of strings."""
    validate_type(sequences, list, "a list of tuples of symbols")
    if len(sequences) != count:
        raise InvalidResultError(f"returned {len(sequences)} sequences for a `count` of {count}")
    for sequence in sequences:
        validate_type(sequence, tuple | list, "each sequence as a tuple of symbols")
    for symbol in itertools.chain.from_iterable(sequences):
        if not isinstance(symbol, str):
            raise InvalidResultError(f"must return each symbol as a str, got {reprlib.repr(symbol)}")


def validate_json_object(result: Any, _: object = None) -> None:
    """Require a dict that JSON can represent."""
    validate_type(result, dict, "a dict")
    try:
        json.dumps(result)
    except (TypeError, ValueError) as error:
        raise InvalidResultError(
            f"must return JSON ({error}); convert a NumPy value with `.tolist()`"
        ) from None


def validate_fit_summary(summary: dict[str, Any]) -> None:
    """Require the keys by which a fitted model is ranked."""
    if "log_likelihood" not in summary:
        raise InvalidResultError("must return a dict with the key `log_likelihood`")
    for key in RANKING_KEYS:
        value = summary.get(key)
        if value is not None and (not isinstance(value, int | float) or math.isnan(value)):
            raise InvalidResultError(f"must return a number for `{key}`, got {reprlib.repr(value)}")
    if summary.get("status", FitStatus.CONVERGED) not in list(FitStatus):
        raise InvalidResultError(
            f"must return one of {', '.join(FitStatus)} for `status`, got {summary['status']!r}"
        )


def validate_section(section: Any) -> None:
    """Require a `Section`."""
    validate_type(section, Section, "`Section`s")


def validate_automaton(automaton: Any, _: object) -> None:
    """Require an automaton whose weights are probabilities."""
    validate_type(automaton, Automaton, "an `Automaton`")
    _validate_weight_sums("arc and stop weights of the state", automaton.names, automaton.state_totals)


def validate_grammar(grammar: Any, _: object) -> None:
    """Require None, or a grammar whose weights are probabilities."""
    validate_type(grammar, Pcfg | None, "a `Pcfg` or None")
    if grammar is not None:
        weight_sums = np.bincount(grammar.rules.heads, grammar.weights)
        _validate_weight_sums("rule weights of the nonterminal", grammar.rules.names, weight_sums)


def _validate_weight_sums(description: str, names: Sequence[str], weight_sums: np.ndarray) -> None:
    """Require that each of `weight_sums` is 1. That of an unused state, other than the start, may be 0."""
    for index, weight_sum in enumerate(weight_sums.tolist()):
        is_unused = index > 0 and weight_sum == 0
        if abs(weight_sum - 1) > WEIGHT_SUM_TOLERANCE and not is_unused:
            raise InvalidResultError(
                f"must return probabilities, but the {description} {names[index]} sum to {weight_sum:.6g}; "
                "call `normalize_weights()` on the result"
            )


def validate_decoding(decoding: Any, data: Dataset) -> None:
    """Require a state for each symbol of `data`, and a score for each distinct sequence."""
    validate_type(decoding, Decoding, "a `Decoding`")
    validate_scores(np.asarray(decoding.log_probabilities), data)
    symbol_count = len(data.symbols)
    if len(decoding.states) != symbol_count or len(decoding.posteriors) not in (0, symbol_count):
        raise InvalidResultError(
            f"must return a state, and any posterior, for each of the {symbol_count} symbols, "
            f"got {len(decoding.states)} states and {len(decoding.posteriors)} posteriors"
        )


def validate_length_totals(totals: Any, max_length: int) -> None:
    """Require a probability for each length from 0 to `max_length`."""
    validate_type(totals, np.ndarray, "a NumPy array")
    if totals.shape != (max_length + 1,) or not np.all(totals >= 0):
        raise InvalidResultError(f"must return {max_length + 1} probabilities, got {reprlib.repr(totals)}")


def validate_predictions(predictions: Any, data: Observations) -> None:
    """Require a JSON object with an `output` for each distinct row of `data`."""
    validate_type(predictions, list, "a list of dicts")
    for prediction in predictions:
        validate_json_object(prediction)
    if len(predictions) != len(data.counts) or not all("output" in row for row in predictions):
        raise InvalidResultError("must return an `output` for each distinct row")


def validate_structure(structure: Any, _: object) -> None:
    """Require a `Structure` or None."""
    validate_type(structure, Structure | None, "a `Structure` or None")


VALIDATORS: dict[str, Callable[[Any, Any], None]] = {
    "compute_length_totals": validate_length_totals,
    "compute_score_bounds": validate_score_bounds,
    "convert_to_automaton": validate_automaton,
    "convert_to_grammar": validate_grammar,
    "decode_states": validate_decoding,
    "log_probabilities": validate_scores,
    "predict": validate_predictions,
    "sample": validate_sample,
    "save": validate_json_object,
    "structure": validate_structure,
    "summary": validate_json_object,
}
