"""A checked spec, and the functions that fit its models.

The modules that fit and store runs are imported on first use, so that checking a spec starts quickly.
"""

import copy
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, override

import gramdsl
from gramdsl.compiler import spec as compiled
from gramdsl.compiler.spec import check_spec, get_shipped_spec_path, read_spec
from gramdsl.data.contracts import Reader
from gramdsl.errors import InputError, Source
from gramdsl.evaluation.parts import override_data
from gramdsl.extension.models import Family, Written
from gramdsl.extension.sections import Section
from gramdsl.fitting.budget import Budget
from gramdsl.fitting.context import open_context
from gramdsl.interface.arguments import (
    DirectoryPath,
    Plugins,
    create_registry,
    format_item_call,
    rebase_path,
    resolve_directory,
    validate_integer,
)
from gramdsl.interface.data import DataLike, convert_to_data
from gramdsl.interface.data_validation import check_data
from gramdsl.interface.data_view import SpecData
from gramdsl.interface.decorators import public_api
from gramdsl.interface.display import Displayable
from gramdsl.interface.learn_spec import LEARN, add_plugin_families, allow_fallback_validation
from gramdsl.interface.searching import (
    SearchOptions,
    fit_runs,
    get_frontend,
    open_search_context,
    parse_budget,
)
from gramdsl.interface.selection import ModelOrigin, select_block
from gramdsl.report.outline import SectionGroup
from gramdsl.storage.plan import Plan

if TYPE_CHECKING:
    from gramdsl.storage.destination import Destination

DEFAULT_SPEC_NAME = "the spec"


