"""This module defines the primitive set `sets`."""

from gramdsl.api import Arena, PathFailedError, PrimitiveSet, Set, Str, kernel
from gramdsl.runtime.arena import make_handle
from gramdsl.runtime.string_set import add_member, close_set, compare_strings, open_set

sets = PrimitiveSet("sets", "Sets of strings.")


@sets.primitive
def alphabet(arena: Arena) -> Set:
    """Return the set of all strings of one symbol."""
    symbols_start = arena.top
    for symbol in range(arena.alphabet_size):
        arena.push(symbol)
    builder = open_set(arena, arena.alphabet_size)
    for symbol in range(arena.alphabet_size):
        builder = add_member(arena, builder, Str(arena, make_handle(symbols_start + symbol, 1)))
    return close_set(arena, builder)


@sets.primitive
def single(arena: Arena, member: Str) -> Set:
    """Return the set that holds only this string."""
    return close_set(arena, add_member(arena, open_set(arena, 1), member))


@sets.primitive
def union(arena: Arena, left: Set, right: Set) -> Set:
    """Return the union of two sets."""
    merged = _merge_sets(arena, left, right, True)
    if len(merged) > arena.max_set_size:
        raise PathFailedError
    return merged


@sets.primitive
def minus(arena: Arena, left: Set, right: Set) -> Set:
    """Return the members of the first set that are not in the second."""
    return _merge_sets(arena, left, right, False)


@sets.primitive
def remove(arena: Arena, members: Set, string: Str) -> Set:
    """Return the set without this string."""
    return _merge_sets(arena, members, single(arena, string), False)


@kernel
def _merge_sets(arena: Arena, left: Set, right: Set, is_union: bool) -> Set:
    """Merge two sorted sets into their union if `is_union`, and otherwise into `left` minus `right`."""
    left_count, right_count = len(left), len(right)
    builder = open_set(arena, left_count + right_count)
    left_index = right_index = 0
    while left_index < left_count or right_index < right_count:
        if left_index < left_count and right_index < right_count:
            order = compare_strings(left.item(left_index), right.item(right_index))
        else:
            order = -1 if left_index < left_count else 1
        if order < 0 or is_union:
            member = left.item(left_index) if order < 0 else right.item(right_index)
            builder = add_member(arena, builder, member)
        # Advance past the smaller member without a branch, which would be unpredictable.
        left_index += order <= 0
        right_index += order >= 0
    return close_set(arena, builder)
