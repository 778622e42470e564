"""The conversions that the built-in models offer."""

import itertools

import numpy as np
import pytest

from gramdsl.api import Dataset, Work
from gramdsl.extension.capabilities import ConvertsToAutomaton
from gramdsl_std.families.ngram.family import NgramFamily


@pytest.mark.parametrize("order", [1, 2, 4])
def test_ngram_converts_to_an_automaton_with_the_same_probabilities(order):
    data = Dataset.of(["abc", "aab", "", "cabba", "b"], [3, 1, 1, 2, 5])
    model = NgramFamily(range(order, order + 1)).fit(data, Work(0, 1)).unsmoothed()
    strings = Dataset.of(string for length in range(6) for string in itertools.product("abc", repeat=length))

    assert isinstance(model, ConvertsToAutomaton)
    automaton = model.convert_to_automaton()

    assert automaton.is_deterministic
    for row, expected in enumerate(model.log_probabilities(strings)):
        state, probability = 0, 1.0
        for symbol in strings.sequence(row):
            (arc,) = np.flatnonzero((automaton.sources == state) & (automaton.symbols == "abc".index(symbol)))
            state, probability = automaton.targets[arc], probability * automaton.weights[arc]
        assert np.log(probability * automaton.stops[state]) == pytest.approx(expected)
