"""This module runs one given program from Python."""

from collections.abc import Sequence

import numpy as np

from gramdsl.api import Limits, Machine, Node, Program, entry, size_of, start_of
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.prior_tables import compile_grammar
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.runtime.adapters import validate_outcome_probabilities

WIDE_LIMIT_STEPS = 2_000_000


@entry
def _run_native(machine: Machine) -> None:
    machine.run()


def run_program(machine: Machine) -> Machine:
    """Enumerate the outputs of the program in `machine`, and return `machine`."""
    _run_native(machine)
    return machine


def create_trivial_derivation(program: CheckedProgram) -> np.ndarray:
    """Return the derivation of `program` in `Grammar.from_program`, which has one rule for each factor."""
    nodes: np.ndarray = Node.array(len(program.bodies))
    nodes["rule"] = range(len(nodes))
    nodes["size"] = 1
    return nodes


def load_program(machine: Machine, program: CheckedProgram, alphabet: Sequence[str]) -> Machine:
    """Assemble `program` over `alphabet`, load it into `machine`, and return `machine`."""
    bytecode = compile_grammar(Grammar.from_program(program, alphabet), 1).create_bytecode(machine.arena)
    bytecode.assemble(Program(nodes=create_trivial_derivation(program), size=len(program.bodies)))
    machine.load(bytecode)
    return machine


def read_outputs(machine: Machine, alphabet: Sequence[str]) -> dict[tuple[str, ...], float]:
    """Return the probability of each string from the last run of `machine`, most probable first."""
    validate_outcome_probabilities(machine.arena)
    items = np.asarray(machine.outputs.items)[: machine.outputs.count][["value", "probability"]].tolist()
    probabilities = {_read_string(machine, handle, alphabet): probability for handle, probability in items}
    strings = sorted(probabilities, key=lambda string: (-probabilities[string], len(string), string))
    return {string: probabilities[string] for string in strings}


def _read_string(machine: Machine, handle: int, alphabet: Sequence[str]) -> tuple[str, ...]:
    units = np.asarray(machine.arena.units)[start_of(handle) :][: size_of(handle)]
    return tuple(alphabet[unit] for unit in units.tolist())


def widen_limits(limits: Limits, steps: int = WIDE_LIMIT_STEPS) -> Limits:
    """Return the limits for using a model, with at least `steps` steps, given the search's `limits`."""
    return Limits(
        steps=max(limits.steps, steps),
        outputs=max(limits.outputs, steps // 2),
        log_probability=-700,
        calls=max(limits.calls, 10_000),
        length=max(limits.length, 100_000),
        set_size=100_000,
        work=max(limits.instructions, 100 * steps),
        memory=max(limits.megabytes, 256),
    )
