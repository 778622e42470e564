"""Jobs that build on restart other's results, however many run concurrently."""

import pytest

from gramdsl.algorithms.search.restarts import RESTART_BATCH_SIZE, partition_restarts
from gramdsl.api import Dataset, Work
from support import create_family


@pytest.mark.parametrize("threads", [1, 2, 50])
def test_none_waits_for_a_result_and_ends_the_jobs_only_if_none_is_running(threads):
    results = []

    def generate_jobs():
        for index in range(5):
            while len(results) < index:
                yield None
            yield lambda _: sum(results) + 1
        while True:
            yield None

    results.extend(Work(1, threads).jobs(generate_jobs()))
    assert results == [1, 2, 4, 8, 16]


@pytest.mark.parametrize("restart_count", [1, 4, 5, 1000])
@pytest.mark.parametrize("pass_cost", [0, 1e6, 1e10])
def test_partition_restarts_fills_every_batch_except_the_last(restart_count, pass_cost):
    batch_sizes = [batch_size for job in partition_restarts(restart_count, pass_cost) for batch_size in job]
    assert sum(batch_sizes) == restart_count
    assert set(batch_sizes[:-1]) <= {RESTART_BATCH_SIZE}


def test_hmm_search_on_many_threads_grows_past_its_initial_state_counts():
    fit = create_family("model m = hmm").prepare(Dataset.of(["aaaaaaaaaaab" * n for n in (1, 2, 3)] * 30))
    model = fit(Work(1, 64))
    assert max(restart["states"] for restart in model.summary()["restarts"]) >= 12
