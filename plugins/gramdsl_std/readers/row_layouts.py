"""Tables that have one sequence in each row: in one cell, or with a symbol in each column."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gramdsl.api import Dataset, InputError, Source
from gramdsl.data.arrays import compute_offsets, factorize_values
from gramdsl.data.checks import MIN_ROWS_FOR_TREND, STARRED_MESSAGE, find_starred_text
from gramdsl.data.columns import Labels, find_first
from gramdsl.data.plain import Lines
from gramdsl.data.preparation import format_call
from gramdsl.data.split_detection import AmbiguousTextError, detect_split
from gramdsl.data.splitting import split_texts
from gramdsl.data.writing import format_line
from gramdsl.errors import suggest_name
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.headers import MISSING_VALUES, Header
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.judgements import JUDGEMENT_TITLE, are_consecutive, check_unused_column
from gramdsl_std.readers.layouts import UnusedColumns
from gramdsl_std.readers.loading import LoadedColumns, load_columns, reject_error_cells
from gramdsl_std.readers.names import infer_role
from gramdsl_std.readers.workbooks import Worksheet

if TYPE_CHECKING:
    from gramdsl_std.readers.table import Table

MISSING_STATES = *MISSING_VALUES, "*", "%"  # TraMineR writes `*` for a missing state and `%` for padding


def load_selected_rows(
    table: Table, header: Header, text_titles: Collection[str], numeric_titles: Collection[str] = ()
) -> LoadedColumns:
    """Load columns, and keep the rows that the options `where` and `equals` select."""
    if table.where is None or table.equals is None:
        return load_columns(header, text_titles, numeric_titles)
    loaded = load_columns(header, [*text_titles, table.where], numeric_titles)
    column = loaded.get_labels(table.where)
    if table.equals not in column.texts:
        message = f"{header.location}: no row has {quote(table.equals)} in `{table.where}`"
        raise InputError(message, hint=suggest_name(table.equals, column.texts))
    return loaded.select_rows(column.match_texts(table.equals))


def read_cells(requested: Table, table: Table, header: Header) -> Dataset:
    """Read a sequence from each cell of `table.sequence`, which was inferred from the options `requested`."""
    title = table.sequence or ""
    unused = UnusedColumns(table, header)
    other_titles = []
    if table.by is None:
        discrete_titles = unused.select_discrete("source", "label", None)
        other_titles = [
            other for other in unused.titles if other in discrete_titles or JUDGEMENT_TITLE.search(other)
        ]
    count_titles = [table.count] if table.count else []
    loaded = load_selected_rows(table, header, [title, *(table.by or ()), *other_titles, *count_titles])
    if table.by is None:
        for other_title in other_titles:
            check_unused_column(table, loaded, other_title, is_layout_inferred=not requested.sequence)
        roles = ("source",) if requested.sequence else ("source", None)
        table = replace(table, by=tuple(other for other in other_titles if infer_role(other) in roles))

    cells = loaded.require_labels(title)
    used_codes, rows = factorize_values(cells.codes)
    texts = [cells.texts[code] for code in used_codes]
    if header.sheet.frame and all(text.startswith("[") and text.endswith("]") for text in texts):
        raise InputError(
            f"{header.location}: the `{title}` has lists, and a table's cells are text",
            hint=f"pass that column alone, as frame[{quote(title)}]; or join each list with spaces",
        )
    try:
        split = table.split or detect_split(texts, rows)
    except AmbiguousTextError as error:
        location = loaded.locate(int(np.argmax(rows == error.text_index)))
        raise InputError(f"{location}: {error.message}", hint=error.hint) from None
    counts = loaded.require_counts(table.count) if table.count else None
    data = Dataset.packed(*split_texts(texts, split), rows, counts)
    if requested.by is None and (text_index := find_starred_text(texts, data)) is not None:
        raise InputError(
            f"{loaded.locate(int(np.argmax(rows == text_index)))}: {STARRED_MESSAGE}",
            hint=suggest_readers((table, "reads `*` as text"), footer="Or remove the starred rows."),
        )
    return _attach_metadata(replace(data, split=split), replace(table, split=split), loaded)


def read_wide(table: Table, header: Header) -> Dataset:
    """Read TraMineR's layout: a symbol in each column from `table.first` to `table.last`."""
    first_index, last_index = header.get_index(table.first or ""), header.get_index(table.last or "")
    titles = _sort_series(header.titles[first_index : last_index + 1])
    if not titles:
        raise InputError(f"{header.location}: `{table.last}` precedes `{table.first}`", hint="swap them")
    unused = UnusedColumns(table, header)
    covariates = [title for title in unused.titles if title not in titles]
    count_titles = [table.count] if table.count else []
    loaded = load_selected_rows(table, header, [*titles, *(table.by or covariates), *count_titles])
    if table.by is None:
        for title in filter(JUDGEMENT_TITLE.search, covariates):
            check_unused_column(table, loaded, title, is_layout_inferred=False)
        if not covariates:
            _reject_identifier_column(table, loaded, titles)
        table = replace(table, by=tuple(covariates))

    cells = stack_columns([loaded.get_labels(title) for title in titles])
    is_present = ~cells.match_texts(*MISSING_STATES).reshape(-1, len(titles))
    is_inside = np.logical_or.accumulate(is_present[:, ::-1], axis=1)[:, ::-1]  # trailing padding is dropped
    is_inside[:, 0] = True
    if table.blank is None and (cell_index := find_first(is_inside & ~is_present)) is not None:
        row_index, column_index = divmod(cell_index, len(titles))
        raise InputError(
            f"{loaded.locate(row_index)}: the `{titles[column_index]}` is missing",
            hint=suggest_readers(
                (replace(table, blank="*"), "gives missing states the symbol *"),
                (replace(table, blank=""), "leaves them out, which joins their neighbours"),
            ),
        )
    is_selected = is_inside if table.blank else is_present
    cells = cells.replace_texts(
        (table.blank or "") if text in MISSING_STATES else text for text in cells.texts
    )
    counts = loaded.require_counts(table.count) if table.count else None
    starts = compute_offsets(is_selected.sum(axis=1))
    data = Dataset.packed(cells.texts, cells.codes[is_selected.ravel()], starts, row_counts=counts)
    return _attach_metadata(data, table, loaded)