class Spec(Displayable):
    """A checked spec. Paths in `text` are relative to the working directory at the time of construction."""

    @public_api
    def __init__(self, text: str = "", *, plugins: Plugins = ()) -> None:
        if not isinstance(text, str) or (text.endswith(".gram") and "\n" not in text):
            raise InputError("`Spec` takes the text of a spec", hint="for a file, use Spec.read(path)")
        self._registry = create_registry(plugins)
        self._checked = check_spec(Source(DEFAULT_SPEC_NAME, text), self._registry)
        self._directory = Path.cwd()

    @classmethod
    @public_api
    def read(cls, path: str | os.PathLike[str], *, plugins: Plugins = ()) -> Spec:
        """Read the spec at `path`, which is a file or the name of a shipped spec."""
        spec = cls(plugins=plugins)
        spec._checked = read_spec(Path(path).expanduser(), spec._registry)
        return spec

    @property
    def text(self) -> str:
        """The source text."""
        return self._checked.sources[0].text

    @public_api
    def with_model(self, name: str, family: str, /, **options: object) -> Spec:
        """Return a copy of the spec with the additional line `model name = family(option: value, ...)`."""
        line = f"model {name} = {format_item_call(self._registry, Family, family, options)}"
        extended_spec = copy.copy(self)
        source = self._spec.sources[0]
        text = "\n".join(filter(None, [source.text.rstrip(), line, ""])) + "\n"
        # The text no longer matches that file, but its paths are still relative to that directory.
        path = Path(source.name).with_name(DEFAULT_SPEC_NAME)
        extended_spec._checked = check_spec(Source(str(path), text), self._registry)
        return extended_spec

    @public_api
    def fit(
        self,
        data: DataLike | None = None,
        *,
        folds: int | None = None,
        out: DirectoryPath | None = None,
        overwrite: bool = False,
        **options: Unpack[SearchOptions],
    ) -> gramdsl.Run:
        """Fit every model to `data`, by default the spec's data. An interrupt returns the best so far.

        With `out`, the run is checkpointed and saved in that directory, for `Run.resume`.
        """
        budget = parse_budget(options, SearchOptions, folds)
        return self._fit(self._create_plan(data), budget, out, overwrite, options)

    @public_api
    def compare(
        self, data: DataLike | None = None, *, folds: int = 5, **options: Unpack[SearchOptions]
    ) -> gramdsl.Table:
        """Fit every model with `folds`-fold cross-validation, and return the comparison table."""
        return self.fit(data, folds=folds, **options).comparison

    @public_api
    def curve(
        self,
        data: DataLike | None = None,
        sizes: Iterable[int] | None = None,
        *,
        shuffle: bool = True,
        out: DirectoryPath | None = None,
        overwrite: bool = False,
        **options: Unpack[SearchOptions],
    ) -> gramdsl.Curve:
        """Fit every model to n rows, for each n in `sizes`, and score it on the rest.

        The rows are drawn at random, or without `shuffle` in the order of the file. With `out`, the
        curve is checkpointed and saved in that directory.
        """
        from gramdsl.evaluation.curves import CurveOptions
        from gramdsl.interface.curve import create_curve_destination, fit_curve
        from gramdsl.interface.session import Session

        budget = parse_budget(options, SearchOptions)
        if sizes is not None:
            sizes = sizes if isinstance(sizes, Iterable) else [sizes]
            sizes = [validate_integer("sizes", size, 1) for size in sizes]
        curve_options = CurveOptions(sizes, shuffle)
        destination = _create_destination(out, overwrite, options, create_curve_destination)
        with (
            open_search_context(options, self._registry) as context,
            Session.begin(self._create_plan(data), budget, context, destination, curve_options) as session,
        ):
            return fit_curve(session, curve_options, options)

    @public_api
    def batch(
        self,
        files: DataLike,
        *,
        out: DirectoryPath | None = None,
        family: str | None = None,
        folds: int | None = None,
        **options: Unpack[SearchOptions],
    ) -> gramdsl.Batch:
        """Fit every model, or those of one `family`, to each of `files`, with a run for each inside `out`."""
        from gramdsl.interface.batch import BatchSession
        from gramdsl.interface.batch_result import fit_batch

        budget = parse_budget(options, SearchOptions, folds)
        plan = self._create_plan(files, family)
        if not plan.files:
            raise InputError("a batch takes files", hint="give a pattern, or a list of `Path`s")
        destination = _create_destination(out, False, options)
        if destination is None:
            raise InputError("a batch needs a directory for its runs", hint="give `out`")
        with (
            open_context(self._registry, options.get("threads") or 0, options.get("cluster")) as context,
            BatchSession.begin(plan, budget, context, destination) as session,
        ):
            return fit_batch(session, options)

    @public_api
    def model(self, name: str | None = None) -> gramdsl.Model:
        """Return the grammar, automaton or HMM that the block `name` declares, by default the only one."""
        selected = select_block(
            self._spec, self._name, name, lambda item: isinstance(item, Written), Written.noun
        )
        return gramdsl.Model(ModelOrigin.from_selection(selected), self._registry)

    @public_api
    def program(self, text: str, model: str | None = None) -> gramdsl.Model:
        """Parse the program `text`, with the primitives, prior and likelihood of the program `model`."""
        return gramdsl.Model(
            ModelOrigin.from_spec(self._spec, self._name, model, Source("the program", text)), self._registry
        )

    @public_api
    def check(self, data: DataLike | None = None) -> list[str]:
        """Validate `data` for every model without compiling, and return a description of each data set."""
        plan = self._create_plan(data)
        return check_data(override_data(plan.spec, plan.data, plan.reading))

    @public_api
    def read_data(self, data: DataLike | None = None, *, name: str | None = None) -> SpecData:
        """Read and prepare the data set `name`, by default the last, from its files or from `data`."""
        plan = self._create_plan(data)
        reading = replace(plan.reading, registered_readers=tuple(self._registry.get_items(Reader)))
        return SpecData(override_data(plan.spec, plan.data, plan.reading), name, reading)

    @property
    def model_names(self) -> list[str]:
        """The names of the models, in the order of the spec."""
        return list(self._checked.models)

    @property
    def _spec(self) -> compiled.CheckedSpec:
        """The checked spec, with its paths still relative to the directory in which it was constructed."""
        source = self._checked.sources[0]
        path = rebase_path(Path(source.name), self._directory)
        if path != Path(source.name):
            self._checked = check_spec(Source(str(path), source.text), self._registry)
        return self._checked

    @property
    def _name(self) -> str:
        return self._spec.sources[0].name

    def _create_plan(self, data: DataLike | None, family: str | None = None) -> Plan:
        """Return the plan that fits the models of `family`, or all models, to `data` or the spec's data."""
        spec = add_plugin_families(self._spec, self._registry, family)
        if data is None:
            return Plan(spec, family=family)
        data = convert_to_data(data, self._registry)
        return Plan(spec, data._resolved_content, data._read_options, family)

    def _fit(
        self, plan: Plan, budget: Budget, out: DirectoryPath | None, overwrite: bool, options: SearchOptions
    ) -> gramdsl.Run:
        """Fit `plan` within `budget` in a new session, and save the run in `out` if it is set."""
        from gramdsl.interface.session import Session

        destination = _create_destination(out, overwrite, options)
        with (
            open_search_context(options, self._registry) as context,
            Session.begin(plan, budget, context, destination) as session,
        ):
            return gramdsl.Run(fit_runs(session, options), self._registry)

    @override
    def _build_display(self, is_rich: bool) -> SectionGroup:
        return SectionGroup("", "Spec", [Section("", self.text)])


def _create_destination(
    out: DirectoryPath | None,
    overwrite: bool,
    options: SearchOptions,
    create: Callable[[Path, bool, bool], Destination] | None = None,
) -> Destination | None:
    """Return the destination `out`, or else the frontend's numbered default if it has one."""
    from gramdsl.storage.destination import Destination

    create = create or Destination
    path = get_frontend(options).default_directory if out is None else resolve_directory(out)
    return None if path is None else create(path, overwrite, out is None)


@public_api
def learn(
    data: DataLike,
    family: str | None = None,
    *,
    folds: int | None = None,
    out: DirectoryPath | None = None,
    overwrite: bool = False,
    plugins: Plugins = (),
    **options: Unpack[SearchOptions],
) -> gramdsl.Run:
    """Fit the shipped spec `learn` to `data`, with every model family or only with `family`."""
    spec = Spec.read(get_shipped_spec_path(LEARN), plugins=plugins)
    budget = allow_fallback_validation(parse_budget(options, SearchOptions, folds))
    return spec._fit(spec._create_plan(data, family), budget, out, overwrite, options)
