"""Plain files that must be read exactly or rejected, and the hints that come with each rejection."""

import random
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from gramdsl import Data, InputError
from gramdsl.api import Source
from gramdsl.data.plain import Lines


def join_lines(lines):
    return "".join(f"{line}\n" for line in lines)


def read_sequences(text, **options):
    data = Lines(**options).read(Source("data.txt", text))
    return [" | ".join(data.sequence(row)) for row in data.rows]


STRINGS = ["xy", "xxyy", "xxxyyy", "xy"] * 5
CALLS = ["hoo pant", "pant pant bark", "bark hoo", "hoo hoo pant"] * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ITJ , PRO V\nN V ; N V", ["ITJ | , | PRO | V", "N | V | ; | N | V"]),
        (", N V\nN ,", [", | N | V", "N | ,"]),
        ("up, down\ndown , up", ["up | down", "down | up"]),
        ("a b,c;d\te", ["a | b | c | d | e"]),
        ('tea,",",jam', ["tea | , | jam"]),
        ('" a " b', ['" | a | " | b']),
        ('"xy"\t"30"\n"y"\t"2"', ["x | y", "y"]),
        ('"xy"\t30\n"y"\t2', ["x | y", "y"]),
        ('"up down"\t30\n"up"\t2', ["up | down", "up"]),
        ("a,,b,c\nb,,c\nc,,a,,", ["a | b | c", "b | c", "c | a"]),
        ('["long call", "b"]\n[]\n[1, 20]', ["long call | b", "", "1 | 20"]),
        ("[]\n[[]]\n[1]", ["[ | ]", "[ | [ | ] | ]", "[ | 1 | ]"]),
        ("a+b+a\nb+a+a+b", ["a | + | b | + | a", "b | + | a | + | a | + | b"]),
        ("ab#ab\nb#b\nab#ab", ["a | b | # | a | b", "b | # | b", "a | b | # | a | b"]),
        ('"a","b",""\n"","",""\n"b","",""', ["a | b", "b"]),
        ('a\tb\n""\t\t', ["a | b", ""]),
        ("up,\ndown,", ["up", "down"]),
    ],
)
def test_unambiguous_text_is_read(text, expected):
    assert read_sequences(text) == expected


@pytest.mark.parametrize(
    "lines",
    [
        [" ".join(f"s{index}" for index in range(400))],
        ["chirp trill chirp buzz trill chirp"],
        ["<s> a b </s>", "<s> b </s>"] * 8,
        ["<a> <b> </b> </a>", "<a> </a>"] * 8,
        ["(a (b b) a)", "(b b)"] * 8,
        ["# a b #", "# b #"] * 8,
        ["hoo"] * 30 + ["bark"] * 30 + ["hoo bark", "bark hoo hoo"] * 4,
        [f"{first} {second} {third}" for first in "012" for second in "012" for third in "012"],
    ],
)
def test_unusual_sequences_are_not_rejected(gramdsl, lines):
    Path("data.txt").write_text(join_lines(lines))
    assert Data("data.txt").sequences() == [tuple(line.split()) for line in lines]


@pytest.mark.parametrize("seed", range(30))
def test_random_sequences_are_not_rejected(seed):
    generator = random.Random(seed)
    alphabet = generator.choice([list("abc"), list("0123456789"), [f"w{index}" for index in range(300)]])
    row_count, separator = generator.choice([4, 12, 200]), generator.choice(" ,;\t")
    rows = [generator.choices(alphabet, k=generator.randint(3, 9)) for _ in range(row_count)]
    assert read_sequences(join_lines(map(separator.join, rows))) == list(map(" | ".join, rows))


