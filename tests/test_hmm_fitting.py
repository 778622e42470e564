"""The options of `hmm(...)`, `decode`, and the shipped finite-state examples."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest

from gramdsl.api import Registry
from gramdsl.compiler.spec import read_spec
from gramdsl_std.families.hmm.hmm import Hmm
from support import EXAMPLES

EXAMPLE_DIRECTORY = EXAMPLES / "finite-state"
TRUE_HMM_SPEC = """
hmm Truth {
  start -> A
  A emits "a" [9] | "b" [1];  A -> A [3] | B [7]
  B emits "b" [8] | "c" [2];  B -> C
  C emits "c" [9] | "a" [1];  C -> A [8] | stop [2]
}
"""
SAMPLED_DATA_SPEC = f"{TRUE_HMM_SPEC}data d = sample(Truth, 400)\n"


@pytest.fixture
def fit_spec(gramdsl):
    def run_spec(text, steps=6000):
        Path("m.gram").write_text(text)
        result = gramdsl(
            "run", "m.gram", "--steps", steps, "--seed", 1, "--out", "run", "--overwrite", "--json"
        )
        return result.json["models"][0] | {"notes": result.err}

    return run_spec


@pytest.mark.parametrize(
    "options", ["", "states: 1..5", "criterion: held_out", "states: 1..4, criterion: aic"]
)
def test_the_number_of_states_is_recovered(fit_spec, options):
    model = fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm({options})", steps=30_000)
    truth = fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm(Truth, fixed: true)")
    assert model["converged"]
    assert model["log_likelihood"] >= truth["log_likelihood"]
    assert model["states"] in ((3, 4, 5) if "criterion" in options else (3,))  # those penalise less


def test_a_state_range_is_respected_even_if_the_truth_is_outside_it(fit_spec):
    model = fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm(states: 1..2)")
    assert (model["states"], [row["states"] for row in model["curve"]]) == (2, [1, 2])


def test_more_states_than_the_data_can_use_make_a_valid_model(fit_spec):
    model = fit_spec('data d = ["a a a"]\nmodel m = hmm(states: 5)')
    assert model["states"] == 5
    assert sum(model["start"]) + model["empty"] == pytest.approx(1)
    assert np.sum(model["transitions"], 1) + model["stop"] == pytest.approx(np.ones(5))
    assert np.sum(model["emissions"], 1) == pytest.approx(np.ones(5))


def test_reaching_the_iteration_limit_is_not_reported_as_convergence(gramdsl, fit_spec):
    assert not fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm(states: 3, iterations: 2)")["converged"]
    assert "EM did not converge" in gramdsl("run", "m.gram", "--steps", 500).out


def test_steps_count_em_iterations(fit_spec):
    assert 100 < fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm", steps=200)["iterations"] <= 200


def test_a_declared_start_keeps_its_zeros_names_and_fixed_weights(fit_spec):
    model = fit_spec(f"""{SAMPLED_DATA_SPEC}
        hmm Guess {{
          start -> X
          X emits "a" | "b";                    X -> X [0.25 fixed] | Y | stop
          Y emits "b" [1] | "c" [1];            Y -> Z
          Z emits "c" [0.5 fixed] | "a" | "b";  Z -> X | stop
        }}
        model m = hmm(Guess)""")
    transitions = np.array(model["transitions"])
    emissions = np.array(model["emissions"])
    assert model["names"] == ["X", "Y", "Z"]
    assert (transitions > 0).tolist() == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert (transitions[0, 0], emissions[2, 2], emissions[0, 2]) == (0.25, 0.5, 0)
    assert transitions[2, 0] == pytest.approx(0.8, abs=0.05)


def test_a_fixed_hmm_is_only_scored(fit_spec):
    model = fit_spec(f'{TRUE_HMM_SPEC}data d = ["abc", "abc"]\nmodel m = hmm(Truth, fixed: true)')
    assert model["log_likelihood"] == pytest.approx(2 * math.log(0.9 * 0.7 * 0.8 * 0.9 * 0.2))
    assert model["parameters"] == 0


def test_sequences_outside_a_declared_structure_are_reported(fit_spec):
    model = fit_spec(f'{TRUE_HMM_SPEC}data d = ["abc", "aabc", "c"]\nmodel m = hmm(Truth)')
    assert (model["uncovered"], model["log_likelihood"]) == (1, None)
    assert "cannot produce" in model["notes"]


def test_pruning_drops_small_entries_but_loses_no_sequence(fit_spec):
    unpruned, pruned = (
        fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm(states: 3, prune: {threshold})")
        for threshold in (0, 0.005)
    )
    assert (unpruned["parameters"], pruned["uncovered"]) == (3 * (3 + 3 - 1) - 1 + 3, 0)
    entries = np.concatenate([np.ravel(pruned[key]) for key in ("start", "transitions", "stop", "emissions")])
    assert entries[entries > 0].min() >= 0.005
    assert pruned["log_likelihood"] == pytest.approx(unpruned["log_likelihood"], abs=3)
    assert fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm(states: 3, prune: 0.5)")["uncovered"] == 0


def test_decode_names_the_states_of_a_block_or_a_run(gramdsl, fit_spec):
    Path("truth.gram").write_text(TRUE_HMM_SPEC)
    Path("rows.txt").write_text("aabc\ncc\nabz\naabc\n")
    assert gramdsl("decode", "truth.gram", "rows.txt").out == "A A B C\n-\n-\nA A B C\n"
    result = gramdsl("decode", "truth.gram", "rows.txt", "--posterior", "--json").json
    assert (result["states"][:2], result["posteriors"][0]) == ([list("AABC"), None], pytest.approx([1] * 4))
    fit_spec(f"{SAMPLED_DATA_SPEC}model m = hmm(Truth)")
    assert gramdsl("decode", "run", "rows.txt").out.splitlines()[2] == "A B ?"


def test_decode_needs_an_hmm(gramdsl):
    gramdsl("learn", EXAMPLES / "song.csv", "--family", "ngram", "--out", "run")
    assert "is an HMM" in gramdsl("decode", "run", EXAMPLES / "song.csv").err


@pytest.mark.parametrize(("name", "states"), [("Two", 2), ("Three", 3), ("Four", 4)])
def test_the_examples_reproduce_table_and_figure_3_1(gramdsl, name, states):
    """The thesis's own estimates are off by up to 0.05. With three states, samples of this size vary more."""
    spec = EXAMPLE_DIRECTORY / f"{name.lower()}-states.gram"
    result = gramdsl("run", spec, "--steps", 20_000, "--seed", 1, "--json").json
    (model,) = result["models"]
    truth: Hmm = read_spec(spec, Registry()).definitions[name].named_hmm.tables
    assert result["data"]["tokens"] == 5000
    assert [row["states"] for row in model["curve"]] == [1, 2, 3, 4, 5, 6]
    assert min(model["curve"], key=lambda row: row["bic"])["states"] == model["states"] == states
    transitions = np.array(model["transitions"])
    emissions = np.array(model["emissions"])
    expected = np.hstack([truth.transitions[1:, 1:], truth.emissions[1:]])
    orders = map(list, itertools.permutations(range(states)))
    errors = (np.hstack([transitions[order][:, order], emissions[order]]) - expected for order in orders)
    assert min(np.abs(error).max() for error in errors) < (0.12 if states == 3 else 0.07)


