"""Structural analysis of a context-free grammar: useless nonterminals, recursion and branching."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable

MAX_DENSE_MATRIX_ORDER = 500  # nonterminals, for dense linear algebra on the expectation matrix
SPECTRAL_RADIUS_TOLERANCE = 1e-6

type Context = tuple[str, Body, Body]  # a rule's head, and the parts of its body before and after a symbol


def get_nonterminals(body: Body) -> list[str]:
    return [part for part in body if isinstance(part, str)]


def find_reachable_nonterminals(table: RuleTable, start: str) -> list[str]:
    """Return the nonterminals of `table` that are reachable from `start`, in breadth-first order."""
    order = [start]
    visited = {start}
    for head in order:
        for body in table[head]:
            for name in get_nonterminals(body):
                if name not in visited:
                    visited.add(name)
                    order.append(name)
    return order


def remove_unproductive(table: RuleTable) -> RuleTable:
    """Remove the nonterminals and rules of `table` that derive no string."""
    productive = set[str]()
    previous_count = -1
    while previous_count < len(productive):
        previous_count = len(productive)
        for head, row in reversed(table.items()):
            if head not in productive and any(productive.issuperset(get_nonterminals(body)) for body in row):
                productive.add(head)
    return {
        head: {body: weight for body, weight in row.items() if productive.issuperset(get_nonterminals(body))}
        for head, row in table.items()
        if head in productive
    }


def remove_useless_rules(table: RuleTable) -> RuleTable:
    """Remove the rules of `table` that no complete derivation uses. An empty language becomes `S -> S`."""
    start = next(iter(table))
    table = remove_unproductive(table)
    if start not in table:
        return {start: {(start,): 1.0}}
    return {head: table[head] for head in find_reachable_nonterminals(table, start)}


def is_empty(table: RuleTable) -> bool:
    """Return whether `table` derives no string."""
    return next(iter(table)) not in remove_unproductive(table)


def find_components(table: RuleTable) -> list[list[str]]:
    """Return the strongly connected components of the nonterminals of `table`, dependencies first."""
    import networkx

    graph = networkx.DiGraph(
        {head: [name for body in row for name in get_nonterminals(body)] for head, row in table.items()}
    )
    condensation = networkx.condensation(graph)
    order = reversed(list(networkx.topological_sort(condensation)))
    return [sorted(condensation.nodes[node]["members"]) for node in order]


def compute_expectation_matrix(grammar: Pcfg) -> np.ndarray:
    """Return the matrix whose entry `[i, j]` is the expected count of nonterminal j in a body of i."""
    nonterminal_count = len(grammar.rules.names)
    matrix = np.zeros((nonterminal_count, nonterminal_count))
    for (head, body), weight in zip(grammar.rules.encoded_rules, grammar.weights.tolist(), strict=True):
        for part in body:
            if part >= 0:
                matrix[head, part] += weight
    return matrix


def is_supercritical(grammar: Pcfg) -> bool:
    """Return whether derivations of `grammar` grow in expectation. False if it is too large to test."""
    table = grammar.build_table()
    names = find_reachable_nonterminals(table, next(iter(table)))
    if len(names) > MAX_DENSE_MATRIX_ORDER:
        return False
    matrix = compute_expectation_matrix(Pcfg.of(grammar.alphabet, {name: table[name] for name in names}))
    return bool(np.abs(np.linalg.eigvals(matrix)).max() > 1 + SPECTRAL_RADIUS_TOLERANCE)


@dataclass(frozen=True)
class RecursionAnalysis:
    """An analysis of the recursion among the useful nonterminals of `grammar`."""

    grammar: Pcfg

    @cached_property
    def table(self) -> RuleTable:
        """The useful rules. Nonterminals that derive only the empty string are deleted from the bodies."""
        table = remove_useless_rules(self.grammar.build_table())
        nonempty = set[str | int](range(len(self.grammar.alphabet)))
        previous_count = 0
        while previous_count < len(nonempty):
            previous_count = len(nonempty)
            nonempty.update([head for head, row in table.items() if not all(map(nonempty.isdisjoint, row))])
        reduced: RuleTable = {head: defaultdict(float) for head in table}
        for head, row in table.items():
            for body, weight in row.items():
                reduced[head][tuple(part for part in body if part in nonempty)] += weight
        return reduced

    @cached_property
    def components(self) -> dict[str, list[str]]:
        """The strongly connected component of each nonterminal."""
        return {name: component for component in find_components(self.table) for name in component}

    def is_left_generating(self, component: list[str]) -> bool:
        """Return whether a rule of `component` has symbols to the left of a recursive occurrence."""
        return self._is_recursive_within(component, slice(1, None))

    def is_right_generating(self, component: list[str]) -> bool:
        """Return whether a rule of `component` has symbols to the right of a recursive occurrence."""
        return self._is_recursive_within(component, slice(-1))

    def is_self_embedding(self, component: list[str]) -> bool:
        """Return whether the members of `component` derive themselves with symbols on both sides."""
        return self.is_left_generating(component) and self.is_right_generating(component)

    @property
    def is_finite(self) -> bool:
        """Whether the language is finite."""
        return not any(
            self.is_left_generating(component) or self.is_right_generating(component)
            for component in self._distinct_components
        )

    @property
    def max_string_length(self) -> float:
        """The length of the longest string, or infinity."""
        if not self.is_finite:
            return math.inf
        lengths = dict[str | int, int]((head, 0) for head in self.table)
        previous_total = -1
        while previous_total < sum(lengths.values()):
            previous_total = sum(lengths.values())
            for head, row in reversed(self.table.items()):
                lengths[head] = max(sum(lengths.get(part, 1) for part in body) for body in row)
        return lengths[next(iter(self.table))]

    @property
    def self_embedding_nonterminal(self) -> str | None:
        """A nonterminal that derives itself with symbols on both sides, or None."""
        for component in self._distinct_components:
            if self.is_self_embedding(component):
                return next(name for name in self.table if name in component)
        return None

    @property
    def _distinct_components(self) -> list[list[str]]:
        return [self.components[name] for name in self.table if self.components[name][0] == name]

    def _is_recursive_within(self, component: list[str], positions: slice) -> bool:
        """Return whether a member of `component` occurs at `positions` of a body of a member."""
        members = set(component)
        return any(not members.isdisjoint(body[positions]) for head in component for body in self.table[head])
