"""Fitting an HMM: the search for its structure, or the weights of a declared one."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.algorithms.search.declared import DeclaredProblem, fit_declared_model
from gramdsl.algorithms.search.driver import LARGE_SYMBOL_COUNT
from gramdsl.algorithms.search.refit import select_affordable_trial
from gramdsl.algorithms.state_merging import selection as state_merging
from gramdsl.api import (
    CancelledError,
    Dataset,
    EmEstimator,
    EmLoop,
    EmResult,
    Family,
    StructureSearch,
    Work,
    cancel_after_grace,
    cancel_when,
    compile_kernel,
    determine_status,
    is_near_score,
)
from gramdsl.data.folds import split_holdout
from gramdsl.logs import LOG
from gramdsl_std.families.hmm import edits
from gramdsl_std.families.hmm.decoding import HmmDecoder
from gramdsl_std.families.hmm.expectation import HmmExpectation, LogSpaceCounter
from gramdsl_std.families.hmm.hmm import Hmm
from gramdsl_std.families.hmm.layout import BlockLayout
from gramdsl_std.families.hmm.model import HmmModel
from gramdsl_std.families.hmm.named_hmm import NamedHmm
from gramdsl_std.families.hmm.problem import BATCH_ITERATIONS, HmmProblem
from gramdsl_std.families.hmm.scoring import HmmScorer
from gramdsl_std.families.hmm.selection import HmmSettings, HmmTrial, TrialScorer

MIN_SAMPLE_SYMBOLS = 25_000
SEARCH_FRACTION, LARGE_SEARCH_FRACTION = 0.9, 0.7  # of the budget; the rest refits the best trial


def compile_kernels() -> None:
    """Compile the kernels that fit and use an HMM."""
    state_merging.compile_kernels()
    em_kernels = (
        Corpus.compute_sort_keys,
        EmLoop.run_iterations,
        BlockLayout.copy_tables,
        HmmExpectation.compute_counts,
        LogSpaceCounter.count_sequence,
    )
    for function in *em_kernels, HmmScorer.score_sequences, HmmDecoder.decode_corpus:
        compile_kernel(function)


def fit_structure(family: Family, settings: HmmSettings, data: Dataset, work: Work) -> HmmModel:
    """Search for an HMM's states and transitions, and fit the best to all of `data`."""
    start_time = time.monotonic()
    search_data = data
    held_out = None
    if settings.criterion == "held_out":
        search_data, held_out = split_holdout(data, work.generator)

    def create_problem(sample: Dataset) -> HmmProblem:
        return HmmProblem(
            sample, TrialScorer(settings, EmEstimator(sample, settings.max_iterations), held_out)
        )

    warm_starts = [
        EmResult.from_model(model.named_hmm.tables, model.counts, 0.0)
        for model in _list_warm_starts(data, work)
    ]
    search = StructureSearch(create_problem, search_data, MIN_SAMPLE_SYMBOLS, warm_starts)
    is_large = len(data.symbols) > LARGE_SYMBOL_COUNT
    with work.part(LARGE_SEARCH_FRACTION if is_large else SEARCH_FRACTION, "search") as search_work:
        search.run_stages(search_work)

    stage = search.last_stage
    scorer = TrialScorer(settings, EmEstimator(data, settings.max_iterations))
    ranked = stage.state.archive.ranked
    if settings.sizes and (untried_count := len(settings.sizes) - len(ranked)):
        LOG.warning(f"The budget ran out with {untried_count:,} numbers of states untried.")
    if selection := _refit_best_trial(ranked, stage.problem.data, scorer, work, start_time):
        trial, fit = selection
        with work.part(1, "finish") as finish_work:
            fit = _finalize_fit(fit, scorer, finish_work)
        is_usable = search.is_usable and is_near_score(trial.score, ranked[0].score)
        status = determine_status(search.is_complete and trial is ranked[0] and fit.converged, is_usable)
    else:
        fit = edits.fit_unigram(settings.sizes[0] if settings.sizes else 1, data, settings.has_stops)
        status = determine_status(is_complete=False, is_usable=False)

    search_metrics = {
        "status": status,
        "iterations": work.used_steps,
        "curve": [trial.metrics for trial in ranked],
        "curve_tokens": stage.problem.data.tokens if ranked else data.tokens,
        "restarts": search.stages[0].state.history,
        "restart_tokens": search.stages[0].problem.data.tokens,
    }
    return _create_model(family, _order_states(fit, keep_size=bool(settings.sizes)), scorer, search_metrics)


