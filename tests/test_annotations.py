"""Reading the files of Audacity, Raven, BORIS, crowsetta, Praat and ELAN."""

from pathlib import Path

import pytest
from praatio import textgrid

from formats import (
    BORIS,
    EVENTS,
    RAVEN,
    SONGS,
    TEXTGRID,
    extract_hinted_readers,
    read_error,
    read_sequences,
    read_strings,
)

pytestmark = pytest.mark.usefixtures("gramdsl")

BORIS_7_PREAMBLE = "".join(f"Field {index},value,,,\n" for index in range(16))
EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="t2"/>
<TIME_SLOT TIME_SLOT_ID="t3" TIME_VALUE="900"/><TIME_SLOT TIME_SLOT_ID="t4" TIME_VALUE="5000"/>
<TIME_SLOT TIME_SLOT_ID="t5" TIME_VALUE="5500"/></TIME_ORDER>
<TIER TIER_ID="default"/>
{}
</ANNOTATION_DOCUMENT>"""


def format_tier(name, *annotations):
    """Format an ELAN tier from `(label, first slot, second slot)` or `(label, parent, previous)` tuples."""
    elements = []
    for label, first, second in annotations:
        if isinstance(first, int):
            tag, links = "ALIGNABLE_ANNOTATION", f'TIME_SLOT_REF1="t{first}" TIME_SLOT_REF2="t{second}"'
        else:
            tag, links = "REF_ANNOTATION", f'ANNOTATION_REF="{first}"'
            links += f' PREVIOUS_ANNOTATION="{second}"' if second else ""
        value = f"<ANNOTATION_VALUE>{label}</ANNOTATION_VALUE>"
        elements.append(f'<ANNOTATION><{tag} ANNOTATION_ID="{label}" {links}>{value}</{tag}></ANNOTATION>\n')
    return f'<TIER TIER_ID="{name}">{"".join(elements)}</TIER>'


SIGNS = format_tier("signs", ("c", 4, 5), ("b", 2, 3), ("&amp;", 1, 2))
PARTS = format_tier("parts", ("y", "b", "x"), ("x", "b", None), ("z", "c", None))


@pytest.mark.parametrize(
    ("text", "reader", "expected"),
    [
        ("2.500000\t3.000000\tb\n1.000000\t1.000000\ta\n", "", ["ab"]),
        ("0.1\t0.4\t7\n0.6\t0.9\t7\n1.2\t1.5\t2\n", "", ["772"]),
        ("0.25\ta\n1.5\t2.0\tb\n2.75\tc\n", "", ["abc"]),
        ("0.25\ta\n1.5\tb\n7.75\tc\n", "audacity(gap: 2)", ["ab", "c"]),
        (
            f"{RAVEN}\tBegin File\n1\tv\t1\t2\t0\ta\tp\n2\tv\t3\t4\t0\tb\tp\n1\tv\t1\t2\t0\ta\tq\n",
            "",
            ["ab", "a"],
        ),
        (f"{RAVEN}\tIndividual\tNotes\n1\tv\t1\t2\t0\ta\tp\tfar\n2\tv\t3\t4\t0\tb\tq\t\n", "", ["a", "b"]),
        (
            f"{BORIS}\no,p,a,START,1\no,,x,POINT,2\no,p,b,POINT,3\no,p,a,STOP,9\nn,p,c,START,0\n",
            "",
            ["ab", "x", "c"],
        ),
        (
            f"{BORIS}\no,p,a,START,1\no,p,a,STOP,9\no,p,b,POINT,9.5\no,p,c,POINT,20\n",
            "boris(gap: 1)",
            ["ab", "c"],
        ),
        (f"{BORIS}\no,p,a,POINT,1\no,q,b,POINT,2\n", 'boris(by: "Observation id")', ["ab"]),
        (f"{BORIS_7_PREAMBLE}Time,Subject,Behavior,Comment,Status\n1,p,a,,START\n2,p,a,,STOP\n", "", ["a"]),
        (
            "Observation id\tSubject\tBehavior\tBehavior type\tStart (s)\tStop (s)\n"
            "o\tp\ta\tSTATE\t1\t2\no\tp\ta\tSTATE\t5\t6\no\tp\tb\tPOINT\t3\t3\n",
            "",
            ["aba"],
        ),
        (
            "label,onset_sample,offset_sample,notated_path,annot_path,sequence,annotation\n"
            "a,1,5,None,x,0,0\nb,7,9,None,x,0,0\nc,2,4,None,x,1,0\nd,3,4,None,x,0,1\n",
            "",
            ["ab", "c", "d"],
        ),
        (EAF.format(SIGNS), "elan(gap: 1)", ["&b", "c"]),
        (EAF.format(SIGNS + PARTS), 'elan(tier: "parts")', ["xyz"]),
        (EAF.format(SIGNS + PARTS), 'elan(within: "signs")', ["xy", "z"]),
        (
            "s\tA\t100\t400\t300\t7\ns\tA\t900\t1000\t100\t2\ns\tA\t5000\t5100\t100\t7\n",
            "elan(gap: 1)",
            ["72", "7"],
        ),
        (
            '"#file:///a.wav -- offset: 0"\n\n'
            's\t00:00:01.000\t00:00:02.000\t"a\ns\t00:00:03.000\t00:00:04.000\tb\n',
            "",
            ['"ab'],
        ),
        ("s\t100\t200\ta\ns\t300\t400\tb\ns\t500\t600\ta\n", "", ["aba"]),
        ('"s","",1.5,2.5,1.0,"a"\n"s","",3.5,4.0,0.5,"b"\n', "", ["ab"]),
        ("s\t\t1.5\t2.5\ta\tp.eaf\ns\t\t3.5\t4.0\tb\tp.eaf\ns\t\t2.0\t3.0\tc\tq.eaf\n", "", ["ab", "c"]),
        (
            "Begin Time - msec\tEnd Time - msec\tbouts\tsigns\n"
            "0\t900\tB\t\n0\t400\t\ta\n500\t900\t\tb\n950\t990\t\tc\n",
            'elan(within: "bouts")',
            ["ab"],
        ),
    ],
)
def test_annotations_become_sequences(text, reader, expected):
    assert read_strings(text, reader) == expected


@pytest.mark.parametrize(
    ("text", "reader", "message", "expected_by_hint"),
    [
        (
            "1.5\t2\ta\n3\t4\tb\n2\t2.5\tx\n5\t6\ty\n",
            "",
            ":3: the time goes back",
            [["ab"], ["xy"], ["axby"]],
        ),
        ("0.5\t9\tS\n1\t2\ta\n3\t4\tb\n", "", ':1: the label "S" spans', [["Sab"]]),
        ("0\t0.5\ta\n0.5\t4\t-\n4\t5\tb\n", "audacity(gap: 1)", "label of silence", [["a", "b"], ["a-b"]]),
        ("1.000000\t2.000000\ta\n3.000000\t4.000000\t\n", "", ":2: this event has no label", [["a?"], ["a"]]),
        (
            f"{RAVEN}\tChannel\n1\tv\t1\t2\t0\ta\t1\n2\tv\t3\t4\t0\tb\t2\n",
            "",
            "channels",
            [["a", "b"], ["ab"]],
        ),
        (f"{RAVEN}\tType\n1\tv\t1\t2\t0\ta\tb\n", "", "which column is the `label`", [["a"], ["b"]]),
        (EAF.format(SIGNS + PARTS), "", 'has the tiers: "signs", "parts"', [["&bc"], ["xyz"]]),
        ("left\t\t0.5\t1.0\ta\nright\t\t0.7\t1.0\tb\n", "", 'the tiers: "left", "right"', [["a"], ["b"]]),
    ],
)
def test_each_hint_gives_the_reading_that_it_describes(text, reader, message, expected_by_hint):
    error = read_error(text, reader)
    assert message in error
    assert [read_strings(text, hinted) for hinted in extract_hinted_readers(error)] == expected_by_hint


@pytest.mark.parametrize(
    ("text", "reader", "message"),
    [
        ("1.0\t2.0\ta\n3.0\tsoon\tb\n", "audacity", "data.txt:2: this is not a start, an end"),
        ("1.0\t2.0\ta\n", "audacity(track: 2)", "has no track 2"),
        (
            f"{RAVEN}\n1\tv\t1\t2\t0\ta\n1\tv\t5\t6\t0\tb\n",
            "",
            "data.txt:3: this selection number is used twice",
        ),
        (f"{BORIS}\no,p,a,STOP,1\n", "", "data.txt:2: this STOP has no START"),
        (TEXTGRID.replace("11\n5\n", "11\n4\n"), "", "the sizes above leave this out"),
        (TEXTGRID.replace("11\n5\n", "11\n6\n"), "", "ends early"),
        (EAF.format(SIGNS)[:-9], "", "cannot read data.txt as an ELAN document"),
        (EAF.format(PARTS), "", "data.txt:7: this annotation has no time slots or parent"),
        ('<!DOCTYPE x [<!ENTITY e "x">]><ANNOTATION_DOCUMENT>&e;</ANNOTATION_DOCUMENT>', "", "no DOCTYPE"),
    ],
)
def test_a_malformed_file_is_rejected_with_its_cause(text, reader, message):
    assert message in read_error(text, reader)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("file_format", ["long_textgrid", "short_textgrid"])
def test_textgrids_that_praatio_wrote_are_read(file_format, encoding):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("calls", [event[1:] for event in EVENTS], -1, 11))
    grid.addTier(textgrid.IntervalTier("bouts", [(-0.5, 3, 'x = "1" !'), (9, 11, "y")], -1, 11))
    grid.addTier(textgrid.PointTier("beats", [(-0.9, "p"), (-0.1, "q"), (5, "r")], -1, 11))
    grid.save("grid", file_format, includeBlankSpaces=True)
    content = Path("grid").read_text(encoding="utf-8").encode(encoding)
    assert 'has the tiers: "calls", "bouts", "beats"' in read_error(content)
    assert read_sequences(content, 'textgrid(tier: "calls", within: "bouts")') == SONGS
    assert read_strings(content, 'textgrid(tier: "beats", gap: 1)') == ["pq", "r"]
