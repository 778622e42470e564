"""Measure proposals per second on Fleet's model: gramdsl on one thread and on two, and Fleet itself."""

import argparse
import re
import shutil
import statistics
import tempfile
from pathlib import Path

from command import measure_command, print_header, print_row, run_gramdsl

FLEET_POSTERIOR_COLUMN = 5


def measure_gramdsl(data_path: Path, seconds: int, thread_count: int) -> tuple[float, float]:
    """Return the proposals per second and the best log posterior of a run of `seconds` on `data_path`."""
    options = "--data", data_path, "--time", seconds, "--threads", thread_count, "--seed", 1
    (model,) = run_gramdsl("run", "fleet", *options)["models"]
    return model["proposals"] / model["seconds"], model["log_posterior"]


def measure_fleet(binary: Path, data_path: Path, seconds: int) -> tuple[float, float]:
    """Return the mean rate and the best log posterior of runs of `seconds` with 1, 2 and 3 factors."""
    strings = (line.split("\t")[0] for line in data_path.read_text().splitlines())
    alphabet = "".join(sorted(set("".join(strings))))
    rates = []
    log_posteriors = []
    with tempfile.TemporaryDirectory() as directory:
        for name in "data.txt", "data-100.txt":  # Fleet derives both names from --input.
            shutil.copy(data_path, Path(directory, name))
        for factor_count in 1, 2, 3:
            options = f"--input={directory}/data", f"--alphabet={alphabet}", f"--nfactors={factor_count}"
            output = measure_command(binary, *options, f"--time={seconds}s", "--top=1", "--threads=1").stdout
            rates.append(float(re.findall(r"Samples per second:\s*(\S+)", output)[0]))
            best_row = next(line for line in output.splitlines() if line[:1].isdigit())
            log_posteriors.append(float(best_row.split("\t")[FLEET_POSTERIOR_COLUMN]))
    return statistics.mean(rates), max(log_posteriors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fleet", type=Path, help="the binary of Fleet's FormalLanguageTheory-Complex model")
    parser.add_argument("data", type=Path, nargs="+", help="files of `string<TAB>count` lines")
    parser.add_argument("--seconds", type=int, default=3)
    options = parser.parse_args()
    print_header(
        "Data", "Fleet", "One thread", "Ratio", "Two threads over one", "Fleet's posterior", "One thread's"
    )
    ratios = []
    speedups = []
    for data_path in map(Path.resolve, options.data):
        fleet_rate, fleet_posterior = measure_fleet(options.fleet.resolve(), data_path, options.seconds)
        rate, posterior = measure_gramdsl(data_path, options.seconds, thread_count=1)
        parallel_rate, _ = measure_gramdsl(data_path, options.seconds, thread_count=2)
        ratios.append(rate / fleet_rate)
        speedups.append(parallel_rate / rate)
        rate_cells = f"{fleet_rate:,.0f}", f"{rate:,.0f}", f"{ratios[-1]:.0f}", f"{speedups[-1]:.2f}"
        print_row(data_path.stem, *rate_cells, f"{fleet_posterior:,.0f}", f"{posterior:,.0f}")
    medians = f"{statistics.median(ratios):.0f}", f"{statistics.median(speedups):.2f}"
    print_row("Median", "", "", *medians, "", "")


if __name__ == "__main__":
    main()
