"""This module writes data files, in chunks, since a child process inherits its parent's peak memory."""

from pathlib import Path

import numpy as np

CHUNK_SIZE = 1000
FOLD_COUNT = 5


def write_random_sequences(path: Path, sequence_count: int, alphabet_size: int = 20) -> Path:
    """Write `sequence_count` sequences to `path`, with a mean length of 10 and Zipfian frequencies."""
    generator = np.random.default_rng(0)
    weights = 1 / np.arange(1, alphabet_size + 1)
    alphabet = np.array([f"w{index}" for index in range(alphabet_size)], object)
    with path.open("w") as file:
        for offset in range(0, sequence_count, CHUNK_SIZE):
            lengths = generator.geometric(0.1, min(CHUNK_SIZE, sequence_count - offset))
            tokens = generator.choice(alphabet, lengths.sum(), p=weights / weights.sum())
            file.writelines(" ".join(row) + "\n" for row in np.split(tokens, lengths.cumsum()[:-1]))
    return path


def write_event_table(path: Path, sequences_path: Path) -> Path:
    """Write the sequences in `sequences_path` to `path` as a CSV table with one row per token."""
    with path.open("w") as file, sequences_path.open() as source:
        file.write("bout,call\n")
        file.writelines(f"{bout},{call}\n" for bout, line in enumerate(source) for call in line.split())
    return path


def write_random_points(path: Path, point_count: int) -> Path:
    """Write `point_count` points of y = 2x², with Gaussian noise, to `path`."""
    generator = np.random.default_rng(0)
    x = generator.uniform(-3, 3, point_count)
    y = 2 * x * x + generator.normal(0, 0.3, point_count)
    np.savetxt(path, np.c_[x, y], "%.5f", ",", header="x,y", comments="")
    return path


def split_train_test(source_path: Path, train_path: Path, test_path: Path, seed: int) -> int:
    """Write every fifth line to `test_path` and the rest to `train_path`. Return the test line count."""
    lines = source_path.read_text().splitlines(keepends=True)
    test_fold = seed % FOLD_COUNT
    test_lines = lines[test_fold::FOLD_COUNT]
    del lines[test_fold::FOLD_COUNT]
    train_path.write_text("".join(lines))
    test_path.write_text("".join(test_lines))
    return len(test_lines)
