"""This module instantiates a hypothesis grammar, and converts between its derivations and programs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramdsl.compiler.expressions import (
    FACTOR,
    Application,
    Constant,
    EachSymbol,
    Expression,
    Features,
    Field,
    Hole,
    Uniform,
    collect_fields,
    list_holes,
)
from gramdsl.compiler.hypotheses import Hypotheses, WeightedRule
from gramdsl.compiler.programs import CheckedProgram, find_new_symbols
from gramdsl.errors import InputError
from gramdsl.runtime.signature import Signature
from gramdsl.runtime.tables import Node
from gramdsl.runtime.values import CHAR, INT

type LabelsByColumn = Mapping[str, Sequence[str]]
type RulesByNonterminal = Mapping[str, list[WeightedRule]]


@dataclass(frozen=True)
class ConcreteRule:
    """A concrete rule has a normalised probability, and no `EachSymbol` or `Features` left to expand."""

    nonterminal: str
    template: Expression
    log_probability: float
    proposal_weight: float


class _ScoredDerivation(NamedTuple):
    """This is a derivation of a subexpression, with its log probability."""

    log_probability: float
    nodes: list[tuple[int, float]]  # the rule index and sampled constant of each node, in prefix order


class _DerivationChart(NamedTuple):
    """This chart holds an expression's best derivation from each nonterminal, and its arguments' charts."""

    best: dict[str, _ScoredDerivation]
    arguments: list[_DerivationChart]


class Grammar:
    """A grammar is a `hypotheses` block instantiated for one alphabet and one factor count.

    The rules of a nonterminal are contiguous in `rules`, and those of the start come first. Stored
    derivations refer to rules by index, so this order must not change.
    """

    def __init__(
        self, rules: RulesByNonterminal, signature: Signature, alphabet: Sequence[str], factor_count: int
    ) -> None:
        self.signature, self.alphabet, self.factor_count = signature, alphabet, factor_count
        self.rules: list[ConcreteRule] = []
        self.rule_ranges: dict[str, range] = {}  # by nonterminal
        factor_rules = [WeightedRule(Constant(INT, index), 1, 1) for index in range(factor_count)]
        for name, weighted_rules in {**rules, FACTOR: factor_rules}.items():
            total_weight, first_index = sum(rule.weight for rule in weighted_rules), len(self.rules)
            for template, weight, proposal_weight in self._expand_symbols(weighted_rules):
                log_probability = math.log(weight / total_weight)
                self.rules.append(ConcreteRule(name, template, log_probability, proposal_weight))
            self.rule_ranges[name] = range(first_index, len(self.rules))
        self.fields = collect_fields(rule.template for rule in self.rules)  # in the order of a `Row`

    @classmethod
    def from_hypotheses(
        cls,
        hypotheses: Hypotheses,
        alphabet: Sequence[str],
        factor_count: int,
        labels: LabelsByColumn | None = None,
    ) -> Grammar:
        """Instantiate `hypotheses`. `labels` are the values of each column, for the form `features`."""
        find_new_symbols(hypotheses.templates, alphabet, reject_new=True)
        rules = _expand_features(hypotheses.rules, labels or {})
        return cls(rules, hypotheses.signature, alphabet, factor_count)

    @classmethod
    def from_program(cls, program: CheckedProgram, alphabet: Sequence[str]) -> Grammar:
        """Return a grammar whose rule i is the entire body of factor i of `program`."""
        rules = {"": [WeightedRule(body, 1, 1) for body in program.bodies]}
        return cls(rules, program.signature, alphabet, len(program.bodies))

    def _expand_symbols(self, rules: list[WeightedRule]) -> Iterator[WeightedRule]:
        """Yield `rules`, with each `EachSymbol` split into equally weighted rules for the symbols."""
        symbol_count = len(self.alphabet)
        for rule in rules:
            if not isinstance(rule.template, EachSymbol):
                yield rule
                continue
            if symbol_count == 0:
                raise InputError("the alphabet is empty: the data has no symbols")
            for symbol in self.alphabet:
                template = Constant(rule.template.type, (symbol,))
                yield WeightedRule(template, rule.weight / symbol_count, rule.proposal_weight / symbol_count)

    def decode_derivation(self, nodes: np.ndarray) -> CheckedProgram:
        """Return the program that the derivation `nodes` generates."""
        remaining_nodes = zip(nodes["rule"].tolist(), nodes["constant"].tolist(), strict=True)

        def fill_holes(template: Expression) -> Expression:
            """Replace each hole of `template` with the expression that the next nodes generate."""
            while isinstance(template, Hole):
                rule_index, constant = next(remaining_nodes)
                template = self.rules[rule_index].template
                if isinstance(template, Uniform):
                    return Constant(template.type, constant)
            if isinstance(template, Application):
                return Application(template.operator, tuple(map(fill_holes, template.arguments)))
            return template

        return CheckedProgram(self.signature, tuple(fill_holes(Hole("")) for _ in range(self.factor_count)))

    def measure_derivation(self, nodes: np.ndarray) -> int:
        """Validate the stored derivation `nodes`, and set its subtree sizes.

        Return the node count of its largest factor, or 0 if it is not a derivation of this grammar.
        """
        stack: list[
            tuple[str, int]
        ] = []  # the nonterminal and size of each subtree, with the leftmost on top
        for node_index, rule_index in reversed(list(enumerate(nodes["rule"].tolist()))):
            if not 0 <= rule_index < len(self.rules):
                return 0
            rule, size = self.rules[rule_index], 1
            for expected_nonterminal in list_holes(rule.template):
                if not stack or stack[-1][0] != expected_nonterminal:
                    return 0
                _, child_size = stack.pop()
                size += child_size
            nodes["size"][node_index] = size
            stack.append((rule.nonterminal, size))
        if [nonterminal for nonterminal, _ in stack] != [self.rules[0].nonterminal] * self.factor_count:
            return 0
        return max(size for _, size in stack)

    def find_best_derivation(self, program: CheckedProgram) -> np.ndarray | None:
        """Return the nodes of the most probable derivation of `program`, or None if it has none."""
        rules_and_constants: list[tuple[int, float]] = []
        for body in program.bodies:
            derivation = self._build_chart(body).best.get(self.rules[0].nonterminal)
            if derivation is None:
                return None
            rules_and_constants += derivation.nodes
        nodes: np.ndarray = Node.array(len(rules_and_constants))
        nodes["rule"], nodes["constant"] = zip(*rules_and_constants, strict=True)
        return nodes

    @cached_property
    def _rule_indices(self) -> dict[Expression | None, list[int]]:
        """The rule indices for each constant template, of which every symbol has one. None has the rest."""
        indices: dict[Expression | None, list[int]] = {None: []}
        for index, rule in enumerate(self.rules):
            key = rule.template if isinstance(rule.template, Constant) else None
            indices.setdefault(key, []).append(index)
        return indices

    def _build_chart(self, expression: Expression) -> _DerivationChart:
        """Find the best derivation of `expression` from each nonterminal, bottom up."""
        arguments = expression.arguments if isinstance(expression, Application) else ()
        chart = _DerivationChart({}, list(map(self._build_chart, arguments)))
        constant = 0.0
        if isinstance(expression, Constant) and isinstance(expression.value, float):
            constant = expression.value
        rule_indices = self._rule_indices[None]
        if isinstance(expression, Constant):
            rule_indices = sorted(rule_indices + self._rule_indices.get(expression, []))
        has_improved = True
        while has_improved:  # a unit rule reads this same chart, so iterate to a fixed point
            has_improved = False
            for rule_index in rule_indices:
                rule = self.rules[rule_index]
                children = _match_template(rule.template, expression, chart)
                if children is None:
                    continue
                log_probability = rule.log_probability + children.log_probability
                previous = chart.best.get(rule.nonterminal)
                if log_probability > (previous.log_probability if previous else -math.inf):
                    nodes = [(rule_index, constant), *children.nodes]
                    chart.best[rule.nonterminal] = _ScoredDerivation(log_probability, nodes)
                    has_improved = True
        return chart


def _match_template(
    template: Expression, expression: Expression, chart: _DerivationChart
) -> _ScoredDerivation | None:
    """Return the best derivations of the holes that make `template` equal `expression`, concatenated."""
    match template, expression:
        case Hole(nonterminal), _:
            return chart.best.get(nonterminal)
        case Uniform(value_type, low, high), Constant(value=float() as value) if (
            expression.type == value_type
        ):
            if low <= value <= high:
                return _ScoredDerivation(-math.log(high - low), [])
        case Application(), Application() if template.operator == expression.operator:
            results = map(
                _match_template, template.arguments, expression.arguments, chart.arguments, strict=False
            )
            matches = [result for result in results if result is not None]
            if len(matches) == len(template.arguments):
                nodes = [node for match in matches for node in match.nodes]
                return _ScoredDerivation(sum(match.log_probability for match in matches), nodes)
        case _ if template == expression:
            return _ScoredDerivation(0.0, [])
    return None


def _expand_features(rules: RulesByNonterminal, labels: LabelsByColumn) -> RulesByNonterminal:
    """Replace each `Features` rule with one rule for each column, as in Goodman et al. (2008).

    Each column gets a new nonterminal, with one rule that tests for each of its labels.
    """
    column_rules: dict[str, list[WeightedRule]] = {}

    def expand_rule(rule: WeightedRule) -> Iterator[WeightedRule]:
        """Yield the rules that replace `rule`, and add their columns' nonterminals to `column_rules`."""
        features = rule.template
        if not isinstance(features, Features):
            yield rule
            return
        if not labels:
            raise InputError("`features` needs a table with some column besides the output")
        columns = list(labels)
        if features.column_name:
            columns = [column for column in columns if column.casefold() == features.column_name.casefold()]
        for column in columns:
            nonterminal = f"{features.row.name}.{column}"
            tests = (
                Application(Field(column, CHAR), (features.row, Constant(CHAR, (label,))))
                for label in labels[column]
            )
            column_rules[nonterminal] = [WeightedRule(test, 1, 1) for test in tests]
            yield WeightedRule(
                Hole(nonterminal), rule.weight / len(columns), rule.proposal_weight / len(columns)
            )

    expanded_rules = {
        name: [expanded_rule for rule in rules[name] for expanded_rule in expand_rule(rule)] for name in rules
    }
    return expanded_rules | column_rules
