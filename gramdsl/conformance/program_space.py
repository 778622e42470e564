"""This module enumerates a small space of programs, on which priors, likelihoods and samplers are tested."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.hypotheses import Hypotheses
from gramdsl.compiler.prior_tables import compile_grammar
from gramdsl.compiler.spec import check_spec
from gramdsl.conformance.common import ConformanceError, assert_true, is_close
from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import require_sequences
from gramdsl.errors import Source
from gramdsl.extension.program_search import Prior, Scorer
from gramdsl.extension.registry import Registry
from gramdsl.native.kernels import entry
from gramdsl.runtime.limits import Limits
from gramdsl.runtime.machine import Machine
from gramdsl.runtime.posterior import Evaluator, LikelihoodCacheEntry, Posterior
from gramdsl.runtime.tables import Node, Program

DEFAULT_SPEC = """use strings, logic, chance
hypotheses Small(x: Str) -> Str {
  Str -> "a" [3] | "b" [2] | tail(Str) [1, propose: 2] | append(Str, Str) [2] | if(flip(1/3), Str, Str)
       | call(Factor, x) [1/2]
}
data strings = ["a", "ab", "a", "b"]"""
LIMITS = Limits(nodes=5, calls=3, memory=4)
MAX_PROGRAMS = 5000
MAX_SUBSET_SIZE = 150
LEADERBOARD_SIZE = 10
LIKELIHOOD_CACHE_SIZE = 2**12

type ProgramLoader = Callable[[Program], Machine]


@entry
def compute_log_posterior(posterior: Posterior, program: Program) -> float:
    return posterior.log_prior(program) + posterior.log_likelihood(program)


class ProgramSpace:
    """This holds the programs of a spec's last `hypotheses`, over its data's symbols or else a, b and c."""

    def __init__(self, spec_text: str, registry: Registry, factor_count: int = 1) -> None:
        self.spec = check_spec(Source("the spec", spec_text), registry)
        blocks = [block for block in self.spec.definitions.values() if isinstance(block, Hypotheses)]
        assert_true(blocks, "the spec for this check needs a `hypotheses` block")
        self.signature = blocks[-1].signature
        self.alphabet = self.data.alphabet if self.spec.data.file else ("a", "b", "c")
        self._compiled_grammar = compile_grammar(
            Grammar.from_hypotheses(blocks[-1], self.alphabet, factor_count), LIMITS.nodes
        )
        self.tables = self._compiled_grammar.tables

        derivations = itertools.islice(self._enumerate_derivations([0], LIMITS.nodes), MAX_PROGRAMS)
        factor_tuples = itertools.product(sorted(derivations, key=len), repeat=factor_count)
        self.programs = [
            self._build_program(sum(factors, ())) for factors in itertools.islice(factor_tuples, MAX_PROGRAMS)
        ]
        # Likelihoods are slower than priors, so they are tested on evenly spaced programs.
        self.program_subset = self.programs[:: len(self.programs) // MAX_SUBSET_SIZE + 1]

    @cached_property
    def data(self) -> Dataset:
        return require_sequences(self.spec.data.read())

    def _enumerate_derivations(self, nonterminals: list[int], max_nodes: int) -> Iterator[tuple[int, ...]]:
        """Yield the preorder rule indices of each expansion of `nonterminals` with at most `max_nodes`."""
        if not nonterminals:
            yield ()
            return
        if len(nonterminals) > max_nodes:
            return
        rules = np.asarray(self.tables.rules)
        holes = np.asarray(self.tables.holes)
        for rule_index in np.flatnonzero(rules["nonterminal"] == nonterminals[0]).tolist():
            first_hole = rules["first_hole"][rule_index]
            children = holes[first_hole : first_hole + rules["holes"][rule_index]].tolist()
            for suffix in self._enumerate_derivations(children + nonterminals[1:], max_nodes - 1):
                yield rule_index, *suffix

    def _build_program(self, rule_indices: tuple[int, ...]) -> Program:
        """Return the program with `rule_indices` in preorder. Each constant is the midpoint of its range."""
        rules = np.asarray(self.tables.rules)[list(rule_indices)]
        nodes = Node.array(len(rule_indices))
        nodes["rule"] = rule_indices
        nodes["constant"] = rules["low"] + rules["width"] / 2
        subtree_sizes: list[int] = []
        for index in reversed(range(len(nodes))):
            size = 1 + sum(subtree_sizes.pop() for _ in range(rules["holes"][index]))
            nodes["size"][index] = size
            subtree_sizes.append(size)
        return Program(nodes=nodes, size=len(nodes))

    def format_program(self, program: Program) -> str:
        return self.format_nodes(np.asarray(program.nodes))

    def format_nodes(self, nodes: np.ndarray) -> str:
        return self._compiled_grammar.grammar.decode_derivation(nodes).text

    def create_machine(self) -> Machine:
        return Machine(LIMITS, len(self.alphabet))

    def create_loader(self, machine: Machine, has_inputs: bool) -> ProgramLoader:
        """Return a function that loads a program into `machine`, and returns `machine`."""
        bytecode = self._compiled_grammar.create_bytecode(machine.arena, has_inputs)

        def load_program(program: Program) -> Machine:
            bytecode.assemble(program)
            machine.load(bytecode)
            return machine

        return load_program

    def create_posterior(self, prior: Prior, scorer: Scorer) -> Posterior:
        """Return a posterior for `prior` and `scorer` with an empty cache, as a new thread has."""
        cache = LikelihoodCacheEntry.array(LIKELIHOOD_CACHE_SIZE)
        evaluator = Evaluator(
            machine=self.create_machine(), likelihood=scorer.log_likelihood, likelihood_cache=cache
        )
        return self._compiled_grammar.create_posterior(prior, evaluator, leaderboard_size=LEADERBOARD_SIZE)

    def check_score_functions(
        self,
        programs: Sequence[Program],
        score_forward: Callable[[Program], float],
        score_backward: Callable[[Program], float],
    ) -> np.ndarray:
        """Score `programs` in opposite orders with two copies of a function. Check and return the scores."""
        scores = np.array(list(map(score_forward, programs)))
        backward_scores = list(map(score_backward, reversed(programs)))
        for program, score, backward_score in zip(programs, scores, reversed(backward_scores), strict=True):
            if not score < np.inf:
                raise ConformanceError(f"it returned {score} for {self.format_program(program)}")
            if score != backward_score:
                raise ConformanceError(
                    f"its score for {self.format_program(program)} depends on previous calls"
                )
        assert_true(scores.max() > -np.inf, "it gave every program a probability of zero")
        return scores

    def check_log_likelihoods(
        self, scorer: Scorer, other_scorer: Scorer, load_program: ProgramLoader
    ) -> np.ndarray:
        """Check that two threads' scorers are separate and agree. Return the scores of `program_subset`."""
        assert_true(scorer is not other_scorer, "each thread needs a separate scorer")
        check_entry_method(scorer.log_likelihood, "a scorer's `log_likelihood`")
        return self.check_score_functions(
            self.program_subset,
            lambda program: scorer.log_likelihood(load_program(program)),
            lambda program: other_scorer.log_likelihood(load_program(program)),
        )


def check_entry_method(method: Any, description: str) -> None:
    """Check that kernels can call `method`. `description` names it in the error message."""
    is_bound_entry = hasattr(method, "native") and hasattr(method, "__self__")
    assert_true(is_bound_entry, f"{description} must be an @entry method of a Struct")


def check_likelihood_sum(log_likelihood: float, row_total: float, program_text: str) -> None:
    """Check that `log_likelihood` equals `row_total`, the weighted sum of the rows' log probabilities."""
    message = f"`log_likelihood` is {log_likelihood}, but the rows' sum is {row_total}, for {program_text}"
    assert_true(is_close(row_total, log_likelihood), message)
