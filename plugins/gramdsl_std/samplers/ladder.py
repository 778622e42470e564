"""This module swaps chains between neighbouring temperatures, and tunes those to equalise the swap rates."""

import math

import numpy as np

from gramdsl.api import Array, Random, Struct, kernel

ADAPTIVE, ROUNDS, GEOMETRIC = range(3)
FIRST_RESPACING_ROUND = 16
MIN_REJECTION_RATE = 1e-3
# Vousden's t0 and ν, each multiplied by the rung count:
ADAPTATION_LAG = 1000
ADAPTATION_TIME = 100


class Rung(Struct):
    """A rung holds one temperature, its statistics, and its chain. Checkpoints store its field names."""

    temperature: float
    log_gap: float  # to the colder rung, before the gaps are scaled to span the ladder
    swap_probability: float  # with the colder rung, in the last round
    swap_total: float  # the sum of `swap_probability` over all rounds
    previous_swap_total: float  # `swap_total` at the last respacing
    proposal_count: int
    accepted_count: int
    # The next five describe the chain that is currently on this rung.
    chain: int  # its index
    size: int  # its program's node count
    log_prior: float
    tempered_term: float  # the term of its log density that is divided by the temperature
    has_visited_hottest: bool  # since it was last on the coldest rung
    round_trip_count: int  # of trips that ended on this rung


def create_geometric_rungs(rung_count: int, max_temperature: float) -> np.ndarray:
    """Return `rung_count` rungs without programs, in geometric progression from 1 to `max_temperature`."""
    rungs: np.ndarray = Rung.array(rung_count)
    rungs["temperature"] = np.geomspace(1, max_temperature, rung_count)
    rungs["chain"] = range(rung_count)
    rungs["log_gap"][1:] = np.log(np.diff(rungs["temperature"]))
    rungs["tempered_term"] = -math.inf
    return rungs


@kernel
def swap_neighbours(rungs: Array[Rung], round_index: int, random: Random) -> None:
    """Propose swaps on the even or the odd pairs of `rungs`, by the parity of `round_index`.

    Alternating the pairs tends to keep a chain moving in one direction.
    """
    for index in range(1, len(rungs)):
        cold = rungs[index - 1]
        hot = rungs[index]
        log_ratio = (1 / cold.temperature - 1 / hot.temperature) * (hot.tempered_term - cold.tempered_term)
        hot.swap_probability = math.exp(log_ratio) if log_ratio < 0 else 1.0
        hot.swap_total += hot.swap_probability
    for index in range(1 + round_index % 2, len(rungs), 2):
        if random.uniform() < rungs[index].swap_probability:
            _swap_chains(rungs[index - 1], rungs[index])
    if rungs[0].has_visited_hottest:
        rungs[0].round_trip_count += 1
    rungs[len(rungs) - 1].has_visited_hottest = True
    rungs[0].has_visited_hottest = False


@kernel
def _swap_chains(cold: Rung, hot: Rung) -> None:
    cold.chain, hot.chain = hot.chain, cold.chain
    cold.size, hot.size = hot.size, cold.size
    cold.log_prior, hot.log_prior = hot.log_prior, cold.log_prior
    cold.tempered_term, hot.tempered_term = hot.tempered_term, cold.tempered_term
    cold.has_visited_hottest, hot.has_visited_hottest = hot.has_visited_hottest, cold.has_visited_hottest


@kernel
def adapt_temperatures(rungs: Array[Rung], round_index: int) -> None:
    """Widen each gap of `rungs` whose swap probability exceeds the next gap's (Vousden et al. 2016).

    The rate decays with `round_index`. The lowest and highest temperatures are fixed.
    """
    rung_count = len(rungs)
    lag = ADAPTATION_LAG / rung_count
    time_scale = ADAPTATION_TIME / rung_count
    rate = lag / (time_scale * (round_index + lag))
    gap_sum = 0.0
    for index in range(1, rung_count):
        if index < rung_count - 1:
            rungs[index].log_gap += rate * (rungs[index].swap_probability - rungs[index + 1].swap_probability)
        gap_sum += math.exp(rungs[index].log_gap)
    scale = (rungs[rung_count - 1].temperature - 1) / gap_sum
    for index in range(1, rung_count - 1):
        rungs[index].temperature = rungs[index - 1].temperature + scale * math.exp(rungs[index].log_gap)


@kernel
def respace_temperatures(rungs: Array[Rung], round_index: int) -> None:
    """Equalise the swap rejection rates of `rungs`, if `round_index + 1` is a power of two.

    The new temperatures divide the cumulative rejection rate into equal parts (Syed et al. 2022).
    """
    round_count = round_index + 1
    if round_count < FIRST_RESPACING_ROUND or round_count & round_index:
        return
    recent_rounds = round_count if round_count == FIRST_RESPACING_ROUND else round_count // 2
    rung_count = len(rungs)
    total_rate = 0.0
    for index in range(1, rung_count):
        total_rate += _compute_rejection_rate(rungs[index], recent_rounds)

    upper_index = 1
    cumulative_rate = 0.0
    for index in range(1, rung_count - 1):
        target_rate = total_rate * index / (rung_count - 1)
        gap_rate = _compute_rejection_rate(rungs[upper_index], recent_rounds)
        while cumulative_rate + gap_rate < target_rate:
            cumulative_rate += gap_rate
            upper_index += 1
            gap_rate = _compute_rejection_rate(rungs[upper_index], recent_rounds)
        fraction = (target_rate - cumulative_rate) / gap_rate
        lower_temperature = rungs[upper_index - 1].temperature
        temperature_ratio = rungs[upper_index].temperature / lower_temperature
        # Later iterations read the old temperatures, so `log_gap`, which only the adaptive ladder uses,
        # buffers the new one.
        rungs[index].log_gap = lower_temperature * math.pow(temperature_ratio, fraction)

    for index in range(1, rung_count):
        rungs[index].previous_swap_total = rungs[index].swap_total
        if index < rung_count - 1:
            rungs[index].temperature = rungs[index].log_gap


@kernel
def _compute_rejection_rate(rung: Rung, round_count: int) -> float:
    """Return the swap rejection rate of `rung` over the `round_count` rounds since the last respacing."""
    return max(1 - (rung.swap_total - rung.previous_swap_total) / round_count, MIN_REJECTION_RATE)