def test_the_example_automaton_scores_abb_and_is_recovered(gramdsl):
    Path("abb.txt").write_text("abb\n")
    declared_score = gramdsl("score", EXAMPLE_DIRECTORY / "automaton.gram", "abb.txt", "--json").json["total"]
    assert math.exp(declared_score) == pytest.approx(0.012)
    assert (
        gramdsl("run", EXAMPLE_DIRECTORY / "automaton.gram", "--out", "run", "--json").json["models"][0][
            "states"
        ]
        == 2
    )
    assert gramdsl("score", "run", "abb.txt", "--json").json["total"] == pytest.approx(
        declared_score, abs=0.1
    )


def test_the_example_prefix_tree_is_in_standard_order(gramdsl):
    printed = gramdsl("run", EXAMPLE_DIRECTORY / "prefix-tree.gram").out
    assert [line.strip() for line in printed.splitlines() if "->" in line] == [
        'Q0 -> "a" Q1 [0.75] | "b" Q2 [0.25]',
        'Q1 -> stop [0.333] | "a" Q3 [0.333] | "b" Q4 [0.333]',
        'Q2 -> "b" Q5',
        "Q3 -> stop",
        'Q4 -> "b" Q6',
        "Q5 -> stop",
        "Q6 -> stop",
    ]
