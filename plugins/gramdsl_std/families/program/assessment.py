"""This module computes the metrics that are reported for a program, under the spec's own limits."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gramdsl.algorithms.precision_recall import TOP_SEQUENCE_COUNT, compute_precision, compute_recall
from gramdsl.api import Dataset, Machine, Posterior, Program, Scorer
from gramdsl.compiler.expressions import Uniform
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.prior_tables import CompiledGrammar, compile_grammar
from gramdsl.compiler.programs import CheckedProgram
from gramdsl_std.families.program import execution
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.scoring import ProgramScorer
from gramdsl_std.families.program.work_limit import WorkLimit
from gramdsl_std.likelihoods.edit_noise import NO_NOISE

RECALL_ENUMERATION_STEPS = 20_000


class ProgramAssessor:
    """Computes the metrics of programs on one data set of sequences."""

    def __init__(
        self,
        options: ProgramOptions,
        alphabet: tuple[str, ...],
        data: Dataset,
        create_scorer: Callable[[], Scorer] | None = None,
        grammars: Mapping[int, CompiledGrammar] | None = None,
    ) -> None:
        """`grammars` are those already compiled, by factor count. Compiling is linear in the alphabet."""
        self.options = options
        self._grammars = dict(grammars or {})
        self.alphabet = alphabet
        self.data = data.extend_alphabet(alphabet)
        create_scorer = create_scorer or options.likelihood.prepare(self.data, len(alphabet), options.limits)
        self.scorer = create_scorer()
        self.machine = Machine(options.limits, len(alphabet))

    def compute_log_likelihood(self, program: CheckedProgram) -> float:
        return self.scorer.log_likelihood(execution.load_program(self.machine, program, self.alphabet))

    def summarize_program(
        self, program: CheckedProgram, log_prior: float, work_limit: WorkLimit | None = None
    ) -> dict[str, Any]:
        """Return the entry of `program` in a model's summary."""
        log_likelihood = self.compute_log_likelihood(program)
        outputs = execution.read_outputs(self.machine, self.alphabet)
        most_probable = list(outputs)[:TOP_SEQUENCE_COUNT]

        def score_unsmoothed(data: Dataset) -> np.ndarray:
            scorer = ProgramScorer(program, self.alphabet, self.options.limits)
            return scorer.compute_bounds([NO_NOISE], data, RECALL_ENUMERATION_STEPS, work_limit)[0].lower

        return summarize_scores(program, log_prior, log_likelihood) | {
            "precision": compute_precision(most_probable, self.data),
            "recall": compute_recall(score_unsmoothed, self.data),
            "strings": [
                {"sequence": list(output), "probability": outputs[output]} for output in most_probable
            ],
        }

    def compute_log_prior(self, program: CheckedProgram) -> float:
        return compute_log_prior(self.options, self._load_grammar(program), program)

    def compute_constant_penalty(self, program: CheckedProgram) -> float:
        grammar = self._load_grammar(program).grammar
        nodes = grammar.find_best_derivation(program)
        return 0 if nodes is None else compute_constant_penalty(grammar, nodes, self.data.tokens)

    def _load_grammar(self, program: CheckedProgram) -> CompiledGrammar:
        factor_count = len(program.bodies)
        if factor_count not in self._grammars:
            grammar = Grammar.from_hypotheses(self.options.hypotheses, self.alphabet, factor_count)
            self._grammars[factor_count] = compile_grammar(grammar, 1)
        return self._grammars[factor_count]


def compute_constant_penalty(grammar: Grammar, nodes: np.ndarray, observation_count: int) -> float:
    """Return the BIC penalty for real constants. The prior has their density, but not their digits."""
    constant_count = sum(isinstance(grammar.rules[rule].template, Uniform) for rule in nodes["rule"])
    return constant_count * math.log(max(observation_count, 2)) / 2


def summarize_scores(program: CheckedProgram, log_prior: float, log_likelihood: float) -> dict[str, Any]:
    """Return the summary entries that every kind of program has."""
    return {
        "text": program.text,
        "factors": len(program.bodies),
        "log_prior": log_prior,
        "log_likelihood": log_likelihood,
        "log_posterior": log_prior + log_likelihood,
    }


def compute_log_prior(options: ProgramOptions, grammar: CompiledGrammar, program: CheckedProgram) -> float:
    """Return the log prior of the most probable derivation of `program`, or -inf if `grammar` has none."""
    nodes = grammar.grammar.find_best_derivation(program)
    return -math.inf if nodes is None else compute_derivation_log_prior(options, grammar, nodes)


def compute_derivation_log_prior(
    options: ProgramOptions, grammar: CompiledGrammar, nodes: np.ndarray
) -> float:
    """Return the log prior of the derivation `nodes` in `grammar`."""
    tables = grammar.tables
    posterior = Posterior(
        tables=tables, most_nodes=options.limits.nodes, rule_prior=options.prior.bind(tables)
    )
    return posterior.log_prior(Program(nodes=nodes, size=len(nodes)))
