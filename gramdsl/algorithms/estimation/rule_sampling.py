"""This module samples strings by rewriting. Automata, HMMs and grammars all reduce to weighted rules."""

import itertools
from collections.abc import Sequence

import numpy as np

from gramdsl.errors import InputError
from gramdsl.logs import LOG
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.randomness import Random

MAX_LENGTH = 10_000_000  # of one draw
MAX_SYMBOLS = 50_000_000  # in one sample, with those of discarded draws
MAX_STEPS_PER_SYMBOL = 10  # on average over a draw of `MAX_LENGTH`, which ends a loop of empty rules
SYMBOLS_PER_BATCH = 2**20  # signals are handled between batches
NO_RULE = DISCARDED = -1


class Rewriter(Struct):
    """Draws strings. A part of a rule is a nonterminal's index, or a symbol's index inverted (`~`)."""

    random: Random
    first_rule: Array[int]  # by nonterminal
    cumulative_weights: Array[float]  # over all rules, from 0
    first_part: Array[int]
    parts: Array[I32]
    stack: Array[I32]
    symbols: Array[I32]
    ends: Array[int]  # from 0
    max_lengths: Array[int]  # by draw
    stops_at_max_length: bool  # otherwise a draw that reaches it is discarded
    discarded_count: int

    @entry
    def fill_batch(self, first_draw: int) -> int:
        """Fill a batch of `symbols`, and return its number of draws. A discarded draw ends the batch."""
        count = 0
        while first_draw + count < len(self.max_lengths) and self.ends[count] < SYMBOLS_PER_BATCH:
            end = self._draw_string(self.ends[count], self.max_lengths[first_draw + count])
            if end == DISCARDED:
                self.discarded_count += 1
                break
            count += 1
            self.ends[count] = end
        return count

    @kernel
    def _draw_string(self, start: int, max_length: int) -> int:
        """Write a string of at most `max_length` symbols at `start`. Return its end, or `DISCARDED`."""
        stack = self.stack
        depth = 1
        end = start
        stack[0] = 0
        for _ in range(MAX_STEPS_PER_SYMBOL * MAX_LENGTH):
            if not depth:
                return end
            depth -= 1
            if stack[depth] < 0:
                if end - start == max_length:
                    break
                self.symbols[end] = ~stack[depth]
                end += 1
                continue
            rule = self._choose_rule(stack[depth])
            if rule == NO_RULE or depth + self.first_part[rule + 1] - self.first_part[rule] > len(stack):
                break
            for part in range(self.first_part[rule + 1] - 1, self.first_part[rule] - 1, -1):
                stack[depth] = self.parts[part]
                depth += 1
        return end if self.stops_at_max_length and end - start == max_length else DISCARDED

    @kernel
    def _choose_rule(self, nonterminal: int) -> int:
        """Sample a rule of `nonterminal` by binary search. Return its index, or `NO_RULE`."""
        low, high = self.first_rule[nonterminal], self.first_rule[nonterminal + 1]
        if low == high:
            return NO_RULE
        weights = self.cumulative_weights
        target = weights[low] + self.random.uniform() * (weights[high] - weights[low])
        while high - low > 1:
            middle = (low + high) // 2
            if weights[middle] <= target:
                low = middle
            else:
                high = middle
        return low


def sample_from_rules(
    rules: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    alphabet: Sequence[str],
    generator: np.random.Generator,
    count: int,
    lengths: np.ndarray | None = None,
) -> list[tuple[str, ...]]:
    """Draw `count` complete strings. A draw that does not end within `MAX_LENGTH` symbols is repeated.

    `rules` holds the heads, sorted, with 0 for the start; the weights; the body lengths; and all the parts.
    A model that never stops is given the `lengths` of its draws.
    """
    heads, weights, body_lengths, parts = rules
    max_lengths = np.full(count, MAX_LENGTH) if lengths is None else lengths
    symbols = np.zeros(int(max_lengths.max(initial=0)) + SYMBOLS_PER_BATCH, np.int32)
    ends = np.zeros(count + 1, np.int64)
    rewriter = Rewriter(
        random=Random(generator),
        first_rule=np.searchsorted(heads, np.arange(max(heads.max(initial=0), parts.max(initial=0)) + 2)),
        cumulative_weights=np.append(0, np.cumsum(weights)),
        first_part=np.append(0, np.cumsum(body_lengths)),
        parts=parts.astype(np.int32),
        stack=np.zeros(MAX_LENGTH, np.int32),
        symbols=symbols,
        ends=ends,
        max_lengths=max_lengths,
        stops_at_max_length=lengths is not None,
    )
    strings = SampledStrings(alphabet)
    while len(strings) < count:
        strings.add_batch(symbols, ends[: rewriter.fill_batch(len(strings)) + 1])
        if rewriter.discarded_count * MAX_LENGTH >= MAX_SYMBOLS:
            message = f"{rewriter.discarded_count} draws did not end within {MAX_LENGTH:,} symbols"
            raise InputError(message, hint="give more weight to the rules that end a sequence")
    if rewriter.discarded_count:
        LOG.warning(f"Draws repeated for exceeding {MAX_LENGTH:,} symbols: {rewriter.discarded_count}")
    return list(strings)


class SampledStrings(list[tuple[str, ...]]):
    """A sample, which a kernel draws one batch at a time."""

    def __init__(self, alphabet: Sequence[str]) -> None:
        self._alphabet = alphabet
        self._symbol_count = 0

    def add_batch(self, symbols: np.ndarray, bounds: np.ndarray) -> None:
        """Append the strings of `symbols` that lie between consecutive `bounds`."""
        self._symbol_count += int(bounds[-1])
        validate_sample_size(self._symbol_count)
        batch = tuple(map(self._alphabet.__getitem__, symbols[: bounds[-1]].tolist()))
        self.extend(batch[start:end] for start, end in itertools.pairwise(bounds.tolist()))


def validate_sample_size(symbol_count: int) -> None:
    """Raise `InputError` if `symbol_count` exceeds the limit for one sample."""
    if symbol_count > MAX_SYMBOLS:
        raise InputError(f"the sample would have more than {MAX_SYMBOLS:,} symbols", hint="draw fewer")
