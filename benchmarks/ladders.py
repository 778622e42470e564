"""Compare the two ladders that equalise swap rates: mixing on tables, and best posterior on sequences.

ladders.py FILE...      each FILE holds sequences
"""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from command import PROJECT_ROOT, print_header, print_row, run_gramdsl

EXAMPLES = PROJECT_ROOT / "examples" / "functions"
SEEDS = 1, 2, 3
MIN_DIFFERENCE = 0.5  # between log posteriors, in nats


def fit_spec(spec_text: str, *options: object) -> Any:
    """Run `spec_text` with `options`, and return the summary of its first model."""
    with tempfile.TemporaryDirectory() as directory:
        spec_path = Path(directory, "a.gram")
        spec_path.write_text(spec_text)
        return run_gramdsl("run", spec_path, *options)["models"][0]


def measure_mixing(example_path: Path, ladder: str) -> list[str]:
    """Return the median round-trip count and effective sample size of `ladder` on `example_path`."""
    # Make the data path absolute, and add an option to the model on the last line.
    prefix = example_path.read_text().replace('= "', f'= "{EXAMPLES}/').rstrip().removesuffix(")")
    spec_text = f"{prefix}, sampler: tempering(ladder: {ladder}))"
    models = [fit_spec(spec_text, "--time", 3, "--seed", seed) for seed in SEEDS]
    medians = (statistics.median(model[key] for model in models) for key in ("round_trips", "effective_size"))
    return [f"{median:,.0f}" for median in medians]


def measure_search(data_path: Path, ladder: str) -> tuple[float, float]:
    """Return the best log posterior and the proposals per second of `ladder` on `data_path`."""
    spec_text = f"import fleet  model m = program(Fleet, factors: 1..3, sampler: tempering(ladder: {ladder}))"
    model = fit_spec(spec_text, "--data", data_path, "--time", 1.5, "--seed", 1)
    return model["log_posterior"], model["proposals"] / model["seconds"]


def compare_searches(data_paths: list[Path]) -> None:
    """Print on how many of `data_paths` each ladder finds the higher posterior, and their speed ratio."""
    differences = []
    rate_ratios = []
    for data_path in data_paths:
        adaptive_posterior, adaptive_rate = measure_search(data_path, "adaptive")
        rounds_posterior, rounds_rate = measure_search(data_path, "rounds")
        differences.append(rounds_posterior - adaptive_posterior)
        rate_ratios.append(rounds_rate / adaptive_rate)
    better_count = sum(difference > MIN_DIFFERENCE for difference in differences)
    worse_count = sum(difference < -MIN_DIFFERENCE for difference in differences)
    print(f"\nOf {len(data_paths)} files, `rounds` is better on {better_count} and worse on {worse_count}.")
    print(f"Its median rate is {statistics.median(rate_ratios):.2f} times that of `adaptive`.")


def main() -> None:
    print_header(
        "Example", "`adaptive`: round trips", "Effective size", "`rounds`: round trips", "Effective size"
    )
    for path in sorted(EXAMPLES.glob("*.gram")):
        print_row(path.stem, *measure_mixing(path, "adaptive"), *measure_mixing(path, "rounds"))
    if len(sys.argv) > 1:
        compare_searches([Path(argument).resolve() for argument in sys.argv[1:]])


if __name__ == "__main__":
    main()
