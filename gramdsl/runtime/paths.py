"""This module runs one execution path until it ends or forks.

Call frames, saved values and memo entries are immutable linked cells, so a fork copies only an
`ExecutionPath`.
"""

from typing import Annotated

from gramdsl.native.intrinsics import FAILED
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.adapters import FORKED, MAX_ARGUMENTS
from gramdsl.runtime.arena import Arena, are_units_equal
from gramdsl.runtime.bytecode import (
    BRANCH,
    CHOOSE,
    MEMO_CALL,
    MEMO_STORE,
    MOVE_AND_JUMP,
    PRIMITIVE,
    RESTORE,
    RETURN,
    SAVE,
    TAIL_CALL,
    Bytecode,
    Instruction,
)
from gramdsl.runtime.terms import call_primitive

NULL_INDEX = -1  # ends a linked list; as a code position, it stops the path


class ExecutionPath(Struct):
    """An execution path is the state needed to resume a program after a fork."""

    position: I32  # of the next instruction
    target: I32  # the register that receives the fork's outcome
    frame: I32  # an index into `PathRunner.frames`
    stack: I32  # the first cell of the list of saved values
    memo: I32  # the first cell of the list of memoised results
    call_count: I32


class CallFrame(Struct):
    """A call frame holds the arguments of one factor call, and the destination of its result."""

    return_position: I32
    caller: I32  # the index of the caller's frame
    target: I32  # the caller's register for the result
    arguments: Annotated[Array[int], MAX_ARGUMENTS]


class LinkedCell(Struct):
    """A linked cell holds a saved register, or a memoised result with the frame and factor of its call."""

    value: int
    next_cell: I32
    frame: I32
    factor: I32


class PathRunner(Struct):
    """A path runner holds the loaded bytecode and the memory that all paths of one run share."""

    bytecode: Bytecode
    # These three duplicate fields of `bytecode`, which saves pointer loads in the interpreter loop.
    code: Array[Instruction]
    registers: Array[int]
    boxed_parameters: Array[bool]
    arena: Arena
    frames: Array[CallFrame]
    frame_count: int
    cells: Array[LinkedCell]
    cell_count: int
    max_calls: int
    instruction_count: int  # approximate: it also charges for memo lookups and allocation


@kernel
def run_path(runner: PathRunner, path: ExecutionPath, outcome: int) -> int:
    """Resume `path` with `outcome` as the result of its fork. Return its output, `FAILED` or `FORKED`."""
    code, registers, arena = runner.code, runner.registers, runner.arena
    arity, position = len(runner.boxed_parameters), path.position
    _load_arguments(registers, runner.frames[path.frame], arity)
    registers[path.target] = value = outcome
    instruction, instruction_count = code[0], 0
    while position != NULL_INDEX:
        instruction = code[position]
        opcode = instruction.opcode
        position += 1
        instruction_count += 1
        if opcode == PRIMITIVE:
            value = call_primitive(instruction.argument, arena, registers, instruction.operands)
            if value >= FORKED:  # FORKED or FAILED
                break
            registers[instruction.target] = value
        elif opcode == CHOOSE:
            value, arena.fork_outcomes = FORKED, instruction.argument
            break
        elif opcode == RETURN:
            value, frame = registers[instruction.operands[0]], runner.frames[path.frame]
            if frame.return_position == NULL_INDEX:
                break
            position, path.frame, target = frame.return_position, frame.caller, frame.target
            _load_arguments(registers, runner.frames[path.frame], arity)
            registers[target] = value
        elif opcode == BRANCH:
            if not registers[instruction.operands[0]]:
                position = instruction.argument
        elif opcode == MOVE_AND_JUMP:
            registers[instruction.target], position = registers[instruction.operands[0]], instruction.argument
        elif opcode == SAVE:
            if not _push_value(runner, path, registers[instruction.target]):
                position = NULL_INDEX
        elif opcode == RESTORE:
            registers[instruction.target] = _pop_value(runner, path)
        elif opcode == MEMO_STORE:
            if not _store_memo(runner, path, instruction, registers):
                position = NULL_INDEX
        else:
            position = _call_factor(runner, path, instruction, position, registers, arity)
    runner.instruction_count += instruction_count
    path.position, path.target = position, instruction.target
    return FAILED if position == NULL_INDEX else value


