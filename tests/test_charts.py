"""These tests compare the chart with fixed-point iteration, finite differences and NLTK."""

import itertools
import math

import nltk
import numpy as np
import pytest
from hypothesis import assume, given

from gramdsl.algorithms.charts.inside import fill_log, fill_real
from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.api import Dataset, Work
from gramdsl.formalisms.grammars import string_enumeration
from gramdsl.formalisms.grammars.parsing import find_best_parses
from gramdsl.formalisms.grammars.partition_function import compute_partition_function
from gramdsl.formalisms.grammars.pcfg import Pcfg, fill_chart
from gramdsl_std.families.pcfg import initialization
from gramdsl_std.grammars.nltk import format_nltk_rules
from random_grammars import (
    ALPHABET,
    MAX_STRING_LENGTH,
    SHORT_STRING_DATASET,
    SHORT_STRINGS,
    compute_inside_values,
    compute_reference_probabilities,
    generate_grammars,
)

INFINITE_COUNT = 10**30  # the value at which the reference iteration saturates
MAX_PARSES = 6


@given(generate_grammars())
def test_inside_probabilities_match_fixed_point_iteration(grammar):
    expected = compute_reference_probabilities(grammar)
    for fill_batch in fill_real, fill_log:
        actual = np.exp(fill_chart(grammar.create_chart(SHORT_STRING_DATASET), fill_batch))
        assert actual == pytest.approx(expected, rel=1e-9, abs=1e-300)


@given(generate_grammars())
def test_parse_counts_match_fixed_point_iteration(grammar):
    unit_weights = {head: dict.fromkeys(bodies, 1) for head, bodies in grammar.build_table().items()}
    actual = np.exp(grammar.compute_log_parse_counts(SHORT_STRING_DATASET))
    expected = compute_inside_values(unit_weights, max_iterations=25)
    if expected:
        assert actual == pytest.approx([math.inf if count == INFINITE_COUNT else count for count in expected])
    assert (actual > 0).tolist() == [weight > 0 for weight in compute_inside_values(unit_weights, max)]


def iterate_nodes(tree):
    yield tree
    for child in tree.children:
        yield from iterate_nodes(child)


def get_rule_body(node):
    labels = (child.label for child in node.children if child.label != "ε")
    return tuple(ALPHABET.index(label) if label in ALPHABET else label for label in labels)


@given(generate_grammars())
def test_best_parses_are_distinct_valid_and_sorted(grammar):
    weights = grammar.build_table()
    cases = zip(
        SHORT_STRINGS,
        find_best_parses(grammar, SHORT_STRING_DATASET, MAX_PARSES),
        compute_inside_values(weights, max),
        np.exp(grammar.compute_log_parse_counts(SHORT_STRING_DATASET)),
        compute_reference_probabilities(grammar),
        strict=True,
    )
    for string, parses, max_probability, parse_count, total_probability in cases:
        actual = [math.exp(parse.log_probability) for parse in parses]
        assert len({parse.tree for parse in parses}) == len(parses) == round(min(parse_count, MAX_PARSES))
        assert actual[:1] == pytest.approx([max_probability] if max_probability else [])
        assert all(first >= second * (1 - 1e-12) for first, second in itertools.pairwise(actual))
        if parse_count <= MAX_PARSES:
            assert sum(actual) == pytest.approx(total_probability)
        else:
            assert sum(actual) <= total_probability * (1 + 1e-9)
        for parse, probability in zip(parses, actual, strict=True):
            nodes = list(iterate_nodes(parse.tree))
            rule_weights = [weights[node.label][get_rule_body(node)] for node in nodes if node.children]
            assert "".join(node.label for node in nodes if node.label in ALPHABET) == string
            assert math.prod(rule_weights) == pytest.approx(probability)


@given(generate_grammars(min_body_length=1))
def test_best_parses_match_nltk(grammar):
    nltk_grammar = nltk.PCFG.fromstring(format_nltk_rules(grammar, is_weighted=True))
    parser = nltk.ViterbiParser(nltk_grammar)
    body_symbols = {symbol for rule in nltk_grammar.productions() for symbol in rule.rhs()}
    for string, parses in zip(
        SHORT_STRINGS[1:], find_best_parses(grammar, SHORT_STRING_DATASET)[1:], strict=True
    ):
        expected = [tree.prob() for tree in parser.parse(list(string))] if set(string) <= body_symbols else []
        assert [math.exp(parse.log_probability) for parse in parses] == pytest.approx(expected)


