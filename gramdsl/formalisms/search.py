"""This module searches the configurations of a machine, or the sentential forms of a grammar."""

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from gramdsl.errors import InputError
from gramdsl.syntax.quoting import quote
from gramdsl.wording import format_option

String = tuple[str, ...]

DEFAULT_MAX_STEPS = 300_000
MAX_TRACE_STEPS = 200
MAX_TRACE_SYMBOLS = 40  # of a stack, a tape or an input, in a trace
EMPTY_STACK = 0  # the empty stack


class OutOfStepsError(InputError):
    """The step limit was reached while enumerating the strings of one length."""

    def __init__(self, length: int) -> None:
        hint = t"raise {format_option('steps')}, or ask for less"
        super().__init__(f"the steps ran out at strings of length {length}", hint=hint)


@dataclass(frozen=True)
class MembershipResult:
    """A membership result says whether a machine or a grammar accepts a string."""

    accepts: bool | None  # None if the steps ran out
    trace: list[str] = field(default_factory=list)
    outputs: list[tuple[str, ...]] | None = None  # a transducer's


class BestFirstSearch[C: Hashable]:
    """A best-first search yields each reachable configuration once. It expands by `rank`, then by age."""

    def __init__(
        self, start: C, successors: Callable[[C], Iterable[C]], rank: Callable[[C], int] = lambda _: 0
    ) -> None:
        self.start = start
        self.successors = successors
        self.rank = rank
        self.parents = {start: start}

    def __iter__(self) -> Iterator[C]:
        queue = [(0, 0, self.start)]
        yield self.start
        while queue:
            current = heapq.heappop(queue)[-1]
            for successor in self.successors(current):
                if successor not in self.parents:
                    self.parents[successor] = current
                    heapq.heappush(queue, (self.rank(successor), len(self.parents), successor))
                    yield successor

    def get_path(self, end: C) -> list[C]:
        """Return the configurations from the start to `end`, which must have been yielded."""
        path = [end]
        while path[-1] != self.start:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def decide_membership(
        self, is_accepting: Callable[[C], bool], format_step: Callable[[C], str], max_steps: int | None
    ) -> MembershipResult:
        """Search for a configuration that satisfies `is_accepting`, for at most `max_steps` steps.

        The trace leads to that configuration, or else to the last one that was reached.
        """
        for step, last in enumerate(self):
            if is_accepting(last):
                return MembershipResult(True, format_trace(self.get_path(last), format_step))
            if max_steps and step > max_steps:
                return MembershipResult(None, format_trace(self.get_path(last), format_step))
        return MembershipResult(False, format_trace(self.get_path(last), format_step))


def format_trace[C: Hashable](path: list[C], format_step: Callable[[C], str]) -> list[str]:
    """Apply `format_step` to the configurations of `path`, and omit the middle of a long one."""
    if len(path) <= MAX_TRACE_STEPS:
        return list(map(format_step, path))
    return [
        *map(format_step, path[: MAX_TRACE_STEPS // 2]),
        f"… {len(path) - MAX_TRACE_STEPS:,} steps …",
        *map(format_step, path[-MAX_TRACE_STEPS // 2 :]),
    ]


def format_remaining_input(string: String, position: int) -> str:
    """Format the symbols of `string` from `position`, for a trace."""
    symbols = list(map(quote, string[position : position + MAX_TRACE_SYMBOLS]))
    if len(string) > position + MAX_TRACE_SYMBOLS:
        symbols.append("…")
    return " ".join(symbols) or "ε"


class StackPool:
    """A stack pool interns stacks as integer ids, so that a configuration has a constant size."""

    def __init__(self, bottom_symbol: str = "") -> None:
        self.cells = [(bottom_symbol, EMPTY_STACK)]  # by id: the top symbol, and the id of the rest
        self._id_by_cell = {self.cells[EMPTY_STACK]: EMPTY_STACK}

    def push(self, stack: int, *symbols: str) -> int:
        """Return the id of `stack` with `symbols` pushed, the first on top."""
        for symbol in reversed(symbols):
            cell = symbol, stack
            if cell not in self._id_by_cell:
                self._id_by_cell[cell] = len(self.cells)
                self.cells.append(cell)
            stack = self._id_by_cell[cell]
        return stack

    def list_symbols(self, stack: int, max_count: int | None = None) -> list[str]:
        """Return the symbols of `stack` from the top, with an ellipsis after the first `max_count`."""
        symbols: list[str] = []
        while stack != EMPTY_STACK and len(symbols) != max_count:
            symbol, stack = self.cells[stack]
            symbols.append(symbol)
        if stack != EMPTY_STACK:
            symbols.append("…")
        return symbols
