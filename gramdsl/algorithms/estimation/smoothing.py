"""The smoothing of every fitted model: a step may escape, and be drawn from a background distribution.

A family defines only its states and outcomes. docs/finite-state.md states the rule.
"""

from dataclasses import dataclass

import numpy as np

RARE_COUNT = 5.5  # a choice with a lower count is evidence that its state has unobserved choices
PSEUDOCOUNT = 0.5


def estimate_escape_probabilities(
    visit_counts: np.ndarray, choice_states: np.ndarray, choice_counts: np.ndarray
) -> np.ndarray:
    """Return the probability that a step from each state escapes to the background distribution.

    `visit_counts` has the training count of each state. A choice is a transition, emission or rule:
    `choice_states` has the index of its state, and `choice_counts` its training count, which may be
    fractional. A state's escape count is `PSEUDOCOUNT`, plus up to 1 for each of its choices with a count
    below `RARE_COUNT`.
    """
    is_rare = (choice_counts > 0) & (choice_counts < RARE_COUNT)
    rare_counts = np.bincount(
        choice_states[is_rare], np.minimum(choice_counts[is_rare], 1), len(visit_counts)
    )
    escape_counts = PSEUDOCOUNT + rare_counts
    return np.asarray(escape_counts / (escape_counts + np.maximum(visit_counts, PSEUDOCOUNT)))


def estimate_escape_probability(visit_count: float, choice_counts: np.ndarray) -> float:
    """Return one escape probability for a whole model, as if it had a single state.

    `visit_count` is the number of training steps, and `choice_counts` has the count of each choice.
    """
    states = np.zeros(len(choice_counts), np.int64)
    return float(estimate_escape_probabilities(np.array([visit_count]), states, choice_counts)[0])


def interpolate_probabilities(
    probabilities: np.ndarray, background: np.ndarray | float, escape: np.ndarray | float
) -> np.ndarray:
    """Return `(1 - escape) * probabilities + escape * background`, with NumPy broadcasting."""
    return np.asarray((1 - escape) * probabilities + escape * background)


@dataclass(frozen=True)
class BackgroundDistribution:
    """This is the distribution of a step that escapes. Its three fields sum to 1."""

    outcomes: np.ndarray  # the probability of each of the family's outcomes: symbols, arcs or states
    end: float  # the probability of ending the sequence
    unseen: np.ndarray  # by symbol, zero unless training lacked it; then for all symbols outside the alphabet

    @classmethod
    def from_counts(
        cls, outcome_counts: np.ndarray, end_count: float, symbol_counts: np.ndarray
    ) -> BackgroundDistribution:
        """Return the distribution that is proportional to the training `outcome_counts` and `end_count`.

        `symbol_counts` identifies the unseen symbols. They divide `PSEUDOCOUNT` equally, so that each is less
        probable than any seen symbol. All symbols outside the alphabet count as one unseen symbol.
        """
        is_unseen = np.append(symbol_counts < PSEUDOCOUNT, True)
        total = outcome_counts.sum() + end_count + PSEUDOCOUNT
        unseen_counts = np.where(is_unseen, PSEUDOCOUNT / is_unseen.sum(), 0)
        return cls(outcome_counts / total, float(end_count / total), unseen_counts / total)

    @property
    def symbol_probabilities(self) -> np.ndarray:
        """If the outcomes are the symbols, the probability of each, and then of all outside the alphabet."""
        return np.asarray(np.append(self.outcomes, 0) + self.unseen)
