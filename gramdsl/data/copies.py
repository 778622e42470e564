"""Detection of repeated blocks of rows that are too improbable to be independent, as in a pasted file."""

import math
from dataclasses import dataclass

import numpy as np

from gramdsl.data.observations import Observations

MIN_BLOCK_LENGTH = 4
MAX_WINDOW_LENGTH = 64
SIGNIFICANCE_MARGIN = 10.0  # nats: independent rows give such a block in fewer than 1 data set in 20,000
MAX_CANDIDATES = 2000
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
INITIAL_PREFIX_LENGTH = 64
PREFIX_GROWTH = 8


@dataclass(frozen=True)
class RepeatedBlock:
    """The `length` rows from the index `first`, which repeat those from the index `original`."""

    first: int
    original: int
    length: int

    def __str__(self) -> str:
        copy, original = (f"{row + 1:,}–{row + self.length:,}" for row in (self.first, self.original))
        return f"{self.length:,} sequences, {copy}, repeat {original}"


def find_repeated_blocks(data: Observations) -> list[RepeatedBlock]:
    """Return the disjoint blocks of rows of `data` that are significant repeats of previous rows."""
    rows = data.rows
    frequencies = np.bincount(rows, minlength=len(data.counts)) / max(len(rows), 1)
    if not 1 < len(frequencies) < len(rows):
        return []
    log_pair_count = 2 * math.log(len(rows))  # of pairs of row indices at which a match could start
    collision_entropy = -math.log(np.square(frequencies).sum())
    copy_starts, original_starts = _find_repeated_windows(rows, log_pair_count / collision_entropy)
    copies = []
    next_index = 0
    for _ in range(MAX_CANDIDATES):
        candidate = np.searchsorted(copy_starts, next_index)
        if candidate == len(copy_starts):
            break
        copy_start = int(copy_starts[candidate])
        copy = _extend_match(rows, copy_start, int(original_starts[candidate]), next_index)
        next_index = max(copy.first + copy.length, copy_start + 1)
        block = rows[copy.first : copy.first + min(copy.length, copy.first - copy.original)]
        changes = block[np.diff(block, prepend=-1) != 0]  # equal neighbours are expected in a sorted file
        surprisal = -np.log(frequencies[changes]).sum()
        if len(changes) >= MIN_BLOCK_LENGTH and surprisal > log_pair_count + SIGNIFICANCE_MARGIN:
            copies.append(copy)
    return copies


def _find_repeated_windows(rows: np.ndarray, window_length: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted starts of the repeated windows of `rows`, and the start of each first occurrence."""
    hashes = rows.astype(np.uint64)
    width = 1
    while width < min(max(window_length, MIN_BLOCK_LENGTH), MAX_WINDOW_LENGTH):
        hashes = ((hashes ^ (hashes >> np.uint64(29))) * HASH_MULTIPLIER)[:-width] + hashes[width:]
        width *= 2
    starts = np.flatnonzero(rows[: len(hashes)] != rows[1 : len(hashes) + 1])
    hashes = hashes[starts]
    if np.diff(np.sort(hashes)).all():  # no repeats: the usual case, and much faster
        return starts[:0], starts[:0]
    order = np.argsort(hashes)
    starts = starts[order]
    group_offsets = np.flatnonzero(np.concatenate([[True], np.diff(hashes[order]) != 0]))
    group_sizes = np.diff(group_offsets, append=len(starts))
    original_starts = np.repeat(np.minimum.reduceat(starts, group_offsets), group_sizes)
    is_repeat = starts != original_starts
    copy_starts = starts[is_repeat]
    return np.sort(copy_starts), original_starts[is_repeat][np.argsort(copy_starts)]


def _extend_match(rows: np.ndarray, copy_start: int, original_start: int, min_index: int) -> RepeatedBlock:
    """Extend the match between two indices of `rows` both ways, starting no lower than `min_index`."""
    backward_length = _measure_common_prefix(rows[min_index:copy_start][::-1], rows[:original_start][::-1])
    forward_length = _measure_common_prefix(rows[copy_start:], rows[original_start:])
    return RepeatedBlock(
        copy_start - backward_length, original_start - backward_length, backward_length + forward_length
    )


def _measure_common_prefix(left: np.ndarray, right: np.ndarray) -> int:
    """Return the length of the common prefix of `left` and `right`, in time proportional to that length."""
    max_length = min(len(left), len(right))
    length = min(INITIAL_PREFIX_LENGTH, max_length)
    while True:
        differences = np.flatnonzero(left[:length] != right[:length])
        if len(differences):
            return int(differences[0])
        if length == max_length:
            return max_length
        length = min(PREFIX_GROWTH * length, max_length)
