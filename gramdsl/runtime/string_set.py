"""This module defines the value type `Set`, a set of strings, and the kernels that build one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gramdsl.native.kernels import kernel
from gramdsl.runtime.arena import UNIT_BITS, UNIT_MASK, Arena, Boxed, make_handle, size_of, start_of
from gramdsl.runtime.values import Str

_UNITS_PER_FOOTER_ENTRY = 2


class Set(Boxed):
    """A `Set` holds distinct strings in the order of `compare_strings`. It supports `len` and iteration.

    Its units are the concatenated members, then a footer of 32-bit entries: each member's end offset,
    and last the member count. `open_set`, `add_member` and `close_set` build one.
    """

    @kernel
    def __len__(self) -> int:
        return self._read_footer_entry(1)

    @kernel
    def item(self, index: int) -> Str:
        """Return the member at `index`, without a bounds check."""
        position_from_end = len(self) + 1 - index
        start = self._read_footer_entry(position_from_end + 1) if index else 0
        end = self._read_footer_entry(position_from_end)
        return Str(self.arena, make_handle(start_of(self.handle) + start, end - start))

    if TYPE_CHECKING:  # kernels dispatch this to `item`

        def __iter__(self) -> Iterator[Str]: ...

    @kernel
    def _read_footer_entry(self, position_from_end: int) -> int:
        """Return one entry of the footer. The last entry has `position_from_end` 1."""
        index = start_of(self.handle) + size_of(self.handle) - _UNITS_PER_FOOTER_ENTRY * position_from_end
        return self.arena.units[index] << UNIT_BITS | self.arena.units[index + 1]


# The start index of the temporary footer, the start index of the members, and the member count.
SetBuilder = tuple[int, int, int]


@kernel
def open_set(arena: Arena, max_members: int) -> SetBuilder:
    """Start building a set of at most `max_members` strings."""
    footer_start = arena.allocate(_UNITS_PER_FOOTER_ENTRY * (max_members + 1))
    return footer_start, arena.top, 0


@kernel
def add_member(arena: Arena, builder: SetBuilder, member: Str) -> SetBuilder:
    """Append `member` to a set under construction, and return the updated builder.

    Members must be added in the order of `compare_strings`, with no other allocation between them.
    """
    footer_start, members_start, member_count = builder
    arena.push_copy(member.handle)
    _write_footer_entry(arena, footer_start, member_count, arena.top - members_start)
    return footer_start, members_start, member_count + 1


@kernel
def close_set(arena: Arena, builder: SetBuilder) -> Set:
    """Copy the footer to the end of the members, and return the finished set."""
    footer_start, members_start, member_count = builder
    _write_footer_entry(arena, footer_start, member_count, member_count)
    arena.push_copy(make_handle(footer_start, _UNITS_PER_FOOTER_ENTRY * (member_count + 1)))
    return Set(arena, arena.make_handle_since(members_start))


@kernel
def _write_footer_entry(arena: Arena, footer_start: int, entry_index: int, value: int) -> None:
    index = footer_start + _UNITS_PER_FOOTER_ENTRY * entry_index
    arena.units[index] = value >> UNIT_BITS
    arena.units[index + 1] = value & UNIT_MASK


@kernel
def compare_strings(left: Str, right: Str) -> int:
    """Return a negative, zero or positive number as `left` precedes, equals or follows `right`.

    The order is shortlex: shorter strings first, then by symbol index.
    """
    order, index = len(left) - len(right), 0
    while order == 0 and index < len(left):
        order = left.item(index) - right.item(index)
        index += 1
    return order
