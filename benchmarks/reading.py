"""Measure the CPU time and peak memory of `gramdsl data`, with start-up, on ten million tokens."""

import statistics
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from command import GRAMDSL, measure_command, print_header, print_row

TOKEN_COUNT = 10**7
CHUNK_SIZE = 10**5
REPEAT_COUNT = 3
GAP_READER = 'table(label: "call", gap: 2)'
STEPS = 'split_at("w9")', 'merge("w1", "w2", into: "w0")', 'drop("w3")', "collapse", "length(at_least: 2)"

# Formats tokens, given their symbols, sequence indices and start times.
type Formatter = Callable[[list[str], list[int], list[float]], Iterable[str]]


def create_line_formatter(separator: str) -> Formatter:
    def format_tokens(symbols: list[str], sequence_indices: list[int], times: list[float]) -> Iterable[str]:
        last_flags = (np.diff(sequence_indices, append=-1) != 0).tolist()
        for symbol, is_last in zip(symbols, last_flags, strict=True):
            yield symbol + ("\n" if is_last else separator)

    return format_tokens


def create_row_formatter(template: str) -> Formatter:
    def format_tokens(symbols: list[str], sequence_indices: list[int], times: list[float]) -> Iterable[str]:
        for symbol, sequence_index, start in zip(symbols, sequence_indices, times, strict=True):
            yield template.format(symbol, sequence_index, start, start + 0.1)

    return format_tokens


def write_random_file(path: Path, header: str, formatter: Formatter, alphabet: list[str]) -> None:
    """Write sequences of ten tokens on average, whose symbols have Zipf's frequencies."""
    generator = np.random.default_rng(0)
    weights = 1 / np.arange(1, len(alphabet) + 1)
    with path.open("w") as file:
        file.write(header)
        # Chunks keep this process small, since a child's peak memory starts from its parent's.
        for offset in range(0, TOKEN_COUNT, CHUNK_SIZE):
            symbols = generator.choice(np.array(alphabet, object), CHUNK_SIZE, p=weights / weights.sum())
            is_first = generator.random(CHUNK_SIZE) < 0.1
            times = offset + np.cumsum(np.where(is_first, 5.2, 0.2))
            sequence_indices = offset + np.cumsum(is_first)
            file.writelines(formatter(symbols.tolist(), sequence_indices.tolist(), times.tolist()))


def main() -> None:
    few_words, many_words = ([f"w{index}" for index in range(size)] for size in (20, 50_000))
    step_arguments = [argument for step in STEPS for argument in ("--then", step)]
    format_words = create_line_formatter(" ")
    cases = {
        "Lines of characters": ("", create_line_formatter(""), list("abcdefghijklmnopqrst"), []),
        "Lines of words, 20 symbols": ("", format_words, few_words, []),
        "The same, with five steps of preparation": ("", format_words, few_words, step_arguments),
        "Lines of words, 50,000 symbols": ("", format_words, many_words, []),
        "A table of bouts and calls": ("bout,call\n", create_row_formatter("{1},{0}\n"), few_words, []),
        "A table of calls and times, split at gaps": (
            "call,start,end\n",
            create_row_formatter("{0},{2:.2f},{3:.2f}\n"),
            few_words,
            ["--reader", GAP_READER],
        ),
    }
    print_header("Form", "CPU seconds", "Megabytes")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data.txt")
        for title, (header, formatter, alphabet, arguments) in cases.items():
            write_random_file(path, header, formatter, alphabet)
            runs = [
                measure_command(*GRAMDSL, "data", path, "--json", *arguments) for _ in range(REPEAT_COUNT)
            ]
            cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
            megabytes = max(run.peak_megabytes for run in runs)
            print_row(title, f"{cpu_seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
