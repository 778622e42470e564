"""These tests use third-party plugins that import only `gramdsl.api`."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
import numpy as np
import pytest

from gramdsl import api
from gramdsl.api import Char, Limits, PrimitiveSet, Str, ValueType
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.prior_tables import compile_grammar
from gramdsl.compiler.spec import check_spec
from support import EXAMPLES, create_family, create_plugin, enumerate_outputs, install_plugin

extras = PrimitiveSet("extras")
Count = Annotated[int, ValueType("Count", int, 0, 5)]


@extras.primitive
def roll_die(face_count: Count) -> Iterator[tuple[Count, float]]:
    for face in range(1, face_count + 1):
        yield face, 1 / face_count


@extras.primitive
def repeat_string(string: Str, count: Count) -> Str:
    return string * count


@extras.primitive
def double_count(count: Count) -> Count:
    return 2 * count


@extras.primitive
def get_third(string: Str) -> Char:
    return string[2]


@extras.primitive
def remove_symbol(string: Str, symbol: Char) -> Str:
    result = string[:0]
    for candidate in string[::-1][::-1]:
        if candidate != symbol:
            result = result.then(candidate)
    return result if symbol in string else string[-2:]


@extras.primitive
def find_most_frequent(arena: api.Arena, string: Str) -> Char:
    counts = np.zeros(arena.alphabet_size)
    for symbol in string:
        counts[symbol] += 1
    return counts.argmax()


EXTRAS_SPEC = """use strings, extras
    hypotheses H(x: Str) -> Str { Str -> repeat_string("a", Count)  Count -> each(1..3) | roll_die(Count) }
    model m = program(H)"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('repeat_string("a" "b", roll_die(2))', {"ab": 1 / 2, "abab": 1 / 2}),
        (
            'repeat_string("a", double_count(roll_die(4)))',
            {"aa": 1 / 4, "aaaa": 1 / 4},
        ),  # 6 and 8 are not Counts
        (
            'pair(x, get_third(repeat_string("a" "b", roll_die(2))))',
            {"a": 1 / 2},
        ),  # an error fails only its path
        ('append(remove_symbol("a" "b" "a", \'a\'), remove_symbol("a" "a" "a", \'b\'))', {"baa": 1}),
        ('pair(x, find_most_frequent("a" "b" "b"))', {"b": 1}),
    ],
)
def test_primitives_with_a_custom_type_return_expected_outputs(body, expected):
    family = create_family(EXTRAS_SPEC, {"mine": create_plugin(primitives=[extras])})
    assert enumerate_outputs(f"F0(x) = {body}", "ab", Limits(), family) == expected


def test_outcome_probabilities_above_one_are_rejected(gramdsl):
    improper = PrimitiveSet("improper")

    @improper.primitive
    def keep_or_double(string: Str) -> Iterator[tuple[Str, float]]:
        yield string, 1.0
        yield string + string, 0.5

    Path("a.gram").write_text("""use improper  hypotheses H(x: Str) -> Str { Str -> keep_or_double("a") }
        data d = ["a"]  model m = program(H)""")
    plugins = {"mine": create_plugin(primitives=[improper])}
    for arguments in ["run", "--steps", 9], ["sample", "--program", 'F0(x) = keep_or_double("a")']:
        assert "impossible probabilities" in gramdsl(*arguments, "a.gram", plugins=plugins).err


def test_duplicate_set_name_error_names_both_plugins(gramdsl):
    plugins = {"second": create_plugin(primitives=[PrimitiveSet("strings")])}
    for arguments in ["check", "fleet"], ["plugins"]:
        result = gramdsl(*arguments, plugins=plugins)
        assert result.status == 2
        assert "`strings` is claimed by the plugins gramdsl_std and second" in result.err


def test_duplicate_primitive_error_names_both_sets():
    other = PrimitiveSet("other")
    other.primitive(name="head")(repeat_string)
    with pytest.raises(api.InputError) as raised:
        create_family("use strings, other", {"second": create_plugin(primitives=[other])})
    assert "`strings` (plugin gramdsl_std) and `other` (plugin second)" in str(raised.value)


@pytest.mark.parametrize(
    "broken",
    [
        create_plugin(primitives=[7]),
        create_plugin(primitive=[extras]),
        create_plugin(primitives=extras),
        create_plugin(),
    ],
)
def test_invalid_plugin_affects_only_specs_that_use_it(gramdsl, broken):
    Path("a.gram").write_text("use extras")
    assert gramdsl("check", "fleet", plugins={"broken": broken}).status == 0
    assert "the plugin broken failed to load" in gramdsl("check", "a.gram", plugins={"broken": broken}).err


