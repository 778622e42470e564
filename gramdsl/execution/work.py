"""Running one fit on threads or a cluster, within a budget.

Tasks and jobs are pure. A task maps (state, generator, step count) to a new state, and a job maps a seed
and a step limit to a result. Neither depends on where it runs or how its steps are sliced, so threads,
workers and interruptions change only the speed.

A resumed fit is called again from the start, and each step finds its checkpoint state by name. A step
without a name is identified by its call order.
"""

import contextlib
import functools
import itertools
import math
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from gramdsl.execution.checkpoint_state import CheckpointState
from gramdsl.execution.jobs import JobQueue
from gramdsl.execution.tasks import Advance, SharedFunction, State, Task, advance_task, compute_slice_steps

__all__ = ["Advance", "RemoteExecutor", "State", "StatusDisplay", "Task", "Work"]

# The time that a task runs on a worker before it reports.
MIN_TURN_SECONDS = 1.0
MAX_TURN_SECONDS = 4.0
TURNS_PER_SECOND = 25  # over a whole cluster, so that its scheduler keeps up

StatusDisplay = Callable[
    [Callable[[], str]], None
]  # it calls its argument for a status line when a display is due


class RemoteExecutor(Protocol):
    """A cluster on which jobs can run."""

    def run_job[T](self, job: Callable[[Work], T], work: Work, returns_state: bool) -> T:
        """Run `job` on a worker with the budget of `work`, and return its result. See `dispatch_job`."""


@dataclass
class BudgetUsage:
    """Whether a fit's requests for more steps were granted or denied. Its parts and jobs share one."""

    was_granted: bool = False
    was_denied: bool = False

    def record_request(self, is_granted: bool) -> bool:
        """Record one request, and return `is_granted`."""
        if is_granted:
            self.was_granted = True
        else:
            self.was_denied = True
        return is_granted


