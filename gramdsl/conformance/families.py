"""This module fits a family, and checks the scoring, sampling, saving and loading of its model."""

import json
import math
import time
from typing import Any

import numpy as np

from gramdsl.conformance.capabilities import check_capabilities
from gramdsl.conformance.common import (
    UNSEEN_SYMBOL,
    assert_true,
    call_validated,
    check_total_probability,
    enter_check,
    enumerate_short_strings,
    is_close,
    is_within_sampling_error,
)
from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.execution.work import Work
from gramdsl.extension.models import Family, Model
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.storage.json_format import format_json

DEFAULT_SEQUENCE_COUNTS = {"ab": 32, "abab": 16, "ababab": 8, "abababab": 4, "c": 30, "abc": 10}
SAMPLE_SIZE = 4000
COMPARED_SEQUENCE_COUNT = 20
LOG_LIKELIHOOD_TOLERANCE = 1e-3
MAX_UNSAMPLED_PROBABILITY = 0.02  # A model may give this much to sequences that it never samples.


def check_family(
    family: Family, *, data: InputData | None = None, steps: int = 2000, registry: Registry | None = None
) -> None:
    """Fit `family` to `data` for `steps` steps, and check the model. By default `data` is over a, b and c."""
    __tracebackhide__ = True
    with enter_check(Family, family, registry) as registry:
        assert_true(data or not family.reader(), "it has its own reader, so this check needs `data`")
        data = data or Dataset.of(DEFAULT_SEQUENCE_COUNTS, DEFAULT_SEQUENCE_COUNTS.values())
        family.check(data)
        model, parallel_model = (
            family.prepare(data)(Work(1, thread_count, steps)) for thread_count in (1, 2)
        )
        assert_true(isinstance(model.family, type(family)), "its model's `family` must be of its class")
        saved = _round_trip_json(call_validated(model, "save"))
        message = "two fits with the same seed and `steps` returned different models"
        assert_true(saved == _round_trip_json(parallel_model.save()), message)
        if isinstance(data, RowTable):
            _check_table_model(model, data)
        else:
            _check_scores(model, data)
            _check_samples(model)
            check_capabilities(model, data)
        _check_loaded_model(model, type(family).load(saved, registry), data)
        if family.is_endless:  # This call hangs if the fit ignores `Work.is_over`.
            family.prepare(data)(Work(1, 1, deadline=time.monotonic() + 0.1))


def _round_trip_json(value: Any) -> Any:
    """Return `value` as it is after a run stores and loads it."""
    return json.loads(format_json(value))


def _compute_scores(model: Model, data: InputData) -> np.ndarray:
    return np.asarray(call_validated(model, "log_probabilities", data))


def _check_scores(model: Model, data: Dataset) -> None:
    """Check that the scores of `model` match its summary, ignore the encoding of `data`, and are proper."""
    scores = _compute_scores(model, data)
    summary = _round_trip_json(call_validated(model, "summary"))
    reported = summary.get("full_log_likelihood", summary.get("log_likelihood"))
    assert_true(reported is not None, "`summary` must have a finite `log_likelihood`")
    total = scores @ data.counts
    unsmoothed_total = _compute_scores(model.unsmoothed(), data) @ data.counts
    tolerance = LOG_LIKELIHOOD_TOLERANCE * (1 + abs(reported))
    assert_true(
        abs(reported - total) <= tolerance or abs(reported - unsmoothed_total) <= tolerance,
        f"`summary` has a log likelihood of {reported}, but the data's scores sum to {total}",
    )

    last_sequence = data.sequence(len(data.counts) - 1)
    # "\0" sorts first, so every other symbol has a different index.
    reencoded = Dataset.of([[UNSEEN_SYMBOL], ["\0", *last_sequence], [], last_sequence])
    is_invariant = is_close(_compute_scores(model, reencoded)[-1], scores[-1])
    assert_true(is_invariant, "a sequence's score depends on the data's alphabet")
    if not model.family.why_incomparable():
        check_total_probability(
            _compute_scores(model, enumerate_short_strings(data.alphabet)), "short strings"
        )


def _check_table_model(model: Model, data: RowTable) -> None:
    """Check the summary, scores and predictions of `model`, which was fitted to the table `data`."""
    summary = _round_trip_json(call_validated(model, "summary"))
    assert_true(summary.get("log_likelihood") is not None, "`summary` must have a finite `log_likelihood`")
    last_row = data.only(np.array([len(data.rows) - 1])).normalize()
    is_independent = is_close(_compute_scores(model, last_row), _compute_scores(model, data)[data.rows[-1]])
    assert_true(is_independent, "a row's score depends on the other rows")
    call_validated(model, "predict", data)


def _check_samples(model: Model) -> None:
    """Check that the samples of `model` are reproducible, and agree with its scores."""
    sequences, repeated_sequences = (
        call_validated(model, "sample", SAMPLE_SIZE, np.random.default_rng(1)) for _ in range(2)
    )
    assert_true(sequences == repeated_sequences, "`sample` must use no source of randomness but `generator`")
    sample = Dataset.of(sequences)
    assert_true(
        set(sample.alphabet) <= set(model.alphabet), "`sample` returned a symbol outside the alphabet"
    )
    if not model.family.why_incomparable():
        _check_sample_frequencies(model, sample)


def _check_sample_frequencies(model: Model, sample: Dataset) -> None:
    """Compare the most frequent sequences of `sample` with their probabilities under `model`."""
    min_count = np.sort(sample.counts)[-COMPARED_SEQUENCE_COUNT:][0]
    frequent = sample.replace_counts(np.where(sample.counts >= min_count, sample.counts, 0))
    probabilities = np.exp(_compute_scores(model.unsmoothed(), frequent))
    for index, (count, probability) in enumerate(zip(frequent.counts, probabilities, strict=True)):
        frequency = count / SAMPLE_SIZE
        standard_error = math.sqrt(max(frequency, probability) / SAMPLE_SIZE)
        bias = MAX_UNSAMPLED_PROBABILITY * frequency
        assert_true(
            is_within_sampling_error(frequency, probability, standard_error, max_bias=bias),
            f"{frequent.sequence(index)} has a sample frequency of {frequency:.1%}, "
            f"but a probability of {probability:.1%}",
        )


def _check_loaded_model(model: Model, loaded: Model, data: InputData) -> None:
    """Check that `loaded` is equivalent to `model` on `data`, and can write a report."""
    assert_true(tuple(loaded.alphabet) == tuple(model.alphabet), "the loaded model has a different alphabet")
    has_same_scores = is_close(_compute_scores(loaded, data), _compute_scores(model, data))
    assert_true(has_same_scores, "the loaded model has different scores")
    has_same_summary = _round_trip_json(loaded.summary()) == _round_trip_json(model.summary())
    assert_true(has_same_summary, "the loaded model has a different summary")
    for section in (*model.describe(), *loaded.report(data), *loaded.report(None)):
        assert_true(isinstance(section, Section), "`describe` and `report` must return `Section`s")
        assert_true(len(set(map(len, section.table))) <= 1, f"the rows of `{section.title}` differ in length")
