"""The best model never depends on a description length that is only bounded."""

import math

import pytest

from gramdsl.api import Dataset
from gramdsl.evaluation.held_out import HeldOutScore
from gramdsl.evaluation.ranking import rank_models
from gramdsl.fitting.result import FitResult
from gramdsl_std.families.program.assessment import ProgramAssessor
from gramdsl_std.families.program.rescoring import ProgramCandidate, rank_candidates
from gramdsl_std.families.program.work_limit import WorkLimit
from support import load_fleet_family
from test_program_scoring import COPY, read_program


def create_fit(name, description_length, **metrics):
    summary = {"status": "stopped", "log_likelihood": 0, "description_length": description_length}
    return FitResult(name, None, 0, summary | metrics)


@pytest.mark.parametrize(
    ("min_length", "max_length", "expected"), [(50, 90, "program"), (50, 110, None), (105, 110, "hmm")]
)
def test_there_is_no_winner_if_a_bound_contains_the_shortest_length(min_length, max_length, expected):
    fits = [create_fit("hmm", 100), create_fit("program", max_length, min_description_length=min_length)]
    ranking = rank_models(fits, {}, (), lambda _: True)
    assert (ranking.top_fit.name if ranking.is_decided else None) == expected


def test_a_bounded_length_does_not_break_a_tie_in_held_out_loss():
    fits = [create_fit("hmm", 100), create_fit("program", 110, min_description_length=50)]
    scores = {"hmm": HeldOutScore(2.1, -0.1, 0.3), "program": HeldOutScore(2, 0, 0)}
    assert rank_models(fits, scores, (), lambda _: True).top_fit.name == "program"


def rescore_copy_program(max_operations, max_extended_operations, competing_length):
    """Return the summary of a program on one sequence that the search's limits cannot reach."""
    data = Dataset.of(["abbabaabbbaababbabab" * 2])
    ranking = rank_candidates(
        [ProgramCandidate(read_program(COPY), 0)],
        ProgramAssessor(load_fleet_family(), data.alphabet, data),
        lambda is_extended: WorkLimit(max_extended_operations if is_extended else max_operations),
        competing_length,
    )
    return ranking.programs[0]


def test_the_rescoring_is_extended_only_if_its_bounds_contain_a_competing_length():
    exact = rescore_copy_program(math.inf, 0, math.inf)
    bounded = rescore_copy_program(1, 0, math.inf)
    exact_length = exact["description_length"]
    assert "min_description_length" not in exact
    assert bounded["min_description_length"] < exact_length < bounded["description_length"] - 10

    assert rescore_copy_program(1, math.inf, exact_length + 5) == exact | {"recall": bounded["recall"]}
    assert rescore_copy_program(1, math.inf, bounded["description_length"] + 1) == bounded
    assert rescore_copy_program(1, 1, exact_length + 5) == bounded
