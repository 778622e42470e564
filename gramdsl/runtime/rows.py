"""This module encodes a table of inputs and outputs for kernels, and scores its rows independently."""

import weakref
from collections.abc import Callable
from types import MethodType
from typing import Annotated

import numpy as np

from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import U16, Array, Struct
from gramdsl.runtime.adapters import MAX_ARGUMENTS
from gramdsl.runtime.bytecode import CONSTANT_UNITS
from gramdsl.runtime.limits import Limits
from gramdsl.runtime.machine import Machine, run_with_deterministic_shortcut

FIRST_ROW_UNIT = CONSTANT_UNITS  # the arena index at which the rows' boxed values start


class InputCase(Struct):
    """An input case is one distinct tuple of inputs, with its range in `Rows.observations`."""

    inputs: Annotated[Array[int], MAX_ARGUMENTS]
    first: int
    stop: int


class Answer(Struct):
    """An observed output is one distinct output of an input case, with its row count."""

    output: int  # encoded as a word
    count: float


class Rows(Struct):
    """These are a table's rows as words, grouped by input so that a program runs once for each case.

    All threads share one instance.
    """

    cases: Array[InputCase]
    answers: Array[Answer]
    units: Array[U16]  # of the boxed values
    labels: int  # the number of distinct outputs in the table
    symbols: int  # the size of the alphabet
    # By symbol, what noise adds to its score for producing it: 0 unless it is unseen. Empty if none is.
    symbol_log_weights: Array[float]

    @classmethod
    def from_words(
        cls, inputs: np.ndarray, outputs: np.ndarray, counts: np.ndarray
    ) -> tuple[Rows, np.ndarray, np.ndarray]:
        """Group rows of encoded `inputs` and `outputs`, summing the `counts` of equal rows.

        Return the result, then each row's index into `cases`, then its index into `observations`.
        The caller sets the other fields.
        """
        unique_inputs, case_indices = np.unique(inputs, axis=0, return_inverse=True)
        unique_pairs, observation_indices = np.unique(
            np.column_stack([case_indices, outputs]), axis=0, return_inverse=True
        )
        case_bounds = np.searchsorted(unique_pairs[:, 0], np.arange(len(unique_inputs) + 1))
        cases = InputCase.array(len(unique_inputs))
        cases["inputs"][:, : inputs.shape[1]] = unique_inputs
        cases["first"], cases["stop"] = case_bounds[:-1], case_bounds[1:]
        observations = Answer.array(len(unique_pairs))
        observations["output"] = unique_pairs[:, 1]
        observations["count"] = np.bincount(observation_indices, counts)
        rows = cls()
        rows.cases, rows.answers = cases, observations
        rows.symbol_log_weights = np.zeros(0)
        return rows, case_indices, observation_indices

    def get_log_weights(self, symbols: np.ndarray) -> np.ndarray:
        """Return the entry of `symbol_log_weights` for each of `symbols`."""
        log_weights = np.asarray(self.symbol_log_weights)
        return log_weights[symbols] if len(log_weights) else np.zeros(len(symbols))

    def create_machine(self, limits: Limits, alphabet_size: int) -> Machine:
        """Return a machine whose arena holds the rows' boxed values."""
        machine, row_units = Machine(limits, alphabet_size), np.asarray(self.units)
        arena_units = np.zeros(len(machine.arena.units) + len(row_units), np.uint16)
        machine.first_free_unit = FIRST_ROW_UNIT + len(row_units)
        arena_units[FIRST_ROW_UNIT : machine.first_free_unit] = row_units
        machine.arena.units = arena_units
        machine.run = MethodType(run_with_deterministic_shortcut, weakref.proxy(machine))
        return machine

    @kernel
    def run(self, machine: Machine, case_index: int) -> InputCase:
        """Run `machine` on the inputs of the case at `case_index`, and return that case."""
        case = self.cases[case_index]
        for index in range(MAX_ARGUMENTS):
            machine.inputs[index] = case.inputs[index]
        machine.run()
        return case


class RowScorer(Struct):
    """A row scorer computes the likelihood of rows that are independent given the program.

    `score_output(machine, word)` returns the log probability of observing `word`, given `machine.outputs`.
    """

    rows: Rows
    score_output: Callable[[Machine, int], float]
    scores: Array[float]

    def __init__(self, rows: Rows, score_output: Callable[[Machine, int], float]) -> None:
        self.rows, self.score_output = rows, score_output
        self.scores = np.zeros(len(rows.answers))

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Return the log likelihood of all rows under the program loaded in `machine`, and fill `scores`."""
        rows, total = self.rows, 0.0
        for case_index in range(len(rows.cases)):
            case = rows.run(machine, case_index)
            for index in range(case.first, case.stop):
                score = self.scores[index] = self.score_output(machine, rows.answers[index].output)
                total += rows.answers[index].count * score
        return total

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Return the log probability of each of `rows.observations`."""
        self.log_likelihood(machine)
        return np.array(self.scores)
