"""An HMM's tables, rearranged so that a step touches only the states that can emit its two symbols.

Symbols with the same emitters form a group, and each of a group's states has a slot. The transitions from
one group to another are a small dense block. A dense HMM has one group and one block.
"""

import numpy as np

from gramdsl.algorithms.estimation.linear_algebra import Floats, allocate_aligned, pad_to_lanes
from gramdsl.algorithms.underflow import update_positive_minimum
from gramdsl.api import I32, LANES, Array, Lanes, Struct, entry, kernel, slice_array, store_lanes

MAX_SLOTS = 2048
BLOCK_ENTRY_COST = 20  # of copying one entry into a block, in vectorised operations


class SlotGroup(Struct):
    """A group is the range of slots for the states that can emit one set of symbols."""

    first_slot: I32
    size: I32  # the number of states
    width: I32  # `size`, padded to a multiple of `LANES`


class BlockLayout(Struct):
    """This layout holds an HMM's probabilities in padded blocks, which `copy_tables` refreshes."""

    transitions: Array[float]  # as in `Hmm`
    emissions: Array[float]
    state_count: int  # including the boundary state
    symbol_count: int
    has_stops: bool
    groups: Array[SlotGroup]
    group_by_symbol: Array[SlotGroup]  # the last entry is the group of the boundary state
    state_by_slot: Array[I32]
    stride: int  # the maximum width of a group
    forward_blocks: Array[float]  # for each pair of groups, the transitions from the first to the second
    backward_blocks: Array[float]  # the same blocks, transposed
    slot_emissions: Array[float]  # by symbol, and then by slot within its group
    stop_probabilities: Array[float]  # by slot
    min_step_probability: float  # the smallest non-zero transition times the smallest non-zero emission
    is_fully_connected: bool  # whether every emitting state can follow every one

    def __init__(
        self, transitions: np.ndarray, emissions: np.ndarray, has_stops: bool, token_count: int
    ) -> None:
        """Allocate the blocks. The tables' values may change later, but not which emissions are zero."""
        self.transitions = transitions
        self.emissions = emissions
        self.has_stops = has_stops
        self.state_count, self.symbol_count = emissions.shape
        members, symbol_groups = _group_symbols(emissions.T > 0, token_count)
        members = np.vstack([members, np.arange(self.state_count) == 0])
        groups = SlotGroup.array(len(members))
        groups["size"] = members.sum(1)
        widths = pad_to_lanes(np.maximum(groups["size"], 1))
        groups["width"] = widths
        groups["first_slot"] = np.cumsum(widths) - widths
        group_indices, state_indices = np.nonzero(members)
        state_by_slot = np.zeros(widths.sum(), np.int32)
        slots = groups["first_slot"][group_indices] + members.cumsum(1)[group_indices, state_indices] - 1
        state_by_slot[slots] = state_indices
        self.groups = groups
        self.group_by_symbol = groups[np.append(symbol_groups, -1)]
        self.state_by_slot = state_by_slot
        self.stride = int(widths.max())
        slot_count = len(state_by_slot)
        self.forward_blocks = allocate_aligned(slot_count**2)
        self.backward_blocks = allocate_aligned(slot_count**2)
        self.stop_probabilities = allocate_aligned(slot_count)
        self.slot_emissions = allocate_aligned(self.symbol_count * self.stride)

    @kernel
    def is_narrow(self) -> bool:
        """Return whether every trellis row fits in one vector.

        A kernel that is called identically in both branches of this test is compiled twice, once without
        inner loops.
        """
        return self.stride == LANES

    @kernel
    def get_width(self, group: SlotGroup) -> int:
        """Return the width of `group`, as a compile-time constant if the layout is narrow."""
        return LANES if self.is_narrow() else group.width

    @kernel
    def store_first_vector(self, row: Floats, first_vector: Lanes) -> None:
        """Store `first_vector`, which `row` already holds, so that the compiler keeps it in a register."""
        if self.is_narrow():
            store_lanes(row, 0, first_vector)

    @kernel
    def get_block(self, blocks: Floats, row_group: SlotGroup, column_group: SlotGroup) -> Floats:
        """Return the block of `blocks` whose rows are `row_group` and whose columns are `column_group`."""
        start = (
            row_group.first_slot * len(self.state_by_slot)
            + self.get_width(row_group) * column_group.first_slot
        )
        return slice_array(blocks, start, self.get_width(row_group) * self.get_width(column_group))

    @entry
    def copy_tables(self) -> None:
        """Copy the current values of the tables into the blocks."""
        min_transition = 1.0
        min_emission = 1.0
        is_fully_connected = True
        for state in range(self.state_count):
            for next_state in range(self.state_count):
                transition = self.transitions[state * self.state_count + next_state]
                min_transition = update_positive_minimum(min_transition, transition)
                is_fully_connected &= (transition > 0) | (state == 0) | (next_state == 0)
        for source_index in range(len(self.groups)):
            source = self.groups[source_index]
            for source_slot in range(source.size):
                state = self.state_by_slot[source.first_slot + source_slot]
                self.stop_probabilities[source.first_slot + source_slot] = (
                    self.transitions[state * self.state_count] if self.has_stops else 1.0
                )
                for target_index in range(len(self.groups)):
                    target = self.groups[target_index]
                    forward_block = self.get_block(self.forward_blocks, source, target)
                    backward_block = self.get_block(self.backward_blocks, target, source)
                    for target_slot in range(target.size):
                        next_state = self.state_by_slot[target.first_slot + target_slot]
                        transition = self.transitions[state * self.state_count + next_state]
                        forward_block[source_slot * target.width + target_slot] = transition
                        backward_block[target_slot * source.width + source_slot] = transition
        for symbol in range(self.symbol_count):
            group = self.group_by_symbol[symbol]
            for slot in range(group.size):
                state = self.state_by_slot[group.first_slot + slot]
                emission = self.emissions[state * self.symbol_count + symbol]
                self.slot_emissions[symbol * self.stride + slot] = emission
                min_emission = update_positive_minimum(min_emission, emission)
        self.min_step_probability = min_transition * min_emission
        self.is_fully_connected = is_fully_connected


def _group_symbols(emitters: np.ndarray, token_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of each group's states, and each symbol's group index.

    `emitters` masks the states that can emit each symbol. The result has a single group if that is cheaper
    for a pass over `token_count` symbols.
    """
    union = emitters.any(0)
    single_group = np.atleast_2d(union), np.zeros(len(emitters), int)
    if (emitters == union).all():
        return single_group
    packed = np.ascontiguousarray(np.packbits(emitters, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_indices, symbol_groups = np.unique(keys, return_index=True, return_inverse=True)
    members = emitters[first_indices]
    widths = pad_to_lanes(members.sum(1))
    single_width = pad_to_lanes(int(union.sum()))
    # Filling blocks is scalar work, and many blocks fall out of the cache.
    mean_width = widths.sum() / max(len(widths), 1)
    grouped_cost = BLOCK_ENTRY_COST * widths.sum() ** 2 + 2 * token_count * mean_width**2
    if widths.sum() <= MAX_SLOTS and grouped_cost < (BLOCK_ENTRY_COST + token_count) * single_width**2:
        return members, symbol_groups
    return single_group
