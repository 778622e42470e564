"""These tests check that the built-ins pass the conformance checks, and that plugins with a defect fail."""

import dataclasses
import itertools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pytest

import gramdsl_std
from formats import FORMATS
from gramdsl import api
from gramdsl.api import Arena, Dataset, PrimitiveSet, Promises, Registry, Str
from gramdsl.compiler.spec import read_spec
from gramdsl.conformance import (
    ConformanceError,
    check_family,
    check_likelihood,
    check_plugin,
    check_primitives,
    check_prior,
    check_reader,
    check_sampler,
    check_step,
)
from gramdsl.runtime.arena import make_handle
from gramdsl_std.families.ngram.family import NgramFamily
from gramdsl_std.families.ngram.model import NgramModel
from gramdsl_std.likelihoods.gaussian_noise import GaussianNoise
from gramdsl_std.likelihoods.noisy_labels import NoisyLabels
from gramdsl_std.likelihoods.tail_noise import TailNoise
from gramdsl_std.primitives.strings import strings
from gramdsl_std.samplers.tempering import Metropolis, Tempering
from support import EXAMPLES, create_family, create_plugin

CALL_COUNTER = itertools.count()  # global state, which makes a plugin irreproducible
READER_EXAMPLES = {name: text for name, text, _ in reversed(FORMATS.values())} | {
    "abbadingo": "3 2\n1 2 a b\n0 1 b\n1 0\n",
    "conll": "birds\tn\nsing\tv\n\nfrogs\tn\n",
    "fasta": ">one\nGAT\nTA\n>two\nAC\n",
    "trees": "(S (N birds) (V sing))\n(S (N frogs))\n",
    "rows": "x,note,y\n1,,a\n2,b,c\n",
    "lines": "a b\t2\nb\t1\n",
}
STEP_CASES = {
    "drop": ([("a",)], ["bc", "bbcc", "", "cb"]),
    "keep": ([("a",)], ["a", "aa", "", "a"]),
    "merge": ([("a", "b"), "c"], ["ccc", "cccccc", "", "ccc"]),
    "rename": (["a", "z"], ["zbc", "zzbbcc", "", "czb"]),
    "split_at": ([("b",)], ["a", "c", "aa", "cc"]),
    "strip": ([("a",)], ["bc", "bbcc", "", "cab"]),
    "per": ([("file",)], ["abc", "aabbcc", "", "cab"]),
}


def expect_violation(message):
    return pytest.raises(ConformanceError, match=re.escape(message))


def get_cold_chain_nodes(state):
    rung = state["rungs"][0]
    return state["nodes"][rung["chain"], : rung["size"]]


def test_built_ins_without_required_options_conform():
    check_plugin(gramdsl_std, skip=["program", *READER_EXAMPLES, *STEP_CASES])


@pytest.mark.parametrize("name", READER_EXAMPLES)
def test_built_in_reader_conforms(name, tmp_path):
    path = tmp_path / "data.txt"
    path.write_text(READER_EXAMPLES[name])
    check_reader(Registry().find(api.Reader, name)(), path)


@pytest.mark.parametrize("name", STEP_CASES)
def test_built_in_step_conforms_and_returns_expected_sequences(name):
    options, expected = STEP_CASES[name]
    data = check_step(Registry().find(api.Step, name)(*options))
    assert ["".join(data.sequence(row)) for row in data.rows[:4]] == expected


def test_program_family_conforms_on_sequences():
    check_family(create_family("import fleet  model m = program(Fleet)"), steps=20_000)


@pytest.mark.parametrize("name", ["concept", "curve", "number-game", "plurals", "reverse"])
def test_program_family_conforms_on_tables(name):
    spec = read_spec(EXAMPLES / "functions" / f"{name}.gram", Registry())
    check_family(*spec.models.values(), data=spec.data.read())


def test_row_likelihoods_conform_with_a_custom_type_or_a_fixed_option():
    spec = "use lists  hypotheses H(x: List) -> List { List -> x | nil | rest(List) | cons(1, List) }"
    check_likelihood(NoisyLabels(), spec=spec, rows=[("1 2", "2"), ("1 2", "1 2"), ("", "")])
    check_likelihood(GaussianNoise(0.5))


@pytest.mark.parametrize("sampler", [Metropolis(draws=1000), Tempering(draws=1000)])
def test_built_in_sampler_matches_the_exact_posterior(sampler):
    check_sampler(sampler, current=get_cold_chain_nodes)


