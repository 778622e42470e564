"""This module runs the Metropolis-Hastings loop over every chain of a temperature ladder.

With parsimony s, the rung at temperature T samples prior^(1 + s) · (likelihood / prior^s)^(1 / T), which
at T = 1 is the posterior. A positive s removes useless code, which is slow to run, from the hot rungs.
"""

import math

from gramdsl.api import Array, Node, Posterior, Struct, entry, kernel, slice_array
from gramdsl_std.samplers.draw_buffer import DrawBuffer
from gramdsl_std.samplers.evidence import EvidenceEpoch, SteppingStone, update_evidence
from gramdsl_std.samplers.ladder import (
    ADAPTIVE,
    ROUNDS,
    Rung,
    adapt_temperatures,
    respace_temperatures,
    swap_neighbours,
)
from gramdsl_std.samplers.moves import NO_NODE, REJECT, Proposer, grow_subtree, propose_move
from gramdsl_std.samplers.traces import record_traces

MAX_INITIAL_ATTEMPTS = 200  # per step, while a chain's likelihood is zero
CALLED_FACTOR_BONUS = 100.0  # nats per called factor, between two programs of likelihood zero


class ChainRunner(Struct):
    """A chain runner advances the chains of one ladder, in the arrays of a sampler's state."""

    posterior: Posterior
    proposer: Proposer
    rungs: Array[Rung]
    nodes: Array[Node]  # an equally long slice for each chain
    traces: Array[float]
    swap_every: int
    ladder_kind: int  # ADAPTIVE, ROUNDS or GEOMETRIC
    parsimony: float
    # These are unused unless the sampler retains draws.
    draws: DrawBuffer
    stones: Array[SteppingStone]
    epochs: Array[EvidenceEpoch]

    @entry
    def run_steps(self, first_step: int, step_count: int) -> None:
        """Run `step_count` steps from `first_step`. A round is a block of `swap_every` steps per rung."""
        rungs = self.rungs
        block_size = self.swap_every
        step = first_step
        stop_step = first_step + step_count
        while step < stop_step:
            block_index = step // block_size
            block_end = (block_index + 1) * block_size
            end_step = min(block_end, stop_step)
            rung_index = block_index % len(rungs)
            self._select_chain(rungs[rung_index])
            for _ in range(step, end_step):
                self._run_step(rungs[rung_index])
            if end_step == block_end and rung_index == len(rungs) - 1:
                self._finish_round(block_index // len(rungs))
            step = end_step

    @kernel
    def _finish_round(self, round_index: int) -> None:
        """Record the statistics of round `round_index`, swap chains, and update the temperatures."""
        rungs = self.rungs
        record_traces(self.traces, rungs, round_index, self.parsimony)
        if len(self.draws.entries):
            self._store_cold_draw(round_index)
        if len(self.stones):
            update_evidence(self.stones, self.epochs, rungs, round_index, self._sample_importance_weight())
        swap_neighbours(rungs, round_index, self.proposer.random)
        if self.ladder_kind == ADAPTIVE:
            adapt_temperatures(rungs, round_index)
        elif self.ladder_kind == ROUNDS:
            respace_temperatures(rungs, round_index)

    @kernel
    def _store_cold_draw(self, round_index: int) -> None:
        """Store the coldest rung's program in the ring buffer, unless thinning skips `round_index`.

        The thinning interval doubles as the run grows, so that the draws span the run's second half.
        """
        cold = self.rungs[0]
        capacity = len(self.draws.entries)
        interval = 1
        while round_index >= 2 * capacity * interval:
            interval *= 2
        if round_index % interval == 0 and cold.tempered_term > -math.inf:
            self._select_chain(cold)
            program = self.proposer.current
            log_likelihood = self.posterior.log_likelihood(program)
            entry_index = round_index // interval % capacity
            self.draws.store_draw(entry_index, program, cold.log_prior, log_likelihood, round_index)

    @kernel
    def _sample_importance_weight(self) -> float:
        """Sample a new program, and return the log of its density at the hottest rung over its proposal's."""
        posterior = self.posterior
        candidate = self.proposer.candidate
        log_prior = -math.inf if self._sample_program() == REJECT else posterior.log_prior(candidate)
        if log_prior == -math.inf:
            return log_prior
        tempered_term = posterior.log_likelihood(candidate) - self.parsimony * log_prior
        max_temperature = self.rungs[len(self.rungs) - 1].temperature
        log_weight = (1 + self.parsimony) * log_prior + tempered_term / max_temperature
        for index in range(candidate.size):
            log_weight -= self.proposer.rule_proposals[candidate.nodes[index].rule].log_growth
        return log_weight

    @kernel
    def _select_chain(self, rung: Rung) -> None:
        """Point the proposer's current program at the nodes of the chain on `rung`."""
        current = self.proposer.current
        max_nodes = len(self.proposer.candidate.nodes)
        current.nodes = slice_array(self.nodes, rung.chain * max_nodes, max_nodes)
        current.size = rung.size

    @kernel
    def _run_step(self, rung: Rung) -> None:
        """Make one proposal on `rung`, or several while its chain's likelihood is zero."""
        rung.proposal_count += 1
        for _ in range(MAX_INITIAL_ATTEMPTS):
            self._attempt_move(rung)
            if rung.tempered_term > -math.inf:
                break

    @kernel
    def _attempt_move(self, rung: Rung) -> None:
        """Propose a candidate for the chain on `rung`, and accept it by the Metropolis-Hastings rule."""
        posterior = self.posterior
        current = self.proposer.current
        candidate = self.proposer.candidate
        log_ratio = propose_move(self.proposer) if current.size else self._sample_program()
        log_prior = posterior.log_prior(candidate) if log_ratio != REJECT else -math.inf
        if log_prior == -math.inf:
            return

        log_likelihood = posterior.log_likelihood(candidate)
        tempered_term = log_likelihood - self.parsimony * log_prior
        log_ratio += (1 + self.parsimony) * (log_prior - rung.log_prior)
        if max(tempered_term, rung.tempered_term) > -math.inf:
            log_ratio += (tempered_term - rung.tempered_term) / rung.temperature
        elif current.size:  # both likelihoods are zero, so favour programs that call every factor
            factor_gain = posterior.count_called_factors(candidate) - posterior.count_called_factors(current)
            log_ratio += CALLED_FACTOR_BONUS * factor_gain

        if current.size == 0 or math.log(self.proposer.random.uniform()) < log_ratio:
            current.size = 0
            current.extend(candidate, 0, candidate.size)
            rung.size = candidate.size
            rung.log_prior = log_prior
            rung.tempered_term = tempered_term
            rung.accepted_count += 1
            posterior.visit(candidate, log_prior + log_likelihood)

    @kernel
    def _sample_program(self) -> float:
        """Sample every factor of the candidate. Return a log ratio of 0, or `REJECT` if it is too large."""
        self.proposer.candidate.size = 0
        for _ in range(self.posterior.tables.factors):
            if not grow_subtree(self.proposer, 0, NO_NODE):
                return REJECT
        return 0.0
