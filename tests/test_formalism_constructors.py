"""The constructors with which plugins convert their models to automata and grammars."""

import math
import re

import numpy as np
import pytest

from gramdsl.api import Automaton, Dataset, Pcfg, Registry, Source
from gramdsl.compiler.spec import check_spec
from gramdsl.formalisms.automata.acceptor import Acceptor, find_distinguishing_string
from gramdsl.formalisms.automata.scoring import score_automaton
from gramdsl.formalisms.grammars.automaton_conversion import convert_automaton_to_grammar
from gramdsl.formalisms.grammars.parsing import find_best_parses

GEOMETRIC_AUTOMATON = {
    "alphabet": ["a"],
    "names": ["Q0"],
    "sources": [0],
    "symbols": [0],
    "targets": [0],
    "weights": [0.4],
    "stops": [0.6],
}


def test_automaton_accepts_lists():
    actual = score_automaton(Automaton(**GEOMETRIC_AUTOMATON), Dataset.of(["aaa"]))
    assert np.exp(actual) == pytest.approx([0.4**3 * 0.6])


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"alphabet": ["a", "a"]}, "alphabet must be distinct, got 'a' 2 times"),
        ({"names": []}, "names must have at least one item"),
        ({"names": [0]}, "names must be strings, got 0"),
        ({"sources": [0.5]}, "sources must be integer indices, got dtype float64"),
        ({"sources": [[0]]}, "sources must have shape (1,), got (1, 1)"),
        ({"symbols": ["a"]}, "symbols must be integer indices"),
        ({"symbols": [1]}, "symbols must be between -1 and 0, got 1"),
        ({"targets": [-1]}, "targets must be between 0 and 0, got -1"),
        ({"weights": [0.2, 0.2]}, "weights must have shape (1,), got (2,)"),
        ({"weights": [-0.9]}, "weights must be finite and non-negative, got -0.9"),
        ({"stops": [math.nan]}, "stops must be finite and non-negative, got nan"),
        ({"stops": {0: 0.6}}, "stops must be numbers"),
    ],
)
def test_automaton_rejects_malformed_arguments(arguments, expected_message):
    with pytest.raises(ValueError, match=re.escape(expected_message)):
        Automaton(**GEOMETRIC_AUTOMATON | arguments)


def test_arc_of_weight_zero_is_not_part_of_the_language():
    dense = Automaton(("a", "b"), ("Q0",), [0, 0], [0, 1], [0, 0], [0.4, 0], [0.6])
    assert not Acceptor(dense).decide_membership(("b",)).accepts
    assert find_distinguishing_string(dense, Automaton(**GEOMETRIC_AUTOMATON)) is None


@pytest.mark.parametrize(
    ("table", "expected_message"),
    [
        ({}, "table must have at least one head"),
        ({0: {(0,): 1}}, "the heads of table must be strings, got 0"),
        ({"S": {"S": 1}}, "a rule body must be a tuple, got 'S'"),
        ({"S": {("a",): 1}}, "nonterminal 'a' is not a head of table"),
        ({"S": {(2,): 1}}, "terminal index must be between 0 and 1, got 2"),
        ({"S": {(-1,): 1}}, "terminal index must be between 0 and 1, got -1"),
        ({"S": {(1, 1.0): 1}}, "nonterminal names and terminal indices, got 1.0"),
        ({"S": {(0,): -0.5}}, "rule weights must be finite and non-negative, got -0.5"),
    ],
)
def test_grammar_rejects_malformed_table(table, expected_message):
    with pytest.raises(ValueError, match=re.escape(expected_message)):
        Pcfg.of(("a", "b"), table)


def test_grammar_converts_numpy_indices():
    grammar = Pcfg.of(["a", "b"], {"S": {(np.int64(0), "S", np.int32(1)): 0.4, (): 0.6}})
    assert list(map(type, grammar.rules.pairs[0][1])) == [int, str, int]
    assert np.exp(grammar.compute_log_probabilities(Dataset.of(["aabb"]))) == pytest.approx([0.4**2 * 0.6])


def test_start_symbol_without_rules_derives_no_string():
    grammar = Pcfg.of(("a",), {"S": {}, "A": {(0,): 1}})
    assert grammar.compute_log_probabilities(Dataset.of(["a"])).tolist() == [-math.inf]


def test_parse_text_preserves_braces_in_nonterminal_names():
    ((parse,),) = find_best_parses(Pcfg.of(("a",), {"NP{sg}": {(0,): 1}}), Dataset.of(["a"]))
    assert parse.text == "(NP{sg} a)"


def test_generated_state_names_do_not_collide_with_those_of_an_hmm():
    text = 'hmm H { start -> A; A -> A_emits; A_emits -> stop; A emits "a"; A_emits emits "b" }'
    model = check_spec(Source("test.gram", text), Registry()).definitions["H"].model()
    grammar = convert_automaton_to_grammar(model.convert_to_automaton())
    assert np.exp(grammar.compute_log_probabilities(Dataset.of(["ab"]))) == pytest.approx([1])
