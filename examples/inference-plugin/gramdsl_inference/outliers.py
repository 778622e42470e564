import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gramdsl.api import (
    I32,
    STR,
    Array,
    Dataset,
    Likelihood,
    Limits,
    Machine,
    Scorer,
    Signature,
    Str,
    Struct,
    entry,
    kernel,
    option,
)


@dataclass(frozen=True)
class Outliers(Likelihood):
    """A sequence is one of the program's outputs, or now and then any string at all."""

    name = "outliers"

    rate: float = option(0.01, help="the share that are any string", least=1e-30, most=0.99)

    def check(self, signature: Signature) -> None:
        if {signature.result, *(kind for _, kind in signature.parameters)} != {STR}:
            raise ValueError("`outliers` needs programs that take and give Str")

    def prepare(self, data: Dataset, alphabet_size: int, limits: Limits) -> Callable[[], Scorer]:
        # An outlier ends at each place with chance 1/2. All symbols outside the alphabet count as one more.
        wild = math.log(self.rate / 2) - data.lengths * math.log(2 * (alphabet_size + 1))
        shared = {"symbols": data.symbols, "starts": data.starts, "counts": data.counts, "wild": wild}
        return lambda: _Scorer(**shared, rate=self.rate, scores=np.zeros(len(data.counts)))


class _Scorer(Struct):
    symbols: Array[I32]
    starts: Array[int]
    counts: Array[int]
    wild: Array[float]
    rate: float
    scores: Array[float]  # written to, so each thread has its own

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        machine.run()
        total = 0.0
        for row in range(len(self.counts)):
            own, wild = (1 - self.rate) * self._chance(machine, row), self.wild[row]
            self.scores[row] = math.log(own + math.exp(wild)) if own else wild
            total += self.counts[row] * self.scores[row]
        return total

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        self.log_likelihood(machine)
        return np.array(self.scores)

    @kernel
    def _chance(self, machine: Machine, row: int) -> float:
        start, length = self.starts[row], self.starts[row + 1] - self.starts[row]
        for index in range(machine.outputs.count):
            output = machine.outputs.items[index]
            string, same = Str(machine.arena, output.value), 0
            if len(string) == length:
                while same < length and string.item(same) == self.symbols[start + same]:
                    same += 1
                if same == length:
                    return output.probability
        return 0.0