@dataclass(frozen=True)
class WordList:
    name: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class UniformWordsFamily(api.Family):
    """This family gives the same probability to each of `words`."""

    name = "uniform_words"
    words: WordList = api.option(help="the words")

    def prepare(self, data):
        log_likelihood = float(UniformWordsModel(self, (), 0).log_probabilities(data) @ data.counts)
        return lambda work: UniformWordsModel(self, data.alphabet, log_likelihood)

    @classmethod
    def load(cls, saved, registry):
        return UniformWordsModel(cls(WordList("", tuple(saved["words"]))), tuple(saved["alphabet"]), 0)


@dataclass
class UniformWordsModel(api.Model):
    family: UniformWordsFamily
    alphabet: tuple
    log_likelihood: float

    def log_probabilities(self, data):
        words = self.family.words.words
        is_member = ["".join(data.sequence(row)) in words for row in range(len(data.counts))]
        return np.where(is_member, -math.log(len(words)), -math.inf)

    def sample(self, count, generator):
        return list(map(tuple, generator.choice(self.family.words.words, count)))

    def summary(self):
        return {"log_likelihood": self.log_likelihood}

    def describe(self):
        return [api.Section("Words", " ".join(self.family.words.words))]

    def save(self):
        return {"words": self.family.words.words, "alphabet": self.alphabet}


@dataclass(frozen=True)
class JsonRows(api.Reader):
    name = "json_rows"

    def read(self, file):
        return api.Dataset.of(json.loads(api.Source.read(file).text))


def test_custom_family_block_reader_section_and_command_work_together(gramdsl):
    custom_plugin = create_plugin(
        families=[UniformWordsFamily],
        readers=[JsonRows],
        blocks=[api.BlockType("words", lambda name, body: WordList(name, tuple(body.text.split())))],
        report_sections=[
            api.ReportSection("size", lambda model, data: [api.Section(f"{data.tokens} tokens")])
        ],
        commands=[click.Command("hello", callback=lambda: click.echo("hi"))],
    )
    plugins = {"mine": custom_plugin}
    Path("rows.json").write_text('[["a", "b"], ["b"]]')
    Path("a.gram").write_text(
        'words Few { ab b }  data d = json_rows("rows.json")  model m = uniform_words(Few)'
    )
    out = gramdsl("run", "a.gram", "--out", "run", plugins=plugins).out
    assert "3 tokens" in out
    assert "ab b" in out
    scored = gramdsl("score", "run", "rows.json", "--json", plugins=plugins).json
    assert scored["log_probabilities"] == [math.log(0.5)] * 2
    assert gramdsl("hello", plugins=plugins).out == "hi\n"


class _ShortPriorState(api.Struct):
    @api.entry
    def log_probability(self, program: api.Program) -> float:
        return -2.0 * program.size


@dataclass(frozen=True)
class ShortPrior(api.Prior):
    name = "short"

    def bind(self, tables):
        return _ShortPriorState().log_probability


class _MeanLengthScorer(api.Struct):
    target_length: float

    @api.entry
    def log_likelihood(self, machine: api.Machine) -> float:
        machine.run()
        mean = 0.0
        for index in range(machine.outputs.count):
            output = machine.outputs.items[index]
            mean += output.probability * len(Str(machine.arena, output.value))
        return -10 * (mean - self.target_length) ** 2

    def log_probabilities(self, machine):
        return np.array([self.log_likelihood(machine)])


@dataclass(frozen=True)
class MeanLength(api.Likelihood):
    name = "mean_length"

    def prepare(self, data, alphabet_size, limits):
        return lambda: _MeanLengthScorer(target_length=data.tokens / data.sequences)


@api.entry
def _visit_program(posterior: api.Posterior, program: api.Program) -> None:
    posterior.visit(program, posterior.log_prior(program) + posterior.log_likelihood(program))


@dataclass(frozen=True)
class RuleEnumerator(api.Sampler):
    name = "rule_enumerator"

    def start(self, posterior, data):
        return {"next": np.zeros((), int)}

    def advance(self, posterior, state, generator, steps):
        program = api.Program(nodes=api.Node.array(1), size=1)
        for _ in range(steps):
            program.nodes["rule"] = state["next"] % posterior.tables.nonterminals["rules"][0]
            state["next"] += 1
            _visit_program(posterior, program)


