"""This module generates small grammars, and computes reference probabilities by fixed-point iteration."""

import itertools
import math
import operator
from collections import defaultdict

from hypothesis import assume
from hypothesis import strategies as st

from gramdsl.api import Dataset
from gramdsl.formalisms.grammars.pcfg import Pcfg

ALPHABET = "a", "b"
MAX_STRING_LENGTH = 4
MAX_VALUE = 10**30  # Divergent sums saturate at this.
SHORT_STRINGS = [
    "".join(symbols)
    for length in range(MAX_STRING_LENGTH + 1)
    for symbols in itertools.product(ALPHABET, repeat=length)
]
SHORT_STRING_DATASET = Dataset.of(SHORT_STRINGS)


@st.composite
def generate_grammars(draw, min_body_length=0):
    """Generate a grammar of 1 to 3 nonterminals, whose bodies have `min_body_length` to 3 symbols."""
    names = "SAB"[: draw(st.integers(1, 3))]
    bodies = st.lists(st.sampled_from([0, 1, *names]), min_size=min_body_length, max_size=3).map(tuple)
    table = {name: draw(st.dictionaries(bodies, st.integers(1, 9), min_size=1, max_size=4)) for name in names}
    return Pcfg.of(ALPHABET, table).normalize_weights()


def compute_inside_values(table, add=operator.add, max_iterations=150):
    """Return the inside value of each of `SHORT_STRINGS` under `table`, combining derivations with `add`.

    Return None if the values have not converged after `max_iterations`.
    """
    inside = {0: {"a": 1}, 1: {"b": 1}} | {name: {} for name in table}
    for _ in range(max_iterations):
        previous = dict(inside)
        for head, rules in table.items():
            totals = defaultdict(int)
            for body, weight in rules.items():
                for string, value in _expand_body(body, weight, inside, add).items():
                    totals[string] = min(add(totals[string], value), MAX_VALUE)
            inside[head] = totals
        has_converged = all(
            math.isclose(value, previous[head].get(string, 0), rel_tol=1e-13)
            for head in table
            for string, value in inside[head].items()
        )
        if has_converged:
            start = next(iter(table))
            return [inside[start].get(string, 0) for string in SHORT_STRINGS]
    return None


def _expand_body(body, weight, inside, add):
    """Return the value of each short string that `body` derives, given the `inside` values of its parts."""
    prefixes = {"": weight}
    for part in body:
        extended = defaultdict(int)
        for prefix, prefix_value in prefixes.items():
            for suffix, suffix_value in inside[part].items():
                string = prefix + suffix
                if len(string) <= MAX_STRING_LENGTH:
                    extended[string] = add(extended[string], prefix_value * suffix_value)
        prefixes = extended
    return prefixes


def compute_reference_probabilities(grammar):
    """Return the probability of each of `SHORT_STRINGS`, or reject the example on non-convergence."""
    expected = compute_inside_values(grammar.build_table())
    assume(expected)
    return expected
