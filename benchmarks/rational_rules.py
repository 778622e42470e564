"""Measure proposals per second on Fleet's RationalRules model, in gramdsl and Fleet, on one thread.

rational_rules.py FLEET_BINARY
"""

import itertools
import random
import re
import statistics
import sys
import tempfile
from pathlib import Path

from command import measure_command, print_header, print_row, run_gramdsl

RUN_SECONDS = 3
REPEAT_COUNT = 3
LABEL_FLIP_PROBABILITY = 0.125
FEATURES = {
    "shape": ["rectangle", "triangle", "circle"],
    "colour": ["blue", "yellow", "green"],
    "size": ["1", "2", "3"],
}
PREDICATES = " | ".join(f"x.{name} == '{value}'" for name, values in FEATURES.items() for value in values)
SPEC = f"""use logic
hypotheses Rules(x: Row) -> Bool {{ Bool -> {PREDICATES} | and(Bool, Bool) | or(Bool, Bool) | not(Bool) }}
model rules = program(Rules, likelihood: noisy_labels(0.25), sampler: %s)
"""
FLEET_ROWS = ["triangle,blue,1,true", "circle,blue,1,false", "circle,yellow,1,false"]
SAMPLERS = "metropolis", "metropolis(moves(wrap: 0, swap: 0, relabel: 0, shrink: 1))", "tempering"


def generate_rows(row_count: int) -> list[str]:
    """Return `row_count` CSV rows with noisy labels for the concept "blue and not a circle"."""
    generator = random.Random(0)
    rows = []
    for shape, colour, size in generator.choices(list(itertools.product(*FEATURES.values())), k=row_count):
        label = colour == "blue" and shape != "circle"
        if generator.random() < LABEL_FLIP_PROBABILITY:
            label = not label
        rows.append(f"{shape},{colour},{size},{label}")
    return rows


def measure_fleet_rate(binary: Path) -> float:
    output = measure_command(binary, f"--time={RUN_SECONDS}s", "--threads=1").stdout
    return float(re.findall(r"Samples per second:\s*([\d.e+]+)", output)[0])


def measure_gramdsl_rate(sampler: str, rows: list[str]) -> float:
    """Return the proposals per second of `sampler` on `rows`."""
    with tempfile.TemporaryDirectory() as directory:
        spec_path = Path(directory, "rules.gram")
        spec_path.write_text(SPEC % sampler)
        data_path = Path(directory, "rows.csv")
        data_path.write_text("\n".join([",".join([*FEATURES, "label"]), *rows]))
        options = "--data", data_path, "--time", RUN_SECONDS, "--threads", 1, "--out", Path(directory, "run")
        (model,) = run_gramdsl("run", spec_path, *options)["models"]
        return float(model["proposals"] / model["seconds"])


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    print_header("Sampler", "Rows", "Proposals a second", "Fleet's, on 3 rows", "Ratio")
    for sampler, rows in itertools.product(SAMPLERS, [FLEET_ROWS, generate_rows(1000)]):
        rates = [
            (measure_gramdsl_rate(sampler, rows), measure_fleet_rate(binary)) for _ in range(REPEAT_COUNT)
        ]
        rate, fleet_rate = map(statistics.median, zip(*rates, strict=True))
        ratio = rate / fleet_rate
        print_row(f"`{sampler}`", f"{len(rows):,}", f"{rate:,.0f}", f"{fleet_rate:,.0f}", f"{ratio:.1f}")


if __name__ == "__main__":
    main()