@dataclass
class Work:
    """The budget, random numbers and checkpoint state of one fit.

    A fitting function that spends its budget through `slices`, `part`, `jobs` and `run` gives one result for
    a seed and a step limit, on any number of threads.

    - `seed`: the seed of `generator`, and of every part, job and task.
    - `threads`: the number of threads that the fit may use.
    - `steps`: the step limit, or None. The steps of a family's tasks should total this many.
    - `deadline`: the time, on `time.monotonic`, at which the fit must stop. It may be infinite.
    - `interrupted`: an event that Ctrl-C and SIGTERM set.
    - `show_status`: takes a function that returns a status line, and calls it if a display is due.
    - `earlier`: the models that this run has already fitted to the same data.
    - `warm_starts`: models of the same family, from which the search may start.
    - `used_steps`: the steps taken by `slices` and `add_steps`, including those of parts and jobs.
    - `state`: the root of the fit's checkpoint state. Use it through `note`.
    - `cluster`: the executor for remote jobs, or None.
    - `has_exhausted_part`: whether some part used all of its time or steps.
    - `usage`: whether requests for steps were granted or denied, from which a status is inferred.
    """

    seed: int
    threads: int
    steps: int | None = None
    deadline: float = math.inf
    interrupted: threading.Event = field(default_factory=threading.Event)
    show_status: StatusDisplay = lambda get_status: None
    earlier: Sequence[Any] = ()
    warm_starts: Sequence[Any] = ()
    used_steps: int = 0
    state: CheckpointState = field(default_factory=CheckpointState)
    cluster: RemoteExecutor | None = None
    has_exhausted_part: bool = False
    usage: BudgetUsage = field(default_factory=BudgetUsage)
    _unnamed_count: int = 0

    @property
    def concurrency(self) -> int:
        """The number of tasks or jobs in flight: one per thread, or on a cluster two, to hide latency."""
        return 2 * self.threads if self.cluster else self.threads

    @property
    def remaining_seconds(self) -> float:
        """The seconds until `deadline`: zero once it has passed, and infinite without a time limit."""
        return max(self.deadline - time.monotonic(), 0)

    @property
    def is_cancelled(self) -> bool:
        """Whether the deadline has passed or an interrupt has arrived.

        Unlike the step limit, neither is reproducible. Poll this inside a long step.
        """
        return self.interrupted.is_set() or time.monotonic() >= self.deadline

    @property
    def is_exhausted(self) -> bool:
        """Whether the fit `is_cancelled` or has used all its steps. Reading it has no side effect."""
        return self.is_cancelled or self._is_out_of_steps

    @property
    def is_over(self) -> bool:
        """Whether the fit should stop, because its time or steps are used up or it was interrupted.

        Reading it counts as a request for more steps. After a resume it stays false, despite the deadline,
        while unnamed notes, parts or jobs have stored state that has not been restored.
        """
        is_over = self._is_out_of_steps or (self.is_cancelled and not self._has_unvisited_unnamed_state)
        return not self.usage.record_request(not is_over)

    @property
    def _is_out_of_steps(self) -> bool:
        return self.steps is not None and self.used_steps >= self.steps

    @property
    def _has_unvisited_unnamed_state(self) -> bool:
        return any(
            key.isdigit() and int(key) >= self._unnamed_count and not state.is_empty
            for key, state in self.state.children.items()
        )

    @functools.cached_property
    def generator(self) -> np.random.Generator:
        """The random number generator of this fit, part or job, seeded with `seed`."""
        return np.random.default_rng(self.seed)

    def note(self, about: str, name: str | None = None) -> CheckpointState:
        """Return the checkpoint state called `name`, or without a name the next one in call order.

        Assign JSON values and NumPy arrays to its `value`. After a resume it has that `value` again, unless
        `about`, a fingerprint of the step's inputs, has changed. A state that is created after the deadline
        or an interrupt is not checkpointed.
        """
        if name is None:
            name = str(self._unnamed_count)
            self._unnamed_count += 1
        if self.has_state(name) and self.state.children[name].about == about:
            return self.state.children[name]
        state = CheckpointState(about)
        if not self.is_cancelled:
            self.state.children[name] = state
        return state

    def has_state(self, name: str) -> bool:
        """Return whether the note, part or jobs called `name` have stored any progress."""
        return name in self.state.children and not self.state.children[name].is_empty

    def add_steps(self, count: int) -> None:
        """Charge `count` steps that were taken outside `slices`, such as those of a restored state."""
        self.used_steps += count

    def slices(self, advance: Callable[[int], int], steps: int) -> None:
        """Take up to `steps` steps on this thread, a few at a time, until the budget ends.

        `advance(count)` takes `count` steps and returns how many it took. It returns fewer to signal that it
        has finished. The counts depend on the clock, so the result must depend only on their total.
        """
        slice_steps = 1
        requested_end = self.used_steps + steps
        end = requested_end if self.steps is None else min(requested_end, self.steps)
        while self.used_steps < requested_end and self.usage.record_request(not self.is_exhausted):
            requested = int(min(slice_steps, end - self.used_steps))
            start_time = time.monotonic()
            completed = advance(requested)
            self.used_steps += completed
            if completed < requested:
                return
            slice_steps = compute_slice_steps(requested, start_time)

    @contextlib.contextmanager
    def part(
        self,
        share: float,
        name: str | None = None,
        *,
        steps: int | None = None,
        counts_steps: bool = True,
        earlier: Sequence[Any] | None = None,
    ) -> Iterator[Work]:
        """Return a context that yields a `Work` with the fraction `share` of the remaining time and steps.

        What the part does not use remains available afterwards. `name` identifies its checkpoint state and
        its seed, which otherwise depend on the call order. `steps` overrides its step limit. Unless
        `counts_steps`, its steps are not charged to this `Work`. `earlier` replaces the earlier models and
        drops the warm starts, for a part that fits other data.
        """
        state = self.note("part", name)
        if state.reserved_seconds is None and self.deadline < math.inf:
            state.reserved_seconds = self.remaining_seconds * (1 - share)
        if steps is None and self.steps is not None and share > 0:
            steps = math.ceil(max(self.steps - self.used_steps, 0) * share)
        deadline = self.deadline - (state.reserved_seconds or 0) if share > 0 else -math.inf
        part = self.create_child(self.derive_seed(name), steps, deadline, state)
        if earlier is not None:
            part.earlier = earlier
            part.warm_starts = ()
        yield part
        if counts_steps:
            self.used_steps += part.used_steps
        self.has_exhausted_part |= part.has_exhausted_part or part.is_exhausted

    def jobs[T](
        self,
        jobs: Iterable[Callable[[Work], T] | None],
        save: Callable[[T], Any] | None = None,
        load: Callable[[Any], T] | None = None,
        compact: Callable[[list[Any]], list[Any]] | None = None,
        *,
        name: str | None = None,
    ) -> Iterator[T]:
        """Run `jobs` concurrently and yield their results in order, until they or the budget run out.

        Each job is called with a `Work` of its own. `jobs` is consumed lazily, so a later job can depend on
        the results yielded so far. None in place of a job waits for the next result, or ends the iteration if
        no job is running.

        Given `save` and `load`, which convert a result to and from JSON values and arrays, finished jobs are
        not run again after a resume. The jobs may then run on a cluster, and their `earlier` is empty.
        `compact` maps a list of saved results to one of the same length, without what no later job can need.
        `name` identifies the checkpoint state and the seeds, which otherwise depend on the call order.
        """
        return JobQueue(self, name, save, load, compact).run(jobs)

    def derive_seed(self, name: str | None, index: int = 0) -> int:
        """Return a seed that depends only on `seed`, `name` and `index`.

        If `name` is None, draw it from `generator` instead.
        """
        if name is None:
            return int(self.generator.integers(2**63))
        return int(np.random.default_rng([self.seed, zlib.crc32(name.encode()), index]).integers(2**63))

    def create_child(self, seed: int, steps: int | None, deadline: float, state: CheckpointState) -> Work:
        """Return a `Work` with its own `seed`, `steps`, `deadline` and `state`, and no used steps.

        Its steps are not charged to this `Work`. `part` and `jobs` create their children with it.
        """
        return replace(
            self,
            seed=seed,
            steps=steps,
            deadline=deadline,
            state=state,
            used_steps=0,
            has_exhausted_part=False,
            _unnamed_count=0,
        )

    def dispatch_job[T](self, job: Callable[[Work], T], returns_state: bool = False) -> T:
        """Call `job` with this `Work`, on a worker if there is a cluster, and return its result.

        A worker sends its checkpoint state back if the job was cancelled, or if `returns_state`.
        """
        return self.cluster.run_job(job, self, returns_state) if self.cluster else job(self)

    def task(self, index: int, state: State, steps: int) -> Task:
        """Create a task for `run` that takes `steps` steps from `state`, a dict of arrays.

        Its random numbers depend only on `seed` and on `index`, which becomes its `number`.
        """
        return Task(index, state, dict(np.random.PCG64([self.seed, index]).state), steps)

    def run(self, advance: Advance, tasks: Iterable[Task], min_active_tasks: int = 1) -> Iterator[Task]:
        """Advance `tasks` concurrently until they or the budget end, and yield each after every time slice.

        `advance(state, generator, step_count)` mutates `state`, and may run on a worker. `tasks` is consumed
        lazily, but at least `min_active_tasks` are active together, and each of the first gets one slice
        however short the time. The steps are not charged to this `Work`, and the states are not checkpointed:
        store them with `note`.
        """
        turn_seconds = 0.0
        if self.cluster:
            turn_seconds = min(max(self.threads / TURNS_PER_SECOND, MIN_TURN_SECONDS), MAX_TURN_SECONDS)
        unstarted = iter(tasks)
        shared_advance = SharedFunction(advance)
        active_count = max(min_active_tasks, self.concurrency)
        pending = deque((task, 1) for task in itertools.islice(unstarted, active_count))
        running: set[Future[tuple[Task, int]]] = set()
        with ThreadPoolExecutor(self.concurrency) as pool:
            while pending or running:
                while pending:  # all are queued, so that no thread waits for this one to hand it the next
                    turn = functools.partial(advance_task, shared_advance, *pending.popleft(), turn_seconds)
                    turn_work = replace(self, state=CheckpointState(), earlier=(), warm_starts=())
                    running.add(pool.submit(turn_work.dispatch_job, turn))
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for task, slice_steps in map(Future.result, finished):
                    has_budget = self.usage.record_request(not self.is_exhausted)
                    if has_budget and task.done < task.steps:
                        pending.append((task, slice_steps))
                    elif has_budget:
                        pending.extend((successor, 1) for successor in itertools.islice(unstarted, 1))
                    yield task
