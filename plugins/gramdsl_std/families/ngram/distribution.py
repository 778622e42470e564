"""The unsmoothed distribution of an n-gram model: scoring, sampling and conversion."""

import bisect
import functools
import itertools
from dataclasses import dataclass

import numpy as np

from gramdsl.api import Automaton, InputError, validate_sample_size
from gramdsl_std.families.ngram.counting import END, START, EventStream, NgramLevel

type NgramState = tuple[int, ...]  # a context for each level

MAX_ARCS = 1_000_000
MAX_CACHED_PROBABILITIES = 10**7
MAX_CACHED_TRANSITIONS = 10**6


def compute_base_distribution(event_counts: np.ndarray) -> np.ndarray:
    """Return the distribution below order 1, which is uniform over the events that were counted."""
    return np.asarray((event_counts > 0) / np.count_nonzero(event_counts))


@dataclass(frozen=True, eq=False)
class NgramDistribution:
    """This is an interpolated Kneser-Ney distribution, with one level for each order."""

    alphabet: tuple[str, ...]
    levels: list[NgramLevel]
    event_counts: np.ndarray  # in training

    @property
    def initial_state(self) -> NgramState:
        return (START,) * len(self.levels)

    def score_events(self, stream: EventStream) -> np.ndarray:
        """Return the probability of each event of `stream` in its context."""
        probabilities = compute_base_distribution(self.event_counts)[stream.events]
        grams = None
        for level in self.levels:
            keys = stream.compute_keys(grams)
            grams = level.find_grams(keys)
            probabilities = level.interpolate(probabilities, keys, grams)
        return np.asarray(probabilities)

    def predict_events(self, states: list[NgramState]) -> tuple[np.ndarray, np.ndarray]:
        """Return, by state and then by event, the event's probability and the state that follows it."""
        shape = len(states), len(self.event_counts)
        probabilities = np.tile(compute_base_distribution(self.event_counts), len(states))
        next_contexts = [np.full(len(probabilities), START)]
        for level, contexts in zip(self.levels, np.array(states).T, strict=True):
            keys = (contexts[:, None] * level.event_count + np.arange(level.event_count)).ravel()
            grams = level.find_grams(keys)
            probabilities = level.interpolate(probabilities, keys, grams)
            next_contexts.append(grams + 1)
        return probabilities.reshape(shape), np.stack(next_contexts[:-1], 1).reshape(*shape, -1)

    def advance_state(self, state: NgramState, event: int) -> NgramState:
        """Return the state that follows `event` in `state`."""
        contexts = [START]
        for level, context in zip(self.levels[:-1], state, strict=False):
            contexts.append(int(level.find_grams(np.array([context * level.event_count + event]))[0]) + 1)
        return tuple(contexts)

    def sample_sequences(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        """Draw `count` sequences."""

        @functools.lru_cache(MAX_CACHED_PROBABILITIES // len(self.event_counts))
        def compute_cumulative(state: NgramState) -> list[float]:
            cumulative = self.predict_events([state])[0].cumsum()
            return list((cumulative / cumulative[-1]).tolist())

        advance_state = functools.lru_cache(MAX_CACHED_TRANSITIONS)(self.advance_state)
        uniforms = (value for _ in itertools.count() for value in generator.random(4096).tolist())
        sequences = []
        symbol_count = 0
        for _ in range(count):
            state = self.initial_state
            sequence = list[str]()
            while (event := bisect.bisect(compute_cumulative(state), next(uniforms))) != END:
                sequence.append(self.alphabet[event - 1])
                state = advance_state(state, event)
                symbol_count += 1
                validate_sample_size(symbol_count)
            sequences.append(tuple(sequence))
        return sequences

    def build_automaton(self) -> Automaton:
        """Build the automaton of the reachable states, by breadth-first search."""
        symbols = np.flatnonzero(self.event_counts[1:-1])
        state_indices = {self.initial_state: 0}
        frontier = list(state_indices)
        rows = []
        targets = list[int]()
        while frontier:
            state_count = len(state_indices)
            if state_count * len(symbols) > MAX_ARCS:
                raise InputError(f"this n-gram's automaton would have more than {MAX_ARCS:,} arcs")
            probabilities, successors = self.predict_events(frontier)
            rows.append(probabilities)
            for successor in successors[:, symbols + 1].reshape(-1, len(self.levels)).tolist():
                targets.append(state_indices.setdefault(tuple(successor), len(state_indices)))
            frontier = list(state_indices)[state_count:]

        table = np.concatenate(rows)
        return Automaton(
            self.alphabet,
            tuple(f"Q{index}" for index in range(len(table))),
            np.repeat(np.arange(len(table)), len(symbols)),
            np.tile(symbols, len(table)),
            np.array(targets, int),
            table[:, symbols + 1].ravel(),
            table[:, END],
        )
