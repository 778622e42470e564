"""This module turns a derivation into an expression graph: it expands templates and folds constants.

Programs that are equal after folding get the same semantic hash, so they share a cached likelihood.
"""

from typing import Annotated

import numpy as np

from gramdsl.native.intrinsics import call_address, to_word
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.adapters import FORKED, MAX_ARGUMENTS
from gramdsl.runtime.arena import Arena, hash_units, mix, size_of
from gramdsl.runtime.tables import (
    APPLY,
    CALL,
    CHOICE,
    FORK,
    HOLE,
    IF,
    PARAMETER,
    SAMPLED_CONSTANT,
    STRING,
    WORD,
    Node,
    Program,
    Tables,
    TemplateStep,
)


class Term(Struct):
    """A term is one vertex of the expression graph. Its index is also the register that holds its value."""

    kind: I32  # WORD for any constant
    operand_count: I32
    operands: Annotated[Array[I32], MAX_ARGUMENTS]
    value: int  # a primitive's address, the index of the factor called, or the handle of a CHOICE's outcomes
    semantic_hash: int
    is_zero: bool  # it is a constant, and is zero or empty
    can_suspend: bool  # it may fork or call, after which other code overwrites the registers
    # The bytecode emitter sets the remaining fields.
    is_tail: bool
    can_terminate: bool
    code_length: I32
    code_position: I32


class Operand(Struct):
    """An operand is an entry of the expansion stack: a term, and the hash of its unfolded expression."""

    term: int
    syntax_hash: int  # sampled constants do not affect it


class TermGraph(Struct):
    """A term graph holds the terms of one program. The first `MAX_ARGUMENTS` terms are the parameters."""

    terms: Array[Term]
    term_count: int
    registers: Array[int]
    stack: Array[Operand]  # after expansion, it holds the factors' bodies in reverse order
    stack_size: int
    zero_argument_mask: int  # bit i is set if factor i only receives zeros and empty strings
    arena: Arena
    tables: Tables

    def __init__(self, tables: Tables, arena: Arena, max_terms: int) -> None:
        capacity = MAX_ARGUMENTS + max_terms
        terms = Term.array(capacity)
        terms["kind"][:MAX_ARGUMENTS] = PARAMETER
        terms["semantic_hash"][:MAX_ARGUMENTS] = range(MAX_ARGUMENTS)
        terms["can_terminate"] = True
        self.terms = terms
        self.registers = np.zeros(capacity, np.int64)
        self.stack = Operand.array(capacity)
        self.arena = arena
        self.tables = tables

    @kernel
    def get_factor_body(self, factor: int) -> Operand:
        """Return the root of the factor with index `factor`, after `expand_program`."""
        return self.stack[self.tables.factors - 1 - factor]


@kernel
def expand_program(graph: TermGraph, program: Program) -> None:
    """Rebuild `graph` from the derivation `program`.

    The nodes are visited in reverse, so each finds its children on the stack with the first child on top.
    """
    tables, stack = graph.tables, graph.stack
    graph.term_count, graph.stack_size = MAX_ARGUMENTS, 0
    factor, factor_start = tables.factors, program.size
    for node_index in range(program.size - 1, -1, -1):
        if node_index < factor_start:
            factor -= 1
            factor_start = program.find_child(-1, factor)
        node = program.nodes[node_index]
        rule, first_child = tables.rules[node.rule], graph.stack_size - 1
        for step_index in range(rule.first_step, rule.first_step + rule.steps):
            step = tables.steps[step_index]
            if step.kind == HOLE:
                child = stack[first_child - step.count]
                _push_operand(graph, child.term, child.syntax_hash)
            elif step.kind < APPLY:
                _push_leaf(graph, step, node, graph.zero_argument_mask >> factor & 1)
            else:
                _push_operation(graph, step)
        # Replace the children and the result by the result alone.
        result = stack[graph.stack_size - 1]
        graph.stack_size -= rule.holes + 1
        _push_operand(graph, result.term, result.syntax_hash)


@kernel
def _push_operand(graph: TermGraph, term_index: int, syntax_hash: int) -> None:
    operand = graph.stack[graph.stack_size]
    operand.term, operand.syntax_hash = term_index, syntax_hash
    graph.stack_size += 1


