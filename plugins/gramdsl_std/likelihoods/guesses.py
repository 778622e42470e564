"""This module scores guesses of a type with infinitely many values. Short ones are the most probable."""

import math

import numpy as np

from gramdsl.algorithms.underflow import add_logs
from gramdsl.api import STR, Array, Machine, Rows, Struct, ValueType, entry, kernel, size_of, start_of
from gramdsl.runtime.integer_collections import IntegerSequence
from gramdsl.runtime.rows import FIRST_ROW_UNIT
from gramdsl_std.likelihoods.log_probabilities import score_natural_number

UNITS_PER_INTEGER = 4
LOG_UNIT_VALUES = math.log(2**16)  # a unit holds a part of a value of a plugin's type


class SequenceGuessScorer(Struct):
    """This scorer handles boxed outputs, for which a guess is a prefix of the output plus a random sequence.

    The prefix has a uniformly random length. A partial match thus raises the score, which guides the search.
    """

    rows: Rows
    log_rate: float
    log_no_guess: float
    units_per_item: int
    # By observation, then k: the log of the sum over j <= k of the probability of adding its items from j.
    cumulative_scores: Array[float]
    offsets: Array[int]  # by observation, into `cumulative_scores`
    scores: Array[float]

    def __init__(self, rows: Rows, value_type: ValueType, rate: float) -> None:
        handles, handle_indices = np.unique(np.asarray(rows.answers)["output"], return_inverse=True)
        all_units = np.asarray(rows.units)
        tables = []
        for handle in handles.tolist():
            units = all_units[start_of(handle) - FIRST_ROW_UNIT :][: size_of(handle)]
            reversed_scores = np.append(0, _score_items(units, value_type, rows)[::-1])
            suffix_scores = np.cumsum(reversed_scores) + score_natural_number(np.arange(len(reversed_scores)))
            tables.append(np.logaddexp.accumulate(suffix_scores[::-1]))
        self.rows = rows
        self.log_rate = math.log(rate) if rate else -math.inf
        self.log_no_guess = math.log1p(-rate) if rate < 1 else -math.inf
        self.units_per_item = UNITS_PER_INTEGER if issubclass(value_type.storage, IntegerSequence) else 1
        self.cumulative_scores = np.concatenate(tables)
        self.offsets = np.cumsum([0, *map(len, tables)])[handle_indices]
        self.scores = np.zeros(len(handle_indices))

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return the log likelihood of the rows."""
        rows = self.rows
        total = 0.0
        for case_index in range(len(rows.cases)):
            case = rows.run(machine, case_index)
            for index in range(case.first, case.stop):
                self.scores[index] = self._score_observation(machine, index)
                total += rows.answers[index].count * self.scores[index]
        return total

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Run the program in `machine`, and return the log probability of each distinct row."""
        self.log_likelihood(machine)
        return np.array(self.scores)

    @kernel
    def _score_observation(self, machine: Machine, observation_index: int) -> float:
        """Return the log probability of the observation at `observation_index`, given `machine`'s outputs."""
        score = -math.inf
        missing_probability = 1.0
        for index in range(machine.outputs.count):
            output = machine.outputs.items[index]
            output_score = self._score_given_output(machine, output.value, observation_index)
            if output.probability == 1:
                return output_score
            score = add_logs(score, output_score + math.log(output.probability))
            missing_probability -= output.probability
        if missing_probability <= 0:
            return score
        # Where the program gives no output, a guess has an empty prefix.
        guess_score = self.log_rate + self.cumulative_scores[self.offsets[observation_index]]
        return add_logs(score, guess_score + math.log(missing_probability))

    @kernel
    def _score_given_output(self, machine: Machine, output: int, observation_index: int) -> float:
        """Return the log probability of the observation at `observation_index`, given `output`."""
        units = machine.arena.units
        observed = self.rows.answers[observation_index].output
        max_common = min(size_of(output), size_of(observed))
        common = 0
        while common < max_common and units[start_of(output) + common] == units[start_of(observed) + common]:
            common += 1
        prefix_count = size_of(output) // self.units_per_item + 1
        offset = self.offsets[observation_index] + common // self.units_per_item
        score = self.log_rate + self.cumulative_scores[offset] - math.log(prefix_count)
        is_exact_match = common == size_of(output) == size_of(observed)
        return add_logs(score, self.log_no_guess) if is_exact_match else score


def _score_items(units: np.ndarray, value_type: ValueType, rows: Rows) -> np.ndarray:
    """Return the log probability of guessing each item of the `value_type` value stored in `units`."""
    if issubclass(value_type.storage, IntegerSequence):
        return score_integers(units.copy().view(np.int64))
    if value_type == STR:  # all the symbols outside the alphabet share the probability of one
        return np.asarray(rows.get_log_weights(units) - math.log(rows.symbols + 1))
    return np.full(len(units), -LOG_UNIT_VALUES)


def score_integers(integers: np.ndarray) -> np.ndarray:
    """Return the log probability of each of `integers`, by its rank in 0, 1, -1, 2, -2, ..."""
    return score_natural_number(np.where(integers > 0, 2.0 * integers - 1, -2.0 * integers))
