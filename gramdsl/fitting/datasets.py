"""Fitting a set of models to each of many data sets, with memory that does not grow with their number."""

import functools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gramdsl.data.row_table import InputData
from gramdsl.errors import CompoundInputError, InputError
from gramdsl.execution.work import StatusDisplay, Work
from gramdsl.extension.models import Family, Model
from gramdsl.extension.status import FitStatus
from gramdsl.fitting.allocation import Allocation, map_with_allocation
from gramdsl.fitting.budget import Budget, compute_deadline
from gramdsl.fitting.context import ExecutionContext
from gramdsl.fitting.progress import FitKey, Progress
from gramdsl.fitting.record import FitRecord
from gramdsl.fitting.result import FitResult
from gramdsl.logs import URGENT_LOG
from gramdsl.wording import Message

type PreparedFit = Callable[[Work], Model]


@dataclass(frozen=True)
class FitRequest:
    """The models to fit to one data set."""

    key: FitKey  # the prefix of its records' keys
    data: InputData
    families: Mapping[str, Family]  # by model name
    baselines: Mapping[str, Family] = field(default_factory=dict)  # fitted too, but no result by themselves
    label: str = ""  # for the status line
    is_optional: bool = False  # after the deadline or an interrupt, only its stored results are returned
    is_extensible: bool = False  # `extend_fits` may be called after `fit_datasets`


@dataclass
class DatasetFits:
    """The outcome of a `FitRequest`."""

    label: str
    results: dict[str, FitResult] = field(default_factory=dict)  # by model name, baselines included
    failures: dict[str, InputError] = field(default_factory=dict)  # of the models that were left out
    has_model: bool = False  # other than a baseline

    @property
    def has_unfinished_result(self) -> bool:
        return any(result.status is not FitStatus.CONVERGED for result in self.results.values())


def report_failures(all_fits: Sequence[DatasetFits]) -> None:
    """Warn of each model that was left out. If no data set has a model, raise the first failure instead."""
    errors = []
    for fits in all_fits:
        location = f"on {fits.label}, " if fits.label else ""
        for name, error in fits.failures.items():
            errors.append(InputError(t"{location}model `{name}`: {error.message}", error.span, error.hint))
    if errors and not any(fits.has_model for fits in all_fits):
        raise errors[0]
    for error in errors:
        hint = t"\n  hint: {error.hint}" if error.hint else ""
        URGENT_LOG.warning(Message(t"Left out: {error.message}{hint}"))


class CompiledModels:
    """The prepared fits of a command. The constructor compiles all kernels, before the clock starts."""

    def __init__(self, requests: Sequence[FitRequest], context: ExecutionContext) -> None:
        """Raise the first family's error if no model can be fitted to the only data set."""
        self._first_data = requests[0].data
        self._fits: dict[int, PreparedFit] = {}  # by `id` of the family, for `_first_data` only
        seen_families: dict[int, Family] = {}
        errors = {}
        for request in requests:
            for name, family in {**request.families, **request.baselines}.items():
                if id(family) not in seen_families:
                    seen_families[id(family)] = family
                    errors[name] = self._compile_family(family, request.data)
        if len(requests) == 1 and all(errors.get(name) for name in requests[0].families):
            raise next(error for error in errors.values() if error)
        if context.cluster:
            context.cluster.compile_families([seen_families[key] for key in self._fits], self._first_data)

    def _compile_family(self, family: Family, data: InputData) -> InputError | None:
        """Prepare `family` for `data`, and return its error if the data exceeds its limits.

        An error in a source file is raised instead.
        """
        try:
            fit = family.prepare(data)
        except InputError as error:
            if error.span or isinstance(error, CompoundInputError):
                raise
            return error
        if data is self._first_data:
            self._fits[id(family)] = fit
        return None

    def take_fit(self, family: Family, data: InputData) -> PreparedFit | None:
        """Return the fit that compiling prepared, if it is for `data`, and stop holding its buffers."""
        return self._fits.pop(id(family), None) if data is self._first_data else None