def test_custom_prior_likelihood_and_sampler_work_together(gramdsl):
    Path("a.gram").write_text("""hypotheses H(x: Str) -> Str { Str -> "a" | "a" "a" | "a" "a" "a" }
        data d = ["aa"]
        model m = program(H, prior: short, likelihood: mean_length, sampler: rule_enumerator)""")
    plugins = {
        "mine": create_plugin(priors=[ShortPrior], likelihoods=[MeanLength], samplers=[RuleEnumerator])
    }
    programs = gramdsl("run", "a.gram", "--steps", 3, "--json", plugins=plugins).json["models"][0]["programs"]
    assert [program["log_posterior"] for program in programs] == [-2, -12, -12]
    assert programs[0]["text"] == 'F0(x) = "a" "a"'


class _DoublingScorer(api.Struct):
    @api.entry
    def log_likelihood(self, machine: api.Machine) -> float:
        error_count = 0
        for value in range(3):
            machine.inputs[0] = value
            machine.run()
            if machine.outputs.count != 1 or machine.outputs.items[0].value != 2 * value:
                error_count += 1
        return -9.0 * error_count


def test_likelihood_can_set_numeric_inputs_of_the_interpreter():
    text = "use extras  hypotheses H(n: Count) -> Count { Count -> n | 0 | double_count(Count) }"
    spec = check_spec(api.Source("a", text), api.Registry({"mine": create_plugin(primitives=[extras])}))
    compiled_grammar = compile_grammar(Grammar.from_hypotheses(spec.definitions["H"], (), 1), 2)
    machine = api.Machine(Limits(), 0)
    bytecode = compiled_grammar.create_bytecode(machine.arena, has_inputs=True)
    machine.load(bytecode)
    for rules, expected in ([2, 0], 0), ([0], -18), ([2, 1], -18):
        program = api.Program(nodes=api.Node.array(len(rules)), size=len(rules))
        program.nodes["rule"] = rules
        program.nodes["size"] = range(len(rules), 0, -1)
        bytecode.assemble(program)
        assert _DoublingScorer().log_likelihood(machine) == expected


def test_installed_example_plugin_is_discovered_and_used(gramdsl, monkeypatch, tmp_path):
    install_plugin(tmp_path, "gramdsl_reverse")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES / "reverse-plugin")
    spec = EXAMPLES / "reverse-plugin" / "mirror.gram"
    result = gramdsl("run", spec, "--steps", 2_000_000, "--seed", 1, "--out", "run", "--json").json
    (model,) = result["models"]
    assert "reverse(" in model["text"]
    samples = gramdsl("sample", "run", "-n", 99, "--seed", 1, "--json").json["sequences"]
    assert all(sample == sample[::-1] and len(sample) == 6 for sample in samples)


def test_editing_a_plugin_dependency_invalidates_the_kernel_cache(gramdsl, tmp_path):
    install_plugin(tmp_path, "mine")
    Path("mine.py").write_text("""
import helper
from gramdsl.api import PrimitiveSet, Str, hookimpl
mine = PrimitiveSet("mine")
@mine.primitive
def echo(string: Str) -> Str:
    return string * helper.get_repeat_count()
@hookimpl
def register_primitives():
    return [mine]""")
    Path("helper.py").write_text("""
from pathlib import Path
from gramdsl.api import kernel
REPEAT_COUNT = int(Path("count.txt").read_text())
@kernel
def get_repeat_count():
    return REPEAT_COUNT + 0""")
    Path("a.gram").write_text("use mine  hypotheses H(x: Str) -> Str { Str -> x }  model m = program(H)")

    def sample_output():
        arguments = "sample", "a.gram", "-n", "1", "--program", 'F0(x) = echo("a")'
        command = [sys.executable, "-B", "-m", "gramdsl", *arguments]
        environment = os.environ | {"PYTHONPATH": "."}
        return subprocess.run(command, capture_output=True, text=True, env=environment).stdout

    Path("count.txt").write_text("2")
    assert sample_output() == "aa\n"
    Path("count.txt").write_text("3")
    assert sample_output() == "aaa\n"
    Path("helper.py").write_text(Path("helper.py").read_text().replace("+ 0", "+ 1"))
    assert sample_output() == "aaaa\n"
