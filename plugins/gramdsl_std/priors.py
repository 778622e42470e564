"""This module defines the built-in priors over a grammar's derivations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np

from gramdsl.api import Array, Prior, Program, Struct, Tables, entry


@dataclass(frozen=True)
class FixedWeights(Prior):
    """This prior is the product of the rules' probabilities, halved once for each factor and once more."""

    name = "fixed"

    @override
    def bind(self, tables: Tables) -> Callable[[Program], float]:
        return _FixedWeightScorer(tables=tables).score_program


class _FixedWeightScorer(Struct):
    """This scorer computes the prior of `FixedWeights`."""

    tables: Tables

    @entry
    def score_program(self, program: Program) -> float:
        """Return the log prior of `program`."""
        total = (self.tables.factors + 1) * math.log(0.5)
        for index in range(program.size):
            total += self.tables.rules[program.nodes[index].rule].log_probability
        return total


@dataclass(frozen=True)
class RationalRules(Prior):
    """This Dirichlet-multinomial prior integrates out the rule probabilities, so it ignores the weights."""

    name = "rational_rules"

    @override
    def bind(self, tables: Tables) -> Callable[[Program], float]:
        scorer = _DirichletMultinomialScorer(
            tables=tables,
            rule_counts=np.zeros(len(tables.rules), np.int64),
            nonterminal_counts=np.zeros(len(tables.nonterminals), np.int64),
        )
        return scorer.score_program


class _DirichletMultinomialScorer(Struct):
    """This scorer multiplies each node's predictive probability, with a pseudocount of 1 for each rule."""

    tables: Tables
    # These are zero between calls.
    rule_counts: Array[int]
    nonterminal_counts: Array[int]

    @entry
    def score_program(self, program: Program) -> float:
        """Return the log prior of `program`."""
        total = 0.0
        for index in range(program.size):
            rule = program.nodes[index].rule
            nonterminal = self.tables.rules[rule].nonterminal
            denominator = self.nonterminal_counts[nonterminal] + self.tables.nonterminals[nonterminal].rules
            total += math.log((self.rule_counts[rule] + 1) / denominator)
            self.rule_counts[rule] += 1
            self.nonterminal_counts[nonterminal] += 1
        for index in range(program.size):
            rule = program.nodes[index].rule
            self.rule_counts[rule] = 0
            self.nonterminal_counts[self.tables.rules[rule].nonterminal] = 0
        return total
