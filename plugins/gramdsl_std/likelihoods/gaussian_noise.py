"""This module defines the likelihood in which an observed number is the program's, plus a normal error.

An unknown variance is integrated out under an inverse-gamma prior of shape 1/2, which is nearly the
scale-free prior for any error above a thousandth of the outputs' standard deviation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.algorithms.underflow import add_logs
from gramdsl.api import (
    Machine,
    RowLikelihood,
    Rows,
    RowScorer,
    Scorer,
    Signature,
    Struct,
    entry,
    from_word,
    option,
)

MIN_SD = 1e-100
MAX_SD = 1e100
MIN_RELATIVE_ERROR = 1e-3
PRIOR_SHAPE = 0.5
PRIOR_SCALE = PRIOR_SHAPE * MIN_RELATIVE_ERROR**2  # in units of the outputs' variance


@dataclass(frozen=True)
class GaussianNoise(RowLikelihood):
    """A row's output is the program's, plus a normal error."""

    name = "gaussian_noise"

    sd: float | None = option(
        None, help="the standard deviation of the errors; `auto` integrates it out", least=MIN_SD, most=MAX_SD
    )

    @override
    def check(self, signature: Signature) -> None:
        if signature.result.storage is not float:
            raise ValueError(f"`{self.name}` needs programs that give Float")

    @override
    def get_noise_scale(self) -> float:
        return self.sd or 0.0

    @override
    def why_not_random(self) -> str | None:
        return None if self.sd else "it needs its `sd`"

    @override
    def settled(self, rows: Rows, signature: Signature, machine: Machine) -> RowLikelihood:
        return self if self.sd else replace(self, sd=_UnknownVarianceScorer(rows).estimate_sd(machine))

    @override
    def scorer(self, rows: Rows, signature: Signature) -> Scorer:
        return _create_fixed_sd_scorer(rows, self.sd) if self.sd else _UnknownVarianceScorer(rows)


def _create_fixed_sd_scorer(rows: Rows, sd: float) -> RowScorer:
    density = _NormalDensity(sd=sd, log_normalizer=-math.log(sd * math.sqrt(math.tau)))
    return RowScorer(rows, density.score_observation)


class _NormalDensity(Struct):
    """This density is a mixture of normal distributions, one centred on each output of a program."""

    sd: float
    log_normalizer: float

    @entry
    def score_observation(self, machine: Machine, observed_word: int) -> float:
        """Return the log density of the float in `observed_word`, given the outputs in `machine`."""
        total = -math.inf
        for index in range(machine.outputs.count):
            output = machine.outputs.items[index]
            z_score = (from_word(float, output.value) - from_word(float, observed_word)) / self.sd
            log_density = self.log_normalizer - z_score * z_score / 2
            if output.probability == 1:
                return float(log_density)
            total = add_logs(total, log_density + math.log(output.probability))
        return total


class _UnknownVarianceScorer(Struct):
    """This scorer computes the marginal likelihood, with the variance of the errors integrated out."""

    rows: Rows
    score_residuals: Callable[[Machine], float]  # minus half the sum of squares, in units of `output_sd`
    output_sd: float
    posterior_shape: float
    log_normalizer: float

    def __init__(self, rows: Rows) -> None:
        observations = np.asarray(rows.answers)
        outputs = observations["output"].view(np.float64)
        counts = observations["count"]
        row_count = float(counts.sum())
        magnitude = float(np.abs(outputs).max()) or 1.0  # dividing by it keeps the squares finite
        deviations = outputs / magnitude - np.average(outputs / magnitude, weights=counts)
        self.rows = rows
        self.output_sd = magnitude * (math.sqrt(np.average(deviations**2, weights=counts)) or 1)
        self.posterior_shape = PRIOR_SHAPE + row_count / 2
        density = _NormalDensity(sd=self.output_sd)
        self.score_residuals = RowScorer(rows, density.score_observation).log_likelihood
        self.log_normalizer = (
            PRIOR_SHAPE * math.log(PRIOR_SCALE)
            - math.lgamma(PRIOR_SHAPE)
            + math.lgamma(self.posterior_shape)
            - row_count * math.log(self.output_sd * math.sqrt(math.tau))
        )

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return the log marginal likelihood of the rows."""
        posterior_scale = PRIOR_SCALE - self.score_residuals(machine)
        return self.log_normalizer - self.posterior_shape * math.log(posterior_scale)

    def estimate_sd(self, machine: Machine) -> float:
        """Return the errors' standard deviation at the posterior mean precision, for `machine`'s program."""
        posterior_scale = PRIOR_SCALE - self.score_residuals(machine)
        sd = self.output_sd * math.sqrt(posterior_scale / self.posterior_shape)
        return min(max(sd, MIN_SD), MAX_SD)

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Return each distinct row's log density under `machine`'s program, at the estimated deviation."""
        return _create_fixed_sd_scorer(self.rows, self.estimate_sd(machine)).log_probabilities(machine)
