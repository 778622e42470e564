"""Kill runs at random times, resume them, and compare each with an uninterrupted run.

python benchmarks/kills.py [KILL_COUNT]
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from command import PROJECT_ROOT, print_header, print_row, run_gramdsl

sys.path.append(str(PROJECT_ROOT / "tests"))

from sittings import drop_volatile_keys, read_stored_models, start_fitting_process

ENGLISH = f'import "{PROJECT_ROOT}/examples/hierarchy/english.gram"\n'
ANBNCN = f'data d = "{PROJECT_ROOT}/examples/anbncn.txt"'
CASES = {  # a spec, and a step count that takes about 10 s
    "programs": (f"import fleet {ANBNCN} model m = program(Fleet, factors: 1..3)", 2_000_000),
    "hmm": (ENGLISH + "data d = sample(English, 20000) model m = hmm(states: 8..24, restarts: 20)", 60_000),
    "pcfg": (ENGLISH + "data d = sample(English, 2000) model m = pcfg", 14_000),
    "folds": (ENGLISH + "data d = sample(English, 900) model h = hmm model g = pcfg compare h, g", 6000),
}


def read_elapsed_seconds(run_directory: Path) -> float:
    return float(json.loads((run_directory / "checkpoint" / "state.json").read_text())["elapsed"])


def get_child_cpu_seconds() -> float:
    """Return the CPU time of all terminated child processes, including their start-up."""
    times = os.times()
    return times.children_user + times.children_system


def benchmark_case(name: str, kill_count: int, directory: Path) -> None:
    """Run the case `name` once uninterrupted, then kill and resume it `kill_count` times."""
    spec_text, steps = CASES[name]
    spec_path = directory / f"{name}.gram"
    spec_path.write_text(spec_text)
    arguments = "run", spec_path, "--steps", steps, "--seed", 1, "--out"

    reference_directory = directory / name
    cpu_start = get_child_cpu_seconds()
    expected = (
        drop_volatile_keys(run_gramdsl(*arguments, reference_directory)),
        read_stored_models(reference_directory),
    )
    reference_cpu_seconds = get_child_cpu_seconds() - cpu_start
    duration = read_elapsed_seconds(reference_directory)

    for index in range(kill_count):
        run_directory = directory / f"{name}-{index}"
        kill_time = random.uniform(0, duration)
        cpu_start = get_child_cpu_seconds()
        with start_fitting_process(*arguments, run_directory) as process:
            time.sleep(kill_time)
            process.kill()
        checkpoint_age = kill_time - read_elapsed_seconds(run_directory)
        actual = drop_volatile_keys(run_gramdsl("resume", run_directory)), read_stored_models(run_directory)
        extra_cpu_seconds = get_child_cpu_seconds() - cpu_start - reference_cpu_seconds
        times = duration, kill_time, checkpoint_age, extra_cpu_seconds
        print_row(name, *(f"{seconds:.1f}" for seconds in times), actual == expected)


def main() -> None:
    kill_count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    print_header(
        "Case", "Uninterrupted (s)", "Killed at (s)", "Checkpoint age (s)", "Extra CPU (s)", "Same result"
    )
    with tempfile.TemporaryDirectory() as directory:
        for name in CASES:
            benchmark_case(name, kill_count // len(CASES), Path(directory))


if __name__ == "__main__":
    main()
