"""Loading selected columns of a table, whatever its storage format."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from gramdsl.api import InputError, Reader, Source
from gramdsl.data.columns import Column, Labels, find_first, parse_number, require_numbers
from gramdsl.data.frames import Frame
from gramdsl.errors import format_list, suggest_name
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.headers import Header, has_header
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.names import find_single_title
from gramdsl_std.readers.non_data_rows import reject_non_data_rows
from gramdsl_std.readers.quoting import LINE_SEPARATOR
from gramdsl_std.readers.sheets import Sheet, open_sheets
from gramdsl_std.readers.text import get_file_name
from gramdsl_std.readers.workbooks import Worksheet

COUNT = re.compile(r"[0-9]+(?:[.,]0{1,2})?|[0-9.]+[eE]\+?[0-9]+")  # not 3.000, which may be three thousand
MAX_COUNT = 10**12


@dataclass(frozen=True)
class Locations:
    """The line number of each row in a file, or its index in a data frame."""

    file_name: str
    line_numbers: np.ndarray
    is_frame: bool = False

    def __call__(self, row_index: int) -> str:
        """Format the location of a row for an error message."""
        line_number = self.line_numbers[row_index]
        return (
            f"{self.file_name}, row {line_number:,} (from 0)"
            if self.is_frame
            else f"{self.file_name}:{line_number}"
        )

    def __getitem__(self, rows: np.ndarray) -> Locations:
        return Locations(self.file_name, self.line_numbers[rows], self.is_frame)


@dataclass(frozen=True)
class LoadedColumns:
    """Columns by title, without the empty rows and the repeats of the header."""

    header: Header
    columns: dict[str, Column]
    locate: Locations

    def select_rows(self, rows: np.ndarray) -> LoadedColumns:
        columns = {title: column[rows] for title, column in self.columns.items()}
        return LoadedColumns(self.header, columns, self.locate[rows])

    def get_labels(self, title: str) -> Labels:
        return cast(Labels, self.columns[title])

    def require_labels(self, title: str) -> Labels:
        """Return a text column, and reject an empty cell."""
        labels = self.get_labels(title)
        if (row_index := find_first(labels.match_texts(""))) is not None:
            message = f"{self.locate(row_index)}: the `{title}` is empty"
            raise InputError(message, hint="fill it in on every row")
        return labels

    def require_numbers(self, title: str) -> np.ndarray:
        is_comma_ambiguous = self.header.sheet.delimiter != ";"  # a semicolon implies decimal commas
        return require_numbers(self.columns[title], f"`{title}`", self.locate, is_comma_ambiguous)

    def require_counts(self, title: str) -> np.ndarray:
        """Convert the column `title` to counts, and reject a cell that is not from 1 to `MAX_COUNT`."""
        labels = self.get_labels(title)
        values = [parse_number(text) if COUNT.fullmatch(text) else 0 for text in labels.texts]
        counts = np.take(values, labels.codes)
        is_valid = (counts > 0) & (counts <= MAX_COUNT) & (counts == np.floor(counts))
        if (row_index := find_first(~is_valid)) is not None:
            raise InputError(
                f"{self.locate(row_index)}: the `{title}` is not an integer from 1 to 10¹², "
                f"but {quote(labels.get_text(row_index))}",
                hint="write it in digits alone, or remove a row that never occurred",
            )
        return counts.astype(np.int64)


def select_sheet(file: Path | Source, reader: Reader, sheet_name: str | None) -> Sheet:
    """Open the sheet `sheet_name`, or else the only one with data. `reader` has the option `sheet`."""
    sheets = open_sheets(file)
    sheet_by_name = {sheet.worksheet.name: sheet for sheet in sheets if sheet.worksheet}
    if sheet_name is not None and sheet_by_name:
        if sheet_name not in sheet_by_name:
            message = f"{get_file_name(file)} has no sheet `{sheet_name}` with content"
            raise InputError(message, hint=suggest_name(sheet_name, sheet_by_name))
        return sheet_by_name[sheet_name]
    if len(sheets) == 1:
        return sheets[0]
    worksheets = [sheet.worksheet for sheet in sheets if sheet.worksheet]
    visible_names = [worksheet.name for worksheet in worksheets if worksheet.is_visible]
    table_names = [name for name in visible_names if has_header(sheet_by_name[name])]
    data_names = [worksheet.name for worksheet in worksheets if _may_hold_data(worksheet)]
    if len(table_names) == 1 and data_names == table_names:  # the other sheets are notes
        return sheet_by_name[table_names[0]]
    alternatives = [
        (replace(cast(Any, reader), sheet=name), "reads only this sheet")
        for name in (table_names or visible_names)[:5]
    ]
    names = (name if name in visible_names else f"{name} (hidden)" for name in sheet_by_name)
    raise InputError(
        f"{get_file_name(file)} has several sheets: {format_list(names)}",
        hint=suggest_readers(*alternatives, footer="To read several sheets, copy their rows to one."),
    )


def _may_hold_data(worksheet: Worksheet) -> bool:
    """Return whether `worksheet` may hold data and not only notes.

    It must have several columns, a title such as `sequence`, or symbols that recur.
    """
    if any(sum(map(bool, cells)) > 1 for _, cells in worksheet.rows):
        return True
    text = "\n".join("".join(cells).strip() for _, cells in worksheet.rows)
    symbols = text.split() if " " in text else list(text.replace("\n", ""))
    do_symbols_recur = len(worksheet.rows) > 1 and 2 * len(set(symbols)) <= len(symbols)
    return do_symbols_recur or bool(find_single_title(text))


def load_columns(
    header: Header, text_titles: Collection[str], numeric_titles: Collection[str] = ()
) -> LoadedColumns:
    """Load the named columns. Those that are only in `numeric_titles` may be float arrays."""
    sheet = header.sheet
    index_by_title = {title: header.get_index(title) for title in [*text_titles, *numeric_titles]}
    indices = list(dict.fromkeys(index_by_title.values()))
    numeric_indices = set(indices) - {index_by_title[title] for title in text_titles}
    if len(indices) == 1 < len(header.titles):  # a second column tells an empty cell from an empty row
        indices.append(0 if indices[0] else 1)
    columns: list[Column]
    if sheet.frame:
        columns = [_convert_series(sheet.frame, index, index in numeric_indices) for index in indices]
        line_numbers = np.arange(len(columns[0]))
    elif sheet.worksheet:
        columns, line_numbers = _read_worksheet(sheet.worksheet, header, indices)
    elif header.sample:
        from gramdsl_std.readers.delimited import read_delimited

        columns, line_numbers = read_delimited(header, indices, numeric_indices)
    else:
        columns, line_numbers = [Labels.from_texts([]) for _ in indices], np.zeros(0, np.int32)

    column_by_index = dict(zip(indices, columns, strict=True))
    locate = Locations(str(sheet.file), line_numbers, sheet.frame is not None)
    loaded = LoadedColumns(header, {title: column_by_index[i] for title, i in index_by_title.items()}, locate)
    if not sheet.frame:
        _reject_line_breaks(loaded)
    is_skipped = np.logical_and.reduce([_match_text(column, "") for column in columns])
    if len(columns) > 1:
        title_masks = [_match_text(column, header.titles[i]) for i, column in column_by_index.items()]
        is_skipped |= np.logical_and.reduce(title_masks)
    if is_skipped.any():
        loaded = loaded.select_rows(~is_skipped)
    reject_non_data_rows(loaded)
    return loaded


def reject_error_cells(file: Path, worksheet: Worksheet, indices: Collection[int] | None = None) -> None:
    """Reject a value such as `#N/A` in the columns at `indices`, or by default in any column."""
    for (line_number, index), value in worksheet.errors.items():
        if indices is None or index in indices:
            message = f"{file}:{line_number}: a cell of sheet `{worksheet.name}` holds the error {value}"
            raise InputError(message, hint="correct its formula, or replace it with a value")


def _match_text(column: Column, text: str) -> np.ndarray:
    if isinstance(column, Labels):
        return column.match_texts(text)
    return np.zeros(len(column), bool) if text else np.isnan(column)


def _convert_series(frame: Frame, index: int, is_numeric: bool) -> Column:
    values = frame.convert_numbers(index) if is_numeric else None
    return Labels(*frame.encode_texts(index)).normalize_texts() if values is None else values


def _read_worksheet(
    worksheet: Worksheet, header: Header, indices: Sequence[int]
) -> tuple[list[Column], np.ndarray]:
    """Return the columns at `indices` below `header`, and the line number of each row."""
    reject_error_cells(header.sheet.file, worksheet, indices)
    rows = [row for row in worksheet.rows if row[0] > header.line_number]
    columns: list[Column] = [
        Labels.from_texts(cells[index] if index < len(cells) else "" for _, cells in rows)
        for index in indices
    ]
    return columns, np.array([line_number for line_number, _ in rows], np.int32)


def _reject_line_breaks(loaded: LoadedColumns) -> None:
    for title, column in loaded.columns.items():
        if isinstance(column, Labels) and re.search(f"[\n{LINE_SEPARATOR}]", "".join(column.texts)):
            text = next(text for text in column.texts if "\n" in text or LINE_SEPARATOR in text)
            location = loaded.locate(int(column.match_texts(text).argmax()))
            message = f"{location}: this cell of `{title}` runs over several lines"
            raise InputError(message, hint="remove its line break, or check its quotes")
