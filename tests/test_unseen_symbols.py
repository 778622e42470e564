"""Unseen symbols have finite scores that sum to at most 1, under every family and likelihood."""

import itertools
import math

import numpy as np
import pytest

from gramdsl import Spec
from gramdsl.algorithms.unseen_symbols import TOTAL_WEIGHT, compute_sequence_log_weights
from gramdsl.api import Dataset, Source, Work
from gramdsl.evaluation.held_out import compute_losses
from support import create_family
from test_functions import create_row_model

pytestmark = pytest.mark.usefixtures("gramdsl")

UNSEEN_SYMBOLS = [chr(0x4E00 + offset) for offset in range(500)]
ONE_BYTE_WEIGHT = TOTAL_WEIGHT / 257**2


def score_table(model, lines):
    table = model.family.reader().read(Source("rows", "\n".join(["word,result", *lines])))
    return np.exp(model.compute_score_bounds(table).lower[table.rows])


def test_each_occurrence_of_an_unseen_symbol_has_the_weight_of_its_bytes():
    data = Dataset.of([[], ["a"], ["c", "a", "c"], [], ["é"], ["ab", "a"]])
    actual = compute_sequence_log_weights(data, ["a"])[data.rows]
    expected = [1, 1, ONE_BYTE_WEIGHT**2, 1, ONE_BYTE_WEIGHT / 257, ONE_BYTE_WEIGHT / 257]
    assert actual == pytest.approx(np.log(expected))


@pytest.mark.parametrize("family", ["hmm(states: 2)", "automaton", "ngram(2)", "pcfg"])
def test_smoothing_scores_all_unseen_symbols_as_one(family):
    run = Spec(f"model m = {family}").fit(["a", "b", "ab"], steps=30, seed=1, progress=False)
    rows = [["a"], ["b"], *([symbol] for symbol in UNSEEN_SYMBOLS)]
    scores = type(run).open(run.save("run")).score(rows).log_probabilities
    assert np.isfinite(scores).all()
    assert np.ptp(scores[2:]) == 0
    assert np.exp(scores[:3]).sum() <= 1
    assert run.score(rows[-1:]).log_probabilities == pytest.approx(scores[-1:])


@pytest.mark.parametrize("likelihood", ["tail_noise(0.5)", "edit_noise(0.5)"])
def test_noisy_scores_sum_to_at_most_one(likelihood):
    family = create_family(
        f'hypotheses H(x: Str) -> Str {{ Str -> "a" }} model m = program(H, likelihood: {likelihood})'
    )
    model = family.parse_model(Source("test", 'F0(x) = "a"'), ("a",), None)
    data = Dataset.of([["a"], *(["a", symbol] for symbol in UNSEEN_SYMBOLS)])
    assert 0 < np.exp(model.compute_score_bounds(data).lower).sum() <= 1


def test_a_symbol_that_only_the_training_fold_lacks_has_no_weight():
    data = Dataset.of(["ab", "ba", "ac"])
    training_data, test_data = (data.replace_counts(np.array(counts)) for counts in ([1, 1, 0], [0, 0, 1]))

    family = create_family('hypotheses H(x: Str) -> Str { Str -> "a" } model m = program(H)')
    model = family.prepare(training_data)(Work(1, 1, 10))
    assert compute_losses(model, test_data) < -math.log(ONE_BYTE_WEIGHT)


@pytest.mark.parametrize("input_label", ["red", "blue", "new"])
def test_labels_sum_to_one_and_a_copied_label_has_no_weight(input_label):
    model, _ = create_row_model(
        "Char", "x.word", ["word,result", "red,red", "blue,green"], "noisy_labels(0.3)"
    )
    labels = ["red", "green", "blue", "new", *UNSEEN_SYMBOLS]
    probabilities = score_table(model, [f"{input_label},{label}" for label in labels])
    assert probabilities.min() > 0
    assert probabilities.sum() == pytest.approx(1, abs=1e-8)
    assert probabilities[labels.index(input_label)] >= 0.7 - 1e-12


def test_prefix_noise_weighs_only_the_unseen_symbols_that_it_appends():
    rate = 0.4
    model, _ = create_row_model("Str", "x.word", ["word,result", "ab,ab"], f"prefix_noise({rate})")
    words = ["".join(word) for length in range(1, 5) for word in itertools.product("abxy", repeat=length)]

    def compute_expected(output, observed):
        total = 0.0
        for length in range(len(output) + 1):
            if observed.startswith(output[:length]):
                weights = [
                    rate / 2 * (1 if symbol in "ab" else ONE_BYTE_WEIGHT) for symbol in observed[length:]
                ]
                total += rate ** (len(output) - length) * (1 - rate if length else 1) * math.prod(weights)
        return total * (1 - rate)

    actual = score_table(model, [f"axb,{word}" for word in words])
    assert np.log(actual) == pytest.approx([math.log(compute_expected("axb", word)) for word in words])
    assert actual.sum() <= 1
