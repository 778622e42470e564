"""Behaviour that the `hmm`, `automaton` and `ngram` families have in common."""

import json
import math
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from finite_states import list_strings
from gramdsl.api import Dataset, Work
from support import EXAMPLES, SHARED, create_family, needs_shared

FAMILIES = pytest.mark.parametrize("model", ["hmm", "automaton", "ngram"])
SONGS = EXAMPLES / "song.csv"


def fit_model(model, rows, steps=2000):
    return create_family(f"model m = {model}").prepare(Dataset.of(rows))(Work(1, 2, steps))


@pytest.fixture
def learn_family(gramdsl):
    def run_learn(family, text, steps=300):
        Path("train.txt").write_text(text)
        options = "--family", family, "--steps", steps, "--seed", 1, "--out", "run", "--overwrite", "--json"
        return gramdsl("learn", "train.txt", *options).json

    return run_learn


@pytest.mark.parametrize(
    "model", ["hmm", "hmm(states: 3)", "automaton(method: prefix_tree)", "ngram(1)", "ngram(3)"]
)
def test_smoothing_gives_positive_probabilities_that_sum_to_at_most_1(model):
    """`z` stands for all unseen symbols. These models stop so soon that little is left for long strings."""
    model = fit_model(model, ["a"] * 40 + [""] * 200 + ["ab"] * 9 + ["bb"])
    all_strings = Dataset.of(list_strings("abz", 9))
    smoothed, unsmoothed = (
        np.exp(variant.log_probabilities(all_strings)) for variant in (model, model.unsmoothed())
    )
    assert smoothed.min() > 0
    assert 0.999 < smoothed.sum() <= 1 + 1e-12
    assert 0.999 < unsmoothed.sum() <= 1 + 1e-12
    assert unsmoothed[all_strings.rows[3]] == 0  # `z`


@FAMILIES
def test_samples_follow_the_unsmoothed_scores(model):
    model = fit_model(model, ["ab"] * 30 + ["abab"] * 15 + ["b"] * 20 + ["", "aab"] * 8)
    sample_counts = Counter(model.sample(20_000, np.random.default_rng(0))).most_common(5)
    expected = 20_000 * np.exp(model.unsmoothed().log_probabilities(Dataset.of(dict(sample_counts))))
    assert (np.abs(list(dict(sample_counts).values()) - expected) < 4 * np.sqrt(expected)).all()


@FAMILIES
def test_a_stored_model_is_the_same_model(model):
    model = fit_model(model, [line.split(",") for line in SONGS.read_text().split()])
    loaded = model.family.load(json.loads(json.dumps(model.save())), None)
    data = Dataset.of([["whistle", "chirp", "trill", "buzz"], ["buzz", "roar"], []])
    assert loaded.log_probabilities(data) == pytest.approx(model.log_probabilities(data))
    assert list(loaded.describe()) == list(model.describe())


@FAMILIES
def test_a_seed_and_steps_give_one_result_on_any_number_of_threads(gramdsl, model):
    def learn_with_threads(threads):
        options = "--family", model, "--steps", 3000, "--seed", 4, "--threads", threads, "--json"
        return gramdsl("learn", SONGS, *options).json["models"][0] | {"seconds": 0}

    assert learn_with_threads(1) == learn_with_threads(2) == learn_with_threads(7)


@FAMILIES
def test_an_unseen_symbol_is_named_and_scored_differently_from_seen_symbols(gramdsl, learn_family, model):
    learn_family(model, "a b\n")
    Path("new.txt").write_text("a c\na b\na a\n")
    result = gramdsl("score", "run", "new.txt", "--json")
    scores = result.json["log_probabilities"]
    assert 'has not seen: "c"' in result.err
    assert None not in scores
    assert scores[0] < scores[1]
    assert scores[0] != scores[2]


@FAMILIES
def test_labels_are_preserved_verbatim(gramdsl, learn_family, model):
    labels = ["0", "5", "2", "NA", "007", "AGR(S)-DW", "I11.4", "<C-v>", "=1+1", "stop"]
    assert learn_family(model, f"{' '.join(labels)}\n" * 30)["data"]["alphabet"] == sorted(labels)
    assert labels in gramdsl("sample", "run", "-n", 20, "--seed", 1, "--json").json["sequences"]


@FAMILIES
@pytest.mark.parametrize(("symbols", "rows", "length"), [(400, 10, 400), (3, 1, 1_000_000)])
def test_wide_and_long_data_fit_without_underflow(model, symbols, rows, length):
    rows = np.random.default_rng(0).integers(symbols, size=(rows, length)).astype(str).tolist()
    scores = fit_model(model, rows, steps=20).log_probabilities(Dataset.of(rows))
    assert -1.1 * math.log(symbols) < scores.mean() / length < 0


