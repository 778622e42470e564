"""Patterns: the weight functions on strings whose expectations the parser computes.

In a pattern's `text`, the symbol with index n is the character with code point n. The value of a pattern on a
concatenation is a sum of products of patterns on the two parts, which `split` lists. Weights are decimals,
because a decimal's exponent does not underflow.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

ZERO, ONE = Decimal(0), Decimal(1)

type Split = tuple[Decimal, Pattern, Pattern]


class Exact(NamedTuple):
    """Weight 1 on `text`, and 0 on any other string."""

    text: str

    @property
    def length(self) -> int:
        return len(self.text)

    def match(self, string: str) -> Decimal:
        return ONE if string == self.text else ZERO

    def split_at(self, index: int) -> Iterator[tuple[Exact, Exact]]:
        yield Exact(self.text[:index]), Exact(self.text[index:])


class Edited(NamedTuple):
    """The number of ways in which one edit, at an index in `start..stop - 1`, turns a string into `text`.

    `length_change` is 1 for an insertion, -1 for a deletion, and 0 for a substitution of any symbol.
    """

    text: str
    length_change: int
    start: int
    stop: int

    @classmethod
    def at_any_index(cls, text: str, length_change: int) -> Edited:
        return cls(text, length_change, 0, max(len(text), len(text) - length_change))

    @property
    def length(self) -> int:
        """The length of the strings that it matches."""
        return len(self.text) - self.length_change

    def match(self, string: str) -> Decimal:
        if len(string) != self.length:
            return ZERO
        prefix_length = _measure_common_prefix(string, self.text)
        suffix_length = _measure_common_prefix(string[::-1], self.text[::-1])
        first_index = max(self.start, max(len(string), len(self.text)) - 1 - suffix_length)
        return Decimal(max(min(self.stop, prefix_length + 1) - first_index, 0))

    def split_at(self, index: int) -> Iterator[tuple[FixedLength, FixedLength]]:
        text, change, start, stop = self
        if start < index:
            yield (
                Edited(text[: index + change], change, start, min(stop, index)),
                Exact(text[index + change :]),
            )
        if index < stop:
            yield Exact(text[:index]), Edited(text[index:], change, max(start - index, 0), stop - index)


class Discounted(NamedTuple):
    """The weight `rate ** (exponent * length)`. An `exponent` of 0 gives every string weight 1."""

    exponent: int
    rate: Decimal

    @property
    def text(self) -> str:
        return ""

    def match(self, string: str) -> Decimal:
        return self.rate ** (self.exponent * len(string))


class Truncated(NamedTuple):
    """`discount`, times the sum of `gain ** m` over the lengths m of the prefixes shared with `text`.

    Only prefixes of at least `min_length` symbols count, and `min_length` is at least 1.
    """

    text: str
    min_length: int
    discount: Discounted
    gain: Decimal

    def match(self, string: str) -> Decimal:
        prefix_length = _measure_common_prefix(string, self.text)
        if prefix_length < self.min_length:
            return ZERO
        geometric_sum = (self.gain ** (prefix_length + 1) - self.gain**self.min_length) / (self.gain - 1)
        return self.discount.match(string) * geometric_sum


type FixedLength = Exact | Edited
type Pattern = Exact | Edited | Discounted | Truncated

ANY = Discounted(0, ONE)


def _measure_common_prefix(first: str, second: str) -> int:
    for index, (first_symbol, second_symbol) in enumerate(zip(first, second, strict=False)):
        if first_symbol != second_symbol:
            return index
    return min(len(first), len(second))


def split_concatenation(pattern: Pattern, left_lengths: range, right_lengths: range) -> Iterator[Split]:
    """Yield `(weight, left, right)` triples such that pattern(x + y) = Σ weight · left(x) · right(y).

    The identity holds if the length of x is in `left_lengths`, and that of y in `right_lengths`.
    """
    if isinstance(pattern, Discounted):
        yield ONE, pattern, pattern
    elif isinstance(pattern, Truncated):
        text, min_length, discount, gain = pattern
        if min_length < left_lengths.stop:
            yield ONE, pattern._replace(text=text[: left_lengths.stop]), discount
        weight_per_symbol = gain * discount.rate**discount.exponent
        first_index = max(left_lengths.start, min_length - right_lengths.stop + 1)
        for index in range(first_index, min(left_lengths.stop, len(text))):
            suffix = text[index : index + right_lengths.stop]
            truncated = Truncated(suffix, max(min_length - index, 1), discount, gain)
            yield weight_per_symbol**index, Exact(text[:index]), truncated
    else:
        for index in _list_split_indices(pattern.length, left_lengths, right_lengths):
            for left, right in pattern.split_at(index):
                yield ONE, left, right


def split_insertion(pattern: FixedLength, outer_lengths: range, inner_lengths: range) -> Iterator[Split]:
    """Yield the terms of `pattern` on `insert(outer, inner)`, each with the outer string's pattern first."""
    for outer_length in _list_split_indices(pattern.length, outer_lengths, inner_lengths):
        for prefix, remainder in pattern.split_at(outer_length // 2):
            for inner, suffix in remainder.split_at(pattern.length - outer_length):
                yield ONE, _concatenate(prefix, suffix), inner


def _list_split_indices(length: int, first_lengths: range, second_lengths: range) -> range:
    start = max(first_lengths.start, length - second_lengths.stop + 1)
    return range(start, min(first_lengths.stop, length - second_lengths.start + 1))


def _concatenate(left: FixedLength, right: FixedLength) -> FixedLength:
    """Join two patterns, of which at most one has an edit."""
    text = left.text + right.text
    if isinstance(left, Edited):
        return left._replace(text=text)
    if isinstance(right, Edited):
        return Edited(text, right.length_change, right.start + left.length, right.stop + left.length)
    return Exact(text)


def multiply_patterns(first: Pattern, second: Pattern) -> tuple[Decimal, Pattern]:
    """Return the product of the patterns on two occurrences of one argument, as a weight and a pattern.

    A string has one edit or one truncation, so at most one of the patterns is `Edited` or `Truncated`.
    """
    if first == ANY:
        return ONE, second
    if second == ANY:
        return ONE, first
    if isinstance(first, Exact):
        return second.match(first.text), first
    if isinstance(second, Exact):
        return first.match(second.text), second
    if isinstance(first, Discounted) and isinstance(second, Discounted):
        return ONE, Discounted(first.exponent + second.exponent, first.rate)
    truncated, other = (first, second) if isinstance(first, Truncated) else (second, first)
    assert isinstance(truncated, Truncated)
    assert isinstance(other, Discounted)
    discount = Discounted(truncated.discount.exponent + other.exponent, other.rate)
    return ONE, truncated._replace(discount=discount)
