"""This module checks a `hypotheses` block, which is a typed, weighted grammar of programs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gramdsl.compiler.choices import expand_choice
from gramdsl.compiler.derivability import check_derivations
from gramdsl.compiler.expressions import FACTOR, Expression, Hole, iterate_operators, list_holes
from gramdsl.compiler.scope import Scope
from gramdsl.compiler.vocabulary import Vocabulary
from gramdsl.errors import ErrorCollector, InputError, suggest_name
from gramdsl.runtime.adapters import MAX_ARGUMENTS
from gramdsl.runtime.primitives import Primitive
from gramdsl.runtime.signature import Signature
from gramdsl.runtime.values import ValueType
from gramdsl.syntax import tree

MAX_RULES = 100_000
MIN_WEIGHT = 1e-100
MAX_WEIGHT = 1e100


class _TooManyRulesError(Exception):
    """This error aborts the check. It is not an `InputError`, so that no collector suppresses it."""


class WeightedRule(NamedTuple):
    """A weighted rule is a template with its unnormalised weights in the prior and in proposals."""

    template: Expression
    weight: float
    proposal_weight: float


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """This is a checked `hypotheses` block. It does not yet depend on an alphabet or a factor count."""

    name: str
    signature: Signature
    rules: dict[str, list[WeightedRule]] = field(repr=False)  # by nonterminal, with the start first
    vocabulary: Vocabulary = field(repr=False)
    source: str = field(repr=False)  # the text of a spec that defines only this block

    @property
    def templates(self) -> list[Expression]:
        """Return the templates of all rules."""
        return [rule.template for rules in self.rules.values() for rule in rules]

    @property
    def has_calls(self) -> bool:
        """Return whether any rule calls a factor."""
        return any(FACTOR in list_holes(template) for template in self.templates)

    @property
    def is_random(self) -> bool:
        """Return whether any rule uses a random primitive."""
        operators = iterate_operators(self.templates)
        return any(isinstance(operator, Primitive) and operator.is_random for operator in operators)


def check_hypotheses(block: tree.HypothesesBlock, vocabulary: Vocabulary) -> Hypotheses:
    """Type-check the rules of `block` against `vocabulary`, and verify that its derivations terminate."""
    nonterminal_types = _check_nonterminal_types(block, vocabulary)
    signature = _check_signature(block, vocabulary, nonterminal_types)
    rules = _check_rules(block, vocabulary, signature, nonterminal_types)
    # The reversal makes a nonterminal's first production take precedence.
    spans = {production.name.text: production.name.span for production in reversed(block.productions)}
    check_derivations({name: [(rule.template, rule.weight) for rule in rules[name]] for name in rules}, spans)
    use_statements = "".join(f"use {name}\n" for name in vocabulary.sets)
    return Hypotheses(block.name.text, signature, rules, vocabulary, use_statements + block.span.text)


def _check_nonterminal_types(block: tree.HypothesesBlock, vocabulary: Vocabulary) -> dict[str, ValueType]:
    """Return the type of each nonterminal: the declared one, or else the type with the same name."""
    reserved_names = {FACTOR, *vocabulary.operators, *(name.text for name, _ in block.parameters)}
    types: dict[str, ValueType] = {}
    collector = ErrorCollector()
    for production in block.productions:
        name = production.name
        with collector:
            if name.text in reserved_names:
                message = f"`{name.text}` is already the name of a primitive, parameter or built-in"
                raise InputError(message, name.span, "choose another name")
            if production.type:
                value_type = vocabulary.resolve_type(production.type)
            elif name.text in types:
                continue
            else:
                hint = f"give this nonterminal a type, as in `{name.text}: Str -> ...`"
                value_type = vocabulary.resolve_type(name, hint)
            if types.setdefault(name.text, value_type) != value_type:
                message = f"`{name.text}` was already declared as {types[name.text].name}"
                raise InputError(message, name.span, "give it one type")
    collector.raise_if_any()
    return types


def _check_signature(
    block: tree.HypothesesBlock, vocabulary: Vocabulary, nonterminal_types: dict[str, ValueType]
) -> Signature:
    """Return the signature of `block`: its parameters, and the type of its start nonterminal."""
    collector = ErrorCollector()
    parameters: dict[str, ValueType] = {}
    for name, type_name in block.parameters:
        if name.text in parameters:
            collector.add(f"there are two parameters named `{name.text}`", name.span, "rename one")
        with collector:
            parameters[name.text] = vocabulary.resolve_type(type_name)
    if len(parameters) > MAX_ARGUMENTS:
        message = f"too many parameters: {len(parameters)} (limit {MAX_ARGUMENTS})"
        collector.add(message, block.name.span, "remove some")
    start = block.start
    if start.text not in nonterminal_types:
        collector.add(f"`{start.text}` has no rules", start.span, suggest_name(start.text, nonterminal_types))
    collector.raise_if_any()
    return Signature(tuple(parameters.items()), nonterminal_types[start.text])


def _check_rules(
    block: tree.HypothesesBlock,
    vocabulary: Vocabulary,
    signature: Signature,
    nonterminal_types: dict[str, ValueType],
) -> dict[str, list[WeightedRule]]:
    """Return the rules by nonterminal: the start, the other named ones, and then the anonymous ones."""
    rules: dict[str, list[WeightedRule]] = {name: [] for name in (block.start.text, *nonterminal_types)}
    rule_count = 0

    def add_rules(nonterminal: str, new_rules: list[WeightedRule]) -> None:
        nonlocal rule_count
        rules.setdefault(nonterminal, []).extend(new_rules)
        rule_count += len(new_rules)
        if rule_count > MAX_RULES:
            raise _TooManyRulesError

    def add_anonymous_nonterminal(call: tree.CallExpression, expected_type: ValueType) -> Expression:
        """Turn a choice inside a template into a new nonterminal, and return a hole for it."""
        templates = expand_choice(call, expected_type, scope)
        nonterminal = f"{call.span.text}#{len(rules)}"
        add_rules(nonterminal, [WeightedRule(template, 1, 1) for template in templates])
        return Hole(nonterminal)

    scope = Scope(
        vocabulary.operators,
        signature,
        nonterminals=nonterminal_types,
        check_nested_choice=add_anonymous_nonterminal,
        set_names_by_primitive=vocabulary.index_registered_primitives(),
    )
    collector = ErrorCollector()
    try:
        for production in block.productions:
            name = production.name.text
            for alternative in production.alternatives:
                with collector:
                    add_rules(name, _check_alternative(alternative, nonterminal_types[name], scope))
    except _TooManyRulesError:
        collector.add(f"a grammar has at most {MAX_RULES:,} rules, with those of `each`", block.name.span)
    collector.raise_if_any()
    return rules


def _check_alternative(
    alternative: tree.Alternative, expected_type: ValueType, scope: Scope
) -> list[WeightedRule]:
    """Return the rules for `alternative`. A choice yields several, which divide its weights equally."""
    weight = _check_weight(alternative.weight, 1.0)
    proposal_weight = _check_weight(alternative.proposal_weight, weight)
    node = alternative.template
    if isinstance(node, tree.CallExpression) and scope.is_choice(node):
        templates = expand_choice(node, expected_type, scope)
    else:
        templates = [scope.check_expression(node, expected_type)]
    rule_count = len(templates)
    return [
        WeightedRule(template, weight / rule_count, proposal_weight / rule_count) for template in templates
    ]


def _check_weight(literal: tree.NumberLiteral | None, default_weight: float) -> float:
    """Return the value of the weight `literal`, or `default_weight` if it is absent."""
    if literal is None:
        return default_weight
    if not MIN_WEIGHT <= literal.value <= MAX_WEIGHT:
        raise InputError(
            f"rule weight must be between {MIN_WEIGHT:g} and {MAX_WEIGHT:g}, got {literal.span.text}",
            literal.span,
            hint="use a weight in this range, or remove the rule",
        )
    return float(literal.value)
