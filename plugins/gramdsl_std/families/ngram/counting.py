"""Interpolated Kneser-Ney estimates.

An event is a symbol or the end. A gram of order k is an event after a context, which is a gram of order k − 1
or the start of a sequence. A gram's key is `context * event_count + event`, and its index is that of its key
among the sorted keys of its order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramdsl.api import Dataset, raise_if_cancelled

END = 0  # symbol s is event s + 1
START = 0  # gram g is context g + 1; at order 1 this is the only context
UNKNOWN = -2  # the index of a gram that was not counted. The context that it makes is not found either
CHUNK_SIZE = 2**19  # keys that are sorted or searched between polls for cancellation


@dataclass(frozen=True, eq=False)
class EventStream:
    """The events of a data set's distinct sequences, concatenated."""

    events: np.ndarray
    starts: np.ndarray  # of each sequence
    event_count: int  # the end, the symbols, and one for all symbols outside the alphabet

    @classmethod
    def encode(cls, data: Dataset, alphabet: Sequence[str]) -> EventStream:
        """Encode `data` for a model that has `alphabet`."""
        symbols = data.symbols
        if alphabet != data.alphabet:
            symbols = np.minimum(data.extend_alphabet(alphabet).symbols, len(alphabet))
        events = np.insert(symbols + 1, data.starts[1:], END)
        return cls(events, data.starts[:-1] + np.arange(len(data.counts)), len(alphabet) + 2)

    def compute_keys(self, shorter_grams: np.ndarray | None) -> np.ndarray:
        """Return the key of the gram that ends at each event, given the indices of the order below."""
        if shorter_grams is None:
            return self.events.astype(np.int64)
        keys = np.empty(len(self.events), np.int64)
        np.add(shorter_grams[:-1], 1, out=keys[1:])
        keys[self.starts] = START
        keys *= self.event_count
        keys += self.events
        return keys


@dataclass(frozen=True, eq=False)
class NgramLevel:
    """The grams of one order."""

    keys: np.ndarray  # sorted
    counts: np.ndarray
    event_count: int

    def find_grams(self, keys: np.ndarray) -> np.ndarray:
        """Return the index of the gram with each of `keys`, or `UNKNOWN`."""
        return _find_keys(self.keys, keys)

    def interpolate(self, lower_probabilities: np.ndarray, keys: np.ndarray, grams: np.ndarray) -> np.ndarray:
        """Return the probabilities of `grams`, which have `keys`, from those under the order below."""
        discounted, backoff = self._weights
        contexts = (keys // self.event_count).clip(max=len(backoff) - 1)
        return np.asarray(discounted[grams] + backoff[contexts] * lower_probabilities)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each gram's discounted frequency, and each context's weight for the order below.

        Both have two more entries, for `UNKNOWN` and for the context that it makes.
        """
        singleton_count, doubleton_count = (np.count_nonzero(self.counts == count) for count in (1, 2))
        discount = (singleton_count + 1) / (singleton_count + 2 * doubleton_count + 2)
        contexts = self.keys // self.event_count
        totals = np.bincount(contexts, self.counts)
        discounted = np.maximum(self.counts - discount, 0) / np.maximum(totals, 1)[contexts]
        return np.append(discounted, [0, 0]), np.append(1 - np.bincount(contexts, discounted), [1, 1])


@dataclass(frozen=True, eq=False)
class NgramEstimate:
    """The model of one order, and how it scores the stream that it was counted on."""

    levels: list[NgramLevel]
    grams: np.ndarray  # for each event, its gram in the last level
    probabilities: np.ndarray  # of each of that level's grams

    def compute_log_likelihood(self, weights: np.ndarray) -> float:
        """Return the log likelihood of the stream, when each event counts as much as its weight."""
        return float(np.bincount(self.grams, weights, len(self.probabilities)) @ np.log(self.probabilities))


def generate_estimates(stream: EventStream, weights: np.ndarray, base: np.ndarray) -> Iterator[NgramEstimate]:
    """Yield the model of each order from 1. `base` is the distribution of events below order 1."""
    keys, grams = _index_keys(stream.compute_keys(None))
    top = NgramLevel(keys, np.bincount(grams, weights, len(keys)), stream.event_count)
    lower_levels = list[NgramLevel]()
    lower_probabilities = base[keys]
    is_anchored = np.zeros(len(keys), bool)  # by gram: whether it reaches back to the start
    while True:
        all_grams = np.arange(len(top.keys))
        yield NgramEstimate(
            [*lower_levels, top], grams, top.interpolate(lower_probabilities, top.keys, all_grams)
        )

        keys, longer_grams = _index_keys(stream.compute_keys(grams))
        counts = np.bincount(longer_grams, weights, len(keys))
        suffixes = np.zeros(len(keys), np.int32)
        suffixes[longer_grams] = grams
        # Below the top level, a gram that is not anchored counts the distinct grams that extend it.
        extension_counts = np.bincount(suffixes, counts > 0, len(top.keys))
        lower = NgramLevel(top.keys, np.where(is_anchored, top.counts, extension_counts), stream.event_count)
        lower_levels.append(lower)
        lower_probabilities = lower.interpolate(lower_probabilities, top.keys, all_grams)[suffixes]
        is_anchored = np.append(True, is_anchored)[keys // stream.event_count]
        top = NgramLevel(keys, counts, stream.event_count)
        grams = longer_grams


def _index_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct values of `keys`, and the index of each key among them."""
    if keys.max() < len(keys):
        distinct_keys = np.flatnonzero(np.bincount(keys))
    else:
        distinct_keys = _sort_distinct(np.concatenate(list(map(_sort_distinct, _split_chunks(keys)))))
    return distinct_keys, _find_keys(distinct_keys, keys)


def _sort_distinct(keys: np.ndarray) -> np.ndarray:
    sorted_keys = np.sort(keys)
    return np.asarray(sorted_keys[np.diff(sorted_keys, prepend=-1) > 0])


def _find_keys(distinct_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    if distinct_keys[-1] < len(keys):  # a table of every possible key is then quicker than a search
        table = np.full(distinct_keys[-1] + 2, UNKNOWN, np.int32)
        table[distinct_keys] = np.arange(len(distinct_keys))
        return np.asarray(table[keys.clip(-1, len(table) - 1)])
    chunks = [np.searchsorted(distinct_keys, chunk) for chunk in _split_chunks(keys)]
    indices = np.concatenate(chunks, dtype=np.int32).clip(max=len(distinct_keys) - 1)
    indices[distinct_keys[indices] != keys] = UNKNOWN
    return np.asarray(indices)


def _split_chunks(keys: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(keys), CHUNK_SIZE):
        raise_if_cancelled()
        yield keys[start : start + CHUNK_SIZE]
