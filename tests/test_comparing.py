"""`compare`, sweeps and the verdict."""

import math
from pathlib import Path

import numpy as np
import pytest

from gramdsl.api import Dataset, Registry, Source
from gramdsl.compiler.spec import check_spec
from gramdsl.evaluation.model_metrics import ModelMetrics
from support import EXAMPLES

NESTED_GRAMMAR = 'grammar G { S -> "a" S "b" [2] | "a" "b" }\n'
QUICK_OPTIONS = "--steps", 3000, "--seed", 1, "--out", "run", "--overwrite"


def run_spec(gramdsl, text, *options):
    Path("spec.gram").write_text(text)
    return gramdsl("run", "spec.gram", *(options or QUICK_OPTIONS), "--json").json


def parse_model(text):
    return next(iter(check_spec(Source("test.gram", text), Registry()).definitions.values())).model()


def test_unsuccessful_search_is_not_evidence_of_regularity(gramdsl):
    sizes = np.random.default_rng(0).geometric(1 / 3, 1000)
    Path("data.txt").write_text("".join(f"{'a' * n}{'b' * n}{'c' * n}\n" for n in sizes))
    result = gramdsl("learn", "data.txt", "--steps", 5, "--seed", 1, "--json").json
    assert result["verdict"] == "undecided"
    assert gramdsl("learn", "data.txt", "--family", "hmm", "--steps", 5, "--json").json["verdict"] is None


def test_english_example_is_regular_despite_self_embedding_rules(gramdsl):
    text = (EXAMPLES / "hierarchy" / "english.gram").read_text() + "model a = automaton"
    result = run_spec(gramdsl, text)
    assert (result["best"], result["verdict"]) == ("weights", "regular")
    assert "automaton has exactly the same strings" in " ".join(result["evidence"])


def test_goodness_of_fit_accepts_true_model_and_rejects_perturbed_weights():
    truth, perturbed = parse_model(NESTED_GRAMMAR), parse_model(NESTED_GRAMMAR.replace("[2]", "[3]"))
    samples = [Dataset.of(truth.sample(1000, np.random.default_rng(seed))) for seed in range(30)]
    assert all(ModelMetrics(truth, sample).passes_fit_test for sample in samples)
    assert not any(ModelMetrics(perturbed, sample).passes_fit_test for sample in samples)


def test_compare_gives_held_out_losses_with_paired_intervals(gramdsl):
    models = "model truth = pcfg(G, fixed: true)  model markov = hmm(states: 2)  compare truth, markov on d"
    result = run_spec(gramdsl, NESTED_GRAMMAR + "data d = sample(G, 300)\n" + models)
    rows = {row["model"]: row for row in result["comparison"]}
    truth, markov = rows["truth"], rows["markov"]
    assert (next(iter(rows)), len(rows)) == ("truth", 3)
    assert truth["held_out_loss"] == pytest.approx(-truth["log_likelihood"] / 300, abs=0.01)
    assert (truth["excess_from"], truth["excess_to"], truth["longer_coverage"]) == (0, 0, 1)
    assert 0 < markov["excess_from"] < markov["held_out_loss"] - truth["held_out_loss"] < markov["excess_to"]
    assert (truth["coverage"], truth["recall"], truth["fits"], markov["fits"]) == (1, 1, True, False)
    assert gramdsl("report", "run").status == 0


def test_a_sweep_over_options_and_merges_makes_one_table(gramdsl):
    Path("spec.gram").write_text(
        """data full = ["abc", "abbc", "acb", "ab", "abc", "cab"]
        data few = full then merge(["b", "c"], into: "b")
        model m = ngram(order: each(1..2))
        compare m on full, few"""
    )
    result = gramdsl("run", "spec.gram", *QUICK_OPTIONS)
    table = result.out.partition("Every model")[2].splitlines()[2:]
    assert [line.split()[:3] for line in table] == [
        [*data, f"m_{order}"] for data in (("full", "3"), ("few", "2")) for order in (1, 2)
    ]


def test_program_search_recovers_word_classes_from_noisy_data(gramdsl):
    generator = np.random.default_rng(0)
    lines = []
    for index, size in enumerate(generator.geometric(0.45, 600)):
        words = [
            *generator.choice(["cat", "dog"], size),
            *["who"] * size,
            *generator.choice(["ran", "sat"], size),
        ]
        lines.append(" ".join(words[1:] if index % 20 == 0 else words))
    Path("data.txt").write_text("\n".join(lines))
    options = "likelihood: edit_noise, sampler: scout, limits: limits(nodes: 200), seeds: true"
    Path("spec.gram").write_text(
        f"import learn  model m = program(Macros, 1..2, {options})  model a = automaton"
    )
    result = gramdsl(
        "run", "spec.gram", "--data", "data.txt", "--steps", 200_000, "--seed", 1, "--out", "run", "--json"
    ).json
    assert (result["best"], result["verdict"]) == ("m", "non-regular")
    Path("long.txt").write_text("cat dog " * 10 + "who " * 20 + "sat " * 20)
    (score,) = gramdsl("score", "run", "long.txt", "--json").json["log_probabilities"]
    assert score == pytest.approx(19 * math.log(0.55) + math.log(0.45) + 40 * math.log(0.5), abs=4)


def test_scout_result_is_independent_of_thread_count(gramdsl):
    arguments = (
        "learn",
        EXAMPLES / "anbncn.txt",
        "--family",
        "program",
        "--steps",
        70_000,
        "--seed",
        3,
        "--json",
    )
    serial, parallel = (gramdsl(*arguments, "--threads", count).json["models"][0] for count in (1, 2))
    assert serial["programs"] == parallel["programs"]
    assert serial["proposals"] == 70_000


@pytest.mark.parametrize(
    ("name", "expected_verdict"),
    [("anbn", "non-regular"), ("english", "regular"), ("tagged-text", None), ("animal-calls", "undecided")],
)
def test_thesis_examples_have_expected_verdicts(gramdsl, name, expected_verdict):
    steps = 60_000 if name == "anbn" else 300
    result = gramdsl(
        "run", EXAMPLES / "thesis" / f"{name}.gram", "--steps", steps, "--seed", 1, "--folds", 1, "--json"
    ).json
    assert result["verdict"] == expected_verdict
    assert all("held_out_loss" in row for run in result.get("runs", [result]) for row in run["comparison"])


def test_metrics_are_computed_for_single_symbol_strings(gramdsl):
    text = 'grammar G { S -> "a" | "b" }  data d = sample(G, 50)  model g = pcfg(G)  model a = automaton'
    result = run_spec(gramdsl, text)
    assert (result["verdict"], {row["coverage"] for row in result["comparison"]}) == ("undecided", {1})
