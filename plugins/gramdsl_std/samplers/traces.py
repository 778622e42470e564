"""This module records each rung's log posterior at evenly spaced rounds, in a table of fixed size."""

from gramdsl.api import Array, kernel
from gramdsl_std.samplers.ladder import Rung

MAX_TRACE_POINTS = 128


@kernel
def _compute_interval(round_index: int) -> int:
    """Return the number of rounds between trace points, once round `round_index` has run."""
    interval = 1
    while round_index >= MAX_TRACE_POINTS * interval:
        interval *= 2
    return interval


@kernel
def record_traces(traces: Array[float], rungs: Array[Rung], round_index: int, parsimony: float) -> None:
    """Add a row to `traces` if one is due at `round_index`. A full table first drops every other row."""
    interval = _compute_interval(round_index)
    if round_index % interval:
        return
    rung_count = len(rungs)
    row = round_index // interval
    if interval > 1 and row == MAX_TRACE_POINTS // 2:
        for cell in range(row * rung_count):
            traces[cell] = traces[cell + cell // rung_count * rung_count]
    for index in range(rung_count):
        rung = rungs[index]
        traces[row * rung_count + index] = (1 + parsimony) * rung.log_prior + rung.tempered_term


def list_recorded_rounds(round_count: int) -> range:
    """Return the indices of the rounds that the table holds after `round_count` rounds."""
    return range(0, round_count, _compute_interval(round_count - 1))
