"""This module pools the draws of a search's runs into one posterior, and computes its diagnostics."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from gramdsl.algorithms.convergence import compute_convergence_diagnostics
from gramdsl.api import Chain, Sampler
from gramdsl_std.families.program.ensemble import Ensemble, EnsembleMember, normalize_log_weights
from gramdsl_std.families.program.search_results import SearchResults, get_sampler_state

# The runs have mixed if they are within all of these limits:
MAX_R_HAT = 1.05
MAX_EVIDENCE_ERROR = 1.0  # nats
MIN_ROUND_TRIPS_PER_RUN = 25
MIN_DRAWS_PER_RUN = 25


def pool_draws(sampler: Sampler, results: SearchResults) -> Ensemble | None:
    """Return the posterior from the runs in `results`, with each factor count weighted by its evidence.

    Return None if there are no draws, or if there are several factor counts and a run has no evidence.
    """
    chains_by_count = _group_chains(sampler, results)
    all_chains = [chain for chains in chains_by_count.values() for chain in chains]
    if not all_chains:
        return None
    if len(chains_by_count) > 1 and any(chain.log_evidence is None for chain in all_chains):
        return None
    evidence_by_count = {count: _estimate_evidence(chains) for count, chains in chains_by_count.items()}
    log_evidences = [evidence.get("log_evidence", 0.0) for evidence in evidence_by_count.values()]
    count_probabilities = dict(zip(chains_by_count, normalize_log_weights(log_evidences), strict=True))

    probabilities = defaultdict[EnsembleMember, float](float)
    draws_by_count = defaultdict[int, list[list[EnsembleMember]]](list)
    for factor_count, chains in chains_by_count.items():
        for chain in chains:
            draws = _convert_draws(factor_count, chain)
            draws_by_count[factor_count].append(draws)
            for member, weight in zip(draws, _compute_draw_weights(chain), strict=True):
                probabilities[member] += float(weight * count_probabilities[factor_count] / len(chains))

    best_count = max(count_probabilities, key=count_probabilities.__getitem__)
    metrics = evidence_by_count[best_count] | _sum_counters(all_chains)
    if "log_evidence" in metrics:
        metrics["log_evidence"] = float(np.logaddexp.reduce(log_evidences))
    members = list(probabilities)
    if chains_by_count[best_count][0].is_enumeration:
        metrics["finished"] = not metrics.pop("unfinished", 0)
        metrics["listed_probability"] = min(sum(probabilities.values()), 1.0)
        return Ensemble(members, list(probabilities.values()), [], metrics)
    index_chains = _index_draws(draws_by_count[best_count], members)
    ensemble = Ensemble(members, list(probabilities.values()), index_chains, metrics)
    _add_diagnostics(ensemble)
    return ensemble


def _group_chains(sampler: Sampler, results: SearchResults) -> dict[int, list[Chain]]:
    """Return the chains in `results` that have draws, by factor count."""
    chains_by_count = defaultdict[int, list[Chain]](list)
    for state in results.states.values():
        chain = sampler.draws_of(get_sampler_state(state))
        if chain and len(chain.derivations):
            chains_by_count[int(state["factors"])].append(chain)
    return chains_by_count


def _convert_draws(factor_count: int, chain: Chain) -> list[EnsembleMember]:
    draws = zip(chain.derivations, chain.log_priors, chain.log_likelihoods, strict=True)
    return [EnsembleMember.from_nodes(factor_count, *draw) for draw in draws]


def _compute_draw_weights(chain: Chain) -> np.ndarray:
    """Return the weight of each draw in `chain`: uniform, or its posterior if it was enumerated."""
    if chain.is_enumeration and chain.log_evidence is not None:
        return np.asarray(np.exp(chain.log_priors + chain.log_likelihoods - chain.log_evidence))
    return np.full(len(chain.derivations), 1 / len(chain.derivations))


def _index_draws(runs: list[list[EnsembleMember]], members: list[EnsembleMember]) -> list[list[int]]:
    """Return the last draws of each of `runs`, as many as the shortest has, as indices into `members`."""
    indices = {member: index for index, member in enumerate(members)}
    length = min(map(len, runs))
    return [[indices[member] for member in draws[-length:]] for draws in runs]


def _estimate_evidence(chains: list[Chain]) -> dict[str, Any]:
    """Return the log of the mean evidence of `chains`, and its standard error if there are several."""
    log_evidences = [chain.log_evidence for chain in chains if chain.log_evidence is not None]
    run_count = len(log_evidences)
    metrics = {}
    if run_count:
        metrics["log_evidence"] = float(np.logaddexp.reduce(log_evidences)) - math.log(run_count)
    if run_count > 1:
        metrics["evidence_error"] = float(np.std(log_evidences, ddof=1)) / math.sqrt(run_count)
    return metrics


def _sum_counters(chains: list[Chain]) -> dict[str, int]:
    return {key: sum(chain.metrics[key] for chain in chains) for key in chains[0].metrics}


def _add_diagnostics(ensemble: Ensemble) -> None:
    """Add the convergence diagnostics of the chains in `ensemble` to its metrics."""
    metrics = ensemble.metrics
    run_count, draws_per_run = len(ensemble.chains), len(ensemble.chains[0])
    metrics["draws"] = draws_per_run * run_count
    metrics |= compute_convergence_diagnostics(ensemble.compute_chain_statistics().values())
    _apply_evidence_lower_bound(ensemble)
    metrics["mixed"] = (
        draws_per_run >= MIN_DRAWS_PER_RUN
        and metrics.get("r_hat", 1) <= MAX_R_HAT
        and metrics.get("evidence_error", 0) <= MAX_EVIDENCE_ERROR
        and metrics.get("round_trips", math.inf) >= MIN_ROUND_TRIPS_PER_RUN * run_count
    )


def _apply_evidence_lower_bound(ensemble: Ensemble) -> None:
    """Raise the evidence in `ensemble` to the summed posterior mass of its members, a lower bound on it.

    A stepping-stone estimate below that bound has missed a mode. A real constant has only a density.
    """
    log_posteriors = [member.log_posterior for member in ensemble.members if not member.has_real_constants]
    lower_bound = float(np.logaddexp.reduce(log_posteriors))
    metrics = ensemble.metrics
    shortfall = lower_bound - metrics.get("log_evidence", math.inf)
    if shortfall > 0:
        metrics["log_evidence"] = lower_bound
        metrics["evidence_error"] = max(metrics.get("evidence_error", 0), shortfall)
