"""Rows of a table that are not data: units, totals and Markdown markup."""

import re
from typing import TYPE_CHECKING

import numpy as np

from gramdsl.api import InputError
from gramdsl.data.checks import TOTAL_LABEL
from gramdsl.data.columns import Labels, is_number
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.headers import MISSING_VALUES, Header

if TYPE_CHECKING:
    from gramdsl_std.readers.loading import LoadedColumns

MARKDOWN_LINE = re.compile(r"```\w*|\|?(?: *:?-{3,}:? *\|)+(?: *:?-{3,}:?)?")  # a code fence or a table rule
UNIT = re.compile(r"(?!ε$).*(?:[^\W\d]|[%#°]).*")
SUBTOTAL_LABEL = re.compile(rf"(?:.* )?(?:{TOTAL_LABEL.pattern})", re.IGNORECASE)  # Excel writes `3 Total`
REMEDY = "remove this row; or, if it is data, respell that cell"


def reject_non_data_rows(loaded: LoadedColumns) -> None:
    """Reject a row of `loaded` that holds markup, units or totals."""
    if not len(loaded.locate.line_numbers):
        return
    _reject_markdown(loaded.header)
    _reject_units(loaded)
    for title, column in loaded.columns.items():
        if isinstance(column, Labels):
            _reject_totals(loaded, title, column)


def _reject_markdown(header: Header) -> None:
    """Reject a code fence or a table rule around `header` or its rows."""
    for cells in [header.titles, *header.sample[:1], *header.rows_above, *header.sample[-1:]]:
        line = " ".join(cells).strip()
        if MARKDOWN_LINE.fullmatch(line):
            raise InputError(
                f"{header.location}: this table has the Markdown line {quote(line)}",
                hint="remove any code fences and rules, and separate the cells with commas or tabs",
            )


def _reject_units(loaded: LoadedColumns) -> None:
    """Reject a first row that has text, and no number, in the columns that are otherwise numeric."""
    header = loaded.header
    if len(header.sample) < 3:
        return
    first_row, *other_rows = header.sample
    units = []
    for index, cell in enumerate(first_row):
        if cell in MISSING_VALUES:
            continue
        cells_below = {row[index] for row in other_rows if index < len(row)}.difference(MISSING_VALUES)
        if is_number(cell) or cell in cells_below:
            return
        if len(cells_below) > 1 and UNIT.fullmatch(cell) and all(map(is_number, cells_below)):
            units.append(cell)
    if units and first_row != header.titles and len(header.titles) > 1:
        raise InputError(
            f"{header.location}: the row below this header has {quote(units[0])} above a column of numbers, "
            "like a row of units",
            hint="remove that row; or, if it is data, replace that cell by a number",
        )


def _reject_totals(loaded: LoadedColumns, title: str, column: Labels) -> None:
    """Reject a row that has a label such as `Total` in the column `title`, and numbers beside it."""
    joined_texts = "".join(column.texts).casefold()
    if "total" not in joined_texts and "sum" not in joined_texts:  # the usual case, which needs no matching
        return
    other_columns = {
        other_title: other
        for other_title, other in loaded.columns.items()
        if other_title != title and isinstance(other, Labels)
    }
    header = loaded.header
    is_text = {name: not header.is_numeric(header.get_index(name)) for name in other_columns}
    for label in filter(SUBTOTAL_LABEL.fullmatch, column.texts):
        row_indices = np.flatnonzero(column.match_texts(label)).tolist()
        if not row_indices:
            continue
        row_index = row_indices[0]
        cells = {other_title: other.get_text(row_index) for other_title, other in other_columns.items()}
        if not cells or not all(is_number(cell) for cell in cells.values() if cell):
            continue
        has_number_among_text = any(cell and is_text[other_title] for other_title, cell in cells.items())
        is_at_edge = row_indices in ([0], [len(column) - 1]) and len(column) > 2
        neighbor_index = row_index - 1 if row_index else min(1, len(column) - 1)
        # The word `total` may end the last sentence of a corpus that has one word in each row.
        is_word = label.islower() and any(
            other.codes[row_index] == other.codes[neighbor_index] for other in other_columns.values()
        )
        if has_number_among_text or (is_at_edge and TOTAL_LABEL.fullmatch(label) and not is_word):
            message = f"{loaded.locate(row_index)}: this looks like the total of other rows: {quote(label)}"
            raise InputError(message, hint=REMEDY)