# The text, the line and message of its error, and the first sequence under each option in the hint.
REJECTED = {
    "stray space": (join_lines([*STRINGS, "xx yy", *STRINGS]), 21, "40 of the 41 lines", [["xy"]]),
    "stray comma": (join_lines([*STRINGS, "xy,"]), 21, "has a separator", [["xy"]]),
    "strays among many": (join_lines([*STRINGS * 9, "xy xy", "xy xxyy"]), 181, "has a separator", [["xy"]]),
    "stray among counts": ("xy\t5\nxxyy\t3\nxxx yyy\t2\nyx\t1\n", 3, "has a separator", [["xy"]]),
    "strings on one line": ("xy;xxyy;xy;xxxyyy;xy;xxyy", 1, "the only sequence", [STRINGS[:2]]),
    "bits on one line": ("01 0011 000111 01", 1, "the only sequence", [["01", "0011"]]),
    "padded strings": ("xy,,\nxxyy,,\nxxxyyy,,\n", 1, "every sequence is one word", [["xy"]]),
    "symbol per line": (join_lines(["a", "b", "b", ""] * 8), 1, "one symbol", [["a", "b", "b"], ["a"]]),
    "word per line": ("hoo\npant\nhoo\n\n" * 8, 1, "in blocks", [["hoo", "pant", "hoo"], ["h", "o", "o"]]),
    "quoted empty cell": ('"a","b",""\n"b","","a"\n', 2, "cell 2 is empty", [["a", "b"]]),
    "padding": ("a,b,a\nb,NA,NA\na,a,NA\n", 2, "`NA` only pads", [["a", "b", "a"]]),
    "one-hot": ("0,1,0\n1,0,0\n0,1,0\n", 1, "one-hot", [["0", "1", "0"]]),
    "tagged comma": ("oh/UH ,/, go/VB on/RP\ngo/VB\n", 1, "the comma", [["oh/UH", ",/,"], ["oh/UH", "/"]]),
    "rare comma": (join_lines([*CALLS, "hoo 1,000"]), 13, "the comma", [["hoo", "pant"]] * 2),
    "title above strings": (join_lines(["My data", *STRINGS]), 1, "a title", [["My", "data"]]),
    "code fence": ("```\na b\n```\n", 1, "markup", [["```"]]),
    "custom separator": ("HO|PA|HO\nPA\nPA|HO\n", 1, "`|` only occurs", [["HO", "PA"], ["H", "O", "|"]]),
    "no-break space": ("a b\na 1\u00a0000\n", 2, "no-break space", [["a", "b"], ["a", "b"]]),
    "labels with spaces": (
        join_lines(["long call,bark", "bark,long call,bark", "bark"] * 2),
        1,
        "may separate symbols",
        [["long call", "bark"], ["long", "call", "bark"]],
    ),
    "group and sequence": (
        join_lines(f"chimp{index % 2}\t{calls}" for index, calls in enumerate(CALLS)),
        1,
        "a table with no header",
        [["chimp0", "hoo pant"], ["chimp0", "hoo", "pant"]],
    ),
    "empty cell": ("a;b;c\nb;;c;a\n", 2, "cell 2 is empty", [["a", "b", "c"]]),
    "empty cell between tabs": ("a\tb\tc\nb\t \tc\n", 2, "cell 2 is empty", [["a", "b", "c"]]),
    "identifier": (
        join_lines(f"s{index} {calls}" for index, calls in enumerate(CALLS)),
        1,
        "an identifier",
        [["s0", "hoo"]],
    ),
    "index": (join_lines(f"{n} {n % 2} {n % 3}" for n in range(8)), 1, "an index", [["0", "0", "0"]]),
    "time": ("a;0.5;x\nb;1.25;x\na;2.0;y\n", 1, "symbol 2 of every line looks like a time", [["a", "0.5"]]),
    "group number": (join_lines(f"{n // 3},{'ab'[n % 2]}" for n in range(9)), 1, "a group", [["0", "a"]]),
    "length": ("2 a b\n1 a\n3 a 1 b\n2 b b\n1 b\n", 1, "a length", [["2", "a", "b"]]),
    "time and numeric label": ("0.5\t1\n1.5\t2\n2.5\t1\n", 1, "a time and a label", [["0", ".", "5"]]),
    "comment": ("# recorded at dawn\nhoo pant\npant\n", 1, "comments", [["#", "recorded"]]),
    "XML": ("<?xml?>\n<a>b</a>\n", 1, "markup", [["<", "?"]]),
    "Python lists": ("['a', 'b']\n['b']\n", 1, "markup", [["['a'", "'b']"]]),
    "JSON objects": ('{"song":"ab"}\n{"song":"b"}\n', 1, "markup", [["{", '"']]),
    "UTF-16": ("a\0b\0\n\0b\0", 1, "NUL", [["a", "\0"]]),
    "detached comma": ("up , down\ndown\n", 1, "white space around", [["up", "down"], ["up", ",", "down"]]),
    "comma between tabs": ("N\t,\tV\nN\tV\n", 1, "white space around", [["N", "V"], ["N", ",", "V"]]),
    "starred line": ("xy\n*yx\nxxyy\n", 2, "ungrammatical", [["x", "y"]]),
    "arrows": ("x->y->x\ny->x\n", 1, "`->` only occurs", [["x", "y"], ["x", "-", ">"]]),
    "equal strings on one line": ("xxy xyy xyx yyx yxy", 1, "the only sequence", [["xxy", "xyy"]]),
    "square brackets": ("[S [N birds] [V sing]]\n[S [V go]]\n", 1, "markup", [["[S", "[N"]]),
    "total": ("xy\t3\ny\t1\nSum\t4\n", 3, "the total", [["x", "y"]]),
}


