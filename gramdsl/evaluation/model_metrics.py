"""Metrics of one model on its training data: goodness of fit, coverage, precision and recall."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramdsl.algorithms.precision_recall import TOP_SEQUENCE_COUNT, compute_precision, compute_recall
from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import InputData, RowTable, require_sequences
from gramdsl.errors import InputError
from gramdsl.evaluation.limited_scoring import score_shortest_first
from gramdsl.evaluation.subsampling import subsample_counts
from gramdsl.extension.models import Model
from gramdsl.extension.structure import Structure
from gramdsl.logs import suppress_logging

MAX_SEQUENCES = 5000  # larger data is subsampled
MAX_WORK = 3e8  # the limit on `Model.scoring_work` for each metric
MAX_OPERATIONS_PER_METRIC = 5e8
MIN_SCORED_FRACTION_FOR_FIT = 0.75
MIN_SCORED_FRACTION_FOR_COVERAGE = 0.98
MAX_SAMPLES = 2000
MAX_SAMPLED_TOKENS = 25_000
MAX_RANKED_SAMPLES = 8 * TOP_SEQUENCE_COUNT
MIN_EXPECTED_COUNT = 5  # for a sequence to be tested individually
MAX_Z_SCORE = 4
MIN_SEQUENCES = 20  # for the goodness-of-fit test to have any power
MIN_REPEATED_FRACTION = 0.25  # likewise
MIN_SEQUENCES_PER_PARAMETER = 4
MIN_RULE_USES = 5.5  # a rule or arc that is used less may only memorize a few sequences


def are_frequencies_plausible(counts: np.ndarray, expected_counts: np.ndarray) -> bool:
    """Return whether the `counts` of distinct sequences are consistent with `expected_counts`.

    Frequent sequences get a G-test. For rare ones, the number of equal pairs must not be excessive.
    """
    is_common = expected_counts >= MIN_EXPECTED_COUNT
    rare_counts = counts[~is_common]
    common_expected = expected_counts[is_common]
    observed = np.append(counts[is_common], rare_counts.sum())
    expected = np.append(common_expected, max(counts.sum() - common_expected.sum(), 0.1))
    deviance = 2 * float(observed @ np.log(np.maximum(observed, 1) / expected))
    if deviance >= len(observed) + MAX_Z_SCORE * (1 + math.sqrt(2 * len(observed))):
        return False
    equal_pairs = float(rare_counts @ (rare_counts - 1)) / 2
    expected_pairs = float(rare_counts @ expected_counts[~is_common]) / 2
    return equal_pairs < 1.5 * expected_pairs + MAX_Z_SCORE * (1 + math.sqrt(expected_pairs))


@dataclass(frozen=True)
class ModelMetrics:
    """The columns of the comparison table. A metric that would be slow to compute is None."""

    model: Model
    data: InputData

    @cached_property
    def _subsample(self) -> Dataset | None:
        """A random part of the data, if all of it is slow to score. None for a table of rows."""
        if isinstance(self.data, RowTable):
            return None
        counts = subsample_counts(self.data, [self.model], MAX_SEQUENCES, MAX_WORK)
        return self.data.replace_counts(counts) if counts.any() else None

    @cached_property
    def structure(self) -> Structure | None:
        """The model's certificate of its language class, if it has one."""
        return self.model.structure()

    @cached_property
    def passes_fit_test(self) -> bool | None:
        """Whether the data could be a sample from the model. None if too few sequences repeat to tell."""
        data = self._subsample
        if not data or data.sequences < MIN_SEQUENCES or data.repeated_fraction < MIN_REPEATED_FRACTION:
            return None
        scores, is_scored = _score_within_limit(self.model, data)
        if np.average(is_scored, weights=data.counts) < MIN_SCORED_FRACTION_FOR_FIT:
            return None
        expected_counts = data.sequences * np.exp(scores[is_scored])
        return are_frequencies_plausible(data.counts[is_scored], expected_counts)

    @property
    def explains_data(self) -> bool:
        """Whether the model fits, and does so without memorizing the data."""
        return self._generalizes and bool(self.passes_fit_test)

    @property
    def _generalizes(self) -> bool:
        """Whether every rule is well supported, and an infinite language has enough data per parameter."""
        structure = self.structure
        if not structure or structure.min_rule_uses < MIN_RULE_USES:
            return False
        min_distinct_count = MIN_SEQUENCES_PER_PARAMETER * structure.choices
        return structure.kind == "finite" or len(self.data.counts) >= min_distinct_count

    def compute_columns(self) -> dict[str, float | bool | None]:
        """Return the metrics by column name."""
        data = self._subsample
        if not data:
            return {}
        unsmoothed = self.model.unsmoothed()
        coverage = recall = None
        scores, is_scored = _score_within_limit(unsmoothed, data)
        if np.average(is_scored, weights=data.counts) >= MIN_SCORED_FRACTION_FOR_COVERAGE:
            coverage = float(np.average(scores[is_scored] > -math.inf, weights=data.counts[is_scored]))
            recall = compute_recall(unsmoothed.log_probabilities, data)
        precision = self.model.summary().get("precision")
        if precision is None:
            precision = self._estimate_precision(unsmoothed)
        return {"fits": self.passes_fit_test, "coverage": coverage, "precision": precision, "recall": recall}

    def _estimate_precision(self, unsmoothed: Model) -> float | None:
        """Return the precision of the most probable sequences in a sample from the model."""
        data = require_sequences(self.data)
        sample_count = min(MAX_SAMPLES, MAX_SAMPLED_TOKENS * data.sequences // (data.tokens + 1))
        try:
            with suppress_logging():
                samples = Dataset.of(unsmoothed.sample(max(sample_count, 1), np.random.default_rng(0)))
            # Short and frequent samples are the candidates for the most probable sequences.
            rows = np.argsort(samples.lengths / samples.counts**2, kind="stable")[:MAX_RANKED_SAMPLES]
            rows = rows[np.cumsum(unsmoothed.scoring_work(samples.lengths[rows])) < MAX_WORK]
            if not len(rows):
                return None
            samples = samples.replace_counts(np.bincount(rows, minlength=len(samples.counts)))
            ranked_rows = np.argsort(-unsmoothed.log_probabilities(samples), kind="stable")
        except InputError:
            return None
        return compute_precision([samples.sequence(row) for row in ranked_rows], data)


def _score_within_limit(model: Model, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the log probabilities of `data` under `model`, and whether each sequence was scored."""
    scores = score_shortest_first(model, data, MAX_OPERATIONS_PER_METRIC)
    return scores.lower, (scores.lower > -math.inf) | (scores.upper < 0)
