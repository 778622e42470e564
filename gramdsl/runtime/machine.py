"""This module implements the interpreter, which enumerates a program's outputs or samples one."""

import math
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Annotated

import numpy as np

from gramdsl.native.intrinsics import FAILED, copy_blocks, copy_to_stack
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import U16, Array, Struct, get_dtype
from gramdsl.runtime.adapters import FORKED, MAX_ARGUMENTS
from gramdsl.runtime.arena import PADDING_UNITS, Arena, Outcome, are_units_equal, size_of, start_of
from gramdsl.runtime.bytecode import CONSTANT_OUTCOMES, CONSTANT_UNITS, Bytecode
from gramdsl.runtime.limits import Limits
from gramdsl.runtime.outputs import OutputTable
from gramdsl.runtime.paths import NULL_INDEX, CallFrame, ExecutionPath, LinkedCell, PathRunner, run_path
from gramdsl.runtime.queue import BranchQueue, HeapEntry, PendingBranch
from gramdsl.runtime.randomness import Random

_BYTES_PER_MEGABYTE = 2**20
_ALLOCATION_COST_SHIFT = 3  # allocating 8 units counts as one instruction


class Machine(Struct):
    """A machine runs the loaded bytecode on `inputs`, which are initially empty strings and zeros.

    `run()` fills `outputs`. Only a kernel can call it.
    """

    inputs: Annotated[Array[int], MAX_ARGUMENTS]
    run: Callable[[], None]
    enumerate_outputs: Callable[[], None]  # the default value of `run`
    outputs: OutputTable
    arena: Arena
    first_free_unit: int  # a likelihood may store its inputs from this arena index, then increase it
    runner: PathRunner
    queue: BranchQueue
    paths: Array[ExecutionPath]
    path_count: int
    boxed_result: bool
    min_probability: float
    max_steps: int
    max_instructions: int

    def __init__(self, limits: Limits, alphabet_size: int) -> None:
        def compute_capacity(memory_fraction: float, *item_types: object) -> int:
            """Return the length of parallel arrays of `item_types` that fill this fraction of the memory."""
            byte_count = int(limits.megabytes * _BYTES_PER_MEGABYTE * memory_fraction)
            return byte_count // sum(get_dtype(item_type).itemsize for item_type in item_types)

        self.arena = Arena(
            units=np.zeros(CONSTANT_UNITS + compute_capacity(1 / 4, U16), np.uint16),
            outcomes=Outcome.array(CONSTANT_OUTCOMES + 1 + compute_capacity(1 / 4, Outcome)),
        )
        self.arena.alphabet_size = alphabet_size
        self.arena.max_string_length = limits.length
        self.arena.max_set_size = limits.set_size
        self.runner = PathRunner(
            arena=self.arena,
            frames=CallFrame.array(compute_capacity(1 / 4, CallFrame)),
            cells=LinkedCell.array(compute_capacity(1 / 8, LinkedCell)),
        )
        self.runner.max_calls = limits.calls
        self.queue = BranchQueue(compute_capacity(1 / 8, PendingBranch, HeapEntry), limits.steps)
        self.paths = ExecutionPath.array(limits.steps + 1)
        self.outputs = OutputTable(limits.outputs)
        self.first_free_unit = CONSTANT_UNITS
        self.min_probability = math.exp(limits.log_probability)
        self.max_steps = limits.steps
        self.max_instructions = limits.instructions
        # A reference cycle would keep the arrays until the next full garbage collection.
        self.run = self.enumerate_outputs = MethodType(_enumerate_outputs, weakref.proxy(self))

    @kernel
    def load(self, bytecode: Bytecode) -> None:
        """Make `bytecode` the program to run. When Python calls this, the machine keeps it alive."""
        runner, tables = self.runner, bytecode.graph.tables
        runner.bytecode, runner.code, runner.registers = bytecode, bytecode.code, bytecode.graph.registers
        runner.boxed_parameters, self.boxed_result = tables.boxed_parameters, tables.boxed_result

    @kernel
    def chance_of(self, word: int) -> float:
        """Return the probability of the output `word` in the latest run."""
        total = 0.0
        for index in range(self.outputs.count):
            output = self.outputs.items[index]
            if output.value == word or (
                self.boxed_result and are_units_equal(self.arena, output.value, word)
            ):
                total += output.probability
        return total


@entry
def _enumerate_outputs(machine: Machine) -> None:
    """Fill `machine.outputs` by running branches in descending order of probability, up to the limits."""
    runner, queue, arena, outputs = machine.runner, machine.queue, machine.arena, machine.outputs
    _reset_machine(machine)
    outputs.clear()
    queue.clear(machine.min_probability)
    if runner.bytecode.can_terminate:
        queue.push(1.0, 1.0, 0, CONSTANT_OUTCOMES, 1)  # the initial path and its one outcome
    remaining_steps, max_outputs = machine.max_steps, len(outputs.items)
    while queue.size > 0 and remaining_steps > 0 and runner.instruction_count <= machine.max_instructions:
        branch = queue.pop()
        step_count = min(arena.outcomes[branch.outcome].run_length, remaining_steps)
        arena.probability_cutoff = queue.cutoff / branch.probability
        remaining_steps -= step_count
        for index in range(branch.outcome, branch.outcome + step_count):
            _run_step(machine, machine.paths[branch.path], arena.outcomes[index].value, branch.probability)
            if outputs.count == max_outputs:
                return


