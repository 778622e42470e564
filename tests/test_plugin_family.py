"""These tests use the family and the reader that `gramdsl new` writes, as a third party would."""

import json
import math
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gramdsl.api import Dataset, Work, compute_criteria
from plugin_templates import render_template

SEQUENCE_COUNTS = {"": 64, "abb": 32, "abb" * 2: 16, "abb" * 3: 8, "abb" * 4: 4, "abb" * 5: 3, "abb" * 7: 1}
FIT_OPTIONS = "--steps", 50, "--seed", 1, "--threads", 1, "--out"


@pytest.fixture
def run_with_family(gramdsl):
    """Write the plugin and `data.txt`, and return a function that runs a command with that plugin."""
    Path("periodic.py").write_text(render_template("family", "periodic"))
    lines = [" ".join(sequence) or "ε" for sequence, count in SEQUENCE_COUNTS.items() for _ in range(count)]
    Path("data.txt").write_text("\n".join(lines))
    return lambda *arguments: gramdsl(*arguments, "--json", "--plugin", "periodic.py")


@pytest.mark.parametrize("template", ["family", "reader"])
def test_generated_plugin_passes_its_tests_and_runs_its_spec(gramdsl, template):
    assert gramdsl("new", template, "birds").status == 0

    pytest_run = subprocess.run([sys.executable, "-m", "pytest", "birds"], capture_output=True, text=True)
    result = gramdsl("run", "birds/birds.gram", "--plugin", "birds/gramdsl_birds.py", "--steps", 50)

    assert "2 passed" in pytest_run.stdout, pytest_run.stdout
    assert result.status == 0, result.err


@pytest.mark.parametrize(("template", "name"), [("family", "hmm"), ("reader", "table")])
def test_name_of_a_built_in_item_is_rejected(gramdsl, template, name):
    assert "is taken" in gramdsl("new", template, name).err


def test_criteria_of_numpy_scalars_are_json_serializable():
    criteria = compute_criteria(np.float32(-2), np.int64(3), Dataset.of(["ab", "ba"]))

    assert json.loads(json.dumps(criteria)) == pytest.approx(
        {"log_likelihood": -2, "parameters": 3, "bic": 3 * math.log(4) + 4, "aic": 10}
    )


def test_reader_that_sets_no_reading_is_described_by_its_name(gramdsl):
    source = render_template("reader", "songs")
    Path("songs.py").write_text(source.replace('reading="one song per line, after its singer",', ""))
    Path("songs.txt").write_text("# songs\nada: a-b\n")

    result = gramdsl("data", "songs.txt", "--plugin", "songs.py")

    assert "Read songs.txt: the format `songs`." in result.out


def test_family_has_under_80_lines():
    assert len(render_template("family", "periodic").splitlines()) < 80


def test_family_competes_in_learn(run_with_family):
    result = run_with_family("learn", "data.txt", *FIT_OPTIONS, "run").json

    assert {"periodic", "hmm"} <= {model["family"] for model in result["models"]}


def test_family_is_the_evidence_for_a_verdict(run_with_family):
    Path("a.gram").write_text(
        """
        grammar Duet { S -> X Y S [3] | ""; X -> "a" | "b"; Y -> "a" | "b" [9] }
        grammar Nested { S -> X S X | ""; X -> "a" | "b" }
        data strings = sample(Duet, 1000)
        model periodic = periodic
        model nested = pcfg(Nested, restarts: 1)
        model declared = pcfg(Duet, restarts: 1)
        """
    )

    result = run_with_family("run", "a.gram", "--steps", 1000, "--seed", 1, "--folds", 2).json

    assert result["verdict"] == "regular", result["evidence"]
    assert "periodic" in " ".join(result["evidence"])


def test_family_supports_every_command(gramdsl, run_with_family):
    def run_command(*arguments):
        return run_with_family(*arguments).json

    (model,) = run_command("learn", "data.txt", "--family", "periodic", *FIT_OPTIONS, "run")["models"]
    Path("language.gram").write_text('grammar G { S -> "a" "b" "b" S | "" }')
    Path("new.txt").write_text("a b b\nz\n")

    stop_probability = 128 / (128 + 126)
    expected = 128 * math.log(stop_probability) + 126 * math.log(1 - stop_probability)
    assert (model["status"], model["log_likelihood"]) == ("converged", pytest.approx(expected))
    seen_score, unseen_score = run_command("score", "run", "new.txt")["log_probabilities"]
    assert seen_score == pytest.approx(math.log(1 / 4), abs=0.05)
    assert -math.inf < unseen_score < seen_score
    sequences = run_command("sample", "run", "-n", 30)["sequences"]
    assert {"".join(sequence).replace("abb", "") for sequence in sequences} == {""}
    assert gramdsl("report", "run", "--plugin", "periodic.py").status == 0
    assert any("Counts by state" in path.read_text() for path in Path("run").rglob("*.html"))
    answers = [string["answer"] for string in run_command("parse", "run", "abb", "ab")["strings"]]
    assert answers == ["yes", "no"]
    assert run_command("classify", "run")["language"] == "regular"
    assert run_command("strings", "run", "--length", 3)["sequences"] == [[], ["a", "b", "b"]]
    assert run_command("equivalent", "run", "language.gram")["counterexample"] is None
    assert '"b" Q0' in run_command("convert", "run")["text"]
    assert run_command("ambiguous", "run")["string"] is None
    assert run_command("pump", "run", "abbabb")["loop"] == ["a", "b", "b"]


def test_family_resumes_from_its_note(run_with_family, monkeypatch):
    arguments = "learn", "data.txt", "--family", "periodic", *FIT_OPTIONS
    (expected,) = run_with_family(*arguments, "uninterrupted").json["models"]
    get_is_over = Work.is_over.fget
    score_counts = []

    def interrupt_before_third_period(work):
        score_counts.append(len(work.state.children["bic"].value or []))
        if len(score_counts) == 3:
            signal.raise_signal(signal.SIGINT)
        return get_is_over(work)

    monkeypatch.setattr(Work, "is_over", property(interrupt_before_third_period))
    assert run_with_family(*arguments, "run").status == 130
    (actual,) = run_with_family("resume", "run").json["models"]

    assert score_counts[:9] == [0, 1, 2, 2, 3, 4, 5, 6, 7]
    assert (actual["bic"], actual["status"]) == (expected["bic"], "converged")
