"""The queries about a language, from Python and for a plugin's family."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import gramdsl as library
from gramdsl.api import Automaton, Decoding, Family, Model
from support import create_plugin

AMBIGUOUS_GRAMMAR = 'grammar G { S -> S S [1] | "a" [3] }'
EVEN_LENGTH_DFA = 'dfa Even { E -> "a" O | stop; O -> "a" E }'


@dataclass(frozen=True)
class Geometric(Family):
    """Any number of `a`, each with probability 1/2."""

    name = "geometric"

    def prepare(self, data):
        return lambda work: GeometricModel()

    @classmethod
    def load(cls, saved, registry):
        return GeometricModel()


class GeometricModel(Model):
    family = Geometric()
    alphabet = ("a",)

    def log_probabilities(self, data):
        return (data.lengths + 1) * math.log(0.5)

    def sample(self, count, generator):
        return [("a",) * (length - 1) for length in generator.geometric(0.5, count)]

    def summary(self):
        return {"log_likelihood": -1.0, "description_length": 1.0}

    def describe(self):
        return ()

    def save(self):
        return {}

    def convert_to_automaton(self):
        zero, half = np.zeros(1, int), np.array([0.5])
        return Automaton(self.alphabet, ("after a",), zero, zero, zero, half, half)

    def decode_states(self, data, *, posterior):
        symbol_count = len(data.symbols)
        return Decoding(["Loop"] * symbol_count, self.log_probabilities(data), [1.0] * symbol_count)


def test_a_plugin_family_gets_every_command_that_its_capabilities_allow(gramdsl):
    def run(*arguments):
        return gramdsl(*arguments, "--json", plugins={"mine": create_plugin(families=[Geometric])}).json

    Path("data.txt").write_text("a\naa\naaa\n")
    Path("mine.gram").write_text("model m = geometric()\n" + EVEN_LENGTH_DFA)
    run("run", "mine.gram", "--data", "data.txt", "--steps", 1, "--out", "run")

    accepted, rejected = run("parse", "run", "aa", "b")["strings"]
    assert (accepted["answer"], rejected["answer"]) == ("yes", "no")
    assert accepted["log_probability"] == pytest.approx(math.log(1 / 8))
    assert run("classify", "run")["language"] == "regular"
    assert run("strings", "run", "--length", 2)["sequences"] == [[], ["a"], ["a", "a"]]
    assert run("ambiguous", "run")["string"] is None
    assert run("equivalent", "run", "mine.gram")["counterexample"] == ["a"]
    assert '"a" Q0 [0.5]' in run("convert", "run")["text"]
    assert run("pump", "run", "aa")["loop"] == ["a"]
    assert run("decode", "run", "data.txt", "--posterior")["states"][1] == ["Loop", "Loop"]


def test_a_model_answers_queries_in_python(tmp_path):
    model, even = library.Spec(AMBIGUOUS_GRAMMAR).model(), library.Spec(EVEN_LENGTH_DFA).model()

    parses = model.parse("aaa", ["a"], k=2)
    assert parses["parses"] == [2, 1]
    assert parses[0]["log_probability"] == pytest.approx(math.log(2 * 0.25**2 * 0.75**3))
    assert model.parse(data=["a", "ab"])["answer"] == ["yes", "no"]
    assert model.classify()["type"] == 2
    assert model.list_strings(2)["sequence"] == [("a",), ("a", "a")]
    assert model.find_ambiguity().string == ("a", "a", "a")
    assert even.compare_language(model).counterexample == ()
    assert even.pump("aaaa").loop == ("a", "a")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.parse(), "give some strings, or `data`"),
        (lambda model: model.parse(3), "text or a list of symbols"),
        (lambda model: model.parse("a", fallback=2), "between 0 and 1"),
        (lambda model: model.list_strings(by="size"), "'length' or 'probability'"),
        (lambda model: model.convert("gramar"), "did you mean `grammar`"),
        (lambda model: model.compare_language("other.gram"), "must be a Model"),
        (lambda model: model.decode(["a"]), "no hidden states"),
    ],
)
def test_a_bad_query_is_an_input_error(call, message):
    with pytest.raises(library.InputError, match=message):
        call(library.Spec(AMBIGUOUS_GRAMMAR).model())


def test_a_spec_and_its_data_do_not_follow_a_change_of_directory(tmp_path, monkeypatch):
    for name, line in ("first", "ab"), ("second", "xy"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "data.txt").write_text(f"{line}\n")
        (tmp_path / name / "spec.gram").write_text('data d = "data.txt"')
    monkeypatch.chdir(tmp_path / "first")
    data, specs = library.Data("data.txt"), [library.Spec.read("spec.gram"), library.Spec('data d = "*.txt"')]

    monkeypatch.chdir(tmp_path / "second")
    assert data.sequences() == [("a", "b")]
    for spec in specs:
        assert spec.read_data().sequences() == [("a", "b")]
        assert spec.with_model("m", "ngram", order=1).fit(progress=False).best.alphabet == ("a", "b")
