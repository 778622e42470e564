"""The functions that run on a worker of a cluster."""

import asyncio
import threading
import time
from dataclasses import dataclass
from typing import Protocol

from distributed import get_worker
from distributed.metrics import time as dask_time

from gramdsl.errors import InputError
from gramdsl.execution.checkpoint_state import CheckpointState
from gramdsl.execution.cluster.payloads import CacheMissError, Payload, Serializer
from gramdsl.execution.serialization import pack_archive
from gramdsl.execution.work import Work

CANCELLATION_POLL_INTERVAL = 0.1  # seconds

_running_jobs: dict[str, Work] = {}  # by Dask's key


class Environment(Protocol):
    """What jobs need from the process that runs them. It is sent to the worker, which calls these methods."""

    def find_mismatch(self) -> str | None:
        """Return what this process lacks, as a predicate such as "lacks the plugin x"."""

    def get_serializer(self) -> Serializer: ...


@dataclass(frozen=True)
class JobMessage:
    payload: Payload  # the job, and the fields of its `Work`
    deadline: float  # on the scheduler's clock
    environment: Environment
    returns_state: bool  # even if the job was not cancelled


def execute_job(message: JobMessage) -> Payload | str:
    """Run the job in `message`, and return its result and usage.

    If a shared object is missing, return this worker's address instead, to request it.
    """
    worker = get_worker()
    serializer = message.environment.get_serializer()
    if mismatch := message.environment.find_mismatch():  # it joined after the others were checked
        raise ImportError(f"the worker {worker.address} {mismatch}")
    try:
        job, fields = serializer.deserialize(message.payload)
    except CacheMissError:
        return str(worker.address)
    remaining_seconds = message.deadline - dask_time() - worker.scheduler_delay
    fields |= {
        "state": CheckpointState.load(fields["state"]),
        "deadline": time.monotonic() + remaining_seconds,
    }
    key = str(worker.get_current_task())
    finished = threading.Event()
    _running_jobs[key] = work = Work(threads=1, **fields)

    def poll_cancellation() -> None:
        """Interrupt the job once nobody awaits it, since Dask cannot stop a thread."""
        while not finished.wait(CANCELLATION_POLL_INTERVAL):
            if getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled":
                work.interrupted.set()

    threading.Thread(target=poll_cancellation, daemon=True).start()
    try:
        result = job(work)
    except InputError as error:  # a subclass might not survive pickling
        result = InputError(error.message, error.span, error.hint)
    finally:
        finished.set()
        del _running_jobs[key]
    state = work.state.save() if message.returns_state or work.is_cancelled else None
    return serializer.serialize((result, work.used_steps, work.has_exhausted_part, state))


async def collect_states(keys: set[str]) -> dict[str, bytes]:
    """Return the checkpoint state of each job in `keys` that is running here."""

    def pack_states() -> dict[str, bytes]:
        return {
            key: pack_archive(work.state.save()) for key, work in _running_jobs.copy().items() if key in keys
        }

    return await asyncio.to_thread(pack_states)


def find_mismatch(environment: Environment) -> str | None:
    return environment.find_mismatch()


def clear_cache(environment: Environment) -> None:
    """Drop a command's data, so that it does not outlive the command here."""
    environment.get_serializer().clear_cache()
