import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import pytest

from gramdsl import Spec
from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.api import Dataset, Registry, Work
from gramdsl.execution.cluster import client
from gramdsl.fitting.context import open_context
from gramdsl_std.families.program.search import ProgramSearch
from loopback import start_loopback_cluster
from resume_support import (
    EVERY_KIND,
    PROGRAM,
    drop_volatile_keys,
    read_stored_models,
    start_fitting_process,
    wait_until,
)
from support import ANBNCN, EXAMPLES, create_family


@pytest.fixture(scope="module")
def shared_cluster():
    with start_loopback_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.add_workers(2 - len(shared_cluster.workers))
    return shared_cluster


def count_executed_tasks(cluster):
    return cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize(
    "arguments",
    [
        ("learn", ANBNCN),  # tasks and jobs are distributed
        ("run", "one.gram", "--data", ANBNCN, "--folds", 2),  # then whole folds
        ("run", "every.gram", "--folds", 2),  # whole data sets
        ("run", EXAMPLES / "functions" / "concept.gram", "--folds", 2, "--threads", 4),  # both at once
        ("batch", "learn", ANBNCN, EXAMPLES / "song.csv", "--family", "hmm"),
    ],
)
def test_cluster_result_equals_local_result(gramdsl, cluster, arguments):
    Path("every.gram").write_text(EVERY_KIND)
    Path("one.gram").write_text(PROGRAM)
    arguments = *arguments, "--steps", 600, "--seed", 1, "--json", "--out"
    before = count_executed_tasks(cluster)
    local = gramdsl(*arguments, "local")
    remote = gramdsl(*arguments, "remote", "--cluster", cluster.address)
    assert drop_volatile_keys(remote.json) == drop_volatile_keys(local.json)
    assert read_stored_models("remote") == read_stored_models("local")
    assert "cannot be sent" not in remote.err
    assert all(count > before[address] + 1 for address, count in count_executed_tasks(cluster).items())


def test_python_can_use_a_cluster(cluster):
    spec, before = Spec(PROGRAM), count_executed_tasks(cluster)
    local, remote = (
        spec.fit(ANBNCN, steps=3000, seed=1, cluster=address) for address in (None, cluster.address)
    )
    assert drop_volatile_keys(remote.summary()) == drop_volatile_keys(local.summary())
    assert count_executed_tasks(cluster) != before


@pytest.mark.parametrize("kills_all", [False, True])
def test_killed_workers_do_not_change_the_result(gramdsl, cluster, kills_all):
    Path("a.gram").write_text(PROGRAM)
    arguments = "run", "a.gram", "--data", ANBNCN, "--steps", 400_000, "--seed", 1, "--json", "--out"
    expected, initial_count = gramdsl(*arguments, "local").json, sum(count_executed_tasks(cluster).values())

    def kill_workers():
        wait_until(lambda: sum(count_executed_tasks(cluster).values()) > initial_count + 10)
        for address in list(cluster.workers) if kills_all else wait_until(cluster.list_busy_workers)[:1]:
            cluster.kill_worker(address)

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_workers)
        result = gramdsl(*arguments, "remote", "--cluster", cluster.address)
        killing.result()
    assert drop_volatile_keys(result.json) == drop_volatile_keys(expected)
    assert ("The cluster has no workers left" in result.err) == kills_all


def test_long_job_resumes_from_its_reported_state_when_its_worker_dies(cluster, monkeypatch):
    monkeypatch.setattr(client, "STATE_POLL_INTERVAL", 0.1)

    def block_until_restored(work):
        state = work.note("progress", "progress")
        if state.value is None:
            state.value = 5
            work.interrupted.wait()
            return None
        return state.value

    with open_context(Registry(), address=cluster.address) as context, ThreadPoolExecutor() as pool:
        work = Work(1, 1, cluster=context.cluster.executor)
        future = pool.submit(work.dispatch_job, block_until_restored)
        wait_until(lambda: work.has_state("progress"))
        cluster.kill_worker(cluster.list_busy_workers()[0])
        assert future.result() == 5


