"""The rows of input that sequences and tables share: their counts, groups and source locations."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from gramdsl.data.arrays import factorize_values
from gramdsl.errors import InputError

if TYPE_CHECKING:
    from gramdsl.data.contracts import Reader


@dataclass(frozen=True, eq=False, kw_only=True)
class Observations(ABC):
    """Rows of input, each of which refers to one distinct item: a sequence, or a tuple of cells.

    Folds, groups and curves need only this class. Every subset keeps all metadata of its rows.
    """

    counts: np.ndarray  # the total count of each distinct item
    rows: np.ndarray  # the index of each row's item
    row_counts: np.ndarray | None = None  # None if the input had no counts
    traits: Mapping[str, np.ndarray] = field(default_factory=dict)  # each row's file, singer, ..., as text
    file_names: np.ndarray | None = None  # each row's source file
    line_numbers: np.ndarray | None = None  # each row's first line in that file
    per: tuple[str, ...] = ()  # the traits whose groups are fitted separately
    reading: str = ""  # how the input was interpreted, for the user
    reader: Reader | None = None  # reads later files the same way, with every detected option set

    @property
    @abstractmethod
    def item_count(self) -> int:
        """The number of stored items."""

    @property
    @abstractmethod
    def lengths(self) -> np.ndarray:
        """The size of each item, in symbols or cells."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """The SHA-256 of the items and their counts, independent of the file's line ends and separators."""

    @abstractmethod
    def flatten_items(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the items as concatenated integers, and their offsets followed by the total length."""

    @abstractmethod
    def decode_items(self) -> list[tuple[str, ...]]:
        """Return the symbols or cells of each item."""

    @abstractmethod
    def normalize(self) -> Self:
        """Return the data with equal items merged, and with only the symbols in use, sorted."""

    @abstractmethod
    def describe_size(self) -> str:
        """Return the size of the data as a phrase for the user."""

    @abstractmethod
    def _take_items(self, item_indices: np.ndarray) -> Self:
        """Return a copy that stores only these items. The caller updates `rows` and `counts`."""

    @property
    def row_weights(self) -> np.ndarray:
        """Each row's count, which is 1 if the input had no counts."""
        return np.ones_like(self.rows) if self.row_counts is None else self.row_counts

    @property
    def sequences(self) -> int:
        """The number of observations, including counts."""
        return int(self.counts.sum())

    @property
    def tokens(self) -> int:
        """The total size of the observations, including counts."""
        return int(self.counts @ self.lengths)

    @property
    def repeated_fraction(self) -> float:
        """The fraction of observations whose item occurs more than once."""
        return float(self.counts[self.counts > 1].sum() / self.sequences)

    def locate_row(self, row_index: int) -> str:
        """Return the source location of a row: `file:line` if the reader recorded it."""
        if self.file_names is None or self.line_numbers is None:
            return f"row {row_index + 1}"
        return f"{self.file_names[row_index]}:{self.line_numbers[row_index]}"

    def replace_rows(self, rows: np.ndarray, origins: np.ndarray | slice = slice(None)) -> Self:
        """Return the data with new `rows`. Each inherits the metadata of the old row in `origins`."""

        def select_values(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[origins]

        row_counts = select_values(self.row_counts)
        counts = np.zeros(self.item_count, np.int64)
        np.add.at(counts, rows, 1 if row_counts is None else row_counts)
        return replace(
            self,
            counts=counts,
            rows=rows,
            row_counts=row_counts,
            traits={name: values[origins] for name, values in self.traits.items()},
            file_names=select_values(self.file_names),
            line_numbers=select_values(self.line_numbers),
        )

    def only(self, row_indices: np.ndarray) -> Self:
        """Return the rows at `row_indices`, in that order, with the same alphabet."""
        item_indices, rows = factorize_values(self.rows[row_indices])
        return self._take_items(item_indices).replace_rows(rows.astype(np.int64), row_indices)

    def select_rows(self, row_counts: np.ndarray) -> Self:
        """Return the data with a new count for each row, without the rows whose count is 0.

        The remaining items keep their order, and the alphabet is unchanged.
        """
        row_indices = np.flatnonzero(row_counts)
        is_used = np.zeros(self.item_count, bool)
        is_used[self.rows[row_indices]] = True
        rows = (np.cumsum(is_used) - 1)[self.rows[row_indices]]
        subset = replace(self._take_items(np.flatnonzero(is_used)), row_counts=row_counts)
        return subset.replace_rows(rows, row_indices)

    def replace_counts(self, counts: np.ndarray) -> Self:
        """Return the data with a new count for each distinct item, without the items whose count is 0.

        An item's count goes to its first rows. To choose the rows, use `select_rows`.
        """
        return self.select_rows(self.allocate_counts(counts))

    def allocate_counts(self, counts: np.ndarray) -> np.ndarray:
        """Convert a count for each item to a count for each row, filling an item's rows in order."""
        order = np.argsort(self.rows, kind="stable")
        items, capacities = self.rows[order], self.row_weights[order]
        preceding_counts = np.cumsum(capacities) - capacities - (np.cumsum(self.counts) - self.counts)[items]
        remaining_counts = np.maximum(counts[items] - preceding_counts, 0)
        is_last_row = np.diff(items, append=-1) != 0  # it takes any excess over the old count
        row_counts = np.zeros(len(order), remaining_counts.dtype)
        row_counts[order] = np.where(is_last_row, remaining_counts, np.minimum(remaining_counts, capacities))
        return row_counts

    def _compute_digest(self, names: Sequence[str]) -> str:
        """Hash `names` and the flattened items. Checkpoints store the result, so its format is fixed."""
        symbols, starts = self.flatten_items()
        digest = hashlib.sha256(json.dumps(names).encode())
        for array, dtype in (symbols, "<i4"), (starts, "<i8"), (self.counts, "<i8"):
            digest.update(np.ascontiguousarray(array, dtype).data)
        return digest.hexdigest()


def validate_counts(row_counts: np.ndarray, row_count: int) -> np.ndarray:
    """Return `row_counts` as 64-bit integers, if there is one non-negative integer for each row."""
    if row_counts.shape != (row_count,):
        raise InputError(f"expected one count for each of {row_count:,} rows, got {row_counts.size:,}")
    if row_counts.dtype.kind not in "biuf":
        raise InputError(f"counts must be 64-bit integers, got values of type {row_counts.dtype}")
    is_valid = (row_counts >= 0) & (row_counts < 2.0**63) & (row_counts == np.floor(row_counts))
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise InputError(f"counts must be non-negative integers, got {row_counts[index]} at index {index}")
    return row_counts.astype(np.int64, copy=False)
