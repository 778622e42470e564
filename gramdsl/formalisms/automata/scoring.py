"""The probability of strings under an automaton: the sum over all its paths."""

import math

import numpy as np

from gramdsl.algorithms.cancellation import SCALAR_OPERATION, Poller
from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.algorithms.estimation.smoothing import (
    BackgroundDistribution,
    estimate_escape_probabilities,
    interpolate_probabilities,
)
from gramdsl.algorithms.underflow import add_logs, compute_underflow_threshold
from gramdsl.data.dataset import Dataset
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.native.intrinsics import slice_array
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct

RESCALE_BELOW = 1e-30


class SmoothedArc(Struct):
    """An arc of a smoothed automaton."""

    source: I32
    target: I32
    probability: float  # times that of not escape_mass from the source
    background: float  # its probability for a step that escapes


class AutomatonScorer(Struct):
    """The forward algorithm. Only the targets of the last symbol's arcs hold any probability."""

    corpus: Corpus
    arcs: Array[SmoothedArc]  # by symbol
    arc_starts: Array[int]
    escapes: Array[float]  # the escape probability of each state
    stops: Array[float]  # the smoothed stop probability of each state
    forward: Array[float]  # by state: one row before a symbol, and one after it
    log_forward: Array[float]
    min_step_probability: float
    scores: Array[float]
    poller: Poller

    @entry
    def score_sequences(self) -> None:
        """Set `scores`, in log space for each sequence on which rescaling could lose a path."""
        for row in range(len(self.scores)):
            sequence = self.corpus.get_sequence(row)
            score = self._score_rescaled(sequence)
            self.scores[row] = self._score_in_log_space(sequence) if math.isnan(score) else score

    @kernel
    def _get_arcs(self, symbol: int) -> Array[SmoothedArc]:
        """Return the arcs that read `symbol`. All symbols outside the alphabet share the last group."""
        index = min(symbol, len(self.arc_starts) - 2)
        return slice_array(
            self.arcs, self.arc_starts[index], self.arc_starts[index + 1] - self.arc_starts[index]
        )

    @kernel
    def _score_rescaled(self, sequence: Array[I32]) -> float:
        """Return the log probability of `sequence`, or NaN if a path came close to underflow."""
        state_count = len(self.escapes)
        threshold = compute_underflow_threshold(self.min_step_probability)
        before = slice_array(self.forward, 0, state_count)
        after = slice_array(self.forward, state_count, state_count)
        before[0] = 1.0
        escape_mass = self.escapes[0]
        stop_mass = self.stops[0]
        previous_arcs = slice_array(self.arcs, 0, 0)
        log_scale = 0.0
        factor = 1.0
        may_underflow = False
        arc_count = 0
        for position in range(len(sequence)):
            arcs = self._get_arcs(sequence[position])
            total = 0.0
            previous_escape_mass = escape_mass
            escape_mass = stop_mass = 0.0
            for index in range(len(arcs)):
                arc = arcs[index]
                mass = (before[arc.source] * arc.probability + previous_escape_mass * arc.background) * factor
                after[arc.target] += mass
                total += mass
                escape_mass += mass * self.escapes[arc.target]
                stop_mass += mass * self.stops[arc.target]
                may_underflow |= (mass > 0) & (mass < threshold)
            _clear_targets(before, previous_arcs, 0.0)
            previous_arcs = arcs
            before, after = after, before
            arc_count += len(arcs)
            if factor != 1:
                log_scale += math.log(factor)
            factor = 1 / total if threshold < total < RESCALE_BELOW else 1.0
        _clear_targets(before, previous_arcs, 0.0)
        self.poller.add_operations(SCALAR_OPERATION // 4 * arc_count)
        return math.nan if may_underflow else math.log(stop_mass) - log_scale

    @kernel
    def _score_in_log_space(self, sequence: Array[I32]) -> float:
        """Return the log probability of `sequence`, with no risk of underflow."""
        state_count = len(self.escapes)
        previous_arcs = slice_array(self.arcs, 0, 0)
        before = slice_array(self.log_forward, 0, state_count)
        after = slice_array(self.log_forward, state_count, state_count)
        before[0] = 0.0
        escape_mass = math.log(self.escapes[0])
        stop_mass = math.log(self.stops[0])
        for position in range(len(sequence)):
            arcs = self._get_arcs(sequence[position])
            previous_escape_mass = escape_mass
            escape_mass = stop_mass = -math.inf
            for index in range(len(arcs)):
                arc = arcs[index]
                mass = add_logs(
                    before[arc.source] + math.log(arc.probability),
                    previous_escape_mass + math.log(arc.background),
                )
                after[arc.target] = add_logs(after[arc.target], mass)
                escape_mass = add_logs(escape_mass, mass + math.log(self.escapes[arc.target]))
                stop_mass = add_logs(stop_mass, mass + math.log(self.stops[arc.target]))
            _clear_targets(before, previous_arcs, -math.inf)
            previous_arcs = arcs
            before, after = after, before
            self.poller.add_operations(8 * SCALAR_OPERATION * len(arcs))
        _clear_targets(before, previous_arcs, -math.inf)
        return stop_mass


@kernel
def _clear_targets(row: Array[float], arcs: Array[SmoothedArc], zero: float) -> None:
    """Set `row` to `zero` at the start state and at the targets of `arcs`."""
    row[0] = zero
    for index in range(len(arcs)):
        row[arcs[index].target] = zero


def score_automaton(automaton: Automaton, data: Dataset, counts: Automaton | None = None) -> np.ndarray:
    """Return the log probability of each distinct sequence of `data`.

    `counts` are the training counts of an automaton without silent arcs. With them, scores are smoothed.
    """
    automaton = automaton.remove_silent_arcs()
    state_count = len(automaton.stops)
    symbol_count = len(automaton.alphabet)
    if counts:
        escapes, background = _estimate_smoothing(counts)
    else:
        escapes = np.zeros(state_count)
        background = BackgroundDistribution(np.zeros(len(automaton.weights)), 0.0, np.zeros(symbol_count + 1))

    # An unseen symbol leads to one more state, from which every step escapes.
    escapes = np.append(escapes, 1)
    symbols = np.append(automaton.symbols, np.arange(symbol_count + 1))
    arcs = SmoothedArc.array(len(symbols))
    arcs["target"] = state_count
    arcs["background"] = np.append(background.outcomes, background.unseen)
    automaton_arcs = arcs[: len(automaton.symbols)]
    automaton_arcs["source"] = automaton.sources
    automaton_arcs["target"] = automaton.targets
    automaton_arcs["probability"] = automaton.weights * (1 - escapes[automaton.sources])
    stops = interpolate_probabilities(np.append(automaton.stops, 0), background.end, escapes)
    steps = np.concatenate([arcs["probability"], stops, arcs["background"] * escapes.min()])

    scores = np.zeros(len(data.counts))
    AutomatonScorer(
        corpus=Corpus.from_dataset(data.extend_alphabet(automaton.alphabet)),
        arcs=arcs[np.argsort(symbols, kind="stable")],
        arc_starts=np.append(0, np.bincount(symbols).cumsum()),
        escapes=escapes,
        stops=stops,
        forward=np.zeros(2 * len(escapes)),
        log_forward=np.full(2 * len(escapes), -math.inf),
        min_step_probability=steps.min(where=steps > 0, initial=1.0),
        scores=scores,
        poller=Poller(),
    ).score_sequences()
    return scores


def _estimate_smoothing(counts: Automaton) -> tuple[np.ndarray, BackgroundDistribution]:
    """Return the escape probability of each state, and a background whose outcomes are the arcs."""
    choice_states = np.concatenate([counts.sources, np.arange(len(counts.stops))])
    choice_counts = np.concatenate([counts.weights, counts.stops])
    symbol_counts = np.bincount(counts.symbols, counts.weights, len(counts.alphabet))
    return (
        estimate_escape_probabilities(counts.state_totals, choice_states, choice_counts),
        BackgroundDistribution.from_counts(counts.weights, counts.stops.sum(), symbol_counts),
    )
