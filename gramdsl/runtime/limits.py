"""This module defines the limits that make every program terminate."""

from dataclasses import dataclass

from gramdsl.options import Options, option

INSTRUCTIONS_PER_STEP = 10_000
BASE_MEGABYTES = 24
STEPS_PER_MEGABYTE = 2000


@dataclass(frozen=True)
class Limits(Options):
    """These limits bound a program's size and its execution. Probability that they cut off is lost."""

    name = "limits"

    nodes: int = option(64, help="the maximum number of rules used in one factor", least=1, most=200)
    steps: int = option(1024, help="the maximum number of branches to follow", least=1, most=10**7)
    outputs: int = option(256, help="the maximum number of distinct outputs", least=1, most=10**7)
    log_probability: float = option(
        -15.0, help="the minimum log probability of a path", least=-700, most=-1e-9
    )
    calls: int = option(65, help="the maximum number of calls on one path", least=0, most=20_000)
    length: int = option(1024, help="the maximum length of a string", least=1, most=10**7)
    set_size: int = option(64, help="the maximum number of strings in a union", least=1, most=10**5)
    work: int | None = option(
        None,
        help=f"the maximum number of instructions; `auto` is {INSTRUCTIONS_PER_STEP:,} per step",
        least=1,
        most=10**11,
    )
    memory: int | None = option(
        None,
        help=f"megabytes per thread; `auto` is {BASE_MEGABYTES} plus 1 per {STEPS_PER_MEGABYTE:,} steps",
        least=4,
        most=8000,
    )

    @property
    def instructions(self) -> int:
        """Return the limit `work`, with `auto` resolved."""
        return self.work or INSTRUCTIONS_PER_STEP * self.steps

    @property
    def megabytes(self) -> int:
        """Return the limit `memory`, with `auto` resolved."""
        return self.memory or BASE_MEGABYTES + self.steps // STEPS_PER_MEGABYTE
