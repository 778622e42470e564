"""Stochastic automata, Alergia, and conversions to and from HMMs."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from finite_states import create_random_hmm, list_strings, parse_block, run_reference_alergia
from gramdsl.api import Dataset, Work
from gramdsl.formalisms.automata.automaton import SILENT, Automaton
from gramdsl.formalisms.automata.scoring import score_automaton
from gramdsl.formalisms.notation.writing import EXACT_DIGITS
from gramdsl_std.families.automaton.family import AutomatonFamily
from gramdsl_std.families.hmm.hmm import Hmm
from gramdsl_std.families.hmm.named_hmm import NamedHmm
from support import create_dataset

ROWS = list_strings("ab", 5)
SHORT_DATASET = Dataset.of(ROWS)
SEEDS = st.integers(0, 2**32)


def create_random_automaton(generator, states=4, arcs=10):
    """Return a nondeterministic automaton with silent arcs, which may form cycles."""
    shape = states, 3, states
    sources, symbols, targets = np.unravel_index(generator.choice(np.prod(shape), arcs, False), shape)
    names = tuple(f"Q{index}" for index in range(states))
    weights = generator.random(arcs)
    stops = generator.random(states) + 0.05
    return Automaton(
        ("a", "b"), names, sources, symbols + SILENT, targets, weights, stops
    ).normalize_weights()


def compute_probability_by_matrices(automaton, string):
    size = len(automaton.stops)
    steps = np.zeros((3, size, size))
    steps[automaton.symbols, automaton.sources, automaton.targets] = automaton.weights
    silent_closure = np.linalg.inv(np.eye(size) - steps[SILENT])
    masses = silent_closure[0]
    for symbol in string:
        masses = masses @ steps["ab".index(symbol)] @ silent_closure
    return masses @ automaton.stops


def are_probabilities_equal(log_probabilities, probabilities):
    return np.exp(log_probabilities) == pytest.approx(probabilities, rel=1e-9, abs=1e-14)


def test_improbable_chain_of_silent_arcs_keeps_its_probability():
    states = np.arange(5)
    automaton = Automaton(
        ("a",),
        tuple("ABCDE"),
        states,
        [SILENT] * 4 + [0],
        [1, 2, 3, 4, 4],
        [1e-60] * 4 + [0.5],
        [1] * 4 + [0.5],
    )
    assert score_automaton(automaton, Dataset.of(["a"])) == pytest.approx([np.log(1e-240 * 0.25)])


@given(SEEDS)
def test_an_automaton_keeps_its_probabilities_as_text_and_as_an_hmm(seed):
    automaton = create_random_automaton(np.random.default_rng(seed))
    expected = [compute_probability_by_matrices(automaton, string) for string in ROWS]
    assert are_probabilities_equal(score_automaton(automaton, SHORT_DATASET), expected)
    assert are_probabilities_equal(
        parse_block(automaton.format_block("A", EXACT_DIGITS)).model().log_probabilities(SHORT_DATASET),
        expected,
    )
    assert are_probabilities_equal(Hmm.from_automaton(automaton).log_probabilities(SHORT_DATASET), expected)


@given(SEEDS, st.integers(1, 5), st.sampled_from([0.3, 1]))
def test_an_hmm_keeps_its_probabilities_as_text_and_as_an_automaton(seed, states, density):
    hmm = create_random_hmm(np.random.default_rng(seed), states, 2, True, density)
    named_hmm = NamedHmm.from_tables(hmm, ("a", "b"), {})
    expected = np.exp(hmm.log_probabilities(SHORT_DATASET))
    assert are_probabilities_equal(
        parse_block(named_hmm.format_block("H", EXACT_DIGITS)).model().log_probabilities(SHORT_DATASET),
        expected,
    )
    assert are_probabilities_equal(score_automaton(named_hmm.build_automaton(), SHORT_DATASET), expected)
    assert are_probabilities_equal(
        Hmm.from_automaton(named_hmm.build_automaton()).log_probabilities(SHORT_DATASET), expected
    )


@given(
    SEEDS, st.sampled_from([1e-4, 0.05, 0.5, 1]), st.sampled_from([5, 100, 1000]), st.sampled_from([1, 20])
)
def test_alergia_is_the_textbook_algorithm(seed, alpha, size, variant_count):
    """With many variants of `b`, nodes have enough children to be put in the hash table."""
    generator = np.random.default_rng(seed)
    samples = (
        parse_block(create_random_automaton(generator).format_block("A", EXACT_DIGITS))
        .model()
        .sample(size, generator)
    )
    counts = Counter(
        "".join(
            chr(ord("b") + generator.integers(variant_count)) if symbol == "b" else symbol
            for symbol in string
        )
        for string in samples
    )
    data = create_dataset(counts)
    actual = AutomatonFamily(alpha).fit(data, Work(0, 1)).counts
    choices, targets = run_reference_alergia(counts, alpha)
    names = np.array(list(choices), object)
    symbols = np.array(data.alphabet, object)
    arcs = zip(
        names[actual.sources], symbols[actual.symbols], names[actual.targets], actual.weights, strict=True
    )
    assert actual.stops.tolist() == [row[None] for row in choices.values()]
    assert set(arcs) == {
        (state, key, targets[state, key], count)
        for state, row in choices.items()
        for key, count in row.items()
        if key
    }


def test_the_default_finds_states_that_differ_only_later():
    truth = parse_block("""automaton Truth {
        A -> "a" B | "b" C;  B -> "a" D | "b" A;  C -> "a" E | "b" A
        D -> "a" A [1] | stop [3];  E -> "a" A [3] | stop [1]
    }""").model()
    data = Dataset.of(truth.sample(3000, np.random.default_rng(0)))
    model = AutomatonFamily().fit(data, Work(0, 1))
    assert (len(model.automaton.stops), len(model.automaton.weights)) == (5, 8)
    log_likelihood = model.unsmoothed().log_probabilities(data) @ data.counts
    assert log_likelihood == pytest.approx(model.summary()["log_likelihood"])
    assert log_likelihood >= truth.log_probabilities(data) @ data.counts


def test_alergia_takes_more_than_65536_symbols():
    words = [f"w{index}" for index in range(70_000)]
    data = Dataset.of(["the", word] for word in words)

    model = AutomatonFamily(method="evidence", alpha=1e-6).fit(data, Work(0, 1))

    assert model.summary()["status"] == "converged"
    assert len(model.automaton.weights) == len(words) + 1
    assert model.summary()["log_likelihood"] == pytest.approx(
        model.unsmoothed().log_probabilities(data).sum()
    )
