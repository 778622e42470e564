"""This module averages the outputs of weighted programs into a prediction for each input."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gramdsl.api import CHAR, Array, Machine, Rows, Struct, entry
from gramdsl.extension.models import UNSUPPORTED_KEY
from gramdsl.runtime.arena import hash_units
from gramdsl_std.families.program.rows.agreement import RunAgreement
from gramdsl_std.families.program.rows.evaluator import RowEvaluator

OUTPUTS_PER_BATCH = 2**21
MAX_REPORTED_OUTPUTS = 5
INTERVAL_QUANTILES = 0.025, 0.975
INTERVAL_KEYS = "sd", "low", "high"
DISAGREEMENT = "the sampler's runs disagree on this prediction"


class WeightedProgram(NamedTuple):
    """A derivation and its posterior probability."""

    factor_count: int
    nodes: np.ndarray
    probability: float


class CollectedOutput(Struct):
    """This is one output of one program on one input case."""

    case: int
    key: int  # the word, or the hash of a boxed value
    probability: float  # given the program
    program: int


class OutputCollector(Struct):
    """This collector runs programs on input cases, and appends their outputs to `outputs`."""

    rows: Rows
    outputs: Array[CollectedOutput]
    count: int  # it may exceed the capacity of `outputs`

    @entry
    def add_outputs(self, machine: Machine, first_case: int, stop_case: int, program: int) -> None:
        """Append the outputs of `machine` on the cases from `first_case` to before `stop_case`."""
        for case in range(first_case, stop_case):
            self.rows.run(machine, case)
            for index in range(machine.outputs.count):
                item = machine.outputs.items[index]
                output = self.outputs[min(self.count, len(self.outputs) - 1)]
                output.key = hash_units(machine.arena, item.value) if machine.boxed_result else item.value
                output.case = case
                output.probability = item.probability
                output.program = program
                self.count += 1


class Predictor:
    """Averages the programs' outputs. With `agreement`, a value on which the runs disagree is None."""

    def __init__(
        self,
        evaluator: RowEvaluator,
        programs: Sequence[WeightedProgram],
        agreement: RunAgreement | None = None,
    ) -> None:
        self._evaluator = evaluator
        self._programs = programs
        self._agreement = agreement
        self._program_weights = np.array([program.probability for program in programs])
        self._output_type = evaluator.signature.result

    def predict_cases(self) -> list[dict[str, Any]]:
        """Return the prediction for each input case, as JSON."""
        return list(map(self._summarize_outputs, self._collect_by_case()))

    def compute_output_probabilities(self) -> np.ndarray:
        """Return, for each case, the probability that the programs give any output within their limits."""
        return np.array([self._weigh_outputs(outputs).sum() for outputs in self._collect_by_case()])

    def create_empty_prediction(self, reason: str) -> dict[str, Any]:
        """Return a prediction with every key that the output type has, and no values."""
        storage = self._output_type.storage
        keys = ["output", *INTERVAL_KEYS] if storage is float else ["output", "probability", "outputs"]
        if storage is bool:
            keys.append("true")
        elif self._has_mean:
            keys.append("mean")
        return dict.fromkeys(keys) | {UNSUPPORTED_KEY: reason}

    @property
    def _has_mean(self) -> bool:
        return self._output_type.storage is int and self._output_type != CHAR

    def _collect_by_case(self) -> Iterator[np.ndarray]:
        """Yield all the programs' outputs on each input case, in batches that bound the memory."""
        case_count, program_count = len(self._evaluator.table.rows.cases), len(self._programs)
        batch_size = max(OUTPUTS_PER_BATCH // program_count, 1)
        for first_case in range(0, case_count, batch_size):
            cases = range(first_case, min(first_case + batch_size, case_count))
            outputs = self._collect_outputs(cases, range(program_count), len(cases) * program_count)
            bounds = np.searchsorted(outputs["case"], range(first_case, cases.stop + 1)).tolist()
            yield from (outputs[start:stop] for start, stop in itertools.pairwise(bounds))

    def _collect_outputs(self, cases: range, program_indices: range, capacity: int) -> np.ndarray:
        """Return the outputs of the programs on `cases`, sorted by case. Retry if `capacity` is too low."""
        outputs = CollectedOutput.array(capacity)
        collector = OutputCollector(rows=self._evaluator.table.rows, outputs=outputs)
        for index in program_indices:
            factor_count, nodes, _ = self._programs[index]
            collector.add_outputs(
                self._evaluator.load_program(factor_count, nodes), cases.start, cases.stop, index
            )
        if collector.count > capacity:
            return self._collect_outputs(cases, program_indices, collector.count)
        return np.asarray(outputs[np.argsort(outputs["case"][: collector.count], kind="stable")])

    def _weigh_outputs(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(outputs["probability"] * self._program_weights[outputs["program"]])

    def _sum_by_program(self, outputs: np.ndarray, values: np.ndarray | float) -> np.ndarray:
        """Return, for each program, the sum of `values` weighted by the probabilities of its `outputs`."""
        return np.bincount(outputs["program"], outputs["probability"] * values, len(self._programs))

    def _summarize_outputs(self, outputs: np.ndarray) -> dict[str, Any]:
        weights = self._weigh_outputs(outputs)
        if not weights.any():
            return {"output": None}
        if self._output_type.storage is float:
            return self._summarize_reals(outputs, weights / weights.sum())
        return self._summarize_discrete_outputs(outputs, weights)

    def _summarize_reals(self, outputs: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        """Return the mean, standard deviation and interval of `outputs`, whose `weights` sum to 1."""
        values = outputs["key"].view(np.float64)
        order = np.argsort(values)
        low, high = values[order][np.searchsorted(np.cumsum(weights[order]), INTERVAL_QUANTILES)].tolist()
        with np.errstate(all="ignore"):
            mean = float(weights @ values)
            standard_deviation = float(np.sqrt(weights @ (values - mean) ** 2))
            program_means = self._sum_by_program(outputs, values) / self._sum_by_program(outputs, 1)
        if not self._agreement or self._agreement.agrees_on_distribution(program_means):
            return {"output": mean, "sd": standard_deviation, "low": low, "high": high}
        prediction = self.create_empty_prediction(DISAGREEMENT)
        if self._agreement.agrees_on_mean(program_means, self._evaluator.likelihood.get_noise_scale()):
            prediction["output"] = mean
        return prediction

    def _summarize_discrete_outputs(self, outputs: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        """Return the most probable of `outputs` by `weights`, with their probabilities."""
        keys, first_indices, key_indices = np.unique(outputs["key"], return_index=True, return_inverse=True)
        probabilities = np.bincount(key_indices, weights).clip(max=1)
        ranking = np.argsort(-probabilities, kind="stable")[:MAX_REPORTED_OUTPUTS]
        top_outputs = [
            {
                "output": self._decode_output(outputs[first_indices[index]]),
                "probability": float(probabilities[index]),
            }
            for index in ranking
        ]
        if self._agreement:
            top_probabilities = self._sum_by_program(outputs, key_indices == ranking[0])
            if not self._agreement.agrees_on_probability(top_probabilities):
                prediction = self.create_empty_prediction(DISAGREEMENT)
                if self._agreement.agrees_on_majority(top_probabilities):
                    prediction["output"] = top_outputs[0]["output"]
                return prediction
        prediction = dict(top_outputs[0])
        if self._output_type.storage is bool:
            prediction["true"] = float(probabilities @ keys)
        elif self._has_mean:
            prediction["mean"] = float(probabilities @ keys) / float(weights.sum())
        return prediction | {"outputs": top_outputs}

    def _decode_output(self, output: np.void) -> Any:
        machine, (case, word, _, program) = self._evaluator.machine, output.tolist()
        if self._output_type.is_boxed:  # its units have been overwritten, so the program is run again
            repeated = self._collect_outputs(range(case, case + 1), range(program, program + 1), 1)
            word = int(np.asarray(machine.outputs.items)["value"][np.argmax(repeated["key"] == word)])
        return self._evaluator.table.codec.decode_word(
            word, self._output_type, np.asarray(machine.arena.units)
        )
