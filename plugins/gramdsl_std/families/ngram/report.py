"""The report sections of an n-gram model."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from gramdsl.api import Matrix, Plot, Section, Series, annotate_title, format_sequence
from gramdsl_std.families.ngram.counting import START
from gramdsl_std.families.ngram.distribution import NgramDistribution

MAX_DISPLAYED_CONTEXTS = 20


def generate_sections(distribution: NgramDistribution, metrics: dict[str, Any]) -> Iterator[Section]:
    """Yield the choice of order, if there was one, and the predictions in the most frequent contexts."""
    order = metrics["order"]
    scores = {row["order"]: row["held_out"] for row in metrics["tried"]}
    if len(scores) > 1:
        series = [Series("held out", list(scores), list(scores.values()))]
        if order in scores:
            series.append(Series("chosen", [order], [scores[order]], "ring"))
        yield Section(
            annotate_title("Choosing the order", metrics),
            figure=Plot("order", "held-out log likelihood", series),
            note="The order is the one that best predicts a held-out fifth of the data.",
        )

    top = distribution.levels[-1]
    context_counts = np.bincount(top.keys // top.event_count, top.counts)
    contexts = np.argsort(-context_counts, kind="stable")[:MAX_DISPLAYED_CONTEXTS]
    histories = [_decode_context(distribution, context) for context in contexts if context_counts[context]]
    states = [
        functools.reduce(distribution.advance_state, events, distribution.initial_state)
        for events in histories
    ]
    probabilities = np.roll(distribution.predict_events(states)[0][:, :-1], -1, axis=1)
    names = [_format_context(distribution, events) for events in histories]
    yield Section(
        "Next symbols",
        figure=Matrix("context", "next symbol", names, [*distribution.alphabet, "(stop)"], probabilities),
        note=f"The order is {order}. These are its most frequent contexts, in descending order.",
    )


def _decode_context(distribution: NgramDistribution, context: int) -> list[int]:
    """Return the events of a `context` of the top level. They are fewer if it reaches back to the start."""
    events: list[int] = []
    for level in reversed(distribution.levels[:-1]):
        if context != START:
            context, event = divmod(int(level.keys[context - 1]), level.event_count)
            events.insert(0, event)
    return events


def _format_context(distribution: NgramDistribution, events: list[int]) -> str:
    symbols = [distribution.alphabet[event - 1] for event in events]
    text = format_sequence(symbols, distribution.alphabet) if symbols else ""
    if len(events) < len(distribution.levels) - 1:
        return f"(start) {text}".strip()
    return text or "(any)"
