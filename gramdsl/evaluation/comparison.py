"""Fitting a spec to each of its data sets, and sharing the budget with the refits of a comparison."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gramdsl.data.row_table import RowTable
from gramdsl.errors import InputError
from gramdsl.evaluation.cross_validation import CrossValidation, ValidationResult, choose_fold_count
from gramdsl.evaluation.held_out import HeldOutScore
from gramdsl.evaluation.model_metrics import MIN_SEQUENCES, ModelMetrics
from gramdsl.evaluation.parts import Part
from gramdsl.evaluation.run import Run
from gramdsl.extension.models import Family
from gramdsl.extension.status import FitStatus
from gramdsl.fitting.budget import Budget, compute_deadline, compute_default_seconds
from gramdsl.fitting.datasets import DatasetFits, DatasetFitter, FitRequest, report_failures
from gramdsl.fitting.time_estimates import estimate_required_seconds
from gramdsl.logs import LOG

REFIT_TIME_FRACTION = 0.6  # if every data set has a comparison
MIN_EXTENSION_FRACTION = 0.05  # of the budget, that must remain for unfinished fits to be resumed
# Stages, in the keys of stored records.
FULL_STAGE = "whole"  # all the data
FOLDS_STAGE = "folds"  # the requested folds
FALLBACK_STAGE = "doubt"  # the folds that `learn` adds
BASELINE_SUFFIX = " (baseline)"


class Comparison:
    """The fits of `run`, `learn` and each file of `batch`."""

    def __init__(self, parts: Sequence[Part], budget: Budget, families: Iterable[type[Family]]) -> None:
        """Plan the fits of `parts` within `budget`, which is the total over all sessions.

        Those of the registered `families` that are baselines are added to a spec that has several models.
        """
        self._parts = {part.name: part for part in parts}
        self._compared_names = {
            part.name: [
                name for name in part.spec.models if budget.folds or name in part.spec.compared_models
            ]
            for part in parts
        }
        self._validations = _create_validations(
            [part for part in parts if self._compared_names[part.name]], budget
        )
        baselines = {family.name + BASELINE_SUFFIX: family() for family in families if family.is_baseline}
        self._requests = {part.name: self._create_request(part, baselines) for part in parts}
        self.requests_to_compile = list(self._requests.values())
        self._refit_count = sum(
            choose_fold_count(self._parts[name].data, budget.folds) + 1 for name in self._validations
        )
        self.default_seconds = compute_default_seconds(len(parts) + self._refit_count)
        self._budget = budget.apply_default(self.default_seconds)

    def _create_request(self, part: Part, baselines: Mapping[str, Family]) -> FitRequest:
        """Return the request for all the data of `part`, with the `baselines` that apply to it."""
        models = part.spec.models
        if isinstance(part.data, RowTable) or (len(models) == 1 and part.name not in self._validations):
            baselines = {}
        spec_families = {type(family) for family in models.values()}
        baselines = {name: family for name, family in baselines.items() if type(family) not in spec_families}
        return FitRequest(
            (part.name, FULL_STAGE), part.data, models, baselines, label=part.name, is_extensible=True
        )

    def run(self, fitter: DatasetFitter) -> dict[str, Run]:
        """Return a run for each part that has a model. A part that fails does not stop the others."""
        end_time = fitter.budget.compute_end_time()
        runs = self._fit_full_data(fitter, end_time)
        runs |= self._cross_validate(runs, fitter, end_time)
        runs |= self._extend_unfinished_fits(runs, fitter, end_time)
        runs |= self._cross_validate_as_fallback(runs, fitter)

        summaries = [fit.summary() for run in runs.values() for fit in run.models + run.baselines]
        suggested_seconds = estimate_required_seconds(summaries, len(self._parts), self._refit_count)
        return {
            name: replace(
                run,
                interrupted=fitter.context.interrupted.is_set(),
                suggested_seconds=suggested_seconds if run.insufficient_names else None,
            )
            for name, run in runs.items()
        }

    def _fit_full_data(self, fitter: DatasetFitter, end_time: float) -> dict[str, Run]:
        """Fit every part on all its data, reserving some of the time until `end_time` for the refits."""
        fraction = 1 - REFIT_TIME_FRACTION * len(self._validations) / len(self._parts)
        used_seconds = sum(
            fitter.progress.get_used_seconds(request.key) for request in self._requests.values()
        )
        deadline = compute_deadline(end_time, fraction, used_seconds)
        all_fits = list(fitter.fit_datasets(self._requests.values(), len(self._requests), deadline))
        report_failures(all_fits)
        total_seconds = self._budget.seconds
        part_budget = replace(self._budget, seconds=total_seconds and total_seconds / len(self._parts))
        return {
            part.name: _build_run(part, fits, part_budget)
            for part, fits in zip(self._parts.values(), all_fits, strict=True)
            if fits.has_model
        }

    def _cross_validate(
        self, runs: Mapping[str, Run], fitter: DatasetFitter, end_time: float
    ) -> dict[str, Run]:
        """Return those of `runs` that have a comparison, with held-out scores computed by `end_time`."""

        def validate_part(name: str, part_fitter: DatasetFitter, deadline: float) -> tuple[str, Run]:
            run = runs[name]
            model_names = [*self._compared_names[name], *(fit.name for fit in run.baselines)]
            return name, self._validate_run(
                name, run, self._validations[name], model_names, part_fitter, deadline
            )

        names = [name for name in runs if name in self._validations]
        return dict(
            fitter.map_with_budget(
                validate_part, names, len(names), end_time, lambda name: (name, FOLDS_STAGE)
            )
        )

    def _extend_unfinished_fits(
        self, runs: Mapping[str, Run], fitter: DatasetFitter, end_time: float
    ) -> dict[str, Run]:
        """Resume the unfinished fits of `runs` until `end_time`, and return the runs that changed."""
        budget = fitter.budget
        if not budget.seconds or budget.steps or fitter.context.interrupted.is_set():
            return {}
        if end_time - time.monotonic() < MIN_EXTENSION_FRACTION * budget.seconds:
            return {}

        def extend_run(name: str, part_fitter: DatasetFitter, deadline: float) -> tuple[str, Run]:
            run = runs[name]
            request = self._requests[name]
            part_fitter.extend_fits(request, _list_unfinished_models(run))
            fits = part_fitter.fit_dataset(request, deadline)
            part_fitter.release_records(request)
            return name, replace(_build_run(self._parts[name], fits, run.budget), validation=run.validation)

        names = [name for name, run in runs.items() if _list_unfinished_models(run)]
        extended_runs = dict(
            fitter.map_with_budget(extend_run, names, len(names), end_time, lambda name: (name, FULL_STAGE))
        )
        # Held-out losses that exist are kept, since a second pass would have less time for them.
        unscored_runs = {name: run for name, run in extended_runs.items() if not _count_folds(run)}
        return extended_runs | self._cross_validate(unscored_runs, fitter, end_time)

    def _cross_validate_as_fallback(self, runs: Mapping[str, Run], fitter: DatasetFitter) -> dict[str, Run]:
        """Return those of `runs` whose best model does not match the data, with held-out scores.

        When every model is wrong, the shortest description need not be the one that predicts best.
        """
        budget = fitter.budget
        progress = fitter.progress

        def validate_part(name: str, part_fitter: DatasetFitter, deadline: float) -> tuple[str, Run]:
            run = runs[name]
            fits = run.models + run.baselines
            model_names = [fit.name for fit in fits if fit.model.family.is_finite_state or fit is run.best]
            try:
                validation = CrossValidation((name, FALLBACK_STAGE), run.data, None, budget.seed)
            except InputError:  # it has too few sequences that are not copies
                return name, run
            validated_run = self._validate_run(name, run, validation, model_names, part_fitter, deadline)
            return name, validated_run if _count_folds(validated_run) else run

        # An extended run has no time for these refits, but keeps those that it has made.
        names = [
            name
            for name, run in runs.items()
            if name not in self._validations
            and (budget.fallback_seconds or progress.has_results((name, FALLBACK_STAGE)))
            and not fitter.context.interrupted.is_set()
            and _is_unexplained(run)
        ]
        used_seconds = sum(progress.get_used_seconds((name, FALLBACK_STAGE)) for name in names)
        end_time = time.monotonic() + budget.fallback_seconds - used_seconds
        return dict(
            fitter.map_with_budget(
                validate_part, names, len(names), end_time, lambda name: (name, FALLBACK_STAGE)
            )
        )

    def _validate_run(
        self,
        name: str,
        run: Run,
        validation: CrossValidation,
        model_names: Sequence[str],
        fitter: DatasetFitter,
        deadline: float,
    ) -> Run:
        """Add held-out scores to `run`. A model that is not usable on all the data is not refitted."""
        request = self._requests[name]
        families = {**request.families, **request.baselines}
        fits = [fit for fit in run.models + run.baselines if fit.name in model_names]
        result = ValidationResult({})
        if any(fit.is_usable and fit.name in request.families for fit in fits):
            result = validation.run(
                {fit.name: families[fit.name] for fit in fits if fit.is_usable}, fitter, deadline
            )
        if fitter.context.interrupted.is_set():
            return run
        scores = {fit.name: result.scores.get(fit.name, HeldOutScore()) for fit in fits}
        timed_out = result.timed_out | {fit.name for fit in fits if not fit.is_usable}
        return replace(run, validation=replace(result, scores=scores, timed_out=timed_out))


def _create_validations(parts: Sequence[Part], budget: Budget) -> dict[str, CrossValidation]:
    """Return the splits of each of `parts`. One that is too small gets none, unless they all are."""
    validations = {}
    errors = {}
    for part in parts:
        try:
            validations[part.name] = CrossValidation(
                (part.name, FOLDS_STAGE), part.data, budget.folds, budget.seed
            )
        except InputError as error:
            errors[part.name] = error
    if errors and not validations:
        raise next(iter(errors.values()))
    for name, size_error in errors.items():
        LOG.warning(f"No data is held out of {name}: {size_error.message}.")
    return validations


def _build_run(part: Part, fits: DatasetFits, budget: Budget) -> Run:
    models = [fits.results[name] for name in part.spec.models if name in fits.results]
    baselines = [fit for name, fit in fits.results.items() if name not in part.spec.models]
    measures = {name: ModelMetrics(fit.model, part.data) for name, fit in fits.results.items()}
    return Run(part.spec, part.data, budget, models, False, baselines, measures)


def _list_unfinished_models(run: Run) -> list[str]:
    """Return the names of the fits to resume: those that are insufficient, or else that the verdict awaits.

    An anytime search is fitted last, so it has had the unused time already.
    """
    insufficient_names = [fit.name for fit in run.models if not fit.is_usable]
    if insufficient_names or run.validation or not run.has_verdict:
        return insufficient_names
    return [
        fit.name
        for fit in run.models
        if fit.status is FitStatus.STOPPED
        and not (fit.model.family.is_finite_state or fit.model.family.is_endless)
    ]


def _count_folds(run: Run) -> int:
    return run.validation.fold_count if run.validation else 0


def _is_unexplained(run: Run) -> bool:
    """Return whether the run has several models, and enough data to tell that the best does not match it."""
    if len(run.models) < 2 or run.data.sequences < MIN_SEQUENCES:
        return False
    return not run.measures[run.best.name].explains_data
