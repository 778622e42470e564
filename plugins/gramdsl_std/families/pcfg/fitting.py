"""Fitting a PCFG: the search for its rules, or the weights of a declared grammar."""

import contextlib
import functools
import itertools
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gramdsl.algorithms.cancellation import CancelledError, cancel_after_grace
from gramdsl.algorithms.charts.closure import LinkClosure
from gramdsl.algorithms.charts.derivations import DerivationExtractor
from gramdsl.algorithms.charts.inside import fill_log, fill_real, fill_viterbi
from gramdsl.algorithms.charts.outside import ChartExpectation
from gramdsl.algorithms.charts.scoring import ExactFiller
from gramdsl.algorithms.charts.substrings import SubstringIndex
from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.algorithms.estimation.criteria import compute_criteria
from gramdsl.algorithms.estimation.em import EmLoop
from gramdsl.algorithms.estimation.estimator import FINE_TOLERANCE, MIN_USED_COUNT, EmEstimator
from gramdsl.algorithms.estimation.result import EmResult
from gramdsl.algorithms.search.declared import DeclaredProblem, fit_declared_model
from gramdsl.algorithms.search.driver import StructureSearch
from gramdsl.algorithms.search.refit import select_affordable_trial
from gramdsl.algorithms.search.state import is_near_score
from gramdsl.algorithms.state_merging import selection as state_merging
from gramdsl.api import Dataset, Family, InputError, Work, compile_kernel
from gramdsl.evaluation.verdict.adequacy import Adequacy, assess_adequacy
from gramdsl.extension.fit_summary import determine_status
from gramdsl.formalisms.grammars.description_length import GrammarCode, canonicalize_table
from gramdsl.formalisms.grammars.pcfg import Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import remove_useless_rules
from gramdsl_std.families.pcfg.model import PcfgModel
from gramdsl_std.families.pcfg.problem import BATCH_ITERATIONS, PcfgProblem
from gramdsl_std.families.pcfg.refinement import GrammarRefiner, GrammarTrial
from gramdsl_std.families.pcfg.settings import PcfgSettings
from gramdsl_std.families.pcfg.smoothing import TrainingCounts
from gramdsl_std.families.pcfg.subsamples import drop_long_sequences

SEARCH_FRACTION, SAMPLED_SEARCH_FRACTION = 0.9, 0.6  # of the budget; the rest refits the best trial
# Of `max_stalled_jobs`, by how well the earlier models explain the data.
STALL_FRACTIONS = {Adequacy.NONE: 1, Adequacy.FITS: 0.2, Adequacy.REGULAR_WITNESS: 0.08}
MAX_SPLITS, MAX_SPLITS_IF_REGULAR = 3_000_000, 150_000  # in the sample that grammars are compared on
NOISE_SHAPE = 2.0  # of the gamma distribution that scales unknown weights


def compile_kernels() -> None:
    """Compile the kernels that fit a grammar and parse with it."""
    state_merging.compile_kernels()
    chart_kernels = (
        LinkClosure.compute_closure,
        SubstringIndex.load_batch,
        fill_real,
        fill_log,
        fill_viterbi,
        ExactFiller.fill_batch,
    )
    for function in (
        *chart_kernels,
        Corpus.compute_sort_keys,
        EmLoop.run_iterations,
        ChartExpectation.compute_counts,
        DerivationExtractor.extract_derivation,
    ):
        compile_kernel(function)


def fit_structure(family: Family, settings: PcfgSettings, data: Dataset, work: Work) -> PcfgModel:
    """Search for a grammar's rules, and fit the best to all of `data`."""
    start_time = time.monotonic()
    costs = GrammarCode(settings.criterion, len(data.alphabet), data.tokens)
    adequacy = assess_adequacy(data, work.earlier)
    is_regular = adequacy is Adequacy.REGULAR_WITNESS
    sample = drop_long_sequences(data, MAX_SPLITS_IF_REGULAR if is_regular else MAX_SPLITS, work.generator)
    if not sample.tokens:
        sample = data
    problem = PcfgProblem(sample, GrammarRefiner(sample, costs), settings.sizes)
    warm_starts = [
        model.grammar.build_table() for model in work.warm_starts if model.alphabet == data.alphabet
    ]
    search = StructureSearch(
        lambda _: problem, sample, warm_starts=warm_starts, stall_fraction=STALL_FRACTIONS[adequacy]
    )
    # Scores on different samples are not comparable, and `adequacy` can change when a run is resumed.
    part_name = "short search" if is_regular and sample is not data else "search"
    with work.part(SEARCH_FRACTION if sample is data else SAMPLED_SEARCH_FRACTION, part_name) as search_work:
        search.run_stages(search_work)

    state = search.last_stage.state
    ranked = state.archive.ranked
    estimator = EmEstimator(data, settings.max_iterations)
    if selection := _refit_best_trial(ranked, sample, estimator, work, start_time):
        trial, fit = selection
        is_usable = search.is_usable and is_near_score(trial.score, ranked[0].score)
        status = determine_status(search.is_complete and trial is ranked[0] and fit.converged, is_usable)
    else:
        table, log_likelihood = GrammarRefiner(data, costs).fit_unigram()
        counts = Pcfg.of(data.alphabet, canonicalize_table(table))
        fit = replace(EmResult.from_model(counts.normalize_weights(), counts, log_likelihood), converged=True)
        is_best = _is_unigram(ranked[0])
        status = determine_status(search.is_complete and is_best, search.is_usable and is_best)

    rule_cost = 0 if settings.criterion == "bic" else costs.compute_rule_length(fit.model.build_table())
    search_metrics = {"status": status, "iterations": work.used_steps, "restarts": state.history}
    return _create_model(family, fit, fit.model.weights > 0, rule_cost, data, search_metrics)


