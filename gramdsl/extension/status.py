"""The status with which a fit ended."""

from enum import StrEnum


class FitStatus(StrEnum):
    """The value of `status` in a model's summary."""

    CONVERGED = "converged"  # the search ran to its end, so more budget would not change the model
    STOPPED = "stopped"  # the budget ended the search, and the model is usable
    INSUFFICIENT = "insufficient"  # the budget ended the search before the model could support any result
