"""Measure the models and verdicts of `gramdsl learn`, through the command line.

learning.py languages          the twenty languages of languages.py
learning.py corrupted          four languages, with one random edit in every twentieth string
learning.py parts              how many of the twenty the program search recovers, in ablations
learning.py hmms               how often a sample from a random HMM is classified as non-regular
learning.py held-out FILE...   the best model against the n-gram, on every fifth line
"""

import argparse
import json
import math
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from command import GRAMDSL, measure_command, print_row, run_gramdsl
from datasets import split_train_test
from finite_fits import generate_machine
from languages import LANGUAGES, Generator, Tokens, sample_geometric

from gramdsl.compiler.spec import find_shipped_specs

TRAINING_SIZE = 1000
REFERENCE_SIZE = 100_000
MIN_REFERENCE_COUNT = 10
MAX_LOG_ERROR = 3
MAX_DIVERGENCE = 0.25
MIN_COVERAGE = 0.9
REBER_ARCS = {
    0: [("T", 1), ("V", 2)],
    1: [("P", 1), ("T", 3)],
    2: [("X", 2), ("V", 4)],
    3: [("X", 2), ("S", 5)],
    4: [("P", 3), ("S", 5)],
}


@dataclass(frozen=True)
class Recovery:
    """This compares a fitted model with the true distribution, on the frequent strings."""

    divergence: float  # Kullback-Leibler, in nats
    coverage: float  # the fraction of unseen strings whose log probability is within MAX_LOG_ERROR

    @property
    def is_recovered(self) -> bool:
        return self.divergence <= MAX_DIVERGENCE and self.coverage >= MIN_COVERAGE


def write_sequences(path: Path, sequences: list[Tokens]) -> Path:
    path.write_text("".join(" ".join(sequence) + "\n" for sequence in sequences))
    return path


def evaluate_run(directory: Path, training: list[Tokens], generator: Generator, random: Random) -> Recovery:
    """Compare the run in `directory`, which was fitted to `training`, with a sample from `generator`."""
    counts = Counter(tuple(generator(random)) for _ in range(REFERENCE_SIZE))
    frequent = [sequence for sequence, count in counts.items() if count >= MIN_REFERENCE_COUNT]
    test_path = write_sequences(directory / "test.txt", list(map(list, frequent)))
    scores = run_gramdsl("score", directory / "run", test_path, "--split", "tokens")["log_probabilities"]
    log_probabilities = np.array([-math.inf if score is None else score for score in scores])
    true_probabilities = np.array([counts[sequence] / REFERENCE_SIZE for sequence in frequent])
    log_errors = np.log(true_probabilities) - log_probabilities

    # All other strings are pooled into one outcome.
    true_remainder = max(1 - true_probabilities.sum(), 1e-12)
    model_remainder = max(1 - np.exp(log_probabilities).sum(), 1e-12)
    divergence = true_probabilities @ log_errors + true_remainder * math.log(true_remainder / model_remainder)

    training_set = set(map(tuple, training))
    is_covered = np.abs(log_errors[[sequence not in training_set for sequence in frequent]]) <= MAX_LOG_ERROR
    return Recovery(divergence, is_covered.mean() if len(is_covered) else 1.0)


def fit_sequences(
    directory: Path, training: list[Tokens], options: argparse.Namespace, spec_path: Path | None = None
) -> Any:
    """Fit `spec_path`, or else run `learn`, on `training`. Store the run in `directory`."""
    train_path = write_sequences(directory / "train.txt", training)
    command = ["run", spec_path, "--data", train_path] if spec_path else ["learn", train_path]
    if options.time:
        command += ["--time", options.time]
    return run_gramdsl(
        *command, "--split", "tokens", "--seed", options.seed, "--out", directory / "run", "--overwrite"
    )


def print_recovery(name: str, language_class: str, result: Any, recovery: Recovery) -> None:
    outcome = "recovered" if recovery.is_recovered else "missed"
    metrics = f"{recovery.divergence:.2f}", f"{recovery.coverage:.0%}"
    seconds = sum(model["seconds"] for model in result["models"])
    print_row(name, language_class, outcome, *metrics, result["best"], result["verdict"], f"{seconds:.0f}")


def benchmark_languages(directory: Path, options: argparse.Namespace) -> None:
    """Learn the languages in `options.names`, or all of them."""
    random = Random(options.seed)
    for name, (language_class, generator) in LANGUAGES.items():
        if options.names and name not in options.names:
            continue
        training = [generator(random) for _ in range(TRAINING_SIZE)]
        result = fit_sequences(directory, training, options)
        print_recovery(name, language_class, result, evaluate_run(directory, training, generator, random))


def sample_equal_runs(symbols: str, random: Random) -> Tokens:
    count = sample_geometric(random, 2 / 3)
    return [symbol for symbol in symbols for _ in range(count)]


def sample_palindrome(random: Random) -> Tokens:
    half = random.choices("ab", k=sample_geometric(random, 2 / 3))
    return half + half[::-1]


def sample_reber(random: Random) -> Tokens:
    tokens = []
    state = 0
    while state in REBER_ARCS:
        symbol, state = random.choice(REBER_ARCS[state])
        tokens.append(symbol)
    return tokens


