"""This module defines the instructions of a register machine, and emits them from a term graph."""

from typing import Annotated

import numpy as np

from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.adapters import MAX_ARGUMENTS
from gramdsl.runtime.arena import Arena, mix
from gramdsl.runtime.tables import APPLY, CALL, CHOICE, IF, MEMO, Program, Tables
from gramdsl.runtime.terms import Term, TermGraph, expand_program

# The start of each of the arena's stacks is reserved for the assembler.
CONSTANT_UNITS = 2**19  # half for folded constants, half for literals
CONSTANT_OUTCOMES = 2**17

# The opcodes.
PRIMITIVE = 0  # target = primitive(operands), or fork
CHOOSE = 1  # fork on precomputed outcomes
RETURN = 2  # return operand 0
BRANCH = 3  # jump unless operand 0 is true
INVOKE = 4  # target = factor(operands)
TAIL_CALL = 5  # return factor(operands)
MOVE_AND_JUMP = 6  # target = operand 0, then jump
SAVE = 7  # push target on the path's stack
RESTORE = 8  # pop target from the path's stack
MEMO_CALL = 9  # as INVOKE, unless the memo table has the result
MEMO_STORE = 10  # follows a MEMO_CALL, and stores its result in the memo table

# Instruction counts, excluding the code of the operands.
_IF_LENGTH = 3  # a BRANCH, and one exit for each branch
_MEMO_LENGTH = 2  # a MEMO_CALL and a MEMO_STORE
_SPILL_LENGTH = 2  # a SAVE and a RESTORE
_MAX_TERM_LENGTH = _IF_LENGTH + _SPILL_LENGTH

_UNREACHED = -1  # as an entry point or a code position


class Instruction(Struct):
    """An instruction applies an opcode to operand registers, and writes to a target register."""

    opcode: I32
    target: I32
    argument: int  # a primitive's address, a factor index, a handle of outcomes, or a jump destination
    operands: Annotated[Array[I32], MAX_ARGUMENTS]


class Bytecode(Struct):
    """A bytecode buffer holds one assembled program at a time."""

    graph: TermGraph
    code: Array[Instruction]
    entry_points: Array[I32]  # the code position of each factor, or _UNREACHED
    called_factors: Array[I32]
    called_factor_count: int
    has_inputs: bool  # if False, the last factor is called with empty strings and zeros
    semantic_hash: int  # equal for programs that are equal after constant folding
    program_hash: int  # equal for programs whose text differs only in sampled constants
    can_terminate: bool  # if False, every path recurses without end

    def __init__(self, tables: Tables, arena: Arena, max_terms: int, has_inputs: bool) -> None:
        self.has_inputs = has_inputs
        self.graph = TermGraph(tables, arena, max_terms)
        self.code = Instruction.array(_MAX_TERM_LENGTH * max_terms + tables.factors)
        self.entry_points = np.zeros(tables.factors, np.int32)
        self.called_factors = np.zeros(tables.factors, np.int32)

    @entry
    def assemble(self, program: Program) -> None:
        """Replace the code with that of `program`, whose subtree sizes must already be computed."""
        graph, arena = self.graph, self.graph.arena
        last_factor = graph.tables.factors - 1
        # Assume that every factor receives only zeros, except the last if it has inputs. Emitting a call
        # with another argument clears the callee's bit, and the program is then assembled again.
        assumed_mask = 0
        graph.zero_argument_mask = ~(self.has_inputs << last_factor)
        while assumed_mask != graph.zero_argument_mask:
            assumed_mask = graph.zero_argument_mask
            arena.top, arena.end, arena.probability_cutoff = 0, CONSTANT_UNITS // 2, 0.0
            arena.outcomes_top, arena.outcomes_end = 0, CONSTANT_OUTCOMES
            expand_program(graph, program)
            _analyze_terms(graph)
            _emit_factors(self)
        self.program_hash = 0
        for factor in range(graph.tables.factors):
            self.program_hash = mix(self.program_hash, graph.get_factor_body(factor).syntax_hash)
        self.can_terminate = graph.terms[graph.get_factor_body(last_factor).term].can_terminate


@kernel
def _analyze_terms(graph: TermGraph) -> None:
    """Set the `code_length` and `can_terminate` of every term, and clear its `code_position`."""
    terms = graph.terms
    for index in range(MAX_ARGUMENTS, graph.term_count):
        term = terms[index]
        term.code_position = _UNREACHED
        if term.kind >= APPLY:
            term.can_terminate = False
            if term.kind == IF:
                term.code_length = _IF_LENGTH
            else:
                term.code_length = _MEMO_LENGTH if term.kind == MEMO else 1
            for operand_index in range(term.operand_count):
                # This runs for every proposal, so a product replaces an unpredictable branch.
                spill_length = _SPILL_LENGTH * _needs_spill(terms, term, operand_index)
                term.code_length += terms[term.operands[operand_index]].code_length + spill_length
    has_changed = True
    while has_changed:  # iterate to the least fixed point, because factors call each other
        has_changed = False
        for index in range(MAX_ARGUMENTS, graph.term_count):
            if not terms[index].can_terminate and _can_terminate(graph, terms[index]):
                terms[index].can_terminate = has_changed = True


@kernel
def _can_terminate(graph: TermGraph, term: Term) -> bool:
    """Return whether some path through `term` ends, given the current flags of its operands and callee."""
    terms, operands = graph.terms, term.operands
    if term.kind == IF:
        branch_terminates = terms[operands[1]].can_terminate | terms[operands[2]].can_terminate
        return terms[operands[0]].can_terminate & branch_terminates
    can_terminate = term.kind < CALL or terms[graph.get_factor_body(term.value).term].can_terminate
    for operand_index in range(term.operand_count):
        can_terminate &= terms[operands[operand_index]].can_terminate
    return can_terminate


