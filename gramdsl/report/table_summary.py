"""This module computes the statistics that `gramdsl data` displays for a table of inputs and outputs."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gramdsl.data.groups import group_row_indices
from gramdsl.data.row_table import RowTable
from gramdsl.errors import format_list
from gramdsl.extension.cells import build_table, format_single_line
from gramdsl.extension.sections import Section
from gramdsl.syntax.quoting import quote

MAX_FREQUENT_CELLS = 5
MAX_DISPLAYED_GROUPS = 40


def summarize_table(table: RowTable) -> dict[str, Any]:
    """Return the statistics of `table` as JSON. All of them include counts."""
    row_weights = table.row_weights
    groups = group_row_indices(table) if table.per else {}
    return {
        "reading": table.reading,
        "sha256": table.digest,
        "rows": table.sequences,
        "distinct": table.item_count,
        "columns": [_summarize_column(table, index) for index in range(len(table.columns))],
        "groups": [
            {"group": dict(zip(table.per, labels, strict=True)), "rows": int(row_weights[row_indices].sum())}
            for labels, row_indices in groups.items()
        ],
    }


def _summarize_column(table: RowTable, column_index: int) -> dict[str, Any]:
    """Return the statistics of the column of `table` at `column_index`."""
    used_codes, indices = np.unique(table.codes[:, column_index], return_inverse=True)
    cells = [table.levels[column_index][code] for code in used_codes.tolist()]
    cell_counts = np.bincount(indices, table.counts)
    values = parse_numbers(list(filter(None, cells)))
    most_frequent = np.argsort(-cell_counts, kind="stable")[:MAX_FREQUENT_CELLS]
    return {
        "title": table.columns[column_index],
        "distinct": len(cells),
        "empty": int(cell_counts[cells.index("")]) if "" in cells else 0,
        "least": min(values, default=None),
        "most": max(values, default=None),
        "commonest": {cells[index]: int(cell_counts[index]) for index in most_frequent},
    }


def parse_numbers(texts: list[str]) -> list[float]:
    """Return `texts` as numbers, or an empty list unless all of them are finite numbers."""
    try:
        values = list(map(float, texts))
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def build_table_sections(summary: dict[str, Any]) -> Iterator[Section]:
    """Yield the sections that display the result of `summarize_table`."""
    yield Section("Columns", table=build_table(list(map(_format_column, summary["columns"]))))
    if groups := summary["groups"]:
        header = [*groups[0]["group"], "rows"]
        rows = [[*map(format_single_line, group["group"].values()), group["rows"]] for group in groups]
        note = ""
        if len(rows) > MAX_DISPLAYED_GROUPS:
            note = f"The first {MAX_DISPLAYED_GROUPS} of {len(rows):,}; --json has all."
        yield Section("Groups", note, [header, *rows[:MAX_DISPLAYED_GROUPS]])


def _format_column(column: dict[str, Any]) -> dict[str, Any]:
    """Format `column`, a result of `_summarize_column`, as a table row."""
    frequent_cells = (f"{quote(cell)} ({count:,})" for cell, count in column["commonest"].items())
    return {
        "column": format_single_line(column["title"]),
        "distinct": column["distinct"],
        "empty": column["empty"],
        "range": None if column["least"] is None else f"{column['least']:g} to {column['most']:g}",
        "most frequent": format_single_line(format_list(frequent_cells)),
    }
