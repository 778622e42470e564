"""Reading spreadsheets."""

import datetime
import io
from pathlib import Path

import pytest
import python_calamine
import xlsxwriter

from formats import BORIS, EVENTS, SONGS, extract_hinted_readers, read_error, read_sequences, write_workbook
from gramdsl_std.readers.workbooks import _compact_cells

pytestmark = pytest.mark.usefixtures("gramdsl")

FILE_NAME = "data.xlsx"
TABLE = [["bout", "call"], [1, "a"], [1, "b"], [2, "c"]]


@pytest.mark.parametrize("offset_seconds", [0, 86_399])
def test_times_and_durations_are_seconds(offset_seconds):
    rows = [
        [bout, datetime.timedelta(seconds=offset_seconds + int(start)), label]
        for bout, start, _, label in EVENTS
    ]
    write_workbook(
        calls=[["Second morning"], [], ["Bout", "Time", "Call"], *rows], empty=[], notes=[["Windy"]]
    )
    assert read_sequences(None, "", FILE_NAME) == SONGS
    assert read_sequences(None, "table(by: [], gap: 2)", FILE_NAME) == SONGS


def test_the_sheet_option_selects_a_sheet():
    write_workbook(rows=SONGS * 3, numbers=[["bout", "call"], [1, 7], [1, 11.4], [2, ""]])
    assert "several sheets: rows, numbers" in read_error(None, "", FILE_NAME)
    assert read_sequences(None, 'table(sheet: "rows")', FILE_NAME) == SONGS * 3
    assert "data.xlsx:5: this event has no label" in read_error(None, 'table(sheet: "numbers")', FILE_NAME)
    assert read_sequences(None, 'table(sheet: "numbers", blank: "")', FILE_NAME) == [["7", "11.4"]]


def test_a_sheet_that_continues_another_is_not_dropped():
    write_workbook(spring=TABLE, summer=[[3, "x"], [3, "y"]])
    (reader,) = extract_hinted_readers(read_error(None, "", FILE_NAME))
    assert read_sequences(None, reader, FILE_NAME) == [["a", "b"], ["c"]]


def test_a_hidden_sheet_is_read_only_by_name():
    write_workbook(hidden=["old"], old=TABLE, current=[["ab"], ["aabb"]])
    error = read_error(None, "", FILE_NAME)
    assert "old (hidden)" in error
    assert extract_hinted_readers(error) == ['table(sheet: "current")']
    assert read_sequences(None, 'table(sheet: "old")', FILE_NAME) == [["a", "b"], ["c"]]


@pytest.mark.parametrize("rows", [TABLE, [["a", "b"], ["b", "b"], ["a", "a"], ["b", "a"]]])
def test_an_error_value_is_rejected_only_in_a_column_that_is_read(rows):
    for column_index in 1, 2:
        with xlsxwriter.Workbook(FILE_NAME) as workbook:
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
            if rows is TABLE:
                sheet.write(0, 2, "notes")
            sheet.write_formula(2, column_index, "=1/0", None, "#DIV/0!")
        if rows is TABLE and column_index == 2:
            assert read_sequences(None, "", FILE_NAME) == [["a", "b"], ["c"]]
        else:
            assert "data.xlsx:3: a cell of sheet `Sheet1` holds the error #DIV/0!" in read_error(
                None, "", FILE_NAME
            )


def test_a_distant_cell_is_located_without_allocating_the_area_before_it():
    with xlsxwriter.Workbook(FILE_NAME) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate(TABLE):
            sheet.write_row(row_index, 0, row)
        sheet.write(1_048_575, 16_383, "x")
    assert read_sequences(None, "", FILE_NAME) == [["a", "b"], ["c"]]
    content, line_numbers = _compact_cells(Path(FILE_NAME).read_bytes())
    workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheet = workbook.get_sheet_by_index(0, load_merged_cells=False)
    assert (sheet.height, sheet.width, line_numbers[sheet.height]) == (6, 4, 1_048_576)


def test_an_export_is_recognised_in_a_workbook():
    write_workbook(events=[BORIS.split(","), ["o", "s", "a", "START", 1], ["o", "s", "a", "STOP", 2]])
    assert read_sequences(None, "", FILE_NAME) == [["a"]]


def test_a_file_that_is_not_a_workbook_is_rejected():
    assert "cannot read data.xlsx as a spreadsheet" in read_error("a,b", "", FILE_NAME)
