"""What the arguments for and against regularity have in common."""

MARGIN = 12.0  # nats. Families code one model at somewhat different lengths, so less is a tie
MIN_LENGTHS = 3  # distinct lengths, for data to show anything about recursion


class InsufficientEvidenceError(Exception):
    """The data and the models do not support a verdict. The message is a sentence for the user."""