def read_uninitialized(arena: Arena, string: Str) -> int:
    return arena.units[arena.allocate(1)]


def overwrite_input(string: Str) -> Str:
    if string:
        string.arena.units[api.start_of(string.handle)] = 0
    return string


def invert_length(string: Str) -> float:
    return 1 / len(string)


def return_invalid_symbol(arena: Arena) -> Str:
    start = arena.top
    arena.push(arena.alphabet_size)
    return api.string_since(arena, start)


def exceed_length_limit(arena: Arena, string: Str) -> Str:
    start = arena.top
    arena.push_copy(string.handle)
    arena.push(0)
    return Str(arena, arena.make_handle_since(start))


def return_unallocated(arena: Arena) -> Str:
    return Str(arena, make_handle(arena.top, 2))


def fail_always(string: Str) -> Str:
    return string * 99 if string else string.then(99)


def yield_excess_probability() -> Iterator[tuple[int, float]]:
    yield 1, 0.6
    yield 2, 0.6


def yield_ascending() -> Iterator[tuple[int, float]]:
    yield 1, 0.0
    yield 2, 0.6


def return_second(first: Str, second: Str) -> Str:
    return second


def return_input(string: Str) -> Str:
    return string


def call_unsupported_method(string: Str) -> Str:
    return string.upper()


@pytest.mark.parametrize("python", [False, True])
@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (read_uninitialized, {}, "read_uninitialized('') returned two different results"),
        (overwrite_input, {}, "overwrote units that it did not allocate"),
        (invert_length, {}, "invert_length('') raised ZeroDivisionError"),
        (return_invalid_symbol, {}, "return_invalid_symbol() returned a symbol outside the alphabet"),
        (exceed_length_limit, {}, "13 symbols, above the limit of 12"),
        (return_unallocated, {}, "returned units that were never allocated"),
        (fail_always, {}, "`fail_always` never returned a value"),
        (
            yield_excess_probability,
            {},
            "yield_excess_probability() yielded a probability below 0, or a total above 1",
        ),
        (yield_ascending, {"promises": Promises(likeliest_first=True)}, "violates `likeliest_first`"),
        (return_second, {"promises": Promises(empty_is_neutral=True)}, "'') violates `empty_is_neutral`"),
        (return_input, {"promises": Promises(empty_is_neutral=True)}, "must take two values"),
        (return_input, {"promises": Promises(undoes=strings["tail"])}, "is not inverted by `return_input`"),
        (return_input, {"name": "call"}, "cannot call a primitive named `call`"),
    ],
)
def test_invalid_primitive_is_rejected(function, options, message, python):
    primitives = PrimitiveSet("defective")
    primitives.primitive(python=python, **options)(function)
    with expect_violation(message):
        check_primitives(primitives)


def test_compile_error_shows_the_source_line():
    primitives = PrimitiveSet("defective")
    primitives.primitive(call_unsupported_method)
    with expect_violation("return string.upper()"):
        check_primitives(primitives)


class Opaque(api.Boxed):
    pass


def test_type_without_a_producer_needs_examples():
    opaque = PrimitiveSet("opaque")

    @opaque.primitive(python=True)
    def get_size(value: Opaque) -> int:
        return api.size_of(value.handle)

    with expect_violation("pass `examples`"):
        check_primitives(opaque)
    check_primitives(opaque, examples={"Opaque": [(1, 2)]})


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (
            {"read": lambda text: [{"1": 1}[text]]},
            "Cell.read('') must return 16-bit units or raise a ValueError",
        ),
        ({"read": lambda text: [int(text)]}, "Cell.read('-1') must return 16-bit units"),
        ({"show": set}, "Cell.show must return JSON"),
        (
            {"read": lambda text: [len(text)], "show": str},
            "Cell.show([7]) returned '[7]', which `read` parses as [3]",
        ),
    ],
)
def test_invalid_read_or_show_is_rejected(members, message):
    cells = PrimitiveSet("cells")
    cell_type = type("Cell", (api.Boxed,), members)

    @cells.primitive(python=True)
    def return_cell(value: cell_type) -> cell_type:
        return value

    with expect_violation(message):
        check_primitives(cells, examples={"Cell": [[7]]})


class _NodeCostState(api.Struct):
    cost: float
    drift: float

    @api.entry
    def log_probability(self, program: api.Program) -> float:
        self.cost += self.drift
        return -self.cost * program.size


