import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramdsl import api
from gramdsl.api import Dataset, Registry, Source
from gramdsl.compiler.spec import check_spec
from gramdsl.data.preparation import apply_steps
from support import create_plugin

REGISTRY = Registry()
FAST_OPTIONS = "--steps", 20, "--seed", 1

# Each step, and a reference implementation for one string.
REFERENCE_STEPS = {
    'drop("a", "c")': lambda text: [text.replace("a", "").replace("c", "")],
    'keep("a", "b")': lambda text: ["".join(symbol for symbol in text if symbol in "ab")],
    'merge("a", "c", into: "b")': lambda text: [text.replace("a", "b").replace("c", "b")],
    'rename("d", to: "a")': lambda text: [text.replace("d", "a")],
    "collapse": lambda text: ["".join(key for key, _ in itertools.groupby(text))],
    'collapse("b", to: 2)': lambda text: [
        "".join("".join(run)[: 2 if key == "b" else None] for key, run in itertools.groupby(text))
    ],
    'split_at("c", "d")': lambda text: text.replace("c", " ").replace("d", " ").split(),
    'strip("a", "d")': lambda text: [text.strip("ad")],
    "trim(first: 2, last: 1)": lambda text: [text[2:-1]],
    "length(at_least: 1, at_most: 3)": lambda text: [text] if 1 <= len(text) <= 3 else [],
}


def compile_spec(text):
    return check_spec(Source("test.gram", text), REGISTRY)


def format_rows(data):
    return ["".join(data.sequence(row)) for row in data.rows]


@given(
    st.lists(st.tuples(st.text("abcd", max_size=7), st.integers(1, 3)), min_size=1, max_size=8),
    st.lists(st.sampled_from(sorted(REFERENCE_STEPS)), min_size=1, max_size=4),
)
def test_steps_match_their_reference_implementations(rows, calls):
    steps = compile_spec(f'data d = "any" then {" then ".join(calls)}').data.steps
    data = apply_steps(Dataset.of(*zip(*rows, strict=True)), steps)
    for call in calls:
        rows = [(segment, count) for text, count in rows for segment in REFERENCE_STEPS[call](text)]
    assert format_rows(data) == [text for text, _ in rows]
    assert data.digest == Dataset.of([text for text, _ in rows], [count for _, count in rows]).digest


def test_a_missing_symbol_is_reported():
    assert 'there was no "A"' in compile_spec('data d = ["ab"] then drop("A", "b")').data.read().reading


def test_derived_data_and_a_nonterminal_named_then():
    spec = compile_spec("""hypotheses H(x: Str) -> Str { Str -> x | then  then: Str -> "a" }
        data raw = ["SabE", "SbE"]  data bare = raw then strip("S", "E")  data few = bare then drop("a")""")
    assert [format_rows(source.read()) for source in spec.datasets.values()] == [
        ["SabE", "SbE"],
        ["ab", "b"],
        ["b", "b"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('data d = ["ab"] then dorp("a")', "did you mean `drop`?"),
        ('data d = ["ab"] then merge("a", "b")', "`merge` needs its `into`"),
        ('data d = ["ab"] then rename("a", to: "")', "a symbol cannot be empty"),
        ('data d = ["ab"] then length(3, 2)', "`at_most` is below `at_least`"),
        ('data d = ["ab"] then length(at_least: 3)', "no sequence is left"),
        ('data d = ["ab"] then per("bird") model m = ngram', "no `bird` to be grouped by"),
        ('data d = ["ab"] data e = f', "no `data` above this is named `f`"),
        ('data d = ["ab"] data e = d model m = ngram', "which data is this model for?"),
        ('data d = ["ab"] drop("a")', "a preparation step follows `then`"),
        ('data d = table("t", gap: 1,72)', "write 1.72"),
        ('data d = table("t"; gap: 1)', "options are separated by commas"),
        ('grammar G { S -> "a" [0,5] }', "write decimals with a point"),
        ('Calls\ndata d = "t"', "a title or a comment starts with `#`"),
        ('Calls of day two\ndata d = "t"', "a title or a comment starts with `#`"),
        ('data d = "none-*.txt"', "there is no file none-*.txt"),
    ],
)
def test_invalid_data_statements_are_reported(gramdsl, text, message):
    Path("a.gram").write_text(text)
    result = gramdsl("check", "a.gram")
    assert result.status == 2
    assert message in result.err


