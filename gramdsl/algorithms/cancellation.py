"""Cancelling a long kernel call from inside, so that a deadline or a signal holds on data of any size."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import cast

from gramdsl.execution.work import Work
from gramdsl.native.callbacks import Callback
from gramdsl.native.intrinsics import FAILED
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import NativeClosure, Struct

POLL_INTERVAL = 500_000_000  # vectorised operations. Polling more often would contend for the GIL
SCALAR_OPERATION = 50  # the cost of a branchy step or of a logarithm, in vectorised operations
MIN_GRACE_SECONDS = 0.5
GRACE_FRACTION = 0.1  # of the time that the fit has taken

_predicate: ContextVar[Callable[[], bool]] = ContextVar("cancellation_predicate", default=lambda: False)


class CancelledError(Exception):
    """This is raised when the predicate of an enclosing `cancel_when` has become true."""


@contextlib.contextmanager
def cancel_when(predicate: Callable[[], bool]) -> Iterator[None]:
    """Make this thread's kernels raise `CancelledError` at their next poll once `predicate()` is true.

    The predicates of enclosing scopes still apply.
    """
    outer_predicate = _predicate.get()

    def is_cancelled() -> bool:
        return predicate() or outer_predicate()

    with _predicate.set(is_cancelled):
        try:
            yield
        except RuntimeError as error:  # the only exception that a kernel call can raise
            if is_cancelled():
                raise CancelledError from error
            raise


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if cancellation is due. Call it between steps that are too short to poll."""
    if _predicate.get()():
        raise CancelledError


def compute_grace_seconds(start_time: float) -> float:
    """Return how long a fit that began at `start_time` may overrun for a pass that its result needs."""
    return max(MIN_GRACE_SECONDS, GRACE_FRACTION * (time.monotonic() - start_time))


@contextlib.contextmanager
def cancel_after_grace(work: Work, start_time: float) -> Iterator[None]:
    """Cancel this thread's kernels once the deadline or an interrupt of `work` is a grace period old."""
    entry_time = time.monotonic()
    grace_deadline = math.inf

    def is_past_grace() -> bool:
        nonlocal grace_deadline
        if grace_deadline == math.inf and work.is_cancelled:
            cut_time = min(time.monotonic(), max(work.deadline, entry_time))
            grace_deadline = cut_time + compute_grace_seconds(start_time)
        return time.monotonic() > grace_deadline

    with cancel_when(is_past_grace):
        yield


@functools.cache
def _create_poll_callback() -> NativeClosure:
    callback = Callback(lambda *_: FAILED if _predicate.get()() else 0, __file__)
    return NativeClosure(callback.address, 0, callback)


class Poller(Struct):
    """A poller counts a kernel's operations, and checks for cancellation every `POLL_INTERVAL` of them."""

    poll: Callable[[], int]
    operation_count: int

    def __init__(self) -> None:
        self.poll = cast(Callable[[], int], _create_poll_callback())

    @kernel
    def add_operations(self, count: int) -> None:
        """Record `count` more operations. Cancellation unwinds the calling kernel from here."""
        self.operation_count += count
        if self.operation_count > POLL_INTERVAL:
            self.operation_count = 0
            self.poll()
