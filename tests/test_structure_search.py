"""The status of a fit, and how the searches behave when the budget ends."""

import itertools
import math
import threading
from dataclasses import dataclass
from typing import override

import numpy as np
import pytest

from finite_states import list_strings, parse_block
from gramdsl.algorithms.cancellation import CancelledError, cancel_when
from gramdsl.algorithms.search.driver import StructureSearch
from gramdsl.algorithms.search.problem import RestartGroup, SearchProblem
from gramdsl.algorithms.search.trials import RANDOM_ORIGIN, Trial
from gramdsl.api import Dataset, Work
from gramdsl_std.families.hmm import edits
from support import create_family

PHRASES = Dataset.of(["axb" * count + "cxd" * (4 - count) for count in range(5)] * 20)


class CountdownEvent(threading.Event):
    """An interrupt that arrives after it has been polled `poll_count` times."""

    def __init__(self, poll_count):
        super().__init__()
        self.polls = itertools.count()
        self.poll_count = poll_count

    @override
    def is_set(self):
        return next(self.polls) >= self.poll_count


def fit_model(family, data, steps=None, poll_count=math.inf):
    return create_family(f"model m = {family}").prepare(data)(
        Work(1, 1, steps, interrupted=CountdownEvent(poll_count))
    )


def list_titles(model):
    return [section.title for section in (*model.describe(), *model.report(None))]


@pytest.mark.parametrize("family", ["hmm", "hmm(states: 2..3)", "automaton", "ngram", "pcfg"])
def test_a_search_that_is_interrupted_at_once_is_insufficient_and_says_so(family):
    model = fit_model(family, PHRASES, poll_count=0)

    summary = model.summary()
    assert summary["status"] == "insufficient"
    assert summary["log_likelihood"] == pytest.approx(
        model.unsmoothed().log_probabilities(PHRASES) @ PHRASES.counts
    )
    assert any("cut short" in title for title in list_titles(model))


@pytest.mark.parametrize("family", ["hmm", "automaton", "ngram", "pcfg(nonterminals: 2..3)"])
def test_a_search_that_runs_to_its_end_is_converged(family):
    model = fit_model(family, Dataset.of(["ab", "abab", "ababab"], [40, 20, 10]))

    assert model.summary()["status"] == "converged"
    assert not any("cut short" in title for title in list_titles(model))


def test_an_hmm_search_is_stopped_when_only_its_last_run_of_em_converged():
    summary = fit_model("hmm", Dataset.of(["ab", "abab", "ababab"], [40, 20, 10]), steps=1200).summary()

    assert (summary["status"], summary["converged"]) == ("stopped", True)


def test_an_ngram_whose_best_order_is_the_last_one_tried_is_never_usable():
    fit = create_family("model m = ngram").prepare(PHRASES)
    summaries = [
        fit(Work(1, 1, interrupted=CountdownEvent(poll_count))).summary() for poll_count in range(40)
    ]

    cut_summaries = [summary for summary in summaries if summary["order"] == summary["tried"][-1]["order"]]
    assert len({summary["order"] for summary in cut_summaries}) > 2
    assert {summary["status"] for summary in cut_summaries} == {"insufficient"}


@pytest.mark.parametrize("has_stops", [True, False])
def test_the_closed_form_unigram_has_the_counts_and_likelihood_of_its_hmm(has_stops):
    data = Dataset.of(list_strings("abc", 3), range(1, 41))
    fit = edits.fit_unigram(3, data, has_stops)

    counts = np.zeros_like(fit.model.values)
    assert fit.model.create_expectation(data, counts).compute_counts() == pytest.approx(fit.log_likelihood)
    assert counts == pytest.approx(fit.counts.values)


@pytest.mark.parametrize(
    ("text", "length", "row_count"),
    [
        ('grammar G { S -> S S | "a" | "b" }', 900, 1),
        ('hmm H { A emits "a" | "b";  A -> A | stop }', 1_000_000, 4),
    ],
    ids=["chart", "trellis"],
)
def test_one_long_pass_can_be_cancelled(text, length, row_count):
    symbols = np.random.default_rng(0).integers(2, size=length * row_count, dtype=np.int32)
    data = Dataset.packed("ab", symbols, np.arange(row_count + 1) * length)
    model = parse_block(text).model()

    with pytest.raises(CancelledError), cancel_when(lambda: True):
        model.log_probabilities(data)


@pytest.mark.parametrize("family", ["hmm", "automaton", "ngram", "pcfg"])
def test_every_family_fits_a_large_vocabulary(family):
    data = Dataset.of([f"w{index}", f"w{index // 2}"] for index in range(5000))

    model = fit_model(family, data, steps=10)

    assert np.isfinite(model.log_probabilities(Dataset.of([["w1", "w2"], ["new"]]))).all()


@dataclass(frozen=True)
class CountingProblem(SearchProblem):
    """Each restart takes one step, and a model of the previous stage takes none."""

    data: Dataset
    restart_count: int

    @override
    def list_restart_groups(self):
        return [RestartGroup(1, self.restart_count, 1e12, self.run_restarts)]

    def run_restarts(self, count, work):
        for _ in range(count):
            if not work.is_over:
                work.slices(lambda steps: steps, 1)
                yield Trial(
                    RANDOM_ORIGIN, score := work.generator.random(), score, 1, 0, {"score": score}, True
                )

    @override
    def refine_model(self, model, origin, work):
        yield Trial(origin, model, model, 1, 0, {})

    @override
    def save_model(self, model):
        return model

    @override
    def load_model(self, saved):
        return saved

    @override
    def describe_trial(self, trial):
        return ""


def test_a_search_returns_to_the_restarts_that_its_first_sample_had_no_budget_for():
    data = Dataset.of(list_strings("ab", 8))
    search = StructureSearch(lambda sample: CountingProblem(sample, 600), data, min_sample_symbols=100)

    search.run_stages(Work(1, 2, steps=1000))

    history = search.stages[0].state.history
    assert len(search.stages) > 2
    assert len(history) == 600
    assert search.last_stage.problem.data is data
    assert search.last_stage.state.best_score == max(row["score"] for row in history)
