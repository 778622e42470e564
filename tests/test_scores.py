"""Priors and likelihoods of typed programs."""

import dataclasses
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import brute_force
from gramdsl import Run
from gramdsl.api import Dataset, Limits, Source
from support import STORED, create_dataset, create_family, enumerate_outputs, load_fleet_family

A_N_B_N = 'F0(x) = append(append("a", if(flip(1/2), "", F0(x))), "b")'


def create_model(text, data, family=None):
    return (family or load_fleet_family()).parse_model(Source("test", text), None, data)


@given(st.integers(0, 10**9), st.dictionaries(st.text("abc", max_size=8), st.integers(1, 9), min_size=1))
def test_likelihood_equals_the_sum_over_outputs_and_cuts(seed, counts):
    text, limits = (
        brute_force.format_program(brute_force.generate_random_program(seed, "abc")),
        Limits(outputs=30, length=40),
    )
    strings = enumerate_outputs(text, "abc", limits)
    expected = sum(
        count * brute_force.compute_noisy_log_probability(strings, row, 3) for row, count in counts.items()
    )
    model = create_model(
        text,
        create_dataset(counts).extend_alphabet("abc"),
        dataclasses.replace(load_fleet_family(), limits=limits),
    )
    assert model.summary()["log_likelihood"] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("row", ["", "b" * 400, "a" * 300, "a" * 300 + "b" * 500, "a" * 513, "a" * 512])
def test_long_strings_do_not_underflow(row):
    doubling_program = (
        "F0(x) = append(x, x); F1(x) = F0(F0(F0(x))); F2(x) = if(flip(1/2), x, F1(F1(F1(pair(x, 'a')))))"
    )
    expected = brute_force.compute_noisy_log_probability({"": 0.5, "a" * 512: 0.5}, row, 2)
    data = Dataset.of([row]).extend_alphabet("ab")
    model = create_model(doubling_program, data)
    assert model.summary()["log_likelihood"] == pytest.approx(expected, rel=1e-12)
    assert model.log_probabilities(data) == pytest.approx([expected], rel=1e-12)


def test_a_sequence_of_a_million_tokens_has_a_finite_score():
    data = Dataset.of(["ab" * 500_000])
    assert create_model(A_N_B_N, data).log_probabilities(data) == pytest.approx(
        [1e6 * math.log(0.005)], rel=1e-4
    )


def test_scores_go_past_the_limits_of_the_search():
    data = Dataset.of(["a" * 300 + "b" * 300])
    assert create_model(A_N_B_N, data).log_probabilities(data) == pytest.approx(
        [300 * math.log(0.5)], abs=0.03
    )


def test_nonterminating_paths_never_lower_a_score_below_that_of_the_search():
    text = """F0(x) = F0(pair(x, 'a'))
        F1(x) = if(flip(1/24), sample(alphabet), append(sample(alphabet), if(flip(1/3), F1(x), F0(x))))"""
    data = Dataset.of(["abbab", "aabba", "babab"])
    model = create_model(text, data)
    assert model.log_probabilities(data).sum() >= model.summary()["log_likelihood"] - 1e-9


def test_an_unseen_symbol_costs_a_noise_symbol_and_its_weight():
    model = load_fleet_family().parse_model(Source("test", "F0(x) = pair(x, 'a')"), ("a", "b"), None)
    with_seen, with_unseen = model.log_probabilities(Dataset.of(["ab", "ac"]))
    assert with_seen == pytest.approx(brute_force.compute_noisy_log_probability({"a": 1}, "ab", 2))
    assert with_unseen == pytest.approx(with_seen + math.log(1e-9 / 257**2))


def test_a_program_of_release_0_3_0_scores_an_unseen_symbol_as_any_noise_symbol():
    model = Run.open(STORED / "format-1-with-data" / "run").best
    # No output of the program starts with these, so noise produces every symbol.
    with_seen, with_unseen = model.score([[model.alphabet[-1]] * 3, ["unseen"] * 3]).log_probabilities
    assert with_unseen == pytest.approx(with_seen)


SMALL_SPEC = """use strings, logic, chance
    hypotheses H(x: Str) -> Str {
      Str -> x [4] | Word [2] | append(Str, Str) | if(flip(uniform(0, 1/2)), Str, "")
      Word: Str -> each(alphabet) [3] | append(x, x)
    }
    model m = program(H, prior: %s)"""
DATA = Dataset.of(["ab"])


@pytest.mark.parametrize(
    ("body", "probability"),
    [
        ("x", 1 / 2),
        ('append("a", x)', 1 / 8 * (1 / 4 * 3 / 8) * 1 / 2),
        ("append(x, x)", 1 / 4 * 1 / 4),  # the more probable of its two derivations
        ('if(flip(0.123), x, "")', 1 / 8 * 2 * 1 / 2),
    ],
)
def test_the_fixed_prior_is_the_product_of_rule_probabilities(body, probability):
    summary = create_model(f"F0(x) = {body}", DATA, create_family(SMALL_SPEC % "fixed")).summary()
    assert summary["log_prior"] == pytest.approx(math.log(probability / 4))


@pytest.mark.parametrize("body", ['if(flip(0.6), x, "")', "if(flip(0.1), x, x)", "head(x)"])
def test_a_program_outside_the_grammar_has_prior_zero_and_a_likelihood(body):
    summary = create_model(f"F0(x) = {body}", DATA, create_family(SMALL_SPEC % "fixed")).summary()
    assert summary["log_prior"] == -math.inf < summary["log_likelihood"]


def test_rational_rules_is_a_ratio_of_beta_functions():
    def compute_log_beta(counts):
        return sum(map(math.lgamma, counts)) - math.lgamma(sum(counts))

    summary = create_model(
        'F0(x) = append("a", append("a", x))', DATA, create_family(SMALL_SPEC % "rational_rules")
    ).summary()
    rule_counts = [1, 2, 2, 0], [2, 0, 0]
    expected = sum(
        compute_log_beta([count + 1 for count in counts]) - compute_log_beta([1] * len(counts))
        for counts in rule_counts
    )
    assert summary["log_prior"] == pytest.approx(expected)


def test_precision_and_recall_count_the_top_strings():
    data = create_dataset(Counter({"a": 5, "b": 3, "cc": 1, "ccc": 1}))
    summary = create_model("F0(x) = sample(alphabet)", data).summary()
    assert (summary["precision"], summary["recall"]) == (2 / 3, 1 / 2)
    assert summary["strings"] == [{"sequence": [symbol], "probability": 1 / 3} for symbol in "abc"]
