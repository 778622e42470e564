"""Formatting a table of inputs and outputs as CSV."""

import csv
import io
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from gramdsl.data.preparation import unwrap_reader
from gramdsl.data.row_table import RowTable
from gramdsl.errors import InputError

COUNT_TITLE = "(count)"  # as the first title, it marks the header, and the column of counts


def format_table(table: RowTable) -> str:
    """Return `table` as CSV text that its reader reads back with no options.

    Counts come first, so that the output stays last. A table with no counts also gets that column if its
    header could be taken for an example, or one of its columns for an identifier.
    """
    distinct_rows = table.decode_items()
    rows = [distinct_rows[index] for index in table.rows.tolist()]
    if table.row_counts is None:
        text = format_csv([table.columns, *rows])
        if _reads_back(text, table):
            return text
    counted_rows = [(str(count), *row) for count, row in zip(table.row_weights.tolist(), rows, strict=True)]
    return format_csv([(COUNT_TITLE, *table.columns), *counted_rows])


def format_csv(rows: Iterable[Sequence[str]]) -> str:
    """Return `rows` as CSV text."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def _reads_back(text: str, table: RowTable) -> bool:
    """Return whether the reader of `table`, with its default options, reads `text` as `table`."""
    if table.reader is None:
        return False
    default_reader = type(unwrap_reader(table.reader)[0])()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        path.write_bytes(text.encode())
        try:
            actual = default_reader.read(path)
        except InputError:
            return False
    return actual.digest == table.only(np.arange(len(table.rows))).normalize().digest
