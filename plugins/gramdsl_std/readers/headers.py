"""Header detection, shared by every reader of tables."""

import itertools
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from gramdsl.api import InputError
from gramdsl.data.columns import fold_title, is_number
from gramdsl.errors import format_list, suggest_name
from gramdsl.syntax.quoting import quote
from gramdsl.wording import format_option
from gramdsl_std.readers.names import get_series_pattern, infer_role, is_conventional_title
from gramdsl_std.readers.sheets import Sheet

MAX_HEADER_INDEX = 12  # among the non-empty rows, unless the titles are known
MIN_SERIES_LENGTH = 3
YEAR = re.compile("(19|20)[0-9]{2}")
MISSING_VALUES = "", "NA", "NaN", "nan", "N/A"


@dataclass(frozen=True)
class Header:
    """The column titles of a sheet, with a sample of the rows around them."""

    sheet: Sheet
    line_number: int  # 0 in a data frame, and above the first line of a table that has no header
    titles: list[str]
    rows_above: list[list[str]]
    sample: list[list[str]]

    @property
    def location(self) -> str:
        return f"{self.sheet.file}:{self.line_number}" if self.line_number else str(self.sheet.file)

    def format_titles(self) -> str:
        return format_list((quote(title) for title in self.titles if title), 40)

    def has_titles(self, *titles: str) -> bool:
        return set(map(fold_title, titles)) <= set(map(fold_title, self.titles))

    def select_titles(self, *titles: str) -> list[str]:
        """Return those of `titles` that the header has."""
        return [title for title in titles if self.has_titles(title)]

    def get_index(self, title: str) -> int:
        """Return the index of the column `title`. An exact match precedes one that ignores case."""
        indices = [index for index, other in enumerate(self.titles) if other == title]
        indices = indices or [
            index for index, other in enumerate(self.titles) if fold_title(other) == fold_title(title)
        ]
        if len(indices) > 1:
            raise InputError(f"{self.location}: two columns are named {quote(title)}", hint="rename one")
        if not indices:
            hint = t"{suggest_name(title, filter(None, self.titles))}"
            if self.line_number:
                hint += t" (for a sequence a line, give {format_option('reader', 'lines')})"
            message = f"{self.location}: there is no column {quote(title)} in {self.format_titles()}"
            raise InputError(message, hint=hint)
        return indices[0]

    def create_width_error(self, line_number: int, cell_count: int) -> InputError:
        return InputError(
            f"{self.sheet.file}:{line_number}: this row has {cell_count} cells, "
            f"and the header has {len(self.titles)}",
            hint="remove the extra cell, give its column a title, or quote a cell that holds the delimiter",
        )

    def sample_column(self, column: int | str) -> list[str]:
        """Return a column's sampled cells, without missing values and repeats of the header."""
        index = self.titles.index(column) if isinstance(column, str) else column
        cells = (row[index] for row in self.sample if index < len(row) and row != self.titles)
        return [cell for cell in cells if cell not in MISSING_VALUES]

    def is_numeric(self, column: int | str) -> bool:
        """Check that most cells are numbers, so that a stray cell does not change the column's role."""
        cells = self.sample_column(column)
        return 2 * sum(map(is_number, cells)) > len(cells)

    def is_continuous(self, column: int | str) -> bool:
        """Check for fractional numbers, which neither label nor group events."""
        cells = self.sample_column(column)
        return self.is_numeric(column) and any(re.search("[.,][0-9]*[1-9]", cell) for cell in cells)

    def is_categorical(self, column: int | str) -> bool:
        cells = self.sample_column(column)
        return len(cells) >= 4 and 2 * len(set(cells)) <= len(cells)

    def find_series(self) -> range:
        """Return the indices of the longest run of titles such as `t1, t2, t3` or `jan00, feb00, mar00`."""
        longest_series, start = range(0), 0
        for pattern, group in itertools.groupby(self.titles, get_series_pattern):
            titles = list(group)
            min_length = 2 if all(map(YEAR.fullmatch, titles)) else MIN_SERIES_LENGTH
            if pattern and len(set(titles)) == len(titles) >= max(min_length, len(longest_series) + 1):
                longest_series = range(start, start + len(titles))
            start += len(titles)
        return longest_series

    def is_certain(self) -> bool:
        """Check that this row cannot be a sequence like the rows around it."""
        if self.sheet.frame:
            return True
        is_space_delimited = self.sheet.delimiter == " "
        titles = list(filter(None, self.titles))
        body = [row for row in self.sample if row != self.titles]
        cells_below = {cell for row in body for cell in row if cell}
        cells_above = {cell for row in self.rows_above for cell in row if cell}
        if len(titles) < 2 or 2 * len(cells_above & {*cells_below, *titles}) > len(cells_above):
            return False
        if not self.sample:
            is_conventional = len(set(filter(is_conventional_title, titles))) >= max(2, 0.75 * len(titles))
            return is_conventional and not is_space_delimited and not cells_above
        if body and not is_space_delimited and self.has_series_titles():
            return True
        fitting_count = sum(self._fits_row(row) for row in body)
        if not body or fitting_count < 0.75 * len(body) or any(map(is_number, titles)):
            return False
        indices = [index for index, title in enumerate(self.titles) if title]
        columns = list(map(self.sample_column, indices))
        if any(len(cells) > 1 and sum(map(is_number, cells)) > 0.9 * len(cells) for cells in columns):
            return 2 * len(cells_below.intersection(titles)) < len(titles)
        if len(set(titles)) < len(titles) or not cells_below.isdisjoint(titles):
            return False
        if _has_conventional_titles(titles) or (self.has_titles("sequence") and not is_space_delimited):
            return True
        if is_space_delimited or min(map(len, titles)) < 2 or min(map(len, columns)) < 4:
            return False
        are_disjoint = len(set().union(*columns)) == sum(len(set(cells)) for cells in columns)
        return are_disjoint and any(map(self.is_categorical, indices))

    def _fits_row(self, row: list[str]) -> bool:
        max_omitted_cells = 1 if self.sheet.delimiter != " " else 0
        if self.sheet.worksheet:  # its rows have no trailing empty cells
            max_omitted_cells = len(self.titles) - 1
        return measure_width(row) <= len(self.titles) <= len(row) + max_omitted_cells

    def has_series_titles(self) -> bool:
        """Check for a series of titles that cannot be symbols of the same kind as the cells below."""
        series = self.find_series()
        titles = self.titles[series.start : series.stop]
        cells = {cell for index in series for cell in self.sample_column(index)}
        if not cells:
            return False
        has_id_title = series.start > 0 and (not self.titles[0] or infer_role(self.titles[0]) == "source")
        if has_id_title and self.titles[0] not in self.sample_column(0):
            return any(self.sample_column(0))
        if not cells.isdisjoint(titles):
            return False
        if all(map(YEAR.fullmatch, titles)) and max(map(len, cells)) < 4:
            return True
        return get_series_pattern(titles[0]) not in set(map(get_series_pattern, cells))


