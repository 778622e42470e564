"""This module reads and writes NLTK's text format for a CFG or a PCFG."""

import math
from dataclasses import replace

import numpy as np

from gramdsl.api import InputError, Span
from gramdsl.errors import ErrorCollector, format_list
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.notation.reading import Clause, parse_clauses
from gramdsl.logs import LOG
from gramdsl.syntax.quoting import quote
from gramdsl_std.grammars.context_free import ParsedGrammar, build_context_free_grammar, group_by_head

PROBABILITY_SUM_TOLERANCE = 0.01  # the same as NLTK's


def parse_nltk_grammar(name: str, text: Span) -> ParsedGrammar:
    """Parse `text`, which is in NLTK's format, as the grammar `name`."""
    clauses = parse_clauses(text, "nltk")
    for clause in clauses:
        if len(clause.left) != 1 or clause.left[0].is_symbol or clause.arrow == "emits":
            raise InputError("NLTK's rules have one nonterminal, and then `->`", clause.span)
    if any(clause.weight is not None for clause in clauses):
        _validate_probabilities(clauses)
    return build_context_free_grammar(name, [*_merge_duplicates(clauses), *_create_missing_rules(clauses)])


def _validate_probabilities(clauses: list[Clause]) -> None:
    """Raise `InputError` unless each nonterminal's weights in `clauses` sum to 1, as NLTK requires."""
    errors = ErrorCollector()
    for head, alternatives in group_by_head(clauses).items():
        unweighted = [clause for clause in alternatives if clause.weight is None]
        total = math.fsum(clause.weight or 0 for clause in alternatives)
        if unweighted:
            hint = "give a probability to every alternative, or to none"
            errors.add("this alternative has no probability", unweighted[0].span, hint)
        elif abs(total - 1) > PROBABILITY_SUM_TOLERANCE:
            errors.add(f"the probabilities of `{head}` sum to {total:g}, not 1", alternatives[0].span)
    errors.raise_if_any()


def _merge_duplicates(clauses: list[Clause]) -> list[Clause]:
    """Merge repeated rules in `clauses`, which NLTK allows, by summing their weights."""
    clauses_by_sides: dict[object, Clause] = {}
    for clause in clauses:
        previous = clauses_by_sides.setdefault(clause.sides, clause)
        if previous is not clause and clause.weight:
            clauses_by_sides[clause.sides] = replace(previous, weight=(previous.weight or 0) + clause.weight)
    return list(clauses_by_sides.values())


def _create_missing_rules(clauses: list[Clause]) -> list[Clause]:
    """Return `A -> A`, which derives nothing, for each nonterminal with no rule in `clauses`, and warn."""
    heads = {clause.left[0].text for clause in clauses}
    loops_by_name = {
        item.text: replace(clause, left=(item,), right=(item,), weight=None, is_fixed=False)
        for clause in clauses
        for item in clause.right
        if not item.is_symbol and item.text not in heads
    }
    loops = list(loops_by_name.values())
    if loops:
        LOG.warning(
            f"{loops[0].span}: warning: names with no rule, which derive nothing: "
            f"{format_list(loops_by_name)}"
        )
    return loops


def format_nltk_rules(grammar: Pcfg, *, is_weighted: bool) -> str:
    """Return `grammar` in NLTK's format: a PCFG if `is_weighted`, and otherwise a CFG."""
    lines = []
    for (head, body), weight in zip(grammar.rules.pairs, grammar.weights, strict=True):
        parts = [part if isinstance(part, str) else _quote_terminal(grammar.alphabet[part]) for part in body]
        if is_weighted:
            parts.append(f"[{np.format_float_positional(weight, trim='0')}]")  # NLTK cannot parse exponents.
        lines.append(" ".join([head, "->", *parts]))
    return "\n".join(lines)


def _quote_terminal(symbol: str) -> str:
    """Return `symbol` in quotes. NLTK has no escapes, so some symbols raise `InputError`."""
    delimiter = '"' if "'" in symbol else "'"
    if delimiter in symbol or "\n" in symbol or "\r" in symbol:
        raise InputError(f"NLTK has no way to write the symbol {quote(symbol)}")
    return delimiter + symbol + delimiter
