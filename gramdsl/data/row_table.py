"""Tables of inputs and outputs, with counts."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np

from gramdsl.data.arrays import IndexEncoder, compute_offsets, deduplicate_sequences
from gramdsl.data.dataset import Dataset
from gramdsl.data.observations import Observations, validate_counts
from gramdsl.errors import InputError


@dataclass(frozen=True, eq=False)
class RowTable(Observations):
    """The distinct rows of a table whose last column is the output. Every cell is text."""

    columns: tuple[str, ...]  # the titles
    levels: tuple[tuple[str, ...], ...]  # each column's distinct cells. A subset keeps all of them
    codes: np.ndarray  # `codes[item, column]` is an index into `levels[column]`

    @classmethod
    def from_rows(
        cls, columns: Sequence[str], rows: Sequence[Sequence[str]], counts: Iterable[int] | None = None
    ) -> RowTable:
        """Build a table from rows that have one cell for each of `columns`."""
        numberings = [IndexEncoder[str]() for _ in columns]
        codes = [numbering(row[index] for row in rows) for index, numbering in enumerate(numberings)]
        row_counts = None if counts is None else np.array(list(counts))
        return cls.from_columns(columns, [numbering.keys for numbering in numberings], codes, row_counts)

    @classmethod
    def from_columns(
        cls,
        columns: Sequence[str],
        levels: Sequence[Sequence[str]],
        codes: Sequence[np.ndarray],
        row_counts: np.ndarray | None = None,
    ) -> RowTable:
        """Build a table in which row `i` of column `j` is `levels[j][codes[j][i]]`."""
        matrix = np.column_stack(codes)
        table = cls(
            tuple(columns),
            tuple(map(tuple, levels)),
            matrix,
            counts=np.zeros(0),
            rows=np.arange(len(matrix)),
            row_counts=None if row_counts is None else validate_counts(row_counts, len(matrix)),
        )
        return table.normalize()

    @property
    @override
    def item_count(self) -> int:
        return len(self.codes)

    @functools.cached_property
    @override
    def digest(self) -> str:
        return self._compute_digest(self.labels + self.columns)

    @property
    @override
    def lengths(self) -> np.ndarray:
        return np.full(self.item_count, len(self.columns))

    @functools.cached_property
    def labels(self) -> tuple[str, ...]:
        """The levels of all columns, sorted."""
        return tuple(sorted(set().union(*self.levels)))

    @override
    def normalize(self) -> Self:
        levels, column_codes = [], []
        for old_levels, codes in zip(self.levels, self.codes.T, strict=True):
            levels.append(tuple(sorted({old_levels[code] for code in np.unique(codes).tolist()})))
            new_indices = {level: index for index, level in enumerate(levels[-1])}
            column_codes.append(_reindex_codes(codes, old_levels, new_indices))
        flat_codes = np.column_stack(column_codes).ravel()
        flat_codes, _, item_indices = deduplicate_sequences(flat_codes, compute_offsets(self.lengths))
        matrix = flat_codes.astype(np.int32).reshape(-1, len(self.columns))
        table = replace(self, levels=tuple(levels), codes=matrix)
        return table.replace_rows(item_indices[self.rows].astype(np.int64))

    @override
    def describe_size(self) -> str:
        return f"{self.sequences:,} rows"

    @override
    def _take_items(self, item_indices: np.ndarray) -> Self:
        return replace(self, codes=self.codes[item_indices])

    def decode_column(self, column_index: int) -> np.ndarray:
        """Return one column's cell for each distinct row, as an array of strings."""
        return np.take(np.array(self.levels[column_index], object), self.codes[:, column_index])

    @override
    def decode_items(self) -> list[tuple[str, ...]]:
        return list(zip(*(self.decode_column(index) for index in range(len(self.columns))), strict=True))

    @override
    def flatten_items(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells of the distinct rows as indices into `labels`, and the offsets of the rows."""
        index_by_label = {label: index for index, label in enumerate(self.labels)}
        columns = zip(self.codes.T, self.levels, strict=True)
        indices = [_reindex_codes(codes, levels, index_by_label) for codes, levels in columns]
        return np.column_stack(indices).ravel(), compute_offsets(self.lengths)

    def rename_cells(self, new_names: Mapping[str, str]) -> Self:
        """Return the table with each cell that is a key of `new_names` replaced by its value."""
        levels = tuple(tuple(new_names.get(cell, cell) for cell in cells) for cells in self.levels)
        return replace(self, levels=levels).normalize()


type InputData = Dataset | RowTable


def require_sequences(data: InputData) -> Dataset:
    """Return `data` if it is sequences, and otherwise raise `InputError`."""
    if isinstance(data, RowTable):
        message = "this needs sequences, and the data is a table of inputs and outputs"
        raise InputError(message, hint="use a reader other than `rows`")
    return data


def require_table(data: InputData) -> RowTable:
    """Return `data` if it is a table of inputs and outputs, and otherwise raise `InputError`."""
    if isinstance(data, Dataset):
        raise InputError("this model needs a table, and this data is sequences", hint="read it with `rows`")
    return data


def _reindex_codes(codes: np.ndarray, levels: Sequence[str], new_indices: Mapping[str, int]) -> np.ndarray:
    """Convert indices into `levels` to the values of `new_indices`, which has every level in use."""
    return np.take(np.array([new_indices.get(level, 0) for level in levels], np.int32), codes)