def test_workers_stop_when_their_run_is_killed_and_it_resumes_without_them(gramdsl, cluster):
    Path("a.gram").write_text(PROGRAM)
    arguments = "run", "a.gram", "--data", ANBNCN, "--time", "1h", "--threads", 1, "--out", "run"

    def count_active_threads():
        return sum(cluster.client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    with start_fitting_process(*arguments, "--cluster", cluster.address) as process:
        try:
            wait_until(count_active_threads)
        finally:
            process.send_signal(signal.SIGKILL)
    wait_until(lambda: not count_active_threads())
    assert gramdsl("resume", "run", "--time", "0.3s", "--json").json["models"][0]["proposals"] > 0


def test_workers_that_lack_a_plugin_are_named_before_any_work(gramdsl, cluster, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "reverse-plugin")
    plugins, before = {"gramdsl_reverse": __import__("gramdsl_reverse")}, count_executed_tasks(cluster)
    spec = EXAMPLES / "reverse-plugin" / "mirror.gram"
    result = gramdsl("run", spec, "--cluster", cluster.address, "--out", "run", plugins=plugins)
    assert (result.status, Path("run").exists(), count_executed_tasks(cluster)) == (2, False, before)
    assert all(f"{address} lacks the plugin gramdsl_reverse" in result.err for address in cluster.workers)
    unused = gramdsl("learn", ANBNCN, "--family", "ngram", "--cluster", cluster.address, plugins=plugins)
    assert unused.status == 0


def test_task_that_holds_addresses_runs_locally(cluster):
    corpus = Corpus(Dataset.of(["ab", "abc"]))

    def advance(state, generator, steps):
        state["total"] += steps * corpus.max_length

    with open_context(Registry(), address=cluster.address) as context:
        work, before = Work(1, 2, cluster=context.cluster.executor), count_executed_tasks(cluster)
        *_, last = work.run(advance, [work.task(0, {"total": Corpus.array(1)["max_length"]}, 100)])
    assert (last.state["total"].tolist(), count_executed_tasks(cluster)) == ([300], before)


def test_data_is_sent_to_each_worker_once(cluster, monkeypatch):
    messages = []
    submit_job = client.ClusterExecutor._submit_job

    def record_message(executor, message, *arguments):
        messages.append(message)
        return submit_job(executor, message, *arguments)

    monkeypatch.setattr(client.ClusterExecutor, "_submit_job", record_message)
    search = ProgramSearch(create_family(PROGRAM), Dataset.of(["ab", "aabb"]))
    with open_context(Registry(), address=cluster.address) as context:
        assert search.run(Work(1, 2, 40_000, cluster=context.cluster.executor)).run_count > 30
    transfer_count = sum(bool(message.payload.shared) for message in messages)
    assert 1 <= transfer_count <= 8  # at most the tasks that were in flight


def test_address_without_a_scheduler_is_an_input_error(gramdsl):
    with socket.socket() as unused_socket, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        unused_socket.bind(("127.0.0.1", 0))
        result = gramdsl("learn", ANBNCN, "--cluster", f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}")
    assert (result.status, list(Path().iterdir())) == (2, [])
    assert "cannot reach a scheduler" in result.err
    assert "needs the address" in gramdsl("learn", ANBNCN, "--cluster", "").err


def test_without_a_cluster_nothing_opens_a_socket_or_imports_dask(gramdsl):
    commands = [["learn", str(ANBNCN), "--steps", "99", "--out", "run"], ["resume", "run", "--time", "0.1s"]]
    commands.append(["batch", "learn", str(ANBNCN), "--family", "ngram"])
    script = f"""
import sys
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
from gramdsl.cli.main import Registry, run_command_line
assert [run_command_line(arguments, Registry()) for arguments in {commands}] == [0] * 3
assert not set(events) - {{"socket.gethostname"}}, events
assert not {{"dask", "distributed"}} & sys.modules.keys()"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
