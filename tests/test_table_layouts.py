"""How the `table` and `rows` readers infer a table's layout, and what they reject."""

import random
from pathlib import Path

import pandas as pd
import pytest

from formats import extract_hinted_readers, read_error, read_sequences, read_strings
from gramdsl import Data
from support import SHARED, needs_shared

pytestmark = pytest.mark.usefixtures("gramdsl")


@pytest.mark.parametrize(
    ("text", "reader", "expected"),
    [
        ("Bird ID,Bout,Syllable\nx,1,a\nx,1,b\ny,1,c\n", "", ["ab", "c"]),
        ("otter,bout,call\nx,1,a\nx,1,b\nx,2,c\ny,1,d\ny,1,e\n", "", ["ab", "c", "de"]),
        ('"","bout","call"\n"1",1,"a"\n"2",2,"b"\n', "", ["a", "b"]),
        ("otter,bout,call\nx,1,a\nx,1,b\ny,1,c\ny,2,d\n", "", ["ab", "c", "d"]),
        ("otter,bout,index,call\nx,1,1,a\nx,2,2,c\nx,2,1,b\ny,1,1,d\n", "", ["a", "bc", "d"]),
        ("id,bout,call\n1,1,a\n2,1,b\n3,2,c\n", "", ["ab", "c"]),
        ("song,row,call\n1,7,a\n1,8,b\n2,9,c\n", "", ["ab", "c"]),
        ("bout call\n1  a\n 1 b \n2 c\n", "", ["ab", "c"]),
        ("bout,call,f1,f2,f3\n1,a,1,2,3\n1,b,2,3,4\n2,c,3,4,5\n", "", ["ab", "c"]),
        ("song,position,label\n1,10,b\n2,1,c\n1,9,a\n", "", ["ab", "c"]),
        ("x,t,y\np,2,b\nq,1,c\np,1,a\n", 'table(label: "Y", by: "x", order: "t")', ["ab", "c"]),
        ("call,start,end\na,0,10\nb,1,2\nc,10.5,11\nd,0.5,4\ne,4,5\n", "table(gap: 1)", ["abc", "de"]),
        ("call,start,end\na,0.1,0.2\nb,0.9,1\nc,1.71,2\n", "table(gap: 0.7)", ["ab", "c"]),
        ("caller,call,time\nx,a,0\ny,c,0.5\nx,b,1\n", "table(gap: 1)", ["ab", "c"]),
        ("otter,call,time\nx,a,0\nx,b,0.5\ny,c,9\n", "table(gap: 1)", ["ab", "c"]),
        ("call,time\na,0:59.5\nb,0:01:00\nc,1:03\n", "table(gap: 1)", ["ab", "c"]),
        (
            "call,time\na,2024-01-31 23:59:59\nb,2024-02-01T00:00:00\nc,2024-02-02\n",
            "table(gap: 1)",
            ["ab", "c"],
        ),
        ("sequence\na b\nc\n", 'table(sequence: "sequence")', ["ab", "c"]),
        ("id,sequence\n1,a b\n2,c\n", "", ["ab", "c"]),
        ("subject,trial,item\np,1,XV\np,2,XVV\nq,1,VX\n", "", ["XV", "XVV", "VX"]),
        ("trial,stimulus\n1,up\n1,down\n2,left\n", "", ["updown", "left"]),
        ("string,grammatical\nab,1\nba,1\n", "", ["ab", "ba"]),
        ("id,w1,w10,w2\nx,a,c,b\n", "", ["abc"]),
        ("id,y98,y99,y00\nx,a,b,c\n", "", ["abc"]),
        ("row,bout,vocable\n1,1,a\n2,1,b\n3,2,c\n4,2,a\n", "", ["ab", "ca"]),
        ("song,vocable\ns1,a\ns1,b\ns2,c\ns2,a\n", "table", ["ab", "ca"]),
        ("otter,sequence\nx,a b\nx,b a\ny,a c\n", "", ["ab", "ba", "ac"]),
        ("case,2010,2011\nx,up,down\ny,up,up\n", "", ["updown", "upup"]),
        ("subject,bout,behavior,time,status\nx,1,a,1,calm\n", 'table(label: "behavior")', ["a"]),
        ("V1,V2,V3\na,b,c\na,b\n", "", ["abc", "ab"]),
        ("id,sex,1990,1991,1992\n1,f,1,2,2\n2,m,3,NA,NA\n", "", ["122", "3"]),
        ('"","Nov.93","Dec.93","Jan.94"\n"1","a","b","%"\n"2","b","b","a"\n', "", ["ab", "bba"]),
        ("id;t1;t2;t3\nx;s1;s2;\ny;s2;s2;s1\n", "", ["s1s2", "s2s2s1"]),
        ("who,spring,summer,age\nx,a,b,3\n", 'table(first: "spring", last: "summer")', ["ab"]),
    ],
)
def test_rows_become_sequences(text, reader, expected):
    assert read_strings(text, reader) == expected


