"""Running the jobs of a structure search on one data set."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gramdsl.algorithms.cancellation import CancelledError, cancel_when
from gramdsl.algorithms.search.problem import Job, SearchProblem
from gramdsl.algorithms.search.restarts import list_restart_jobs
from gramdsl.algorithms.search.state import JobResult, SearchState
from gramdsl.algorithms.search.trials import Trial, TrialArchive
from gramdsl.execution.work import Work

type SavedResult = dict[str, Any]


class SearchStage[M]:
    """A stage holds a `problem` and the `state` of its search. Calling `run_jobs` again continues it."""

    def __init__(self, problem: SearchProblem[M], is_first: bool, stall_fraction: float) -> None:
        self.problem = problem
        self.state = SearchState(
            _create_archive(problem), stall_fraction * problem.max_stalled_jobs, is_first
        )
        self._has_run = False
        initial_trials = problem.create_initial_trials()
        self.state.archive.add_trials(initial_trials)
        self.state.history += ({"start": trial.origin} | trial.metrics for trial in initial_trials)

    @property
    def lacks_restarts(self) -> bool:
        """Whether any requested restart has yet to run."""
        return bool(list_restart_jobs(self.problem, self.state))

    def run_jobs(self, first_jobs: Sequence[Job[M]], work: Work) -> None:
        """Run `first_jobs`, and then the problem's own until it stalls or the budget of `work` ends."""
        problem = self.problem
        state = self.state
        results = work.jobs(
            self._wrap_jobs(self._generate_jobs(first_jobs, work.generator)),
            functools.partial(_save_result, problem),
            functools.partial(_load_result, problem),
            functools.partial(_compact_results, problem),
            name="jobs",
        )
        for result in results:
            state.record_result(result)
            work.show_status(self._describe_progress)
        state.started_count = state.recorded_count
        self._has_run = True

    def _describe_progress(self) -> str:
        archive = self.state.archive
        return self.problem.describe_trial(archive.elite[0]) if archive.by_niche else "starting"

    def _generate_jobs(
        self, first_jobs: Sequence[Job[M]], generator: np.random.Generator
    ) -> Iterator[Job[M] | None]:
        """Yield `first_jobs` and then the problem's jobs, with None to wait for a running job."""
        problem = self.problem
        state = self.state
        yield from first_jobs
        if not self._has_run:
            yield from problem.list_initial_jobs(state.is_first_stage)
        yield from list_restart_jobs(problem, state)
        yield from problem.generate_sweep_jobs(state)
        if not self._has_run:
            state.stalled_count = 0
        # A running job may yet end the stall, so only an idle search is over.
        for job in problem.propose_jobs(state, generator):
            if job is None and not state.has_running_jobs:
                break
            yield job
        # A job that ran out of steps leaves some of its restarts.
        while restart_jobs := list_restart_jobs(problem, state):
            yield from restart_jobs
            while state.has_running_jobs:
                yield None
        yield from problem.generate_sweep_jobs(state)

    def _wrap_jobs(self, jobs: Iterator[Job[M] | None]) -> Iterator[functools.partial[JobResult[M]] | None]:
        """Yield each of `jobs` as a callable that returns a `JobResult`, and count it as started."""
        for job in jobs:
            if job is None:
                yield None
            else:
                self.state.started_count += 1
                yield functools.partial(_run_job, self.problem, job)


def _create_archive[M](problem: SearchProblem[M]) -> TrialArchive[M]:
    return TrialArchive(problem.elite_size, problem.is_allowed)


def _run_job[M](problem: SearchProblem[M], job: Job[M], work: Work) -> JobResult[M]:
    """Run `job` until it ends or `work` is cancelled, and return the trials that it yielded."""
    trials = list[Trial[M]]()
    uncut_count = 0
    with contextlib.suppress(CancelledError), cancel_when(lambda: work.is_cancelled):
        for trial in job(work):
            trials.append(trial)
            if not work.is_cancelled:
                uncut_count += 1
    is_cut = work.is_cancelled
    return JobResult(_release_models(problem, trials), uncut_count, not work.is_exhausted, is_cut)


def _release_models[M](problem: SearchProblem[M], trials: list[Trial[M]]) -> list[Trial[M]]:
    """Drop the models that no search could retain, since they are beaten within `trials`."""
    archive = _create_archive(problem)
    archive.add_trials(trials)
    retained = set(archive.list_retained())
    return [trial if trial in retained else trial.drop_model() for trial in trials]


def _save_result[M](problem: SearchProblem[M], result: JobResult[M]) -> SavedResult:
    trials = []
    for trial in result.trials:
        saved_model = None if trial.retained_model is None else problem.save_model(trial.model)
        trials.append(vars(trial) | {"retained_model": saved_model})
    return vars(result) | {"trials": trials}


def _load_result[M](problem: SearchProblem[M], saved: SavedResult) -> JobResult[M]:
    trials = [Trial(**fields) for fields in saved["trials"]]
    for index, trial in enumerate(trials):
        if trial.retained_model is not None:
            trials[index] = replace(trial, retained_model=problem.load_model(trial.model))
    return replace(JobResult(**saved), trials=trials)


def _compact_results(problem: SearchProblem[Any], results: list[SavedResult]) -> list[SavedResult]:
    """Drop the saved models that are not retained. Ranking does not read them, so they are not loaded."""
    trials = [Trial(**fields) for result in results for fields in result["trials"]]
    released = iter(_release_models(problem, trials))
    return [result | {"trials": [vars(next(released)) for _ in result["trials"]]} for result in results]
