"""This module collects a program's distinct outputs, and sums the probability of each."""

import numpy as np

from gramdsl.native.kernels import kernel
from gramdsl.native.structs import I32, Array, Struct
from gramdsl.runtime.arena import Arena, are_units_equal, hash_units, mix

SLOT_HASH_SHIFT = 32  # the high bits of a hash are the better mixed
_MIN_SLOTS_PER_OUTPUT = 4


class Output(Struct):
    """An output is one result of a program, with the total probability of the paths that returned it."""

    value: int
    probability: float
    digest: int
    slot: int


class OutputTable(Struct):
    """An output table lists distinct outputs in order of discovery, with a hash index over them."""

    items: Array[Output]
    count: int
    slots: Array[I32]  # open addressing; a slot holds an index into `items` plus 1, or 0 if it is empty

    def __init__(self, capacity: int) -> None:
        self.items = Output.array(capacity)
        self.slots = np.zeros(_MIN_SLOTS_PER_OUTPUT << capacity.bit_length(), np.int32)

    @kernel
    def clear(self) -> None:
        """Remove all outputs, in time proportional to their count."""
        for index in range(self.count):
            self.slots[self.items[index].slot] = 0
        self.count = 0

    @kernel
    def add(self, arena: Arena, value: int, is_boxed: bool, probability: float) -> bool:
        """Add `probability` to the output `value`, and return whether that output is new."""
        slots, mask = self.slots, len(self.slots) - 1
        digest = hash_units(arena, value) if is_boxed else mix(0, value)
        slot = digest >> SLOT_HASH_SHIFT & mask
        while slots[slot]:
            output = self.items[slots[slot] - 1]
            if output.digest == digest and (not is_boxed or are_units_equal(arena, output.value, value)):
                output.probability += probability
                return False
            slot = (slot + 1) & mask
        output = self.items[self.count]
        output.value, output.probability, output.digest, output.slot = value, probability, digest, slot
        self.count += 1
        slots[slot] = self.count
        return True
