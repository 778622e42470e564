"""The total probability that a grammar gives to the strings of each length."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.formalisms.grammars.pcfg import Pcfg, RuleTable
from gramdsl.formalisms.grammars.word_classes import restrict_terminals


def compute_log_length_totals(grammar: Pcfg, symbols: Collection[str], lengths: np.ndarray) -> np.ndarray:
    """Return the log probability of all strings over `symbols` that have each of `lengths`.

    With every terminal replaced by the same one, that is the probability of a single string.
    """
    table: RuleTable = {}
    for head, row in restrict_terminals(grammar, symbols).build_table().items():
        table[head] = defaultdict(float)
        for body, weight in row.items():
            table[head][tuple(0 if isinstance(part, int) else part for part in body)] += weight
    strings = Dataset.of("a" * length for length in lengths.tolist())
    return np.asarray(Pcfg.of(("a",), table).compute_log_probabilities(strings)[strings.rows])
