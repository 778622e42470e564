"""These tests compare with the reference scorer and published values, stored outside the checkout."""

import heapq
import importlib
import math

import pytest

import brute_force
from gramdsl.api import Limits, Source
from support import SHARED, create_dataset, enumerate_outputs, load_fleet_family, needs_shared

pytestmark = needs_shared
LANGUAGE_DIRECTORY = SHARED / "data" / "languages"
# The default limits:
MAX_STEPS = 1024
MAX_OUTPUTS = 256
MIN_PATH_PROBABILITY = math.exp(-15)


@pytest.fixture
def oracle(monkeypatch):
    monkeypatch.syspath_prepend(SHARED / "tools")
    return importlib.import_module("oracle")


def test_scores_match_the_published_values(gramdsl):
    def score_program(file_name, text):
        return gramdsl("score", "fleet", LANGUAGE_DIRECTORY / file_name, "--program", text, "--json").json

    finite_program = """F0(x) = pair(if(flip(3/8), pair(sample(union(alphabet, single(x))), 'a'), ""), 'a')"""
    actual = score_program("AAA-100.tsv", finite_program)
    assert actual["log_prior"] == pytest.approx(-22.809318, abs=1e-5)
    assert actual["log_likelihood"] == pytest.approx(-92.301438, abs=1e-5)

    nested_program = """F0(x) = pair(append(pair(x, 'a'), if(flip(31/100), "", F0(x))), 'b')"""
    assert score_program("AnBn-20.tsv", nested_program)["log_likelihood"] == pytest.approx(-40.1515, abs=1e-4)


def find_untied_step_limit(oracle, factors):
    """Return the largest step limit, up to the default, at which no limit splits equally probable paths."""
    queue = [(-1.0, ())]
    distinct_outputs = set()
    previous_probability = 2.0
    step_limit = 0
    for step in range(MAX_STEPS + 1):
        if not queue:
            return MAX_STEPS
        priority, path = heapq.heappop(queue)
        probability = -priority
        if not math.isclose(probability, previous_probability):
            step_limit = step
        previous_probability = probability
        if len(distinct_outputs) == MAX_OUTPUTS:
            break
        try:
            distinct_outputs.add(oracle.run_path(factors, "abc", oracle.Limits(), path))
        except oracle.Undecided as fork:
            for choice, choice_probability in enumerate(fork.args[0]):
                if probability * choice_probability > MIN_PATH_PROBABILITY:
                    heapq.heappush(queue, (-probability * choice_probability, (*path, choice)))
        except oracle.Failed:
            pass
    return step_limit


def test_scores_of_random_programs_match_the_oracle(oracle):
    counts = {"abc": 4, "": 2, "aabbcc": 3, "cab": 1, "a": 7}
    data = create_dataset(counts)
    truncated_count = 0
    for seed in range(250):
        text = brute_force.format_program(brute_force.generate_random_program(seed, "abc", extras=()))
        factors = oracle.parse(text)
        summary = load_fleet_family().parse_model(Source("test", text), data.alphabet, data).summary()
        assert summary["log_prior"] == pytest.approx(oracle.log_prior(factors, "abc")), text

        step_limit = find_untied_step_limit(oracle, factors)
        expected_outputs = oracle.distribution(factors, "abc", oracle.Limits(steps=step_limit))
        assert enumerate_outputs(text, "abc", Limits(steps=step_limit)) == pytest.approx(expected_outputs), (
            text
        )
        if step_limit == MAX_STEPS:
            expected_score = oracle.log_likelihood(expected_outputs, counts, 3)
            assert summary["log_likelihood"] == pytest.approx(expected_score), text
        else:
            truncated_count += 1
    assert truncated_count > 20, "too few programs reached a limit to test it"


@pytest.mark.parametrize("file_name", ["english-clauses.txt", "finch.txt"])
def test_real_data_has_finite_scores(gramdsl, file_name):
    path = SHARED / "data" / "real" / file_name
    options = "--family", "program", "--steps", 300, "--seed", 1, "--out", "run", "--json"
    (model,) = gramdsl("learn", path, *options).json["models"]
    assert math.isfinite(model["log_posterior"])
    assert None not in gramdsl("score", "run", path, "--json").json["log_probabilities"]