def test_score_prepares_new_data_as_the_run_did(gramdsl):
    Path("train.txt").write_text("Sab.abbE\nSbE\n")
    Path("a.gram").write_text(
        'data d = "train.txt" then strip("S", "E") then split_at(".") '
        'then rename("b", to: "long b") model m = ngram'
    )
    assert gramdsl("run", "a.gram", *FAST_OPTIONS, "--out", "run", "--json").json["data"]["alphabet"] == [
        "a",
        "long b",
    ]
    Path("new.txt").write_text("Sb.abE\nSabE\n")
    Path("ready.txt").write_text("long b\na,long b\na,long b\n")
    scores = gramdsl("score", "run", "new.txt", "--json").json
    assert len(scores["log_probabilities"]) == 3
    assert scores == gramdsl("score", "run", "ready.txt", "--unprepared", "--split", "comma", "--json").json


def test_samples_of_renamed_letters_are_scored_as_words(gramdsl):
    Path("a.gram").write_text('data d = ["ab"] then rename("a", to: "up") model m = ngram')
    assert gramdsl("run", "a.gram", *FAST_OPTIONS, "--out", "run").status == 0
    Path("sample.txt").write_text(gramdsl("sample", "run", "--seed", 1).out)
    assert gramdsl("score", "run", "sample.txt", "--unprepared", "--json").json["unseen"] == []


def test_each_data_set_gets_a_separate_run(gramdsl):
    Path("a.gram").write_text("""data raw = ["abc\\u{9}99", "abb\\u{9}99"]
        data merged = raw then merge("b", "c", into: "b")
        model counts = ngram on raw, merged  model states = automaton on merged""")
    result = gramdsl("run", "a.gram", *FAST_OPTIONS, "--out", "run", "--json").json
    assert result["best"] is None
    actual = [
        (run["name"], run["data"]["alphabet"], [m["name"] for m in run["models"]]) for run in result["runs"]
    ]
    assert actual == [("raw", ["a", "b", "c"], ["counts"]), ("merged", ["a", "b"], ["counts", "states"])]
    assert gramdsl("sample", "run", "--model", "states", "-n", 1).out == "abb\n"
    assert "run/raw, run/merged" in gramdsl("sample", "run", "--model", "counts").err
    assert "On merged" in gramdsl("run", "a.gram", *FAST_OPTIONS, "--out", "run", "--overwrite").out


def test_per_file_fits_one_model_for_each_file(gramdsl):
    for name, text in {"one": "ab\t300\n", "One": "ccc\t200\n", "x.. y": "d\t100\n"}.items():
        Path(f"{name}.txt").write_text(text)
    arguments = "*.txt", "--then", 'per("file")', "--family", "automaton", *FAST_OPTIONS, "--out", "run"
    runs = gramdsl("learn", *arguments, "--json").json["runs"]
    assert [(run["name"], run["data"]["tokens"]) for run in runs] == [
        ("One", 600),
        ("one-2", 600),
        ("x___y", 100),
    ]
    assert [gramdsl("sample", run["out"], "-n", 1).out for run in runs] == ["ccc\n", "ab\n", "d\n"]


def test_score_gives_each_sequence_the_model_of_its_group(gramdsl):
    Path("train.csv").write_text("bird,bout,call\nx,1,a\nx,1,a\ny,1,b\ny,2,a\n")
    Path("new.csv").write_text("bird,bout,call\ny,1,a\nx,1,a\ny,2,b\n")
    gramdsl("learn", "train.csv", "--then", 'per("bird")', "--family", "ngram", *FAST_OPTIONS, "--out", "run")
    grouped, x, y = (
        gramdsl("score", run, "new.csv", "--json").json["log_probabilities"]
        for run in ("run", "run/x", "run/y")
    )
    assert grouped == [y[0], x[1], y[2]]
    assert x[0] != y[0]
    Path("new.csv").write_text("bird,bout,call\nz,1,a\n")
    assert 'no model for "z"' in gramdsl("score", "run", "new.csv").err


def test_one_split_is_detected_for_all_files(gramdsl):
    Path("a.txt").write_text("up\ndown\n")
    Path("b[1].txt").write_text("up down\n")
    data = gramdsl("learn", "a.txt", "b[1].txt", "--family", "ngram", *FAST_OPTIONS, "--json").json["data"]
    assert (data["alphabet"], data["sequences"]) == (["down", "up"], 3)


@dataclass(frozen=True)
class Backwards(api.Step):
    name = "backwards"

    def apply(self, data):
        return data.mapped(lambda sequence: sequence[::-1])


def test_a_plugin_adds_a_step(gramdsl):
    plugins = {"mine": create_plugin(steps=[Backwards])}
    Path("a.gram").write_text('data d = ["abb\\u{9}99"] then backwards model m = automaton')
    assert gramdsl("run", "a.gram", *FAST_OPTIONS, "--out", "run", plugins=plugins).status == 0
    assert gramdsl("sample", "run", "-n", 1, plugins=plugins).out == "bba\n"
    assert json.loads(Path("run/run.json").read_text())["data"]["steps"] == ["backwards"]
