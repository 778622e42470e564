"""This module compiles a grammar to the flat tables that kernels read."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gramdsl.compiler import expressions
from gramdsl.compiler.derivability import compute_reachability
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.printing import format_expression
from gramdsl.errors import InputError
from gramdsl.extension.program_search import Prior
from gramdsl.native.structs import get_dtype
from gramdsl.runtime import tables
from gramdsl.runtime.arena import MAX_ALPHABET_SIZE, PADDING_UNITS, Arena
from gramdsl.runtime.bytecode import CONSTANT_UNITS, Bytecode
from gramdsl.runtime.leaderboard import Leaderboard
from gramdsl.runtime.posterior import Evaluator, Posterior
from gramdsl.runtime.primitives import Conditional, Primitive
from gramdsl.runtime.records import FIELD_PRIMITIVES
from gramdsl.runtime.tables import CompiledRule, Nonterminal, Tables, TemplateStep
from gramdsl.runtime.values import BOOL, INT, STR

MAX_PROGRAM_UNITS = CONSTANT_UNITS // 2 - PADDING_UNITS  # limits a program's literals, and its terms


class _StepRow(NamedTuple):
    """This tuple holds the fields of a `TemplateStep`, in order."""

    kind: int
    size: int = 0  # `TemplateStep.count`, whose name a tuple reserves
    value: int = 0
    syntax_hash: int = 0
    has_boxed_result: bool = False
    empty_is_neutral: bool = False
    undoes: int = 0


class _RuleRow(NamedTuple):
    """This tuple holds the fields of a `CompiledRule`, in order."""

    nonterminal: int
    hole_count: int
    first_hole: int
    step_count: int
    first_step: int
    log_probability: float
    proposal_weight: float
    low: float
    width: float
    log_density: float


@dataclass(frozen=True)
class CompiledGrammar:
    """A compiled grammar holds the tables that all threads share, and bounds on a program's size."""

    grammar: Grammar
    tables: Tables
    max_factor_nodes: int
    max_terms: int

    def create_bytecode(self, arena: Arena, has_inputs: bool = False) -> Bytecode:
        """Return a bytecode buffer that is large enough for any program of this grammar."""
        return Bytecode(self.tables, arena, self.max_terms, has_inputs)

    def create_posterior(
        self, prior: Prior, evaluator: Evaluator, has_inputs: bool = False, leaderboard_size: int = 1
    ) -> Posterior:
        """Return a posterior for one thread, whose leaderboard holds `leaderboard_size` programs."""
        bytecode = self.create_bytecode(evaluator.machine.arena, has_inputs)
        entries, nodes = Leaderboard.allocate_arrays(
            leaderboard_size, self.tables.factors * self.max_factor_nodes
        )
        return Posterior(
            tables=self.tables,
            most_nodes=self.max_factor_nodes,
            rule_prior=prior.bind(self.tables),
            bytecode=bytecode,
            assemble=bytecode.assemble,
            evaluator=evaluator,
            leaderboard=Leaderboard(entries, nodes),
        )


def compile_grammar(grammar: Grammar, max_nodes: int) -> CompiledGrammar:
    """Build the tables of `grammar`, for programs with at most `max_nodes` nodes in each factor.

    This also compiles any primitive that is not yet cached.
    """
    if len(grammar.alphabet) > MAX_ALPHABET_SIZE:
        raise InputError(
            f"programs take at most {MAX_ALPHABET_SIZE:,} symbols; this data has {len(grammar.alphabet):,}"
        )
    nonterminal_indices = {name: index for index, name in enumerate(grammar.rule_ranges)}
    flattener = _TemplateFlattener(grammar)
    rules: list[_RuleRow] = []
    holes: list[int] = []
    steps: list[_StepRow] = []
    max_literal_length = 0
    for rule in grammar.rules:
        template = rule.template
        rule_holes, rule_steps = expressions.list_holes(template), flattener.flatten_template(template)
        low = width = 0.0
        if isinstance(template, expressions.Uniform):
            low, width = template.low, template.high - template.low
        rules.append(
            _RuleRow(
                nonterminal=nonterminal_indices[rule.nonterminal],
                hole_count=len(rule_holes),
                first_hole=len(holes),
                step_count=len(rule_steps),
                first_step=len(steps),
                log_probability=rule.log_probability,
                proposal_weight=rule.proposal_weight,
                low=low,
                width=width,
                log_density=-math.log(width or 1),
            )
        )
        holes += [nonterminal_indices[name] for name in rule_holes]
        steps += rule_steps
        literal_length = sum(step.size for step in rule_steps if step.kind == tables.STRING)
        max_literal_length = max(max_literal_length, literal_length)

    max_program_nodes = max_nodes * grammar.factor_count
    max_terms = max_program_nodes * max(rule.step_count for rule in rules)
    if max(max_program_nodes * max_literal_length, max_terms) > MAX_PROGRAM_UNITS:
        raise InputError(
            "these programs would be too large", hint="shorten the longest rule, or lower `nodes`"
        )

    nonterminals = [(indices.start, len(indices)) for indices in grammar.rule_ranges.values()]
    signature = grammar.signature
    grammar_tables = Tables(
        nonterminals=np.array(nonterminals, get_dtype(Nonterminal)),
        rules=np.array(rules, get_dtype(CompiledRule)),
        holes=np.array(holes, np.int32),
        recursive_holes=_find_recursive_holes(rules, holes, len(nonterminals)),
        steps=np.array(steps, get_dtype(TemplateStep)),
        literals=np.array(flattener.literals, np.uint16),
        factors=grammar.factor_count,
        boxed_parameters=np.array([value_type.is_boxed for _, value_type in signature.parameters], bool),
        boxed_result=signature.result.is_boxed,
    )
    return CompiledGrammar(grammar, grammar_tables, max_nodes, max_terms)


