"""This module compiles a family's grammars and likelihood into posteriors on one data set."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from gramdsl.algorithms.convergence import load_diagnostics
from gramdsl.api import InputError, Limits, Machine, Posterior, RowLikelihood, Scorer, compile_kernel
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.prior_tables import compile_grammar
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.data.row_table import InputData, require_sequences, require_table
from gramdsl.extension.program_search import TypedRows
from gramdsl.runtime.posterior import Evaluator, LikelihoodCacheEntry
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.rows.layout import TableLayout
from gramdsl_std.families.program.search_results import ScoredDerivation
from gramdsl_std.priors import FixedWeights, RationalRules

LIKELIHOOD_CACHE_SIZE = 2**18  # programs, for each thread


class ProgramSpace:
    """The grammar and the posterior for each factor count. Only a table gives `layout` and `table`."""

    def __init__(self, options: ProgramOptions, data: InputData) -> None:
        self.options = options
        self.data = data
        self.alphabet: Sequence[str]
        self.create_scorer: Callable[[], Scorer]
        self._create_machine: Callable[[Limits, int], Machine] = Machine
        self._thread_local = threading.local()
        likelihood = options.likelihood
        if isinstance(likelihood, RowLikelihood):
            data = require_table(data)
            self.layout = TableLayout.infer(options.hypotheses, likelihood, data)
            build_grammar = partial(self.layout.build_grammar, options.hypotheses)
            self.table = self.layout.encode_table(data, build_grammar(1), likelihood)
            self.alphabet = self.layout.alphabet
            self._create_machine = self.table.rows.create_machine
            typed_rows = TypedRows(self.table.rows, options.hypotheses.signature)
            self.create_scorer = likelihood.prepare(typed_rows, len(self.alphabet), options.limits)
        else:
            data = require_sequences(data)
            self.alphabet = data.alphabet
            build_grammar = partial(Grammar.from_hypotheses, options.hypotheses, data.alphabet)
            self.create_scorer = likelihood.prepare(data, len(data.alphabet), options.limits)
        self.factor_counts = options.sampler.factor_counts(options.factors)
        self.grammars = {
            factor_count: compile_grammar(build_grammar(factor_count), options.limits.nodes)
            for factor_count in self.factor_counts
        }
        self._compile_kernels()

    def _compile_kernels(self) -> None:
        posterior = self.get_posterior(self.factor_counts[0])
        for prior in FixedWeights(), RationalRules():  # so that an edit of the spec compiles nothing
            compile_kernel(prior.bind(posterior.tables))
        compile_kernel(posterior.log_prior)
        if self.options.sampler.is_random and self.options.sampler.keeps_draws(self.data):
            load_diagnostics()

    def get_posterior(self, factor_count: int) -> Posterior:
        """Return the calling thread's posterior over programs with `factor_count` factors."""
        if not hasattr(self._thread_local, "posteriors"):
            self._thread_local.posteriors = self._create_posteriors()
        posterior: Posterior = self._thread_local.posteriors[factor_count]
        return posterior

    def _create_posteriors(self) -> dict[int, Posterior]:
        """Return a posterior for each factor count. They share one machine and one likelihood cache."""
        options = self.options
        evaluator = Evaluator(
            machine=self._create_machine(options.limits, len(self.alphabet)),
            likelihood=self.create_scorer().log_likelihood,
            likelihood_cache=LikelihoodCacheEntry.array(LIKELIHOOD_CACHE_SIZE),
        )
        return {
            factor_count: grammar.create_posterior(options.prior, evaluator, options.likelihood.has_inputs)
            for factor_count, grammar in self.grammars.items()
        }

    def get_grammar(self, factor_count: int) -> Grammar:
        return self.grammars[factor_count].grammar

    def decode_program(self, derivation: ScoredDerivation) -> CheckedProgram:
        return self.get_grammar(derivation.factor_count).decode_derivation(derivation.nodes)


def create_no_program_error() -> InputError:
    """Return the error for a search that visited no program with a nonzero posterior."""
    hint = "allow more time, or check that the grammar's programs can end and call every factor"
    return InputError("no program was found that can explain the data", hint=hint)
