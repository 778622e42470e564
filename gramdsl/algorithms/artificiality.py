"""How much data resembles an artificial language, on which searches for grammars and programs succeed."""

import numpy as np

from gramdsl.data.dataset import Dataset

CONSTRAINED_ARTIFICIALITY = 0.8
MAX_SEQUENCES, MAX_TOKENS, MAX_SYMBOLS = 500, 50_000, 50  # that are examined
MIN_SEQUENCES_PER_SYMBOL = 3  # fewer could satisfy a constraint by chance
MIN_CONSTRAINED_FRACTION = 0.5  # of the tokens
TOLERANCE = 1e-6


def estimate_artificiality(data: Dataset) -> float:
    """Return a value from 0 to 1, which is high if sequences repeat or all obey a long-range constraint."""
    symbol_count = len(data.alphabet)
    if data.repeated_fraction >= CONSTRAINED_ARTIFICIALITY or symbol_count > MAX_SYMBOLS:
        return data.repeated_fraction
    rows = np.flatnonzero(data.lengths > 1)
    rows = rows[:: len(rows) // MAX_SEQUENCES + 1]
    rows = rows[data.lengths[rows].cumsum() <= MAX_TOKENS]
    sequences = [data.symbols[data.starts[row] : data.starts[row + 1]].astype(np.int64) for row in rows]
    if len(sequences) > MIN_SEQUENCES_PER_SYMBOL * symbol_count and (
        _has_matched_counts(sequences, symbol_count) or _has_matched_halves(sequences, symbol_count)
    ):
        return CONSTRAINED_ARTIFICIALITY
    return data.repeated_fraction


def _has_matched_counts(sequences: list[np.ndarray], symbol_count: int) -> bool:
    """Return whether most tokens are of symbols whose counts satisfy a linear equation, such as #a = #b."""
    counts = np.array([np.bincount(sequence, minlength=symbol_count) for sequence in sequences], float)
    eigenvalues, eigenvectors = np.linalg.eigh(counts.T @ counts)
    is_constrained = (np.abs(eigenvectors[:, eigenvalues < TOLERANCE]) > TOLERANCE).any(1)
    return bool(counts[:, is_constrained].sum() >= MIN_CONSTRAINED_FRACTION * counts.sum())


def _has_matched_halves(sequences: list[np.ndarray], symbol_count: int) -> bool:
    """Return whether the first half of a sequence determines the second, in the same or reverse order."""
    first_halves = np.concatenate([sequence[: len(sequence) // 2] for sequence in sequences])
    for step in 1, -1:
        second_halves = np.concatenate([sequence[-(len(sequence) // 2) :][::step] for sequence in sequences])
        if len(np.unique(first_halves * symbol_count + second_halves)) == len(np.unique(first_halves)):
            return True
    return False