def fit_weights(
    family: Family,
    settings: HmmSettings,
    start: NamedHmm,
    fixed_mask: Hmm,
    unknown_mask: Hmm,
    data: Dataset,
    work: Work,
) -> HmmModel:
    """Fit the weights of `start`, except at `fixed_mask`. Restarts draw those at `unknown_mask`."""
    data = data.extend_alphabet(start.alphabet)
    tables, fixed_mask, unknown_mask = (
        _pad_symbols(hmm, len(data.alphabet)) for hmm in (start.tables, fixed_mask, unknown_mask)
    )
    scorer = TrialScorer(
        settings, EmEstimator(data, settings.max_iterations, tables.values * fixed_mask.values)
    )
    problem = DeclaredProblem(
        data,
        scorer.estimator,
        tables,
        unknown_mask.values > 0,
        settings.restart_count,
        edits.get_noise_shape(tables.state_count),
        BATCH_ITERATIONS,
        scorer.compute_metrics,
    )
    warm_starts = [
        model.named_hmm.tables
        for model in _list_warm_starts(data, work)
        if model.named_hmm.tables.state_count == tables.state_count
    ]
    result = fit_declared_model(problem, warm_starts, settings.prune, work)
    if result.fit.uncovered:
        message = f"{result.fit.uncovered:,} sequences that the declared HMM cannot produce were not fitted."
        LOG.warning(f"{message} `gramdsl score` lists them.")
    search_metrics = {
        "status": determine_status(result.is_complete, result.is_usable),
        "iterations": work.used_steps,
        "curve": [],
        "curve_tokens": data.tokens,
        "restarts": result.history,
        "restart_tokens": data.tokens,
    }
    model = _create_model(family, result.fit, scorer, search_metrics)
    return replace(model, named_hmm=replace(model.named_hmm, names=start.names))


def _list_warm_starts(data: Dataset, work: Work) -> list[Any]:
    return [model for model in work.warm_starts if model.alphabet == data.alphabet]


def _refit_best_trial(
    ranked: Sequence[HmmTrial], sample: Dataset, scorer: TrialScorer, work: Work, start_time: float
) -> tuple[HmmTrial, EmResult[Hmm]] | None:
    """Return a trial and its fit to all the data, or None if there is no time for one pass over it."""
    data = scorer.estimator.data
    if not ranked:
        return None
    if sample is data:
        return ranked[0], ranked[0].model

    def create_start(fit: EmResult[Hmm]) -> Hmm:
        return edits.cover_data(fit, data, keep_size=bool(scorer.settings.sizes))

    with contextlib.suppress(CancelledError), cancel_after_grace(work, start_time):
        trial, start = select_affordable_trial(ranked, create_start, sample, data, work, start_time)
        with work.part(0.5, "refit") as refit_work:
            return trial, scorer.estimator.run_em(refit_work, start)
    return None


def _finalize_fit(fit: EmResult[Hmm], scorer: TrialScorer, work: Work) -> EmResult[Hmm]:
    """Converge both without and with the entries that the search penalised, and choose by AIC.

    Natural data has many rare transitions, which BIC would drop although they predict new data.
    """
    estimator = scorer.estimator
    prune = scorer.settings.prune
    if prune is not None or work.is_over:
        return estimator.finalize_fit(work, fit, prune)
    sparse = fit
    with contextlib.suppress(CancelledError), cancel_when(lambda: work.is_cancelled):
        sparse = replace(fit, model=estimator.prune_entries(fit, None))
    with work.part(0.3, "sparse") as sparse_work:
        sparse = estimator.finalize_fit(sparse_work, sparse, None)
    if work.is_over:
        return sparse
    dense = estimator.finalize_fit(work, fit, None)
    return min(
        sparse, dense, key=lambda option: scorer.compute_criteria(option, option.model.values > 0)["aic"]
    )


def _order_states(fit: EmResult[Hmm], keep_size: bool) -> EmResult[Hmm]:
    """Sort the states of `fit` depth-first, and drop the unused ones unless `keep_size`."""
    order = fit.model.compute_display_order()
    if not keep_size:
        order = order[(order == 0) | (fit.counts.emissions[order].sum(1) > 1e-6)]
    model = fit.model.select_states(order)
    return replace(fit, model=model, evaluated=model, counts=fit.counts.select_states(order))


def _pad_symbols(hmm: Hmm, symbol_count: int) -> Hmm:
    return replace(hmm, emissions=np.pad(hmm.emissions, ((0, 0), (0, symbol_count - hmm.emissions.shape[1]))))


def _create_model(
    family: Family, fit: EmResult[Hmm], scorer: TrialScorer, search_metrics: dict[str, Any]
) -> HmmModel:
    """Return the smoothed model of `fit`, with its criteria added to `search_metrics`."""
    data = scorer.estimator.data
    size = fit.model.state_count
    criteria = scorer.compute_criteria(fit, fit.model.values > 0)
    curve = {
        row["states"]: {key: value for key, value in row.items() if key not in ("iterations", "converged")}
        for row in search_metrics["curve"]
    }
    if search_metrics["curve_tokens"] == data.tokens and (
        size not in curve or criteria["bic"] < curve[size]["bic"]
    ):
        curve[size] = curve.get(size, {"states": size}) | criteria
    metrics = (
        criteria
        | search_metrics
        | {
            "states": size,
            "converged": fit.converged,
            "uncovered": fit.uncovered,
            "criterion": scorer.settings.criterion,
            "curve": [curve[size] for size in sorted(curve)],
            "tokens": data.tokens,
        }
    )
    lengths = {} if scorer.settings.has_stops else _count_lengths(data)
    return HmmModel(family, NamedHmm.from_tables(fit.model, data.alphabet, lengths), metrics, fit.counts)


def _count_lengths(data: Dataset) -> dict[int, float]:
    lengths, indices = np.unique(data.lengths, return_inverse=True)
    return dict(zip(lengths.tolist(), np.bincount(indices, data.counts).tolist(), strict=True))
