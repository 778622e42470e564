"""This module enumerates a program's outputs, and bounds the probability that the limits cut off."""

import math
from functools import cached_property

import numpy as np

from gramdsl.api import Dataset, Likelihood, Limits, Machine, size_of
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.runtime.adapters import validate_outcome_probabilities
from gramdsl.runtime.queue import POPPED
from gramdsl_std.families.program import execution

ROUNDING_ERROR = 1e-12  # in a sum of path probabilities
MAX_OUTCOMES_PER_FORK = 10**6


class Enumeration:
    """One program on an interpreter with fixed limits."""

    def __init__(self, program: CheckedProgram, alphabet: tuple[str, ...], limits: Limits) -> None:
        self._alphabet = alphabet
        self._limits = limits
        self._machine = execution.load_program(Machine(limits, len(alphabet)), program, alphabet)
        self._has_run = False

    def score_sequences(self, likelihood: Likelihood, data: Dataset) -> np.ndarray:
        """Return the log probability of each distinct sequence, from the enumerated outputs alone."""
        scorer = likelihood.prepare(data, len(self._alphabet), self._limits)()
        log_probabilities = np.array(scorer.log_probabilities(self._machine))
        self._has_run = True
        validate_outcome_probabilities(self._machine.arena)
        return log_probabilities

    def list_outputs(self) -> dict[tuple[str, ...], float]:
        """Return the probability of each output, most probable first."""
        return execution.read_outputs(self._get_finished_machine(), self._alphabet)

    def sum_probabilities(self, first_output: int = 0) -> float:
        """Return the total probability of the outputs from index `first_output` on."""
        return float(self._get_outputs()["probability"][first_output:].sum())

    @property
    def is_complete(self) -> bool:
        return self.unexplored_probability == 0

    @cached_property
    def unexplored_probability(self) -> float:
        """An upper bound on the probability of the paths that were cut off."""
        missing_probability = 1 - self.sum_probabilities()
        if missing_probability > ROUNDING_ERROR or self._is_near_a_limit():
            return max(missing_probability, 0) + ROUNDING_ERROR
        # The subtraction is only rounding error now. Branches are followed in order of probability, so the
        # last one that was followed bounds those that were not.
        machine = self._machine
        branches = np.asarray(machine.queue.branches)[1 : machine.queue.branch_count]
        popped_branches = branches[branches["next_branch"] == POPPED]
        last_probability = float(popped_branches["probability"].min())
        step_count = int(np.asarray(machine.arena.outcomes)["run_length"][popped_branches["outcome"]].sum())
        is_exhausted = (
            len(popped_branches) == len(branches)
            and step_count < self._limits.steps
            and machine.outputs.count < self._limits.outputs
        )
        if is_exhausted and last_probability > math.sqrt(machine.queue.cutoff):
            return 0.0
        branch_probability = machine.queue.cutoff if is_exhausted else last_probability
        return min(branch_probability * machine.path_count * MAX_OUTCOMES_PER_FORK, ROUNDING_ERROR)

    def _get_finished_machine(self) -> Machine:
        if not self._has_run:
            execution.run_program(self._machine)
            self._has_run = True
        return self._machine

    def _get_outputs(self) -> np.ndarray:
        outputs = self._get_finished_machine().outputs
        return np.asarray(outputs.items)[: outputs.count]

    def _is_near_a_limit(self) -> bool:
        """Return whether a path may have failed on the limit of memory, calls or length."""
        machine, limits = self._machine, self._limits
        arena, runner = machine.arena, machine.runner
        usage_and_capacity = (
            (arena.top, arena.end),
            (arena.outcomes_top, arena.outcomes_end),
            (runner.frame_count, len(runner.frames)),
            (runner.cell_count, len(runner.cells)),
            (machine.queue.branch_count, len(machine.queue.branches)),
            (np.asarray(machine.paths)["call_count"][: machine.path_count].max(), limits.calls),
            (max(map(size_of, self._get_outputs()["value"].tolist()), default=0), limits.length),
        )
        return any(2 * usage > capacity for usage, capacity in usage_and_capacity)
