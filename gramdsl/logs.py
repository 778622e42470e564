"""This module provides the logger `gramdsl`, which receives all warnings and progress messages."""

import contextlib
import logging
from collections.abc import Iterator

LOG = logging.getLogger("gramdsl")
URGENT_LOG = LOG.getChild("urgent")  # `suppress_logging` does not affect it


@contextlib.contextmanager
def suppress_logging() -> Iterator[None]:
    """Discard the messages sent to `LOG`, such as warnings about refits that the user never sees.

    Each use installs its own filter, so uses on several threads may overlap.
    """

    def reject_record(record: logging.LogRecord) -> bool:
        return False

    LOG.addFilter(reject_record)
    try:
        yield
    finally:
        LOG.removeFilter(reject_record)


@contextlib.contextmanager
def suppress_repeats() -> Iterator[None]:
    """Log each distinct message only once inside the block, as when it is about every group or size."""
    seen_messages = set[str]()

    def is_new_record(record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in seen_messages
        seen_messages.add(record.getMessage())
        return is_new

    LOG.addFilter(is_new_record)
    try:
        yield
    finally:
        LOG.removeFilter(is_new_record)
