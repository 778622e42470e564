"""The interface that a model implements in order to be fitted by EM."""

from abc import ABC, abstractmethod
from typing import Protocol, Self

import numpy as np

from gramdsl.data.dataset import Dataset


class ExpectationStep(Protocol):
    """An E step is a `Struct` that is bound to a model, a data set and an array of counts."""

    uncovered_count: int  # sequences of probability zero in the last complete pass

    def compute_counts(self) -> float:
        """Overwrite the expected counts, and return the log likelihood of the covered sequences.

        It must be an `@entry`. Sequences of probability zero add nothing to the counts or to the result, and
        are counted in `uncovered_count`.
        """


class ProbabilityTable(ABC):
    """A model's probabilities, or its expected counts, stored as the rows of one flat array.

    Each row is one categorical distribution, which the M step normalises. An entry that is zero stays zero. A
    subclass supplies the E step, and `EmEstimator` does the rest.
    """

    @property
    @abstractmethod
    def values(self) -> np.ndarray:
        """All the entries, as a one-dimensional array of floats."""

    @property
    @abstractmethod
    def row_starts(self) -> np.ndarray:
        """The index in `values` at which each row starts, followed by the end of the last row."""

    @abstractmethod
    def replace_values(self, values: np.ndarray) -> Self:
        """Return a model of the same shape whose entries are a view of `values`, not a copy."""

    @abstractmethod
    def create_expectation(self, data: Dataset, counts: np.ndarray) -> ExpectationStep:
        """Return an E step over `data` that writes `counts`, an array with the shape of `values`.

        EM updates this model's values in place, so the E step must read them again on every call.
        """

    @abstractmethod
    def count_parameters(self, is_used: np.ndarray) -> int:
        """Return the number of free parameters if only the entries at the mask `is_used` are non-zero."""

    @abstractmethod
    def estimate_pass_cost(self, data: Dataset) -> float:
        """Return roughly how many vectorised operations one E step on `data` takes."""
