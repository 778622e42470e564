"""The most probable parses of sequences, as trees and as bracketed text."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramdsl.algorithms.charts.derivations import DerivationExtractor
from gramdsl.algorithms.charts.inside import fill_viterbi
from gramdsl.data.dataset import Dataset
from gramdsl.formalisms.grammars.pcfg import Pcfg, RuleSet, fill_batches
from gramdsl.formalisms.grammars.transforms import HIDDEN_PREFIX
from gramdsl.formalisms.trees import Tree
from gramdsl.syntax.quoting import quote

EPSILON = "ε"


class _RuleFormatter:
    """The bracket templates of `rules`, built on first use and shared by all their parses."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules = rules

    @cached_property
    def templates(self) -> list[tuple[Callable[..., str], int]]:
        """For each rule, a function that formats it from the text of its subtrees, and their number."""
        terminals = [_escape_terminal(symbol) for symbol in self.rules.alphabet]
        templates: list[tuple[Callable[..., str], int]] = []
        for head, body in self.rules.pairs:
            template = " ".join("{}" if isinstance(part, str) else terminals[part] for part in body)
            template = template or EPSILON
            if not head.startswith(HIDDEN_PREFIX):
                template = f"({_escape_braces(head)} {template})"
            templates.append((template.format, sum(isinstance(part, str) for part in body)))
        return templates


def _escape_terminal(symbol: str) -> str:
    """Escape `symbol` for a template, with quotes if it would be ambiguous in bracketed text."""
    if symbol == EPSILON or re.search(r'[\s()"]', symbol) or not symbol.isprintable():
        symbol = quote(symbol)
    return _escape_braces(symbol)


def _escape_braces(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


class Parse(NamedTuple):
    """A derivation, as rule indices in preorder. In reverse, a rule's subtrees are on top of a stack."""

    log_probability: float
    rules: list[int]
    formatter: _RuleFormatter

    @property
    def text(self) -> str:
        """The parse in the bracket notation of a treebank."""
        templates = self.formatter.templates
        stack: list[str] = []  # the top is at index 0
        for rule_index in reversed(self.rules):
            format_rule, subtree_count = templates[rule_index]
            stack[:subtree_count] = (format_rule(*stack[:subtree_count]),)
        return stack[0]

    @property
    def tree(self) -> Tree:
        """The parse tree, in which a hidden nonterminal is replaced with its children."""
        rules = self.formatter.rules
        stack: list[tuple[Tree, ...]] = []
        for rule_index in reversed(self.rules):
            head, body = rules.pairs[rule_index]
            parts = [stack.pop() if isinstance(part, str) else (Tree(rules.alphabet[part]),) for part in body]
            children = sum(parts, ()) or (Tree(EPSILON),)
            stack.append(children if head.startswith(HIDDEN_PREFIX) else (Tree(head, children),))
        return stack[0][0]


def find_best_parses(grammar: Pcfg, data: Dataset, max_count: int = 1) -> list[list[Parse]]:
    """Return up to `max_count` parses of each distinct sequence of `data`, by decreasing probability.

    The alphabet of `data` must begin with that of `grammar`.
    """
    chart = grammar.create_chart(data)
    extractor = DerivationExtractor(chart)
    formatter = _RuleFormatter(grammar.rules)
    parses: list[list[Parse]] = [[] for _ in data.counts]
    for rows in fill_batches(chart, fill_viterbi):
        best_scores = np.asarray(chart.scores)[rows].tolist()
        best_derivations = list(extractor.iterate_best_derivations())
        for row, best_score, best_rules in zip(rows, best_scores, best_derivations, strict=True):
            if best_rules:
                ranked = (
                    [(best_score, best_rules)]
                    if max_count == 1
                    else extractor.iterate_ranked_derivations(row, max_count)
                )
                parses[row] = [Parse(score, rules, formatter) for score, rules in ranked]
    return parses
