"""Totals by length, conditioning on length, and proofs of regularity, against enumeration."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gramdsl.api import Dataset, Registry, Source
from gramdsl.compiler.spec import check_spec
from gramdsl.formalisms.automata import length_conditioning
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.automata.forward_backward import ForwardBackward
from gramdsl.formalisms.grammars import length_totals
from gramdsl.formalisms.grammars.regularity import prove_regular


def parse_grammar(rules):
    spec = check_spec(Source("test.gram", f"grammar G {{ {rules} }}"), Registry())
    return spec.definitions["G"].model().convert_to_grammar()


def enumerate_strings(alphabet, string_lengths):
    return Dataset.of(
        string for length in string_lengths for string in itertools.product(alphabet, repeat=length)
    )


def create_random_automaton(seed):
    generator = np.random.default_rng(seed)
    sources, symbols, targets = np.nonzero(np.ones((3, 2, 3)))
    weights = generator.random(len(sources)) ** 3
    return Automaton(("a", "b"), tuple("PQR"), sources, symbols, targets, weights, generator.random(3))


def compute_weight(automaton, string):
    matrices = automaton.weights.reshape(3, 2, 3)
    vector = np.eye(3)[0]
    for symbol in string:
        vector = vector @ matrices[:, "ab".index(symbol)]
    return vector @ automaton.stops


@pytest.mark.parametrize("seed", range(3))
def test_automaton_weights_totals_and_samples_match_enumeration(seed):
    automaton, strings = create_random_automaton(seed), enumerate_strings("ab", range(1, 5))
    sequences = list(map(strings.sequence, range(len(strings.counts))))
    weights = np.array([compute_weight(automaton, sequence) for sequence in sequences])
    totals = np.bincount(strings.lengths, weights)

    assert np.exp(ForwardBackward(automaton, strings).log_weights) == pytest.approx(weights)
    assert np.exp(length_conditioning.compute_log_length_totals(automaton, 4))[1:] == pytest.approx(
        totals[1:]
    )

    draw_lengths = np.repeat([2, 3], 10_000)
    draws = length_conditioning.sample_given_lengths(automaton, draw_lengths, np.random.default_rng(0))
    counts = Counter(
        tuple("ab"[symbol] for symbol in row[:length])
        for row, length in zip(draws, draw_lengths, strict=True)
    )
    for sequence, weight in zip(sequences, weights, strict=True):
        if len(sequence) in (2, 3):
            assert counts[sequence] / 10_000 == pytest.approx(weight / totals[len(sequence)], abs=0.02)


def test_expected_arc_uses_are_the_gradient_of_the_log_likelihood():
    automaton, data = create_random_automaton(0), Dataset.of(["ab", "bba", "a"], [3, 1, 2])
    paths = ForwardBackward(automaton, data)
    counts, transition_uses = paths.count_uses()

    for source, symbol, target, uses in zip(
        counts.sources, counts.symbols, counts.targets, counts.weights, strict=True
    ):
        weights = automaton.weights.reshape(3, 2, 3).copy()
        weights[source, symbol, target] *= 1 + 1e-6
        log_weights = ForwardBackward(replace(automaton, weights=weights.ravel()), data).log_weights
        assert data.counts @ (log_weights - paths.log_weights) / 1e-6 == pytest.approx(uses, abs=1e-4)
    assert transition_uses.sum((1, 2)) == pytest.approx([0, 2 * 2, 3 * 3, 4])


def test_fitting_given_lengths_ignores_the_distribution_of_lengths():
    # Every string of a*b* with length 6 occurs equally often, so the optimum is uniform over those 7.
    data = Dataset.of(["a" * count + "b" * (6 - count) for count in range(7)], [100] * 7)
    arcs = np.array([[0, 0, 1], [0, 1, 1], [0, 1, 1]])
    automaton = Automaton(("a", "b"), ("A", "B"), *arcs, np.ones(3), np.ones(2))
    counts, _ = ForwardBackward(automaton, data).count_uses()

    fitted = length_conditioning.fit_given_lengths(counts, np.bincount(data.lengths, data.counts))

    log_total = length_conditioning.compute_log_length_totals(fitted, 6)[6]
    assert np.exp(ForwardBackward(fitted, data).log_weights - log_total) == pytest.approx(1 / 7, abs=0.005)


def test_grammar_totals_match_enumeration():
    grammar = parse_grammar('S -> "a" S "b" [2] | S S | "" | "c" | T; T -> "a" [3] | S')
    strings = enumerate_strings("ab", range(1, 6))
    probabilities = np.exp(grammar.compute_log_probabilities(strings.extend_alphabet(grammar.alphabet)))
    totals = length_totals.compute_log_length_totals(grammar, "ab", np.arange(1, 6))
    assert np.exp(totals) == pytest.approx(np.bincount(strings.lengths, probabilities)[1:])


@pytest.mark.parametrize(
    ("rules", "state_count"),
    [
        ('S -> S S | "a" | "b"', 2),
        ('S -> S "p" S | "n"', 2),
        ('S -> "a" S "b" | "a" S | S "b" | "c"', None),  # regular, but neither subset reaches all of a*cb*
        ('S -> "a" S "b" | "c"', None),
        ('S -> W | C; W -> "a" | "b" | "a" W | "b" W; C -> "y" C "z" | "y" "z"', None),
        (f'S -> "a" S "b" | "c" | {'"a" ' * 30} "c"', None),
    ],
)
def test_a_proof_of_regularity_is_exact(rules, state_count):
    grammar = parse_grammar(rules)
    dfa = prove_regular(grammar)
    assert (dfa and len(dfa.is_final)) == state_count
    if dfa:
        strings = enumerate_strings(grammar.alphabet, range(1, 7)).extend_alphabet(grammar.alphabet)
        log_weights = ForwardBackward(dfa.convert_to_automaton(grammar.alphabet), strings).log_weights
        assert (np.isfinite(log_weights) == np.isfinite(grammar.compute_log_probabilities(strings))).all()
