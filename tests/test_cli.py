"""The command line from end to end: its output, errors, signals and imports."""

import json
import math
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import ANBNCN, EXAMPLES

SMALL_BUDGET = "--steps", 3000, "--seed", 1


def test_the_readme_example_learns_a_n_b_n_c_n(gramdsl):
    result = gramdsl("run", EXAMPLES / "anbncn.gram", "--steps", 400_000, "--seed", 1, "--out", "run")
    assert "F0(x) = " in result.out
    samples = [
        "".join(sequence)
        for sequence in gramdsl("sample", "run", "-n", 300, "--seed", 1, "--json").json["sequences"]
    ]
    assert len(set(samples)) > 6
    assert all(string == "".join(symbol * (len(string) // 3) for symbol in "abc") for string in samples)


def test_learn_and_score_print_the_documented_json(gramdsl):
    Path("data.txt").write_text("ab\t3\naabb\t2\nab\t1\n")
    result = gramdsl("learn", "data.txt", "--family", "program", *SMALL_BUDGET, "--json").json
    (model,) = result["models"]
    assert (result["best"], result["verdict"], model["family"]) == (model["name"], None, "program")
    assert [result["data"][key] for key in ("sequences", "tokens", "alphabet")] == [6, 16, ["a", "b"]]
    assert (model["proposals"], len(model["programs"])) == (3000, 10)
    assert model["log_posterior"] == model["log_prior"] + model["log_likelihood"]

    typed = gramdsl("score", result["out"], "data.txt", "--program", model["text"], "--json").json
    assert typed["log_posterior"] == pytest.approx(model["log_posterior"])
    first, second, third = gramdsl("score", result["out"], "data.txt", "--json").json["log_probabilities"]
    assert first == third
    assert 4 * first + 2 * second >= model["log_likelihood"] - 1e-9


def test_score_splits_as_the_run_did_and_names_new_symbols(gramdsl):
    Path("train.txt").write_text("up down\nup\n")
    Path("test.txt").write_text("up\nleft\n")
    gramdsl("learn", "train.txt", *SMALL_BUDGET, "--out", "run")
    result = gramdsl("score", "run", "test.txt", "--json")
    assert result.json["unseen"] == ["left"]
    assert '"left"' in result.err
    assert result.json["log_probabilities"][0] > math.log(0.1) > result.json["log_probabilities"][1]


def test_special_symbols_round_trip_through_a_stored_run(gramdsl):
    symbols = ['"', "'", "\\", "[bold]", "F0(x)", "#", "\x1b[2J"]
    Path("data.txt").write_text("".join(f"{symbol} {symbol}\n" * 9 for symbol in symbols))
    result = gramdsl("learn", "data.txt", "--no-counts", *SMALL_BUDGET, "--out", "run")
    assert "\x1b" not in result.out + result.err
    samples = gramdsl("sample", "run", "-n", 200, "--json").json["sequences"]
    assert {symbol for sequence in samples for symbol in sequence} <= set(symbols)


def test_a_typed_program_needs_no_run(gramdsl):
    result = gramdsl("sample", "fleet", "-n", 2, "--program", "F0(x) = pair(pair(x, 'hi'), 'there')")
    assert result.out == "hi there\nhi there\n"
    result = gramdsl("score", "fleet", ANBNCN, "--program", "F0(x) = F0(x)", "--json").json
    assert set(result["log_probabilities"]) == {None}


def test_each_model_of_a_run_is_ranked_and_scored(gramdsl):
    result = gramdsl("run", EXAMPLES / "song.gram", *SMALL_BUDGET, "--out", "run", "--json").json
    assert (
        result["default_model"]
        == min(result["models"], key=lambda model: model["description_length"])["name"]
    )
    for model in result["models"]:
        total = gramdsl("score", "run", EXAMPLES / "song.csv", "--model", model["name"], "--json").json[
            "total"
        ]
        assert total == pytest.approx(model["full_log_likelihood"], rel=0.01)


def test_a_declared_alphabet_is_preserved_and_enforced(gramdsl):
    Path("few.txt").write_text("aa\n")
    result = gramdsl("run", EXAMPLES / "copy.gram", "--data", "few.txt", *SMALL_BUDGET, "--json").json
    assert result["data"]["alphabet"] == ["a", "b"]
    assert (
        'outside the declared alphabet: "c"' in gramdsl("run", EXAMPLES / "copy.gram", "--data", ANBNCN).err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn", "missing.txt"], "there is no file missing.txt"),
        (["learn", "."], ". is a directory"),
        (["learn", ANBNCN, "--time", "soon"], "not a time"),
        (["learn", ANBNCN, "--family", "progam"], "did you mean `program`"),
        (["learn", ANBNCN, "--out", ANBNCN / "inside"], "cannot write"),
        (["run", "fleet"], "give --data FILE"),
        (["score", ".", ANBNCN], "is not a run directory"),
        (["score", "fleet", ANBNCN, "--program", "F0(x) = hed(x)"], "did you mean `head`"),
        (["score", "fleet", ANBNCN, "--program", 'F0(x) = "ab"'], 'separately: "a" "b"'),
        (["sample", "fleet", "--program", "F1(x) = x"], "write `F0(x) = ...`"),
        (["sample", EXAMPLES / "song.gram", "--program", 'F0(x) = "wistle"'], "did you mean `whistle`"),
        (["sample", "fleet", "--program", 'append("a", "b")'], "a program has the form `F0(x) = "),
        (["learn", EXAMPLES / "song.gram"], "try `gramdsl run"),
        (["lern"], "did you mean `learn`"),
    ],
)
def test_bad_input_exits_with_2(gramdsl, arguments, message):
    result = gramdsl(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_ctrl_c_prints_and_saves_the_best_so_far(gramdsl):
    command = [sys.executable, "-m", "gramdsl", "learn", ANBNCN, "--time", "1h", "--out", "run", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Searching") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=120)
    assert process.returncode == 130
    assert json.loads(out)["interrupted"]
    assert len(gramdsl("score", "run", ANBNCN, "--json").json["log_probabilities"]) == len(
        ANBNCN.read_text().splitlines()
    )


def test_a_run_is_saved_when_its_output_pipe_is_closed(gramdsl):
    command = [sys.executable, "-m", "gramdsl", "learn", ANBNCN, "--steps", "500", "--out", "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert gramdsl("sample", "run").status == 0


def test_numba_is_imported_only_to_compile(gramdsl):
    """After one run, no other spec or command needs it."""
    gramdsl("run", EXAMPLES / "anbncn.gram", *SMALL_BUDGET, "--out", "run")
    Path("other.gram").write_text(
        "import fleet  model m = program(Fleet, prior: rational_rules, sampler: metropolis)"
    )
    commands = [["plugins"], ["check", "fleet"], ["sample", "run"], ["score", "run", str(ANBNCN)]]
    commands.append(["run", "other.gram", "--data", str(ANBNCN), "--steps", "99"])
    script = f"""
import sys
from gramdsl.cli.main import Registry, run_command_line
assert [run_command_line(arguments, Registry()) for arguments in {commands}] == [0] * 5
assert "numba" not in sys.modules"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
