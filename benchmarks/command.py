"""This module runs commands, measures their resource usage, and prints Markdown tables."""

import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GRAMDSL = sys.executable, "-m", "gramdsl"
PROJECT_ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Measurement:
    """This is the output and resource usage of one process."""

    stdout: str
    wall_seconds: float
    peak_megabytes: float
    cpu_seconds: float
    is_timed_out: bool


def measure_command(*arguments: object, timeout: float | None = None) -> Measurement:
    """Run the command `arguments`, and kill it after `timeout` seconds. Exit if it fails.

    The working directory is temporary, so paths in `arguments` must be absolute.
    """
    command = list(map(str, arguments))
    environment = {"USER": "benchmark", **os.environ}  # Fleet crashes without USER.
    start_time = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as directory,
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
    ):
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, cwd=directory, env=environment)
        timer = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        wall_seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode and wall_seconds < (timeout or math.inf):
            stderr.seek(0)
            sys.exit(f"{stderr.read()}exit code {process.returncode}: {' '.join(command)}")
        stdout.seek(0)
        return Measurement(
            stdout=stdout.read(),
            wall_seconds=wall_seconds,
            peak_megabytes=usage.ru_maxrss / 1024,
            cpu_seconds=usage.ru_utime + usage.ru_stime,
            is_timed_out=process.returncode != 0,
        )


def measure_call[T](function: Callable[[], T]) -> tuple[float, T]:
    """Call `function`, and return its CPU seconds and its result."""
    start_time = time.process_time()
    result = function()
    return time.process_time() - start_time, result


def run_gramdsl(*arguments: object) -> Any:
    """Run gramdsl with `arguments` and `--json`, and return the parsed output."""
    return json.loads(measure_command(*GRAMDSL, *arguments, "--json").stdout)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
