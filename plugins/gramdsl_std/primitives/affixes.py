"""This module defines the primitive set `affixes`."""

from gramdsl.api import PrimitiveSet, Str

affixes = PrimitiveSet("affixes", "Prefixes and suffixes of strings.")


@affixes.primitive
def last(string: Str) -> Str:
    """Return the last symbol as a string, or the empty string if there is none."""
    return string.get_substring(max(len(string) - 1, 0), len(string))


@affixes.primitive
def but_last(string: Str) -> Str:
    """Return the string without its last symbol."""
    return string.get_substring(0, max(len(string) - 1, 0))


@affixes.primitive
def starts_with(string: Str, prefix: Str) -> bool:
    """Return whether the first string starts with the second."""
    return string.get_substring(0, min(len(prefix), len(string))) == prefix


@affixes.primitive
def ends_with(string: Str, suffix: Str) -> bool:
    """Return whether the first string ends with the second."""
    return string.get_substring(max(len(string) - len(suffix), 0), len(string)) == suffix
