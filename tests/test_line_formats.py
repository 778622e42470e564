"""The readers of Abbadingo, CoNLL, FASTA and bracketed trees, and what every reader's result must satisfy."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import nltk
import pytest

from gramdsl import Data, InputError
from gramdsl.api import Dataset, Reader
from gramdsl.conformance.data import check_reader
from gramdsl_std.readers.conll import Conll
from gramdsl_std.readers.fasta import Fasta
from gramdsl_std.readers.trees import Trees
from support import create_plugin

pytestmark = pytest.mark.usefixtures("gramdsl")

TAGGED = "birds\tn\nsing\tv\n\nfrogs\tn\n\nbirds\tn\ncall\tv\nfrogs\tn\n"
TAGS = ["n v", "n", "n v n"]
FASTA = ";comment\n>one, first\nGAT\nTA CA\n\n>two\n>three\nac-g*\n"
TREES = (
    "( (S (NP-SBJ (-NONE- *))\n  (VP (VB sing) (, ,) (NP (NN birds)))) )\n"
    "(S (NN frogs) (VB call)) (X (NN a))\n"
)


def read_sequences(text, reader=None, name="data.txt"):
    Path(name).write_text(text)
    return [" ".join(sequence) for sequence in Data(name, reader).sequences()]


def format_columns(template):
    sentences = [[line.split("\t") for line in block.splitlines()] for block in TAGGED.split("\n\n")]
    return "\n".join(
        "".join(template.format(index, *cells) + "\n" for index, cells in enumerate(sentence, 1))
        for sentence in sentences
    )


@pytest.mark.parametrize(
    ("text", "reader", "expected"),
    [
        (TAGGED, None, TAGS),
        (TAGGED, "conll(column: 1)", ["birds sing", "frogs", "birds call frogs"]),
        (format_columns("{1} {2} B-NP"), None, TAGS),
        (format_columns("{2};{1}"), None, TAGS),
        (format_columns('"{1}","{2}"').replace("\n\n", "\n,\n"), None, TAGS),
        (format_columns('"{1}"\t"{2}"'), None, TAGS),
        ("-DOCSTART- -X- O O\n\n" + format_columns("{1} {2} I-NP O"), None, TAGS),
        (format_columns("{0}\t{1}\t{2}"), None, TAGS),
        (format_columns("{0}\t{1}\t_\t{2}\tx\t_\t0\tROOT\t_\t_"), None, TAGS),
        (format_columns("{0}\t{1}\t_\t{2}\tx\t_\t0\tROOT"), None, TAGS),
        (format_columns("{0}  {1}  _  {2}  x  _  0  ROOT  _  _"), None, TAGS),
        (format_columns("{0}\t{1}\tl\tl\t{2}\tp\t_\t_\t0\t0\tR\tR\t_\t_"), None, TAGS),
        (FASTA, None, ["G A T T A C A", "", "a c - g *"]),
        (TREES, None, ["sing , birds", "frogs call", "a"]),
        (TREES, "trees(symbols: tags)", ["VB , NN", "NN VB", "NN"]),
        ("(S (NP the frog) (VP calls))\n", None, ["the frog calls"]),
        ("2:d/size 3:s/x,f/y\n1 2:7 a:1,2 b:3,4/note\n1 1:8 c:5,6\n", None, ["a b", "c"]),
        ("2 2\n1 2 a/0.5 b/1.5\n1 1 a/2.5\n", None, ["a b", "a"]),
        ("2 3\n1 2 a:1 a:2\n1 1 b/c\n", None, ["a:1 a:2", "b/c"]),
        ("2 2\nx 2 a b\ny 1 a\n", "abbadingo(strings: all)", ["a b", "a"]),
    ],
)
def test_format_is_read(text, reader, expected):
    assert read_sequences(text, reader) == expected


@pytest.mark.parametrize("length", [3, 9])
def test_abbadingo_strings_of_one_length_are_recognized_at_any_size(length):
    strings = [" ".join(symbols) for symbols in itertools.product("012", repeat=length)]
    text = f"{len(strings)} 3\n" + "".join(f"1 {length} {string}\n" for string in strings)
    assert read_sequences(text) == strings


def test_trees_have_the_leaves_that_nltk_finds():
    tree = nltk.Tree.fromstring("(S (NP (D the) (A old) (N frog)) (VP (V sees) (S (NP (N it)) (VP (V go)))))")
    text = tree.pformat(margin=20)
    assert read_sequences(text) == [" ".join(tree.leaves())]
    assert read_sequences(text, "trees(symbols: tags)") == [" ".join(tag for _, tag in tree.pos())]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 2\n1 1 a\n1 2 a b\n0 3 a b\n1 1 b\n", "data.txt:4: this is not a label, a length"),
        ("9 2\n" + "1 2 a b\n" * 8, "announces 9 strings, and 8 follow"),
        ("2 2\n2 2 a b\n1 1 a\n", r"data.txt:2: the label must be 1, 0 or -1(.|\n)*strings: all"),
        ("-DOCSTART-\n\n" + TAGGED + "sing\n", "data.txt:11: expected 2 columns, got 1"),
        ("(S (N frogs) (V call))\n(S (N birds) (V sing)\n", "data.txt:2: this tree is not closed"),
        (">a\nACGT\n>b\nAC1T\n", "comments or names"),
    ],
)
def test_damaged_file_is_rejected_at_its_line(text, message):
    with pytest.raises(InputError, match=message):
        read_sequences(text)


@pytest.mark.parametrize("text", ["a b\nb a\n\nb b\na b\n\na a\nb a\n", "the dog\n\na cat\n\nthe cat\n"])
def test_blank_lines_alone_do_not_make_conll(text):
    assert read_sequences(text) == list(filter(None, text.splitlines()))


@pytest.mark.parametrize(("reader", "text"), [(Conll(), TAGGED), (Fasta(), FASTA), (Trees(), TREES)])
def test_reader_passes_the_conformance_check(reader, text):
    Path("data.txt").write_text(text)
    assert len(check_reader(reader, "data.txt").rows) == 3


def test_files_that_differ_only_in_suffix_are_separate_groups():
    for name in "take.1", "take.2":
        Path(name).write_text("a b\n")
    groups = Data("take.*", then='per("file")').summary()["groups"]
    assert [group["group"] for group in groups] == [{"file": "take.1"}, {"file": "take.2"}]


def test_directories_with_the_same_name_are_separate_groups():
    for directory in map(Path, ["north/day1", "south/day1"]):
        directory.mkdir(parents=True)
        (directory / "calls.txt").write_text("a b\n")
    groups = Data("**/calls.txt", then='per("folder")').summary()["groups"]
    assert [group["group"]["folder"] for group in groups] == ["north/day1", "south/day1"]


@pytest.mark.parametrize("counts", [[1, -3], [1, 1.5], [1], [1, "2"], [1, 10**30]])
def test_invalid_counts_are_rejected(counts):
    with pytest.raises(InputError, match="count"):
        Dataset.of(["ab", "b"], counts)


def create_reader_plugin(traits):
    @dataclass(frozen=True)
    class Fixed(Reader):
        name = "fixed"

        def read(self, file):
            return replace(Dataset.of(["ab", "b"]), traits=traits)

    Path("data.txt").write_text("")
    return create_plugin(readers=[Fixed])


@pytest.mark.parametrize("traits", [["x", "y"], {"bird": ["x"]}, {"bird": "xy"}, {1: ["x", "y"]}, None])
def test_malformed_traits_name_the_reader(gramdsl, traits):
    result = gramdsl("data", "data.txt", "--reader", "fixed", plugins={"fixed": create_reader_plugin(traits)})
    assert result.status == 2
    assert "of the reader `fixed` must" in result.err


def test_traits_may_be_lists(gramdsl):
    plugins = {"fixed": create_reader_plugin({"bird": [7, 8]})}
    result = gramdsl(
        "data", "data.txt", "--reader", "fixed", "--then", 'per("bird")', "--json", plugins=plugins
    )
    assert [group["group"] for group in result.json["groups"]] == [{"bird": "7"}, {"bird": "8"}]
