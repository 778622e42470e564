"""Underflow in HMMs, automata and grammars, where a path is negligible at first and dominates later."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finite_states import (
    compute_expected_counts,
    create_random_hmm,
    enumerate_paths,
    list_strings,
    parse_block,
    split_sequences,
)
from gramdsl.algorithms.charts.inside import fill_log
from gramdsl.api import Dataset, Work
from gramdsl.formalisms.grammars.pcfg import Pcfg, fill_chart
from gramdsl_std.families.hmm import trellis
from gramdsl_std.families.hmm.decoding import decode_sequences
from gramdsl_std.families.hmm.hmm import Hmm
from support import create_family

# `Rare` emits x with probability 0.001, and only it can emit y.
LOOPS = {
    "hmm": """hmm M { start -> Common | Rare
        Common emits "x";  Common -> Common [9] | stop [1]
        Rare emits "x" [1] | "y" [999];  Rare -> Rare [9] | stop [1] }""",
    "automaton": """automaton M { start -> Common | Rare
        Common -> "x" Common [9] | "x" End [1]
        Rare -> "x" Rare [9] | "y" Rare [8991] | "x" End [1] | "y" End [999];  End -> stop }""",
    "grammar": """grammar M { S -> Common | Rare
        Common -> "x" Common [9] | "x" [1]
        Rare -> "x" Rare [9] | "y" Rare [8991] | "x" [1] | "y" [999] }""",
}


def compute_rare_score(x_count):
    return math.log(0.5 * 0.999 * 0.1) + x_count * math.log(0.001 * 0.9)


@pytest.mark.parametrize("kind", LOOPS)
def test_a_path_that_dominates_late_is_scored_exactly(kind):
    x_counts = [0, 3, 70, 104, 106, 107, 140, 400]  # subnormal numbers begin at 101, and zeros at 107
    data = Dataset.of(["x" * x_count + "y" for x_count in x_counts])

    scores = parse_block(LOOPS[kind]).model().log_probabilities(data)

    assert scores[data.rows] == pytest.approx(list(map(compute_rare_score, x_counts)), rel=1e-11)


@pytest.mark.parametrize(
    "max_entries", [trellis.MAX_SEGMENT_ENTRIES, 1], ids=["one segment", "many segments"]
)
def test_a_path_that_dominates_late_is_decoded_and_counted(monkeypatch, max_entries):
    monkeypatch.setattr(trellis, "MAX_SEGMENT_ENTRIES", max_entries)
    hmm: Hmm = parse_block(LOOPS["hmm"]).named_hmm.tables
    data = Dataset.of(["xxy", "x" * 30 + "y", "x" * 300 + "y", "x" * 200 + "yy", "xy"], [1, 1, 2, 1, 1])

    best_path = decode_sequences(hmm.create_trellis(data), False)
    by_position = decode_sequences(hmm.create_trellis(data), True)
    values = np.zeros_like(hmm.values)
    counts = hmm.replace_values(values)
    log_likelihood = hmm.create_expectation(data, values).compute_counts()

    assert set(best_path.states) == set(by_position.states) == {2}
    assert by_position.posteriors == pytest.approx(1)
    assert best_path.log_probabilities[2] == pytest.approx(compute_rare_score(300))
    assert log_likelihood == pytest.approx(hmm.log_probabilities(data) @ data.counts)
    assert counts.emissions[2] == pytest.approx(data.symbol_counts)
    assert counts.transitions == pytest.approx(np.array([[0, 0, 6], [0, 0, 0], [6, 0, data.tokens - 6]]))


@pytest.mark.parametrize("seed", range(4))
def test_log_space_passes_equal_the_sums_over_paths(seed):
    hmm = create_random_hmm(np.random.default_rng(seed), 3, 4, has_stops=seed % 2 == 0, density=0.5)
    hmm.emissions[1, 3] = 1e-305  # of a symbol that does not occur, so that every sequence needs log space
    data = Dataset.of(list_strings("abc", 3)).extend_alphabet("abcd")

    counts = np.zeros_like(hmm.values)
    hmm.create_expectation(data, counts).compute_counts()
    best_path = decode_sequences(hmm.create_trellis(data), False)

    joints = [enumerate_paths(hmm, symbols) for symbols in split_sequences(data)]
    assert np.exp(hmm.log_probabilities(data)) == pytest.approx([sum(joint.values()) for joint in joints])
    assert np.exp(best_path.log_probabilities) == pytest.approx([max(joint.values()) for joint in joints])
    assert counts == pytest.approx(compute_expected_counts(hmm, data).values, abs=1e-9)


def test_inside_outside_counts_a_derivation_that_dominates_late():
    table = {
        "S": {("Common",): 0.5, ("Rare", "Tail"): 0.5},
        "Common": {(0, "Common"): 0.9, (0,): 0.1},
        "Rare": {(0, "Rare"): 0.001, ("Unit",): 0.999},
        "Unit": {(0,): 1.0},
        "Tail": {(1, "Blank"): 1.0},
        "Blank": {(): 0.25, ("Empty",): 0.75},
        "Empty": {(): 1.0},
    }
    grammar = Pcfg.of(("x", "y"), table)
    data = Dataset.of(["x" * 150 + "y", "xy"], [2, 1])

    counts = np.zeros(len(grammar.weights))
    log_likelihood = grammar.create_expectation(data, counts).compute_counts()

    assert log_likelihood == pytest.approx(3 * math.log(0.5 * 0.999) + 298 * math.log(0.001))
    assert counts == pytest.approx([0, 3, 0, 0, 298, 3, 3, 3, 0.75, 2.25, 2.25])


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_a_grammar_with_extreme_weights_scores_as_in_log_space(seed):
    generator = np.random.default_rng(seed)
    names = "SAB"
    bodies = [(0,), (1,), *((left, right) for left in (*names, 0, 1) for right in names)]
    table = {
        name: {bodies[index]: 10 ** -generator.uniform(0, 90) for index in generator.choice(len(bodies), 5)}
        for name in names
    }
    grammar = Pcfg.of(("x", "y"), table).normalize_weights()
    data = Dataset.of("".join(generator.choice(["x", "y"], length)) for length in range(1, 20, 2))

    counts = np.zeros(len(grammar.weights))
    grammar.create_expectation(data, counts).compute_counts()

    expected = fill_chart(grammar.create_chart(data), fill_log)
    assert grammar.compute_log_probabilities(data) == pytest.approx(expected, rel=1e-10)
    terminal_counts = [sum(isinstance(part, int) for part in body) for _, body in grammar.rules.pairs]
    assert counts @ terminal_counts == pytest.approx(data.lengths[expected > -math.inf].sum())


@settings(max_examples=5)
@given(rows=st.lists(st.text("ab", max_size=3), min_size=1, max_size=12).filter(any))
@pytest.mark.parametrize("family", ["hmm", "automaton", "ngram", "pcfg"])
def test_smoothed_scores_sum_to_at_most_1_and_ignore_the_other_rows(family, rows):
    model = create_family(f"model m = {family}").prepare(Dataset.of(rows))(Work(1, 1, 60))
    all_strings = list_strings("".join(model.alphabet) + "z", 6)
    data = Dataset.of(all_strings)

    scores = model.log_probabilities(data)[data.rows]

    assert np.isfinite(scores).all()
    assert np.exp(scores).sum() <= 1 + 1e-12
    for index in range(0, len(all_strings), len(all_strings) // 4):
        alone = model.log_probabilities(Dataset.of([all_strings[index]]))
        assert alone == pytest.approx([scores[index]], rel=1e-12)


@pytest.mark.parametrize("options", [(), ("--posterior",)])
def test_decode_flags_a_row_that_a_fitted_hmm_cannot_produce(gramdsl, options):
    Path("chain.gram").write_text("""
        hmm Chain { start -> P;  P emits "p";  Q emits "q";  P -> P | Q;  Q -> stop }
        data d = ["ppq", "pq"]
        model m = hmm(Chain)""")
    Path("rows.txt").write_text("pq\nqp\npzq\n")
    gramdsl("run", "chain.gram", "--steps", 50, "--out", "run")

    result = gramdsl("decode", "run", "rows.txt", *options, "--json")

    assert result.json["states"] == [["P", "Q"], None, ["P", "?", "Q"]]
    assert (
        result.json["uncovered"] == gramdsl("score", "run", "rows.txt", "--json").json["uncovered"] == [2, 3]
    )
    assert "cannot produce: 2" in result.err
