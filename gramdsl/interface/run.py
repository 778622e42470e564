"""The fitted models of a spec, from this process or from a run directory."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack, cast, override

from gramdsl.data.groups import group_row_indices
from gramdsl.data.row_table import InputData
from gramdsl.errors import InputError, Source, format_list
from gramdsl.extension import models
from gramdsl.extension.registry import Registry
from gramdsl.interface.arguments import DirectoryPath, Plugins, create_registry, resolve_directory
from gramdsl.interface.batch import is_batch
from gramdsl.interface.data import DataLike
from gramdsl.interface.decorators import public_api
from gramdsl.interface.display import Displayable
from gramdsl.interface.draws import Draws
from gramdsl.interface.model import Model
from gramdsl.interface.result_store import DirectoryResultStore, GroupLabels, ResultStore
from gramdsl.interface.row_results import ModelSubset, Predictions
from gramdsl.interface.scores import Scores
from gramdsl.interface.searching import ResumeOptions
from gramdsl.interface.selection import ModelOrigin, can_parse_programs
from gramdsl.interface.table import Table
from gramdsl.interface.time_hints import suggest_sampling_seconds
from gramdsl.report import outline
from gramdsl.storage.checkpoint import read_state
from gramdsl.storage.directory import lock_directory
from gramdsl.storage.manifest import validate_output_kind, write_generated_files
from gramdsl.syntax.quoting import quote


class Run(Displayable):
    """The result of `learn` or `Spec.fit`. With several data sets or groups, `parts` has a run for each."""

    def __init__(self, store: ResultStore, registry: Registry) -> None:
        self._store = store
        self._registry = registry

    @staticmethod
    @public_api
    def open(folder: DirectoryPath, *, plugins: Plugins = ()) -> Run:
        """Open the run directory `folder`. `plugins` must include any uninstalled plugin that it used."""
        registry = create_registry(plugins)
        return Run(DirectoryResultStore(resolve_directory(folder), registry), registry)

    @staticmethod
    @public_api
    def resume(
        folder: DirectoryPath,
        data: DataLike | None = None,
        *,
        plugins: Plugins = (),
        **options: Unpack[ResumeOptions],
    ) -> Run:
        """Resume the run in `folder`. `data` is required if it was not in a file, or has moved."""
        from gramdsl.interface.resume import resume

        path = resolve_directory(folder)
        if is_batch(path) or read_state(path).get("curve"):
            raise InputError(f"{path} is a batch or a curve, not a run", hint="use `gramdsl.resume`")
        return cast(Run, resume(path, data, plugins=plugins, **options))

    @property
    def folder(self) -> Path | None:
        """The run directory, or None if the run is not saved."""
        return self._store.directory

    @cached_property
    def parts(self) -> Mapping[str, Run]:
        """The run of each data set or group by name, if there are several."""
        return {name: Run(store, self._registry) for name, store in self._store.parts.items()}

    def summary(self) -> dict[str, Any]:
        """Return the output of `gramdsl run --json`, or for an opened run its `run.json`."""
        return self._store.summary()

    @public_api
    def save(self, folder: DirectoryPath, *, overwrite: bool = False) -> Path:
        """Write the run directory `folder`, which the commands also accept, and return its path."""
        return self._store.save(resolve_directory(folder), overwrite)

    @property
    def best(self) -> Model:
        """The model with the highest rank."""
        return self.model()

    @property
    def models(self) -> dict[str, Model]:
        """The models by name, in the order of the spec."""
        self.model()  # raises if there are several parts
        index = next(iter(self.parts.values()), self).summary()
        return {entry["name"]: self.model(entry["name"]) for entry in index["models"]}

    @property
    def verdict(self) -> str | None:
        """`finite`, `regular`, `non-regular` or `undecided`, or None if the models support no verdict."""
        return self.summary().get("verdict")

    @property
    def interrupted(self) -> bool:
        """Whether an interrupt ended the search of this run or of any part."""
        return bool(self.summary().get("interrupted")) or any(
            part.interrupted for part in self.parts.values()
        )

    @property
    def comparison(self) -> Table:
        """A row for each model and baseline, in nats. Fitting with `folds` adds held-out scores."""
        if self.parts:
            rows = [{"data": name} | row for name, part in self.parts.items() for row in part.comparison]
            return Table.from_rows("Comparison", rows)
        return Table.from_rows(
            "Comparison", self.summary().get("comparison") or outline.build_ranking_rows(self.summary())
        )

    @public_api
    def model(self, name: str | None = None) -> Model:
        """Return the model `name`, by default the best."""
        selected = self._store.select_model(name, lambda item: True, "a model")
        return Model(
            ModelOrigin.from_selection(selected),
            self._registry,
            is_fitted=True,
            suggest_seconds=self._suggest_seconds,
        )

    @public_api
    def program(self, text: str, model: str | None = None) -> Model:
        """Parse the program `text`, with the primitives, prior and likelihood of the program `model`."""
        selected = self._store.select_model(model, _is_program_model, "a program")
        return Model(ModelOrigin.from_selection(selected, Source("the program", text)), self._registry)

    @public_api
    def score(self, data: DataLike, model: str | None = None, *, unsmoothed: bool = False) -> Scores:
        """Score each row of `data` with `model`, by default the best. A grouped run uses each row's group."""
        if not (groups := self._store.map_groups(model)):
            return self.model(model).score(data, unsmoothed=unsmoothed)
        return Scores(*self._partition_by_group(data, groups, model), unsmoothed)

    @public_api
    def predict(self, data: DataLike, model: str | None = None) -> Predictions:
        """Predict the output of each row of `data` with `model`. A grouped run uses each row's group."""
        if not (groups := self._store.map_groups(model)):
            return self.model(model).predict(data)
        return Predictions(*self._partition_by_group(data, groups, model), self._suggest_seconds)

    @public_api
    def draws(self, model: str | None = None) -> Draws:
        """Return the posterior over programs of `model`, by default the best."""
        return self.model(model).draws()

    @public_api
    def sample(
        self, n: int = 10, model: str | None = None, *, seed: int | None = None
    ) -> list[tuple[str, ...]]:
        """Sample `n` sequences from `model`, by default the best."""
        return self.model(model).sample(n, seed=seed)

    @public_api
    def report(
        self, folder: DirectoryPath | None = None, *, pdf: bool = False, overwrite: bool = False
    ) -> Path:
        """Write the report to `folder`, by default inside the run directory, and return the page's path."""
        from gramdsl.report.build import build_report
        from gramdsl.report.page import PAGE_FILE

        if folder:
            output_directory = resolve_directory(folder)
        elif self.folder:
            output_directory = self.folder / "report"
        else:
            raise InputError("this run is not saved, so its report has no directory", hint="give `folder`")
        with self._store.materialize_directory() as run_directory, lock_directory(output_directory):
            validate_output_kind(output_directory, PAGE_FILE, overwrite=overwrite)
            files = build_report(run_directory, self._registry, ["svg", "pdf"] if pdf else ["svg"])
            write_generated_files(output_directory, files)
        return output_directory / PAGE_FILE

    def _suggest_seconds(self) -> int:
        return suggest_sampling_seconds(run.summary() for run in self.parts.values() or [self])

    def _partition_by_group(
        self, source: DataLike, groups: Mapping[GroupLabels, str], model_name: str | None
    ) -> tuple[InputData, list[ModelSubset]]:
        """Read `source`, and return the data with each group's row indices, subset and model."""
        first_part = self.parts[next(iter(groups.values()))]
        data = first_part.model(model_name)._read_data(source)
        titles = (self._store.parts[part_name].title for part_name in groups.values())
        hint = f"to use one group's model, give one of: {format_list(titles)}"
        if missing_traits := [trait for trait in data.per if trait not in data.traits]:
            raise InputError(f"the data has no `{missing_traits[0]}` to select each row's group", hint=hint)
        subsets: list[ModelSubset] = []
        for labels, row_indices in group_row_indices(data).items():
            if labels not in groups:
                group_name = " ".join(map(quote, labels)) or "sequences with no group"
                raise InputError(f"the run has no model for {group_name}", hint=hint)
            model = self.parts[groups[labels]].model(model_name).inner
            subsets.append((row_indices, data.only(row_indices).normalize(), model))
        return data, subsets

    @override
    def _build_display(self, is_rich: bool) -> outline.SectionGroup:
        if self.parts:
            table_names = [name for name, part in self.parts.items() if part.best.inner.family.reader()]
            summaries = {name: part.summary() for name, part in self.parts.items()}
            section = outline.build_best_models_section(summaries, table_names)
            return outline.SectionGroup("", "Runs", [section], "Each is in `parts`, under its name.")
        summary = self.summary()
        best = self.best
        is_table = best.inner.family.reader() is not None
        noun = "rows" if is_table else "sequences"
        title = f"Run on {summary['data']['sequences']:,} {noun}, with seed {summary['seed']}"
        model_sections = outline.build_sections_safely(f"The description of {best.name}", best.inner.describe)
        if not is_table:  # the last section is the model; a posterior over programs needs the others too
            model_sections = model_sections[-1:]
        result = outline.build_result_group(summary)
        return replace(result, title=title, sections=[*result.sections, *model_sections])


def _is_program_model(item: object) -> bool:
    return isinstance(item, models.Model) and can_parse_programs(item.family)
