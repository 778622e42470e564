"""This module checks that a grammar's nonterminals are reachable, and that its derivations terminate."""

from collections.abc import Mapping, Sequence

import numpy as np

from gramdsl.compiler.expressions import FACTOR, Expression, list_holes
from gramdsl.errors import ErrorCollector, InputError, Span

MAX_NONTERMINALS = 500
MAX_GROWTH_RATE = 1 + 1e-9  # a critical branching process still terminates; the excess allows for rounding

type WeightedTemplates = Mapping[str, Sequence[tuple[Expression, float]]]  # by nonterminal


def check_derivations(rules: WeightedTemplates, spans: Mapping[str, Span]) -> None:
    """Raise an error for each nonterminal that is unreachable, unproductive or supercritical.

    The first nonterminal is the start. Anonymous ones are absent from `spans`, and are not reported.
    """
    names = list(rules)
    start = names[0]
    if len(names) > MAX_NONTERMINALS:
        message = f"too many nonterminals: {len(names):,} (limit {MAX_NONTERMINALS})"
        raise InputError(message, spans[start])
    mean_offspring = _compute_mean_offspring(rules)
    reachability = compute_reachability(mean_offspring > 0)
    productive = _find_productive_nonterminals(rules)

    collector = ErrorCollector()
    for index, name in enumerate(names):
        if name not in spans:
            continue
        if not reachability[0, index]:
            hint = "use it in a rule, or remove it"
            collector.add(f"`{name}` cannot be reached from `{start}`", spans[name], hint)
        # Each strongly connected component is tested once, at its first nonterminal.
        component = np.flatnonzero(reachability[index] & reachability[:, index])
        if name not in productive:
            hint = "give it a rule that leads to constants and parameters alone"
            collector.add(f"`{name}` is unproductive: none of its derivations ends", spans[name], hint)
        elif index == component[0] and all(names[member] in productive for member in component):
            growth_rate = max(abs(np.linalg.eigvals(mean_offspring[np.ix_(component, component)])))
            if growth_rate > MAX_GROWTH_RATE:
                collector.add(
                    f"derivations from `{name}` may never end: "
                    f"each level is {growth_rate:.3g} times the last",
                    spans[name],
                    "give more weight to the rules that have no nonterminal in them",
                )
    collector.raise_if_any()


def _find_productive_nonterminals(rules: WeightedTemplates) -> set[str]:
    """Return the nonterminals that have at least one finite derivation."""
    children_by_rule = [
        (name, set(list_holes(template)) - {FACTOR}) for name in rules for template, _ in rules[name]
    ]
    productive: set[str] = set()
    while True:
        derivable = {name for name, children in children_by_rule if children <= productive}
        if derivable == productive:
            return productive
        productive = derivable


def _compute_mean_offspring(rules: WeightedTemplates) -> np.ndarray:
    """Return the matrix whose entry (i, j) is the expected count of nonterminal j in an expansion of i."""
    indices = {name: index for index, name in enumerate(rules)}
    matrix = np.zeros((len(rules), len(rules)))
    for name, alternatives in rules.items():
        total_weight = sum(weight for _, weight in alternatives)
        for template, weight in alternatives:
            for child in list_holes(template):
                if child in indices:
                    matrix[indices[name], indices[child]] += weight / total_weight
    return matrix


def compute_reachability(adjacency: np.ndarray) -> np.ndarray:
    """Return the reflexive transitive closure of a Boolean `adjacency` matrix, by Warshall's algorithm."""
    reachability: np.ndarray = adjacency | np.eye(len(adjacency), dtype=bool)
    for pivot in range(len(adjacency)):
        reachability |= np.outer(reachability[:, pivot], reachability[pivot])
    return reachability
