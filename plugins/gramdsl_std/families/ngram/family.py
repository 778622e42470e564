"""The options of `ngram(...)`, and its fit."""

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from gramdsl.api import (
    CancelledError,
    Dataset,
    Family,
    Model,
    Registry,
    Work,
    cancel_after_grace,
    compute_criteria,
    determine_status,
    draw_holdout_counts,
    draw_subsample,
    is_near_score,
    option,
    raise_if_cancelled,
)
from gramdsl_std.families.ngram.counting import EventStream, generate_estimates
from gramdsl_std.families.ngram.distribution import NgramDistribution, compute_base_distribution
from gramdsl_std.families.ngram.model import NgramModel

MAX_ORDER = 30
MAX_SELECTION_SYMBOLS = 1_000_000  # in the sample on which the order is selected
MIN_HOLDOUT_SEQUENCES = 20  # with fewer, contiguous blocks of events are held out
HOLDOUT_BLOCK_COUNT = 20
MAX_STALLED_ORDERS = 2


@dataclass(frozen=True)
class NgramFamily(Family):
    """An n-gram model, with interpolated Kneser-Ney smoothing."""

    name = "ngram"
    is_finite_state = True
    is_baseline = True

    order: range | None = option(
        None, help="n (3 is a trigram), or a range to choose from on held-out data", least=1, most=MAX_ORDER
    )

    @override
    def prepare(self, data: Dataset) -> Callable[[Work], Model]:
        return functools.partial(self.fit, data)

    @classmethod
    @override
    def load(cls, saved: dict[str, Any], registry: Registry) -> Model:
        return NgramModel.load(cls(), saved)

    def fit(self, data: Dataset, work: Work) -> NgramModel:
        """Select the order on held-out data, and then count all of `data` up to that order."""
        start_time = time.monotonic()
        scores = dict[int, float]()
        if self.order and len(self.order) == 1:
            best_order = self.order[0]
            is_selected = True
        else:
            with work.part(0.5, "orders") as selection_work:
                scores = self._score_orders(data, selection_work)
            best_order = _get_best_order(scores)
            is_selected = self._has_enough_scores(scores)

        distribution, log_likelihood = _count_grams(data, best_order, work, start_time)
        order = len(distribution.levels)
        # A result that was cut short is usable if a higher order is known to be hardly any better.
        is_usable = (
            order in scores and order < max(scores) and is_near_score(scores[order], scores[best_order])
        )
        metrics = {
            "order": order,
            "tried": [{"order": order, "held_out": score} for order, score in scores.items()],
            **compute_criteria(log_likelihood, len(distribution.levels[-1].keys), data),
            "status": determine_status(is_selected and order == best_order, is_usable),
        }
        return NgramModel(self, distribution, metrics)

    def _score_orders(self, data: Dataset, work: Work) -> dict[int, float]:
        """Return the held-out log likelihood of each order, from the lowest, as far as `work` allows."""
        checkpoint = work.note("held-out log likelihoods", "scores")
        scores: dict[int, float] = dict(checkpoint.value or ())
        if scores and (self._has_enough_scores(scores) or work.is_over):
            return scores
        if len(data.symbols) > MAX_SELECTION_SYMBOLS:
            data = draw_subsample(data, MAX_SELECTION_SYMBOLS, work.generator)
        stream = EventStream.encode(data, data.alphabet)
        weights = _compute_event_weights(data, data.counts)
        if data.sequences >= MIN_HOLDOUT_SEQUENCES:
            held_out = _compute_event_weights(data, draw_holdout_counts(data, work.generator))
        else:  # every fifth block is held out
            blocks = np.arange(len(weights)) * HOLDOUT_BLOCK_COUNT // len(weights)
            held_out = np.where(blocks % 5 == 4, weights, 0)

        base = np.full(stream.event_count, 1 / stream.event_count)
        for order, estimate in enumerate(generate_estimates(stream, weights - held_out, base), 1):
            if self.order and order not in self.order:
                continue
            scores[order] = estimate.compute_log_likelihood(held_out)
            checkpoint.value = list(scores.items())
            if self._has_enough_scores(scores) or work.is_over:
                break
        return scores

    def _has_enough_scores(self, scores: dict[int, float]) -> bool:
        if self.order:
            return self.order[-1] in scores
        return max(scores) >= min(_get_best_order(scores) + MAX_STALLED_ORDERS, MAX_ORDER)


def _get_best_order(scores: dict[int, float]) -> int:
    return max(scores, key=scores.__getitem__)


def _compute_event_weights(data: Dataset, sequence_counts: np.ndarray) -> np.ndarray:
    return np.repeat(sequence_counts.astype(float), data.lengths + 1)


def _count_grams(data: Dataset, order: int, work: Work, start_time: float) -> tuple[NgramDistribution, float]:
    """Return the model of `order`, or of a lower one if time runs out, and its log likelihood."""
    stream = EventStream.encode(data, data.alphabet)
    weights = _compute_event_weights(data, data.counts)
    event_counts = np.bincount(stream.events, weights, stream.event_count)
    estimates = generate_estimates(stream, weights, compute_base_distribution(event_counts))
    estimate = next(estimates)
    with contextlib.suppress(CancelledError), cancel_after_grace(work, start_time):
        for _ in range(order - 1):
            raise_if_cancelled()
            estimate = next(estimates)
    log_likelihood = float(estimate.levels[-1].counts @ np.log(estimate.probabilities))
    return NgramDistribution(data.alphabet, estimate.levels, event_counts), log_likelihood
