"""Rows and columns that would change the sequences if they were read as data, or ignored."""

from pathlib import Path

import pytest

from formats import (
    GENERIC_SEQ,
    extract_hinted_readers,
    read_error,
    read_sequences,
    read_strings,
    write_workbook,
)

pytestmark = pytest.mark.usefixtures("gramdsl")

EVENT_ROWS = "1,0.5,a\n1,1.5,b\n2,8.5,b\n2,9.5,c\n"
RAVEN_TEMPLATE = (
    "Selection,Begin Time (s),End Time (s),{},Annotation\n1,1,2,p,a\n2,5,6,p,b\n3,3,4,q,c\n4,7,8,q,d\n"
)


@pytest.mark.parametrize(
    ("text", "reader", "expected"),
    [
        (f"song,onset,note\n{EVENT_ROWS}Total,,4\n", "", ":6: this looks like the total"),
        ("note,song\na,1\nb,1\nc,2\nSUM,2\n", "", ":5: this looks like the total"),
        ("song,note\n1,a\n1,b\n1 Total,2\n2,c\n2,a\n", "", ":4: this looks like the total"),
        ("string,count\nGrand total,3\nab,2\nb,1\n", "", ":2: this looks like the total"),
        ("id,t1,t2,t3\np,a,b,a\nq,b,b,a\ntotal,2,2,2\n", "", ":4: this looks like the total"),
        (f"{GENERIC_SEQ}\na,1,2,w,x,0,0\nb,3,4,w,x,0,0\nTotal,4,6,2,2,0,0\n", "", "the total"),
        ("mass,speed\n1,2\n2,4\nTotal,6\n", "rows", "the total"),
        (f"song,onset,note\nno.,sec,type\n{EVENT_ROWS}", "", "a row of units"),
        ("mass,speed\n(kg),(m/s)\n1,2\n2,4\n", "rows", "a row of units"),
        ("```\ninput,output\nab,ba\ncd,dc\n```\n", "rows", "Markdown"),
        ("| input | output |\n|---|---|\n| ab | ba |\n", "rows", "Markdown"),
        ("song;onset;note\n1;870;a\n1;940;b\n1;1.020;c\n", 'table(order: "onset")', ":4: the point"),
        ("song,t,note\n1,2.5,a\n1,1.5,b\n2,4.5,c\n", "", "`t` goes back"),
        ("bout,act,edge\n1,dig,start\n1,dig,stop\n", 'table(label: "act", by: "bout")', "a STOP row"),
    ],
)
def test_a_table_that_would_be_misread_is_rejected(text, reader, expected):
    assert expected in read_error(text, reader)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sentence,word\n1,go\n2,in\n2,total\n", [["go"], ["in", "total"]]),
        ("sentence,word\n1,Total\n1,war\n2,Total\n2,sum\n", [["Total", "war"], ["Total", "sum"]]),
        ("song,note\n1,i\n1,2\n2,3\n2,2\n", [["i", "2"], ["3", "2"]]),
        ("sentence,count\nin total,3\nthe sum,2\n", [["in", "total"], ["the", "sum"]]),
        ("1 Dogs dog N\n2 ran run V\n\n1 Cats cat N\n2 sing sing V\n", [["N", "V"], ["N", "V"]]),
    ],
)
def test_similar_data_is_read(text, expected):
    assert read_sequences(text) == expected


@pytest.mark.parametrize(
    ("text", "reader", "expected"),
    [
        (RAVEN_TEMPLATE.format("Frog"), 'raven(label: "Annotation")', [["ab", "cd"], ["acbd"]]),
        (RAVEN_TEMPLATE.format("Begin Date"), "", [["ab", "cd"], ["acbd"]]),
        ("sequence,count\nab,2\n*ba,1\n", "", [["ab", "*ba"]]),
        (
            "V1,V2,V3\n" + "".join(f"{name},a,b\n" for name in "pqrst"),
            "",
            [["ab"] * 5, ["pab", "qab", "rab", "sab", "tab"]],
        ),
    ],
)
def test_each_hinted_reader_gives_its_reading(text, reader, expected):
    hinted_readers = extract_hinted_readers(read_error(text, reader))
    assert [read_strings(text, hinted_reader) for hinted_reader in hinted_readers] == expected


@pytest.mark.parametrize("cells", [["abb", "aab", "ab"], ["sequence", "up", "down"]])
def test_a_sheet_with_one_column_of_sequences_is_not_dropped(cells):
    write_workbook(first=[["sequence", "count"], ["ab", 2], ["b", 1]], second=[[cell] for cell in cells])
    assert "several sheets" in read_error(None, file_name="data.xlsx")


def test_raven_recordings_are_distinguished_by_their_end_file():
    assert read_strings(RAVEN_TEMPLATE.format("End File")) == ["ab", "cd"]


@pytest.mark.parametrize(("last_start", "has_note"), [(4, False), (400, True)])
def test_long_silences_without_a_gap_are_reported(gramdsl, last_start, has_note):
    Path("data.txt").write_text("".join(f"{start}.0\t{start}.5\ta\n" for start in (1, 2, 3, last_start)))
    assert ("no `gap`" in gramdsl("data", "data.txt").out) == has_note


def test_score_reads_known_symbols_as_plain_lines(gramdsl):
    Path("train.txt").write_text("1 2 3\n5 4 3 2\n2 2\n")
    gramdsl("learn", "train.txt", "--family", "ngram", "--steps", 2, "--out", "run")
    # These resemble a PAutomaC file and a column of indices.
    for text in ("2 2\n1 2\n2 1 1\n", "1 2\n2 2\n3 1\n4 2\n5 1\n"):
        Path("test.txt").write_text(text)
        lines = gramdsl("score", "run", "test.txt").out.splitlines()
        assert [line.partition("\t")[2] for line in lines] == text.splitlines()

    Path("test.txt").write_text("1,,3\n1,2,3\n")
    assert "cell 2 is empty" in gramdsl("score", "run", "test.txt").err
