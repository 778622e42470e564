"""Bags of symbols, for languages with free word order: a new type, and random primitives that use it."""

from collections.abc import Iterator

from gramdsl.api import (
    Arena,
    Boxed,
    PathFailedError,
    PrimitiveSet,
    Promises,
    Str,
    hookimpl,
    kernel,
    size_of,
    start_of,
    string_since,
)

MOST_ORDERS = 5040

bags = PrimitiveSet("bags", "Symbols in no order.")


class Bag(Boxed):
    """Its symbols are kept sorted, since equal values must have equal units."""

    @kernel
    def __len__(self) -> int:
        return size_of(self.handle)

    @kernel
    def item(self, index: int) -> int:
        return self.arena.units[start_of(self.handle) + index]


@bags.primitive
def bag(arena: Arena, string: Str) -> Bag:
    """The symbols of a string."""
    start = arena.top
    arena.push_copy(string.handle)
    return _sorted_since(arena, start)


@bags.primitive(promises=Promises(empty_is_neutral=True))
def pool(arena: Arena, first: Bag, second: Bag) -> Bag:
    """The symbols of both."""
    start = arena.top
    arena.push_copy(first.handle)
    arena.push_copy(second.handle)
    return _sorted_since(arena, start)


@bags.primitive(promises=Promises(likeliest_first=True))
def scramble(arena: Arena, symbols: Bag) -> Iterator[tuple[Str, float]]:
    """The symbols in any order, all equally likely. More than 5,040 orders fail the path."""
    orders, order = _orders(symbols), Str(arena, symbols.handle)
    yield order, 1 / orders
    for _ in range(orders - 1):
        order = _next_order(arena, order)
        yield order, 1 / orders


@kernel
def _sorted_since(arena: Arena, start: int) -> Bag:
    for end in range(start + 1, arena.top):
        place = end
        while place > start and arena.units[place - 1] > arena.units[place]:
            _swap(arena, place - 1, place)
            place -= 1
    return Bag(arena, string_since(arena, start).handle)  # no larger than a string may be


@kernel
def _orders(symbols: Bag) -> int:
    orders = run = 1
    for index in range(1, len(symbols)):
        run = run + 1 if symbols.item(index) == symbols.item(index - 1) else 1
        orders = orders * (index + 1) // run
        if orders > MOST_ORDERS:
            raise PathFailedError
    return orders


@kernel
def _next_order(arena: Arena, order: Str) -> Str:
    """The one after it in a dictionary. It is a copy, since a value never changes."""
    start = arena.top
    arena.push_copy(order.handle)
    pivot, larger = arena.top - 2, arena.top - 1
    while arena.units[pivot] >= arena.units[pivot + 1]:
        pivot -= 1
    while arena.units[larger] <= arena.units[pivot]:
        larger -= 1
    _swap(arena, pivot, larger)
    _sorted_since(arena, pivot + 1)
    return string_since(arena, start)


@kernel
def _swap(arena: Arena, here: int, there: int) -> None:
    arena.units[here], arena.units[there] = arena.units[there], arena.units[here]


@hookimpl
def register_primitives() -> list[PrimitiveSet]:
    return [bags]
