"""This module defines the primitive set `strings`."""

from gramdsl.api import Arena, Char, PrimitiveSet, Promises, Str, string_since

strings = PrimitiveSet("strings", "Building, splitting and comparing strings.")


@strings.primitive
def head(string: Str) -> Str:
    """Return the first symbol as a string, or the empty string if there is none."""
    return string.get_substring(0, min(1, len(string)))


@strings.primitive
def tail(string: Str) -> Str:
    """Return the string without its first symbol."""
    return string.get_substring(min(1, len(string)), len(string))


@strings.primitive
def pair(string: Str, symbol: Char) -> Str:
    """Return the string with the symbol appended."""
    return string.then(symbol)


@strings.primitive(promises=Promises(empty_is_neutral=True))
def append(left: Str, right: Str) -> Str:
    """Return the concatenation of two strings."""
    return left + right


@strings.primitive(promises=Promises(empty_is_neutral=True))
def insert(arena: Arena, outer: Str, inner: Str) -> Str:
    """Insert the second string into the first, at half the first's length, rounded down."""
    start, middle = arena.top, len(outer) // 2
    arena.push_copy(outer.get_substring(0, middle).handle)
    arena.push_copy(inner.handle)
    arena.push_copy(outer.get_substring(middle, len(outer)).handle)
    return string_since(arena, start)


@strings.primitive
def equal(left: Str, right: Str) -> bool:
    """Return whether two strings are equal."""
    return left == right


@strings.primitive
def empty(string: Str) -> bool:
    """Return whether the string has no symbols."""
    return len(string) == 0
