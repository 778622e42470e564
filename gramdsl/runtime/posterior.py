"""This module scores the programs of one grammar by a prior and a likelihood, for samplers to explore."""

import math
from collections.abc import Callable

from gramdsl.native.intrinsics import to_word
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import Array, Struct
from gramdsl.runtime.arena import HASH_MULTIPLIER, mix
from gramdsl.runtime.bytecode import Bytecode
from gramdsl.runtime.leaderboard import Leaderboard
from gramdsl.runtime.machine import Machine
from gramdsl.runtime.outputs import SLOT_HASH_SHIFT
from gramdsl.runtime.tables import Program, Tables


class LikelihoodCacheEntry(Struct):
    """A cache entry holds one program's log likelihood. Checkpoints store its field names."""

    key: int  # a derivation's hash, or a `Bytecode.semantic_hash`
    log_likelihood: float


class Evaluator(Struct):
    """An evaluator holds one thread's interpreter, likelihood function and cache of log likelihoods."""

    machine: Machine
    likelihood: Callable[[Machine], float]
    likelihood_cache: Array[LikelihoodCacheEntry]  # direct-mapped; its length is a power of two

    @kernel
    def get_cache_entry(self, key: int) -> LikelihoodCacheEntry:
        """Return the cache entry that `key` maps to, which may currently hold another key."""
        return self.likelihood_cache[key >> SLOT_HASH_SHIFT & (len(self.likelihood_cache) - 1)]


class Posterior(Struct):
    """A posterior scores programs for one thread, and records the best of them.

    A sampler calls `log_prior`, then `log_likelihood`, and then `visit` if it accepts the program.
    """

    tables: Tables
    most_nodes: int  # the maximum node count of one factor
    rule_prior: Callable[[Program], float]
    assemble: Callable[[Program], None]
    bytecode: Bytecode
    evaluator: Evaluator
    leaderboard: Leaderboard

    @entry
    def log_prior(self, program: Program) -> float:
        """Return the log prior of `program`, and set the subtree sizes of its nodes."""
        if program.compute_subtree_sizes(self.tables) > self.most_nodes:
            return -math.inf
        total = self.rule_prior(program)
        for index in range(program.size):
            total += self.tables.rules[program.nodes[index].rule].log_density
        return total

    @kernel
    def log_likelihood(self, program: Program) -> float:
        """Return the log likelihood of `program`, from the cache if its derivation was scored recently."""
        derivation_hash = mix(1, self.tables.factors)
        for index in range(program.size):
            node = program.nodes[index]
            derivation_hash = mix(derivation_hash, node.rule ^ to_word(node.constant) * HASH_MULTIPLIER)
        cache_entry = self.evaluator.get_cache_entry(derivation_hash)
        if cache_entry.key != derivation_hash:
            cache_entry.log_likelihood = self._assemble_and_score(program)
            cache_entry.key = derivation_hash
        return cache_entry.log_likelihood

    @kernel
    def _assemble_and_score(self, program: Program) -> float:
        """Assemble `program` and return its log likelihood, running it unless its semantic hash is cached."""
        bytecode, evaluator = self.bytecode, self.evaluator
        self.assemble(program)
        if not bytecode.can_terminate or bytecode.called_factor_count < self.tables.factors:
            return -math.inf
        cache_entry = evaluator.get_cache_entry(bytecode.semantic_hash)
        if cache_entry.key != bytecode.semantic_hash:
            evaluator.machine.load(bytecode)
            cache_entry.log_likelihood = evaluator.likelihood(evaluator.machine)
            cache_entry.key = bytecode.semantic_hash
        return cache_entry.log_likelihood

    @kernel
    def count_called_factors(self, program: Program) -> int:
        """Return the number of factors that `program` reaches, or 0 if it cannot terminate.

        The likelihood is zero unless this equals the factor count.
        """
        self.assemble(program)
        return self.bytecode.called_factor_count if self.bytecode.can_terminate else 0

    @kernel
    def visit(self, program: Program, log_posterior: float) -> None:
        """Submit `program` to the leaderboard, if `log_posterior` is high enough to enter it."""
        leaderboard = self.leaderboard
        if (
            log_posterior > -math.inf
            and log_posterior >= leaderboard.entries[leaderboard.worst_index].log_posterior
        ):
            self.assemble(program)
            leaderboard.submit_program(program, log_posterior, self.bytecode.program_hash)