def measure_width(cells: list[str]) -> int:
    """Count the cells up to the last that is not empty."""
    return max((count for count, cell in enumerate(cells, 1) if cell), default=0)


def find_header(
    sheet: Sheet, required_titles: Sequence[str] = (), *, is_first_row: bool = False
) -> Header | None:
    """Find the row that has `required_titles`, or else the first full-width row that could be a header.

    With `is_first_row`, take the first full-width row whatever it holds, since any word may be a cell.
    """
    if sheet.frame:
        return Header(sheet, 0, sheet.frame.titles, [], sheet.frame.sample_rows())
    numbered_rows = sheet.sample_rows()
    rows = [cells for _, cells in numbered_rows]

    def create_header(index: int) -> Header:
        return Header(sheet, numbered_rows[index][0], rows[index], rows[:index], rows[index + 1 :])

    required = set(map(fold_title, required_titles))
    median_width = statistics.median_low(list(map(measure_width, rows)) or [0])
    if is_first_row and rows:
        return create_header(next(i for i, cells in enumerate(rows) if measure_width(cells) >= median_width))
    named = [
        index for index, cells in enumerate(rows) if required and required <= set(map(fold_title, cells))
    ]
    candidates = [
        index
        for index, cells in enumerate(rows[:MAX_HEADER_INDEX])
        if not any(map(is_number, cells)) or create_header(index).has_series_titles()
    ]
    full_width = [index for index in candidates if measure_width(rows[index]) >= median_width]
    conventional = [index for index in candidates if _has_conventional_titles(rows[index])]
    preferred = [index for index in named + conventional if index in full_width]
    ranking = [*preferred, *named, *sorted(conventional + full_width)]
    return create_header(ranking[0]) if ranking else None


def has_header(sheet: Sheet) -> bool:
    header = find_header(sheet)
    return header is not None and header.is_certain()


def read_header(sheet: Sheet, required_titles: Sequence[str] = ()) -> Header:
    """Find the header, and reject a table that has none or lacks one of `required_titles`."""
    header = find_header(sheet, required_titles)
    if header is None:
        rows = sheet.sample_rows()
        raise InputError(
            f"{sheet.file}:{rows[0][0]}: this table has no header" if rows else f"{sheet.file} is empty",
            hint=t"add a row of titles; or, for a sequence a line, give {format_option('reader', 'lines')}",
        )
    for title in required_titles:
        header.get_index(title)
    return header


def _has_conventional_titles(cells: list[str]) -> bool:
    conventional_count = sum(map(is_conventional_title, cells))
    return conventional_count >= 2 and 2 * conventional_count >= sum(map(bool, cells))
