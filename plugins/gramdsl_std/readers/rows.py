"""Tables of inputs and outputs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.api import InputError, Reader, Source, option
from gramdsl.data.columns import Labels, is_number
from gramdsl.data.frames import Frame
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.data.table_writing import COUNT_TITLE
from gramdsl.errors import format_list
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.events import declare_sheet_option
from gramdsl_std.readers.headers import Header, find_header, measure_width, read_header
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.loading import load_columns, select_sheet
from gramdsl_std.readers.sheets import Sheet, detect_delimiter, split_sample
from gramdsl_std.readers.text import iterate_lines
from gramdsl_std.readers.workbooks import Worksheet

ROW_ID_TITLE = re.compile(r"(.*[ _.-])?id|#|(trial|row)([ _.-]?(id|no|nr|num|number))?", re.IGNORECASE)
OUTPUT_TITLE = re.compile(
    r"\b(y|out|outputs?|results?|targets?|responses?|answer|label|class|category|outcome|after|form|inflected"
    r"|plural|past|participle|surface|sr)\b"
)

INPUT_TITLE = re.compile(r"\b(x|inputs?|source|before|singular|present|verb|noun|stem|lemma|underlying|ur)\b")


@dataclass(frozen=True)
class RowsReader(Reader):
    """A table with a header, and an example a row, for programs that have inputs."""

    name = "rows"

    inputs: tuple[str, ...] | None = option(
        None, help="the columns that a program may read; `auto` is all the others"
    )
    output: str | None = option(None, help="the column to explain; `auto` is the last")
    count: str | None = option(None, help="the column that says how often each row was seen")
    sheet: str | None = declare_sheet_option()
    strict: bool = option(True, help="whether a column that is named here must be in the table")
    header: bool = option(
        True, help="whether the first row has the column titles; otherwise it is an example"
    )

    @override
    def like(self, data: InputData) -> Reader:
        """Return a reader for tables to predict for, which have no outputs or counts."""
        return replace(self, strict=False)

    @override
    def read(self, file: Path | Source) -> RowTable:
        sheet = self._open_sheet(file)
        if (self.count or not self.header) and _has_count_header(sheet):  # its own header applies
            return replace(self, count=None, header=True).read(file)
        header = self._read_header(sheet)
        titles = list(filter(None, header.titles))
        has_count_title = titles[:1] == [COUNT_TITLE]
        inputs = self._resolve_titles(self.inputs or (), header)
        output = self._resolve_titles([self.output], header)
        count = self._resolve_titles([self.count], header) or titles[: int(has_count_title)]
        if not self.output and not (self.inputs and len(titles) == len(inputs + count)):
            output = [title for title in titles if title not in inputs + count][-1:]
        columns = [*(inputs or [title for title in titles if title not in output + count]), *output]
        if not columns or len(set(columns + count)) < len(columns + count):
            message = f"{header.location}: each column can be used once, and one must be"
            raise InputError(message, hint=f"it has {header.format_titles()}")

        loaded = load_columns(header, titles)
        row_ids = []
        if self.strict and not inputs and not has_count_title:
            row_ids = [title for title in columns[:-1] if _is_row_id(title, loaded.get_labels(title))]
        columns = [title for title in columns if title not in row_ids]
        labels = [loaded.get_labels(title) for title in columns]
        counts = loaded.require_counts(count[0]) if count else None
        table = RowTable.from_columns(
            columns, [column.texts for column in labels], [column.codes for column in labels], counts
        )
        line_numbers = loaded.locate.line_numbers
        file_name = f"{header.sheet.file}, row" if header.sheet.frame else str(header.sheet.file)
        reading = f"an example a row, with the columns {format_list(map(quote, columns))}"
        if row_ids:
            reading += f", and not {format_list(map(quote, row_ids))}, which numbers them"
        return replace(
            table,
            traits={title: loaded.get_labels(title).decode_cells() for title in titles},
            file_names=np.broadcast_to(np.array(file_name, object), len(line_numbers)),
            line_numbers=line_numbers,
            reading=reading,
        )

    def _open_sheet(self, file: Path | Source) -> Sheet:
        """Open `file` as a sheet. It may be the rows that are written in a spec."""
        if isinstance(file, Source) and not isinstance(file, Frame):  # the rows are written in the spec
            delimiter = detect_delimiter(file.text)
            rows = [
                (line_number, cells)
                for line_number, line in enumerate(file.text.splitlines(), 1)
                for _, cells in split_sample(line, delimiter)
            ]
            return Sheet(Path(file.name), worksheet=Worksheet(file.name, rows=rows))
        sheet = select_sheet(file, self, self.sheet)
        if _has_count_header(sheet):
            return replace(sheet, delimiter=",")  # its cells may hold other delimiters
        if sheet.delimiter == " " and any(len(cells) == 1 for _, cells in sheet.sample_rows()[:2]):
            return replace(sheet, delimiter="\t")  # there is one column, whose cells may hold spaces
        return sheet

    def _read_header(self, sheet: Sheet) -> Header:
        """Find the header of `sheet`, and reject a first row that may be an example."""
        named_titles = list(filter(None, [*(self.inputs or ()), self.output, self.count]))
        if sheet.frame or (self.header and self.strict and named_titles):
            return read_header(sheet, named_titles if self.strict else ())
        rows = sheet.sample_rows()
        if not rows:
            raise InputError(f"{sheet.file} is empty", hint="add a row of titles")
        if not self.header:
            titles = [f"column {column_number}" for column_number in range(1, measure_width(rows[0][1]) + 1)]
            return Header(sheet, rows[0][0] - 1, titles, [], [cells for _, cells in rows])
        header = find_header(sheet, is_first_row=True)
        assert header is not None
        if header.titles[0] == COUNT_TITLE:
            return header
        as_example = replace(self, header=False), "reads this row as an example"
        if any(is_number(title) or _is_numeric_value(title) for title in header.titles):
            hint = suggest_readers(as_example, footer="Or add a row of titles.")
            raise InputError(f"{header.location}: this table has no header", hint=hint)
        if self.strict and not _has_title_evidence(header):
            as_header = replace(self, output=list(filter(None, header.titles))[-1]), "reads it as the header"
            raise InputError(
                f"{header.location}: this row may be an example rather than the header",
                hint=suggest_readers(as_example, as_header, footer="If it is a caption, remove it."),
            )
        return header

    def _resolve_titles(self, names: Iterable[str | None], header: Header) -> list[str]:
        """Return the title in `header` that matches each of `names`."""
        present_names = [name for name in names if name and (self.strict or header.has_titles(name))]
        return [header.titles[header.get_index(name)] for name in present_names]


def _has_count_header(sheet: Sheet) -> bool:
    """Check for a CSV file that gramdsl wrote with a column of counts."""
    return bool(sheet.delimiter) and next(iterate_lines(sheet.file), "").startswith(f"{COUNT_TITLE},")


def _is_numeric_value(cell: str) -> bool:
    """Check for a number or a list of numbers."""
    return bool(re.fullmatch(r"[-+.,;\s\[\](){}]*[0-9][-+.,;\s\[\](){}0-9]*|\[ *\]|ε", cell))


def _has_title_evidence(header: Header) -> bool:
    """Check that more of the titles differ in kind from their columns than recur in them."""
    titles = list(filter(None, header.titles))
    columns = {title: header.sample_column(title) for title in titles}
    if not any(columns.values()):
        return True
    recurring_count = sum(title in cells for title, cells in columns.items())
    contrast_count = 0
    for title, cells in columns.items():
        if title in cells:
            continue
        is_numeric = 2 * sum(is_number(cell) or _is_numeric_value(cell) for cell in cells) > len(cells)
        new_characters = set(title) - set("".join(cells))
        has_other_alphabet = len(cells) >= 10 and 2 * len(new_characters) > len(set(title))
        is_output_title = title == titles[-1] and OUTPUT_TITLE.search(title.casefold().replace("_", " "))
        if is_numeric or header.is_categorical(title) or has_other_alphabet or is_output_title:
            contrast_count += 1
    words = [title.casefold().replace("_", " ") for title in titles]
    if any(map(INPUT_TITLE.search, words)) and any(map(OUTPUT_TITLE.search, words)):
        contrast_count += 1
    is_capitalized = all(title[0].isupper() for title in titles) and len(header.sample) > 2
    if is_capitalized and not any(cell[0].isupper() for cells in columns.values() for cell in cells):
        return True
    return contrast_count > recurring_count


def _is_row_id(title: str, column: Labels) -> bool:
    """Check for a column that identifies each row, which could only help a program to memorise."""
    return bool(ROW_ID_TITLE.fullmatch(title)) and len(np.unique(column.codes)) == len(column) > 1
