"""The non-empty rows of a workbook's sheets, as text."""

import functools
import io
import re
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from gramdsl.api import InputError

WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
CELL_REFERENCE = re.compile(rb'(<(?:\w+:)?(?:c|row) (?:[^>]*? )?r=")([A-Z]{0,3})([0-9]{1,7})"')
MAX_EMPTY_CELLS = 10**6  # in the bounding box of the cells, before it is compacted

type Row = tuple[int, list[str]]  # a line number and the cells


@dataclass(frozen=True)
class Worksheet:
    """The non-empty rows of one sheet, and its cells that hold formula errors."""

    name: str
    is_visible: bool = True
    rows: list[Row] = field(default_factory=list)
    errors: dict[tuple[int, int], str] = field(default_factory=dict)  # by line number and column index


def is_workbook(file: Path) -> bool:
    return file.suffix.casefold() in WORKBOOK_SUFFIXES


def read_workbook(file: Path) -> list[Worksheet]:
    """Read the sheets that have content, or else the first."""
    import zipfile
    import zlib

    import python_calamine

    try:
        return _parse_workbook(file.read_bytes())
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"cannot read {file} as a spreadsheet: {error}") from None


@functools.lru_cache(maxsize=1)  # several readers inspect a workbook before one reads it
def _parse_workbook(content: bytes) -> list[Worksheet]:
    """Parse the bytes of a workbook into the sheets that have content, or else its first sheet."""
    import python_calamine

    content, line_numbers = _compact_cells(content)
    worksheets = []
    with python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        for metadata in workbook.sheets_metadata:
            worksheet = Worksheet(metadata.name, metadata.visible == python_calamine.SheetVisibleEnum.Visible)
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
            rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            for row_number, values in enumerate(rows, 1):
                line_number = line_numbers.get(row_number, row_number)
                cells = list(map(_format_value, values))
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    worksheet.rows.append((line_number, cells))
                for column_index, value in enumerate(values):
                    if isinstance(value, python_calamine.CellError):
                        worksheet.errors[line_number, column_index] = value.value
            worksheets.append(worksheet)
    return [worksheet for worksheet in worksheets if worksheet.rows] or worksheets[:1]


def _compact_cells(content: bytes) -> tuple[bytes, dict[int, int]]:
    """Move the distant cells of an XLSX file together, since calamine allocates their whole bounding box.

    Return the file, and the original number of each renumbered row.
    """
    import zipfile

    if not content.startswith(b"PK"):
        return content, {}
    archive = zipfile.ZipFile(io.BytesIO(content))
    sheet_names = [name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name)]
    rows, columns, cell_count = set[int](), set[bytes](), 0
    for name in sheet_names:
        for match in CELL_REFERENCE.finditer(archive.read(name)):
            rows.add(int(match[3]))
            columns.add(match[2])
            cell_count += 1
    column_numbers = {letters: _parse_column(letters) for letters in columns}
    if max(rows, default=0) * max(column_numbers.values(), default=0) < 4 * cell_count + MAX_EMPTY_CELLS:
        return content, {}
    new_rows, new_columns = _close_gaps(rows), _close_gaps(set(column_numbers.values()))
    new_letters = {letters: _format_column(new_columns[number]) for letters, number in column_numbers.items()}

    def move_cell(match: re.Match[bytes]) -> bytes:
        return b'%b%b%d"' % (match[1], new_letters[match[2]], new_rows[int(match[3])])

    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as compacted:
        for name in archive.namelist():
            part = archive.read(name)
            compacted.writestr(name, CELL_REFERENCE.sub(move_cell, part) if name in sheet_names else part)
    return buffer.getvalue(), {new_row: row for row, new_row in new_rows.items()}


def _close_gaps(numbers: set[int]) -> dict[int, int]:
    """Renumber `numbers` so that at most one unused number lies between neighbours."""
    new_numbers, previous = {0: 0}, 0
    for number in sorted(numbers):
        new_numbers[number] = new_numbers[previous] + min(number - previous, 2)
        previous = number
    return new_numbers


def _parse_column(letters: bytes) -> int:
    return functools.reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _format_column(number: int) -> bytes:
    if not number:
        return b""
    prefix, letter_index = divmod(number - 1, 26)
    return _format_column(prefix) + bytes([ord("A") + letter_index])


def _format_value(value: Any) -> str:
    """Format a cell as a spreadsheet displays it. Every number is stored as a float."""
    match value:
        case str():
            return value
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case timedelta():
            return f"{value.total_seconds():.15g}"
    return str(getattr(value, "value", value))  # an error cell has its text in `value`
