"""Formatting of table cells, shared by the terminal, HTML and LaTeX outputs."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from gramdsl.syntax.quoting import escape_unprintable

Cell = str | int | float | bool | None
Table = Sequence[Sequence[Cell]]  # its first row is the header

MISSING = "–"
MAX_CELL_CHARACTERS = 200
MAX_DECIMALS = 3
NUMBER = re.compile(r"([≥≤] )?-?(\d[\d,]*(\.\d+)?(e[-+]?\d+)?%?|∞)")


class Bound(float):
    """A cell whose true value is only known to be at least (`≥`) or at most (`≤`) this number."""

    relation: str

    def __new__(cls, value: float, relation: Literal["≥", "≤"] = "≥") -> Self:
        bound = super().__new__(cls, value)
        bound.relation = relation
        return bound


def format_cells(table: Table) -> list[list[str]]:
    """Format every cell of `table` as text. The floats of a column have the same number of decimals."""
    columns = []
    for column in zip(*table, strict=True):
        decimals = _choose_decimals(column)
        columns.append([_format_cell(cell, decimals) for cell in column])
    return list(map(list, zip(*columns, strict=True)))


def align_columns(table: Table) -> list[str]:
    """Format `table` as lines of plain text with left-aligned columns."""
    rows = format_cells(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows]


def build_table(rows: Sequence[Mapping[str, Cell]]) -> Table:
    """Build a table with a column for each key of `rows`. In the header, underscores become spaces."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return [[key.replace("_", " ") for key in keys], *([row.get(key) for key in keys] for row in rows)]


def find_numeric_columns(rows: Sequence[Sequence[str]]) -> list[bool]:
    """Return whether each column of the formatted `rows` has only numbers and missing values."""
    return [
        all(cell == MISSING or NUMBER.fullmatch(cell) for cell in column[1:])
        for column in zip(*rows, strict=True)
    ]


def _choose_decimals(column: Sequence[Cell]) -> int:
    """Return the number of decimals for the floats in `column`, which falls as their magnitude grows."""
    magnitudes = [abs(cell) for cell in column if isinstance(cell, float) and math.isfinite(cell)]
    max_magnitude = max(magnitudes, default=0)
    if max_magnitude >= 100:
        return 1
    return 2 if max_magnitude >= 10 else MAX_DECIMALS


def _format_cell(cell: Cell, decimals: int) -> str:
    """Format `cell` as text, with `decimals` digits after the point if it is a float."""
    match cell:
        case None:
            return MISSING
        case Bound():
            return f"{cell.relation} {_format_cell(float(cell), decimals)}"
        case bool():
            return "yes" if cell else "no"
        case int():
            return f"{cell:,}"
        case float() if math.isnan(cell):
            return MISSING
        case float() if math.isinf(cell):
            return "∞" if cell > 0 else "-∞"
        case float() if 0 < abs(cell) < 10**-MAX_DECIMALS and decimals == MAX_DECIMALS:
            return f"{cell:.1e}"
        case float():
            return f"{cell:z,.{decimals}f}"
    return str(cell)


def format_single_line(cell: Cell | list[Any] | dict[str, Any]) -> Cell:
    """Convert `cell` to one line of at most `MAX_CELL_LENGTH` characters. A list or dict becomes JSON."""
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, ensure_ascii=False)
    if not isinstance(cell, str):
        return cell
    prefix = cell[: 4 * MAX_CELL_CHARACTERS].strip(
        "\n"
    )  # longer than the limit, since indentation is removed
    return _truncate_text(escape_unprintable(re.sub(r"\s*\n\s*", " ", prefix)))


def format_sequence(sequence: Sequence[str], alphabet: Sequence[str]) -> str:
    """Format `sequence` for a cell, truncated, with spaces if `alphabet` has a multi-character symbol."""
    separator = " " if any(len(symbol) > 1 for symbol in alphabet) else ""
    return _truncate_text(escape_unprintable(separator.join(sequence[: MAX_CELL_CHARACTERS + 1])) or "ε")


def _truncate_text(text: str) -> str:
    return text if len(text) <= MAX_CELL_CHARACTERS else text[:MAX_CELL_CHARACTERS] + "…"
