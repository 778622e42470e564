"""This module defines likelihoods that are linear in sums over outputs, which a parser computes exactly."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gramdsl.api import Dataset, Likelihood


@dataclass(frozen=True)
class Unchanged:
    """This query is the probability that the output is the sequence."""


@dataclass(frozen=True)
class OneEdit:
    """This query is the expected number of edits that turn the output into the sequence.

    `length_change` is 1 for insertions, -1 for deletions, and 0 for substitutions of any symbol.
    """

    length_change: int


@dataclass(frozen=True)
class ReplacedTail:
    """This query sums P(x) · deletion ** (|x| - |u|) · addition ** (|y| - |u|) over outputs x and strings u.

    x must start with u, which is a non-empty prefix of the sequence y if `keeps_prefix`, and otherwise empty.
    """

    deletion: float
    addition: float
    keeps_prefix: bool


type Query = Unchanged | OneEdit | ReplacedTail


class ParsedOutputs(Protocol):
    """This protocol relates one program's outputs to the distinct sequences of one data set."""

    data: Dataset
    alphabet_size: int

    def evaluate_query(self, query: Query, is_selected: np.ndarray | None = None) -> np.ndarray:
        """Return two rows, the lower and upper bounds on the log of `query` for each selected sequence."""

    def score_by_enumeration(self, likelihood: Likelihood) -> np.ndarray:
        """Return each sequence's log probability under `likelihood`, from the most probable outputs alone."""


class ParsableLikelihood(Likelihood):
    """A parsable likelihood can score sequences from the results of queries."""

    @property
    def max_noisy_outputs(self) -> int | None:
        """Return the number of outputs to which the scorer applies noise, or None if that is all of them."""
        return None

    @abstractmethod
    def score_parsed_outputs(self, outputs: ParsedOutputs) -> np.ndarray:
        """Return two rows, the lower and upper bounds on each sequence's log probability."""
