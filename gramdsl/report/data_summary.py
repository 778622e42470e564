"""This module computes the statistics and descriptions that a run and `gramdsl data` display."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from gramdsl.data.copies import RepeatedBlock, find_repeated_blocks
from gramdsl.data.dataset import Dataset
from gramdsl.data.groups import group_row_indices
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import format_list
from gramdsl.extension.sections import Section
from gramdsl.syntax.quoting import escape_unprintable, quote

# A rare symbol is below both of these thresholds.
RARE_COUNT = 5
RARE_FRACTION = 0.01
QUANTILES = {"shortest": 0, "lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75, "longest": 1}
MAX_DISPLAYED_ROWS = 40
INVISIBLE_CHARACTER = re.compile(r"[\s\u00ad\u200b-\u200f\u2060\ufeff]")


def summarize_sequences(data: Dataset) -> dict[str, Any]:
    """Return the statistics of `data` as JSON. All of them include counts, and rows are numbered from 1."""
    counts = data.symbol_counts
    symbol_counts = {data.alphabet[index]: int(counts[index]) for index in np.argsort(-counts, kind="stable")}
    rare_threshold = min(RARE_COUNT, RARE_FRACTION * data.tokens)
    return {
        "reading": data.reading,
        "sha256": data.digest,
        "sequences": data.sequences,
        "distinct": len(data.counts),
        "empty": int(data.counts[data.lengths == 0].sum()),
        "tokens": data.tokens,
        "alphabet": data.alphabet,
        "lengths": _summarize_lengths(data),
        "symbols": symbol_counts,
        "rare": [symbol for symbol, count in symbol_counts.items() if count < rare_threshold],
        "lookalikes": _find_confusable_symbols(data.alphabet),
        "repeated_blocks": [
            {"first": block.first + 1, "original": block.original + 1, "length": block.length}
            for block in find_repeated_blocks(data)
        ],
        "groups": list(_summarize_groups(data)) if data.per else [],
    }


def _summarize_lengths(data: Dataset) -> dict[str, float]:
    """Return the quantiles and the mean of the sequence lengths in `data`."""
    cumulative_counts = np.cumsum(np.bincount(data.lengths, data.counts))
    quantiles = {
        name: int(np.searchsorted(cumulative_counts, max(fraction * cumulative_counts[-1], 0.5)))
        for name, fraction in QUANTILES.items()
    }
    return {**quantiles, "mean": data.tokens / data.sequences}


def _find_confusable_symbols(alphabet: tuple[str, ...]) -> list[list[str]]:
    """Return the groups of symbols that differ only by case, spaces or invisible characters."""
    symbols_by_key = defaultdict[str, list[str]](list)
    for symbol in alphabet:
        symbols_by_key[INVISIBLE_CHARACTER.sub("", symbol).casefold()].append(symbol)
    return [symbols for symbols in symbols_by_key.values() if len(symbols) > 1]


def _summarize_groups(data: Dataset) -> Iterator[dict[str, Any]]:
    """Yield the labels and the size of each group in `data`."""
    row_weights = data.row_weights
    for labels, row_indices in group_row_indices(data).items():
        yield {
            "group": dict(zip(data.per, labels, strict=True)),
            "sequences": int(row_weights[row_indices].sum()),
            "tokens": int(row_weights[row_indices] @ data.lengths[data.rows[row_indices]]),
        }


def build_sequence_sections(summary: dict[str, Any]) -> Iterator[Section]:
    """Yield the sections that display the result of `summarize_sequences`."""
    lengths, symbol_counts, token_count = summary["lengths"], summary["symbols"], summary["tokens"]
    yield Section(
        "Lengths",
        f"Empty sequences: {summary['empty']:,}." if summary["empty"] else "",
        [
            [name.replace("_", " ") for name in lengths],
            [f"{round(value, 1):,}" for value in lengths.values()],
        ],
    )
    rows = [
        [escape_unprintable(symbol), f"{count:,}", f"{count / (token_count or 1):.2%}"]
        for symbol, count in symbol_counts.items()
    ]
    yield _build_section("Symbols", ["symbol", "count", "fraction"], rows)
    if groups := summary["groups"]:
        rows = [
            [
                *map(escape_unprintable, group["group"].values()),
                f"{group['sequences']:,}",
                f"{group['tokens']:,}",
            ]
            for group in groups
        ]
        yield _build_section("Groups", [*groups[0]["group"], "sequences", "tokens"], rows)

    def format_symbols(symbols: list[str]) -> str:
        return format_list(
            (f"{quote(symbol)} ({symbol_counts[symbol]:,})" for symbol in symbols), MAX_DISPLAYED_ROWS
        )

    if summary["rare"]:
        yield Section("Rare symbols", format_symbols(summary["rare"]))
    if summary["lookalikes"]:
        rows = [[format_symbols(symbols)] for symbols in summary["lookalikes"]]
        header = ["each is a symbol of its own, unless merged"]
        yield _build_section("Labels that differ only by case or spaces", header, rows)
    if blocks := summary["repeated_blocks"]:
        rows = [
            [str(RepeatedBlock(block["first"] - 1, block["original"] - 1, block["length"]))]
            for block in blocks
        ]
        yield _build_section("Repeated blocks", ["they count twice, unless `drop_copies` removes them"], rows)


def _build_section(title: str, header: list[str], rows: list[list[str]]) -> Section:
    """Build a section with the first `MAX_DISPLAYED_ROWS` of `rows`."""
    note = ""
    if len(rows) > MAX_DISPLAYED_ROWS:
        note = f"The first {MAX_DISPLAYED_ROWS} of {len(rows):,}; --json has all."
    return Section(title, note, [header, *rows[:MAX_DISPLAYED_ROWS]])


def describe_data(name: str, data: InputData) -> str:
    """Return how `data` was read, and its size."""
    reading = data.reading.replace("; then ", ";\n  then ")
    if isinstance(data, RowTable):
        return f"Read {name}: {reading}.\nRows: {data.sequences:,} ({len(data.counts):,} distinct)."
    symbols = (
        quote(symbol) if re.search(r"[\s,]", symbol) else escape_unprintable(symbol)
        for symbol in data.alphabet
    )
    return (
        f"Read {name}: {reading}.\n"
        f"Sequences: {data.sequences:,} ({len(data.counts):,} distinct). Tokens: {data.tokens:,}. "
        f"Symbols: {len(data.alphabet):,} ({format_list(symbols)})."
    )


def describe_training_data(name: str, data: InputData) -> str:
    """Return `describe_data`, and a warning about any repeated block of sequences, which biases a fit."""
    description = describe_data(name, data)
    if isinstance(data, Dataset) and (blocks := find_repeated_blocks(data)):
        description += (
            f"\nA repeated block: {format_list(map(str, blocks), 1)}. `then drop_copies` removes it."
        )
    return description
