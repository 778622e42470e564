"""This module applies the noise of `tail_noise` to each row's own output.

The sum over the prefixes common to an output and an observation is a geometric series.
"""

import math
from dataclasses import dataclass
from typing import override

import numpy as np

from gramdsl.algorithms.underflow import add_logs
from gramdsl.api import (
    STR,
    Array,
    Machine,
    RowLikelihood,
    Rows,
    RowScorer,
    Scorer,
    Signature,
    Str,
    Struct,
    entry,
    kernel,
    option,
)


@dataclass(frozen=True)
class PrefixNoise(RowLikelihood):
    """A row's string is the program's, less some symbols at its end and plus some random ones."""

    name = "prefix_noise"

    rate: float = option(
        0.01, help="the probability of each further deletion or addition", least=1e-30, most=0.99
    )

    @override
    def check(self, signature: Signature) -> None:
        if signature.result != STR:
            raise ValueError(f"`{self.name}` needs programs that give Str")

    @override
    def scorer(self, rows: Rows, signature: Signature) -> Scorer:
        noise = _PrefixNoiseModel(
            rate=self.rate,
            append_probability=self.rate / max(rows.symbols, 1),
            log_rate=math.log(self.rate),
            log_stop=math.log1p(-self.rate),
            symbol_log_weights=np.asarray(rows.symbol_log_weights),
        )
        return RowScorer(rows, noise.score_observation)


class _PrefixNoiseModel(Struct):
    """This model computes the probability of one observed string under `PrefixNoise`."""

    rate: float
    append_probability: float  # of a given symbol
    log_rate: float
    log_stop: float
    symbol_log_weights: Array[float]  # empty if no symbol is unseen

    @entry
    def score_observation(self, machine: Machine, observed_handle: int) -> float:
        """Return the log probability of the string `observed_handle`, given the outputs in `machine`."""
        observed = Str(machine.arena, observed_handle)
        total = -math.inf
        for index in range(machine.outputs.count):
            output = machine.outputs.items[index]
            score = self._score_edits(Str(machine.arena, output.value), observed)
            if output.probability == 1:
                return score
            total = add_logs(total, score + math.log(output.probability))
        return total

    @kernel
    def _score_edits(self, output: Str, observed: Str) -> float:
        """Return the log probability that the noise turns `output` into `observed`."""
        max_length = min(len(output), len(observed))
        prefix_length = 0
        series = 1.0
        has_unseen_symbols = len(self.symbol_log_weights) > 0
        while prefix_length < max_length and output.item(prefix_length) == observed.item(prefix_length):
            if has_unseen_symbols:  # each shorter prefix appends this symbol again
                series *= math.exp(self.symbol_log_weights[observed.item(prefix_length)])
            prefix_length += 1
            series = series * self.rate * self.append_probability + 1 - self.rate
        deletion_score = (len(output) - prefix_length) * self.log_rate
        append_score = (len(observed) - prefix_length) * math.log(self.append_probability)
        if has_unseen_symbols:
            for index in range(prefix_length, len(observed)):
                append_score += self.symbol_log_weights[observed.item(index)]
        return self.log_stop + (deletion_score + append_score) + math.log(series)
