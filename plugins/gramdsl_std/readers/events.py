"""The table of events to which every annotation format is reduced, and its conversion to sequences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gramdsl.api import Dataset, option
from gramdsl.data.arrays import factorize_values
from gramdsl.data.columns import Labels
from gramdsl_std.readers.loading import Locations

TOLERANCE = 5e-7  # so that a rounding error does not make a silence of exactly `gap` exceed it


def declare_gap_option() -> Any:
    return option(None, help="a silence longer than this starts a new sequence", least=0)


def declare_blank_option() -> Any:
    return option(None, help='the symbol for an event with no label; "" leaves such events out')


def declare_silence_option() -> Any:
    return option(None, help="labels that mark silence, and are not events")


def declare_sheet_option() -> Any:
    return option(None, help="the sheet to read, in a workbook that has several")


@dataclass(frozen=True)
class Events:
    """Labelled events. Those that agree in every column of `keys`, and in `partition`, form a group."""

    labels: Labels
    locate: Locations
    keys: Mapping[str, Labels] = field(default_factory=dict)
    starts: np.ndarray | None = None
    ends: np.ndarray | None = None
    partition: np.ndarray | None = None  # the index of the enclosing interval of another tier
    traits: Mapping[str, Labels] = field(default_factory=dict)  # constant in each group

    def __getitem__(self, rows: np.ndarray) -> Events:
        keys = {title: column[rows] for title, column in self.keys.items()}
        traits = {title: column[rows] for title, column in self.traits.items()}
        starts, ends, partition = (
            None if values is None else values[rows] for values in (self.starts, self.ends, self.partition)
        )
        return Events(self.labels[rows], self.locate[rows], keys, starts, ends, partition, traits)

    def __len__(self) -> int:
        return len(self.labels)

    def compute_groups(self) -> np.ndarray:
        return compute_groups(self.keys.values(), len(self)) if self.partition is None else self.partition

    def sort_by_start(self) -> tuple[Events, np.ndarray]:
        """Sort by group and then by start. Return the events and their group indices."""
        groups = self.compute_groups()
        order = compute_order(groups, self.starts)
        return (self, groups) if order is None else (self[order], groups[order])


def compute_groups(columns: Iterable[Labels], row_count: int) -> np.ndarray:
    """Index each row's combination of values in `columns`, in order of first occurrence."""
    groups, group_count = np.zeros(row_count, np.int32), 1
    for column in columns:
        pairs = column.codes if group_count == 1 else groups * np.int64(len(column.texts)) + column.codes
        if group_count * len(column.texts) > row_count:  # too sparse for a table of all pairs
            pairs = np.searchsorted(np.unique(pairs), pairs)
        unique_pairs, groups = factorize_values(pairs)
        group_count = len(unique_pairs)
    return groups


def compute_order(groups: np.ndarray, sort_key: np.ndarray | None = None) -> np.ndarray | None:
    """Return the stable order by `groups` and then `sort_key`, or None if the rows are already in it."""
    order = None
    if (groups[1:] < groups[:-1]).any():
        packed = groups.astype(np.int64) << 32  # sorting values is many times faster than a stable argsort
        packed += np.arange(len(groups), dtype=np.int32)
        packed.sort()
        order = packed.astype(np.int32)
        groups, sort_key = groups[order], None if sort_key is None else sort_key[order]
    if sort_key is None or not len(find_decreases(groups, sort_key)):
        return order
    order_in_groups = np.argsort(pack_pairs(groups, sort_key), kind="stable")
    return order_in_groups if order is None else order[order_in_groups]


def find_decreases(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the indices at which `values` decreases within a group."""
    return np.flatnonzero((values[1:] < values[:-1]) & (groups[1:] == groups[:-1])) + 1


def mark_changes(values: np.ndarray) -> np.ndarray:
    """Return the mask of the first element of each run of equal `values`."""
    is_change = np.ones(len(values), bool)
    is_change[1:] = values[1:] != values[:-1]
    return is_change


def mark_sequence_starts(events: Events, groups: np.ndarray, gap: float | None) -> np.ndarray:
    """Return the mask of the events that start a group, follow a silence over `gap`, or reset the clock."""
    is_first = mark_changes(groups)
    if gap is not None and events.starts is not None:
        is_first[find_decreases(groups, events.starts)] = True
        ends = _accumulate_maximum(events.starts if events.ends is None else events.ends, is_first)
        is_first[1:] |= events.starts[1:] - ends[:-1] > gap + TOLERANCE
    return is_first


def pack_sequences(events: Events, is_first: np.ndarray, reading: str) -> Dataset:
    """Build the data set whose sequences start at the events that `is_first` marks."""
    first_indices = np.flatnonzero(is_first)
    data = Dataset.packed(events.labels.texts, events.labels.codes, np.append(first_indices, len(events)))
    columns = {**events.keys, **events.traits}
    traits = {title: column[first_indices].decode_cells() for title, column in columns.items()}
    line_numbers = events.locate.line_numbers[first_indices]
    return replace(data, reading=reading, traits=traits, line_numbers=line_numbers)


def pack_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pack pairs as complex numbers, which NumPy compares lexicographically."""
    pairs = np.empty(len(first), complex)
    pairs.real, pairs.imag = first, second
    return pairs


def _accumulate_maximum(ends: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """Compute the running maximum within each sequence, since a short event may lie inside a long one."""
    if not ((ends[1:] < ends[:-1]) & ~is_first[1:]).any():
        return ends
    pairs = pack_pairs(np.cumsum(is_first, dtype=np.int32), ends)
    return np.maximum.accumulate(pairs, out=pairs).imag
