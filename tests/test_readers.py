"""What every reader has in common: recognition, ways of saving a file, and several files."""

import re
import subprocess
import sys
import unicodedata
from pathlib import Path

import conllu
import pytest

from formats import FORMATS, SONGS, WORDS, read_error, read_sequences
from support import EXAMPLES, SHARED, needs_shared

pytestmark = pytest.mark.usefixtures("gramdsl")

VARIANTS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "european": lambda text: re.sub("[,\t]", ";", text).replace(".", ","),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n" if "," in text else "\n\n\n"),
    "titled": lambda text: "Calls from the second morning\n" + text,
    "padded": lambda text: re.sub("[,\t]", r" \g<0> ", text).replace("\n", " \n"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "unterminated": str.rstrip,
}
EXPECTED_ERRORS = {("conllu", "european"): "data.txt:2: ", ("conllu", "titled"): "data.txt:1: "}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("format_name", FORMATS)
def test_each_format_is_recognised_and_read_in_each_variant(format_name, variant):
    reader_name, clean_text, reader = FORMATS[format_name]
    text = VARIANTS[variant](clean_text)
    if message := EXPECTED_ERRORS.get((format_name, variant)):
        assert message in read_error(text, reader)
        return
    assert read_sequences(text, reader) == SONGS
    if format_name == "gaps":
        assert read_error(text) == read_error(text, reader_name)
    else:
        assert read_sequences(text) == read_sequences(text, reader_name)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("text", ["4 2\n1 2 é b\n0 1 b\n1 0\n-1 1 é\n", "3 2\n2 é b\n0\n1 é\n"])
def test_competition_files_are_read_in_each_variant(text, variant):
    assert read_sequences(VARIANTS[variant](text)) == [["é", "b"], [], ["é"]]


def test_abbadingo_selects_negative_strings():
    assert read_sequences("2 2\n1 1 a\n0 2 b c\n", "abbadingo(strings: negative)") == [["b", "c"]]


@pytest.mark.parametrize("variant", ["bom", "crlf", "decomposed", "padded", "unterminated"])
def test_a_spec_is_read_in_each_variant(gramdsl, variant):
    Path("é.csv").write_text(FORMATS["events"][1].replace("call\n", "clé\n", 1))
    spec = '# Songs\n\ndata d = table("é.csv", label: "clé", by: "bout")\n  then drop("é")\n'
    Path("a.gram").write_bytes(VARIANTS[variant](spec).encode())
    summary = gramdsl("data", "a.gram", "--json").json
    assert (summary["sequences"], summary["alphabet"]) == (2, ["007", "NA", "long call"])


@pytest.mark.parametrize(
    ("text", "reader", "message"),
    [
        (WORDS, "conllu(column: lemma)", "the lemma column of data.txt is blank"),
        (WORDS.replace("2\tNA", "3\tNA"), "", "data.txt:3: word 2 should be here"),
        ("3 2\n1 1 a\n1 2 a b\n", "abbadingo", "announces 3 strings, and 2 follow"),
        ("3 2\n1 1 a\n1 2 a b\n1 3 a\n", "abbadingo", "data.txt:4: this is not a label"),
    ],
)
def test_a_malformed_file_is_rejected_with_its_cause(text, reader, message):
    assert message in read_error(text, reader)


@pytest.mark.parametrize(
    "text",
    [
        "the,dog,runs\nthe,cat,sleeps\na,dog,sleeps\nthe,cat,runs\na,cat,runs\n",
        "start,call,end\nstart,song,end\nstart,call,end\n",
        "time,word\ncall,time\nword,word\n",
        "call song\nsong call call\ncall\n",
        "s1,s2,s3\ns4,s5\ns6,s4\n",
        "s1,s2,s3\nend,s5\ns6,s4\n",
        "1,2,3\n2,3,1\n3,1,2\n",
        "1,2,3\na,b,4\nb,a,a\n",
        "1\t2\ta\n2\t3\tb\n",
        "a,1,2,1,b\nb,2,1,a,a\n",
        "0.5,1.5,2.5\n0.5,0.5,1.5\n",
        "2 2\n1 2\n2 1\n",
        "a,b\nc,d\nc,d\nc,d\nc,d\n",
        "mary,marks,june\njohn,sees,mary\n",
        "".join(f"w{index},v{index}\n" for index in range(20)),
    ],
)
def test_a_file_without_a_header_has_a_sequence_in_each_line(text):
    assert read_sequences(text) == [re.split("[,\t ]", line) for line in text.splitlines()]


def test_contractions_and_empty_nodes_are_not_words():
    rest = "\t_" * 8
    text = f"1-2\tdu{rest}\n1\tde{rest}\n2\tle{rest}\n2.1\tx{rest}\n"
    assert read_sequences(text, "conllu(column: form)") == [["de", "le"]]


def test_a_pattern_matches_several_recordings(gramdsl):
    for name, text in {"b/2": "1.000000\t2.000000\tc\n", "a/1": FORMATS["audacity"][1], "a/0": ""}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(f"{name}.txt").write_text(text)
    assert read_sequences(None, file_name="**/*.txt") == [SONGS[0] + SONGS[1], ["c"]]
    groups = gramdsl("data", "*/*.txt", "--then", 'per("folder")', "--json").json["groups"]
    assert [(group["group"]["folder"], group["tokens"]) for group in groups] == [("a", 5), ("b", 1)]
    Path("a/notes.txt").write_text("windy day\n")
    assert "a/notes.txt is read by `lines`" in read_error(None, file_name="*/*.txt")


def test_score_uses_the_columns_that_the_run_inferred(gramdsl):
    Path("train.csv").write_text("bout,call\n1,up\n1,down\n2,up\n")
    Path("new.csv").write_text("Call;label;Bout\nup;x;7\nup;x;3\ndown;x;3\n")
    Path("new.txt").write_text("up\nup down\n")
    assert gramdsl("learn", "train.csv", "--family", "ngram", "--steps", 5, "--out", "run").status == 0
    scores = gramdsl("score", "run", "new.csv", "--json").json
    assert scores == gramdsl("score", "run", "new.txt", "--reader", "lines", "--json").json
    assert "--reader lines" in gramdsl("score", "run", "new.txt").err


@pytest.mark.parametrize(
    ("file_name", "heavy_modules"),
    [("tags.txt", "pyarrow|numba|calamine"), ("monkeys.gram", "pyarrow.compute|pandas|numba|calamine")],
)
def test_reading_imports_only_the_libraries_that_it_needs(file_name, heavy_modules):
    command = [sys.executable, "-X", "importtime", "-m", "gramdsl", "data", EXAMPLES / "data" / file_name]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "gramdsl.data.plain" in import_log
    assert not re.search(rf"\| +(python_)?({heavy_modules})\n", import_log)


@needs_shared
@pytest.mark.parametrize("column", ["upos", "deprel"])
def test_a_treebank_matches_the_conllu_library(column):
    text = (SHARED / "data/real/english-300.conllu").read_text(encoding="utf-8")
    expected = [
        [word[column] for word in sentence if isinstance(word["id"], int)] for sentence in conllu.parse(text)
    ]
    assert read_sequences(text, f"conllu(column: {column})") == expected