@pytest.mark.parametrize("case", REJECTED)
def test_every_option_in_a_hint_works_when_followed(gramdsl, case):
    text, line_number, message, expected_prefixes = REJECTED[case]
    Path("data.txt").write_text(text)

    result = gramdsl("data", "data.txt")

    assert result.status == 2
    assert f"data.txt:{line_number}:1: error: " in result.err
    assert message in result.err
    options = re.findall(
        r"--(?:no-)?counts|--(?:split|reader) (?:'.*?'|\S+)", result.err.partition("hint:")[2]
    )
    for option, expected_prefix in zip(options, expected_prefixes, strict=True):
        write_result = gramdsl("data", "data.txt", *shlex.split(option.rstrip(";")), "--write", "out.txt")
        assert write_result.status == 0, write_result.err
        assert list(Data("out.txt").sequences()[0][: len(expected_prefix)]) == expected_prefix
        Path("out.txt").unlink()


@pytest.mark.parametrize("case", ["stray among counts", "custom separator", "empty cell", "comment", "XML"])
def test_a_rejection_does_not_depend_on_the_file_size(case):
    text, line_number, message, _ = REJECTED[case]
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        read_sequences(text * 20_000)
    assert raised.value.span.line == line_number


def test_a_no_break_space_splits_only_as_tokens():
    assert read_sequences("x 1\u202f000 y", split="space") == ["x | 1\u202f000 | y"]
    assert read_sequences("x 1\u202f000 y", split="tokens") == ["x | 1 | 000 | y"]


@pytest.mark.parametrize("separator", ["_", "->", " + ", "|"])
def test_a_run_stores_a_custom_separator(gramdsl, separator):
    Path("train.txt").write_text(f"up{separator}down\nup\n")
    Path("test.txt").write_text(f"up\nup{separator}down\n")
    gramdsl("learn", "train.txt", f"--split={separator}", "--family", "ngram", "--steps", 2, "--out", "run")
    train_scores, test_scores = (
        gramdsl("score", "run", name, "--json").json["log_probabilities"]
        for name in ("train.txt", "test.txt")
    )
    assert test_scores == train_scores[::-1]
    assert gramdsl("sample", "run", "-n", 50).out.count(f"up{separator}down") > 0


def test_the_split_option_applies_to_a_table_of_sequences(gramdsl):
    Path("data.csv").write_text("sequence,count\nHO_PA,5\nPA,2\n")
    assert gramdsl("data", "data.csv", "--split", "_", "--json").json["symbols"] == {"PA": 7, "HO": 5}


def test_a_misspelled_split_is_not_a_separator(gramdsl):
    assert "did you mean `comma`" in gramdsl("data", "data.txt", "--split", "coma").err


@pytest.mark.parametrize(
    "text", ["01" * 10**5 + "x", "0" * 10**5 + " x", 'a,"' * 10**5, "a" + " " * 10**5 + ',"']
)
def test_long_lines_do_not_backtrack(gramdsl, text):
    """Quadratic matching would take many minutes on these lines."""
    Path("data.txt").write_text(join_lines([text] * 12))
    assert len(Data("data.txt", split="tokens").sequences()) == 12


def test_one_hot_rows_are_rejected_and_both_hints_work():
    array = np.eye(4, dtype=int)[[3, 0, 0, 2]]
    with pytest.raises(InputError, match=r"one-hot.*\n.*argmax.*split='characters'"):
        Data(array).sequences()
    assert Data([array.argmax(axis=1)]).sequences() == [("3", "0", "0", "2")]
    assert Data(array, split="characters").sequences()[0] == ("0", "0", "0", "1")


def test_a_stray_space_in_a_list_of_strings_is_located():
    with pytest.raises(InputError, match="item 20 of the list"):
        Data([*STRINGS, "xx yy"]).sequences()
