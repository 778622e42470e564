"""Where fits run, and how they are interrupted."""

import contextlib
import importlib.util
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gramdsl.compiler.spec import CheckedSpec
from gramdsl.data.row_table import InputData
from gramdsl.errors import InputError
from gramdsl.extension.registry import Registry
from gramdsl.fitting.budget import count_cores
from gramdsl.wording import format_option

if TYPE_CHECKING:
    from gramdsl.fitting.cluster import FittingCluster


@dataclass(frozen=True)
class ExecutionContext:
    """The plugins, threads, cluster and interrupt event that all the fits of a command use."""

    registry: Registry
    threads: int
    cluster: FittingCluster | None = None
    show_data: Callable[[str, InputData], None] = lambda name, data: None
    interrupted: threading.Event = field(default_factory=threading.Event)  # setting it ends the fitting

    def validate_workers(self, spec: CheckedSpec) -> None:
        """Raise an error if a worker of the cluster cannot fit the models of `spec`."""
        if self.cluster:
            self.cluster.validate_workers(spec.models.values())


@contextlib.contextmanager
def open_context(
    registry: Registry, threads: int | None = None, address: str | None = None
) -> Iterator[ExecutionContext]:
    """Yield a context on this machine, or on the cluster at `address`. By default it has every thread."""
    if address is None:
        yield ExecutionContext(registry, threads or count_cores())
        return
    option = format_option("cluster")
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster of its own
        raise InputError(t"{option} needs the address of a scheduler", hint="such as tcp://HOST:8786")
    if not importlib.util.find_spec("distributed"):
        raise InputError(t"{option} needs Dask", hint='in a clone of gramdsl: pip install ".[cluster]"')
    from gramdsl.fitting.cluster import connect_cluster

    with connect_cluster(address, registry) as cluster:
        yield ExecutionContext(registry, threads or cluster.executor.count_threads(), cluster)
