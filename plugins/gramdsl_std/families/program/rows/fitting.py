"""This module creates a model of a table's rows, by a search or from a program that a user wrote."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from gramdsl.api import Draws, RowLikelihood, Work, compile_kernel
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.prior_tables import compile_grammar
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.data.row_table import RowTable
from gramdsl_std.families.program.assessment import (
    compute_constant_penalty,
    compute_derivation_log_prior,
    compute_log_prior,
    summarize_scores,
)
from gramdsl_std.families.program.ensemble import Ensemble, EnsembleMember, format_template
from gramdsl_std.families.program.execution import create_trivial_derivation
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.pooling import pool_draws
from gramdsl_std.families.program.rows.evaluator import RowEvaluator
from gramdsl_std.families.program.rows.layout import TableLayout
from gramdsl_std.families.program.rows.model import FunctionModel
from gramdsl_std.families.program.rows.predictions import OutputCollector
from gramdsl_std.families.program.search import ProgramSearch
from gramdsl_std.families.program.search_results import ScoredDerivation
from gramdsl_std.families.program.space import create_no_program_error


class RowFitter:
    """Fits programs to a table. The constructor compiles every kernel that `fit` and its model need."""

    def __init__(self, options: ProgramOptions, data: RowTable) -> None:
        self._options = options
        self._search = ProgramSearch(options, data)
        self._space = self._search.space
        self._space.layout.log_columns(options.hypotheses, data)
        self._evaluator = RowEvaluator(options, self._space.grammars, self._space.table)
        compile_kernel(OutputCollector.add_outputs)

    def fit(self, work: Work) -> FunctionModel:
        """Search within the budget of `work`, and return the posterior as a model."""
        options, search, space = self._options, self._search, self._space
        results = search.run(work)
        if not results.best_derivations:
            raise create_no_program_error()
        members = list(map(self._create_member, results.best_derivations))
        ensemble = pool_draws(options.sampler, results) or Ensemble.from_members(members)
        search_summary = search.summarize_results(results, ensemble.has_converged)
        draws = ensemble.build_draws(space.get_grammar, search_summary["status"])
        programs = self._summarize_programs(results.best_derivations, members, draws)

        best = results.best_derivations[0]
        grammar = space.get_grammar(best.factor_count)
        constant_penalty = compute_constant_penalty(grammar, best.nodes, space.data.sequences)
        programs[0]["description_length"] = constant_penalty - programs[0]["log_posterior"]
        options = _resolve_likelihood(options, self._evaluator, best.factor_count, best.nodes)
        history = search.build_history(results)
        return FunctionModel(options, space.layout, ensemble, programs, search_summary, history)

    def _create_member(self, derivation: ScoredDerivation) -> EnsembleMember:
        grammar = self._space.grammars[derivation.factor_count]
        log_prior = compute_derivation_log_prior(self._options, grammar, derivation.nodes)
        log_likelihood = derivation.log_posterior - log_prior
        return EnsembleMember.from_nodes(derivation.factor_count, derivation.nodes, log_prior, log_likelihood)

    def _summarize_programs(
        self, derivations: list[ScoredDerivation], members: list[EnsembleMember], draws: Draws
    ) -> list[dict[str, Any]]:
        """Return a summary entry for each of `derivations`, with its template's probability in `draws`."""
        probabilities = draws.pool_by_template()
        entries = []
        for derivation, member in zip(derivations, members, strict=True):
            program = self._space.decode_program(derivation)
            template = format_template(self._space.get_grammar(derivation.factor_count), derivation.nodes)
            probability = None if draws.unsupported_reason else probabilities.get(template, 0.0)
            entry = summarize_scores(program, member.log_prior, member.log_likelihood)
            entries.append(entry | {"template": template, "probability": probability})
        return entries


def create_function_model(options: ProgramOptions, program: CheckedProgram, data: RowTable) -> FunctionModel:
    """Return a model whose only program is `program`, with its scores on `data`."""
    factor_count = len(program.bodies)
    nodes = create_trivial_derivation(program)
    likelihood = cast(RowLikelihood, options.likelihood)
    layout = TableLayout.infer(options.hypotheses, likelihood, data, program.bodies)
    prior_grammar = compile_grammar(layout.build_grammar(options.hypotheses, factor_count), 1)
    log_prior = compute_log_prior(options, prior_grammar, program)
    grammar = Grammar.from_program(program, layout.alphabet)
    evaluator = RowEvaluator.from_data(options, layout, {factor_count: grammar}, data, reads_outputs=True)
    log_likelihood = evaluator.scorer.log_likelihood(evaluator.load_program(factor_count, nodes))
    ensemble = Ensemble([EnsembleMember.from_nodes(factor_count, nodes, log_prior, log_likelihood)], [1.0])
    programs = [summarize_scores(program, log_prior, log_likelihood)]
    options = _resolve_likelihood(options, evaluator, factor_count, nodes)
    return FunctionModel(options, layout, ensemble, programs, {}, program_grammar=grammar)


def _resolve_likelihood(
    options: ProgramOptions, evaluator: RowEvaluator, factor_count: int, nodes: np.ndarray
) -> ProgramOptions:
    """Return `options` with the likelihood's `auto` options estimated under the derivation `nodes`."""
    machine = evaluator.load_program(factor_count, nodes)
    likelihood = evaluator.likelihood.settled(evaluator.table.rows, evaluator.signature, machine)
    return replace(options, likelihood=likelihood)