def fit_weights(
    family: Family,
    settings: PcfgSettings,
    start: Pcfg,
    is_fixed: np.ndarray,
    is_unknown: np.ndarray,
    name: str,
    data: Dataset,
    work: Work,
) -> PcfgModel:
    """Fit the weights of the grammar `name`, except at `is_fixed`. Restarts draw those at `is_unknown`."""
    data = data.extend_alphabet(start.alphabet)
    start = Pcfg(replace(start.rules, alphabet=data.alphabet), start.weights)
    problem = DeclaredProblem(
        data,
        EmEstimator(data, settings.max_iterations, np.where(is_fixed, start.weights, 0)),
        start,
        is_unknown,
        settings.restart_count,
        NOISE_SHAPE,
        BATCH_ITERATIONS,
        functools.partial(_summarize_restart, is_fixed, data),
    )
    warm_starts = [
        start.replace_values(model.grammar.weights)
        for model in work.warm_starts
        if model.grammar.rules.pairs == start.rules.pairs
    ]
    result = fit_declared_model(problem, warm_starts, 0, work)
    if result.fit.uncovered == data.sequences:
        raise InputError(f"`{name}` derives none of the data", hint="check how the data was read")
    fit = _score_uncovered(result.fit, data) if result.fit.uncovered else result.fit
    status = determine_status(result.is_complete, result.is_usable)
    search_metrics = {"status": status, "iterations": work.used_steps, "restarts": result.history}
    return _create_model(family, fit, (fit.model.weights > 0) & ~is_fixed, 0, data, search_metrics)


def _is_unigram(trial: GrammarTrial) -> bool:
    return trial.origin == "unigram"


def _refit_best_trial(
    ranked: Sequence[GrammarTrial], sample: Dataset, estimator: EmEstimator, work: Work, start_time: float
) -> tuple[GrammarTrial, EmResult[Pcfg]] | None:
    """Return a trial and its fit to all the data, or None if only the unigram is worth the time."""
    data = estimator.data
    candidates = list(itertools.takewhile(lambda trial: not _is_unigram(trial), ranked))
    if not candidates:
        return None

    def create_start(counts: RuleTable) -> Pcfg:
        return Pcfg.of(data.alphabet, counts)

    # A grammar of the sample may be too large for a chart of the longest sequence.
    with contextlib.suppress(CancelledError, InputError), cancel_after_grace(work, start_time):
        trial, start = select_affordable_trial(candidates, create_start, sample, data, work, start_time)
        with work.part(1 if sample is data else 0.7, "refit") as refit_work:
            fit = estimator.run_em(refit_work, start, tolerance=FINE_TOLERANCE)
        counts = create_start(
            canonicalize_table(remove_useless_rules(fit.counts.build_table(MIN_USED_COUNT)))
        )
        return trial, _score_uncovered(replace(fit, model=counts.normalize_weights(), counts=counts), data)
    return None


def _score_uncovered(fit: EmResult[Pcfg], data: Dataset) -> EmResult[Pcfg]:
    """Return `fit` with the likelihood of its model, in which smoothing scores the uncovered sequences."""
    scores = fit.model.compute_log_probabilities(data)
    log_likelihood = TrainingCounts.from_dataset(data).compute_log_likelihood(scores, data)
    return replace(fit, log_likelihood=log_likelihood, uncovered=int(data.counts @ (scores == -np.inf)))


def _summarize_restart(is_fixed: np.ndarray, data: Dataset, fit: EmResult[Pcfg]) -> dict[str, Any]:
    """Return one restart's row. Declared rules cost nothing, so its description length is half its BIC."""
    parameter_count = fit.model.count_parameters((fit.model.weights > 0) & ~is_fixed)
    return {
        "converged": fit.converged,
        "log_likelihood": fit.log_likelihood,
        "description_length": compute_criteria(fit.log_likelihood, parameter_count, data)["bic"] / 2,
    }


def _create_model(
    family: Family,
    fit: EmResult[Pcfg],
    is_free: np.ndarray,
    rule_cost: float,
    data: Dataset,
    search_metrics: dict[str, Any],
) -> PcfgModel:
    """Return the smoothed model of `fit`. The rules at `is_free` count as its parameters."""
    grammar = fit.model
    training_counts = TrainingCounts.from_dataset(data)
    parameter_count = grammar.count_parameters(is_free) + (1 if fit.uncovered else 0)
    metrics: dict[str, Any] = compute_criteria(fit.log_likelihood, parameter_count, data)
    metrics |= {
        "description_length": metrics["bic"] / 2 + rule_cost,
        "converged": fit.converged,
        "nonterminals": len(grammar.rules.names),
        "rules": len(grammar.weights),
        "uncovered": fit.uncovered,
        "escape": training_counts.estimate_escape(fit.counts.weights, fit.uncovered),
    }
    return PcfgModel(family, grammar, metrics | search_metrics, training_counts)
