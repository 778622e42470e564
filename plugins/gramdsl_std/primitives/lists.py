"""This module defines the primitive set `lists`."""

from gramdsl.api import Arena, List, PathFailedError, PrimitiveSet, Promises, size_of, start_of
from gramdsl.runtime.arena import UNITS_PER_WORD, make_handle
from gramdsl.runtime.integer_collections import finish_integers, push_integer

lists = PrimitiveSet("lists", "Lists of integers.")


@lists.primitive
def nil(arena: Arena) -> List:
    """Return the empty list."""
    return List(arena, 0)


@lists.primitive
def cons(arena: Arena, item: int, items: List) -> List:
    """Return the list with the integer prepended."""
    start = arena.top
    push_integer(arena, item)
    arena.push_copy(items.handle)
    return List(arena, finish_integers(arena, start))


@lists.primitive(promises=Promises(empty_is_neutral=True))
def concat(arena: Arena, left: List, right: List) -> List:
    """Return the concatenation of two lists."""
    start = arena.top
    arena.push_copy(left.handle)
    arena.push_copy(right.handle)
    return List(arena, finish_integers(arena, start))


@lists.primitive
def first(items: List) -> int:
    """Return the first item. An empty list fails the path."""
    return nth(items, 1)


@lists.primitive
def nth(items: List, position: int) -> int:
    """Return the item at this position, counted from 1."""
    if not 1 <= position <= len(items):
        raise PathFailedError
    return items.item(position - 1)


@lists.primitive
def rest(items: List) -> List:
    """Return the list without its first item. An empty list stays empty."""
    start, unit_count = start_of(items.handle), size_of(items.handle)
    skipped_units = min(UNITS_PER_WORD, unit_count)
    return List(items.arena, make_handle(start + skipped_units, unit_count - skipped_units))


@lists.primitive
def length(items: List) -> int:
    """Return the number of items."""
    return len(items)


@lists.primitive
def is_nil(items: List) -> bool:
    """Return whether the list is empty."""
    return len(items) == 0
