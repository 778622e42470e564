"""Measure proposals per second on Fleet's model with `pair` as a built-in, a plugin and plain Python.

One seed gives all three the same chain. Rates use CPU time, minus that of a run of one step.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from command import GRAMDSL, PROJECT_ROOT, measure_command, print_header, print_row

PLUGIN = """from gramdsl.api import Char, PrimitiveSet, Str, hookimpl

pairs = PrimitiveSet("pairs")

@pairs.primitive
def compiled_pair(string: Str, symbol: Char) -> Str:
    return string.then(symbol)

@pairs.primitive(python=True)
def python_pair(string: Str, symbol: Char) -> Str:
    return string.then(symbol)

@hookimpl
def register_primitives():
    return [pairs]
"""
TITLES = {"pair": "Built-in", "compiled_pair": "Plugin", "python_pair": "Plain Python"}


def run_search(directory: Path, primitive_name: str, data_path: Path, steps: int) -> tuple[float, float]:
    """Run the spec that uses `primitive_name`, and return the CPU seconds and the best log posterior."""
    spec_path = directory / f"{primitive_name}.gram"
    options = "--data", data_path, "--steps", steps, "--threads", 1, "--seed", 1, "--json"
    measurement = measure_command(*GRAMDSL, "run", spec_path, "--plugin", directory / "pairs.py", *options)
    return measurement.cpu_seconds, json.loads(measurement.stdout)["models"][0]["log_posterior"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=PROJECT_ROOT / "examples" / "anbncn.txt")
    parser.add_argument("--steps", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    data_path = options.data.resolve()
    fleet_spec = (PROJECT_ROOT / "grammars" / "fleet.gram").read_text()
    rates: dict[str, list[float]] = {name: [] for name in TITLES}
    log_posteriors = {}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "pairs.py").write_text(PLUGIN)
        for name in TITLES:
            (directory / f"{name}.gram").write_text("use pairs\n" + fleet_spec.replace("pair(", f"{name}("))
            run_search(directory, name, data_path, 1)  # Fill the kernel cache.
        for name in [*["pair", "compiled_pair"] * options.repeats, "python_pair"]:
            startup_seconds, _ = run_search(directory, name, data_path, 1)
            seconds, log_posteriors[name] = run_search(directory, name, data_path, options.steps)
            rates[name].append(options.steps / (seconds - startup_seconds))

    print_header("`pair`", "Proposals a second", "Range", "Relative to built-in", "Best log posterior")
    for name, title in TITLES.items():
        rate = statistics.median(rates[name])
        rate_range = f"{min(rates[name]):,.0f} to {max(rates[name]):,.0f}"
        relative_rate = rate / statistics.median(rates["pair"])
        print_row(title, f"{rate:,.0f}", rate_range, f"{relative_rate:.1%}", f"{log_posteriors[name]:,.3f}")


if __name__ == "__main__":
    main()