@entry
def run_with_deterministic_shortcut(machine: Machine) -> None:
    """Fill `machine.outputs`, bypassing the queue and the hash table if the program does not fork."""
    runner, outputs = machine.runner, machine.outputs
    _reset_machine(machine)
    machine.arena.probability_cutoff = 1.0
    value = run_path(runner, copy_to_stack(machine.paths[0]), machine.inputs[0])
    if value == FORKED:
        machine.enumerate_outputs()
        return
    outputs.clear()
    outputs.count = 0 if value == FAILED else 1
    outputs.items[0].value, outputs.items[0].probability = value, 1.0


@kernel
def _run_step(machine: Machine, parent: ExecutionPath, outcome: int, probability: float) -> None:
    """Resume a copy of `parent` with `outcome`, then queue its new branches or record its output."""
    runner, arena, path_index = machine.runner, machine.arena, machine.path_count
    top, frame_count, cell_count = arena.top, runner.frame_count, runner.cell_count
    path = copy_to_stack(parent)
    result = run_path(runner, path, outcome)
    runner.instruction_count += (arena.top - top) >> _ALLOCATION_COST_SHIFT
    if result == FORKED:
        machine.paths[path_index] = path
        machine.path_count = path_index + 1
        index = start_of(arena.fork_outcomes)
        end = index + size_of(arena.fork_outcomes)
        while index < end:
            run = arena.outcomes[index]
            machine.queue.push(
                probability * run.probability, run.probability, path_index, index, run.run_length
            )
            index += run.run_length
    else:  # free this step's allocations, of which only the output is still needed
        arena.top, runner.frame_count, runner.cell_count = top, frame_count, cell_count
        if result != FAILED:
            _record_output(machine, result, probability)


@kernel
def _record_output(machine: Machine, value: int, probability: float) -> None:
    """Add `value` to `machine.outputs`. A new boxed value in freed memory is copied to the arena's top."""
    arena, outputs, is_boxed = machine.arena, machine.outputs, machine.boxed_result
    if is_boxed and not machine.runner.bytecode.has_inputs and size_of(value) > arena.max_string_length:
        return  # only a literal can exceed the limit
    is_new = outputs.add(arena, value, is_boxed, probability)
    if is_new and is_boxed and start_of(value) >= arena.top:
        start = arena.top
        copy_blocks(arena.units, start, start_of(value), size_of(value))
        arena.top += size_of(value)
        outputs.items[outputs.count - 1].value = arena.make_handle_since(start)


@kernel
def sample_output(machine: Machine, random: Random) -> bool:
    """Run one random path, and return whether it succeeded. If so, its result is the only output."""
    arena = machine.arena
    _reset_machine(machine)
    arena.probability_cutoff = 0.0
    value = machine.inputs[0] if machine.runner.bytecode.can_terminate else FAILED
    while value != FAILED:
        value = run_path(machine.runner, machine.paths[0], value)
        if value != FORKED:
            break
        value = _select_outcome(arena, random.uniform())
        arena.outcomes_top = CONSTANT_OUTCOMES
    machine.outputs.clear()
    if value != FAILED:
        _record_output(machine, value, 1.0)
    return machine.outputs.count == 1


@kernel
def _select_outcome(arena: Arena, quantile: float) -> int:
    """Return the outcome of the latest fork at `quantile`, or `FAILED` if their total is below it."""
    start = start_of(arena.fork_outcomes)
    for index in range(start, start + size_of(arena.fork_outcomes)):
        quantile -= arena.outcomes[index].probability
        if quantile <= 0:
            return arena.outcomes[index].value
    return FAILED


@kernel
def _reset_machine(machine: Machine) -> None:
    """Free the memory of the previous run, and put path 0 at the start of the last factor.

    The path starts as if after a fork whose only outcome is the first input.
    """
    runner, arena, path = machine.runner, machine.arena, machine.paths[0]
    arena.top, arena.end = machine.first_free_unit, len(arena.units) - PADDING_UNITS
    arena.outcomes_top, arena.outcomes_end = CONSTANT_OUTCOMES + 1, len(arena.outcomes)
    arena.outcomes[CONSTANT_OUTCOMES].run_length = machine.path_count = 1
    arena.outcomes[CONSTANT_OUTCOMES].value = machine.inputs[0]
    runner.frame_count, runner.cell_count, runner.instruction_count = 1, 0, 0
    runner.frames[0].return_position = NULL_INDEX
    for index in range(MAX_ARGUMENTS):
        runner.frames[0].arguments[index] = machine.inputs[index]
    path.position, path.target, path.frame = 0, 0, 0
    path.stack, path.memo, path.call_count = NULL_INDEX, NULL_INDEX, 0
