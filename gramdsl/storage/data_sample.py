"""This module defines what a run stores of its data: histograms of all of it, and a bounded sample."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import InputData, RowTable

MAX_STORED_SYMBOLS = 100_000  # the end of each sequence counts as one


@dataclass(frozen=True)
class DataHistograms:
    """These histograms include the counts of the sequences. A repeat is a maximal run of one symbol."""

    symbols: np.ndarray  # the count of each symbol
    lengths: np.ndarray  # rows of (length, sequence count)
    repeats: np.ndarray  # rows of (symbol, length of at least 2, repeat count)

    @classmethod
    def from_dataset(cls, data: Dataset) -> DataHistograms:
        lengths = np.column_stack(_sum_by_key(data.lengths, data.counts))
        return cls(data.symbol_counts, lengths, _compute_repeat_histogram(data))

    @property
    def sequence_count(self) -> int:
        return int(self.lengths[:, 1].sum())


@dataclass(frozen=True)
class SequenceSample:
    """A sequence sample has some of a data set's distinct sequences, and the histograms of all of them."""

    histograms: DataHistograms
    data: Dataset  # with the original counts and alphabet
    distinct_count: int  # in the full data set

    def save(self) -> dict[str, Any]:
        """Return the content of `data.json`."""
        histograms = {
            name: np.asarray(array, np.int64).tolist() for name, array in vars(self.histograms).items()
        }
        return histograms | _serialize_items(self.data, self.distinct_count)


@dataclass(frozen=True)
class TableSample:
    """A table sample has some of a table's distinct rows."""

    data: RowTable  # with the original counts
    distinct_count: int  # in the full table

    def save(self) -> dict[str, Any]:
        """Return the content of `data.json`."""
        labels = {"columns": self.data.columns, "cells": self.data.labels}
        return _serialize_items(self.data, self.distinct_count) | labels


def create_data_sample(data: InputData) -> SequenceSample | TableSample:
    """Select random items of `data`, with at most `MAX_STORED_SYMBOLS` symbols or cells in total."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(data.lengths < MAX_STORED_SYMBOLS))
    selected_indices = order[np.cumsum(data.lengths[order] + 1) <= MAX_STORED_SYMBOLS]
    counts = np.zeros_like(data.counts)
    counts[selected_indices] = data.counts[selected_indices]
    if isinstance(data, RowTable):  # normalising drops the cell values of the other rows
        return TableSample(data.replace_counts(counts).normalize(), data.item_count)
    return SequenceSample(DataHistograms.from_dataset(data), data.replace_counts(counts), data.item_count)


def load_data_sample(saved: dict[str, Any], alphabet: tuple[str, ...]) -> SequenceSample | TableSample:
    """Restore a sample from `saved`, the result of its `save`. `alphabet` is that of the run's data."""
    labels = validate_labels(saved.get("cells", alphabet))
    items = [[labels[index] for index in item] for item in saved["sequences"]]
    if "columns" in saved:
        table = RowTable.from_rows(validate_labels(saved["columns"]), items, saved["counts"])
        return TableSample(table, int(saved["distinct"]))
    histograms = DataHistograms(
        np.array(saved["symbols"], float).reshape(len(labels)),
        np.array(saved["lengths"], np.int64).reshape(-1, 2),
        np.array(saved["repeats"], np.int64).reshape(-1, 3),
    )
    return SequenceSample(
        histograms, Dataset.of(items, saved["counts"]).extend_alphabet(labels), int(saved["distinct"])
    )


def validate_labels(labels: Any) -> tuple[str, ...]:
    """Return the stored `labels` as a tuple. Raise `ValueError` unless they are distinct strings."""
    if not all(isinstance(label, str) for label in labels) or len(set(labels)) < len(labels):
        raise ValueError("an alphabet must consist of distinct strings")
    return tuple(labels)


def _serialize_items(data: InputData, distinct_count: int) -> dict[str, Any]:
    indices, starts = (array.tolist() for array in data.flatten_items())
    return {
        "distinct": distinct_count,
        "sequences": [indices[start:end] for start, end in itertools.pairwise(starts)],
        "counts": data.counts.tolist(),
    }


def _compute_repeat_histogram(data: Dataset) -> np.ndarray:
    """Return rows of (symbol, length, count) for the repeats in `data` of at least two symbols."""
    equals_previous = np.zeros(len(data.symbols) + 1, bool)
    equals_previous[1:-1] = data.symbols[1:] == data.symbols[:-1]
    equals_previous[data.starts] = False
    first_indices, last_indices = np.flatnonzero(equals_previous[1:] != equals_previous[:-1]).reshape(-1, 2).T
    counts = data.counts[np.searchsorted(data.starts, first_indices, "right") - 1]
    stride = len(equals_previous)  # above any length, so that one integer encodes a symbol and a length
    keys = data.symbols[first_indices].astype(np.int64) * stride + last_indices - first_indices + 1
    unique_keys, totals = _sum_by_key(keys, counts)
    return np.column_stack([unique_keys // stride, unique_keys % stride, totals])


def _sum_by_key(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted unique `keys`, and the sum of `counts` for each."""
    unique_keys = np.unique(keys)
    totals = np.zeros(len(unique_keys), np.int64)
    np.add.at(totals, np.searchsorted(unique_keys, keys), counts)
    return unique_keys, totals
