"""The same two songs in every format, and helpers that read files with `gramdsl.Data`."""

import ast
import re
from pathlib import Path

import pytest
import xlsxwriter

from gramdsl import Data, InputError

SONGS = [["é", "NA", "007"], ["long call", "é"]]
EVENTS = [
    (1, 0.5, 0.75, "é"),
    (1, 1.25, 1.5, "NA"),
    (1, 2.0, 2.5, "007"),
    (2, 9.5, 9.75, "long call"),
    (2, 10.0, 10.5, "é"),
]


def format_events(header, row_template):
    """Format `EVENTS`. The fields of `row_template` are the row number, song, start, end and label."""
    rows = [row_template.format(row_number, *event) for row_number, event in enumerate(EVENTS, 1)]
    return "".join(f"{line}\n" for line in [header, *rows] if line)


TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n11\n<exists>\n1\n'
    '"IntervalTier"\n"calls"\n0\n11\n5\n'
) + format_events("", '{2}\n{3}\n"{4}"')
CONLLU_WORD_TEMPLATE = "{}\t{}\t_\tX\t_\t_\t0\tdep\t_\t_\n"
WORDS = "".join(
    f"# text = x\n{''.join(CONLLU_WORD_TEMPLATE.format(*word) for word in enumerate(song, 1))}\n"
    for song in SONGS
)
RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tAnnotation"
BORIS = "Observation id,Subject,Behavior,Behavior type,Time"
GENERIC_SEQ = "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation"

# The reader's name, a clean file, and the reader call that gives SONGS.
FORMATS = {
    "events": ("table", format_events("bout,onset,call", "{1},{2},{4}"), ""),
    "gaps": ("table", format_events("start,end,call", "{2},{3},{4}"), "table(gap: 1)"),
    "audacity": (
        "audacity",
        format_events("", "{2:.6f}\t{3:.6f}\t{4}\n\\\t100.5\t900.5"),
        "audacity(gap: 1)",
    ),
    "raven": (
        "raven",
        format_events(RAVEN, "{0}\tWaveform 1\t{2}\t{3}\t0.0\t{4}\n{0}\tSpectrogram 1\t{2}\t{3}\t0.0\t{4}"),
        "raven(gap: 1)",
    ),
    "boris": ("boris", format_events(BORIS, "o{1},s,{4},START,{2}\no{1},s,{4},STOP,{3}"), ""),
    "crowsetta": ("crowsetta", format_events(GENERIC_SEQ, "{4},{2},{3},None,all,0,{1}"), ""),
    "elan": ("elan", format_events("", "calls\t\t{2}\t{3}\t{4}"), "elan(gap: 1)"),
    "textgrid": ("textgrid", TEXTGRID, "textgrid(gap: 1)"),
    "conllu": ("conllu", WORDS, "conllu(column: form)"),
}

EAF_DOCUMENT = """<ANNOTATION_DOCUMENT><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="t2"/>
<TIME_SLOT TIME_SLOT_ID="t3" TIME_VALUE="900"/></TIME_ORDER><TIER TIER_ID="signs">
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE>a</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="b" ANNOTATION_REF="a"><ANNOTATION_VALUE>b</ANNOTATION_VALUE></REF_ANNOTATION>
</TIER></ANNOTATION_DOCUMENT>"""

# A clean file in each format or layout that cannot hold SONGS, or that FORMATS lacks.
OTHER_FORMAT_TEXTS = [
    "2 2\n1 2 0 1\n0 1 1\n",
    "2 2:dsv/x\n1 2 0:1.5 1:2\n1 1 1:3\n",
    "a b\t3\nε\t2\n",
    '["a b", "c"]\t2\n[]\t1\n',
    ">one\nGAT\nTACA\n>two\nac-g\n",
    "(S (N dogs) (VP (V chase) (N cats)))\n( (S (-NONE- *) (V run)) )\n",
    "-DOCSTART- O\n\nbirds N\nsing V\n\nfrogs N\n",
    "id,t1,t2,t3\np1,a,b,NA\np2,b,b,a\n",
    'sequence,count\n"a b",3\nb,1\n',
    "Begin Time - msec\tEnd Time - msec\tsigns\n0\t500\ta\n700\t900\tb\n",
    EAF_DOCUMENT,
]


def read_sequences(content, reader="", file_name="data.txt"):
    """Write `content` to `file_name`, unless it is None, and read the file."""
    if content is not None:
        Path(file_name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(map(list, Data(file_name, reader or None).sequences()))


def read_strings(content, reader="", file_name="data.txt"):
    return list(map("".join, read_sequences(content, reader, file_name)))


def read_error(content, reader="", file_name="data.txt"):
    """Return the text of the `InputError` that reading `content` raises."""
    with pytest.raises(InputError) as caught:
        read_sequences(content, reader, file_name)
    return str(caught.value)


def extract_hinted_readers(error_text):
    """Return the reader call of each alternative that a hint lists."""
    return list(map(ast.literal_eval, re.findall(r"(?m)^ +gramdsl.Data\(\.\.\., reader=(.*)\)$", error_text)))


def write_workbook(hidden=(), **rows_by_sheet):
    """Write `data.xlsx` with a sheet for each keyword argument, and hide the sheets named in `hidden`."""
    with xlsxwriter.Workbook("data.xlsx", {"default_date_format": "[h]:mm:ss"}) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
            for row_index, row in enumerate(rows, 1):
                sheet.write_row(row_index, 1, row)
