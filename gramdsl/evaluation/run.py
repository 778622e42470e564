"""A run: every model of a spec, fitted to one data set."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gramdsl.compiler.spec import CheckedSpec
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import format_list
from gramdsl.evaluation.cross_validation import ValidationResult
from gramdsl.evaluation.equivalence import unify_description_lengths
from gramdsl.evaluation.held_out import HeldOutScore
from gramdsl.evaluation.model_metrics import ModelMetrics
from gramdsl.evaluation.ranking import Ranking, rank_models
from gramdsl.evaluation.verdict import Verdict, decide_verdict
from gramdsl.fitting.budget import Budget
from gramdsl.fitting.result import FitResult


@dataclass(frozen=True)
class Run:
    """The fits of a spec's models to one data set, with their ranking, table and verdict."""

    spec: CheckedSpec
    data: InputData
    budget: Budget
    models: list[FitResult]
    interrupted: bool
    baselines: list[FitResult]  # shown beside several models, but neither ranked nor stored
    measures: Mapping[str, ModelMetrics]  # by model name, baselines included
    validation: ValidationResult | None = None
    suggested_seconds: int | None = None  # for the whole command, if a fit of this run needs more time

    @property
    def held_out_scores(self) -> Mapping[str, HeldOutScore]:
        return self.validation.scores if self.validation else {}

    @cached_property
    def ranking(self) -> Ranking:
        return rank_models(
            self.models,
            self.held_out_scores,
            self.spec.compared_models,
            lambda fit: self.measures[fit.name].explains_data,
        )

    @property
    def best(self) -> FitResult:
        """The model that later commands use by default, even if the ranking is not decided."""
        return self.ranking.top_fit

    @property
    def group(self) -> dict[str, str]:
        """The labels that all its data has in common, if it is one group."""
        return {name: self.data.traits[name][0] for name in self.data.per}

    @property
    def insufficient_names(self) -> list[str]:
        """The models whose fit, or whose refit on held-out data, ended before it was usable."""
        timed_out = self.validation.timed_out if self.validation else ()
        return [fit.name for fit in self.models if not fit.is_usable or fit.name in timed_out]

    @cached_property
    def description_lengths(self) -> dict[str, float]:
        return unify_description_lengths(self.models + self.baselines, self.data)

    @cached_property
    def comparison(self) -> list[dict[str, Any]]:
        """A row for each model, if there are several or if data was held out."""
        fits = sorted(
            self.models + self.baselines,
            key=lambda fit: (not fit.is_usable and fit is not self.best, fit.description_length),
        )
        return [self._build_row(fit) for fit in fits] if len(fits) > 1 or self.validation else []

    def _build_row(self, fit: FitResult) -> dict[str, Any]:
        """Return the row of `fit` in the comparison table."""
        row: dict[str, Any] = {
            "model": fit.name,
            "status": str(fit.status),
            "description_length": self.description_lengths[fit.name],
            "log_likelihood": fit.log_likelihood,
        }
        if fit.metrics.min_description_length < fit.description_length:
            row["min_description_length"] = fit.metrics.min_description_length
        if not self.interrupted:
            row |= self.measures[fit.name].compute_columns()
        if self.validation and fit.name in self.validation.scores:
            row |= asdict(self.validation.scores[fit.name])
            if fit.name in self.validation.length_scores:
                row |= asdict(self.validation.length_scores[fit.name])
        return row

    @property
    def has_verdict(self) -> bool:
        """Whether the spec has both a finite-state family and another."""
        return len({family.is_finite_state for family in self.spec.models.values()}) == 2

    @cached_property
    def verdict(self) -> Verdict | None:
        if not self.has_verdict or isinstance(self.data, RowTable):
            return None
        fits = self.models + self.baselines
        return decide_verdict(fits, self.data, self.spec.models, was_interrupted=self.interrupted)

    @property
    def caveats(self) -> list[str]:
        """Sentences on the results that were withheld, or computed from fewer folds than planned."""
        caveats = []
        if self.insufficient_names:
            caveats.append(
                f"The budget was too small for a usable fit of: {format_list(self.insufficient_names)}."
            )
        bounded_names = [
            fit.name for fit in self.models if fit.metrics.min_description_length < fit.description_length
        ]
        if bounded_names:
            caveats.append(
                f"The description length is only an upper bound for: {format_list(bounded_names)}."
            )
        validation = self.validation
        if validation and 0 < validation.fold_count < validation.planned_fold_count:
            caveats.append(
                f"The budget supported {validation.fold_count} of the {validation.planned_fold_count} splits."
            )
        unscored_names = [
            fit.name
            for fit in self.models
            if self.held_out_scores.get(fit.name) == HeldOutScore()
            and fit.name not in self.insufficient_names
        ]
        if unscored_names:
            caveats.append(f"No exact held-out loss can be computed for: {format_list(unscored_names)}.")
        return caveats

    def summary(self) -> dict[str, Any]:
        """Return the run as `--json` prints it."""
        return {
            "best": self.best.name if self.ranking.is_decided else None,
            "default_model": self.best.name,
            "verdict": self.verdict and self.verdict.word,
            "evidence": self.verdict.evidence if self.verdict else [],
            "comparison": self.comparison,
            "held_out_splits": self.validation.fold_count if self.validation else 0,
            "caveats": self.caveats,
            # It is measured on the clock, and the output under a step limit must be reproducible.
            "suggested_seconds": None if self.budget.steps else self.suggested_seconds,
            "seed": self.budget.seed,
            "interrupted": self.interrupted,
            "data": {
                "sequences": self.data.sequences,
                "tokens": self.data.tokens,
                "alphabet": () if isinstance(self.data, RowTable) else self.data.alphabet,
                "reading": self.data.reading,
                "sha256": self.data.digest,
            },
            "models": [self._summarize_fit(fit) for fit in self.models],
            "baselines": [self._summarize_fit(fit) for fit in self.baselines],
        }

    def _summarize_fit(self, fit: FitResult) -> dict[str, Any]:
        return fit.summary() | {"description_length": self.description_lengths[fit.name]}


def has_supported_result(runs: Collection[Run]) -> bool:
    """Return whether some fit supports the held-out losses, or the table of data sets, that were asked for.

    A run on one data set without held-out data asks for neither: its models so far are its result.
    """
    validated_runs = [run for run in runs if run.validation]
    if validated_runs:
        return any(
            fit.name not in run.insufficient_names
            for run in validated_runs
            for fit in run.models
            if fit.name in run.held_out_scores
        )
    return len(runs) == 1 or any(fit.is_usable for run in runs for fit in run.models)


def summarize_runs(runs: Mapping[str, Run], directory: Path | None) -> dict[str, Any]:
    """Return the result as `--json` prints it. Several runs have no one best model."""
    summaries = {
        name: run.summary() | {"out": directory and str(directory / name)} for name, run in runs.items()
    }
    if "" in summaries:
        return summaries[""]
    return {
        "best": None,
        "verdict": None,
        "seed": next(iter(runs.values())).budget.seed,
        "interrupted": any(run.interrupted for run in runs.values()),
        "out": directory and str(directory),
        "runs": [{"name": name} | summary for name, summary in summaries.items()],
    }
