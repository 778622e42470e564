"""A command's side of a cluster: sending jobs, and collecting their checkpoint state."""

import contextlib
import logging
import math
import os
import pickle
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, cast

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError
from distributed.metrics import time as dask_time

from gramdsl.errors import InputError, format_list
from gramdsl.execution.checkpoint_state import CheckpointState
from gramdsl.execution.cluster import worker
from gramdsl.execution.cluster.payloads import Payload, Serializer
from gramdsl.execution.cluster.worker import Environment, JobMessage
from gramdsl.execution.serialization import unpack_archive
from gramdsl.execution.work import Work
from gramdsl.logs import LOG, URGENT_LOG
from gramdsl.wording import format_command

GRACE_SECONDS = 5.0  # past its deadline, after which a job is finished locally
RESULT_POLL_INTERVAL = 0.1  # seconds
WORKER_POLL_INTERVAL = 0.25  # seconds between checks that some worker is left
STATE_POLL_INTERVAL = 3.0  # seconds between collections of the state of long jobs
CLUSTER_EXCEPTIONS = CancelledError, ClosedClientError, ImportError, KilledWorker, OSError


class ClusterError(Exception):
    """A wrapper for an `InputError` that must end the session, rather than drop one model."""


@dataclass
class _RemoteJob:
    work: Work
    worker_address: str | None = None  # where it was last seen
    was_restarted: bool = False  # its worker died, and Dask started it again from its initial state
    start_time: float = field(default_factory=time.monotonic)


def _fetch_in_background(dask_future: Any) -> Future[Any]:
    """Fetch the result of `dask_future` on a daemon thread, so that the caller can abandon it.

    Dask waits indefinitely for a finished result whose only worker has died.
    """
    response = Future[Any]()

    def fetch_result() -> None:
        try:
            response.set_result(dask_future.result())
        except BaseException as error:
            response.set_exception(error)

    threading.Thread(target=fetch_result, daemon=True).start()
    return response


