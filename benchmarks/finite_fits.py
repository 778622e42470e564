"""Measure the quality of finite-state fits, through the command line.

finite_fits.py machines [--seed N]   random sparse HMMs and automata, against the true machine
finite_fits.py held-out FILE...      each family against a trigram, on every fifth line
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
from command import GRAMDSL, measure_command, print_header, print_row, run_gramdsl
from datasets import split_train_test

# These are pairs of a state count and an alphabet size.
SIZES = (8, 4), (12, 8), (16, 5), (20, 10), (24, 20), (30, 6), (32, 12), (40, 4), (40, 8), (40, 20)
SEQUENCE_COUNT = 20_000
FINAL_STATE_FRACTION = 0.4


def generate_alternatives(
    bodies: list[str], generator: np.random.Generator, stop_probability: float = 0
) -> str:
    """Return the right side of a rule that gives random weights to `bodies`."""
    weights = generator.dirichlet(np.full(len(bodies), 2)) * (1 - stop_probability)
    alternatives = [f"{body} [{weight}]" for body, weight in zip(bodies, weights, strict=True)]
    if stop_probability:
        alternatives.append(f"stop [{stop_probability}]")
    return " | ".join(alternatives)


def generate_machine(
    family: str, state_count: int, alphabet_size: int, generator: np.random.Generator
) -> str:
    """Return a random `family` block. A state has 2 to 4 successors, including the next state in a cycle."""

    def sample_subset(items: list[str], min_size: int, max_size: int) -> list[str]:
        return list(generator.choice(items, generator.integers(min_size, max_size + 1), replace=False))

    states = [f"S{index}" for index in range(state_count)]
    alphabet = [f'"{chr(ord("a") + index)}"' for index in range(alphabet_size)]
    # Both families sample the start rule, so that one seed gives them the same random stream.
    start_rule = f"start -> {generate_alternatives(sample_subset(states, 2, 4), generator)}"
    rules = [start_rule] if family == "hmm" else []
    for index, state in enumerate(states):
        next_state = states[(index + 1) % state_count]
        bodies = [next_state, *sample_subset([other for other in states if other != next_state], 1, 3)]
        stop_probability = generator.uniform(0.1, 0.3)
        if generator.random() >= FINAL_STATE_FRACTION and index < state_count - 1:
            stop_probability = 0
        if family == "hmm":
            rules.append(f"{state} emits {generate_alternatives(sample_subset(alphabet, 1, 3), generator)}")
        else:
            symbols = sample_subset(alphabet, len(bodies), len(bodies))
            bodies = [f"{symbol} {target}" for symbol, target in zip(symbols, bodies, strict=True)]
        rules.append(f"{state} -> {generate_alternatives(bodies, generator, stop_probability)}")
    return "\n".join([f"{family} Truth {{", *rules, "}"])


def benchmark_machines(directory: Path, seed: int, duration: str) -> None:
    """Learn random machines for `duration` each, and print the test loss relative to the true machine."""
    spec_path, train_path, test_path, run_directory = (
        directory / name for name in ("truth.gram", "train.txt", "test.txt", "run")
    )
    print_header("Machine", "States", "Symbols", "Fitted states", "Seconds", "Loss, nats a string")
    for family, (state_count, alphabet_size) in itertools.product(("hmm", "automaton"), SIZES):
        generator = np.random.default_rng([seed, state_count, alphabet_size])
        spec_path.write_text(generate_machine(family, state_count, alphabet_size, generator))
        for sample_seed, path in enumerate((train_path, test_path)):
            arguments = "sample", spec_path, "-n", SEQUENCE_COUNT, "--seed", sample_seed
            path.write_text(measure_command(*GRAMDSL, *arguments).stdout)
        options = "--time", duration, "--seed", seed, "--out", run_directory, "--overwrite"
        (model,) = run_gramdsl("learn", train_path, "--family", family, *options)["models"]
        true_score = run_gramdsl("score", spec_path, test_path)["total"]
        fitted_score = run_gramdsl("score", run_directory, test_path)["total"]
        loss = (true_score - fitted_score) / SEQUENCE_COUNT
        seconds = f"{model['seconds']:.1f}"
        print_row(family, state_count, alphabet_size, model["states"], seconds, f"{loss:.4f}")


def benchmark_held_out(directory: Path, data_paths: list[Path], seed: int, duration: str) -> None:
    """Print the held-out loss of each finite-state family on each of `data_paths`."""
    spec_path, train_path, test_path, run_directory = (
        directory / name for name in ("model.gram", "train.txt", "test.txt", "run")
    )
    families = "ngram(3)", "ngram", "automaton", "hmm"
    options = "--time", duration, "--seed", seed, "--out", run_directory, "--overwrite"
    print_header("Data", *families)
    for data_path in data_paths:
        test_count = split_train_test(data_path, train_path, test_path, seed)
        cells = []
        for family in families:
            spec_path.write_text(f"model m = {family}")
            (model,) = run_gramdsl("run", spec_path, "--data", train_path, *options)["models"]
            loss = -run_gramdsl("score", run_directory, test_path)["total"] / test_count
            cells.append(f"{loss:.3f} ({model.get('states') or model['order']}; {model['seconds']:.1f} s)")
        print_row(data_path.name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["machines", "held-out"])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time", default="30s")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.task == "machines":
            benchmark_machines(Path(directory), options.seed, options.time)
        else:
            benchmark_held_out(Path(directory), options.files, options.seed, options.time)


if __name__ == "__main__":
    main()
