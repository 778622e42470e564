"""The partition function of a grammar: the probability that a derivation from each nonterminal terminates.

It is the least solution of a system of polynomial equations. Its value at the start symbol is the
grammar's mass.
"""

import math
from collections import defaultdict

import numpy as np

from gramdsl.errors import InputError
from gramdsl.formalisms.grammars.pcfg import Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import (
    find_components,
    get_nonterminals,
    remove_unproductive,
    remove_useless_rules,
)

MIN_COMPLETE_MASS = (
    1 - 1e-6
)  # a larger mass is rounded to 1, since a critical grammar's is accurate only to about 1e-7
MAX_NEWTON_ITERATIONS = 200  # each gains at least one bit
RELATIVE_TOLERANCE = 2e-15
MAX_COMPONENT_SIZE = 4000

# Coefficients, by the index of an equation and the indices of the unknowns in a monomial.
type Polynomials = dict[tuple[int, tuple[int, ...]], float]


def compute_partition_function(grammar: Pcfg) -> dict[str, float]:
    """Return the termination probability of each nonterminal of `grammar`."""
    table = remove_unproductive(grammar.build_table())
    probabilities = dict.fromkeys(grammar.rules.names, 0.0)
    for component in find_components(table):
        if len(component) > MAX_COMPONENT_SIZE:
            raise InputError(
                f"too many mutually recursive nonterminals or states: {len(component):,} "
                f"(limit {MAX_COMPONENT_SIZE:,})"
            )
        solution = _solve_fixed_point(_build_polynomials(table, component, probabilities), len(component))
        solution[solution > MIN_COMPLETE_MASS] = 1.0
        probabilities.update(zip(component, solution.tolist(), strict=True))
    return probabilities


def _build_polynomials(
    table: RuleTable, component: list[str], probabilities: dict[str, float]
) -> Polynomials:
    """Return the equations of `component`, with `probabilities` substituted for the other nonterminals."""
    indices = {name: index for index, name in enumerate(component)}
    polynomials: Polynomials = defaultdict(float)
    for head, head_index in indices.items():
        for body, weight in table[head].items():
            names = get_nonterminals(body)
            unknowns = tuple(indices[name] for name in names if name in indices)
            constant = math.prod(probabilities[name] for name in names if name not in indices)
            polynomials[head_index, unknowns] += weight * constant
    return polynomials


def _solve_fixed_point(polynomials: Polynomials, unknown_count: int) -> np.ndarray:
    """Return the least fixed point of `polynomials`, by Newton's method (Etessami & Yannakakis 2009)."""
    solution = np.zeros(unknown_count)
    for _ in range(MAX_NEWTON_ITERATIONS):
        values = np.zeros(unknown_count)
        jacobian = np.eye(unknown_count)  # of `solution - values`
        current = solution.tolist()
        for (equation, unknowns), coefficient in polynomials.items():
            factors = [current[unknown] for unknown in unknowns]
            values[equation] += coefficient * math.prod(factors)
            for index, unknown in enumerate(unknowns):
                jacobian[equation, unknown] -= coefficient * math.prod(factors[:index] + factors[index + 1 :])
        residuals = values - solution
        if (residuals <= RELATIVE_TOLERANCE * values).all():
            break
        try:
            solution += np.linalg.solve(jacobian, residuals)
        except np.linalg.LinAlgError:  # the probability of a cycle rounds to 1, although it has an exit
            return np.ones(unknown_count)
    return solution


def condition_on_termination(grammar: Pcfg) -> tuple[Pcfg, float]:
    """Return `grammar` conditioned on termination, and the probability that it terminates."""
    probabilities = compute_partition_function(grammar)
    table = {
        head: {
            body: weight * math.prod(probabilities[name] for name in get_nonterminals(body))
            for body, weight in row.items()
        }
        for head, row in grammar.build_table().items()
    }
    terminating = Pcfg.of(grammar.alphabet, remove_useless_rules(table), grammar.is_weighted)
    return terminating.normalize_weights(), probabilities[grammar.rules.names[0]]
