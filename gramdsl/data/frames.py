"""A data frame, read as the CSV file that it would be saved as. Arrow converts every library's columns."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, override

import numpy as np

from gramdsl.data.arrays import IndexEncoder
from gramdsl.data.contracts import Reader
from gramdsl.data.files import AutoReader
from gramdsl.data.in_memory import InMemoryData
from gramdsl.data.plain import Lines
from gramdsl.data.row_table import InputData
from gramdsl.errors import InputError

SAMPLE_ROW_COUNT = 199  # as many as a reader samples below a file's header


class Frame(InMemoryData):
    """A table in memory. Only the requested columns are converted, and a missing value is an empty cell."""

    def __init__(
        self, titles: Sequence[object], columns: Sequence[Any], name: str = "the data frame"
    ) -> None:
        super().__init__(name)
        self.titles = [str(title).strip() for title in titles]
        self._columns = columns
        sizes = set(map(len, columns))
        if len(sizes) > 1:
            raise InputError(f"the columns of {name} differ in length, from {min(sizes):,} to {max(sizes):,}")
        if not any(sizes):
            raise InputError(f"there are no rows in {name}")

    @classmethod
    def from_data_frame(cls, frame: Any) -> Frame:
        """Wrap a pandas frame, whose named index counts as columns, or any source of an Arrow stream."""
        if hasattr(frame, "iloc"):
            levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
            frame = frame.reset_index(levels) if levels else frame
            return cls(list(frame.columns), [column for _, column in frame.items()])
        if hasattr(frame, "get_columns"):  # Polars, which would otherwise export every column
            return cls(frame.columns, frame.get_columns())
        import pyarrow

        table = pyarrow.table(frame)
        return cls(table.column_names, table.columns)

    @classmethod
    def from_records(cls, records: Sequence[Mapping[Any, Any]]) -> Frame:
        """Build a table with a column for each key of the mappings in `records`."""
        titles = list(dict.fromkeys(key for record in records for key in record))
        return cls(titles, [[record.get(title) for record in records] for title in titles], "the list")

    @override
    def select_reader(self, declared: Reader, registered_readers: Sequence[type[Reader]]) -> Reader:
        if not isinstance(declared, AutoReader | Lines):
            return declared
        head = io.StringIO()
        csv.writer(head).writerows([self.titles, *self.sample_rows()])
        priorities = {
            reader_class: (
                reader_class.recognises(Path("frame.csv"), head.getvalue()),
                reader_class.name == "table",
            )
            for reader_class in registered_readers
        }
        return max(priorities, key=priorities.__getitem__)()

    @override
    def read_with(self, reader: Reader) -> InputData:
        data = reader.read(self)
        if not len(data.rows):
            raise InputError(f"there are no sequences in {self.name}", hint=f"it was read as {data.reading}")
        return replace(data, reader=reader.like(data))

    def sample_rows(self) -> list[list[str]]:
        """Return the first `SAMPLE_ROW_COUNT` rows as text."""
        columns = (
            _encode_column(getattr(column, "iloc", column)[:SAMPLE_ROW_COUNT]) for column in self._columns
        )
        cells = ([texts[code].strip() for code in codes.tolist()] for texts, codes in columns)
        return list(map(list, zip(*cells, strict=True)))

    def encode_texts(self, index: int) -> tuple[list[str], np.ndarray]:
        """Return a column's distinct texts, and each cell's index into them."""
        return _encode_column(self._columns[index])

    def convert_numbers(self, index: int) -> np.ndarray | None:
        """Return a column of numbers, or of times in seconds, as floats. Give None for any other type."""
        import pyarrow

        cells = _convert_to_arrow(self._columns[index])
        if cells is None:
            return None
        if pyarrow.types.is_timestamp(cells.type) or pyarrow.types.is_duration(cells.type):
            times = cells.to_numpy()
            return np.asarray((times - np.zeros((), times.dtype)) / np.timedelta64(1, "s"))
        if pyarrow.types.is_float32(cells.type):  # 0.1 is saved as 0.1, and not as 0.100000001
            cells = cells.cast(pyarrow.string()).cast(pyarrow.float64())
        is_numeric = pyarrow.types.is_integer(cells.type) or pyarrow.types.is_floating(cells.type)
        return np.asarray(cells.to_numpy(), float) if is_numeric else None


def _convert_to_arrow(column: Any) -> Any:
    """Convert `column`, or give None if Arrow would coerce its values or has no plain type for them."""
    import pyarrow

    try:
        if isinstance(column, Sequence) or str(getattr(column, "dtype", "")).casefold() == "object":
            cells = pyarrow.array(column, pyarrow.large_string(), from_pandas=True)
        elif hasattr(column, "__arrow_c_stream__") and not hasattr(column, "iloc"):
            cells = pyarrow.chunked_array(column)
        else:
            cells = pyarrow.array(column, from_pandas=True)
    except pyarrow.ArrowException, TypeError, ValueError, OverflowError:
        return None
    value_type = cells.type.value_type if pyarrow.types.is_dictionary(cells.type) else cells.type
    if isinstance(value_type, pyarrow.BaseExtensionType) or pyarrow.types.is_float16(value_type):
        return None  # such as pandas's periods and intervals
    return cells if isinstance(cells, pyarrow.ChunkedArray) else pyarrow.chunked_array([cells])


def _encode_column(column: Any) -> tuple[list[str], np.ndarray]:
    """Return the distinct texts of `column`, and each cell's index into them."""
    import pyarrow

    cells, numbering, types = _convert_to_arrow(column), IndexEncoder[str](), pyarrow.types
    if cells is None or types.is_nested(cells.type) or types.is_null(cells.type):
        codes = numbering(map(_format_value, column if cells is None else cells.to_pylist()))
        return numbering.keys, codes
    encoded = cells.dictionary_encode().unify_dictionaries().combine_chunks()
    values = encoded.dictionary
    indices = encoded.indices.cast(pyarrow.int32()).fill_null(len(values)).to_numpy()
    if types.is_integer(values.type) and not encoded.null_count:  # there may be millions, all distinct
        return values.cast(pyarrow.string()).to_pylist(), indices
    unique_values = values.to_numpy(False) if types.is_floating(values.type) else values.to_pylist()
    renumbered = numbering([*map(_format_value, unique_values), *([""] if encoded.null_count else [])])
    return numbering.keys, renumbered[indices]


def _format_value(value: Any) -> str:
    """Format `value` as the text of a CSV cell. A missing value is the empty string."""
    if isinstance(value, str):
        return value
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.15g}"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(_format_value, value))}]"
    text = str(value)
    return "" if text in ("None", "nan", "<NA>", "NaT") else text