@dataclass(frozen=True)
class NodeCostPrior(api.Prior):
    name = "node_cost"
    cost: float = 3.0
    drift: float = 0.0

    def bind(self, tables):
        return _NodeCostState(cost=self.cost, drift=self.drift).log_probability


@dataclass(frozen=True)
class UncompiledPrior(NodeCostPrior):
    def bind(self, tables):
        return lambda program: -3.0 * program.size


@dataclass(frozen=True)
class UnserializablePrior(NodeCostPrior):
    table: frozenset = frozenset()


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (NodeCostPrior(0.5), "which is above 1"),
        (NodeCostPrior(drift=0.01), "depends on previous calls"),
        (UncompiledPrior(), "an @entry method"),
        (UnserializablePrior(), "a type that a spec cannot express"),
    ],
)
def test_invalid_prior_is_rejected(prior, message):
    check_prior(NodeCostPrior())
    with expect_violation(message):
        check_prior(prior)


@dataclass(frozen=True)
class DefectiveNoise(TailNoise):
    name = "defective"
    defect: str = ""

    def prepare(self, data, alphabet_size, limits):
        if self.defect == "counts":
            data = data.replace_counts(np.ones_like(data.counts))
        size = {"one symbol": 1, "data alphabet": len(data.alphabet)}.get(self.defect, alphabet_size)
        create_scorer = super().prepare(data, size, limits)
        return itertools.repeat(create_scorer()).__next__ if self.defect == "shared" else create_scorer


@pytest.mark.parametrize(
    ("defect", "message"),
    [
        ("counts", "but the rows' sum is"),
        ("one symbol", "which is above 1"),
        ("data alphabet", "a sequence's score depends on the other sequences"),
        ("shared", "a separate scorer"),
    ],
)
def test_invalid_likelihood_is_rejected(defect, message):
    with expect_violation(message):
        check_likelihood(DefectiveNoise(defect=defect))


@dataclass(frozen=True)
class TwoLabels(NoisyLabels):
    name = "two_labels"

    def _count_labels(self, rows, signature):
        return 2


@dataclass(frozen=True)
class UnfittedNoise(GaussianNoise):
    name = "unfitted_noise"

    def settled(self, rows, signature, machine):
        return self


def test_invalid_row_likelihood_is_rejected():
    with expect_violation("the probabilities of mutually exclusive observations"):
        check_likelihood(TwoLabels())
    with expect_violation("but the rows' sum is"):
        check_likelihood(UnfittedNoise())
    with expect_violation("needs programs that give Float; pass a `spec`"):
        check_likelihood(GaussianNoise(), spec="hypotheses H(x: Int) -> Int { Int -> x }")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda chain: None, "must return a `Chain`"),
        (lambda chain: replace(chain, log_priors=chain.log_priors + 1), "the wrong log priors"),
        (lambda chain: replace(chain, log_evidence=chain.log_evidence + 0.3), "its log evidence is"),
        (lambda chain: replace(chain, is_enumeration=True), "each program once"),
    ],
)
def test_invalid_draws_are_rejected(monkeypatch, change, message):
    original = Tempering.draws_of
    monkeypatch.setattr(Tempering, "draws_of", lambda *arguments: change(original(*arguments)))
    with expect_violation(message):
        check_sampler(Tempering(draws=500))


@dataclass(frozen=True)
class DefectiveSampler(Metropolis):
    name = "defective"
    defect: str = ""

    def start(self, posterior, data):
        state = super().start(posterior, data)
        if self.defect == "list":
            state["traces"] = [0.0]
        return state

    def advance(self, posterior, state, generator, steps):
        if self.defect == "global state":
            generator = np.random.default_rng(next(CALL_COUNTER))
        if self.defect == "reseeded":
            generator = np.random.default_rng(generator.integers(99))
        if self.defect == "prior":
            posterior.rule_prior = NodeCostPrior().bind(posterior.tables)
        super().advance(posterior, state, generator, 0 if self.defect == "idle" else steps)
        if self.defect == "rebound":
            state["nodes"] = state["nodes"].copy()


@pytest.mark.parametrize(
    ("defect", "message"),
    [
        ("list", "only NumPy arrays"),
        ("global state", "two runs with the same seed differ"),
        ("reseeded", "must equal one call with their total"),
        ("rebound", "in place"),
        ("prior", "it passed `visit` a log posterior"),
        ("idle", "never passed `visit` the best program"),
    ],
)
def test_invalid_sampler_is_rejected(defect, message):
    with expect_violation(message):
        check_sampler(DefectiveSampler(defect=defect))