@pytest.mark.parametrize(
    ("text", "reader", "message", "expected_by_hint"),
    [
        ("otter,call\nx,a\nx,b\ny,c\n", "table", "where one sequence ends", [["ab", "c"], ["abc"]]),
        ("who,what\nx,a\nx,b\ny,a\ny,b\n", "", "which column has the labels", [["ab", "ab"], ["abab"]]),
        ("perch,bout,call\nx,1,a\nx,2,b\ny,2,c\n", "", ":4: `perch` changes", [["a", "b", "c"], ["a", "bc"]]),
        (
            "tag_no,time,call\n7,0,a\n9,0.5,c\n7,1,b\n",
            "table(gap: 1)",
            ":3: `tag_no` changes",
            [["ab", "c"], ["acb"]],
        ),
        (
            "otter,time,call\nx,0.1,a\ny,0.2,c\nx,0.3,b\nx,9.5,a\n",
            "",
            "where one sequence ends",
            [["ab", "a", "c"], ["aba", "c"], ["acba"]],
        ),
        ("trial,note\n1,a\n2,b\n3,a\n4,c\n", "", "where one sequence ends", [["abac"]]),
        ("sequence\nab\naabb\n", "", "looks like a title", [["ab", "aabb"], ["abaabb"]]),
        ("word,freq\nab,3\nb,1\n", "", "not clear", [["ab", "b"], ["abb"]]),
        ("bout,call\n1,a\n2,b\n1,c\n", "", ":4: this row returns to an earlier bout", [["ac", "b"]]),
        ("bout,onset,call\n1,2.5,a\n1,1.5,b\n", "", ":3: `onset` goes back", [["ba"], ["ab"]]),
        ("bout,index,call\n1,1,a\n1,1,b\n", "", ":3: a sequence has this `index` twice", [["ab"]]),
        ("bout,call\n\n1,a\n1,\n", "", ":4: this event has no label", [["a?"], ["a"]]),
        ("call,n\na,1\n,2\n", 'table(label: "call", by: [])', ":3: this event has no", [["a?"], ["a"]]),
        (
            "time,call\n0,a\n2,c\n1,b\n3,d\n",
            "table(gap: 5)",
            ":4: `time` goes back",
            [["abcd"], ["ac", "bd"]],
        ),
        (
            "time,call\n0,a\n2,a\n4,a\n1,b\n3,b\n",
            "table(gap: 5)",
            ":5: `time` goes back",
            [["ababa"], ["aaa", "bb"]],
        ),
        (
            "start,end,call\n0,1,a\n1,9,_\n9,10,b\n",
            "table(gap: 2)",
            ":3: each event ends where the next starts",
            [["a", "b"], ["a_b"]],
        ),
        ("string,legal\nab,yes\nba,no\naab,yes\n", "table", "may judge", [["ab", "aab"]]),
        ("string,legal\nab,1\nab,1\nba,0\nba,0\n", "", "may judge", [["ab", "ab"]]),
        (
            "id,bout,call\n1,1,a\n2,1,b\n1,2,c\n2,2,a\n",
            "",
            "where one sequence ends",
            [["ab", "ca"], ["abca"]],
        ),
        ("id,a1,a2,a3,b1,b2,b3\nx,p,q,r,s,t,u\n", "", "which columns are the states", [["pqr"], ["stu"]]),
        ("kind,string\nlegal,ab\nfiller,b\nviolation,ba\n", "table", "may judge", [["ab"]]),
        (
            "string,urteil\nab,ja\nb,nein\nba,ja\n",
            "table",
            "may judge",
            [["ab", "ba"], ["b"], ["ab", "b", "ba"]],
        ),
        ("word,correct\nab,TRUE\nba,FALSE\naab,TRUE\n", "table", "may judge", [["ab", "aab"]]),
        ("shape,seen\nab,4\nba,9\naab,1\n", "", "may judge or count", [["ab", "ba", "aab"]] * 2),
        (
            "id,time,call\n1,0,a\n2,1,b\n1,9,c\n2,10,a\n",
            "table(gap: 2)",
            "one event",
            [["ab", "ca"], list("acba")],
        ),
        ("string,violation\nab,0\nba,1\naab,0\n", "", "may judge", [["ab", "aab"]]),
        ("string,label\nab,1\nba,0\naab,1\n", 'table(sequence: "string")', "may judge", [["ab", "aab"]]),
        ("condition,string\ngrammatical,ab\nungrammatical,ba\n", "", "may judge", [["ab"]]),
        ("string,tally\nab,5\nb,9\nba,5\nbb,2\n", "", "may judge or count", [["ab", "b", "ba", "bb"]] * 2),
        ("id,t1,t2,t3\nx,a,NA,b\n", "", ":2: the `t2` is missing", [["a*b"], ["ab"]]),
        ('bout,call,notes\n1,a,"\n1,b,"\n2,c,\n', "table", ":2: a quoted cell runs over", [["ab", "c"]]),
        ('bout,call,notes\n1,a,"loud\n1,b,\n2,c,"soft" one\n', "table", ":2: a quoted cell", [["ab", "c"]]),
        ("go,went\nsee,saw\n", "rows", ":1: this row may be an example", [["gowent", "seesaw"], ["seesaw"]]),
        ("1 2,2 1\n3 4,4 3\n", "rows", ":1: this table has no header", [["1 22 1", "3 44 3"]]),
    ],
)
def test_each_hint_gives_the_reading_that_it_describes(text, reader, message, expected_by_hint):
    error = read_error(text, reader)
    assert message in error
    assert [read_strings(text, hinted) for hinted in extract_hinted_readers(error)] == expected_by_hint


