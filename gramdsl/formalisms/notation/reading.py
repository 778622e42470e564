"""This module parses rules of the form `LEFT -> RIGHT [weight] | ...`. Each block type interprets them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gramdsl.errors import ErrorCollector, InputError, Source, Span, suggest_name
from gramdsl.syntax.notation import Notation, parse_number
from gramdsl.syntax.quoting import unquote

TOKEN_DESCRIPTIONS = {
    "ARROW": "`->`",
    "NAME": "a name",
    "NUMBER": "a number",
    "TEXT": 'a "symbol"',
    "RAW_TEXT": "a 'symbol'",
    "_BAR": "`|`",
    "_START": "`%start`",
    "_END": "the end of the line",
    "$END": "the end of the rules",
}
PROBABILITY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class RuleItem:
    """A rule item is a name or a quoted symbol on one side of a rule."""

    text: str
    is_symbol: bool  # it is in quotes
    span: Span

    def is_word(self, word: str) -> bool:
        return not self.is_symbol and self.text == word


@dataclass(frozen=True)
class Clause:
    """A clause is one alternative of a rule. An empty pair of quotes produces no item."""

    left: tuple[RuleItem, ...]
    arrow: str
    right: tuple[RuleItem, ...]
    weight: float | None
    is_fixed: bool
    span: Span

    @property
    def sides(self) -> tuple[tuple[tuple[str, bool], ...], ...]:
        """The items of both sides without their spans, as a key for comparing clauses."""
        return tuple(tuple((item.text, item.is_symbol) for item in side) for side in (self.left, self.right))


def _suggest_fix(token: Span, accepted: set[str]) -> str | None:
    """Return a hint for the unexpected `token`, where the parser accepts the token types in `accepted`."""
    if token.text in ("->", "→"):
        return "put each rule on a line of its own, or separate them with `;`"
    if token.text == "'" and token.source.text[token.start - 1].isalnum():
        return "a name has no primes: write N1 or N-bar"
    if token.text and token.text in "'“”‘’„":
        return 'write a symbol between straight double quotes, as "a", and close them on the same line'
    if token.text in ("*", "+", "?", "(") and "TIMES" not in accepted and "_END" in accepted:
        return "only a `regex` block has `*`, `+`, `?` and brackets"
    if accepted == {"NAME", "TEXT"}:
        return 'write "" for the empty string'
    return None


RULE_NOTATION = Notation(
    Path(__file__).with_name("rules.lark"), TOKEN_DESCRIPTIONS, _suggest_fix, ("start", "nltk")
)


def parse_clauses(body: Span, dialect: str = "start") -> list[Clause]:
    """Parse the rules in `body`, from the start symbol `dialect` of rules.lark.

    The clauses are in source order, except that those of a nonterminal named by `%start` come first.
    """
    clauses = []
    errors = ErrorCollector()
    start = None
    for rule in RULE_NOTATION.parse(body, dialect).children:
        if rule.data == "directive":
            start = _get_span(rule.children[0], body.source)
            continue
        for alternative in rule.children[2:]:
            with errors:
                clauses.append(_build_clause(rule, alternative, body.source))
    errors.raise_if_any()
    if not clauses:
        raise InputError("there are no rules here", body)
    return _move_start_first(start, clauses) if start else clauses


def _build_clause(rule: Any, alternative: Any, source: Source) -> Clause:
    """Build a clause from the Lark trees `rule` and `alternative`."""
    left, arrow = rule.children[:2]
    right, weight_tree = alternative.children
    span = _get_span(rule.meta if alternative.meta.empty else alternative.meta, source)
    left_items = _parse_items(left, source)
    right_items = _parse_items(right, source)
    weight, is_fixed = _parse_weight(weight_tree, source)
    return Clause(left_items, arrow, right_items, weight, is_fixed, span)


def _move_start_first(start: Span, clauses: list[Clause]) -> list[Clause]:
    """Sort the `clauses` of the nonterminal `start` before the others."""
    heads = {item.text for clause in clauses for item in clause.left}
    if start.text not in heads:
        raise InputError(f"the start, `{start.text}`, has no rule", start, suggest_name(start.text, heads))
    return sorted(clauses, key=lambda clause: not clause.left or clause.left[0].text != start.text)


def _get_span(node: Any, source: Source) -> Span:
    return Span(source, node.start_pos, node.end_pos)


def _parse_items(side: Any, source: Source) -> tuple[RuleItem, ...]:
    """Return the non-empty items in the Lark tree `side`, which may be None."""
    items = []
    for token in side.children if side else ():
        span = _get_span(token, source)
        if token.type == "TEXT":
            text = unquote(span)
        elif token.type == "RAW_TEXT":
            text = token[1:-1]
        else:
            text = str(token)
        items.append(RuleItem(text, token.type != "NAME", span))
    return tuple(item for item in items if item.text)


def _parse_weight(weight_tree: Any, source: Source) -> tuple[float | None, bool]:
    """Return the weight in the Lark tree `weight_tree`, if there is one, and whether it is `fixed`."""
    if weight_tree is None:
        return None, False
    literal, fixed_keyword = weight_tree.children
    span = _get_span(literal, source)
    weight = float(parse_number(span))
    if weight < 0:
        raise InputError("a weight cannot be negative", span)
    return weight, bool(fixed_keyword)


def normalize_weights(alternatives: Sequence[Clause]) -> np.ndarray:
    """Convert the weights of `alternatives` to probabilities that sum to 1.

    A fixed weight is already a probability. The others default to 1, and divide the remaining probability.
    """
    weights = np.array([1.0 if clause.weight is None else clause.weight for clause in alternatives])
    is_fixed = np.array([clause.is_fixed for clause in alternatives], bool)
    remainder = 1 - weights[is_fixed].sum()
    free_weights = weights[~is_fixed]
    if remainder < -PROBABILITY_TOLERANCE or (remainder > PROBABILITY_TOLERANCE and not free_weights.any()):
        message = "every weight here is 0"
        if is_fixed.any():
            message = f"the fixed weights here sum to {1 - remainder:g}"
        raise InputError(message, alternatives[0].span, "the probabilities of a choice must sum to 1")
    if free_weights.any():
        free_weights /= free_weights.max()  # so that their sum cannot overflow
        weights[~is_fixed] = free_weights * max(remainder, 0) / free_weights.sum()
    return weights


def reject_duplicates(clauses: Iterable[Clause]) -> None:
    """Raise `InputError` if any of `clauses` has the same sides as a previous one."""
    errors = ErrorCollector()
    seen_sides = set()
    for clause in clauses:
        if clause.sides in seen_sides:
            errors.add("this alternative is written twice", clause.span, "remove one")
        seen_sides.add(clause.sides)
    errors.raise_if_any()
