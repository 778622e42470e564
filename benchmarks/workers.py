"""Compare two single-thread workers with one, and measure their traffic. This needs Linux and idle cores.

python benchmarks/workers.py [SECONDS [CASE...]]
"""

import json
import os
import socket
import struct
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from command import GRAMDSL, PROJECT_ROOT, measure_command, print_header, print_row

sys.path.append(str(PROJECT_ROOT / "tests"))

from loopback import LoopbackCluster, start_loopback_cluster

DATA = f'data d = "{PROJECT_ROOT}/examples/anbncn.txt"'
ENGLISH = f'import "{PROJECT_ROOT}/examples/hierarchy/english.gram" data d = sample(English, %d)'
TASK_METRICS = "thread-cpu", "thread-noncpu"  # the keys of Dask's task times
TCP_INFO_SIZE = 136
TCP_BYTE_COUNTS_OFFSET = 120  # of tcpi_bytes_acked, which tcpi_bytes_received follows
CASES = {  # a spec, and the summary key that counts its steps
    "tempering": (f"import fleet {DATA} model m = program(Fleet, factors: 1..2)", "proposals"),
    "scout": (f"import learn {DATA} model m = program(Macros, factors: 1..2, sampler: scout)", "proposals"),
    "draws": (f"import fleet {DATA} model m = program(Fleet, sampler: tempering(draws: 1000))", "proposals"),
    "restarts": (f"{ENGLISH % 4000} model m = hmm(states: 8..24, restarts: 1000)", "iterations"),
    # With more data, half of the time goes to edits on larger samples, which are jobs of under 0.1 s.
    "edits": (f"{ENGLISH % 20_000} model m = hmm(states: 8..24, restarts: 400)", "iterations"),
}


def get_worker_usage(dask_worker: Any) -> tuple[float, float, int, int]:
    """Return the CPU seconds, task seconds, task count and transferred bytes of `dask_worker`."""
    byte_count = 0
    for connection in psutil.Process().net_connections("tcp"):
        with socket.socket(fileno=os.dup(connection.fd)) as duplicate:
            tcp_info = duplicate.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TCP_INFO_SIZE)
        byte_count += sum(struct.unpack_from("QQ", tcp_info, TCP_BYTE_COUNTS_OFFSET))
    task_seconds = sum(value for key, value in dask_worker.digests_total.items() if key[-2] in TASK_METRICS)
    return time.process_time(), task_seconds, dask_worker.state.executed_count, byte_count


def get_cluster_usage(cluster: LoopbackCluster) -> np.ndarray:
    """Return the sum of `get_worker_usage` over `cluster`, followed by the scheduler's CPU seconds."""
    scheduler_seconds = sum(psutil.Process(cluster.scheduler.pid).cpu_times()[:2])
    worker_usage = list(cluster.client.run(get_worker_usage).values())
    return np.append(np.sum(worker_usage, axis=0), scheduler_seconds)


def measure_run(cluster: LoopbackCluster, spec_path: Path, seconds: float) -> tuple[Any, np.ndarray]:
    """Run `spec_path` on `cluster`. Return the model, and the cluster usage followed by the client's CPU."""
    initial_usage = get_cluster_usage(cluster)
    options = "--seed", 1, "--json", "--cluster", cluster.address, "--time", seconds
    measurement = measure_command(*GRAMDSL, "run", spec_path, *options)
    usage = np.append(get_cluster_usage(cluster) - initial_usage, measurement.cpu_seconds)
    return json.loads(measurement.stdout)["models"][0], usage


def benchmark_case(name: str, spec_path: Path, seconds: float) -> None:
    """Run the case `name` for `seconds` on one worker and then on two, and print a row for each."""
    spec_text, step_key = CASES[name]
    spec_path.write_text(spec_text)
    rates = []
    with start_loopback_cluster(1) as cluster:
        for worker_count in 1, 2:
            cluster.add_workers(worker_count - 1)
            measure_run(cluster, spec_path, 1)  # Load the kernels on every worker.
            short_model, short_usage = measure_run(cluster, spec_path, 1)
            model, usage = measure_run(cluster, spec_path, seconds)
            rates.append(model[step_key] / model["seconds"])
            worker_seconds = (model["seconds"] - short_model["seconds"]) * worker_count
            worker_load, task_load, task_rate, byte_rate, scheduler_load, client_load = (
                usage - short_usage
            ) / worker_seconds
            print_row(
                name,
                worker_count,
                f"{rates[-1]:,.0f}",
                f"{rates[-1] / rates[0]:.2f}",
                f"{worker_load:.0%}",
                f"{task_load:.0%}",
                f"{task_rate:.1f}",
                f"{byte_rate / 1e3:,.0f}",
                f"{scheduler_load:.1%}",
                f"{client_load:.1%}",
            )


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 20
    print("The last six columns are per worker, and the last two are fractions of a core.")
    print("A short run is subtracted to exclude start-up. A low CPU value means that the machine is busy.")
    print_header(
        "Case", "Workers", "Steps/s", "Ratio", "CPU", "In tasks", "Tasks/s", "kB/s", "Scheduler", "Run"
    )
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[2:] or CASES:
            benchmark_case(name, Path(directory, "a.gram"), seconds)


if __name__ == "__main__":
    main()
