"""This module estimates the evidence by stepping stones (Xie et al. 2011).

The first stone is an importance sampler: it weights independent samples from the proposal grammar, whose
probabilities are known, by the hottest rung's density, so the prior need not be normalised. Each rung then
estimates the ratio of the next colder rung's normalising constant to its own. Temperatures adapt, so the
ratios are between reference temperatures, fixed at the start of an epoch. Epochs double in length.
"""

import math

import numpy as np

from gramdsl.algorithms.underflow import add_logs
from gramdsl.api import Array, Struct, kernel
from gramdsl_std.samplers.ladder import Rung


class SteppingStone(Struct):
    """A stone sums the importance weights of one rung's programs. Checkpoints store its field names."""

    reference_beta: float  # the inverse of the reference temperature
    log_reference_sum: float  # of the weights for `reference_beta`
    log_colder_sum: float  # of the weights for the colder rung's; on rung 0, those of the first stone


class EvidenceEpoch(Struct):
    """An epoch holds the estimate from one range of rounds. Checkpoints store its field names."""

    log_evidence: float
    round_count: int


@kernel
def update_evidence(
    stones: Array[SteppingStone],
    epochs: Array[EvidenceEpoch],
    rungs: Array[Rung],
    round_index: int,
    first_log_weight: float,
) -> None:
    """Add round `round_index` to the estimate, with `first_log_weight` as its sample for the first stone.

    `epochs` holds the last complete epoch, then the current one.
    """
    epoch = epochs[1]
    if round_index & (round_index - 1) == 0:  # zero or a power of two
        epochs[0] = epoch
        epoch.round_count = 0
        for index in range(len(rungs)):
            stone = stones[index]
            stone.reference_beta = 1 / rungs[index].temperature
            stone.log_reference_sum = -math.inf
            stone.log_colder_sum = -math.inf
    for index in range(len(rungs)):
        if rungs[index].tempered_term == -math.inf:  # this chain's likelihood is still zero
            return

    epoch.round_count += 1
    stones[0].log_colder_sum = add_logs(stones[0].log_colder_sum, first_log_weight)
    epoch.log_evidence = stones[0].log_colder_sum - math.log(epoch.round_count)
    for index in range(1, len(rungs)):
        stone = stones[index]
        beta = 1 / rungs[index].temperature
        log_reference_weight = (stone.reference_beta - beta) * rungs[index].tempered_term
        log_colder_weight = (stones[index - 1].reference_beta - beta) * rungs[index].tempered_term
        stone.log_reference_sum = add_logs(stone.log_reference_sum, log_reference_weight)
        stone.log_colder_sum = add_logs(stone.log_colder_sum, log_colder_weight)
        epoch.log_evidence += stone.log_colder_sum - stone.log_reference_sum


def estimate_log_evidence(epochs: np.ndarray) -> float | None:
    """Return the mean of the finite estimates in `epochs`, weighted by length, or None if there are none."""
    valid_epochs = epochs[(epochs["round_count"] > 0) & np.isfinite(epochs["log_evidence"])]
    if not len(valid_epochs):
        return None
    return float(np.average(valid_epochs["log_evidence"], weights=valid_epochs["round_count"]))
