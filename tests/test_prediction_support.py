"""Predictions and posteriors are given only where the fit supports them."""

import json
from pathlib import Path

import numpy as np
import pytest

from gramdsl_std.families.program.rows.agreement import RunAgreement

LINE = """use reals
hypotheses H(x: Float) -> Float { Float -> times(uniform(-5, 5), x) | plus(0.123456789, x) }
data d = ["x,y", "1,2.1", "2,3.9", "-1,-2"]
model m = program(H, likelihood: gaussian_noise(0.5), sampler: tempering(chains: 4))"""


@pytest.fixture
def line_run(gramdsl):
    Path("line.gram").write_text(LINE)
    Path("new.csv").write_text("x\n0\n3\n")
    result = gramdsl("run", "line.gram", "--steps", 100_000, "--seed", 1, "--out", "run", "--json").json
    assert result["models"][0]["status"] == "converged"


def edit_posterior(edit):
    path = Path("run/models/0.json")
    saved = json.loads(path.read_text())
    edit(saved["posterior"])
    path.write_text(json.dumps(saved))


def test_runs_that_agree_give_the_exact_interval(gramdsl, line_run):
    _, prediction = gramdsl("predict", "run", "new.csv", "--json").json["predictions"]
    mean, standard_deviation = 3 * 11.9 / 6, 3 * 0.5 / np.sqrt(6)
    assert prediction["output"] == pytest.approx(mean, abs=0.1)
    assert prediction["high"] == pytest.approx(mean + 1.96 * standard_deviation, abs=0.2)


def test_only_sampled_constants_are_pooled(gramdsl):
    Path("a.gram").write_text(LINE.replace("noise(0.5)", "noise(3)"))
    gramdsl("run", "a.gram", "--steps", 100_000, "--seed", 1, "--out", "run")
    programs = gramdsl("posterior", "run", "--json").json["programs"]
    assert {program["text"] for program in programs} == {
        "F0(x) = times(?, x)",
        "F0(x) = plus(0.123456789, x)",
    }
    assert sum(program["probability"] for program in programs) == pytest.approx(1)
    assert "?" not in gramdsl("posterior", "run", "-n", 50).out


def test_a_run_in_another_mode_withholds_the_rows_that_it_changes(gramdsl, line_run):
    def move_first_run(posterior):
        posterior["members"].append(posterior["members"][0] | {"derivation": "0 2:-4.0"})
        posterior["chains"][0] = " ".join(
            [str(len(posterior["members"]) - 1)] * len(posterior["chains"][0].split())
        )

    edit_posterior(move_first_run)
    result = gramdsl("predict", "run", "new.csv", "--json")
    at_zero, at_three = result.json["predictions"]
    assert at_zero["output"] == pytest.approx(0, abs=0.01)
    assert [at_three[key] for key in ("output", "low", "high")] == [None] * 3
    assert "disagree" in at_three["unsupported"]
    assert "--time" in result.err


def test_a_large_r_hat_withholds_intervals_and_the_posterior(gramdsl, line_run):
    edit_posterior(lambda posterior: posterior["figures"].update(r_hat=1.5))
    _, prediction = gramdsl("predict", "run", "new.csv", "--json").json["predictions"]
    assert (prediction["output"], prediction["low"]) == (pytest.approx(5.95, abs=0.1), None)
    result = gramdsl("posterior", "run")
    assert result.status == 2
    assert "R-hat 1.50" in result.err


@pytest.mark.parametrize("command", [["predict", "run", "new.csv"], ["posterior", "run"]])
def test_a_few_proposals_support_nothing(gramdsl, command):
    Path("a.csv").write_text("n\n16\n8\n2\n")
    Path("new.csv").write_text("n\n4\n")
    result = gramdsl("run", "numbers", "--data", "a.csv", "--steps", 2000, "--out", "run", "--json").json
    assert (result["models"][0]["status"], result["models"][0]["probability"]) == ("insufficient", None)
    result = gramdsl(*command)
    assert (result.status, result.out) == (2, "")
    assert "too few proposals" in result.err
    assert "--time" in result.err


def test_a_probability_needs_runs_that_agree_but_an_output_only_their_majorities():
    agreement = RunAgreement([[0] * 10, [0] * 6 + [1] * 4], program_count=2)
    assert not agreement.agrees_on_probability(np.array([1.0, 0.0]))
    assert agreement.agrees_on_majority(np.array([1.0, 0.0]))
    assert agreement.agrees_on_probability(np.array([0.5, 0.6]))


def test_chains_of_an_unsupported_posterior_are_exported_without_probabilities(gramdsl):
    Path("line.gram").write_text(LINE)
    gramdsl("run", "line.gram", "--steps", 2000, "--seed", 1, "--out", "run")
    assert gramdsl("posterior", "run").status == 2

    result = gramdsl("posterior", "run", "--arviz", "chains.nc", "--json")
    assert result.json["programs"] is None
    assert Path("chains.nc").stat().st_size > 0
