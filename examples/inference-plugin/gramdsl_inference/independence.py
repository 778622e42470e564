import math
from dataclasses import dataclass

import numpy as np

from gramdsl.api import (
    I32,
    Array,
    Dataset,
    Node,
    Posterior,
    Program,
    Random,
    Sampler,
    State,
    Struct,
    entry,
    kernel,
)


@dataclass(frozen=True)
class Independence(Sampler):
    """Metropolis-Hastings, with each proposal drawn afresh from the grammar. It suits short programs."""

    name = "independence"

    def start(self, posterior: Posterior, data: Dataset) -> State:
        nodes = Node.array(posterior.most_nodes * posterior.tables.factors)
        return {"nodes": nodes, "size": np.zeros(1, int), "weight": np.full(1, -math.inf)}

    def advance(self, posterior: Posterior, state: State, generator: np.random.Generator, steps: int) -> None:
        room = len(state["nodes"])
        candidate, waiting = Program(nodes=Node.array(room)), np.zeros(room, np.int32)
        _Chain(
            posterior=posterior, random=Random(generator), candidate=candidate, waiting=waiting, **state
        ).run(steps)


class _Chain(Struct):
    posterior: Posterior
    random: Random
    candidate: Program
    waiting: Array[I32]  # a stack of nonterminals
    # The state: the current program, and the log of its posterior over its chance of being proposed.
    nodes: Array[Node]
    size: Array[int]
    weight: Array[float]

    @entry
    def run(self, steps: int) -> None:
        posterior, candidate = self.posterior, self.candidate
        for _ in range(steps):
            log_chance = self._draw()
            log_prior = posterior.log_prior(candidate) if log_chance > -math.inf else -math.inf
            if log_prior > -math.inf:
                score = log_prior + posterior.log_likelihood(candidate)
                if score - log_chance > self.weight[0] + math.log(self.random.uniform()):
                    self.size[0], self.weight[0] = candidate.size, score - log_chance
                    for index in range(candidate.size):
                        self.nodes[index] = candidate.nodes[index]
                    posterior.visit(candidate, score)

    @kernel
    def _draw(self) -> float:
        """Fill the candidate, and give the log of its chance; or minus infinity if it grew too large."""
        tables, candidate = self.posterior.tables, self.candidate
        candidate.size, depth, log_chance = 0, tables.factors, 0.0
        for index in range(depth):
            self.waiting[index] = 0
        while depth:
            node = candidate.nodes[candidate.size]
            node.rule = self._choose(self.waiting[depth - 1])
            rule = tables.rules[node.rule]
            node.constant = rule.low + rule.width * self.random.uniform()
            log_chance += rule.log_probability + rule.log_density
            candidate.size, depth = candidate.size + 1, depth - 1 + rule.holes
            if candidate.size + depth > len(candidate.nodes):
                return -math.inf
            for index in range(rule.holes):
                self.waiting[depth - 1 - index] = tables.hole(rule, index)
        return log_chance

    @kernel
    def _choose(self, nonterminal: int) -> int:
        tables, left = self.posterior.tables, self.random.uniform()
        own = tables.nonterminals[nonterminal]
        for number in range(own.first_rule, own.first_rule + own.rules - 1):
            left -= math.exp(tables.rules[number].log_probability)
            if left < 0:
                return number
        return own.first_rule + own.rules - 1
