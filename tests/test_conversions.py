"""These tests check that a conversion, formatted and parsed, preserves the language and any probabilities."""

import numpy as np
import pytest
from hypothesis import assume, given

from gramdsl.api import Registry, Source
from gramdsl.compiler.spec import check_spec
from gramdsl.evaluation.queries.conversion import convert_language
from gramdsl.extension.language import Language
from gramdsl.formalisms.automata.acceptor import (
    Acceptor,
    determinize_automaton,
    find_distinguishing_string,
    find_pumping_decomposition,
)
from gramdsl.formalisms.grammars.partition_function import condition_on_termination
from gramdsl.formalisms.grammars.properties import RecursionAnalysis, is_empty
from random_grammars import (
    SHORT_STRING_DATASET,
    SHORT_STRINGS,
    compute_reference_probabilities,
    generate_grammars,
)

REGISTRY = Registry()
EXACT_DIGITS = 17


def parse_language(text, file_name="test.gram"):
    (block,) = check_spec(Source(file_name, text), REGISTRY).definitions.values()
    return Language("G", block)


def create_language(grammar):
    return parse_language(grammar.format_block("G", EXACT_DIGITS))


def create_regular_language(grammar):
    """Return the language of `grammar`, or reject the example if it is empty or self-embedding."""
    assume(not RecursionAnalysis(grammar).self_embedding_nonterminal and not is_empty(grammar.build_table()))
    return create_language(grammar)


def apply_conversions(language, *targets):
    for target in targets:
        text = convert_language(language, target, REGISTRY)
        language = parse_language(text, "test.cfg" if target == "nltk" else "test.gram")
    return language


def compute_probabilities(language):
    return np.exp(language.source.model().log_probabilities(SHORT_STRING_DATASET))


def compute_membership(language):
    return (compute_probabilities(language) > 0).tolist()


@given(generate_grammars())
def test_grammar_conversions_preserve_probabilities(grammar):
    expected = pytest.approx(compute_reference_probabilities(grammar), rel=1e-6, abs=1e-300)
    for target in "grammar", "nltk", "chomsky":
        assert compute_probabilities(apply_conversions(create_language(grammar), target)) == expected


@given(generate_grammars())
def test_chomsky_conversion_has_only_binary_terminal_and_empty_start_rules(grammar):
    assume(not is_empty(grammar.build_table()))
    rules = apply_conversions(create_language(grammar), "chomsky").grammar.rules
    for head, body in rules.pairs:
        is_empty_start_rule = head == rules.names[0] and not body
        assert is_empty_start_rule or [type(part) for part in body] in ([str, str], [int])


@given(generate_grammars())
def test_automaton_and_hmm_conversions_preserve_probabilities(grammar):
    language = create_regular_language(grammar)
    expected = compute_reference_probabilities(grammar)
    target_chains = [["automaton"], ["automaton", "grammar"]]
    if (
        any(expected[1:]) and condition_on_termination(grammar)[1] == 1
    ):  # An HMM needs a symbol and a total mass of 1.
        target_chains += [["hmm"], ["hmm", "grammar"], ["hmm", "automaton"]]
    for targets in target_chains:
        actual = compute_probabilities(apply_conversions(language, *targets))
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-300)


@given(generate_grammars())
def test_determinisation_and_minimisation_preserve_the_language(grammar):
    language = create_regular_language(grammar)
    dfa = apply_conversions(language, "dfa")
    minimal = apply_conversions(language, "minimal")
    for converted in dfa, minimal:
        assert converted.automaton.is_deterministic
        assert compute_membership(converted) == compute_membership(language)
        assert find_distinguishing_string(converted.automaton, language.automaton) is None
    min_state_count = len(determinize_automaton(dfa.automaton, minimize=True).names)
    assert len(minimal.automaton.names) == min_state_count <= len(dfa.automaton.names)


@given(generate_grammars(), generate_grammars())
def test_counterexample_has_minimal_length(first_grammar, second_grammar):
    first = create_regular_language(first_grammar)
    second = create_regular_language(second_grammar)
    is_different = np.not_equal(compute_membership(first), compute_membership(second))
    differing_strings = [SHORT_STRINGS[index] for index in np.flatnonzero(is_different)]
    counterexample = find_distinguishing_string(first.automaton, second.automaton)
    if differing_strings:
        assert "".join(counterexample) in differing_strings
        assert len(counterexample) == len(differing_strings[0])
    else:
        assert not counterexample or len(counterexample) > len(SHORT_STRINGS[-1])


@given(generate_grammars())
def test_pumped_strings_are_accepted(grammar):
    automaton = create_regular_language(grammar).automaton
    acceptor = Acceptor(automaton)
    for string in map(tuple, SHORT_STRINGS):
        if len(string) >= len(automaton.names) and acceptor.decide_membership(string).accepts:
            split = find_pumping_decomposition(automaton, string)
            assert split.loop
            assert split.before + split.loop + split.after == string
            for repeat_count in 0, 2, 5:
                assert acceptor.decide_membership(
                    split.before + split.loop * repeat_count + split.after
                ).accepts


@given(generate_grammars())
def test_pushdown_round_trip_preserves_the_language(grammar):
    pushdown = apply_conversions(create_language(grammar), "pushdown")
    expected = (grammar.compute_log_probabilities(SHORT_STRING_DATASET) > -np.inf).tolist()
    assert [pushdown.recognizer.run(tuple(string), 300).accepts for string in SHORT_STRINGS] == expected
    assert compute_membership(apply_conversions(pushdown, "grammar")) == expected
