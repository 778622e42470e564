"""The estimate that divides time between the HMM and the richer families."""

import random

import pytest

from gramdsl.algorithms.artificiality import CONSTRAINED_ARTIFICIALITY, estimate_artificiality
from gramdsl.api import Dataset


def estimate_for_language(build_string):
    generator = random.Random(0)
    words = ["".join(generator.choices("pqrs", k=generator.randint(6, 12))) for _ in range(600)]
    return estimate_artificiality(Dataset.of([build_string(word) for word in sorted(set(words))]))


@pytest.mark.parametrize(
    "build_string",
    [lambda word: word + "zz" * len(word), lambda word: word + "z" + word[::-1], lambda word: word * 2],
    ids=["matched counts", "mirror", "copy"],
)
def test_a_long_range_constraint_is_artificial_without_repeated_sequences(build_string):
    assert estimate_for_language(build_string) == CONSTRAINED_ARTIFICIALITY


@pytest.mark.parametrize(
    "build_string", [str, "<{}>".format, lambda word: word[:6]], ids=["plain", "delimited", "fixed length"]
)
def test_random_strings_are_not_artificial(build_string):
    assert estimate_for_language(build_string) < 0.3
