"""This module builds a context-free grammar from parsed clauses."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gramdsl.api import Span
from gramdsl.errors import ErrorCollector
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import is_supercritical
from gramdsl.formalisms.notation.reading import Clause, normalize_weights
from gramdsl.logs import LOG


@dataclass(frozen=True, eq=False)
class ParsedGrammar:
    """This is a context-free grammar, with what its source text says about each rule."""

    grammar: Pcfg
    is_fixed: np.ndarray  # whether fitting must keep the rule's weight
    is_unweighted: np.ndarray  # whether the rule's nonterminal was declared without weights
    spans: tuple[Span, ...]


def collect_alphabet(clauses: list[Clause]) -> tuple[str, ...]:
    """Return the sorted terminals of `clauses`."""
    items = (item for clause in clauses for item in clause.left + clause.right)
    return tuple(sorted({item.text for item in items if item.is_symbol}))


def group_by_head(clauses: list[Clause]) -> dict[str, list[Clause]]:
    """Group `clauses` by the nonterminal on their left side, in order of first occurrence."""
    clauses_by_head = defaultdict(list)
    for clause in clauses:
        clauses_by_head[clause.left[0].text].append(clause)
    return clauses_by_head


def build_context_free_grammar(name: str, clauses: list[Clause]) -> ParsedGrammar:
    """Build the grammar `name` from `clauses`, and warn if its derivations may not terminate."""
    clauses_by_head = group_by_head(clauses)
    alphabet = collect_alphabet(clauses)
    is_weighted = any(clause.weight is not None for clause in clauses)
    grammar = Pcfg.of(alphabet, _build_table(clauses_by_head, alphabet), is_weighted)
    if is_weighted and is_supercritical(grammar):
        LOG.warning(
            f"{clauses[0].span}: warning: under these weights, derivations of `{name}` may never end, so its "
            "strings' probabilities sum to less than 1. `gramdsl classify` gives the sum."
        )
    groups = clauses_by_head.values()
    rule_clauses = [clause for group in groups for clause in group]
    is_head_unweighted = np.array([all(clause.weight is None for clause in group) for group in groups])
    return ParsedGrammar(
        grammar,
        is_fixed=np.array([clause.is_fixed for clause in rule_clauses]),
        is_unweighted=is_head_unweighted[grammar.rules.heads],
        spans=tuple(clause.span for clause in rule_clauses),
    )


def _build_table(clauses_by_head: dict[str, list[Clause]], alphabet: tuple[str, ...]) -> RuleTable:
    """Return the probability of each rule in `clauses_by_head`, with terminals as indices in `alphabet`."""
    symbol_indices = {symbol: index for index, symbol in enumerate(alphabet)}

    def encode_body(clause: Clause) -> Body:
        return tuple(symbol_indices[item.text] if item.is_symbol else item.text for item in clause.right)

    table: RuleTable = {}
    errors = ErrorCollector()
    for head, clauses in clauses_by_head.items():
        with errors:
            table[head] = dict(
                zip(map(encode_body, clauses), normalize_weights(clauses).tolist(), strict=True)
            )
    errors.raise_if_any()
    return table
