"""One interface to a delimited text file, a sheet of a workbook and a data frame."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from gramdsl.api import InputError, Source
from gramdsl.data.frames import Frame
from gramdsl_std.readers.names import find_single_title
from gramdsl_std.readers.text import get_file_name, open_text
from gramdsl_std.readers.workbooks import Row, Worksheet, is_workbook, read_workbook

DELIMITERS = "\t;, "  # the first wins a tie, since a comma may mark decimals
SAMPLE_ROW_COUNT = 200
SAMPLE_CHARACTER_COUNT = 1 << 16
MAX_CELL_LENGTH = 2**31 - 1  # a cell may hold a whole sequence


@dataclass(frozen=True)
class Sheet:
    """A table whose header is not yet located. It is a text file unless it has a `worksheet` or a `frame`."""

    file: Path
    head: str = ""  # the first whole lines of a text file
    delimiter: str = ""
    has_quotes: bool = True
    worksheet: Worksheet | None = None
    frame: Frame | None = None

    @classmethod
    def from_head(cls, file: Path, head: str) -> Sheet:
        """Describe a text file from its first characters, whose last line may be incomplete."""
        if len(head) >= SAMPLE_CHARACTER_COUNT // 4:
            head = head.rpartition("\n")[0] or head
        return cls(file, head, detect_delimiter(head))

    @property
    def single_title(self) -> str:
        """The title of a sheet with a single column of symbols or sequences, or else an empty string."""
        return find_single_title(self.head)

    def sample_rows(self) -> list[Row]:
        """Return the first non-empty rows, from which the header and the layout are inferred."""
        if self.worksheet:
            return _sample_rows(self.worksheet.rows)
        return split_sample(self.head, self.delimiter, self.has_quotes)


def open_sheets(file: Path | Source) -> list[Sheet]:
    """Open the sheets of a workbook that have content. Any other table has one sheet."""
    if isinstance(file, Frame):
        return [Sheet(Path(file.name), frame=file)]
    if isinstance(file, Source) or not file.is_file():
        raise InputError(f"{get_file_name(file)} is not a regular file, as a table must be")
    if is_workbook(file):
        return [Sheet(file, worksheet=worksheet) for worksheet in read_workbook(file)]
    with open_text(file) as stream:
        lines = stream.readlines(SAMPLE_CHARACTER_COUNT)
        lines += itertools.islice(stream, 2)  # so that long lines still give a row below the header
    head = "".join(lines)
    return [Sheet(file, head, detect_delimiter(head))]


def preview_sheets(file: Path, head: str) -> list[Sheet]:
    """Open the sheets of a file whose format is being recognised."""
    return open_sheets(file) if is_workbook(file) else [Sheet.from_head(file, head)]


def split_sample(head: str, delimiter: str, has_quotes: bool = True) -> list[Row]:
    """Split the first lines of a file into cells, without validating them."""
    csv.field_size_limit(MAX_CELL_LENGTH)
    quoting: Final = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(head, None), delimiter=delimiter, skipinitialspace=True, quoting=quoting)
    first_line_numbers = (reader.line_num + 1 for _ in itertools.count())
    return _sample_rows(zip(first_line_numbers, reader, strict=False))


def detect_delimiter(head: str) -> str:
    """Choose the delimiter that gives the most rows the same width. A space is the last resort."""

    def compute_agreement(delimiter: str) -> float:
        width_counts = Counter(len(cells) for _, cells in split_sample(head, delimiter))
        row_count = max((count for width, count in width_counts.items() if width > 1), default=0)
        fraction = row_count / (width_counts.total() or 1)
        return min(fraction, 0.5) if delimiter == " " else fraction

    return max(DELIMITERS, key=compute_agreement)


def _sample_rows(rows: Iterable[Row]) -> list[Row]:
    stripped_rows = ((line_number, [cell.strip() for cell in cells]) for line_number, cells in rows)
    return list(itertools.islice((row for row in stripped_rows if any(row[1])), SAMPLE_ROW_COUNT))
