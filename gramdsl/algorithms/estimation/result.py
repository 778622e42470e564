"""The result of EM."""

import math
from dataclasses import dataclass, replace
from typing import Any

from gramdsl.algorithms.estimation.probability_table import ProbabilityTable

_TABLE_FIELDS = "model", "counts", "evaluated"


@dataclass(frozen=True)
class EmResult[R: ProbabilityTable]:
    """This is the result of EM. `counts` and `log_likelihood` are those of `evaluated`."""

    model: R  # the parameters one M step after `evaluated`
    counts: R  # the expected count of each entry
    evaluated: R  # the parameters of the last accepted E step
    log_likelihood: float  # of the sequences that it covers
    uncovered: int = 0  # the number of sequences with probability zero
    iterations: int = 0
    converged: bool = False
    last_gain: float = math.inf  # in nats, of the last iteration that was accepted

    @staticmethod
    def from_model(model: R, counts: R, log_likelihood: float) -> EmResult[R]:
        """Return the result for a `model` whose `counts` and `log_likelihood` were computed without EM."""
        return EmResult(model, counts, model, log_likelihood)

    def undo_last_step(self) -> EmResult[R]:
        """Return a copy whose `model` is `evaluated`, which has exactly these counts and this likelihood."""
        return replace(self, model=self.evaluated)

    def save(self) -> dict[str, Any]:
        """Return the result as a dictionary of JSON values and arrays, for a checkpoint."""
        return vars(self) | {name: getattr(self, name).values for name in _TABLE_FIELDS}

    @staticmethod
    def load(template: R, saved: dict[str, Any]) -> EmResult[R]:
        """Restore the output of `save`. Raise `ValueError` unless its arrays have the shape of `template`."""
        for name in _TABLE_FIELDS:
            if saved[name].shape != (template.row_starts[-1],):
                raise ValueError(
                    f"`{name}` has shape {saved[name].shape}, expected {template.row_starts[-1]:,} values"
                )
        tables: dict[str, Any] = {name: template.replace_values(saved[name]) for name in _TABLE_FIELDS}
        return EmResult(**(saved | tables))
