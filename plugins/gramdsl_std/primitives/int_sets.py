"""This module defines the primitive set `int_sets`."""

from collections.abc import Iterator

from gramdsl.api import Arena, IntSet, PathFailedError, PrimitiveSet, Promises, kernel
from gramdsl.runtime.integer_collections import finish_integers, push_integer
from gramdsl.runtime.values import MAX_INT

_SENTINEL = 2**63 - 1  # greater than any member

int_sets = PrimitiveSet("int_sets", "Sets of integers.")


@int_sets.primitive
def interval(arena: Arena, low: int, high: int) -> IntSet:
    """Return the integers from the first argument to the second, inclusive."""
    return steps(arena, low, 1, high)


@int_sets.primitive
def steps(arena: Arena, low: int, step: int, high: int) -> IntSet:
    """Return the integers from the first argument, in steps of the second, up to the third."""
    if step < 1 or (float(high) - low) / step > arena.max_string_length:
        raise PathFailedError
    start = arena.top
    for integer in range(low, high + 1, step):
        push_integer(arena, integer)
    return IntSet(arena, finish_integers(arena, start))


@int_sets.primitive
def multiples(arena: Arena, factor: int, high: int) -> IntSet:
    """Return the multiples of the first argument, from itself up to the second."""
    return steps(arena, factor, factor, high)


@int_sets.primitive
def powers(arena: Arena, base: int, high: int) -> IntSet:
    """Return the powers of the first argument, from itself up to the second."""
    if base < 2:
        raise PathFailedError
    start, power = arena.top, 1
    while power <= high // base:
        power *= base
        push_integer(arena, power)
    return IntSet(arena, finish_integers(arena, start))


@int_sets.primitive
def squares(arena: Arena, high: int) -> IntSet:
    """Return the squares from 1 up to this integer."""
    start, root = arena.top, 1
    while root * root <= high and root <= arena.max_string_length + 1:
        push_integer(arena, root * root)
        root += 1
    return IntSet(arena, finish_integers(arena, start))


@int_sets.primitive
def primes(arena: Arena, high: int) -> IntSet:
    """Return the primes up to this integer."""
    start = arena.top
    for candidate in range(2, high + 1):
        divisor = 2
        while divisor * divisor <= candidate and candidate % divisor:
            divisor += 1
        if divisor * divisor > candidate:
            push_integer(arena, candidate)
            finish_integers(arena, start)  # fails the path as soon as the set exceeds the length limit
    return IntSet(arena, finish_integers(arena, start))


@int_sets.primitive
def shifted(arena: Arena, members: IntSet, offset: int) -> IntSet:
    """Return the set with this integer added to each member."""
    start = arena.top
    for index in range(len(members)):
        if abs(float(members.item(index)) + offset) >= float(MAX_INT):
            raise PathFailedError
        push_integer(arena, members.item(index) + offset)
    return IntSet(arena, finish_integers(arena, start))


@int_sets.primitive(promises=Promises(empty_is_neutral=True))
def either(arena: Arena, left: IntSet, right: IntSet) -> IntSet:
    """Return the union of two sets."""
    return _merge_sets(arena, left, right, True, True, True)


@int_sets.primitive
def both(arena: Arena, left: IntSet, right: IntSet) -> IntSet:
    """Return the intersection of two sets."""
    return _merge_sets(arena, left, right, False, True, False)


@int_sets.primitive
def without(arena: Arena, left: IntSet, right: IntSet) -> IntSet:
    """Return the members of the first set that are not in the second."""
    return _merge_sets(arena, left, right, True, False, False)


@int_sets.primitive
def member(integer: int, members: IntSet) -> bool:
    """Return whether the integer is in the set."""
    low, count = 0, len(members)
    while count > 1:
        half = count >> 1
        low += half * (members.item(low + half) <= integer)  # a binary search's branch is unpredictable
        count -= half
    return count == 1 and members.item(low) == integer


@int_sets.primitive
def size(members: IntSet) -> int:
    """Return the number of members."""
    return len(members)


@int_sets.primitive(promises=Promises(likeliest_first=True))
def pick(members: IntSet) -> Iterator[tuple[int, float]]:
    """Choose a member of the set uniformly. An empty set fails the path."""
    for index in range(len(members)):
        yield members.item(index), 1 / len(members)


@kernel
def _merge_sets(
    arena: Arena, left: IntSet, right: IntSet, keep_left_only: bool, keep_common: bool, keep_right_only: bool
) -> IntSet:
    """Merge two sorted sets, keeping the members that the three flags select."""
    start, left_index, right_index = arena.top, 0, 0
    while left_index < len(left) or right_index < len(right):
        left_member = left.item(left_index) if left_index < len(left) else _SENTINEL
        right_member = right.item(right_index) if right_index < len(right) else _SENTINEL
        if left_member < right_member:
            is_selected = keep_left_only
        else:
            is_selected = keep_common if left_member == right_member else keep_right_only
        if is_selected:
            push_integer(arena, min(left_member, right_member))
        # Advance past the smaller member without a branch, which would be unpredictable.
        left_index += left_member <= right_member
        right_index += right_member <= left_member
    return IntSet(arena, finish_integers(arena, start))
