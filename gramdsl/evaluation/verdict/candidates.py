"""Automata whose weights are refitted to a sublanguage given its lengths.

A fitted model spends states and weights on the distribution of lengths. These do not, so they are the
fair finite-state competitors of a richer model, and the possible witnesses of regularity.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.verdict.conditional import (
    ConditionalModel,
    compute_log_likelihood,
    restrict_automaton,
)
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.automata.forward_backward import ForwardBackward
from gramdsl.formalisms.automata.length_conditioning import compute_log_length_totals, fit_given_lengths

MARKOV_ORDERS = 0, 1, 2
MIN_ARC_USES = 0.25  # expected; an arc with fewer is a remainder of smoothing or of EM
MAX_ARRAY_SIZE = 10_000_000
MAX_OPERATIONS = 100_000_000


@dataclass(frozen=True, eq=False)
class Candidate:
    description: str
    source: ConditionalModel | None  # the model that has these states, unless they are a Markov chain's
    automaton: Automaton
    transition_uses: np.ndarray  # by length, source state and target state, with stopping as the last target
    conditional_scores: np.ndarray
    log_likelihood: float
    description_length: float


def build_candidates(data: Dataset, models: Iterable[ConditionalModel]) -> list[Candidate]:
    """Refit the automata of `models` and short Markov chains to `data`. The shortest description is first."""
    candidates = [
        _refit_automaton(
            f"a {order + 1}-gram (a Markov chain of order {order})",
            None,
            _build_markov_chain(data, order),
            data,
        )
        for order in MARKOV_ORDERS
    ]
    for model in models:
        if model.automaton:
            automaton = restrict_automaton(model.automaton, data.alphabet)
            candidates.append(_refit_automaton(f"the automaton of “{model.name}”", model, automaton, data))
    return sorted(filter(None, candidates), key=lambda candidate: candidate.description_length)


def _build_markov_chain(data: Dataset, order: int) -> Automaton:
    """Build the automaton whose states are the last `order` symbols, with the arcs that `data` uses."""
    base = len(data.alphabet) + 1
    positions = np.arange(len(data.symbols)) - np.repeat(data.starts[:-1], data.lengths)
    symbols = data.symbols.astype(np.int64)
    contexts = np.zeros(len(symbols), np.int64)
    for lag in range(order, 0, -1):
        contexts = contexts * base + np.where(positions >= lag, np.roll(symbols, lag) + 1, 0)
    next_contexts = (contexts * base + symbols + 1) % base**order

    _, first_tokens = np.unique(contexts * base + symbols, return_index=True)
    states = np.union1d(0, next_contexts)
    stops = np.isin(states, next_contexts[data.starts[1:] - 1]).astype(float)
    return Automaton(
        data.alphabet,
        tuple(map(str, states.tolist())),
        np.searchsorted(states, contexts[first_tokens]),
        symbols[first_tokens],
        np.searchsorted(states, next_contexts[first_tokens]),
        np.ones(len(first_tokens)),
        stops,
    ).normalize_weights()


def _refit_automaton(
    description: str, source: ConditionalModel | None, automaton: Automaton, data: Dataset
) -> Candidate | None:
    """Take one step of EM under P(x | length). Return None if that is too slow, or no sequence has a path."""
    state_count, token_count, max_length = len(automaton.stops), len(data.symbols), int(data.lengths.max())
    array_size = state_count * max(token_count, state_count * max(len(data.alphabet), max_length))
    if array_size > MAX_ARRAY_SIZE or token_count * state_count**2 > MAX_OPERATIONS:
        return None

    paths = ForwardBackward(automaton, data)
    counts, transition_uses = paths.count_uses()
    counts = replace(counts, stops=np.where(counts.stops >= MIN_ARC_USES, counts.stops, 0))
    counts = counts.select_arcs(counts.weights >= MIN_ARC_USES)
    if not len(counts.weights) or not counts.stops.any():
        return None
    length_counts = np.bincount(data.lengths, np.where(paths.log_weights > -math.inf, data.counts, 0))
    length_counts[compute_log_length_totals(counts, max_length) == -math.inf] = 0
    automaton = fit_given_lengths(counts, length_counts)

    log_weights = ForwardBackward(automaton, data).log_weights
    is_covered = log_weights > -math.inf
    scores = np.full(len(log_weights), -math.inf)
    log_totals = compute_log_length_totals(automaton, max_length)
    scores[is_covered] = log_weights[is_covered] - log_totals[data.lengths[is_covered]]
    log_likelihood = compute_log_likelihood(scores, data)
    penalty = (len(automaton.weights) + np.count_nonzero(automaton.stops)) * math.log(data.tokens) / 2
    return Candidate(
        description, source, automaton, transition_uses, scores, log_likelihood, penalty - log_likelihood
    )
