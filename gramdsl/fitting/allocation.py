"""Sharing threads and time among independent fits: sequential on one machine, concurrent on a cluster."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from gramdsl.logs import suppress_logging

QUEUED_PER_THREAD = 4  # items taken ahead, so that one slow item does not leave the other threads idle


@dataclass(frozen=True)
class Allocation:
    """The threads and time for one item."""

    index: int  # of the item
    threads: int
    time_fraction: float  # of the time that remains when the item starts


def map_with_allocation[Item, Result](
    function: Callable[[Item, Allocation], Result],
    items: Iterable[Item],
    item_count: int,
    threads: int,
    is_concurrent: bool,
) -> Iterator[Result]:
    """Lazily yield `function(item, allocation)` in order. The number of items in memory is bounded."""
    concurrency = max(min(threads, item_count), 1) if is_concurrent else 1
    allocations = (
        Allocation(index, threads // concurrency, 1 / math.ceil((item_count - index) / concurrency))
        for index in range(item_count)
    )
    if concurrency == 1:
        yield from map(function, items, allocations, strict=True)
        return

    def call_quietly(item: Item, allocation: Allocation) -> Result:
        with suppress_logging():  # a warning would not say which item it is about
            return function(item, allocation)

    with ThreadPoolExecutor(concurrency) as pool:
        yield from pool.map(call_quietly, items, allocations, buffersize=QUEUED_PER_THREAD * concurrency)
