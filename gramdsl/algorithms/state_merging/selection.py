"""Running Alergia with several settings within a budget, and selecting the best result by BIC."""

import contextlib
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gramdsl.algorithms.cancellation import CancelledError, cancel_when, raise_if_cancelled
from gramdsl.algorithms.estimation.criteria import compute_criteria
from gramdsl.algorithms.estimation.subsampling import draw_subsample
from gramdsl.algorithms.state_merging.alergia import StateMerger
from gramdsl.algorithms.state_merging.prefix_tree import PrefixTreeBuilder, build_prefix_tree
from gramdsl.algorithms.state_merging.transitions import (
    TransitionCounter,
    TransitionCounts,
    Transitions,
    count_transitions,
)
from gramdsl.data.dataset import Dataset
from gramdsl.execution.work import Work
from gramdsl.native.kernels import compile_kernel

type MergeMethod = Literal["classic", "evidence"]

DEFAULT_ALPHAS: dict[MergeMethod, tuple[float, ...]] = {
    "evidence": (1e-6, 1e-3, 1e-10, 0.05, 0.5, 1e-20),
    "classic": (0.01, 0.2, 1e-4, 1.0),
}
MAX_STATES = 5000
# A loose test keeps ever more states, at a cost that is their square, so later runs are limited.
STATE_LIMIT_FACTOR = 10
MIN_STATE_LIMIT = 300
MIN_SAMPLE_SYMBOLS = 20_000
SAMPLE_GROWTH = 12
DECISIONS_PER_CALL = 64
COPY_CHUNK_NODES = 2**20


@dataclass(frozen=True)
class MergeSettings:
    """These are the parameters of one run of Alergia."""

    method: MergeMethod
    alpha: float


@dataclass(frozen=True, eq=False)
class MergeRun:
    """This is the automaton from one run of Alergia, and how the run ended."""

    settings: MergeSettings
    transitions: Transitions
    is_converged: bool  # every node was decided
    is_cut: bool  # by the budget, rather than by the limit on states


@dataclass(frozen=True, eq=False)
class MergeResult:
    """This is a run with its counts and information criteria on the data."""

    run: MergeRun
    counts: TransitionCounts
    criteria: dict[str, float]


@dataclass(frozen=True)
class MergeSelection:
    """This holds the results of all runs, of which `best` has the lowest BIC."""

    results: list[MergeResult]
    is_complete: bool  # every setting was run on all the data

    @property
    def best(self) -> MergeResult:
        return _select_best(self.results)


def compile_kernels() -> None:
    """Compile the kernels of `learn_automaton`, so that a timed fit does not."""
    compile_kernel(PrefixTreeBuilder.sort_sequences)
    compile_kernel(PrefixTreeBuilder.add_sequences)
    compile_kernel(StateMerger.decide_nodes)
    compile_kernel(TransitionCounter.count_sequences)


def list_settings(methods: Sequence[MergeMethod], alpha: float | None = None) -> list[MergeSettings]:
    """Return each of `methods` with `alpha`, or else with each of its default levels."""
    return [
        MergeSettings(method, level)
        for method in methods
        for level in ([alpha] if alpha else DEFAULT_ALPHAS[method])
    ]


def learn_automaton(data: Dataset, settings: Sequence[MergeSettings], work: Work) -> MergeSelection:
    """Run Alergia with each of `settings`. Every result covers `data`, however small the budget.

    Under a deadline, large data is first learned from samples, whose result is used if time runs out.
    """
    sample_sizes = list[int]()
    size = len(data.symbols) // SAMPLE_GROWTH
    while size >= MIN_SAMPLE_SYMBOLS and work.deadline < math.inf:
        sample_sizes.insert(0, size)
        size //= SAMPLE_GROWTH

    fallback = None
    for size in sample_sizes:
        name = f"sample of {size}"
        if fallback and work.is_over:
            break
        subset = draw_subsample(data, size, np.random.default_rng(work.derive_seed(name)))
        results = _run_settings(subset, settings, work, name)
        if not fallback or not _select_best(results).run.is_cut:
            fallback = _select_best(results).run

    results = [] if fallback and work.is_over else _run_settings(data, settings, work, "runs", bool(fallback))
    is_complete = sum(not result.run.is_cut for result in results) == len(settings)
    if fallback and not is_complete:
        results.append(_evaluate_run(fallback, data))
    return MergeSelection(results, is_complete)


def _run_settings(
    data: Dataset, settings: Sequence[MergeSettings], work: Work, name: str, allow_empty: bool = False
) -> list[MergeResult]:
    """Return the results of the finished runs, or else one truncated run unless `allow_empty`."""
    results = list[MergeResult]()
    cut_runs = list[MergeRun]()

    def get_state_limit() -> int:
        if not results:
            return MAX_STATES
        limit = STATE_LIMIT_FACTOR * _select_best(results).run.transitions.state_count
        return min(max(limit, MIN_STATE_LIMIT), MAX_STATES)

    with contextlib.suppress(CancelledError), cancel_when(lambda: work.is_cancelled):
        tree = build_prefix_tree(data)
        jobs = (
            functools.partial(_merge_states, tree, run_settings, get_state_limit())
            for run_settings in settings
        )
        for run in work.jobs(jobs, name=name):
            if run.is_cut:
                cut_runs.append(run)
            else:
                results.append(_evaluate_run(run, data))
    if results or allow_empty:
        return results
    return [_evaluate_run(cut_runs[0] if cut_runs else _create_empty_run(settings[0]), data)]


def _merge_states(tree: np.ndarray, settings: MergeSettings, max_states: int, work: Work) -> MergeRun:
    """Run Alergia on a copy of `tree`, until it ends, reaches `max_states` or exhausts `work`."""
    checkpoint = work.note(f"{settings.method} {settings.alpha} on {len(tree)} nodes", "partners")
    nodes = np.empty_like(tree)
    is_finished = False
    merger = StateMerger(nodes, settings.alpha, settings.method == "evidence", max_states)
    if checkpoint.value is not None:
        merger.restore_partners(checkpoint.value)
    with contextlib.suppress(CancelledError), cancel_when(lambda: work.is_cancelled):
        for start in range(0, len(tree), COPY_CHUNK_NODES):
            if start:
                raise_if_cancelled()
            # Bytes are copied several times faster than records.
            chunk = slice(start, start + COPY_CHUNK_NODES)
            nodes[chunk].view(np.uint8)[:] = tree[chunk].view(np.uint8)
        merger.decide_nodes(merger.restored_count)
        while not is_finished and not work.is_over:
            is_finished = merger.decide_nodes(DECISIONS_PER_CALL) < DECISIONS_PER_CALL
            if checkpoint.is_due():
                checkpoint.value = merger.get_partners()
    checkpoint.value = merger.get_partners()
    is_converged = is_finished and not merger.blue_count
    return MergeRun(settings, merger.get_transitions(), is_converged, is_cut=not is_finished)


def _create_empty_run(settings: MergeSettings) -> MergeRun:
    no_arcs = np.zeros(0, np.int64)
    return MergeRun(settings, Transitions(1, no_arcs, no_arcs, no_arcs), is_converged=False, is_cut=True)


def _evaluate_run(run: MergeRun, data: Dataset) -> MergeResult:
    counts = count_transitions(run.transitions, data)
    return MergeResult(
        run, counts, compute_criteria(counts.compute_log_likelihood(), counts.parameter_count, data)
    )


def _select_best(results: Sequence[MergeResult]) -> MergeResult:
    return min(results, key=lambda result: result.criteria["bic"])
