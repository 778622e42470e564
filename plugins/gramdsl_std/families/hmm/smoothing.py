"""Smoothing an HMM. The result is an HMM with one more state, which emits the unseen symbols."""

from dataclasses import replace

import numpy as np

from gramdsl.api import (
    BackgroundDistribution,
    Dataset,
    estimate_escape_probabilities,
    interpolate_probabilities,
)
from gramdsl_std.families.hmm.hmm import Hmm, normalize_table
from gramdsl_std.families.hmm.trellis import Trellis


def smooth_hmm(hmm: Hmm, counts: Hmm | None) -> Hmm:
    """Add a state, and a symbol for all outside the alphabet. Without training `counts`, nothing escapes."""
    transitions = np.pad(hmm.transitions, (0, 1))
    emissions = np.pad(hmm.emissions, (0, 1))
    if counts:
        choices = np.hstack([counts.transitions, counts.emissions])
        states, columns = np.nonzero(choices)
        visit_counts = np.maximum(counts.transitions.sum(1), counts.emissions.sum(1))
        escapes = np.append(estimate_escape_probabilities(visit_counts, states, choices[states, columns]), 1)
        arrival_counts = counts.transitions.sum(0)
        background = BackgroundDistribution.from_counts(
            arrival_counts[1:], arrival_counts[0], counts.emissions.sum(0)
        )
        targets = np.concatenate([[background.end], background.outcomes, [background.unseen.sum()]])
        transitions = interpolate_probabilities(transitions, targets, escapes[:, None])
        emissions[-1] = background.unseen
    return Hmm(transitions, normalize_table(emissions), hmm.has_stops)


def admit_unseen_symbols(hmm: Hmm, counts: Hmm | None) -> Hmm:
    """Smooth only the steps to and from an unseen symbol, so that no decoded path has an impossible step."""
    smoothed = smooth_hmm(hmm, counts)
    smoothed.transitions[:-1, :-1] = hmm.transitions
    return smoothed


def build_trellis(smoothed: Hmm, data: Dataset) -> Trellis:
    """Build the trellis of a result of `smooth_hmm`. The alphabet of `data` must begin with the model's."""
    symbol_count = smoothed.emissions.shape[1]
    if len(data.alphabet) > symbol_count:
        symbols = np.minimum(data.symbols, symbol_count - 1)
        data = replace(data, alphabet=data.alphabet[:symbol_count], symbols=symbols)
    return smoothed.create_trellis(data)
