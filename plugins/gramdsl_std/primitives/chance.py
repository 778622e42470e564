"""This module defines the random primitives, which a spec imports with `use chance`."""

from collections.abc import Iterator

from gramdsl.api import PathFailedError, PrimitiveSet, Prob, Promises, Set, Str
from gramdsl_std.primitives.sets import sets

random_choices = PrimitiveSet("chance", "Random choices.")


@random_choices.primitive
def flip(probability: Prob) -> Iterator[tuple[bool, float]]:
    """Choose true with this probability, and otherwise false."""
    yield False, 1 - probability
    yield True, probability


@random_choices.primitive(promises=Promises(likeliest_first=True, undoes=sets["single"]))
def sample(members: Set) -> Iterator[tuple[Str, float]]:
    """Choose a member of the set uniformly. An empty set fails the path."""
    if len(members) == 0:
        raise PathFailedError
    probability = 1 / len(members)
    for index in range(len(members)):
        yield members.item(index), probability
