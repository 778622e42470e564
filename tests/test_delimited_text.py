"""Parsing delimited text: quotes, ragged rows, and the same result at every size."""

import csv
import io
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from formats import SONGS, format_events, read_error, read_sequences, read_strings

pytestmark = pytest.mark.usefixtures("gramdsl")

READER = 'table(label: "call", by: "bout")'
LABELS = ["0", "NA", "007", "7", "AGR(S)-DW", "I11.4", "<C-v>", '"', "=1+1", 'a"b', "x,y;z", "a b", '""']


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(
        st.tuples(st.sampled_from(LABELS), st.sampled_from(["", "x\ny", '"\n\nz', "a,b"])), min_size=1
    ),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_reads_back(rows, delimiter, quoting):
    writer = csv.writer(stream := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([["bout", "call", "notes"], *([1, *row] for row in rows)])
    assert read_sequences(stream.getvalue(), READER) == [[label for label, _ in rows]]


@pytest.mark.parametrize(
    "text",
    [
        "bout,call\n1,a\n1,b\nbout,call\n2,c\n",
        "bout,call,notes\n1,a,loud\n1,b\n2,c,,\n",
        "bout,call,notes\n1,a\n1,b\n2,c\n",
        'bout, call, notes\n1, "a" , 5" away\n1, b, "loud, near"\n2,c,\n',
        "bout,call\r1,a\r1,b\r2,c\r",
    ],
)
def test_irregular_rows_are_read(text):
    assert read_strings(text, READER) == ["ab", "c"]


@pytest.mark.parametrize("row_count", [1, 120_000])
@pytest.mark.parametrize(
    ("last_rows", "message"),
    [
        (b"b,soon,\n", 'the `start` is "soon"'),
        (b",2,\n", "this event has no label"),
        (b"b,2,x,y\n", "this row has 4 cells"),
        (b'b,2,"x\nc,3,\nd,4,"y" z\n', "a quoted cell does not end"),
        (b'b,2,"\nc,3,"\n', "a quoted cell runs over several rows"),
        (b'"b\nc",2,\n', "this cell of `call` runs over several lines"),
        (b"b,2,\xe9\n", "this is not UTF-8"),
    ],
)
def test_an_error_is_located_at_every_size(row_count, last_rows, message):
    content = b'call,start,notes\n\na,1,"x\ny"\n' + b"a,1.5,note\n" * row_count + last_rows
    assert f"data.txt:{row_count + 5}: {message}" in read_error(content, "table(gap: 1)")


def test_ragged_rows_keep_their_order_across_blocks():
    templates = ["{},c{},x", "{},c{}", "{},c{},,,", "", " ", '{},"c{}","x\ny"']
    rows = random.Random(0).choices(templates, k=110_000)
    body = "\n".join(row.format(index // 50, index) for index, row in enumerate(rows))
    songs = read_sequences(f"Title\n\nbout,call,notes\n{body}", READER)
    assert [label for song in songs for label in song] == [
        f"c{index}" for index, row in enumerate(rows) if "c" in row
    ]


def test_a_cell_may_be_longer_than_a_block():
    sequence = "ab" * 1_200_000
    assert read_strings(f"id,sequence\nx,ab\ny,{sequence}\n", "table") == ["ab", sequence]


@pytest.mark.parametrize("zone", ["", "Z", "+02:00"])
def test_timestamps_are_seconds(zone):
    text = format_events("call,time", "{4},2024-01-31 12:00:{2:05.2f}" + zone)
    assert read_sequences(text, "table(gap: 0.75)") == SONGS
