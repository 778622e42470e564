"""The fitted models of a run, in its directory or in memory."""

import contextlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, override

from gramdsl.data.plain import Lines
from gramdsl.errors import InputError, format_list, suggest_name
from gramdsl.evaluation.run import Run, summarize_runs
from gramdsl.extension.registry import Registry
from gramdsl.interface.selected_model import SelectedModel
from gramdsl.storage import stored_run
from gramdsl.storage.checkpoint_paths import has_checkpoint
from gramdsl.storage.destination import Destination
from gramdsl.storage.run_files import read_index

GroupLabels = tuple[str, ...]  # the value of each `per` column


class ResultStore(ABC):
    """The fitted models of one run, or of a run for each of several data sets or groups."""

    title: str  # identifies the run in messages
    directory: Path | None

    @property
    @abstractmethod
    def parts(self) -> Mapping[str, ResultStore]:
        """The store of each data set or group, if there are several. This store then has no models."""

    @property
    @abstractmethod
    def ranked_names(self) -> list[str]:
        """The names of the models, best first."""

    @property
    @abstractmethod
    def group(self) -> tuple[Hashable, GroupLabels]:
        """A key that identifies the data set, and the labels of this run's group within it."""

    @abstractmethod
    def load_model(self, name: str) -> SelectedModel:
        """Return the model `name`, with the reader of its data."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Return the run's JSON summary."""

    @abstractmethod
    def save(self, directory: Path, overwrite: bool) -> Path:
        """Write the run to `directory`, and return the path."""

    @abstractmethod
    def materialize_directory(self) -> contextlib.AbstractContextManager[Path]:
        """Return a context with the path of a directory that holds the run, which may be temporary."""

    def select_model(
        self, name: str | None, is_eligible: Callable[[object], bool], noun: str
    ) -> SelectedModel:
        """Return the model `name`, or by default the best model that `is_eligible` accepts.

        `name` also selects among the parts. `noun` describes an eligible model in error messages.
        """
        if parts := list((self._select_parts(name) or self.parts).values()):
            if len(parts) > 1:
                hint = f"use one of: {format_list(part.title for part in parts)}"
                raise InputError(f"{self.title} holds a run for each of several data sets", hint=hint)
            return parts[0].select_model(name, is_eligible, noun)
        if name and name not in self.ranked_names:
            raise InputError(
                f"{self.title} has no model `{name}`", hint=suggest_name(name, self.ranked_names)
            )
        for selected in map(self.load_model, [name] if name else self.ranked_names):
            if is_eligible(selected.item):
                return selected
        raise InputError(f"`{name}` is not {noun}" if name else f"no model of {self.title} is {noun}")

    def map_groups(self, name: str | None) -> dict[GroupLabels, str]:
        """Map group labels to the parts that have the model `name`, if they are groups of one data set."""
        group_by_part = {key: part.group for key, part in self._select_parts(name).items()}
        groups = {labels: key for key, (_, labels) in group_by_part.items()}
        return (
            groups if len({origin for origin, _ in group_by_part.values()}) == 1 and () not in groups else {}
        )

    def _select_parts(self, name: str | None) -> dict[str, ResultStore]:
        """Return the parts that have the model `name`, or all parts if `name` is None."""
        return {key: part for key, part in self.parts.items() if not name or name in part.ranked_names}


class DirectoryResultStore(ResultStore):
    """The models in a run directory, each of which is loaded on first use."""

    directory: Path

    def __init__(self, directory: Path, registry: Registry) -> None:
        self.directory = directory
        self.title = str(directory)
        self._registry = registry
        self._index = read_index(directory)
        self._model_cache: dict[str, SelectedModel] = {}

    @cached_property
    @override
    def parts(self) -> Mapping[str, ResultStore]:
        return {
            path.name: DirectoryResultStore(path, self._registry)
            for path in stored_run.list_nested_runs(self.directory)
        }

    @cached_property
    @override
    def ranked_names(self) -> list[str]:
        return stored_run.list_model_names(self.directory)

    @cached_property
    @override
    def group(self) -> tuple[Hashable, GroupLabels]:
        return stored_run.read_group_key(self.directory)

    @override
    def load_model(self, name: str) -> SelectedModel:
        if name not in self._model_cache:
            self._model_cache[name] = SelectedModel(
                name, *stored_run.load_model(self.directory, name, self._registry)
            )
        return self._model_cache[name]

    @override
    def summary(self) -> dict[str, Any]:
        return self._index

    @override
    def save(self, directory: Path, overwrite: bool) -> Path:
        raise InputError(f"this run is saved already, in {self.directory}", hint="copy that directory")

    @override
    def materialize_directory(self) -> contextlib.AbstractContextManager[Path]:
        return contextlib.nullcontext(self.directory)


class InMemoryResultStore(ResultStore):
    """The models that this process has fitted. A run with no parts is stored under the empty name."""

    def __init__(
        self, runs: Mapping[str, Run], directory: Path | None = None, title: str = "the run"
    ) -> None:
        self._runs = runs
        self.directory = directory
        self.title = title
        self._summaries: dict[Path | None, dict[str, Any]] = {}  # by run directory, which a summary includes

    @cached_property
    @override
    def parts(self) -> Mapping[str, ResultStore]:
        named = ((name, run) for name, run in self._runs.items() if name)
        return {name: InMemoryResultStore({"": run}, title=f"run.parts[{name!r}]") for name, run in named}

    @cached_property
    @override
    def ranked_names(self) -> list[str]:
        run = self._runs[""]
        return [run.best.name, *(fit.name for fit in run.models if fit is not run.best)]

    @property
    @override
    def group(self) -> tuple[Hashable, GroupLabels]:
        run = self._runs[""]
        return id(run.spec.data), tuple(run.group.values())

    @override
    def load_model(self, name: str) -> SelectedModel:
        run = self._runs[""]
        model = next(fit.model for fit in run.models if fit.name == name)
        return SelectedModel(name, model, run.data.reader or Lines())

    @override
    def summary(self) -> dict[str, Any]:
        if self.directory not in self._summaries:
            self._summaries[self.directory] = summarize_runs(self._runs, self.directory)
        return dict(self._summaries[self.directory])

    @override
    def save(self, directory: Path, overwrite: bool) -> Path:
        if self.directory and directory.resolve() == self.directory.resolve() and has_checkpoint(directory):
            message = f"this run is saved already in {directory}, and saving again would drop its checkpoint"
            raise InputError(message, hint="give another directory for a copy")
        self.directory = Destination(directory, overwrite).save(self._runs)
        return self.directory

    @contextlib.contextmanager
    @override
    def materialize_directory(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as temporary_directory:
            yield Destination(Path(temporary_directory, "run")).save(self._runs)
