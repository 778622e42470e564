"""Unfinished runs must open, score the same and resume. Those not named `format-2-*` are from release 0.3.0.

Each directory of `stored_checkpoints` has the inputs, the run in `run`, and `expected.json` with the command,
the stored models' scores, and the log likelihoods that the command gave when it was not interrupted.
"""

import json
import shutil
from pathlib import Path

import pytest

from support import ROOT

CHECKPOINTS = ROOT / "tests" / "stored_checkpoints"
FIXTURE_NAMES = sorted(path.name for path in CHECKPOINTS.iterdir())


def copy_fixture(name):
    """Copy a fixture into the working directory, and return its expected values."""
    shutil.copytree(CHECKPOINTS / name, ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def collect_log_likelihoods(result):
    if "points" in result:
        return {f"{point['size']}/{point['model']}": point["log_likelihood"] for point in result["points"]}
    if "rows" in result:
        return {f"{row['file']}/{row['model']}": row["log_likelihood"] for row in result["rows"]}
    if "runs" in result:
        return {
            f"{run['name']}/{model['name']}": model["log_likelihood"]
            for run in result["runs"]
            for model in run["models"]
        }
    return {model["name"]: model["log_likelihood"] for model in result["models"]}


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if name not in ("killed", "format-2-curve")])
def test_stored_models_give_the_scores_of_their_release(gramdsl, name):
    expected = copy_fixture(name)
    assert expected["scores"]
    for case in expected["scores"]:
        arguments = case["run"], case["data"], "--model", case["model"], *expected["plugin_arguments"]
        actual = gramdsl("score", *arguments, "--json").json
        assert actual["log_probabilities"] == pytest.approx(case["log_probabilities"])


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_stored_checkpoint_resumes_and_fits_every_model(gramdsl, name):
    expected = copy_fixture(name)
    result = gramdsl("resume", "run", *expected["plugin_arguments"], "--json").json

    assert not result["interrupted"]
    actual = collect_log_likelihoods(result)
    assert actual.keys() == expected["uninterrupted_log_likelihoods"].keys()
    if "--steps" in expected["command"]:
        # A later release may search along another path, so the fit need only be about as good.
        for model_name, log_likelihood in expected["uninterrupted_log_likelihoods"].items():
            assert actual[model_name] >= log_likelihood - 0.1 * abs(log_likelihood)


def test_extending_a_format_2_run_reads_the_state_of_every_family(gramdsl):
    copy_fixture("format-2-learn")
    finished = gramdsl("resume", "run", "--json").json
    extended = gramdsl("resume", "run", "--time", "50ms", "--json").json

    for before, after in zip(finished["models"], extended["models"], strict=True):
        assert (after["seconds"] == before["seconds"]) == (before["status"] == "converged")