def create_parsable_data(grammar):
    """Return the test strings that `grammar` generates, with counts from 1 to 3."""
    is_generated = np.array(compute_reference_probabilities(grammar)) > 0
    assume(is_generated.any())
    return SHORT_STRING_DATASET.replace_counts(
        np.where(is_generated, 1 + np.arange(len(SHORT_STRINGS)) % 3, 0)
    )


@given(generate_grammars())
def test_expected_counts_match_finite_differences(grammar):
    data = create_parsable_data(grammar)
    counts = np.zeros(len(grammar.weights))
    expectation = grammar.create_expectation(data, counts)
    log_likelihood = expectation.compute_counts()
    assert expectation.compute_counts() == log_likelihood

    step = 1e-7
    for direction, count in zip(np.eye(len(counts)), counts, strict=True):
        perturbed_grammar = grammar.replace_values(grammar.weights * (1 - step * direction))
        difference = log_likelihood - perturbed_grammar.compute_log_probabilities(data) @ data.counts
        assert difference / step == pytest.approx(count, rel=1e-4, abs=1e-4)


@given(generate_grammars())
def test_inside_outside_never_decreases_the_likelihood(grammar):
    estimator = EmEstimator(create_parsable_data(grammar), 1000)
    scores = [estimator.run_em(Work(0, 1), grammar, steps).log_likelihood for steps in range(1, 9)]
    assert all(current >= previous - 1e-9 for previous, current in itertools.pairwise(scores))


def test_dense_grammar_has_consistent_counts_over_several_batches():
    generator = np.random.default_rng(0)
    data = Dataset.of(generator.choice(list("abcdefghijklmnop"), size).tolist() for size in (5, 300, 40, 150))
    grammar = initialization.create_random_grammar(5, data, generator)
    counts = np.zeros(len(grammar.weights))
    log_likelihood = grammar.create_expectation(data, counts).compute_counts()

    assert log_likelihood < -1000
    assert log_likelihood == pytest.approx(fill_chart(grammar.create_chart(data), fill_log).sum())
    assert counts[grammar.rules.body_lengths == 1].sum() == pytest.approx(data.tokens)
    assert counts[grammar.rules.body_lengths == 2].sum() == pytest.approx(data.tokens - data.sequences)


def test_improbable_symbol_does_not_underflow_in_a_cell_with_a_probable_one():
    rules = {
        "S": {("A", 1): 0.5, ("B",): 0.5},
        "A": {(0, "A"): 0.001, (0,): 0.999},
        "B": {(0, "B"): 0.999, (0,): 0.001},
    }
    (score,) = Pcfg.of(ALPHABET, rules).compute_log_probabilities(Dataset.of(["a" * 399 + "b"]))
    assert score == pytest.approx(math.log(0.5 * 0.999) + 398 * math.log(0.001))


@pytest.mark.parametrize(
    ("branch_probability", "expected"), [(0.6, 2 / 3), (0.9, 1 / 9), (0.5, 1), (0.2, 1), (1, 0)]
)
def test_partition_function_is_the_extinction_probability(branch_probability, expected):
    grammar = Pcfg.of(ALPHABET, {"S": {("S", "S"): branch_probability, (0,): 1 - branch_probability}})
    assert compute_partition_function(grammar)["S"] == pytest.approx(expected)


def test_parse_count_of_a_binary_grammar_is_a_catalan_number():
    grammar = Pcfg.of(ALPHABET, {"S": {("S", "S"): 0.5, (0,): 0.5}})
    assert (
        round(math.exp(grammar.compute_log_parse_counts(Dataset.of(["a" * 21]))[0]))
        == math.comb(40, 20) // 21
    )
    assert len({parse.tree for parse in find_best_parses(grammar, Dataset.of(["a" * 40]), 50)[0]}) == 50


@given(generate_grammars())
def test_strings_are_enumerated_by_length_and_by_probability(grammar):
    pairs = zip(SHORT_STRINGS, compute_reference_probabilities(grammar), strict=True)
    language = {tuple(string): probability for string, probability in pairs if probability}
    for max_strings in 3, 100:
        groups = itertools.islice(
            string_enumeration.enumerate_by_length(grammar, max_strings), MAX_STRING_LENGTH + 1
        )
        expected = [list(group)[:max_strings] for _, group in itertools.groupby(language, len)]
        assert [group for group in groups if group] == expected
    actual = [
        language[string] for string in string_enumeration.enumerate_by_probability(grammar, MAX_STRING_LENGTH)
    ]
    assert actual == pytest.approx(sorted(language.values(), reverse=True))
