"""Pumping arguments, from queries of which strings a model accepts.

Strings are results of `encode_strings`.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

MAX_PERIOD = 8
MIN_RUN_DEPTH = 3
MAX_SEEDS, MAX_RUNS_PER_SEED, MAX_PUMPS = 12, 5, 4
PUMP_STEPS = 6
MAX_CLASSIFIED_SYMBOLS, CONTEXTS_PER_SYMBOL = 48, 2

RUN_PATTERN = re.compile(rf"(.{{1,{MAX_PERIOD}}}?)\1{{{MIN_RUN_DEPTH - 1},}}", re.DOTALL)

# For each string: whether it is certainly accepted, and whether it is certainly rejected.
Membership = Callable[[Sequence[str]], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Run:
    """`depth` consecutive copies of `unit`, which begin at index `start` of `string`."""

    string: str
    start: int
    unit: str
    depth: int


@dataclass(frozen=True)
class Pump:
    """Runs of one string that a model lets grow together, but does not let `bounded_run` outgrow."""

    runs: tuple[Run, ...]
    increments: tuple[int, ...]  # copies of each run's unit in one step
    bounded_run: Run

    @property
    def bounded_increment(self) -> int:
        """The number of copies of its unit that `bounded_run` gains in one step."""
        return self.increments[self.runs.index(self.bounded_run)]

    def build_string(self, steps: int, bounded_steps: int) -> str:
        """Grow `bounded_run` by `bounded_steps`, and the other runs by `steps`."""
        copies = [
            increment * (bounded_steps if run == self.bounded_run else steps)
            for run, increment in zip(self.runs, self.increments, strict=True)
        ]
        return insert_copies(self.runs, copies)


def find_runs(string: str) -> list[Run]:
    """Return the runs of at least `MIN_RUN_DEPTH` copies, from left to right and without overlap."""
    return [
        Run(string, match.start(), match[1], len(match[0]) // len(match[1]))
        for match in RUN_PATTERN.finditer(string)
    ]


def find_run_depths(unit: str, strings: Iterable[str]) -> set[int]:
    """Return the depths of all maximal runs of `unit`, however short."""
    pattern = re.compile(f"(?:{re.escape(unit)})+")
    return {len(match) // len(unit) for string in strings for match in pattern.findall(string)}


def insert_copies(runs: Sequence[Run], copy_counts: Sequence[int]) -> str:
    """Lengthen `runs`, which are of one string and in order."""
    string = runs[0].string
    for run, copy_count in zip(reversed(runs), reversed(copy_counts), strict=True):
        string = string[: run.start] + run.unit * copy_count + string[run.start :]
    return string


def select_bounded_runs(runs: Sequence[Run], copy_count: int, query_membership: Membership) -> list[Run]:
    """Return the runs that the model does not let grow alone by `copy_count` copies."""
    if not runs:
        return []
    _, is_rejected = query_membership([insert_copies([run], [copy_count]) for run in runs])
    return list(itertools.compress(runs, is_rejected))


def find_pumps(strings: Iterable[str], query_membership: Membership) -> Iterator[Pump]:
    """Yield pumps of `strings` that are fooling sets.

    The runs may grow together by `PUMP_STEPS`, but one may not lead the others by any smaller number
    of steps. A loop of an automaton would allow some such lead.
    """
    candidates = [pump for runs in _select_seeds(strings) for pump in _propose_pumps(runs)]
    if not candidates:
        return
    probes = [pump.build_string(*steps) for pump in candidates for steps in ((0, 0), (1, 1), (0, 2))]
    is_accepted, is_rejected = (answers.reshape(-1, 3) for answers in query_membership(probes))
    candidates = list(itertools.compress(candidates, is_accepted[:, :2].all(1) & is_rejected[:, 2]))

    for pump in candidates[:MAX_PUMPS]:
        mismatched = [pump.build_string(step, PUMP_STEPS) for step in range(PUMP_STEPS)]
        is_accepted, is_rejected = query_membership([pump.build_string(PUMP_STEPS, PUMP_STEPS), *mismatched])
        if is_accepted[0] and is_rejected[1:].all():
            yield pump


def _select_seeds(strings: Iterable[str]) -> list[list[Run]]:
    """Return the runs of the shortest strings that have several, one for each pattern of runs."""
    seeds: dict[str, list[Run]] = {}
    for string in sorted(strings, key=len):
        runs = find_runs(string)
        if 2 <= len(runs) <= MAX_RUNS_PER_SEED:
            seeds.setdefault(RUN_PATTERN.sub(r"(\1)", string), runs)
        if len(seeds) == MAX_SEEDS:
            break
    return list(seeds.values())


def _propose_pumps(runs: Sequence[Run]) -> Iterator[Pump]:
    """Grow each subset of `runs` by equal numbers of copies, or in proportion to their depths."""
    for size in range(2, len(runs) + 1):
        for subset in itertools.combinations(runs, size):
            min_depth = min(run.depth for run in subset)
            proportional = tuple(run.depth // min_depth for run in subset)
            for increments in dict.fromkeys([(1,) * size, proportional]):
                for run in subset:
                    yield Pump(subset, increments, run)


def find_symbol_classes(strings: Sequence[str], query_membership: Membership) -> dict[int, int]:
    """Map each symbol to the first that can replace it and that it can replace, for `str.translate`.

    Without this, a run of nouns would be found only where one noun repeats. The model accepts `strings`.
    """
    symbols = sorted(set("".join(strings)))
    if len(symbols) > MAX_CLASSIFIED_SYMBOLS:
        return {}
    bigrams = {bigram for string in strings for bigram in itertools.pairwise(["", *string, ""])}
    predecessors = {symbol: {left for left, right in bigrams if right == symbol} for symbol in symbols}
    successors = {symbol: {right for left, right in bigrams if left == symbol} for symbol in symbols}
    shortest_first = sorted(strings, key=len)
    contexts = {
        symbol: list(
            itertools.islice((text for text in shortest_first if symbol in text), CONTEXTS_PER_SYMBOL)
        )
        for symbol in symbols
    }
    probes = [
        (first, second, context.replace(old, new, 1))
        for first, second in itertools.combinations(symbols, 2)
        if predecessors[first] & predecessors[second] and successors[first] & successors[second]
        for old, new in ((first, second), (second, first))
        for context in contexts[old]
    ]
    if not probes:
        return {}
    is_accepted, _ = query_membership([probe for _, _, probe in probes])
    pairs = {(first, second) for first, second, _ in probes}
    pairs -= {(first, second) for first, second, _ in itertools.compress(probes, ~is_accepted)}
    return {ord(second): ord(first) for first, second in sorted(pairs, reverse=True)}
