"""The reader of tables that have a header: CSV, TSV, workbooks and data frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

from gramdsl.api import Dataset, InputError, Source, option
from gramdsl.data.columns import fold_title
from gramdsl.data.splitting import Split
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.events import (
    declare_blank_option,
    declare_gap_option,
    declare_sheet_option,
    declare_silence_option,
)
from gramdsl_std.readers.headers import has_header, read_header
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.layouts import infer_layout
from gramdsl_std.readers.loading import select_sheet
from gramdsl_std.readers.long_layout import read_events
from gramdsl_std.readers.quoting import QuotingError
from gramdsl_std.readers.row_layouts import read_cells, read_headerless, read_wide
from gramdsl_std.readers.segmentation import EventReader
from gramdsl_std.readers.sheets import Sheet
from gramdsl_std.readers.workbooks import is_workbook


@dataclass(frozen=True)
class Table(EventReader):
    """A CSV, TSV or spreadsheet table with a header, and an event or a whole sequence a row."""

    name = "table"

    label: str | None = option(None, help="the column of symbols")
    by: tuple[str, ...] | None = option(None, help="rows that agree in these columns are one sequence")
    order: str | None = option(None, help='the column that orders the events; "" keeps the order of the file')
    start: str | None = option(None, help="the column of start times, for `gap`")
    end: str | None = option(None, help='the column of end times; with "", gaps are between starts')
    gap: float | None = declare_gap_option()
    blank: str | None = declare_blank_option()
    sequence: str | None = option(None, help="instead of `label`, a column with a sequence in each cell")
    split: Split | None = option(None, help="what separates the symbols of a `sequence`")
    count: str | None = option(None, help="the column with the count of each row's sequence")
    sheet: str | None = declare_sheet_option()
    silence: tuple[str, ...] | None = declare_silence_option()
    first: str | None = option(None, help="instead of `label`, the first of the columns with a symbol each")
    last: str | None = option(None, help="the last of the columns with a symbol each")
    where: str | None = option(None, help="a column that selects the rows to read")
    equals: str | None = option(None, help="the value of `where` in the rows to read")
    quotes: bool = option(True, help="whether quote marks enclose cells; otherwise they are text")

    def __post_init__(self) -> None:
        has_event_options = self.label or self.order or self.start or self.gap is not None
        if sum(map(bool, [has_event_options, self.sequence, self.first or self.last])) > 1:
            raise ValueError(
                "`sequence`, or `first` and `last`, are for a whole sequence a row, "
                "so there is no `label`, `order` or `gap`"
            )
        if self.label and self.count:
            raise ValueError("`count` goes with `sequence`, not with `label`")
        if (self.start or self.end) and self.gap is None:
            raise ValueError("`start` and `end` are for `gap`; to sort by time, give `order`")
        if (self.where is None) != (self.equals is None):
            raise ValueError("`where` and `equals` must be given together")

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        if is_workbook(file):
            return 1
        sheet = Sheet.from_head(file, head)
        return int(has_header(sheet) or bool(sheet.single_title))

    @override
    def read_each(self, files: Sequence[Path | Source]) -> list[Dataset]:
        parts = [self.read(file) for file in files]
        if not self.split and len({part.split for part in parts}) > 1:  # single words are not characters
            return replace(self, split="tokens").read_each(files)
        return parts

    def list_titles(self) -> list[str]:
        """List the columns that the options name."""
        titles = self.label, self.sequence, self.count, self.order, self.start, self.end, self.first
        return list(filter(None, [*titles, self.last, self.where, *(self.by or ())]))

    @override
    def read(self, file: Path | Source) -> Dataset:
        sheet = replace(select_sheet(file, self, self.sheet), has_quotes=self.quotes)
        if not has_header(sheet):
            if sheet.worksheet and not self.list_titles() and self.gap is None:
                return read_headerless(self, sheet.file, sheet.worksheet)
            if sheet.single_title:
                sheet = self._handle_single_title(sheet)
        header = read_header(sheet, self.list_titles())
        table = infer_layout(self, header)
        try:
            if table.sequence:
                return read_cells(self, table, header)
            return read_wide(table, header) if table.first else read_events(self, table, header)
        except QuotingError as error:
            alternative = replace(self, quotes=False), "reads every quote mark as text"
            hint = suggest_readers(alternative, footer=f"If other cells are quoted, {error.hint}")
            raise InputError(error.message, hint=hint) from None

    def _handle_single_title(self, sheet: Sheet) -> Sheet:
        """Return `sheet` for reading its single titled column, or raise if no option names a column."""
        title = sheet.single_title
        if not self.list_titles():
            raise InputError(
                f"{sheet.file}: its first line, {quote(title)}, looks like a title or a header",
                hint=suggest_readers(
                    (Table(sequence=title), "each row is a sequence"),
                    (Table(label=title, by=()), "each row is a symbol of one sequence"),
                ),
            )
        is_single_column = list(map(fold_title, self.list_titles())) == [fold_title(title)]
        return replace(sheet, delimiter="\t") if is_single_column else sheet  # its cells may hold commas
