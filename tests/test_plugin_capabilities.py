"""These tests check that `check_family` rejects a capability that disagrees with the model's scores."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from gramdsl import api
from gramdsl.conformance import ConformanceError, check_family

DATA = api.Dataset.of(["", "a", "aa"], [4, 2, 1])


class GeometricModel(api.Model):
    """It gives aⁿ the probability 2⁻⁽ⁿ⁺¹⁾, and has every capability."""

    alphabet = ("a",)

    def __init__(self, family):
        self.family = family

    def log_probabilities(self, data):
        is_possible = [set(sequence) <= {"a"} for sequence in data.decode_items()]
        return np.where(is_possible, (data.lengths + 1) * math.log(0.5), -math.inf)

    def sample(self, count, generator):
        return [("a",) * (length - 1) for length in generator.geometric(0.5, count)]

    def summary(self):
        return {"log_likelihood": 11 * math.log(0.5)}

    def describe(self):
        return []

    def save(self):
        return {}

    def convert_to_automaton(self):
        return create_automaton(0.5, 0.5)

    def convert_to_grammar(self):
        return create_grammar(0.5, 0.5)

    def compute_length_totals(self, max_length):
        return 0.5 ** np.arange(1, max_length + 2)

    def decode_states(self, data, *, posterior):
        symbol_count = len(data.symbols)
        return api.Decoding(["Q"] * symbol_count, self.log_probabilities(data), np.ones(symbol_count))


@dataclass(frozen=True)
class GeometricFamily(api.Family):
    name = "geometric"

    def prepare(self, data):
        return lambda work: GeometricModel(self)

    @classmethod
    def load(cls, saved, registry):
        return GeometricModel(cls())


def create_automaton(loop_weight, stop_weight):
    return api.Automaton(("a",), ("Q",), [0], [0], [0], [loop_weight], [stop_weight])


def create_grammar(loop_weight, stop_weight):
    return api.Pcfg.of(("a",), {"S": {(0, "S"): loop_weight, (): stop_weight}})


def test_consistent_capabilities_conform():
    check_family(GeometricFamily(), data=DATA)


@pytest.mark.parametrize(
    ("method_name", "compute_result", "message"),
    [
        ("convert_to_automaton", lambda: create_automaton(0.4, 0.6), "result of `convert_to_automaton`"),
        ("convert_to_automaton", lambda: create_automaton(1, 1), "of the state Q sum to 2"),
        ("convert_to_grammar", lambda: create_grammar(0.4, 0.6), "result of `convert_to_grammar`"),
        ("convert_to_grammar", lambda: create_grammar(0.5, 0.2), "of the nonterminal S sum to 0.7"),
        ("compute_length_totals", lambda length: np.full(length + 1, 0.5), "0.5 for length 1"),
        ("decode_states", lambda data: api.Decoding([], data.lengths * 0.0), "got 0 states"),
        ("decode_states", lambda data: api.Decoding(data.symbols, data.lengths * 0.0), "more probable"),
        ("decode_states", lambda data: api.Decoding(data.symbols, data.lengths - 99.0), "`posterior` is"),
        ("compute_score_bounds", lambda data: api.ScoreBounds(*[data.lengths - 99.0] * 2), "outside the"),
    ],
)
def test_inconsistent_capability_is_rejected(monkeypatch, method_name, compute_result, message):
    def call_method(model, *arguments, **keywords):
        return compute_result(*arguments)

    monkeypatch.setattr(GeometricModel, method_name, call_method, raising=False)

    with pytest.raises(ConformanceError, match=message):
        check_family(GeometricFamily(), data=DATA)