def _find_recursive_holes(rules: list[_RuleRow], holes: list[int], nonterminal_count: int) -> np.ndarray:
    """Return, for each of `holes`, whether its nonterminal can derive the nonterminal of its rule."""
    parents = np.repeat([rule.nonterminal for rule in rules], [rule.hole_count for rule in rules])
    adjacency = np.zeros((nonterminal_count, nonterminal_count), bool)
    adjacency[parents, holes] = True
    is_recursive: np.ndarray = compute_reachability(adjacency)[holes, parents]
    return is_recursive


class _TemplateFlattener:
    """A flattener converts templates to steps in postfix order, and accumulates their string literals."""

    def __init__(self, grammar: Grammar) -> None:
        self.symbol_indices = {symbol: index for index, symbol in enumerate(grammar.alphabet)}
        self.field_indices = {field: index for index, field in enumerate(grammar.fields)}
        self.literals: list[int] = []
        self.hole_count = 0  # in the current template

    def flatten_template(self, template: expressions.Expression) -> list[_StepRow]:
        """Return the steps of one rule's `template`, numbering its holes from 0."""
        self.hole_count = 0
        return list(self._generate_steps(template))

    def _generate_steps(self, template: expressions.Expression) -> Iterator[_StepRow]:
        """Yield the steps of the arguments of `template`, and then the step of its root."""
        match template:
            case expressions.Hole():
                yield _StepRow(tables.HOLE, self.hole_count)
                self.hole_count += 1
            case expressions.Parameter(index, name):
                yield _StepRow(tables.PARAMETER, index, syntax_hash=_hash_text(name))
            case expressions.Uniform():
                yield _StepRow(tables.SAMPLED_CONSTANT)
            case expressions.Constant():
                yield self._make_constant_step(template)
            case expressions.Application(Conditional() as conditional, (condition, *branches)):
                # `and` and `or` become an `if` with one constant branch.
                operands = [condition]
                for constant in conditional.if_true, conditional.if_false:
                    operands.append(
                        branches.pop(0) if constant is None else expressions.Constant(BOOL, constant)
                    )
                for operand in operands:
                    yield from self._generate_steps(operand)
                yield _StepRow(tables.IF, len(operands), syntax_hash=_hash_text(conditional.name))
            case expressions.Application(expressions.Field() as field, (row, *labels)):
                operands = [row, expressions.Constant(INT, self.field_indices[field]), *labels]
                for operand in operands:
                    yield from self._generate_steps(operand)
                step = _make_operator_step(FIELD_PRIMITIVES["field_is" if labels else "field"], len(operands))
                yield step._replace(has_boxed_result=field.type.is_boxed)
            case expressions.Application(operator, arguments):
                for argument in arguments:
                    yield from self._generate_steps(argument)
                yield _make_operator_step(operator, len(arguments))

    def _make_constant_step(self, constant: expressions.Constant) -> _StepRow:
        """Return the step for `constant`. The symbols of a string are appended to `literals`."""
        value, syntax_hash = constant.value, _hash_text(format_expression(constant))
        if not isinstance(value, tuple):
            word = np.float64(value).view(np.int64) if isinstance(value, float) else value
            return _StepRow(tables.WORD, 0, int(word), syntax_hash)
        symbols = [self.symbol_indices[symbol] for symbol in value]
        if constant.type != STR:
            return _StepRow(tables.WORD, 0, symbols[0], syntax_hash)
        start = len(self.literals)
        self.literals += symbols
        return _StepRow(tables.STRING, len(symbols), start, syntax_hash)


def _make_operator_step(operator: expressions.Operator, operand_count: int) -> _StepRow:
    """Return the step that applies a primitive or a factor call to `operand_count` operands."""
    syntax_hash = _hash_text(operator.name)
    if not isinstance(operator, Primitive):
        kind = tables.CALL if operator == expressions.CALL else tables.MEMO
        return _StepRow(kind, operand_count, syntax_hash=syntax_hash)
    hints = operator.optimization_hints
    return _StepRow(
        kind=tables.FORK if operator.is_random else tables.APPLY,
        size=operand_count,
        value=operator.address,
        syntax_hash=syntax_hash,
        has_boxed_result=operator.result.is_boxed,
        empty_is_neutral=hints.empty_is_neutral,
        undoes=hints.undoes.address if hints.undoes else 0,
    )


def _hash_text(text: str) -> int:
    """Return a signed 64-bit hash of `text` that is the same in every process, for use in checkpoints."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