@kernel
def _load_arguments(registers: Array[int], frame: CallFrame, arity: int) -> None:
    """Copy the arguments of `frame` into the parameter registers."""
    registers[0] = frame.arguments[0]
    if arity > 1:  # a loop of fixed length is unrolled, unlike one up to `arity`
        for index in range(1, MAX_ARGUMENTS):
            registers[index] = frame.arguments[index]


@kernel
def _call_factor(
    runner: PathRunner,
    path: ExecutionPath,
    call: Instruction,
    return_position: int,
    registers: Array[int],
    arity: int,
) -> int:
    """Execute the instruction `call`. Return the next code position, or `NULL_INDEX` at a limit."""
    frame_index = runner.frame_count
    path.call_count += 1
    if path.call_count > runner.max_calls or frame_index == len(runner.frames):
        return NULL_INDEX
    frame, current_frame = runner.frames[frame_index], runner.frames[path.frame]
    frame.arguments[0] = registers[call.operands[0]]
    if arity > 1:
        for index in range(1, MAX_ARGUMENTS):
            frame.arguments[index] = registers[call.operands[index]]
    if call.opcode == MEMO_CALL:
        cell_index = _find_memo(runner, path.memo, call.argument, frame)
        if cell_index != NULL_INDEX:
            registers[call.target] = runner.cells[cell_index].value
            return return_position + 1  # skip the MEMO_STORE
        if not _push_value(runner, path, frame_index):  # the MEMO_STORE needs these arguments
            return NULL_INDEX
    is_tail = call.opcode == TAIL_CALL
    frame.return_position = current_frame.return_position if is_tail else return_position
    frame.target = current_frame.target if is_tail else call.target
    frame.caller = current_frame.caller if is_tail else path.frame
    runner.frame_count, path.frame = frame_index + 1, frame_index
    _load_arguments(registers, frame, arity)
    return runner.bytecode.entry_points[call.argument]


@kernel
def _push_value(runner: PathRunner, path: ExecutionPath, value: int) -> bool:
    """Push `value` on the stack of `path`. Return False if no cell is free."""
    index = runner.cell_count
    if index == len(runner.cells):
        return False
    runner.cells[index].value, runner.cells[index].next_cell = value, path.stack
    runner.cell_count, path.stack = index + 1, index
    return True


@kernel
def _pop_value(runner: PathRunner, path: ExecutionPath) -> int:
    """Pop a value from the stack of `path`. Its cell stays allocated, because other paths may share it."""
    cell = runner.cells[path.stack]
    path.stack = cell.next_cell
    return cell.value


@kernel
def _store_memo(
    runner: PathRunner, path: ExecutionPath, instruction: Instruction, registers: Array[int]
) -> bool:
    """Memoise a call's result, unless a nested call already has. Return False if no cell is free."""
    frame_index, cell_index = _pop_value(runner, path), runner.cell_count
    if _find_memo(runner, path.memo, instruction.argument, runner.frames[frame_index]) != NULL_INDEX:
        return True
    if cell_index == len(runner.cells):
        return False
    cell = runner.cells[cell_index]
    cell.value, cell.next_cell = registers[instruction.target], path.memo
    cell.frame, cell.factor = frame_index, instruction.argument
    runner.cell_count, path.memo = cell_index + 1, cell_index
    return True


@kernel
def _find_memo(runner: PathRunner, cell_index: int, factor: int, frame: CallFrame) -> int:
    """Search the memo list from `cell_index` for a call of `factor` with the arguments of `frame`.

    Return the index of the matching cell, or `NULL_INDEX`.
    """
    boxed_parameters = runner.boxed_parameters
    while cell_index != NULL_INDEX:
        cell = runner.cells[cell_index]
        is_match = cell.factor == factor
        for index in range(len(boxed_parameters)):
            stored, current = runner.frames[cell.frame].arguments[index], frame.arguments[index]
            is_match = is_match and (
                stored == current
                or (boxed_parameters[index] and are_units_equal(runner.arena, stored, current))
            )
        if is_match:
            break
        cell_index = cell.next_cell
        runner.instruction_count += 1
    return cell_index