def _reject_identifier_column(table: Table, loaded: LoadedColumns, titles: list[str]) -> None:
    """Reject a first column of states whose values are all distinct and in no other of `titles`."""
    first_column, *other_columns = map(loaded.get_labels, titles)
    values = set(first_column.list_used_texts())
    if not other_columns or not len(values) == len(first_column) >= MIN_ROWS_FOR_TREND:
        return
    if all(values.isdisjoint(column.texts) for column in other_columns):
        raise InputError(
            f"{loaded.header.location}: `{titles[0]}` differs in every row, like an identifier",
            hint=suggest_readers(
                (replace(table, first=titles[1], by=(titles[0],)), "it is an identifier"),
                (replace(table, by=()), "it is the first symbol"),
            ),
        )


def _sort_series(titles: list[str]) -> list[str]:
    """Put titles such as `t1, t10, t2` in numeric order. Two-digit years, which may wrap, stay in place."""
    matches = [match for title in titles if (match := re.fullmatch(r"(\D*)([0-9]{1,9})(\D*)", title))]
    if len(matches) < len(titles) or len({match.group(1, 3) for match in matches}) > 1:
        return titles
    if all(len(match[2]) == 2 for match in matches) and not are_consecutive([match[2] for match in matches]):
        return titles
    return [match[0] for match in sorted(matches, key=lambda match: int(match[2]))]


def stack_columns(columns: list[Labels]) -> Labels:
    """Combine `columns` into one that lists their cells row by row."""
    offsets = compute_offsets(np.array([len(column.texts) for column in columns])).tolist()
    codes = np.column_stack([column.codes + offset for column, offset in zip(columns, offsets, strict=False)])
    texts = [text for column in columns for text in column.texts]
    return Labels(texts, codes.ravel()).replace_texts(texts)


def _attach_metadata(data: Dataset, table: Table, loaded: LoadedColumns) -> Dataset:
    traits = {title: loaded.get_labels(title).decode_cells() for title in table.by or ()}
    reading = f"a sequence a row, as {format_call(table)}"
    return replace(
        data, reading=reading, traits=traits, reader=table, line_numbers=loaded.locate.line_numbers
    )


def read_headerless(table: Table, file: Path, worksheet: Worksheet) -> Dataset:
    """Read a sheet that has no header as the plain file that it would be saved as."""
    reject_error_cells(file, worksheet)
    margin = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in worksheet.rows), default=0)
    has_columns = any(len(cells) > margin + 1 for _, cells in worksheet.rows)
    pieces, previous_line_number = [], 1
    for line_number, cells in worksheet.rows:
        symbols = Labels.from_texts(cells[margin:]).decode_cells().tolist()
        if "" in symbols:
            message = f"{file}:{line_number}: this row has an empty cell before its last symbol"
            raise InputError(message, hint="fill in the cell, or delete it and shift the rest left")
        line = format_line(symbols, "tab") if has_columns else symbols[0]
        pieces.append("\n" * (line_number - previous_line_number) + line)
        previous_line_number = line_number
    data = Lines("tab" if has_columns else table.split).read(Source(str(file), "".join(pieces)))
    reader = replace(table, split=None if has_columns else table.split or data.split)
    return replace(data, reading=f"a sheet with no header, as {data.reading}", reader=reader)