@kernel
def _needs_spill(terms: Array[Term], term: Term, operand_index: int) -> bool:
    """Return whether computing the later operands of `term` can overwrite this operand's register."""
    later_can_suspend = False
    for later_index in range(operand_index + 1, term.operand_count):
        later_can_suspend |= terms[term.operands[later_index]].can_suspend
    return later_can_suspend & (term.kind != IF) & (terms[term.operands[operand_index]].kind >= APPLY)


@kernel
def _emit_factors(bytecode: Bytecode) -> None:
    """Emit the code of the last factor and of every factor that it calls, directly or indirectly."""
    graph, factor_count = bytecode.graph, bytecode.graph.tables.factors
    for factor in range(factor_count):
        bytecode.entry_points[factor] = _UNREACHED
    bytecode.called_factor_count = bytecode.semantic_hash = 0
    _enqueue_factor(bytecode, factor_count - 1)
    emitted_count = position = 0
    while emitted_count < bytecode.called_factor_count:
        factor = bytecode.called_factors[emitted_count]
        root = graph.get_factor_body(factor).term
        bytecode.entry_points[factor] = position
        bytecode.semantic_hash = mix(mix(bytecode.semantic_hash, factor), graph.terms[root].semantic_hash)
        position = _assign_position(graph.terms[root], position, True)
        _emit_instruction(bytecode, position, RETURN, 0, 0).operands[0] = root
        # Each term follows its operands, so a reverse scan assigns a term's position before visiting it.
        for index in range(root, MAX_ARGUMENTS - 1, -1):
            term = graph.terms[index]
            if term.kind == IF and term.code_position >= 0:
                _emit_if(bytecode, index, term)
            elif term.kind >= APPLY and term.code_position >= 0:
                _emit_operation(bytecode, index, term)
            term.code_position = _UNREACHED
        emitted_count += 1
        position += 1


@kernel
def _enqueue_factor(bytecode: Bytecode, factor: int) -> None:
    """Add `factor` to `called_factors`, unless it is already present."""
    if bytecode.entry_points[factor] < 0:
        bytecode.entry_points[factor] = 0
        bytecode.called_factors[bytecode.called_factor_count] = factor
        bytecode.called_factor_count += 1


@kernel
def _assign_position(term: Term, position: int, is_tail: bool) -> int:
    """Make the code of `term` start at `position`, and return the position after its end."""
    term.code_position, term.is_tail = position, is_tail
    return position + term.code_length


@kernel
def _emit_instruction(
    bytecode: Bytecode, position: int, opcode: int, target: int, argument: int
) -> Instruction:
    """Write an instruction at `position`, and return it so that the caller can set its operands."""
    instruction = bytecode.code[position]
    instruction.opcode, instruction.target, instruction.argument = opcode, target, argument
    return instruction


@kernel
def _emit_if(bytecode: Bytecode, term_index: int, term: Term) -> None:
    """Emit the jumps of the conditional `term`, and assign positions to its condition and branches."""
    terms, operands = bytecode.graph.terms, term.operands
    exit_opcode = RETURN if term.is_tail else MOVE_AND_JUMP
    end = term.code_position + term.code_length
    condition_end = _assign_position(terms[operands[0]], term.code_position, False)
    then_end = _assign_position(terms[operands[1]], condition_end + 1, term.is_tail)
    _assign_position(terms[operands[2]], then_end + 1, term.is_tail)
    _emit_instruction(bytecode, condition_end, BRANCH, 0, then_end + 1).operands[0] = operands[0]
    _emit_instruction(bytecode, then_end, exit_opcode, term_index, end).operands[0] = operands[1]
    _emit_instruction(bytecode, end - 1, exit_opcode, term_index, end).operands[0] = operands[2]


@kernel
def _emit_operation(bytecode: Bytecode, term_index: int, term: Term) -> None:
    """Emit the primitive or factor call `term` with its spills, and assign positions to its operands."""
    terms, position = bytecode.graph.terms, term.code_position
    for operand_index in range(term.operand_count):
        position = _assign_position(terms[term.operands[operand_index]], position, False)
        if _needs_spill(terms, term, operand_index):
            _emit_instruction(bytecode, position, SAVE, term.operands[operand_index], 0)
            position += 1
    for operand_index in range(term.operand_count - 1, -1, -1):
        if _needs_spill(terms, term, operand_index):
            _emit_instruction(bytecode, position, RESTORE, term.operands[operand_index], 0)
            position += 1
    opcode = CHOOSE if term.kind == CHOICE else PRIMITIVE
    if term.kind >= CALL:
        if term.kind == MEMO:
            opcode = MEMO_CALL
        elif term.is_tail:
            opcode = TAIL_CALL
        else:
            opcode = INVOKE
        _enqueue_factor(bytecode, term.value)
        for operand_index in range(term.operand_count):
            is_nonzero = not terms[term.operands[operand_index]].is_zero
            bytecode.graph.zero_argument_mask &= ~(is_nonzero << term.value)  # clears the callee's bit
    instruction = _emit_instruction(bytecode, position, opcode, term_index, term.value)
    for operand_index in range(MAX_ARGUMENTS):
        instruction.operands[operand_index] = term.operands[operand_index]
    if term.kind == MEMO:
        _emit_instruction(bytecode, position + 1, MEMO_STORE, term_index, term.value)