def corrupt_sequences(sequences: list[Tokens], random: Random) -> None:
    """Apply a deletion, insertion or substitution to every twentieth of `sequences`, in place."""
    alphabet = {symbol for sequence in sequences for symbol in sequence}
    for sequence in sequences[::20]:
        deleted_count, inserted_count = random.choice([(1, 0), (0, 1), (1, 1)])
        start = random.randrange(len(sequence) + 1 - deleted_count)
        end = start + deleted_count
        sequence[start:end] = random.choices(sorted(alphabet - set(sequence[start:end])), k=inserted_count)


def benchmark_corrupted(directory: Path, options: argparse.Namespace) -> None:
    """Learn four languages from corrupted samples, and count the ungrammatical strings of each model."""
    random = Random(options.seed)
    cases: list[tuple[str, str, Generator]] = [
        ("aⁿbⁿ", "non-regular", partial(sample_equal_runs, "ab")),
        ("aⁿbⁿcⁿ", "non-regular", partial(sample_equal_runs, "abc")),
        ("xxᴿ", "non-regular", sample_palindrome),
        ("Reber", "regular", sample_reber),
    ]
    for name, language_class, generator in cases:
        training = [generator(random) for _ in range(TRAINING_SIZE)]
        corrupt_sequences(training, random)
        result = fit_sequences(directory, training, options)
        print_recovery(name, language_class, result, evaluate_run(directory, training, generator, random))
        samples = run_gramdsl("sample", directory / "run", "-n", 2000, "--seed", 0)["sequences"]
        grammatical = {tuple(generator(random)) for _ in range(REFERENCE_SIZE)}
        error_count = sum(tuple(sample) not in grammatical for sample in samples if len(sample) < 10)
        print(f"Short strings outside the language, in 2,000 samples: {error_count}", flush=True)


def benchmark_ablations(directory: Path, options: argparse.Namespace) -> None:
    """Print which languages the program search misses when its components are removed."""
    full_spec = find_shipped_specs()["learn"].read_text().partition("\nmodel ngram")[0]
    unseeded_spec = full_spec.replace("seeds: true", "seeds: false").replace("1..60", "1..2")
    specs = {
        "As shipped": full_spec,
        "Without seeds and word classes": unseeded_spec,
        "And with `Lean` for `Macros`": unseeded_spec.replace("program(Macros", "program(Lean"),
        "Or with `tempering` for `scout`": unseeded_spec.replace("sampler: scout", "sampler: tempering"),
    }
    spec_path = directory / "ablation.gram"
    for title, spec_text in specs.items():
        spec_path.write_text(spec_text)
        random = Random(options.seed)
        missed_names = []
        for name, (_, generator) in LANGUAGES.items():
            training = [generator(random) for _ in range(TRAINING_SIZE)]
            fit_sequences(directory, training, options, spec_path)
            if not evaluate_run(directory, training, generator, Random(0)).is_recovered:
                missed_names.append(name)
        print_row(title, len(LANGUAGES) - len(missed_names), ", ".join(missed_names))


def benchmark_hmms(directory: Path, options: argparse.Namespace) -> None:
    """Print the running count of each verdict on samples from 100 random HMMs."""
    generator = np.random.default_rng(options.seed)
    verdict_counts = Counter[str]()
    spec_path = directory / "truth.gram"
    for sample_size in np.geomspace(30, 3000, 100).round().astype(int):
        state_count = int(generator.integers(5, 11))
        alphabet_size = int(generator.integers(3, 7))
        spec_path.write_text(generate_machine("hmm", state_count, alphabet_size, generator))
        training = run_gramdsl("sample", spec_path, "-n", sample_size, "--seed", options.seed)["sequences"]
        verdict_counts[fit_sequences(directory, training, options)["verdict"]] += 1
        print(sample_size, dict(verdict_counts), flush=True)


def benchmark_held_out(directory: Path, options: argparse.Namespace) -> None:
    """Print the held-out loss of the best model and of the n-gram on each file in `options.names`."""
    train_path, test_path, run_directory = (directory / name for name in ("train.txt", "test.txt", "run"))
    for data_path in map(Path, options.names):
        test_count = split_train_test(data_path, train_path, test_path, options.seed)
        arguments = "learn", train_path, "--seed", options.seed, "--out", run_directory, "--overwrite"
        seconds = measure_command(*GRAMDSL, *arguments).wall_seconds
        best_name = json.loads((run_directory / "run.json").read_text())["best"]
        best_loss = -run_gramdsl("score", run_directory, test_path)["total"] / test_count
        ngram_loss = -run_gramdsl("score", run_directory, test_path, "--model", "ngram")["total"] / test_count
        print_row(data_path.name, best_name, f"{best_loss:.3f}", f"{ngram_loss:.3f}", f"{seconds:.0f}")


def main() -> None:
    tasks = {
        "languages": benchmark_languages,
        "corrupted": benchmark_corrupted,
        "parts": benchmark_ablations,
        "hmms": benchmark_hmms,
        "held-out": benchmark_held_out,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as directory:
        tasks[options.task](Path(directory), options)


if __name__ == "__main__":
    main()
