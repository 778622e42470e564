"""Specs and helpers for the tests of checkpoints, batches and clusters."""

import json
import subprocess
import sys
import time
from pathlib import Path

TIMEOUT = 120  # seconds, only so that a failing test does not hang
VOLATILE_KEYS = "seconds", "suggested_seconds", "out", "folder"
GRAMDSL = sys.executable, "-m", "gramdsl"

PROGRAM = "import learn  model m = program(Lean, restart: 500)"
EVERY_KIND = """
import learn
grammar Nested { S -> "a" S "b" [2] | "a" "b" | "c" }
grammar Open   { S -> "a" S "b" | S S | "a" "b" | "c" }
data few  = sample(Nested, 40)
data many = sample(Nested, 60, seed: 1)

model programs = program(Lean, factors: 1..2, restart: 150, sampler: tempering(chains: 3)) on few
model markov   = hmm(states: 1..3, restarts: 5) on few
model written  = pcfg(Open, restarts: 9) on many
model merged   = automaton on many
compare programs, markov
"""


def drop_volatile_keys(result):
    """Return the JSON `result` without the keys that depend on the clock or on the directory."""
    if isinstance(result, dict):
        return {key: drop_volatile_keys(value) for key, value in result.items() if key not in VOLATILE_KEYS}
    return list(map(drop_volatile_keys, result)) if isinstance(result, list) else result


def read_stored_models(directory):
    files = sorted(Path(directory).rglob("models/*.json"))
    return {str(path.relative_to(directory)): json.loads(path.read_text()) for path in files}


def start_fitting_process(*arguments):
    """Start gramdsl with `arguments`, and return the process once it has begun to fit."""
    command = [*GRAMDSL, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any(line.startswith(("Searching", "Fitting")) for line in process.stderr)
    return process


def wait_until(condition):
    """Poll `condition`, and return its first true value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value
