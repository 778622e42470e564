"""A real Dask scheduler and single-thread workers, each a process that listens on this machine only."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from distributed import Client

LOOPBACK_OPTIONS = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class LoopbackCluster:
    def __init__(self, directory: Path, stack: contextlib.ExitStack) -> None:
        self.directory = directory
        self.stack = stack
        self.workers = {}
        scheduler_file = directory / "scheduler.json"
        self.scheduler = self._start_process("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.02)
        self.address = json.loads(scheduler_file.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def add_workers(self, count: int, **environment: str) -> None:
        options = "--nthreads", "1", "--no-nanny", "--local-directory", self.directory
        processes = [
            self._start_process("worker", self.address, *options, **environment) for _ in range(count)
        ]
        self.client.wait_for_workers(len(self.workers) + count, timeout=120)
        processes_by_pid = {process.pid: process for process in processes}
        self.workers |= {
            address: processes_by_pid[pid]
            for address, pid in self.client.run(os.getpid).items()
            if pid in processes_by_pid
        }

    def kill_worker(self, address: str) -> None:
        self.workers.pop(address).kill()
        while address in self.client.nthreads():
            time.sleep(0.02)

    def list_busy_workers(self) -> list[str]:
        return [address for address, keys in self.client.processing().items() if keys]

    def _start_process(self, kind: str, *arguments: object, **environment: str) -> subprocess.Popen:
        command = [sys.executable, "-m", "dask", kind, *map(str, arguments), *LOOPBACK_OPTIONS]
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ | environment)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process


@contextlib.contextmanager
def start_loopback_cluster(worker_count: int) -> Iterator[LoopbackCluster]:
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        cluster = LoopbackCluster(Path(directory), stack)
        cluster.add_workers(worker_count)
        yield cluster
