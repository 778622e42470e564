"""Scoring a fitted HMM by the family's criterion."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gramdsl.algorithms.estimation.estimator import MIN_USED_COUNT
from gramdsl.api import Dataset, EmEstimator, EmResult, Trial, compute_criteria
from gramdsl_std.families.hmm import edits
from gramdsl_std.families.hmm.hmm import Hmm
from gramdsl_std.families.hmm.smoothing import smooth_hmm

Criterion = Literal["bic", "aic", "held_out"]
type HmmTrial = Trial[EmResult[Hmm]]

HELD_OUT_PARAMETER_PENALTY = 0.1  # nats; breaks ties, since redundant states cost no held-out loss


@dataclass(frozen=True)
class HmmSettings:
    """The options of `hmm(...)` that a fit reads."""

    sizes: range | None  # the numbers of states that are allowed
    criterion: Criterion
    has_stops: bool
    restart_count: int
    max_iterations: int
    prune: float | None


@dataclass(frozen=True)
class TrialScorer:
    """This scorer turns results of EM into trials, by the criterion in `settings`."""

    settings: HmmSettings
    estimator: EmEstimator
    held_out: Dataset | None = None  # with the criterion of that name

    @property
    def parameter_penalty(self) -> float:
        """The criterion's penalty for one parameter, in nats."""
        if self.settings.criterion == "bic":
            return math.log(max(self.estimator.data.tokens, 2)) / 2
        return 1.0

    def compute_criteria(self, fit: EmResult[Hmm], is_used: np.ndarray) -> dict[str, Any]:
        """Return the criteria of `fit`, counting the entries at `is_used` as its parameters."""
        data = self.estimator.data
        fixed_values = self.estimator.fixed_values
        if fixed_values is not None:
            is_used = is_used & (fixed_values == 0)
        elif self.settings.prune == 0:  # every entry counts, even one that the search left at zero
            is_used = (
                edits.create_uniform_counts(fit.model.state_count, data, self.settings.has_stops).values > 0
            )
        log_likelihood = -math.inf if fit.uncovered else fit.log_likelihood
        return compute_criteria(log_likelihood, fit.model.count_parameters(is_used), data)

    def compute_metrics(self, fit: EmResult[Hmm]) -> dict[str, Any]:
        """Return the row of a restart, with the parameters that pruning would leave."""
        prune = self.settings.prune
        is_used = fit.counts.values > MIN_USED_COUNT if prune is None else fit.model.values > prune
        progress = {"states": fit.model.state_count, "iterations": fit.iterations, "converged": fit.converged}
        return progress | self.compute_criteria(fit, is_used)

    def create_trial(self, origin: str, fit: EmResult[Hmm], is_restart: bool = False) -> HmmTrial:
        """Score `fit`. Trials with the same number of states compete."""
        metrics = self.compute_metrics(fit)
        if self.held_out:
            scores = smooth_hmm(fit.model, fit.counts).log_probabilities(self.held_out)
            metrics["held_out"] = float(scores @ self.held_out.counts)
            score = (
                -math.inf
                if fit.uncovered
                else metrics["held_out"] - HELD_OUT_PARAMETER_PENALTY * metrics["parameters"]
            )
        else:
            score = -metrics[self.settings.criterion] / 2
        return Trial(origin, fit, score, fit.model.state_count, fit.model.state_count, metrics, is_restart)