@kernel
def _push_leaf(graph: TermGraph, step: TemplateStep, node: Node, has_zero_arguments: int) -> None:
    """Push the term of a parameter or a constant. With `has_zero_arguments`, a parameter is a constant."""
    if step.kind == PARAMETER and has_zero_arguments:
        is_boxed = graph.tables.boxed_parameters[step.count]
        _push_operand(graph, _add_constant(graph, 0, is_boxed), step.syntax_hash)
    elif step.kind == PARAMETER:
        _push_operand(graph, step.count, step.syntax_hash)
    elif step.kind == SAMPLED_CONSTANT:
        _push_operand(graph, _add_constant(graph, to_word(node.constant), False), SAMPLED_CONSTANT)
    elif step.kind == STRING:
        start = graph.arena.top
        for index in range(step.value, step.value + step.count):
            graph.arena.units[start + index - step.value] = graph.tables.literals[index]
        graph.arena.top += step.count  # unchecked, because the assembler reserves space for every literal
        handle = graph.arena.make_handle_since(start)
        _push_operand(graph, _add_constant(graph, handle, True), step.syntax_hash)
    else:
        _push_operand(graph, _add_constant(graph, step.value, False), step.syntax_hash)


@kernel
def _add_constant(graph: TermGraph, word: int, is_boxed: bool) -> int:
    """Add a constant term with the value `word`, and return its index."""
    index = graph.term_count
    term = graph.terms[index]
    term.kind, term.operand_count, term.code_length = WORD, 0, 0
    term.can_suspend, term.can_terminate = False, True
    term.semantic_hash = hash_units(graph.arena, word) if is_boxed else mix(WORD, word)
    graph.registers[index] = word
    term.is_zero = (size_of(word) if is_boxed else word) == 0
    graph.term_count = index + 1
    return index


@kernel
def _push_operation(graph: TermGraph, step: TemplateStep) -> None:
    """Pop the operands of `step`, and push the term that applies it to them, folded if possible."""
    terms, first_operand = graph.terms, graph.stack_size - step.count
    term = terms[graph.term_count]
    term.kind, term.operand_count, term.value, term.is_zero = step.kind, 0, step.value, False
    syntax_hash = semantic_hash = step.syntax_hash
    can_suspend = step.kind not in (APPLY, IF)
    has_constant_operands = True
    for stack_index in range(first_operand, graph.stack_size):
        operand = graph.stack[stack_index]
        operand_term = terms[operand.term]
        syntax_hash = mix(syntax_hash, operand.syntax_hash)
        semantic_hash = mix(semantic_hash, operand_term.semantic_hash)
        can_suspend |= operand_term.can_suspend
        has_constant_operands &= operand_term.kind == WORD
        if step.kind >= CALL and stack_index == first_operand:  # a call's first operand is the factor index
            term.value = graph.registers[operand.term]
        else:
            term.operands[term.operand_count] = operand.term
            term.operand_count += 1
    term.semantic_hash, term.can_suspend = semantic_hash, can_suspend
    graph.stack_size = first_operand
    _push_operand(graph, _fold_term(graph, term, step, has_constant_operands), syntax_hash)


@kernel
def _fold_term(graph: TermGraph, term: Term, step: TemplateStep, has_constant_operands: bool) -> int:
    """Return the index of a simpler term equivalent to the new `term`, or else add `term` to the graph."""
    operands = term.operands
    first = graph.terms[operands[0]]
    if term.kind == IF and first.kind == WORD:
        return operands[1 if graph.registers[operands[0]] else 2]
    if step.empty_is_neutral and (first.is_zero or graph.terms[operands[1]].is_zero):
        return operands[1 if first.is_zero else 0]
    if step.undoes and first.kind == APPLY and first.value == step.undoes:
        return first.operands[0]
    if has_constant_operands and term.kind <= FORK:
        word = call_primitive(term.value, graph.arena, graph.registers, operands)
        if word < FORKED:
            return _add_constant(graph, word, step.has_boxed_result)
        if word == FORKED:
            term.kind, term.value = CHOICE, graph.arena.fork_outcomes
    graph.term_count += 1
    return graph.term_count - 1


@kernel
def call_primitive(address: int, arena: Arena, registers: Array[int], operands: Array[I32]) -> int:
    """Call the primitive at `address` on the `operands` registers. Return a word, `FAILED` or `FORKED`."""
    # Loading every operand, used or not, is faster than branching on the operand count.
    word0, word1, word2 = registers[operands[0]], registers[operands[1]], registers[operands[2]]
    word3, word4 = registers[operands[3]], registers[operands[4]]
    return call_address(address, (to_word(arena), word0, word1, word2, word3, word4))
