"""The structure search. It explores large data on a sample, and refines the best fits on larger ones."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from gramdsl.algorithms.estimation.subsampling import draw_subsample
from gramdsl.algorithms.search.problem import Job, SearchProblem
from gramdsl.algorithms.search.stage import SearchStage
from gramdsl.algorithms.search.state import has_plateaued
from gramdsl.algorithms.search.trials import Trial
from gramdsl.data.dataset import Dataset
from gramdsl.execution.work import Work

SAMPLE_GROWTH = 3.5  # from one sample to the next, roughly
LARGE_SYMBOL_COUNT = 1_000_000  # a larger stage is entered only after the previous one has stalled
WARM_START_ORIGIN = "warm start"


@dataclass
class StructureSearch[M]:
    """This driver searches for the structure of a model of type `M` that best fits `data`.

    `create_problem` returns the family's `SearchProblem` for `data` or for a subsample of it. Large data is
    searched in stages: the first has about `min_sample_symbols` symbols, and each later one refines the best
    trials of the previous one on more data. `warm_starts` are refined first. `stall_fraction` scales
    the problem's `max_stalled_jobs`, to end the search sooner if another family explains the data.

    Call `run_stages`, and then read the trials, best first, from `last_stage.state.archive.ranked`. They were
    fitted to `last_stage.problem.data`, which is a subsample if the budget ended early.
    """

    create_problem: Callable[[Dataset], SearchProblem[M]]
    data: Dataset
    min_sample_symbols: int | None = None  # None searches all the data from the start
    warm_starts: Sequence[M] = ()
    stall_fraction: float = 1
    stages: list[SearchStage[M]] = field(default_factory=list)
    _refined_trials: set[Trial[M]] = field(default_factory=set)

    @property
    def last_stage(self) -> SearchStage[M]:
        """The last stage that has refined a result of its predecessor, or else the first stage."""
        for stage in reversed(self.stages[1:]):
            if stage.state.is_seeded and stage.state.archive.ranked:
                return stage
        return self.stages[0]

    @property
    def is_complete(self) -> bool:
        """Whether the search ran to its end."""
        first = self.stages[0]
        if first.problem.list_restart_groups() and first.state.has_truncated_restarts:
            return False
        return self._has_ended and bool(self.last_stage.state.best_scores)

    @property
    def is_usable(self) -> bool:
        """Whether the search had at least stopped making large gains."""
        gains_by_stage = [stage.state.compute_relative_gains() for stage in self.stages]
        all_gains = list(itertools.chain.from_iterable(gains_by_stage))
        return self.is_complete or any(map(has_plateaued, [*gains_by_stage, all_gains]))

    @property
    def _has_ended(self) -> bool:
        last = self.last_stage
        return last.problem.data is self.data and last.state.is_stalled and not self.stages[0].lacks_restarts

    def run_stages(self, work: Work) -> None:
        """Run the stages in order, and repeat them until the search ends or `work` is exhausted.

        Finished jobs are checkpointed in `work`, so a resumed search continues after them.
        """
        sample_sizes = self._list_sample_sizes()
        for round_index in itertools.count():
            finished_count = self._count_finished_jobs()
            self._run_round(round_index, sample_sizes, work)
            if work.has_state(_format_round_name(round_index + 1)):
                continue
            if self._has_ended or not sample_sizes or work.is_over:
                return
            if self._count_finished_jobs() == finished_count:
                return

    def _run_round(self, round_index: int, sample_sizes: list[int], work: Work) -> None:
        """Run each stage once, with a fraction of the remaining budget of `work`."""
        # On resuming, a round or stage that a later one has superseded is restored, but gets no budget.
        is_superseded = work.has_state(_format_round_name(round_index + 1))
        stage_count = len(sample_sizes) + 1
        with work.part(0 if is_superseded else 1, _format_round_name(round_index)) as round_work:
            for index in range(stage_count):
                if index and not round_work.has_state(_format_stage_name(index)):
                    if round_work.is_over and not _has_later_stage(round_work, index, stage_count):
                        return
                    if index == len(self.stages) and not self._may_enter_stage(index, sample_sizes):
                        return
                first_jobs = self._enter_stage(index, sample_sizes, work)
                stage = self.stages[index]
                if not (first_jobs or stage.lacks_restarts or stage is self.stages[-1]):
                    continue
                if _has_later_stage(round_work, index, stage_count):
                    budget_fraction = 0.0
                elif index == stage_count - 1:
                    budget_fraction = 1.0
                else:
                    budget_fraction = 0.8 if round_index else max(0.25, 0.8 / (stage_count - index))
                with round_work.part(budget_fraction, _format_stage_name(index)) as stage_work:
                    stage.run_jobs(first_jobs, stage_work)

    def _may_enter_stage(self, index: int, sample_sizes: list[int]) -> bool:
        """Return whether the stage before `index` has progressed enough for stage `index` to start."""
        previous = self.stages[index - 1].state
        symbol_count = [*sample_sizes, len(self.data.symbols)][index]
        return bool(previous.archive.ranked) and (symbol_count <= LARGE_SYMBOL_COUNT or previous.is_stalled)

    def _enter_stage(self, index: int, sample_sizes: list[int], work: Work) -> list[Job[M]]:
        """Create the stage if it is new, and return jobs for the models that it has yet to refine."""
        is_new = index == len(self.stages)
        if is_new:
            data = self.data
            if index < len(sample_sizes):
                generator = np.random.default_rng(work.derive_seed("sample", index))
                data = draw_subsample(data, sample_sizes[index], generator)
            self.stages.append(SearchStage(self.create_problem(data), not index, self.stall_fraction))
        refine_model = self.stages[index].problem.refine_model
        if not index:
            warm_starts = self.warm_starts if is_new else ()
            return [functools.partial(refine_model, model, WARM_START_ORIGIN) for model in warm_starts]
        elite = self.stages[index - 1].state.archive.elite
        trials = [trial for trial in elite if trial not in self._refined_trials]
        self._refined_trials.update(trials)
        return [functools.partial(refine_model, trial.model, trial.origin) for trial in trials]

    def _list_sample_sizes(self) -> list[int]:
        """Return the symbol count of each stage that uses a subsample, in geometric progression."""
        min_size = self.min_sample_symbols
        if min_size is None or len(self.data.symbols) < 2 * min_size:
            return []
        count = math.ceil(math.log(self.data.tokens / min_size, SAMPLE_GROWTH) - 0.3)
        return [int(size) for size in np.geomspace(min_size, self.data.tokens, max(count, 1) + 1)[:-1]]

    def _count_finished_jobs(self) -> int:
        return sum(len(stage.state.best_scores) for stage in self.stages)


def _format_round_name(index: int) -> str:
    return f"round {index}"


def _format_stage_name(index: int) -> str:
    return f"stage {index}"


def _has_later_stage(round_work: Work, index: int, stage_count: int) -> bool:
    return any(round_work.has_state(_format_stage_name(later)) for later in range(index + 1, stage_count))