class ClusterExecutor:
    """Runs jobs on Dask workers. A job runs locally if it cannot be pickled, or if no worker is left."""

    def __init__(self, client: Any, serializer: Serializer, environment: Environment) -> None:
        self._client = client
        self._serializer = serializer
        self._environment = environment
        self._remote_jobs: dict[str, _RemoteJob] = {}  # by Dask's key
        self._local_pool = ThreadPoolExecutor(os.process_cpu_count())
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._warnings: set[str] = set()
        self._has_workers = True
        self._clock_offset = client.run_on_scheduler(dask_time) - time.monotonic()
        for poll in self._poll_workers, self._poll_states:
            threading.Thread(target=poll, daemon=True).start()

    def count_threads(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def set_environment(self, environment: Environment) -> None:
        """Require `environment` for later jobs, and raise an error that names the workers that lack it."""
        if environment == self._environment:
            return
        with _translate_failures():
            responses = self._client.run(worker.find_mismatch, environment, on_error="return")
        mismatches = [
            f"{address} {response}"
            if isinstance(response, str)
            else f"{address} cannot load gramdsl ({response})"
            for address, response in sorted(responses.items())
            if response
        ]
        if mismatches:
            hint = "install it where the workers run, and start them again"
            raise ClusterError(
                InputError(f"some workers cannot run this spec: {format_list(mismatches)}", hint=hint)
            )
        self._environment = environment

    def run_on_every_worker(self, job: Callable[[Work], None]) -> None:
        """Run `job` once for each worker, and wait until it has finished or no worker is left."""
        work = Work(0, 1)
        payload = self._serialize_job(job, work)
        if not payload or not self._has_workers:
            return
        message = JobMessage(payload, math.inf, self._environment, False)
        with _translate_failures(), ThreadPoolExecutor() as pool:
            list(
                pool.map(lambda address: self._await_result(message, work, address), self._client.nthreads())
            )

    def run_job[T](self, job: Callable[[Work], T], work: Work, returns_state: bool) -> T:
        """Run `job` on a worker and return its result. A cancelled job finishes locally, from its state."""
        requesting_address = None  # of a worker that lacks the shared objects
        while self._has_workers and not work.is_cancelled:
            payload = self._serialize_job(job, work)
            if payload is None:
                break
            if not requesting_address:
                payload = Payload(payload.body, {})
            message = JobMessage(
                payload, work.deadline + self._clock_offset, self._environment, returns_state
            )
            with _translate_failures():
                response = self._await_result(message, work, requesting_address)
            if isinstance(response, Payload):
                return cast(T, self._apply_result(response, work))
            requesting_address = response
        if not self._has_workers:
            self._warn_once("The cluster has no workers left, so the fit continues locally.")
        work.cluster = None
        return self._local_pool.submit(job, work).result()

    def _apply_result(self, payload: Payload, work: Work) -> object:
        """Copy the usage and the state in `payload` to `work`, and return or raise the job's result."""
        result, work.used_steps, work.has_exhausted_part, state = self._serializer.deserialize(payload)
        if state:
            work.state.replace_content(CheckpointState.load(state))
        if isinstance(result, InputError):
            raise result
        return result

    def _serialize_job(self, job: object, work: Work) -> Payload | None:
        """Return the payload for `job` and the fields of `work`, or None if it cannot be pickled."""
        fields = {name: getattr(work, name) for name in ("seed", "steps", "earlier", "warm_starts")}
        try:
            return self._serializer.serialize((job, fields | {"state": work.state.save()}))
        except (pickle.PicklingError, TypeError) as error:
            self._warn_once(f"A job cannot be sent to the cluster ({error}), so it runs locally.")
            return None

    def _warn_once(self, message: str) -> None:
        with self._lock:
            if message not in self._warnings:
                self._warnings.add(message)
                URGENT_LOG.warning(message)

    def _submit_job(self, message: JobMessage, key: str, address: str | None) -> Any:
        placement = {"workers": [address], "allow_other_workers": True} if address else {}
        return self._client.submit(worker.execute_job, message, key=key, **placement)

    def _await_result(self, message: JobMessage, work: Work, address: str | None) -> Payload | str | None:
        """Submit `message`, to `address` if given. Return the response, or None if it was abandoned."""
        key = f"gramdsl-{secrets.token_hex(16)}"
        future = self._submit_job(message, key, address)
        response = _fetch_in_background(future)
        self._remote_jobs[key] = remote_job = _RemoteJob(work)
        try:
            while not wait([response], RESULT_POLL_INTERVAL).done:
                is_overdue = time.monotonic() > work.deadline + GRACE_SECONDS
                if (
                    is_overdue
                    or remote_job.was_restarted
                    or work.interrupted.is_set()
                    or not self._has_workers
                ):
                    return None
            return cast(Payload | str, response.result())
        finally:
            with self._lock:  # its state must not arrive after this
                del self._remote_jobs[key]
            future.release()

    def _poll_workers(self) -> None:
        while not self._closed.wait(WORKER_POLL_INTERVAL):
            with contextlib.suppress(*CLUSTER_EXCEPTIONS):  # the jobs themselves report it
                self._has_workers = self.count_threads() > 0

    def _poll_states(self) -> None:
        """Collect the state of long jobs, so that checkpoints have it and a dead worker costs little."""
        while not self._closed.wait(STATE_POLL_INTERVAL):
            cutoff = time.monotonic() - STATE_POLL_INTERVAL
            keys = {key for key, job in self._remote_jobs.copy().items() if job.start_time < cutoff}
            if not keys:
                continue
            with contextlib.suppress(*CLUSTER_EXCEPTIONS):
                states_by_address = self._client.run(worker.collect_states, keys, on_error="ignore")
                for address, states in states_by_address.items():
                    for key, packed_state in states.items():
                        self._update_state(key, address, CheckpointState.load(unpack_archive(packed_state)))

    def _update_state(self, key: str, address: str, state: CheckpointState) -> None:
        """Store the `state` of job `key`, unless a new `address` shows that Dask has restarted it."""
        with self._lock:
            job = self._remote_jobs.get(key)
            if job is None:
                return
            if job.worker_address not in (None, address) and not job.work.state.is_empty:
                job.was_restarted = True
            if not job.was_restarted:
                job.worker_address = address
                job.work.state.replace_content(state)

    def close(self) -> None:
        """Stop polling, and clear the workers' caches."""
        self._closed.set()
        self._local_pool.shutdown()
        if self._client.status == "running":
            with contextlib.suppress(*CLUSTER_EXCEPTIONS):
                self._client.run(worker.clear_cache, self._environment, on_error="ignore")


@contextlib.contextmanager
def connect_executor(
    address: str, serializer: Serializer, environment: Environment
) -> Iterator[ClusterExecutor]:
    """Yield an executor for the scheduler at `address`, once it has a worker."""
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its failures are reported below
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        raise InputError(f"cannot reach a scheduler at {address} ({error})", hint=hint) from None
    try:
        with contextlib.closing(client):
            if not client.nthreads():
                LOG.info("Waiting for a worker.")
                client.wait_for_workers(1)
            with contextlib.closing(ClusterExecutor(client, serializer, environment)) as executor:
                yield executor
    except ClusterError as error:
        raise error.args[0] from None


@contextlib.contextmanager
def _translate_failures() -> Iterator[None]:
    """Convert the exceptions of a failed cluster to `ClusterError`."""
    try:
        yield
    except CLUSTER_EXCEPTIONS as error:
        resume = format_command("resume", "Run.resume")
        hint = t"{resume} continues from the last checkpoint, with a cluster or without"
        raise ClusterError(
            InputError(f"the cluster failed: {error or type(error).__name__}", hint=hint)
        ) from None
