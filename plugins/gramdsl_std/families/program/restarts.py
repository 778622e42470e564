"""This module schedules independent runs. A schedule never depends on the number of threads."""

import itertools
from collections.abc import Iterator, Sequence

UNLIMITED_PROPOSALS = 2**62


def schedule_restarts(factor_counts: range, base_length: int, total: int | None) -> Iterator[tuple[int, int]]:
    """Yield each run's factor count and proposal count, until `total` proposals are allocated.

    A round has one run for each of `factor_counts`, all of one length. The lengths are `base_length` times
    Luby's sequence, which is within a logarithmic factor of optimal for any problem.
    """
    remaining = total
    for multiple in _generate_luby_sequence():
        length = base_length * multiple
        round_length = length * len(factor_counts)
        if remaining is not None and remaining <= round_length:
            yield from _divide_proposals(factor_counts, remaining)
            return
        yield from zip(factor_counts, itertools.repeat(length))
        if remaining is not None:
            remaining -= round_length


def schedule_long_runs(factor_counts: range, run_count: int, total: int | None) -> list[tuple[int, int]]:
    """Return `run_count` runs for each of `factor_counts`, which together make `total` proposals."""
    return _divide_proposals(list(factor_counts) * run_count, total or UNLIMITED_PROPOSALS)


def _divide_proposals(factor_counts: Sequence[int], total: int) -> list[tuple[int, int]]:
    """Divide `total` evenly among one run for each of `factor_counts`, omitting runs of length 0."""
    length, remainder = divmod(total, len(factor_counts))
    return [
        (factor_count, length + 1 if index < remainder else length)
        for index, factor_count in enumerate(factor_counts[:total])
    ]


def _generate_luby_sequence() -> Iterator[int]:
    """Yield 1, 1, 2, 1, 1, 2, 4, ... without end."""
    for index in itertools.count(1):
        lowest_set_bit = index & -index
        yield from (1 << exponent for exponent in range(lowest_set_bit.bit_length()))
