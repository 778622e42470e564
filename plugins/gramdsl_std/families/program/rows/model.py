"""This module presents a posterior over programs with inputs as a model of rows."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np

from gramdsl.api import Draws, InputError, Model, Section, Source, Trees
from gramdsl.compiler.expressions import Application, iterate_subexpressions
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.data.row_table import RowTable
from gramdsl.extension.models import UNSUPPORTED_KEY, ScoreBounds
from gramdsl.runtime.primitives import Primitive
from gramdsl.syntax.formatting import format_options
from gramdsl_std.families.program import execution
from gramdsl_std.families.program.ensemble import Ensemble
from gramdsl_std.families.program.enumeration import ROUNDING_ERROR
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.report import (
    MAX_DISPLAYED_PROGRAMS,
    build_programs_table,
    build_search_sections,
)
from gramdsl_std.families.program.rows.agreement import RunAgreement
from gramdsl_std.families.program.rows.evaluator import RowEvaluator
from gramdsl_std.families.program.rows.layout import TableLayout
from gramdsl_std.families.program.rows.predictions import INTERVAL_KEYS, Predictor, WeightedProgram

OPERATIONS_PER_PROGRAM = 30.0  # the estimated cost of scoring one row


@dataclass(eq=False)
class FunctionModel(Model):
    """Scores and predictions are averages over the ensemble."""

    family: ProgramOptions
    layout: TableLayout
    ensemble: Ensemble
    programs: list[dict[str, Any]]  # summary entries, best first
    search_summary: dict[str, Any]
    history: dict[str, Any] | None = None
    program_grammar: Grammar | None = None  # derives only the program that a user wrote

    def __post_init__(self) -> None:
        self.alphabet = tuple(self.layout.alphabet)

    @cached_property
    def _grammars(self) -> Mapping[int, Grammar]:
        """The grammar for each factor count in the ensemble."""
        factor_counts = {member.factors for member in self.ensemble.members}
        if self.program_grammar:
            return dict.fromkeys(factor_counts, self.program_grammar)
        if not factor_counts <= set(self.family.factors):
            raise InputError("a stored program has too many factors: the run directory is damaged")
        return {count: self.layout.build_grammar(self.family.hypotheses, count) for count in factor_counts}

    @cached_property
    def _weighted_programs(self) -> list[WeightedProgram]:
        """The derivation and the normalised probability of each member of the ensemble."""
        probabilities = np.array(self.ensemble.probabilities)
        max_nodes = self.family.limits.nodes
        return [
            WeightedProgram(
                member.factors, member.decode_nodes(self._grammars[member.factors], max_nodes), probability
            )
            for member, probability in zip(
                self.ensemble.members, probabilities / probabilities.sum(), strict=True
            )
        ]

    def _create_evaluator(self, data: RowTable, reads_outputs: bool) -> RowEvaluator:
        """Return an evaluator of `data` with wide limits on each path, but the search's limits on paths."""
        limits = self.family.limits
        wide_limits = dataclasses.replace(
            execution.widen_limits(limits), steps=limits.steps, outputs=limits.outputs
        )
        options = dataclasses.replace(self.family, limits=wide_limits)
        return RowEvaluator.from_data(options, self.layout, self._grammars, data, reads_outputs)

    @override
    def log_probabilities(self, data: RowTable) -> np.ndarray:
        evaluator = self._create_evaluator(data, reads_outputs=True)
        total = np.full(len(evaluator.table.rows.answers), -np.inf)
        for factor_count, nodes, probability in self._weighted_programs:
            if probability:
                scores = evaluator.scorer.log_probabilities(evaluator.load_program(factor_count, nodes))
                np.logaddexp(total, scores + np.log(probability), out=total)
        return np.asarray(total[evaluator.table.observation_indices])

    @override
    def compute_score_bounds(self, data: RowTable) -> ScoreBounds:
        """Bound each row's score. A random path with no output may have been cut off by a limit."""
        lower = self.log_probabilities(data)
        if not self.layout.output or not any(map(_has_random_rule, self._grammars.values())):
            return ScoreBounds(lower, lower)
        evaluator = self._create_evaluator(data, reads_outputs=False)
        missing = 1 - Predictor(evaluator, self._weighted_programs).compute_output_probabilities()
        max_density = 1 / (evaluator.likelihood.get_noise_scale() or 1)
        with np.errstate(divide="ignore"):
            log_missing = np.log(np.where(missing > ROUNDING_ERROR, missing, 0) * max_density)
        return ScoreBounds(lower, np.logaddexp(lower, log_missing[evaluator.table.case_indices]))

    @override
    def predict(self, data: RowTable) -> list[dict[str, Any]]:
        evaluator = self._create_evaluator(data, reads_outputs=False)
        ensemble = self.ensemble
        if reason := ensemble.find_unsupported_reason(self.search_summary.get("status")):
            empty_prediction = Predictor(evaluator, self._weighted_programs).create_empty_prediction(reason)
            return [empty_prediction] * len(data.counts)
        agreement = RunAgreement(ensemble.chains, len(ensemble.members)) if ensemble.chains else None
        predictions = Predictor(evaluator, self._weighted_programs, agreement).predict_cases()
        if disagreement := ensemble.find_disagreement():
            for prediction in predictions:
                if "low" in prediction:
                    prediction |= dict.fromkeys(INTERVAL_KEYS) | {UNSUPPORTED_KEY: disagreement}
        return [predictions[case] for case in evaluator.table.case_indices.tolist()]

    @override
    def draws(self) -> Draws | None:
        if not self.ensemble.metrics:
            return None
        return self.ensemble.build_draws(self._grammars.__getitem__, self.search_summary.get("status"))

    @override
    def scoring_work(self, lengths: np.ndarray) -> np.ndarray:
        return np.full(len(lengths), OPERATIONS_PER_PROGRAM * len(self.ensemble.members))

    @override
    def summary(self) -> dict[str, Any]:
        return self.programs[0] | self.search_summary | self.ensemble.metrics | {"programs": self.programs}

    @override
    def save(self) -> dict[str, Any]:
        return {
            "spec": self.family.format_spec(),
            "layout": dataclasses.asdict(self.layout),
            "programs": self.programs,
            "search": self.search_summary,
            "history": self.history,
            "posterior": self.ensemble.save(),
        }

    @property
    def _best_program(self) -> CheckedProgram:
        return CheckedProgram.from_source(
            Source("the stored program", self.programs[0]["text"]), self.family.hypotheses
        )

    def _build_table_sections(self, max_programs: int) -> Iterator[Section]:
        title = f"The best programs, of {self.search_summary['proposals']:,} proposals"
        yield Section(title, table=build_programs_table(self.programs[:max_programs]))
        if self.ensemble.metrics:
            yield self.ensemble.build_section()
        yield Section("The likelihood of new rows", format_options(self.family.likelihood))

    @override
    def describe(self) -> Iterator[Section]:
        yield from self._build_table_sections(MAX_DISPLAYED_PROGRAMS)
        yield Section("The best program", self._best_program.indented_text)

    @override
    def report(self, data: RowTable | None) -> Iterator[Section]:
        yield Section(
            "The best program", self._best_program.indented_text, figure=Trees(self._best_program.trees)
        )
        yield from self._build_table_sections(len(self.programs))
        yield from build_search_sections(self.search_summary, self.history, self.programs[0]["log_posterior"])


def _has_random_rule(grammar: Grammar) -> bool:
    parts = (part for rule in grammar.rules for part in iterate_subexpressions(rule.template))
    operators = (part.operator for part in parts if isinstance(part, Application))
    return any(isinstance(operator, Primitive) and operator.is_random for operator in operators)
