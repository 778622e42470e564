"""The splitter, and the intervals that are computed from its folds."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitting_support import count_strings
from gramdsl import Spec
from gramdsl.api import Dataset
from gramdsl.data.folds import SamplingUnits, split_holdout
from gramdsl.evaluation.held_out import compare_losses

DISTINCT_ROWS = [format(value, "09b") for value in np.random.default_rng(0).permutation(512)[:60]]
row_lists = st.lists(st.text("abc", max_size=3), min_size=5, max_size=25)


def draw_folds(data, fold_count, seed=0):
    units = SamplingUnits.find(data)
    return [
        count_strings(units.select(fold))
        for fold in units.draw_folds(fold_count, np.random.default_rng(seed))
    ]


@given(row_lists, st.integers(2, 5))
def test_folds_partition_the_data(rows, fold_count):
    assert sum(draw_folds(Dataset.of(rows), fold_count), Counter()) == Counter(rows)


def test_folds_have_equal_sizes_and_split_equal_sequences():
    folds = draw_folds(Dataset.of(["a", "bb", "ccc"], [700, 401, 1]), 5)
    assert sorted(fold.total() for fold in folds) == [220, 220, 220, 221, 221]
    assert all(fold["a"] == pytest.approx(140, abs=25) for fold in folds)


def test_folds_depend_only_on_the_multiset_of_sequences():
    rows = list(map(str, np.random.default_rng(1).choice(DISTINCT_ROWS, 150)))
    counts = Counter(rows)
    expected = draw_folds(Dataset.of(rows), 4)
    assert draw_folds(Dataset.of(sorted(rows)), 4) == expected
    assert draw_folds(Dataset.of(counts, counts.values()), 4) == expected
    assert draw_folds(Dataset.of(rows), 4, seed=1) != expected


@pytest.mark.parametrize(
    "data",
    [
        Dataset.of(DISTINCT_ROWS * 2),
        Dataset.of(DISTINCT_ROWS * 3 + DISTINCT_ROWS[:7]),
        Dataset.of(DISTINCT_ROWS[:40] + DISTINCT_ROWS[5:25] + DISTINCT_ROWS[40:] + DISTINCT_ROWS[15:50]),
        Dataset.of(sorted(DISTINCT_ROWS * 2)),
        Dataset.of(DISTINCT_ROWS, [3] * 60),
    ],
    ids=["twice", "periodic", "overlapping", "sorted", "counted"],
)
def test_copies_are_in_the_same_fold(data):
    folds = draw_folds(data, 5)
    assert [len(fold) for fold in folds] == [12] * 5
    assert sum(folds, Counter()) == count_strings(data)
    train, test = map(count_strings, split_holdout(data, np.random.default_rng(0)))
    assert not train.keys() & test.keys()


@given(st.lists(st.text("ab", max_size=2), min_size=2, max_size=8), st.integers(0, 9))
def test_holdout_leaves_both_sides_a_sequence_and_training_a_symbol(rows, seed):
    train, test = split_holdout(Dataset.of(rows), np.random.default_rng(seed))
    assert count_strings(train) + count_strings(test) == Counter(rows)
    assert min(train.sequences, test.sequences) > 0
    assert train.tokens > 0 or not any(rows)


def test_counts_too_large_for_exact_sampling_are_split():
    folds = draw_folds(Dataset.of(["a", "b"], [3 * 10**12, 10**12 + 1]), 2)
    assert sum(folds, Counter()) == {"a": 3 * 10**12, "b": 10**12 + 1}
    assert folds[0]["b"] == pytest.approx(5e11, rel=1e-3)


def test_interval_is_the_paired_normal_interval_and_copies_do_not_narrow_it():
    losses = {"low": np.array([1.0, 2.0, 4.0]), "high": np.array([2.0, 2.5, 7.0])}
    counts = np.array([3, 1, 2])
    excesses = np.repeat(losses["high"] - losses["low"], counts)
    half_width = 1.96 * excesses.std(ddof=1) / np.sqrt(6)
    for multiplicity in 1, 4:
        score = compare_losses(losses, counts, np.full(3, multiplicity))["high"]
        assert score.held_out_loss == pytest.approx(22.5 / 6)
        assert [score.excess_from, score.excess_to] == pytest.approx(
            excesses.mean() + half_width * np.array([-1, 1])
        )


def test_leave_one_out_loss_is_that_of_separate_fits():
    rows, spec = ["ab", "ba", "aab", "abb", "bab", "bba", "aba"], Spec("model n = ngram(order: 2)")
    losses = [
        -spec.fit([other for other in rows if other != row], steps=1).score([row]).total for row in rows
    ]
    (result,) = spec.compare(rows, folds=len(rows), steps=1)
    assert result["held_out_loss"] == pytest.approx(np.mean(losses))
