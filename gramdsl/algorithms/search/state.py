"""The progress of a structure search on one data set."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from gramdsl.algorithms.search.trials import RANDOM_ORIGIN, Trial, TrialArchive

MIN_GAIN = 1.0  # nats; a job that improves the best score by less has stalled
MIN_PLATEAU_JOBS = 4
# These two are fractions of the score. Searches from different seeds can differ by 2%.
MAX_PLATEAU_GAIN = 0.03
MAX_SUBSTITUTE_LOSS = 0.01


@dataclass(frozen=True)
class JobResult[M]:
    """This records the trials of one job, and how the job ended."""

    trials: list[Trial[M]]
    uncut_count: int  # of the first trials, which were made before the deadline or an interrupt
    is_finished: bool  # the job ended within its budget
    is_cut: bool


@dataclass
class SearchState[M]:
    """This is the progress of one stage, which a `SearchProblem` reads in order to propose jobs."""

    archive: TrialArchive[M]
    max_stalled_jobs: float
    is_first_stage: bool
    history: list[dict[str, Any]] = field(default_factory=list)  # the metrics of each restart
    restart_counts: Counter[int] = field(default_factory=Counter)  # random restarts, by size
    has_truncated_restarts: bool = False  # by a job's step limit
    best_by_origin: dict[str, Trial[M]] = field(default_factory=dict)  # by the origin of its job
    best_scores: list[float] = field(default_factory=list)  # after each finished job
    stalled_count: int = 0  # finished jobs since the last gain
    started_count: int = 0
    recorded_count: int = 0
    is_seeded: bool = False  # whether the first job, which may continue the previous stage, gave a trial

    @property
    def best_score(self) -> float:
        """The score of the best trial, or minus infinity if there is none."""
        return self.archive.elite[0].score if self.archive.by_niche else -math.inf

    @property
    def is_stalled(self) -> bool:
        """Whether enough consecutive jobs have gained at most `MIN_GAIN` for the search to end."""
        return self.stalled_count >= self.max_stalled_jobs

    @property
    def has_running_jobs(self) -> bool:
        """Whether a started job has yet to return its result."""
        return self.started_count > self.recorded_count

    def compute_relative_gains(self) -> list[float]:
        """Return what each finished job after the first added to the best score, as a fraction of it."""
        pairs = itertools.pairwise(self.best_scores)
        return [(score - previous_score) / max(abs(score), MIN_GAIN) for previous_score, score in pairs]

    def record_result(self, result: JobResult[M]) -> None:
        """Add the trials of `result` to the archive and the history, and update the stall count."""
        previous_score = self.best_score
        trials = result.trials
        self.archive.add_trials(trials)
        self.archive.release_models()
        self.is_seeded |= not self.recorded_count and bool(trials)
        self.recorded_count += 1

        self.history += ({"start": trial.origin} | trial.metrics for trial in trials if trial.is_restart)
        for trial in trials[: result.uncut_count]:
            if trial.is_restart and trial.origin == RANDOM_ORIGIN:
                self.restart_counts[trial.size] += 1
                self.has_truncated_restarts |= not (result.is_finished or result.is_cut)
        if trials:
            origin = trials[0].origin
            best = max(trials, key=lambda trial: trial.score)
            if origin not in self.best_by_origin or best.score > self.best_by_origin[origin].score:
                self.best_by_origin[origin] = best.drop_model()

        best_score = self.best_score
        if best_score > previous_score + MIN_GAIN:
            self.stalled_count = 0
        elif result.is_finished:
            self.stalled_count += 1
        if result.is_finished:
            self.best_scores.append(best_score)


def has_plateaued(relative_gains: list[float]) -> bool:
    """Return whether the last third of a search's jobs barely improved its best score."""
    job_count = len(relative_gains) + 1
    window = max(MIN_PLATEAU_JOBS, job_count // 3)
    return job_count >= 2 * window and sum(relative_gains[-window:]) <= MAX_PLATEAU_GAIN


def is_near_score(score: float, best_score: float) -> bool:
    """Return whether `score` is close enough to `best_score` for its model to be a substitute."""
    return best_score - score <= MAX_SUBSTITUTE_LOSS * abs(best_score)
