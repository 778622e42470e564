"""The interface that a family implements for the structure search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gramdsl.algorithms.search.state import SearchState
from gramdsl.algorithms.search.trials import Trial
from gramdsl.data.dataset import Dataset
from gramdsl.execution.work import Work

# A job yields each trial as soon as it has it, so that a cancellation loses only the one in progress.
type Job[M] = Callable[[Work], Iterable[Trial[M]]]


@dataclass(frozen=True)
class RestartGroup[M]:
    """A group is the random restarts of one size, all of which must run for the search to be complete.

    `run_batch` yields one trial per restart, with the origin `RANDOM_ORIGIN` and `is_restart` set.
    """

    size: int  # the `Trial.size` of each restart
    count: int
    pass_cost: float  # of one iteration of EM, in vectorised operations
    run_batch: Callable[[int, Work], Iterable[Trial[M]]]  # `run_batch(count, work)` runs `count` restarts


class SearchProblem[M](ABC):
    """A problem defines a family's jobs on one data set, where `M` is its fitted model.

    A job is a callable that takes a `Work` and yields trials. A stage runs the initial jobs, the restarts,
    the sweep jobs, the proposed jobs, and then the sweep jobs again.

    A problem must be immutable and picklable, since jobs may run on a cluster. The methods that return jobs
    must not read a trial's model, which a restored checkpoint may have dropped: only the job itself may.
    """

    max_stalled_jobs: ClassVar[int] = 0  # consecutive jobs without a gain that end the search
    data: Dataset

    @property
    def elite_size(self) -> int | None:
        """The number of best trials that jobs build on and that the next stage refines; None for all."""
        return 1

    def is_allowed(self, trial: Trial[M]) -> bool:
        """Return whether `trial` may be the result."""
        return True

    def create_initial_trials(self) -> list[Trial[M]]:
        """Return the trials that need no budget."""
        return []

    def list_initial_jobs(self, is_first_stage: bool) -> Sequence[Job[M]]:
        """Return the jobs that quickly give a first model. `is_first_stage` is false on later stages."""
        return ()

    def list_restart_groups(self) -> Sequence[RestartGroup[M]]:
        """Return the random restarts that the user asked for. They are made in the first stage."""
        return ()

    def generate_sweep_jobs(self, state: SearchState[M]) -> Iterable[Job[M]]:
        """Yield the jobs that run after the restarts and again at the end, given the trials in `state`."""
        return ()

    def propose_jobs(self, state: SearchState[M], generator: np.random.Generator) -> Iterator[Job[M] | None]:
        """Yield edits and new starts indefinitely, drawing any random choices from `generator`.

        Yield None when there is no job to propose, or while `state.is_stalled`. The stage ends at a None if
        no job is running.
        """
        while True:
            yield None

    @abstractmethod
    def refine_model(self, model: M, origin: str, work: Work) -> Iterable[Trial[M]]:
        """Fit `model` to this problem's data within `work`, and return trials that have this `origin`.

        `model` is a warm start, or comes from the previous stage.
        """

    @abstractmethod
    def save_model(self, model: M) -> Any:
        """Return `model` as JSON values and arrays, for a checkpoint."""

    @abstractmethod
    def load_model(self, saved: Any) -> M:
        """Return the model for which `save_model` returned `saved`."""

    @abstractmethod
    def describe_trial(self, trial: Trial[M]) -> str:
        """Return the progress line for a search whose best is `trial`."""