@pytest.mark.parametrize(
    ("text", "reader", "message"),
    [
        ("bout,call\n1,a\n,b\n", "", "data.txt:3: the `bout` is empty"),
        ("bout,call\n1,a\n", 'table(label: "cal")', "did you mean `call`?"),
        ("string,rating\nab,6.5\nba,1.5\n", "", "`rating` may judge"),
        ("bout,call\n", "", "has no sequences"),
        ("who,call\nAda,a\nada,b\n", 'table(by: "who")', "differ only in case"),
        ("call,start\na,1\nb,NA\n", 'table(start: "start", gap: 1)', 'data.txt:3: the `start` is "NA"'),
        ("call,start\na,01/02/2024\n", 'table(start: "start", gap: 1)', "not a number or a time"),
        ("string;count\nab;3.000\n", "", 'but "3.000"'),
        ("string,count\nab,0\n", "table", "data.txt:2: the `count` is not an integer from 1"),
        ("string,count\nab,2\nb,1\nTotal,3\n", "", "data.txt:4: this looks like the total"),
        ("string,ok\nab,1\n", 'table(where: "ok", equals: "yes")', 'no row has "yes"'),
    ],
)
def test_an_invalid_table_is_rejected_with_its_cause(text, reader, message):
    assert message in read_error(text, reader)


@pytest.mark.parametrize("delimiter", ["\t", ";"])
@pytest.mark.parametrize("reader", ["", 'table(order: "onset")', "table(gap: 50)"])
def test_a_thousands_separator_is_rejected_until_it_is_removed(delimiter, reader):
    text = "bout|onset|call\n1|980|a\n1|1,004|b\n".replace("|", delimiter)
    assert "as in 1004" in read_error(text, reader)
    assert read_strings(text.replace("1,004", "1004"), reader) == ["ab"]


def test_counts_under_a_header_equal_plain_counts():
    Path("headed.csv").write_text("string;occurrences\nab;3e+02\nε;1\n")
    Path("plain.txt").write_text("ab\t300\nε\t1\n")
    assert Data("headed.csv").summary()["sha256"] == Data("plain.txt").summary()["sha256"]


def test_covariates_of_a_wide_table_define_groups():
    Path("wide.csv").write_text("id,sex,y1,y2,y3\n1,f,a,b,b\n2,m,a,a,\n3,f,b,,\n")
    groups = Data("wide.csv", then='per("sex")').summary()["groups"]
    assert [(group["group"]["sex"], group["tokens"]) for group in groups] == [("f", 4), ("m", 2)]


def test_shuffled_rows_are_grouped_and_ordered():
    generator = random.Random(0)
    rows = [(*map(generator.randrange, (5, 40, 9)), f"c{index}") for index in range(300)]
    songs = {}
    for singer, bout, time, label in rows:
        songs.setdefault((singer, bout), []).append((time, label))
    text = "singer,bout,time,call\n" + "".join("{},{},{},{}\n".format(*row) for row in rows)
    expected = [[label for _, label in sorted(song, key=lambda event: event[0])] for song in songs.values()]
    assert read_sequences(text, 'table(order: "time")') == expected


@pytest.mark.parametrize(
    "labels",
    [
        pd.Categorical(["a", 1, "a", 2]),
        pd.cut([1, 9, 1, 9], [0, 5, 10]),
        pd.period_range("2024-01", periods=4),
    ],
)
def test_a_frame_with_pandas_types_reads_as_its_csv_file(labels):
    frame = pd.DataFrame({"bout": [1, 1, 2, 2], "call": labels, "unused": pd.period_range("2024", periods=4)})
    frame.to_csv("table.csv", index=False)
    options = {"label": "call", "by": "bout"}
    assert Data(frame, **options).sequences() == Data("table.csv", **options).sequences()


@needs_shared
def test_orca_calls_need_only_a_gap():
    file_name = SHARED / "data/real/orca-calls.csv"
    hinted_reader = extract_hinted_readers(read_error(None, file_name=file_name))[0].replace("1.0", "1.72")
    sequences = read_sequences(None, hinted_reader, file_name)
    assert (sum(map(len, sequences)), len(sequences)) == (7058, pytest.approx(4200, abs=10))
    assert read_sequences(None, "table(gap: 1.72)", file_name) == sequences
