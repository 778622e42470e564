"""This module divides the probability of "an unseen symbol" in a program's noise among all possible symbols.

The noise reserves no probability for symbols outside the alphabet, so their scores would take the total above
1. Each occurrence is therefore multiplied by the symbol's weight in a fixed code over its text.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from gramdsl.data.dataset import Dataset

# The weights of all symbols sum to this. Noise that reserves no probability for unseen symbols, and appends
# symbols at a rate r, then exceeds a total of 1 by about TOTAL_WEIGHT * r / (1 - r): at most 1e-7.
TOTAL_WEIGHT = 1e-9
CODE_ALPHABET_SIZE = 257  # the values of a byte, and an end marker


def compute_symbol_log_weights(symbols: Sequence[str], seen_symbols: Collection[str]) -> np.ndarray:
    """Return the log weight of each of `symbols`, which is 0 for those in `seen_symbols`."""
    seen_symbols = set(seen_symbols)
    log_weights = np.zeros(len(symbols))
    for index, symbol in enumerate(symbols):
        if symbol not in seen_symbols:
            code_length = len(symbol.encode(errors="surrogatepass")) + 1
            log_weights[index] = math.log(TOTAL_WEIGHT) - code_length * math.log(CODE_ALPHABET_SIZE)
    return log_weights


def compute_sequence_log_weights(data: Dataset, seen_symbols: Collection[str]) -> np.ndarray:
    """Return, for each distinct sequence of `data`, the summed log weights of its unseen symbols."""
    log_weights = compute_symbol_log_weights(data.alphabet, seen_symbols)
    if not log_weights.any():
        return np.zeros(data.item_count)
    positions = np.flatnonzero((log_weights < 0)[data.symbols])
    sequence_indices = np.searchsorted(data.starts, positions, side="right") - 1
    return np.bincount(sequence_indices, log_weights[data.symbols[positions]], data.item_count)
