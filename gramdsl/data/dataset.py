"""Sequences of symbols, with counts."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np

from gramdsl.data.arrays import IndexEncoder, compute_offsets, concatenate_ranges, deduplicate_sequences
from gramdsl.data.observations import Observations, validate_counts


@dataclass(frozen=True, eq=False)
class Dataset(Observations):
    """The distinct sequences, concatenated, as indices into the alphabet."""

    alphabet: tuple[str, ...]
    symbols: np.ndarray  # int32
    starts: np.ndarray  # the offset of each sequence, then the total length
    split: str = "tokens"  # how the input's text was split into symbols

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]], counts: Iterable[int] | None = None) -> Dataset:
        """Build a data set from one sequence per row. Each character of a `str` row is a symbol."""
        numbering, lengths = IndexEncoder[str](), list[int]()

        def record_length(row: Sequence[str]) -> Sequence[str]:
            lengths.append(len(row))
            return row

        symbols = numbering(itertools.chain.from_iterable(map(record_length, rows)))
        row_counts = None if counts is None else np.array(list(counts))
        return cls.packed(numbering.keys, symbols, compute_offsets(np.array(lengths)), row_counts=row_counts)

    @classmethod
    def packed(
        cls,
        alphabet: Sequence[str],
        symbols: np.ndarray,
        starts: np.ndarray,
        rows: np.ndarray | None = None,
        row_counts: np.ndarray | None = None,
    ) -> Dataset:
        """Build a data set from concatenated sequences. By default, `rows` has one row per sequence."""
        if rows is None:
            rows = np.arange(len(starts) - 1)
        if row_counts is not None:
            row_counts = validate_counts(np.asarray(row_counts), len(rows))
        data = cls(tuple(alphabet), symbols, starts, counts=np.zeros(0), rows=rows, row_counts=row_counts)
        return data.normalize()

    @property
    @override
    def item_count(self) -> int:
        return len(self.starts) - 1

    @functools.cached_property
    @override
    def digest(self) -> str:
        return self._compute_digest(self.alphabet)

    @override
    def flatten_items(self) -> tuple[np.ndarray, np.ndarray]:
        return self.symbols, self.starts

    @override
    def decode_items(self) -> list[tuple[str, ...]]:
        symbols = np.array(self.alphabet, object)[self.symbols].tolist()
        return [tuple(symbols[start:end]) for start, end in itertools.pairwise(self.starts.tolist())]

    @override
    def normalize(self) -> Self:
        is_used = np.zeros(len(self.alphabet), bool)
        is_used[self.symbols] = True
        alphabet = tuple(sorted(set(itertools.compress(self.alphabet, is_used))))
        index_by_symbol = {symbol: index for index, symbol in enumerate(alphabet)}
        new_indices = np.array([index_by_symbol.get(symbol, 0) for symbol in self.alphabet], np.int32)
        symbols, starts, item_indices = deduplicate_sequences(new_indices[self.symbols], self.starts)
        data = replace(self, alphabet=alphabet, symbols=symbols.astype(np.int32), starts=starts)
        return data.replace_rows(item_indices[self.rows].astype(np.int64))

    @override
    def describe_size(self) -> str:
        return f"{self.sequences:,} sequences, {self.tokens:,} tokens"

    @override
    def _take_items(self, item_indices: np.ndarray) -> Self:
        return self.slice_sequences(self.starts[item_indices], self.lengths[item_indices])

    @override
    def replace_counts(self, counts: np.ndarray, max_length: int | None = None) -> Self:
        """Return the data with new `counts`, and with each sequence truncated to `max_length` symbols."""
        data = super().replace_counts(counts)
        if not max_length:
            return data
        return data.slice_sequences(data.starts[:-1], np.minimum(data.lengths, max_length))

    def slice_sequences(self, offsets: np.ndarray, lengths: np.ndarray) -> Self:
        """Return a copy whose sequences are the slices of `symbols` with these offsets and lengths."""
        return replace(
            self, symbols=self.symbols[concatenate_ranges(offsets, lengths)], starts=compute_offsets(lengths)
        )

    def mapped(self, transform: Callable[[tuple[str, ...]], Sequence[str]]) -> Dataset:
        """Return the same rows, with `transform` applied to each sequence."""
        transformed = Dataset.of(map(transform, map(self.sequence, range(self.item_count))))
        data = replace(
            self, alphabet=transformed.alphabet, symbols=transformed.symbols, starts=transformed.starts
        )
        return data.replace_rows(transformed.rows[self.rows])

    def extend_alphabet(self, alphabet: Sequence[str]) -> Dataset:
        """Return the same sequences indexed by `alphabet`, with any other symbols appended to it."""
        extended_alphabet = tuple(dict.fromkeys([*alphabet, *self.alphabet]))
        index_by_symbol = {symbol: index for index, symbol in enumerate(extended_alphabet)}
        new_indices = np.array([index_by_symbol[symbol] for symbol in self.alphabet], np.int32)
        return replace(self, alphabet=extended_alphabet, symbols=new_indices[self.symbols])

    def sequence(self, index: int) -> tuple[str, ...]:
        """Return the symbols of the distinct sequence at `index`."""
        symbols = self.symbols[self.starts[index] : self.starts[index + 1]]
        return tuple(map(self.alphabet.__getitem__, symbols.tolist()))

    def __contains__(self, sequence: Sequence[str]) -> bool:
        candidates = np.flatnonzero(self.lengths == len(sequence))
        for position, symbol in enumerate(sequence):
            symbol_index = self.alphabet.index(symbol) if symbol in self.alphabet else -1
            candidates = candidates[self.symbols[self.starts[candidates] + position] == symbol_index]
        return len(candidates) > 0

    @functools.cached_property
    @override
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def symbol_counts(self) -> np.ndarray:
        """The number of occurrences of each symbol of the alphabet, including counts."""
        counts = np.zeros(len(self.alphabet), np.int64)
        np.add.at(counts, self.symbols, np.repeat(self.counts, self.lengths))
        return counts
