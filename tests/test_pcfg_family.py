"""Grammar induction and weight fitting with the `pcfg` family."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given

from gramdsl.api import Dataset, Work
from gramdsl.formalisms.grammars import edits
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import is_empty, remove_useless_rules
from random_grammars import ALPHABET, SHORT_STRING_DATASET, SHORT_STRINGS, generate_grammars
from support import EXAMPLES, create_family

AGREEMENT = """grammar Truth { S -> "he" S "runs" | "they" S "run" | "and" [2] }
data d = sample(Truth, 300)
"""


def fit_spec(gramdsl, text, *options):
    Path("mine.gram").write_text(text)
    return gramdsl("run", "mine.gram", "--seed", 1, "--out", "run", "--overwrite", *options, "--json").json[
        "models"
    ][0]


def test_induction_finds_the_grammar_and_writes_it_out(gramdsl):
    model = fit_spec(gramdsl, AGREEMENT + "model m = pcfg", "--steps", 4000)
    assert (model["nonterminals"], model["rules"], model["uncovered"]) == (1, 3, 0)
    Path("learned.gram").write_text(gramdsl("convert", "run").out)
    assert gramdsl("equivalent", "learned.gram", "mine.gram", "--json").json["counterexample"] is None
    assert gramdsl("classify", "run", "--json").json["self_embedding"] == "S"


def test_a_seed_and_steps_give_one_result_on_any_threads(gramdsl):
    serial, parallel = (
        fit_spec(gramdsl, AGREEMENT + "model m = pcfg", "--steps", 900, "--threads", threads)
        for threads in (1, 2)
    )
    assert serial["restarts"] == parallel["restarts"]
    assert serial["iterations"] <= 900


def test_inside_outside_recovers_a_declared_grammars_weights(gramdsl):
    text = (EXAMPLES / "hierarchy" / "english.gram").read_text().replace("1000", "5000")
    model = fit_spec(gramdsl, text.replace("pcfg(English)", "pcfg(English, fixed: true)"), "--steps", 300)
    fitted = fit_spec(gramdsl, text, "--steps", 300)
    assert (model["parameters"], fitted["parameters"], fitted["converged"]) == (0, 7, True)
    assert 0 < fitted["log_likelihood"] - model["log_likelihood"] < 12  # half a χ² with 7 degrees of freedom


def test_fixed_weights_stay_and_uncovered_strings_are_reported(gramdsl):
    Path("data.txt").write_text("ab\n" * 3 + "aabb\n" + "ba\n")
    text = 'grammar G { S -> "a" S "b" | "a" "b" | "c" [0.5 fixed] }  data d = "data.txt"  model m = pcfg(G)'
    model = fit_spec(gramdsl, text, "--steps", 100)
    assert '"a" S "b" [0.1] | "a" "b" [0.4] | "c" [0.5]' in model["text"]
    assert model["uncovered"] == 1
    scored = gramdsl("score", "run", "data.txt", "--json").json
    assert scored["uncovered"] == [5]
    assert None not in scored["log_probabilities"]


def test_the_smoothed_model_has_mass_at_most_1(gramdsl):
    fit_spec(gramdsl, 'data d = ["ab", "ab", "aabb", "", "b"]  model m = pcfg', "--steps", 500)
    Path("all.txt").write_text("\n".join([string or "ε" for string in SHORT_STRINGS] + ["c", "ac"]))
    scores = gramdsl("score", "run", "all.txt", "--json").json["log_probabilities"]
    assert 0.5 < sum(map(math.exp, scores)) <= 1


@pytest.mark.parametrize("rows", ['"a"', '"a", ""', '"aaa"', '"one two", "three"'])
@pytest.mark.parametrize("steps", [1, 300])
def test_tiny_data_and_budgets_give_a_usable_model(gramdsl, rows, steps):
    model = fit_spec(gramdsl, f"data d = [{rows}]  model m = pcfg", "--steps", steps)
    assert math.isfinite(model["description_length"])
    assert gramdsl("sample", "run").status == 0


@given(generate_grammars())
def test_no_edit_loses_a_string(grammar):
    assume(not is_empty(grammar.build_table()))
    table = remove_useless_rules(grammar.build_table())
    was_derived = grammar.compute_log_parse_counts(SHORT_STRING_DATASET) > -np.inf
    for edit in edits.generate_edits(table):
        if edited := edit(table):
            edited_grammar = Pcfg.of(ALPHABET, edited).normalize_weights()
            assert (edited_grammar.compute_log_parse_counts(SHORT_STRING_DATASET) > -np.inf)[
                was_derived
            ].all()


def test_a_large_alphabet_is_covered_on_a_small_budget(gramdsl):
    rows = np.random.default_rng(0).integers(400, size=(5000, 12))
    Path("data.txt").write_text("".join(" ".join(f"w{index}" for index in row) + "\n" for row in rows))
    (model,) = gramdsl("learn", "data.txt", "--family", "pcfg", "--steps", 1, "--json").json["models"]
    assert model["uncovered"] == 0


def test_restarts_of_a_declared_grammar_have_the_description_length_of_its_model():
    family = create_family('grammar G { S -> "a" S "b" | "a" "b" }  model m = pcfg(G)')
    summary = family.prepare(Dataset.of(["ab", "ab", "aabb", "aaabbb"]))(Work(1, 1, 200)).summary()

    actual = min(restart["description_length"] for restart in summary["restarts"])
    assert actual == pytest.approx(summary["description_length"])
