"""This module defines the size principle (Tenenbaum 1999).

Examples are sampled from a concept, so a smaller concept that contains them has a higher likelihood.
"""

import math
from dataclasses import dataclass
from typing import override

import numpy as np

from gramdsl.api import (
    BOOL,
    INT,
    Array,
    Machine,
    RowLikelihood,
    Rows,
    Scorer,
    Signature,
    Struct,
    entry,
    option,
)


@dataclass(frozen=True)
class SizePrinciple(RowLikelihood):
    """Each row is a number, sampled from those for which the program is true."""

    name = "size_principle"
    has_output = False

    over: range = option(
        range(1, 101), help="the range of numbers that a concept can contain", least=-(10**6), most=10**6
    )
    rate: float = option(0.01, help="the fraction sampled from all the numbers instead", least=0, most=1)

    @override
    def check(self, signature: Signature) -> None:
        if [value_type for _, value_type in signature.parameters] != [INT] or signature.result != BOOL:
            raise ValueError(f"`{self.name}` needs programs that take one Int and give Bool")

    @override
    def why_impossible(self, word: int) -> str | None:
        if word in self.over:
            return None
        return f"{word} is not among the numbers of `{self.name}`; widen its `over`"

    @override
    def scorer(self, rows: Rows, signature: Signature) -> Scorer:
        numbers = np.array(self.over)
        number_indices = np.searchsorted(numbers, np.asarray(rows.cases)["inputs"][:, 0])
        return _SizePrincipleScorer(
            rows=rows,
            numbers=numbers,
            number_indices=number_indices,
            rate=self.rate,
            memberships=np.zeros(len(numbers)),
            scores=np.zeros(len(number_indices)),
        )


class _SizePrincipleScorer(Struct):
    """This scorer runs a program on every number, to measure the size of its concept."""

    rows: Rows  # each case has one observation
    numbers: Array[int]
    number_indices: Array[int]  # by case, an index into `numbers`
    rate: float
    memberships: Array[float]  # by number, the probability that it is in the concept
    scores: Array[float]

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return the log likelihood of the rows."""
        concept_size = 0.0
        for index in range(len(self.numbers)):
            machine.inputs[0] = self.numbers[index]
            machine.run()
            self.memberships[index] = machine.chance_of(1)
            concept_size += self.memberships[index]
        total = 0.0
        for case in range(len(self.number_indices)):
            membership = self.memberships[self.number_indices[case]]
            probability = membership / concept_size if concept_size else 0.0
            self.scores[case] = math.log((1 - self.rate) * probability + self.rate / len(self.numbers))
            total += self.rows.answers[case].count * self.scores[case]
        return total

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Run the program in `machine`, and return the log probability of each distinct row."""
        self.log_likelihood(machine)
        return np.array(self.scores)
