"""Results that have rows and columns."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload, override

import numpy as np

from gramdsl.errors import suggest_name
from gramdsl.extension.cells import format_single_line
from gramdsl.extension.sections import Section
from gramdsl.interface.display import Displayable
from gramdsl.report.outline import SectionGroup

MAX_DISPLAYED_ROWS = 20
HIDDEN_COLUMNS = ("outputs",)  # each of its cells is itself a table

Row = dict[str, Any]
Columns = Mapping[str, list[Any] | np.ndarray]


class Table(Displayable, Sequence[Row]):
    """A sequence of rows, each a dict. `table["name"]` is a column."""

    def __init__(self, title: str, columns: Columns) -> None:
        self._title = title
        self._stored_columns = columns

    @classmethod
    def from_rows(cls, title: str, rows: Sequence[Mapping[str, Any]]) -> Table:
        """Build a table from `rows`. A key that a row lacks becomes None."""
        return Table(title, transpose_rows(rows))

    def to_pandas(self) -> Any:
        """Convert the table to a pandas data frame."""
        return importlib.import_module("pandas").DataFrame(self._slice_columns(slice(None)))

    def to_polars(self) -> Any:
        """Convert the table to a Polars data frame."""
        return importlib.import_module("polars").DataFrame(self._slice_columns(slice(None)), strict=False)

    @override
    def __len__(self) -> int:
        return len(next(iter(self._stored_columns.values()), ()))

    @override
    def __iter__(self) -> Iterator[Row]:
        return iter(self[:])

    @overload
    def __getitem__(self, key: int) -> Row: ...
    @overload
    def __getitem__(self, key: slice) -> list[Row]: ...
    @overload
    def __getitem__(self, key: str) -> list[Any]: ...
    def __getitem__(self, key: int | slice | str) -> Row | list[Any]:
        if isinstance(key, str):
            names = self._slice_columns(slice(0))
            if key not in names:
                raise KeyError(f"{key}: {suggest_name(key, names)}")
            return _convert_to_list(
                self._stored_columns[key]
                if key in self._stored_columns
                else self._slice_columns(slice(None))[key]
            )
        if isinstance(key, slice):
            columns = self._slice_columns(key)
            return [
                dict(zip(columns, row, strict=True))
                for row in zip(*map(_convert_to_list, columns.values()), strict=True)
            ]
        index = range(len(self))[key]
        return self[index : index + 1][0]

    def _slice_columns(self, rows: slice) -> Columns:
        """Return the slice `rows` of every column."""
        return {name: column[rows] for name, column in self._stored_columns.items()}

    @override
    def _build_display(self, is_rich: bool) -> SectionGroup:
        rows = self[:MAX_DISPLAYED_ROWS]
        names = [name for name in rows[0] if name not in HIDDEN_COLUMNS] if rows else []
        cells = [
            list(map(format_single_line, names)),
            *([format_single_line(row[name]) for name in names] for row in rows),
        ]
        introduction = f"The first {len(rows)} of {len(self):,} rows." if len(self) > len(rows) else ""
        return SectionGroup("", self._title, [Section("", table=cells)], introduction)


def transpose_rows(rows: Sequence[Mapping[str, Any]]) -> Columns:
    """Transpose `rows` into a list for each key, with None where a row lacks the key."""
    return {key: [row.get(key) for row in rows] for key in dict.fromkeys(key for row in rows for key in row)}


def _convert_to_list(column: list[Any] | np.ndarray) -> list[Any]:
    return list(column.tolist() if isinstance(column, np.ndarray) else column)