def test_chain_at_the_wrong_temperature_is_rejected():
    def get_hot_chain_nodes(state):
        return get_cold_chain_nodes(state | {"rungs": state["rungs"][::-1]})

    with expect_violation("but the posterior probability is"):
        check_sampler(Tempering(chains=2), current=get_hot_chain_nodes)


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        ("save", lambda saved, *_: saved | {"noise": next(CALL_COUNTER)}, "returned different models"),
        ("save", lambda saved, *_: saved | {"set": {1}}, "must return JSON"),
        (
            "save",
            lambda saved, *_: saved | {"alphabet": saved["alphabet"][::-1]},
            "the loaded model has a different",
        ),
        ("summary", lambda summary, *_: summary | {"log_likelihood": -1.0}, "but the data's scores sum to"),
        ("log_probabilities", lambda scores, data: scores[:99], "one value per distinct item"),
        ("log_probabilities", lambda scores, data: scores * math.nan, "returned NaN"),
        ("log_probabilities", lambda scores, data: scores + ("\0" in data.alphabet), "the data's alphabet"),
        ("log_probabilities", lambda scores, data: scores + (len(scores) > 99), "which is above 1"),
        ("sample", lambda samples, *_: samples[1:], "returned 3999 sequences for a `count` of 4000"),
        ("sample", lambda samples, *_: [sample[:2] for sample in samples], "but a probability of"),
        ("sample", lambda samples, *_: [(*sample, "end") for sample in samples], "outside the alphabet"),
        ("describe", lambda sections, *_: ["text"], "must return `Section`s"),
    ],
)
def test_invalid_model_is_rejected(monkeypatch, method, change, message):
    original = getattr(NgramModel, method)
    monkeypatch.setattr(
        NgramModel, method, lambda model, *arguments: change(original(model, *arguments), *arguments)
    )
    with expect_violation(message):
        check_family(NgramFamily())


@dataclass(frozen=True)
class UncheckedJsonReader(api.Reader):
    name = "unchecked_json"

    def read(self, file):
        return Dataset.of(json.loads(api.Source.read(file).text))


@dataclass(frozen=True)
class MatchAllReader(UncheckedJsonReader):
    @classmethod
    def recognises(cls, file, head):
        return 1


@dataclass(frozen=True)
class NumericSymbolReader(UncheckedJsonReader):
    def read(self, file):
        return Dataset.of([[1, 2]])


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        (UncheckedJsonReader(), "a file that is empty raised JSONDecodeError"),
        (MatchAllReader(), "returned true for a file of plain lines"),
        (NumericSymbolReader(), "must be a non-empty string"),
    ],
)
def test_invalid_reader_is_rejected(tmp_path, reader, message):
    path = tmp_path / "rows.json"
    path.write_text('[["a", "b"]]')
    with expect_violation(message):
        check_reader(reader, path)


def overwrite_symbols(data):
    data.symbols[:] = 0
    return data


@pytest.mark.parametrize(
    ("apply", "message"),
    [
        (overwrite_symbols, "it modified its input"),
        (lambda data: Dataset.of(map(data.sequence, data.rows)), "it lost the rows' traits"),
        (lambda data: replace(data, row_counts=None).normalize(), "it lost the rows' counts"),
        (lambda data: replace(data, symbols=data.symbols + 1), "outside the alphabet"),
        (lambda data: replace(data, symbols=data.symbols // 2), "the alphabet is unsorted"),
    ],
)
def test_invalid_step_is_rejected(apply, message):
    members = {"name": "defective", "apply": staticmethod(apply)}
    step_class = dataclasses.make_dataclass(
        "Defective", [], bases=(api.Step,), namespace=members, frozen=True
    )
    with expect_violation(message):
        check_step(step_class())


def test_check_plugin_reports_invalid_conflicting_and_unchecked_items():
    with expect_violation("the prior `node_cost`: the result of `bind` must be"):
        check_plugin(create_plugin(priors=[UncompiledPrior]))
    with expect_violation("`strings` is claimed by gramdsl_std and plugin"):
        check_plugin(create_plugin(primitives=[PrimitiveSet("strings")]))
    with expect_violation("the reader `unchecked_json` needs a file"):
        check_plugin(create_plugin(readers=[UncheckedJsonReader]))
    check_plugin(
        create_plugin(priors=[NodeCostPrior], readers=[UncheckedJsonReader]), skip=["unchecked_json"]
    )
