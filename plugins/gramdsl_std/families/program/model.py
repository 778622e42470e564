"""This module presents the best programs of a search as a distribution over sequences."""

import contextlib
import graphlib
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, override

import numpy as np

from gramdsl.algorithms.unseen_symbols import compute_sequence_log_weights
from gramdsl.api import Dataset, Draws, InputError, Machine, Model, Section, Source, Structure, Trees
from gramdsl.compiler.expressions import CALL, MEMO, Application, Constant, Expression, iterate_subexpressions
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.extension.models import ScoreBounds
from gramdsl.extension.structure import certify_grammar
from gramdsl.formalisms.grammars.automaton_conversion import convert_grammar_to_automaton
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.notation.writing import DISPLAY_DIGITS, truncate_block
from gramdsl_std.families.program import execution
from gramdsl_std.families.program.ensemble import Ensemble
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.report import (
    MAX_DISPLAYED_PROGRAMS,
    build_programs_table,
    build_search_sections,
    build_strings_table,
)
from gramdsl_std.families.program.sampling import sample_strings
from gramdsl_std.families.program.scoring import ProgramScorer
from gramdsl_std.likelihoods.edit_noise import NO_NOISE

# The estimated cost of scoring is quadratic in a sequence's length, up to a maximum length.
OPERATIONS_PER_SUBSTRING = 20.0
MAX_COSTED_LENGTH = 300


class ProgramModel(Model):
    """Scores and samples come from the first of `programs`, which are summary entries, best first."""

    def __init__(
        self,
        family: ProgramOptions,
        alphabet: tuple[str, ...],
        programs: list[dict[str, Any]],
        search_summary: dict[str, Any],
        history: dict[str, Any] | None = None,
        ensemble: Ensemble | None = None,
        weighs_unseen_symbols: bool = True,
    ) -> None:
        self.family: ProgramOptions = family
        self.alphabet = alphabet
        self.programs = programs
        self.search_summary = search_summary
        self.history = history
        self.ensemble = ensemble
        self.weighs_unseen_symbols = weighs_unseen_symbols
        self.best_program = self._read_program(programs[0])
        self.scorer = ProgramScorer(self.best_program, alphabet, family.limits)

    @property
    def form(self) -> Pcfg | None:
        return self.scorer.grammar

    @override
    def log_probabilities(self, data: Dataset) -> np.ndarray:
        """Return a lower bound for each distinct sequence, which is exact unless scoring reached a limit."""
        return self.compute_score_bounds(data).lower

    @override
    def compute_score_bounds(self, data: Dataset) -> ScoreBounds:
        bounds = self.scorer.compute_bounds([self.family.likelihood], data)[0]
        if not self.weighs_unseen_symbols:
            return bounds
        log_weights = compute_sequence_log_weights(data, self.alphabet)
        return replace(bounds, lower=bounds.lower + log_weights, upper=bounds.upper + log_weights)

    def read_programs(self) -> list[CheckedProgram]:
        """Parse the stored programs, best first."""
        return [self._read_program(entry) for entry in self.programs]

    def _read_program(self, entry: dict[str, Any]) -> CheckedProgram:
        return CheckedProgram.from_source(Source("the stored program", entry["text"]), self.family.hypotheses)

    def convert_to_grammar(self) -> Pcfg | None:
        """Return the best program as a grammar, without noise, if it is context-free."""
        return self.form

    @override
    def unsmoothed(self) -> Model:
        if self.family.likelihood.has_inputs:
            return self
        noiseless_family = replace(self.family, likelihood=NO_NOISE)
        return ProgramModel(noiseless_family, self.alphabet, self.programs, self.search_summary)

    @override
    def scoring_work(self, lengths: np.ndarray) -> np.ndarray:
        return np.asarray(OPERATIONS_PER_SUBSTRING * np.minimum(lengths + 1, MAX_COSTED_LENGTH) ** 2)

    @override
    def structure(self) -> Structure:
        if self.form:
            return certify_grammar(self.form, self.search_summary["sequences"])
        call_graph = dict(enumerate(map(_find_called_factors, self.best_program.bodies)))
        try:
            graphlib.TopologicalSorter(call_graph).prepare()
        except graphlib.CycleError:
            reason = "It recurses with a string that grows or is rearranged at each call."
            return Structure("unproved", reason, math.inf)
        return Structure("finite", "No factor is recursive, so its language is finite.", 0)

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        """Return `count` outputs of the best program, without noise. A draw that fails is repeated."""
        limits = execution.widen_limits(self.family.limits)
        machine = execution.load_program(
            Machine(limits, len(self.alphabet)), self.best_program, self.alphabet
        )
        return sample_strings(machine, limits, count, self.alphabet, generator)

    @override
    def summary(self) -> dict[str, Any]:
        posterior_metrics = self.ensemble.metrics if self.ensemble else {}
        return self.programs[0] | self.search_summary | posterior_metrics | {"programs": self.programs}

    @override
    def draws(self) -> Draws | None:
        if not self.ensemble:
            return None
        build_grammar = partial(Grammar.from_hypotheses, self.family.hypotheses, self.alphabet)
        return self.ensemble.build_draws(build_grammar, self.search_summary.get("status"))

    @override
    def save(self) -> dict[str, Any]:
        return {
            "spec": self.family.format_spec(),
            "alphabet": self.alphabet,
            "programs": self.programs,
            "search": self.search_summary,
            "history": self.history,
            "posterior": self.ensemble.save() if self.ensemble else None,
            "weighs_unseen_symbols": self.weighs_unseen_symbols,
        }

    @override
    def describe(self) -> Iterator[Section]:
        displayed_programs = self.programs[:MAX_DISPLAYED_PROGRAMS]
        proposal_count = self.search_summary["proposals"]
        title = f"The best {len(displayed_programs)} programs, of {proposal_count:,} proposals"
        yield Section(title, table=build_programs_table(displayed_programs))
        strings_table = build_strings_table(self.programs[0], self.alphabet)
        yield Section("The best program's most probable strings", table=strings_table)
        if self.form:
            with contextlib.suppress(InputError):  # a self-embedding grammar has no automaton
                yield Section(
                    "The best program as a grammar",
                    truncate_block(self.form.format_block("Learned", DISPLAY_DIGITS)),
                )
                yield Section(
                    "As an automaton",
                    truncate_block(
                        convert_grammar_to_automaton(self.form).format_block("Learned", DISPLAY_DIGITS)
                    ),
                )
        if self.ensemble:
            yield self.ensemble.build_section()
        yield Section("The best program", self.best_program.indented_text)

    @override
    def report(self, data: Dataset | None) -> Iterator[Section]:
        yield Section(
            "The best program", self.best_program.indented_text, figure=Trees(self.best_program.trees)
        )
        note = (
            f"Of {self.search_summary['proposals']:,} proposals. Precision is the fraction of a program's "
            "most probable strings that are in the data, and recall the fraction of the data's most "
            "frequent sequences that it can produce."
        )
        yield Section("The best programs", table=build_programs_table(self.programs), note=note)
        yield Section("Most probable strings", table=build_strings_table(self.programs[0], self.alphabet))
        if self.ensemble:
            yield self.ensemble.build_section()
        yield from build_search_sections(self.search_summary, self.history, self.programs[0]["log_posterior"])


def _find_called_factors(body: Expression) -> set[object]:
    """Return the indices of the factors that `body` calls."""
    factor_indices = set[object]()
    for expression in iterate_subexpressions(body):
        match expression:
            case Application(operator, (Constant(value=factor_index), *_)) if operator in (CALL, MEMO):
                factor_indices.add(factor_index)
    return factor_indices
