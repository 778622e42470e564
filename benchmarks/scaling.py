"""Measure how the CPU time and peak memory of a fixed-step fit grow with ten times as much data."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from command import GRAMDSL, Measurement, measure_command, print_header, print_row
from datasets import write_random_points, write_random_sequences

WARMUP_SIZE = 100
REGRESSION_SPEC = "import regression  model m = program(Formulas, likelihood: gaussian_noise)"
# A case is a title, a spec, a step count, the smaller data size and a data writer.
CASES: list[tuple[str, str, int, int, Callable[[Path, int], Path]]] = [
    ("ngram", "model m = ngram", 1, 10**5, write_random_sequences),
    ("automaton", "model m = automaton", 1, 10**4, write_random_sequences),
    ("hmm", "model m = hmm(states: 8)", 100, 10**5, write_random_sequences),
    ("pcfg", "model m = pcfg", 100, 10**3, write_random_sequences),
    ("program, on sequences", "import fleet model m = program(Fleet)", 50_000, 10**5, write_random_sequences),
    ("program, on rows", REGRESSION_SPEC, 5000, 10**4, write_random_points),
]


def measure_fit(
    spec_text: str, steps: int, size: int, write_data: Callable[[Path, int], Path]
) -> Measurement:
    """Measure `steps` steps of `spec_text` on a data set of `size` items from `write_data`."""
    with tempfile.TemporaryDirectory() as directory:
        spec_path = Path(directory, "a.gram")
        spec_path.write_text(spec_text)
        data_path = write_data(Path(directory, "data.txt"), size)
        return measure_command(*GRAMDSL, "run", spec_path, "--data", data_path, "--steps", steps, "--seed", 1)


def format_usage(measurement: Measurement) -> str:
    return f"{measurement.cpu_seconds:.1f} s, {measurement.peak_megabytes:,.0f} MB"


def main() -> None:
    print_header("Family", "Size", "Ten times the size", "Time", "Memory")
    for title, spec_text, steps, size, write_data in CASES:
        measure_fit(spec_text, steps, WARMUP_SIZE, write_data)  # Fill the kernel cache.
        small = measure_fit(spec_text, steps, size, write_data)
        large = measure_fit(spec_text, steps, 10 * size, write_data)
        time_ratio = f"{large.cpu_seconds / small.cpu_seconds:.1f}×"
        memory_ratio = f"{large.peak_megabytes / small.peak_megabytes:.1f}×"
        print_row(title, f"{size:,}: {format_usage(small)}", format_usage(large), time_ratio, memory_ratio)


if __name__ == "__main__":
    main()
