"""The jobs of the search for an HMM. Each runs EM from a new start, and then simplifies the result."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from gramdsl.algorithms.search.problem import Job
from gramdsl.algorithms.search.restarts import RESTART_BATCH_SIZE
from gramdsl.algorithms.state_merging.selection import learn_automaton, list_settings
from gramdsl.api import RANDOM_ORIGIN, Dataset, EmResult, RestartGroup, SearchProblem, SearchState, Work
from gramdsl.formalisms.automata.counts import build_count_automaton
from gramdsl_std.families.hmm import edits
from gramdsl_std.families.hmm.hmm import Hmm, estimate_pass_cost
from gramdsl_std.families.hmm.selection import HmmTrial, TrialScorer
from gramdsl_std.families.hmm.simplification import EDIT_ITERATIONS, simplify_trial

type HmmJob = Job[EmResult[Hmm]]

BATCH_ITERATIONS = 15  # before the worse half of a batch of restarts is dropped
MAX_DENSE_STATES = 96
RANDOM_SIZES = 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, MAX_DENSE_STATES
MAX_AUTO_STATES, MAX_AUTO_EMISSIONS = 400, 1_000_000  # unless `states` asks for more
MAX_RESTART_SYMBOLS = 1_000_000  # on more, a new start is too slow to catch up with the previous stage


@dataclass(frozen=True)
class HmmProblem(SearchProblem[EmResult[Hmm]]):
    """This problem searches for the HMM of `data` that `scorer` ranks highest."""

    max_stalled_jobs = 40

    data: Dataset
    scorer: TrialScorer

    @property
    def _sizes(self) -> range | None:
        return self.scorer.settings.sizes

    @property
    def _max_states(self) -> int:
        return max(min(MAX_AUTO_STATES, MAX_AUTO_EMISSIONS // len(self.data.alphabet)), 2)

    @property
    @override
    def elite_size(self) -> int | None:
        return None if self._sizes else 1

    @override
    def is_allowed(self, trial: HmmTrial) -> bool:
        return not self._sizes or trial.size in self._sizes

    @override
    def list_initial_jobs(self, is_first_stage: bool) -> Sequence[HmmJob]:
        if is_first_stage or len(self.data.symbols) <= MAX_RESTART_SYMBOLS:
            return [self._start_from_bigram, self._start_from_automaton]
        return ()

    @override
    def list_restart_groups(self) -> Sequence[RestartGroup[EmResult[Hmm]]]:
        restart_count = self.scorer.settings.restart_count
        return [
            RestartGroup(
                size,
                restart_count,
                estimate_pass_cost(size, self.data),
                functools.partial(self._start_at_random, size),
            )
            for size in self._sizes or ()
        ]

    @override
    def generate_sweep_jobs(self, state: SearchState[EmResult[Hmm]]) -> Iterator[HmmJob]:
        """Derive each size from the one below it, so that the scores form a smooth curve."""
        for size in self._sizes or ():
            if smaller := state.archive.by_niche.get(size - 1):
                yield functools.partial(self._split_states, smaller, 0, False)

    @override
    def propose_jobs(
        self, state: SearchState[EmResult[Hmm]], generator: np.random.Generator
    ) -> Iterator[HmmJob | None]:
        sizes = [size for size in RANDOM_SIZES if size <= self._max_states and not state.restart_counts[size]]
        if self._sizes or not state.is_first_stage:
            sizes = []
        while True:
            # EM finds the best fit far more often with extra states, so this goes well past the best size.
            best_random = state.best_by_origin.get(RANDOM_ORIGIN)
            if sizes and sizes[0] <= 8 + 2 * (best_random.size if best_random else 0):
                size = sizes.pop(0)
                state.stalled_count = 0
                count = min(self._batch_size, max(RESTART_BATCH_SIZE * 16**2 // size**2, 1))
                yield functools.partial(self._start_at_random, size, count)
            if state.archive.by_niche and not state.is_stalled:
                yield self._choose_edit(state.archive.elite[0], generator)
            else:
                yield None

    @override
    def refine_model(self, model: EmResult[Hmm], origin: str, work: Work) -> Iterator[HmmTrial]:
        return self._fit_edit(origin, edits.cover_data(model, self.data, keep_size=bool(self._sizes)), work)

    @override
    def save_model(self, model: EmResult[Hmm]) -> Any:
        return {"states": model.model.state_count, "fit": model.save()}

    @override
    def load_model(self, saved: Any) -> EmResult[Hmm]:
        row_count = saved["states"] + 1
        transitions = np.broadcast_to(0.0, (row_count, row_count))  # only its shape is read
        emissions = np.broadcast_to(0.0, (row_count, len(self.data.alphabet)))
        return EmResult.load(Hmm(transitions, emissions, self.scorer.settings.has_stops), saved["fit"])

    @override
    def describe_trial(self, trial: HmmTrial) -> str:
        return f"{trial.size} states; log likelihood {trial.metrics['log_likelihood']:,.1f}"

    @property
    def _batch_size(self) -> int:
        return min(RESTART_BATCH_SIZE, self.scorer.settings.restart_count)

    def _choose_edit(self, trial: HmmTrial, generator: np.random.Generator) -> HmmJob:
        """Return a random job: an edit of `trial`, or a larger random start."""
        fractions = (0.1, 0.1, 0.3, 0.5, 1) if trial.size > 12 else (0.3, 0.5, 1)
        jobs: list[HmmJob] = [
            *(functools.partial(self._split_states, trial, fraction, False) for fraction in fractions),
            functools.partial(self._split_states, trial, 0.3, True),
            functools.partial(self._drop_states, trial),
            functools.partial(self._restore_entries, trial),
        ]
        larger_size = trial.size * 3 // 2 + 2
        if larger_size <= min(32, self._max_states):
            jobs.append(functools.partial(self._start_at_random, larger_size, self._batch_size))
        return jobs[generator.integers(len(jobs))]

    def _start_at_random(self, size: int, count: int, work: Work) -> Iterator[HmmTrial]:
        uniform_counts = edits.create_uniform_counts(size, self.data, self.scorer.settings.has_stops)
        return self._fit_restarts(
            RANDOM_ORIGIN,
            (edits.randomize_entries(uniform_counts, work.generator) for _ in range(count)),
            work,
        )

    def _start_from_bigram(self, work: Work) -> Iterator[HmmTrial]:
        if np.count_nonzero(np.bincount(self.data.symbols)) <= self._max_states:
            yield from self._fit_restarts(
                "bigram", [edits.count_bigrams(self.data, self.scorer.settings.has_stops)], work
            )

    def _start_from_automaton(self, work: Work) -> Iterator[HmmTrial]:
        """Fit the HMM of the automaton that Alergia learns, unless it has too many states."""
        with work.part(0.2, "alergia") as merge_work:
            counts = learn_automaton(self.data, list_settings(["evidence"]), merge_work).best.counts
        arcs = counts.transitions
        if len(np.unique(arcs.targets * len(self.data.alphabet) + arcs.symbols)) <= self._max_states:
            start = Hmm.from_automaton(build_count_automaton(counts, self.data.alphabet).normalize_weights())
            yield from self._fit_restarts(
                "alergia", [edits.adapt_stops(start, self.scorer.settings.has_stops)], work
            )

    def _split_states(
        self, trial: HmmTrial, fraction: float, by_emission: bool, work: Work
    ) -> Iterator[HmmTrial]:
        """Split about `fraction` of the states, and at least one, preferring those with many visits."""
        counts = edits.prune_unused(trial.model.counts)
        if by_emission and np.count_nonzero(counts.emissions) < min(
            self._max_states / 2, 4 * counts.state_count
        ):
            counts = edits.split_by_emission(counts)
        split_count = max(trial.size + 1 - counts.state_count, round(fraction * counts.state_count), 1)
        split_count = min(split_count, max(self._max_states, trial.size + 1) - counts.state_count)
        visit_counts = counts.emissions.sum(1)
        states = work.generator.choice(
            len(visit_counts),
            split_count,
            split_count > counts.state_count,
            visit_counts / visit_counts.sum(),
        )
        start = edits.fill_zeros(
            counts, include_emissions=counts.state_count + split_count <= MAX_DENSE_STATES / 4
        )
        return self._fit_edit("split", edits.split_states(start, states, work.generator), work)

    def _drop_states(self, trial: HmmTrial, work: Work) -> Iterator[HmmTrial]:
        """Drop rarely visited states. This removes a mixture of other states, which merges with none."""
        counts = edits.prune_unused(trial.model.counts)
        weights = np.append(0, 1 / counts.emissions[1:].sum(1))
        dropped = work.generator.choice(len(weights), 1 + counts.state_count // 16, p=weights / weights.sum())
        remaining = np.delete(np.arange(len(weights)), dropped)
        if len(remaining) > 1:
            yield from self._fit_edit(
                "drop",
                edits.extend_coverage(edits.fill_zeros(counts).select_states(remaining), self.data),
                work,
            )

    def _restore_entries(self, trial: HmmTrial, work: Work) -> Iterator[HmmTrial]:
        """Refit `trial` with its zero entries made positive."""
        counts = edits.prune_unused(trial.model.counts)
        return self._fit_edit(
            "loosen", edits.fill_zeros(counts, 0.05, counts.state_count <= MAX_DENSE_STATES), work
        )

    def _fit_restarts(self, origin: str, starts: Iterable[Hmm], work: Work) -> Iterator[HmmTrial]:
        """Yield a trial for each of `starts`, and then the simplifications of the best."""
        for fit in self.scorer.estimator.run_successive_halving(work, starts, BATCH_ITERATIONS):
            trial = self.scorer.create_trial(origin, fit, is_restart=True)
            yield trial
        yield from simplify_trial(self.scorer, trial, work)

    def _fit_edit(self, origin: str, start: Hmm, work: Work) -> Iterator[HmmTrial]:
        """Yield the trial that EM reaches from `start`, and then its simplifications."""
        trial = self.scorer.create_trial(origin, self.scorer.estimator.run_em(work, start, EDIT_ITERATIONS))
        yield trial
        yield from simplify_trial(self.scorer, trial, work)
