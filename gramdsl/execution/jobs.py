"""Concurrent jobs whose results are yielded in order, and yielded again from the checkpoint on a resume."""

import bisect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from gramdsl.execution.checkpoint_state import CheckpointState

if TYPE_CHECKING:
    from gramdsl.execution.work import Work

MIN_JOBS_IN_FLIGHT = 3  # keeps two threads busy
MAX_JOBS_IN_FLIGHT = 5000

type JobIterator[T] = Iterator[Callable[[Work], T] | None]


class JobQueue[T]:
    """The implementation of `Work.jobs`.

    The iterator of jobs may depend on the results yielded so far. To restore it, the checkpoint has, with
    each result, the number of requests that had been made to the iterator when that result was yielded.
    """

    def __init__(
        self,
        work: Work,
        name: str | None,
        save: Callable[[T], Any] | None,
        load: Callable[[Any], T] | None,
        compact: Callable[[list[Any]], list[Any]] | None,
    ) -> None:
        self._work = work
        self._name = name
        self._save = save
        self._load = load
        self._compact = compact
        self._state = work.note("jobs", name)
        stored = self._state.value or {"results": [], "turns": [], "asked": 0}
        self._saved_results: list[Any] = list(stored["results"])
        self._history: list[list[int]] = list(stored["turns"])  # for each result: [request count, steps]
        started_counts = [int(job_index) + 1 for job_index in self._state.children]
        self._stored_request_count: int = max([stored["asked"], *started_counts])
        self._request_count = 0
        self._job_count = 0
        # The future is None for a job whose result is in the checkpoint.
        self._running: deque[tuple[Work, Future[T] | None]] = deque()
        self._max_running = MIN_JOBS_IN_FLIGHT  # fixed under a step limit, so that threads change no result
        if not work.steps:
            self._max_running = min(max(MIN_JOBS_IN_FLIGHT, work.concurrency + 1), MAX_JOBS_IN_FLIGHT)
        self._validate_request_counts()

    def _validate_request_counts(self) -> None:
        """Reject a corrupt checkpoint, whose restoration would otherwise not terminate."""
        request_count = max([self._stored_request_count, *(count for count, _ in self._history)])
        limit = 2 * (len(self._saved_results) + MAX_JOBS_IN_FLIGHT)
        if request_count > limit:
            raise ValueError(f"job count is {request_count:,}, expected at most {limit:,}")

    def run(self, jobs: Iterable[Callable[[Work], T] | None]) -> Iterator[T]:
        """Yield the stored results, and then run the rest of `jobs` and yield theirs, in order."""
        job_iterator = iter(jobs)
        result_count = len(self._saved_results)
        with ThreadPoolExecutor(self._work.concurrency if self._save else self._work.threads) as pool:
            yield from self._restore_results(job_iterator, pool)
            while True:
                while self._can_start_job() and self._start_job(job_iterator, pool):
                    pass
                self._update_state()
                if not self._running:
                    break
                yield self._await_result(result_count)
                result_count += 1
        self._update_state(is_final=True)
        if self._work.is_exhausted:
            self._work.usage.was_denied = True

    def _restore_results(self, job_iterator: JobIterator[T], pool: ThreadPoolExecutor) -> Iterator[T]:
        """Yield the stored results, and start again the jobs that were running at the checkpoint."""
        for saved_result, (request_count, steps) in zip(self._saved_results, self._history, strict=True):
            while self._request_count < request_count:
                self._start_job(job_iterator, pool)
            if self._running and self._running[0][1] is None:
                self._running.popleft()
            self._work.add_steps(steps)
            assert self._load
            yield self._load(saved_result)
        self._job_count = max(self._job_count, len(self._saved_results))
        while self._save and self._request_count < self._stored_request_count:
            self._start_job(job_iterator, pool)

    def _count_unassigned_steps(self) -> int | None:
        """Return the steps that are neither used nor assigned to a running job, or None without a limit."""
        if self._work.steps is None:
            return None
        assigned_steps = sum(job_work.steps or 0 for job_work, _ in self._running)
        return max(self._work.steps - self._work.used_steps - assigned_steps, 0)

    def _can_start_job(self) -> bool:
        has_time = self._request_count < self._stored_request_count or not self._work.is_cancelled
        return has_time and len(self._running) < self._max_running and self._count_unassigned_steps() != 0

    def _start_job(self, job_iterator: JobIterator[T], pool: ThreadPoolExecutor) -> bool:
        """Request one job from `job_iterator` and submit it to `pool`. Return whether there was one."""
        self._request_count += 1
        job = next(job_iterator, None)
        if job is None:
            return False
        work = self._work
        index = self._job_count
        steps = self._count_unassigned_steps()
        if steps:
            free_slots = max(self._max_running - len(self._running), 1)
            steps = -(-steps // free_slots)
        job_work = work.create_child(
            work.derive_seed(self._name, index), steps, work.deadline, CheckpointState()
        )
        future = None
        if index >= len(self._saved_results):
            job_work.state = self._state.children.setdefault(str(index), job_work.state)
            if self._save:
                job_work.earlier = job_work.warm_starts = ()  # they would be sent with every job
                future = pool.submit(job_work.dispatch_job, job)
            else:
                future = pool.submit(job, job_work)
        work.usage.was_granted = True
        self._running.append((job_work, future))
        self._job_count += 1
        return True

    def _await_result(self, index: int) -> T:
        """Wait for job `index`, the oldest, and return its result.

        A cancelled job stores its state instead of its result, so that it resumes.
        """
        job_work, future = self._running.popleft()
        assert future
        result = future.result()
        self._work.add_steps(job_work.used_steps)
        if self._save and not job_work.is_cancelled:
            self._saved_results.append(self._save(result))
            self._history.append([self._request_count, job_work.used_steps])
            self._update_state()
        if index < len(self._saved_results) or job_work.state.is_empty:
            del self._state.children[str(index)]
        return result

    def _update_state(self, is_final: bool = False) -> None:
        """Copy the saved results to the checkpoint state, compacted periodically and if `is_final`."""
        if not self._save:
            return
        results = self._saved_results
        if self._compact and (is_final or self._state.is_due()):
            # Every running job was created after this many results.
            compactable_count = bisect.bisect(self._history, len(results), key=lambda entry: entry[0])
            results[:compactable_count] = self._compact(results[:compactable_count])
        self._state.value = {
            "results": results.copy(),
            "turns": self._history.copy(),
            "asked": self._request_count,
        }
