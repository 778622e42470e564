"""An automaton as a distribution over the strings of each length: P(x | length).

The automata here have no silent arcs, and their weights need not be normalized.
"""

from dataclasses import replace

import numpy as np

from gramdsl.formalisms.arrays import TINY
from gramdsl.formalisms.automata.automaton import Automaton

MAX_ITERATIONS = 60
MIN_GAIN = 0.02  # nats in one iteration


def compute_log_length_totals(automaton: Automaton, max_length: int) -> np.ndarray:
    """Return the log of the total weight of the strings of each length from 0 to `max_length`."""
    forward, scales = _run_forward(automaton, max_length)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(forward @ automaton.stops) + np.log(scales).cumsum())


def fit_given_lengths(counts: Automaton, length_counts: np.ndarray) -> Automaton:
    """Find the weights that maximize the probability of the paths in `counts`, given their lengths.

    The weights of `counts` are positive numbers of uses. `length_counts[n]` strings have length n.
    The objective is concave in the log weights, and is maximized by iterative scaling with backtracking.
    """
    automaton = counts.normalize_weights()
    objective, arc_ratios, stop_ratios = _evaluate_weights(automaton, counts, length_counts)
    step_size = 1.0
    for _ in range(MAX_ITERATIONS):
        candidate = replace(
            automaton,
            weights=automaton.weights * arc_ratios**step_size,
            stops=automaton.stops * stop_ratios**step_size,
        )
        candidate_objective, *candidate_ratios = _evaluate_weights(candidate, counts, length_counts)
        gain = candidate_objective - objective
        if abs(gain) < MIN_GAIN * min(step_size, 1):
            break
        if gain > 0:
            automaton = candidate
            objective = candidate_objective
            arc_ratios, stop_ratios = candidate_ratios
            step_size = min(1.3 * step_size, 2)
        else:
            step_size /= 3
    return automaton


def sample_given_lengths(
    automaton: Automaton, lengths: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Sample a string for each of `lengths`, which must have positive totals.

    Row i of the result holds its symbols in the first `lengths[i]` columns.
    """
    state_count = len(automaton.stops)
    max_length = int(lengths.max())
    order = np.argsort(automaton.sources, kind="stable")
    sources, symbols = automaton.sources[order], automaton.symbols[order]
    targets, weights = automaton.targets[order], automaton.weights[order]
    first_arcs = np.searchsorted(sources, np.arange(state_count + 1))

    backward = [automaton.stops]  # by the number of symbols that remain
    for _ in range(max_length - 1):
        totals = np.bincount(sources, weights * backward[-1][targets], state_count)
        backward.append(totals / max(totals.max(), TINY))

    strings = np.zeros((len(lengths), max_length), np.int16)
    states = np.zeros(len(lengths), int)
    for remaining in range(max_length, 0, -1):
        masses = weights * backward[remaining - 1][targets]
        masses /= np.maximum(np.bincount(sources, masses, state_count), TINY)[sources]
        cumulative = np.append(0, masses.cumsum())
        rows = np.flatnonzero(lengths >= remaining)
        lower, upper = cumulative[first_arcs[states[rows]]], cumulative[first_arcs[states[rows] + 1]]
        arcs = np.searchsorted(cumulative, generator.uniform(lower, upper), side="right") - 1
        strings[rows, lengths[rows] - remaining] = symbols[arcs]
        states[rows] = targets[arcs]
    return strings


def _run_forward(automaton: Automaton, max_length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the normalized weight of each state after each number of symbols, and the normalizers."""
    state_count = len(automaton.stops)
    forward = np.zeros((max_length + 1, state_count))
    scales = np.ones(max_length + 1)
    forward[0, 0] = 1
    for length in range(1, max_length + 1):
        masses = forward[length - 1][automaton.sources] * automaton.weights
        scales[length] = max(masses.sum(), TINY)
        forward[length] = np.bincount(automaton.targets, masses, state_count) / scales[length]
    return forward, scales


def _evaluate_weights(
    automaton: Automaton, counts: Automaton, length_counts: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the objective of `fit_given_lengths`, and the scaling factors of the arcs and the stops."""
    forward, scales = _run_forward(automaton, len(length_counts) - 1)
    totals = np.maximum(forward @ automaton.stops, TINY)
    objective = (
        counts.weights @ np.log(np.maximum(automaton.weights, TINY))
        + counts.stops @ np.log(np.maximum(automaton.stops, TINY))
        - length_counts @ (np.log(totals) + np.log(scales).cumsum())
    )
    end_weights = length_counts / totals
    arc_counts = np.zeros(len(automaton.weights))
    backward = np.zeros(len(automaton.stops))
    for length in range(len(length_counts) - 1, 0, -1):
        backward = backward + end_weights[length] * automaton.stops
        masses = automaton.weights * backward[automaton.targets] / scales[length]
        arc_counts += forward[length - 1][automaton.sources] * masses
        backward = np.bincount(automaton.sources, masses, len(backward))
    stop_counts = end_weights @ forward * automaton.stops
    return (
        float(objective),
        _compute_ratios(counts.weights, arc_counts),
        _compute_ratios(counts.stops, stop_counts),
    )


def _compute_ratios(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return `observed / expected`, clipped so that one iteration cannot overshoot far."""
    return np.asarray(np.clip(observed / np.maximum(expected, 1e-30), 0.1, 10))
