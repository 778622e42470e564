"""These tests compare the interpreter with a brute-force reference, and check its limits."""

import dataclasses
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brute_force
from gramdsl.api import InputError, Limits, Source
from support import create_family, enumerate_outputs, load_fleet_family

EXHAUSTIVE_LIMITS = Limits(steps=20_000, outputs=20_000, log_probability=-7, calls=7, length=9, set_size=4)
A_PLUS_PROGRAM = "F0(x) = pair(if(flip(1/3), \"\", F0(x)), 'a')"


@settings(max_examples=500)
@given(st.integers(0, 10**9))
def test_outputs_equal_brute_force(seed):
    factors = brute_force.generate_random_program(seed, "abc")
    expected = brute_force.compute_output_distribution(factors, "abc", EXHAUSTIVE_LIMITS)
    assert enumerate_outputs(brute_force.format_program(factors), "abc", EXHAUSTIVE_LIMITS) == pytest.approx(
        expected, rel=1e-12
    )


def test_memoised_calls_return_the_same_value():
    actual = enumerate_outputs("F0(x) = sample(alphabet); F1(x) = append(Fm0(x), Fm0(x))", "ab", Limits())
    assert actual == {"aa": 0.5, "bb": 0.5}


@pytest.mark.parametrize(
    ("limit", "max_length"),
    [
        ({"calls": 3}, 4),
        ({"length": 5}, 5),
        ({"outputs": 2}, 2),
        ({"log_probability": -2}, 3),
        ({"steps": 3}, 0),
    ],
)
def test_each_limit_discards_the_remaining_probability(limit, max_length):
    expected = {"a" * n: (2 / 3) ** (n - 1) / 3 for n in range(1, max_length + 1)}
    assert enumerate_outputs(A_PLUS_PROGRAM, "a", Limits(**limit)) == pytest.approx(expected)


EXPLOSIVE_PROGRAMS = [
    "F0(x) = F0(x)",
    "F0(x) = if(empty(pair(x, 'a')), x, append(Fm0(pair(x, 'a')), F0(x)))",
    "F0(x) = if(flip(1/24), x, F0(append(pair(x, 'a'), append(x, x))))",
    "F0(x) = if(flip(1/2), sample(alphabet), insert(F0(F0(x)), append(Fm0(F0(x)), F0(sample(alphabet)))))",
    "F0(x) = if(flip(1/2), x, F0(sample(union(alphabet, single(append(x, sample(remove(alphabet, x))))))))",
]


@pytest.mark.parametrize("text", EXPLOSIVE_PROGRAMS)
@pytest.mark.parametrize("alphabet_size", [2, 5000])
def test_explosive_programs_terminate_within_the_minimum_memory(text, alphabet_size):
    alphabet = ["a", *(f"<{index}>" for index in range(1, alphabet_size))]
    limits = Limits(
        steps=10**6,
        outputs=10**5,
        log_probability=-700,
        calls=20_000,
        length=10**7,
        set_size=10**5,
        memory=4,
        work=10**7,
    )
    assert 0 <= sum(enumerate_outputs(text, alphabet, limits).values()) <= 1 + 1e-9


def test_sampling_from_thousands_of_symbols_is_uniform():
    alphabet = [f"w{index}" for index in range(3000)]
    actual = enumerate_outputs(
        'F0(x) = sample(remove(alphabet, "w7"))', alphabet, Limits(steps=4000, outputs=4000)
    )
    assert actual == pytest.approx({word: 1 / 2999 for word in alphabet if word != "w7"})


def test_multiple_arguments_are_preserved_across_forks_and_calls():
    family = create_family("""use strings, logic, chance
        hypotheses Two(x: Str, y: Str) -> Str { Str -> x | y | memo(Factor, Str, Str) [0.1] }
        model m = program(Two)""")
    text = """F0(x, y) = if(flip(1/2), append(x, y), append(y, x))
              F1(x, y) = append(append(Fm0("a", "b"), Fm0("a", "c")), append(Fm0("a", "b"), y))"""
    assert enumerate_outputs(text, "abc", Limits(), family) == dict.fromkeys(
        ["abacab", "abcaab", "baacba", "bacaba"], 0.25
    )


def build_program_model(text, alphabet="ab"):
    return load_fleet_family().parse_model(Source("test", text), tuple(alphabet), None)


def test_samples_follow_the_enumerated_distribution():
    text = "F0(x) = if(flip(3/8), sample(alphabet), pair(F0(x), 'b'))"
    count, expected = (
        40_000,
        enumerate_outputs(text, "ab", dataclasses.replace(EXHAUSTIVE_LIMITS, log_probability=-5)),
    )
    sample_counts = Counter(map("".join, build_program_model(text).sample(count, np.random.default_rng(1))))
    for string, probability in expected.items():
        assert abs(sample_counts[string] - count * probability) < 4.5 * math.sqrt(count * probability)


def test_sampling_warns_when_a_limit_discards_samples(monkeypatch):
    monkeypatch.setattr("logging.Logger.warning", lambda _, message: warnings.append(message))
    warnings = []
    strings = build_program_model('F0(x) = if(flip(1/3), "a", append(F0(x), F0(x)))').sample(
        50, np.random.default_rng(1)
    )
    assert len(strings) == 50
    assert "10,000 calls" in warnings[0]


def test_sampling_a_program_that_never_ends_is_an_error():
    with pytest.raises(InputError, match="hardly ever gives a string"):
        build_program_model("F0(x) = pair(F0(x), 'a')").sample(1, np.random.default_rng(1))