@dataclass(frozen=True)
class DatasetFitter:
    """A runner that fits models within one budget, and resumes from the records in `progress`."""

    context: ExecutionContext
    compiled_models: CompiledModels
    budget: Budget
    progress: Progress
    show: StatusDisplay

    def fit_datasets(
        self, requests: Iterable[FitRequest], request_count: int, end_time: float
    ) -> Iterator[DatasetFits]:
        """Lazily yield the fits of each request, in order. The requests share the time until `end_time`."""

        def fit_and_release(request: FitRequest, fitter: DatasetFitter, deadline: float) -> DatasetFits:
            fits = fitter.fit_dataset(request, deadline)
            self.release_records(request, will_reopen=request.is_extensible and fits.has_unfinished_result)
            return fits

        return self.map_with_budget(fit_and_release, requests, request_count, end_time, lambda item: item.key)

    def map_with_budget[Item, Result](
        self,
        function: Callable[[Item, DatasetFitter, float], Result],
        items: Iterable[Item],
        item_count: int,
        end_time: float,
        get_key: Callable[[Item], FitKey],
    ) -> Iterator[Result]:
        """Lazily call `function` on each item, with a fitter that has its threads, and with its deadline."""

        def call_with_budget(item: Item, allocation: Allocation) -> Result:
            used_seconds = self.progress.get_used_seconds(get_key(item))
            fitter = replace(self, budget=replace(self.budget, threads=allocation.threads))
            return function(item, fitter, compute_deadline(end_time, allocation.time_fraction, used_seconds))

        return map_with_allocation(
            call_with_budget, items, item_count, self.budget.threads, bool(self.context.cluster)
        )

    def fit_dataset(self, request: FitRequest, end_time: float) -> DatasetFits:
        """Fit the models of `request` in sequence, until `end_time`.

        Unused time goes to the later models, and one that fails is left out. The records stay in memory until
        `release_records`.
        """
        named_families = {**request.baselines, **request.families}.items()
        families = dict(sorted(named_families, key=lambda item: item[1].is_endless))
        records = {name: self.progress.open_record((*request.key, name)) for name in families}
        weights = {
            name: families[name].appetite(request.data) for name in families if not records[name].is_done
        }
        if request.is_optional and time.monotonic() >= end_time:
            weights.clear()

        fits = DatasetFits(request.label)
        for name, record in records.items():
            if name in weights and not self._is_interrupted(request, fits):
                deadline = compute_deadline(
                    end_time, weights[name] / sum(weights.values()), record.used_seconds
                )
                del weights[name]
                try:
                    self._fit_model(name, families[name], record, request, fits, deadline)
                except InputError as error:
                    if not record.result:
                        fits.failures[name] = error
            if record.result:
                fits.results[name] = record.result
                fits.has_model |= name in request.families
        return fits

    def extend_fits(self, request: FitRequest, model_names: Iterable[str]) -> None:
        """Make the next `fit_dataset` resume the fits of `request` that have `model_names`."""
        for name in model_names:
            self.progress.open_record((*request.key, name)).reset_budget(is_extended=True)

    def release_records(self, request: FitRequest, will_reopen: bool = False) -> None:
        """Call `Progress.release_record` for each model of `request`."""
        for name in {**request.baselines, **request.families}:
            self.progress.release_record((*request.key, name), will_reopen)

    def _is_interrupted(self, request: FitRequest, fits: DatasetFits) -> bool:
        """Return whether an interrupt stops the next fit. A command continues until it has a model."""
        if not self.context.interrupted.is_set():
            return False
        if request.is_optional or fits.has_model:
            return True
        return self.progress.has_results() and not self.progress.has_results(request.key)

    def _fit_model(
        self,
        name: str,
        family: Family,
        record: FitRecord,
        request: FitRequest,
        fits: DatasetFits,
        deadline: float,
    ) -> None:
        """Fit `family` until `deadline`, given the previous `fits`, and store the result in `record`."""

        def show_with_label(get_status: Callable[[], str]) -> None:
            self.show(lambda: f"{request.label}: {get_status()}")

        budget = self.budget
        cluster = self.context.cluster
        work = Work(budget.seed, budget.threads, budget.steps, deadline, self.context.interrupted)
        work.show_status = show_with_label if request.label else self.show
        work.earlier = [result.model for result in fits.results.values()]
        work.cluster = cluster.executor if cluster else None
        prepared_fit = self.compiled_models.take_fit(family, request.data)
        job = functools.partial(_prepare_and_fit, family, request.data)
        if cluster and work.threads == 1:  # with more threads, its tasks and jobs go to workers instead
            record.run_fit(name, lambda work: work.dispatch_job(job, returns_state=True), work)
        else:
            record.run_fit(name, functools.partial(_run_fit, prepared_fit) if prepared_fit else job, work)


def _prepare_and_fit(family: Family, data: InputData, work: Work) -> tuple[Model, dict[str, Any]]:
    return _run_fit(family.prepare(data), work)


def _run_fit(fit: PreparedFit, work: Work) -> tuple[Model, dict[str, Any]]:
    """Call `fit`, and return the model and its summary, which always has a `status`."""
    model = fit(work)
    summary = {"status": _infer_status(model.family, work), **model.summary()}
    if work.steps:  # the time of a few steps is mostly setup, so it must not be extrapolated
        summary.pop("usable_fraction", None)
    return model, summary


def _infer_status(family: Family, work: Work) -> FitStatus:
    """Return the status of a fit whose family reports none."""
    if work.usage.was_denied and not work.usage.was_granted:
        return FitStatus.INSUFFICIENT
    if family.is_endless or work.is_exhausted or work.has_exhausted_part:
        return FitStatus.STOPPED
    return FitStatus.CONVERGED
