"""This module defines the likelihood in which an observed output is occasionally a random guess."""

import math
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.api import CHAR, Array, Machine, RowLikelihood, Rows, Scorer, Signature, Struct, entry, option
from gramdsl_std.likelihoods.guesses import SequenceGuessScorer, score_integers


@dataclass(frozen=True)
class NoisyLabels(RowLikelihood):
    """Occasionally a row's output is a guess, instead of the program's."""

    name = "noisy_labels"

    rate: float = option(0.05, help="the fraction of guesses", least=0, most=1)
    labels: int | None = option(
        None, help="the number of possible guesses; `auto` is all the values of the output's type", least=2
    )

    @override
    def check(self, signature: Signature) -> None:
        if signature.result.storage is float:
            raise ValueError(
                f"`{self.name}` needs outputs that match exactly; for real ones, use `gaussian_noise`"
            )

    def _count_labels(self, rows: Rows, signature: Signature) -> int | None:
        """Return the number of equally probable guesses, or None if the type has infinitely many values."""
        if self.labels:
            return self.labels
        if signature.result.storage is bool:
            return 2
        return max(rows.labels, 2) if signature.result == CHAR else None

    @override
    def settled(self, rows: Rows, signature: Signature, machine: Machine) -> RowLikelihood:
        return replace(self, labels=self._count_labels(rows, signature))

    @override
    def scorer(self, rows: Rows, signature: Signature) -> Scorer:
        if label_count := self._count_labels(rows, signature):
            log_guesses = np.full(len(rows.answers), -math.log(label_count))
            if signature.result == CHAR:
                log_guesses += rows.get_log_weights(np.asarray(rows.answers)["output"])
        elif signature.result.is_boxed:
            return SequenceGuessScorer(rows, signature.result, self.rate)
        else:
            log_guesses = score_integers(np.asarray(rows.answers)["output"])
        with np.errstate(divide="ignore"):
            mismatch_scores = log_guesses + np.log(self.rate)
            match_scores = np.logaddexp(mismatch_scores, np.log1p(-self.rate))
        return _NoisyLabelScorer(
            rows=rows,
            rate=self.rate,
            match_scores=match_scores,
            mismatch_scores=mismatch_scores,
            scores=np.zeros(len(log_guesses)),
        )


class _NoisyLabelScorer(Struct):
    """This scorer computes the likelihood of `NoisyLabels`, where guesses do not depend on the output."""

    rows: Rows
    rate: float
    # By observation, the two log probabilities that a deterministic program can give it:
    match_scores: Array[float]
    mismatch_scores: Array[float]
    scores: Array[float]

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return the log likelihood of the rows."""
        rows = self.rows
        total = 0.0
        for case_index in range(len(rows.cases)):
            case = rows.run(machine, case_index)
            for index in range(case.first, case.stop):
                probability = machine.chance_of(rows.answers[index].output)
                score = self.match_scores[index] if probability else self.mismatch_scores[index]
                if 0 < probability < 1:
                    score = math.log((1 - self.rate) * probability + math.exp(self.mismatch_scores[index]))
                self.scores[index] = score
                total += rows.answers[index].count * score
        return total

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Run the program in `machine`, and return the log probability of each distinct row."""
        self.log_likelihood(machine)
        return np.array(self.scores)
