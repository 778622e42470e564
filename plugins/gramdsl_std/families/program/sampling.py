"""This module samples strings from a program, in batches of one native call each."""

from collections.abc import Sequence

import numpy as np

from gramdsl.algorithms.estimation.rule_sampling import SampledStrings
from gramdsl.api import U16, Array, InputError, Limits, Machine, Random, Str, Struct, entry
from gramdsl.logs import LOG
from gramdsl.runtime.adapters import validate_outcome_probabilities
from gramdsl.runtime.machine import sample_output

BATCH_SIZE = 256  # Ctrl-C is handled between batches
MAX_CONSECUTIVE_FAILURES = 1000


class OutputSampler(Struct):
    """This sampler writes outputs of the program in `machine` into `symbols`."""

    machine: Machine
    random: Random
    symbols: Array[U16]
    ends: Array[int]  # 0, and then the end of each string in `symbols`
    failure_count: int
    consecutive_failure_count: int

    @entry
    def fill_batch(self, max_count: int) -> int:
        """Sample up to `max_count` strings, and return their count. A failure or a full buffer stops it."""
        machine = self.machine
        count = end = 0
        while count < max_count and end + machine.arena.max_string_length <= len(self.symbols):
            if not sample_output(machine, self.random):
                self.failure_count += 1
                self.consecutive_failure_count += 1
                break
            for symbol in Str(machine.arena, machine.outputs.items[0].value):
                self.symbols[end] = symbol
                end += 1
            self.consecutive_failure_count = 0
            count += 1
            self.ends[count] = end
        return count


def sample_strings(
    machine: Machine, limits: Limits, count: int, alphabet: Sequence[str], generator: np.random.Generator
) -> list[tuple[str, ...]]:
    """Return `count` outputs of the program in `machine`. A draw that fails under `limits` is repeated."""
    symbols = np.zeros(2 * limits.length, np.uint16)
    ends = np.zeros(BATCH_SIZE + 1, np.int64)
    sampler = OutputSampler(machine=machine, random=Random(generator), symbols=symbols, ends=ends)
    cause = f"failed, or exceeded {limits.calls:,} calls or {limits.length:,} symbols"
    strings = SampledStrings(alphabet)
    while len(strings) < count:
        batch_count = sampler.fill_batch(min(BATCH_SIZE, count - len(strings)))
        strings.add_batch(symbols, ends[: batch_count + 1])
        validate_outcome_probabilities(machine.arena)
        if sampler.consecutive_failure_count == MAX_CONSECUTIVE_FAILURES:
            raise InputError(
                "this program hardly ever gives a string: "
                f"{MAX_CONSECUTIVE_FAILURES:,} consecutive draws {cause}"
            )
    if sampler.failure_count:
        LOG.warning(f"{sampler.failure_count:,} draws {cause}, and were repeated.")
    return list(strings)
