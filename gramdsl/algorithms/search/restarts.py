"""Random restarts, in batches whose members compete, and batches in jobs."""

import functools
import itertools
from collections.abc import Iterator

from gramdsl.algorithms.search.problem import Job, RestartGroup, SearchProblem
from gramdsl.algorithms.search.state import SearchState
from gramdsl.algorithms.search.trials import Trial
from gramdsl.execution.work import Work

RESTART_BATCH_SIZE = 4
# The costs, in vectorised operations, only decide how batches are grouped into jobs.
PASSES_PER_BATCH = 150
BATCH_SETUP_COST = 5e7
MAX_JOB_COST = 1e10


def partition_restarts(restart_count: int, pass_cost: float) -> list[list[int]]:
    """Return the size of each batch of each job.

    Cheap batches share a job, since sending one to a worker would take as long as running it. The first jobs
    are small, for a fit that has little time.
    """
    batch_sizes = [
        min(RESTART_BATCH_SIZE, restart_count - start)
        for start in range(0, restart_count, RESTART_BATCH_SIZE)
    ]
    max_batches = max(int(MAX_JOB_COST / (PASSES_PER_BATCH * pass_cost + BATCH_SETUP_COST)), 1)
    starts = [0]
    while starts[-1] < len(batch_sizes):
        starts.append(starts[-1] + min(starts[-1] + 1, max_batches))
    return [batch_sizes[start:end] for start, end in itertools.pairwise(starts)]


def list_restart_jobs[M](problem: SearchProblem[M], state: SearchState[M]) -> list[Job[M]]:
    """Return jobs for the restarts that `state` lacks, taking the groups in turn."""
    if not state.is_first_stage:
        return []
    jobs_by_group = []
    for group in problem.list_restart_groups():
        partition = partition_restarts(group.count - state.restart_counts[group.size], group.pass_cost)
        jobs_by_group.append([functools.partial(_run_batches, group, sizes) for sizes in partition])
    return [job for jobs in itertools.zip_longest(*jobs_by_group) for job in jobs if job]


def _run_batches[M](group: RestartGroup[M], batch_sizes: list[int], work: Work) -> Iterator[Trial[M]]:
    for batch_size in batch_sizes:
        yield from group.run_batch(batch_size, work)
        if work.is_over:
            return
