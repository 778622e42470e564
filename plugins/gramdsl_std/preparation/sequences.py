"""Steps that split, filter or group whole sequences."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.api import Dataset, Step, option
from gramdsl.data.arrays import compute_offsets, concatenate_ranges
from gramdsl.data.copies import find_repeated_blocks
from gramdsl.data.observations import Observations
from gramdsl.data.row_table import RowTable
from gramdsl_std.preparation.editing import SymbolStep

MAX_LENGTH = 10**12


@dataclass(frozen=True)
class SplitAt(SymbolStep):
    """Cut sequences at these symbols, which are removed. Empty pieces are left out."""

    name = "split_at"

    @override
    def apply(self, data: Dataset) -> Dataset:
        is_retained = ~self.match_symbols(data)
        follows_boundary = np.concatenate([[True], ~is_retained])
        follows_boundary[data.starts] = True
        segment_offsets = np.flatnonzero(follows_boundary[:-1] & is_retained)
        starts = compute_offsets(is_retained)[np.append(segment_offsets, len(is_retained))]
        first_segments = np.searchsorted(segment_offsets, data.starts)  # of each old sequence
        segment_counts = np.diff(first_segments)[data.rows]
        rows = concatenate_ranges(first_segments[data.rows], segment_counts)
        origins = np.repeat(np.arange(len(data.rows)), segment_counts)
        return replace(data, symbols=data.symbols[is_retained], starts=starts).replace_rows(rows, origins)


@dataclass(frozen=True)
class Strip(SymbolStep):
    """Remove these markers from the start and the end of each sequence."""

    name = "strip"

    @override
    def apply(self, data: Dataset) -> Dataset:
        content_offsets = np.flatnonzero(~self.match_symbols(data))
        boundaries = np.searchsorted(content_offsets, data.starts)
        padded_offsets = np.append(content_offsets, 0)  # a sequence of only markers may index the padding
        first_offsets, last_offsets = padded_offsets[boundaries[:-1]], padded_offsets[boundaries[1:] - 1]
        lengths = np.where(np.diff(boundaries) > 0, last_offsets + 1 - first_offsets, 0)
        return data.slice_sequences(first_offsets, lengths)


@dataclass(frozen=True)
class Trim(Step):
    """Remove a number of symbols from the ends of each sequence, whatever they are."""

    name = "trim"

    first: int = option(0, help="the number of symbols to remove from the start", least=0, most=MAX_LENGTH)
    last: int = option(0, help="the number of symbols to remove from the end", least=0, most=MAX_LENGTH)

    @override
    def apply(self, data: Dataset) -> Dataset:
        lengths = np.maximum(data.lengths - self.first - self.last, 0)
        return data.slice_sequences(data.starts[:-1] + self.first, lengths)


@dataclass(frozen=True)
class Length(Step):
    """Keep only the sequences of these lengths."""

    name = "length"

    at_least: int = option(0, help="the minimum length", least=0, most=MAX_LENGTH)
    at_most: int | None = option(None, help="the maximum length", least=0, most=MAX_LENGTH)

    def __post_init__(self) -> None:
        if self.at_most is not None and self.at_most < self.at_least:
            raise ValueError("`at_most` is below `at_least`")

    @override
    def apply(self, data: Dataset) -> Dataset:
        max_length = MAX_LENGTH if self.at_most is None else self.at_most
        is_in_range = (self.at_least <= data.lengths) & (data.lengths <= max_length)
        return data.only(np.flatnonzero(is_in_range[data.rows]))


@dataclass(frozen=True)
class DropCopies(Step):
    """Remove the repeated blocks of sequences that `gramdsl data` points out."""

    name = "drop_copies"

    @override
    def apply(self, data: Dataset) -> Dataset:
        return self._remove_blocks(data)

    @override
    def apply_to_table(self, table: RowTable) -> RowTable:
        return self._remove_blocks(table)

    def _remove_blocks[DataT: Observations](self, data: DataT) -> DataT:
        data = data.normalize()
        is_original = np.ones(len(data.rows), bool)
        for copy in find_repeated_blocks(data):
            is_original[copy.first : copy.first + copy.length] = False
        return data.only(np.flatnonzero(is_original))


@dataclass(frozen=True)
class Per(Step):
    """Fit the models to each group of sequences by itself."""

    name = "per"

    traits: tuple[str, ...] = option(help='"file", "folder", or columns among those in a table\'s `by`')

    @override
    def apply(self, data: Dataset) -> Dataset:
        return self._add_traits(data)

    @override
    def apply_to_table(self, table: RowTable) -> RowTable:
        return self._add_traits(table)

    def _add_traits[DataT: Observations](self, data: DataT) -> DataT:
        return replace(data, per=tuple(dict.fromkeys(data.per + self.traits)))
