"""What a cluster must know about families: the plugins that they need, and how their objects are sent."""

import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from gramdsl.compiler.hypotheses import Hypotheses
from gramdsl.compiler.plugin_dependencies import find_required_plugins
from gramdsl.compiler.spec import check_spec
from gramdsl.data.row_table import InputData
from gramdsl.errors import Source, format_list
from gramdsl.execution.cluster.client import ClusterExecutor, connect_executor
from gramdsl.execution.cluster.payloads import Serializer
from gramdsl.execution.work import Work
from gramdsl.extension.models import Family, Model
from gramdsl.extension.registry import KIND_NOUNS, Registry


@dataclass(frozen=True)
class PluginEnvironment:
    """The release of gramdsl and the plugins that a worker must have."""

    version: str
    plugins: frozenset[str] = frozenset()

    def find_mismatch(self) -> str | None:
        """Return how this process differs from the required environment, or None if it does not."""
        installed = _inspect_worker()
        if installed.version != self.version:
            return f"has gramdsl {installed.version}, not {self.version}"
        missing_plugins = sorted(self.plugins - installed.plugins)
        return f"lacks the plugin {format_list(missing_plugins)}" if missing_plugins else None

    def get_serializer(self) -> Serializer:
        return _create_worker_serializer()


class FittingCluster:
    """A connected cluster, whose workers are validated and compiled for a spec's families."""

    def __init__(self, executor: ClusterExecutor, registry: Registry) -> None:
        self.executor = executor
        self._registry = registry
        self._is_compiled = False
        self._lock = threading.Lock()

    def validate_workers(self, families: Iterable[Family]) -> None:
        """Raise an error that names the workers that could not fit `families`."""
        self.executor.set_environment(
            PluginEnvironment(version("gramdsl"), find_required_plugins(families, self._registry))
        )

    def compile_families(self, families: Iterable[Family], data: InputData) -> None:
        """Compile `families` for `data` on every worker, once, before the clock starts."""
        with self._lock:
            if not self._is_compiled:
                self.executor.run_on_every_worker(functools.partial(_prepare_families, list(families), data))
            self._is_compiled = True


@contextlib.contextmanager
def connect_cluster(address: str, registry: Registry) -> Iterator[FittingCluster]:
    """Yield the cluster whose scheduler is at `address`."""
    with connect_executor(
        address, _create_serializer(registry), PluginEnvironment(version("gramdsl"))
    ) as executor:
        yield FittingCluster(executor, registry)


def _create_serializer(registry: Registry) -> Serializer:
    """Return a serializer that sends grammars and models in their stored form, which holds no addresses."""

    def reduce_object(value: object) -> tuple[Any, ...] | None:
        if isinstance(value, Hypotheses):
            return _load_hypotheses, (value.name, value.source, registry)
        if isinstance(value, Model):
            return _load_model, (value.family.name, value.save(), registry)
        return None

    return Serializer(registry, reduce_object)


def _load_hypotheses(name: str, source: str, registry: Registry) -> object:
    return check_spec(Source(name, source), registry).definitions[name]


def _load_model(family_name: str, saved: Mapping[str, Any], registry: Registry) -> Model:
    return registry.find(Family, family_name).load(dict(saved), registry)


def _prepare_families(families: Iterable[Family], data: InputData, work: Work) -> None:
    for family in families:
        family.prepare(data)


@functools.cache
def _create_worker_registry() -> Registry:
    return Registry()


@functools.cache
def _create_worker_serializer() -> Serializer:
    return _create_serializer(_create_worker_registry())


@functools.cache
def _inspect_worker() -> PluginEnvironment:
    """Return the environment that is installed in this process."""
    registry = _create_worker_registry()
    plugins = frozenset(
        registry.get_plugin_name(item) for kind in KIND_NOUNS for item in registry.get_items(kind)
    )
    return PluginEnvironment(version("gramdsl"), plugins)
