"""Answering queries about a context-free program with the chart, on a grammar that includes the noise."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from gramdsl.algorithms.charts.substrings import MAX_PARSE_LENGTH
from gramdsl.errors import InputError
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import is_empty, remove_useless_rules
from gramdsl_std.likelihoods.parsable import OneEdit, Query, ReplacedTail

MAX_CHART_ENTRIES = 2**26
MIN_LOG_WEIGHT = -300  # of deleting a rule's whole yield, which the chart holds as a plain float
START, ANY_SYMBOL = "noisy start", "any symbol"


def build_query_grammar(grammar: Pcfg, query: Query, alphabet: tuple[str, ...]) -> Pcfg | None:
    """Return a grammar over `alphabet` that gives each string the value of `query`, or None if none suits."""
    table = grammar.build_table()
    any_symbol: RuleTable = {ANY_SYMBOL: {(symbol,): 1.0 for symbol in range(len(alphabet))}}
    if isinstance(query, OneEdit):
        table = _add_one_edit(table, query.length_change) | any_symbol
    elif isinstance(query, ReplacedTail):
        if _compute_max_rule_length(table) * math.log(query.deletion) < MIN_LOG_WEIGHT:
            return None
        table = _add_replaced_tail(table, query) | any_symbol
    table = remove_useless_rules(table)
    return None if is_empty(table) else Pcfg.of(alphabet, table)


def estimate_chart_operations(grammar: Pcfg, lengths: np.ndarray) -> np.ndarray:
    """Return the cost of parsing a sequence of each length, or infinity where no chart can hold it."""
    try:
        binary = grammar.rules.binarized
    except InputError:  # too many unit or empty rules
        return np.full(len(lengths), np.inf)
    cell_counts = (lengths + 1.0) ** 2 / 2
    operations = cell_counts * (
        binary.stride + binary.linked_symbol_count**2 / 8 + lengths / 3 * binary.cubic_pair_count
    )
    fits = (lengths <= MAX_PARSE_LENGTH) & (cell_counts * binary.stride <= MAX_CHART_ENTRIES)
    return np.where(fits & (binary.linked_symbol_count <= MAX_PARSE_LENGTH), operations, np.inf)


def _compute_max_rule_length(table: RuleTable) -> float:
    """Return the largest, over rules, of the length of the shortest string that the rule derives."""
    shortest = dict.fromkeys(table, math.inf)

    def measure_body(body: Body) -> float:
        return sum(shortest[part] if isinstance(part, str) else 1 for part in body)

    while True:
        updated = {head: min(map(measure_body, rules), default=math.inf) for head, rules in table.items()}
        if updated == shortest:
            return max((measure_body(body) for rules in table.values() for body in rules), default=0)
        shortest = updated


def _add_one_edit(table: RuleTable, length_change: int) -> RuleTable:
    """An insertion precedes a symbol of the output, or ends the string."""
    start = next(iter(table))
    start_rules: dict[Body, float] = {(_name_changed(start),): 1.0}
    if length_change == 1:
        start_rules[start, ANY_SYMBOL] = 1.0

    def edit_symbol(symbol: int) -> Body:
        return (ANY_SYMBOL, symbol)[: 1 + length_change]

    return (
        {START: start_rules} | _derive_changed_rules(table, edit_symbol, lambda parts: (parts, 1.0)) | table
    )


def _add_replaced_tail(table: RuleTable, query: ReplacedTail) -> RuleTable:
    """The changed nonterminal covers the last symbol that is kept, and all after it is deleted."""

    def delete_parts(parts: Body) -> tuple[Body, float]:
        nonterminals = tuple(_name_deleted(part) for part in parts if isinstance(part, str))
        return nonterminals, query.deletion ** (len(parts) - len(nonterminals))

    start = next(iter(table))
    prefix_nonterminal = _name_changed(start) if query.keeps_prefix else _name_deleted(start)
    noise_rules: RuleTable = {START: {(prefix_nonterminal,): 1.0, (START, ANY_SYMBOL): query.addition}}
    for head, rules in table.items():
        noise_rules[_name_deleted(head)] = _sum_rules(
            (deleted_body, weight * factor)
            for body, weight in rules.items()
            for deleted_body, factor in [delete_parts(body)]
        )
    return noise_rules | _derive_changed_rules(table, lambda symbol: (symbol,), delete_parts) | table


def _derive_changed_rules(
    table: RuleTable, change_symbol: Callable[[int], Body], map_suffix: Callable[[Body], tuple[Body, float]]
) -> RuleTable:
    """For each nonterminal, derive one in whose yield exactly one symbol goes through `change_symbol`.

    `map_suffix` gives the parts and the weight that replace whatever follows that symbol.
    """

    def list_changes(body: Body, weight: float) -> Iterable[tuple[Body, float]]:
        for index, part in enumerate(body):
            changed = (_name_changed(part),) if isinstance(part, str) else change_symbol(part)
            suffix, factor = map_suffix(body[index + 1 :])
            yield (*body[:index], *changed, *suffix), weight * factor

    return {
        _name_changed(head): _sum_rules(rule for item in rules.items() for rule in list_changes(*item))
        for head, rules in table.items()
    }


def _sum_rules(rules: Iterable[tuple[Body, float]]) -> dict[Body, float]:
    weights = defaultdict[Body, float](float)
    for body, weight in rules:
        weights[body] += weight
    return dict(weights)


def _name_changed(nonterminal: str) -> str:
    return f"changed {nonterminal}"


def _name_deleted(nonterminal: str) -> str:
    return f"deleted {nonterminal}"