@FAMILIES
@pytest.mark.parametrize("text", ["a\n", "a a a\n", "ε\nε\na\n"])
@pytest.mark.parametrize("steps", [1, 300])
def test_minimal_data_and_budget_give_a_model_that_covers_it(gramdsl, learn_family, model, text, steps):
    (summary,) = learn_family(model, text, steps)["models"]
    total = gramdsl("score", "run", "train.txt", "--unsmoothed", "--json").json["total"]
    assert total == pytest.approx(summary["log_likelihood"], abs=1e-9)


@FAMILIES
def test_an_interrupt_before_the_first_step_still_gives_a_model(model):
    data = Dataset.of(["ab", "abab", "b"])
    interrupted = threading.Event()
    interrupted.set()
    model = create_family(f"model m = {model}").prepare(data)(Work(1, 2, interrupted=interrupted))
    assert np.isfinite(model.unsmoothed().log_probabilities(data)).all()


def test_a_string_that_leaves_the_automaton_is_scored_and_reported(gramdsl, learn_family):
    learn_family("automaton", "ab\n" * 50)
    Path("new.txt").write_text("ab\nbba\n")
    scored = gramdsl("score", "run", "new.txt", "--json").json
    assert scored["uncovered"] == [2]
    assert -math.inf < scored["log_probabilities"][1] < scored["log_probabilities"][0]
    assert gramdsl("score", "run", "new.txt", "--unsmoothed", "--json").json["log_probabilities"] == [0, None]


@pytest.mark.parametrize(
    "text", ['automaton A { Q -> "a" Q | stop [1e-12] }', 'hmm A { Q emits "a"; Q -> Q | stop [1e-12] }']
)
def test_a_model_whose_samples_do_not_terminate_is_rejected(gramdsl, text):
    Path("a.gram").write_text(text)
    result = gramdsl("sample", "a.gram", "-n", 2, "--json")
    assert (result.status, result.out) == (2, "")
    assert "did not end within 10,000,000 symbols" in result.err


def test_long_samples_are_not_truncated(gramdsl):
    Path("a.gram").write_text('grammar A { S -> "(" S ")" [80000] | "x" }')
    sequences = gramdsl("sample", "a.gram", "-n", 4, "--seed", 1, "--json").json["sequences"]
    assert max(map(len, sequences)) > 100_000
    for sequence in sequences:
        depth = len(sequence) // 2
        assert "".join(sequence) == "(" * depth + "x" + ")" * depth


def test_kneser_ney_matches_a_manual_calculation():
    """The bigrams are ^a 2, ab 1, a$ 1 and b$ 1, so their discount is 4/7.

    Then a, b and $ continue 1, 1 and 2 contexts, with a discount of 3/6.
    """
    unigram = {"a": 0.5 / 4 + 1 / 8, "b": 0.5 / 4 + 1 / 8, "$": 1.5 / 4 + 1 / 8}
    discount = 4 / 7
    steps = [
        (2 - discount) / 2 + discount / 2 * unigram["a"],
        (1 - discount) / 2 + discount * unigram["b"],
        (1 - discount) + discount * unigram["$"],
    ]
    (score,) = fit_model("ngram(2)", ["ab", "a"]).unsmoothed().log_probabilities(Dataset.of(["ab"]))
    assert math.exp(score) == pytest.approx(math.prod(steps))


def test_the_order_of_an_ngram_is_selected_on_held_out_data():
    generator = np.random.default_rng(0)
    rows = ["".join(generator.choice(["axb", "cxd"], generator.geometric(0.3))) for _ in range(500)]
    assert fit_model("ngram(1..3)", rows).summary()["order"] == 3
    noise = ["".join(generator.choice(list("abcdefgh"), generator.geometric(0.2) - 1)) for _ in range(500)]
    assert fit_model("ngram", noise).summary()["order"] == 1


def test_a_comparison_shows_the_baseline(gramdsl):
    Path("two.gram").write_text("model h = hmm\nmodel a = automaton")
    result = gramdsl("run", "two.gram", "--data", SONGS, "--steps", 500, "--json").json
    assert [baseline["family"] for baseline in result["baselines"]] == ["ngram"]


def test_an_hmm_without_stops_is_rejected_in_a_comparison(gramdsl):
    Path("two.gram").write_text("model h = hmm(stops: false)\nmodel a = automaton")
    result = gramdsl("run", "two.gram", "--data", SONGS, "--steps", 5)
    assert result.status == 2
    assert "gives each length probability 1" in result.err


@needs_shared
def test_on_bird_song_the_hmm_starts_from_the_bigram_and_the_automaton_too():
    rows = (SHARED / "data/real/finch.txt").read_text().splitlines()[:60]
    summary = fit_model("hmm", [row.split() if " " in row else row for row in rows], steps=1500).summary()
    starts = {restart["start"]: restart for restart in summary["restarts"]}
    assert starts.keys() == {"bigram", "alergia", "random"}
    assert summary["bic"] < starts["bigram"]["bic"]
