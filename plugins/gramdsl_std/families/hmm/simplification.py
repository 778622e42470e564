"""Simplifying a fitted HMM by merging states and dropping entries, so that its score is comparable."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

from gramdsl.api import Work
from gramdsl_std.families.hmm import edits
from gramdsl_std.families.hmm.selection import HmmTrial, TrialScorer

EDIT_ITERATIONS = 50
SPARSIFY_ITERATIONS = 25
MERGE_ITERATIONS = 8
MAX_REJECTED_MERGES = 2


def simplify_trial(scorer: TrialScorer, trial: HmmTrial, work: Work) -> Iterator[HmmTrial]:
    """Yield each simpler fit that is tried, starting from `trial`."""
    # Merging comes first, while split states are still alike.
    merged = yield from _merge_states(scorer, replace(trial, is_restart=False), work)
    sparse = _sparsify_entries(scorer, merged, work)
    yield sparse
    remerged = yield from _merge_states(scorer, sparse, work)
    if remerged.size < sparse.size:
        yield _sparsify_entries(scorer, remerged, work)


def _sparsify_entries(scorer: TrialScorer, trial: HmmTrial, work: Work) -> HmmTrial:
    """Shrink to zero the entries that other paths can replace, if that improves the score."""
    if scorer.settings.prune == 0 or work.is_over:
        return trial
    estimator = scorer.estimator
    sparsity_penalty = scorer.parameter_penalty * work.generator.uniform(0.2, 1)
    penalized = estimator.run_em(
        work, edits.prune_unused(trial.model.counts), SPARSIFY_ITERATIONS, sparsity_penalty=sparsity_penalty
    )
    refitted = scorer.create_trial(
        trial.origin, estimator.run_em(work, edits.prune_unused(penalized.counts), MERGE_ITERATIONS)
    )
    return refitted if refitted.score > trial.score else trial


def _merge_states(scorer: TrialScorer, trial: HmmTrial, work: Work) -> Generator[HmmTrial, None, HmmTrial]:
    """Merge many pairs at once while that helps, and fewer when it does not. Return the best, refitted."""
    if work.is_over:
        return trial
    sizes = scorer.settings.sizes
    max_pairs = trial.size
    rejected_count = 0
    counts = edits.prune_unused(trial.model.counts)
    gains = edits.estimate_merge_gains(counts, scorer.parameter_penalty)
    while rejected_count < MAX_REJECTED_MERGES and not work.is_over:
        excess = counts.state_count - sizes[-1] if sizes else 0
        if excess > 0:
            pairs = edits.select_merge_pairs(gains, -math.inf)[rejected_count:][
                : min(max_pairs, math.ceil(excess / 4))
            ]
        else:
            pairs = edits.select_merge_pairs(gains, 0)[rejected_count:][:max_pairs]
        if not pairs:
            break
        fit = scorer.estimator.run_em(work, edits.merge_state_pairs(counts, pairs), MERGE_ITERATIONS)
        candidate = scorer.create_trial("merge", fit)
        yield candidate
        if candidate.score > trial.score or excess > 0:
            trial = candidate
            max_pairs = 2 * max_pairs
            rejected_count = 0
            counts = edits.prune_unused(fit.counts)
            gains = edits.estimate_merge_gains(counts, scorer.parameter_penalty)
        elif len(pairs) == 1:
            max_pairs = 1
            rejected_count += 1
        else:
            max_pairs = len(pairs) // 2
    refitted = scorer.create_trial(
        trial.origin, scorer.estimator.resume_em(work, trial.model, EDIT_ITERATIONS)
    )
    yield refitted
    return refitted
