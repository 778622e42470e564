"""Each likelihood is a distribution over the outputs that can be observed."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brute_force
from gramdsl.api import Dataset, Limits, Source
from gramdsl_std.likelihoods.edit_noise import EditNoise
from gramdsl_std.likelihoods.tail_noise import TailNoise
from support import create_family
from test_functions import create_row_model
from test_program_scoring import create_scorer

INTEGERS = range(-6, 7)
LISTS = [
    " ".join(map(str, items)) or "ε"
    for size in range(4)
    for items in itertools.product(INTEGERS, repeat=size)
]
STRINGS = ["".join(symbols) or "ε" for size in range(9) for symbols in itertools.product("ab", repeat=size)]
UNSEEN_SYMBOLS = [chr(0x4E00 + offset) for offset in range(500)]
rates = st.floats(0.01, 0.9)


def score_outputs(output_type, body, likelihood, input_cell, outputs):
    """Return the probability of each of `outputs` for one input, by a model that saw only the first."""
    model, _ = create_row_model(output_type, body, ["a;y", f"{input_cell};{outputs[0]}"], likelihood)
    table = model.family.reader().read(
        Source("rows", "\n".join(["a;y", *(f"{input_cell};{y}" for y in outputs)]))
    )
    return np.exp(model.log_probabilities(table))


@pytest.mark.parametrize(
    ("output_type", "body", "input_cell", "outputs", "min_total"),
    [
        ("Bool", "if(flip(1/3), x.a, false)", "true", ["true", "false"], 1 - 1e-9),
        ("Int", "between(0, x.a)", "3", [1, *range(2, 1000), *range(-1000, 1)], 0.999),
        ("List", "if(flip(1/3), x.a, nil)", "1 2", LISTS, 0.5),
        (
            "IntSet",
            "x.a",
            "1 2",
            ["1 2", *(f"{low} {low + gap}" for low in range(-9, 0) for gap in range(1, 50))],
            0.1,
        ),
        ("Str", "x.a", "ab", STRINGS + UNSEEN_SYMBOLS, 0.5),
    ],
)
@settings(max_examples=3)
@given(rates)
def test_noisy_labels_sums_to_at_most_one(output_type, body, input_cell, outputs, min_total, rate):
    total = score_outputs(output_type, body, f"noisy_labels({rate:.3f})", input_cell, outputs).sum()
    assert min_total <= total <= 1 + 1e-9


@settings(max_examples=5)
@given(rates, st.text("ab", max_size=3))
def test_prefix_noise_sums_to_at_most_one(rate, word):
    total = score_outputs("Str", "x.a", f"prefix_noise({rate:.3f})", f"{word}ab", STRINGS).sum()
    assert 1 - (rate + 0.001) ** 4 <= total <= 1 + 1e-9


@settings(max_examples=5)
@given(st.floats(0.5, 2))
def test_gaussian_noise_integrates_to_one(sd):
    grid = [f"{value / 10:.1f}" for value in range(-200, 200)]
    densities = score_outputs("Float", "if(flip(1/3), x.a, 0)", f"gaussian_noise({sd:.3f})", "2.5", grid)
    assert densities.sum() / 10 == pytest.approx(1)


@settings(max_examples=15)
@given(st.integers(0, 10**9), st.sampled_from([EditNoise, TailNoise]), rates)
def test_noise_on_sequences_sums_to_at_most_one(seed, likelihood_class, rate):
    scorer = create_scorer(brute_force.format_program(brute_force.generate_random_program(seed, "ab")))
    data = Dataset.of(["", *STRINGS[1:63]])
    (bounds,) = scorer.compute_bounds([likelihood_class(rate)], data, enumeration_steps=Limits().steps)
    assert np.exp(bounds.lower).sum() <= 1 + 1e-9


def test_a_wrong_list_costs_its_length_and_its_items():
    (probability,) = score_outputs("List", "nil", "noisy_labels(0.1)", "1", ["2 -1"])
    assert probability == pytest.approx(0.1 / (3 * 4) / (4 * 5) / (3 * 4))


def test_a_guess_keeps_a_prefix_of_the_output():
    (probability,) = score_outputs("List", "x.a", "noisy_labels(0.1)", "0 5", ["0 1"])
    empty_prefix_term, one_item_prefix_term = 1 / (3 * 4) / (1 * 2) / (2 * 3), 1 / (2 * 3) / (2 * 3)
    assert probability == pytest.approx(0.1 * (empty_prefix_term + one_item_prefix_term) / 3)


def test_a_constant_list_is_found(gramdsl):
    Path("a.csv").write_text(
        "xs,result\n" + "".join(f"{xs},6 1 9 4\n" for xs in ("3", "2 2", "7 0 5", "8 1"))
    )
    (model,) = gramdsl("run", "lists", "--data", "a.csv", "--steps", 200_000, "--seed", 1, "--json").json[
        "models"
    ]
    assert model["log_likelihood"] > 4 * math.log(0.99)


def test_a_recursion_on_rows_is_free_of_the_limits_of_the_search():
    family = create_family(
        """use lists, logic
        hypotheses H(xs: List) -> List { List -> nil | call(Factor, rest(xs)) }
        model m = program(H, likelihood: noisy_labels(0.1))"""
    )
    items = list(map(str, range(300)))
    table = family.reader().read(Source("rows", f"xs,y\n{' '.join(items)},{' '.join(items[::-1])}"))
    reverse = Source("typed", "F0(xs) = if(is_nil(xs), nil, concat(F0(rest(xs)), cons(first(xs), nil)))")
    assert family.parse_model(reverse, None, table).log_probabilities(table) == pytest.approx(
        [math.log(0.9)], abs=1e-3
    )


def test_a_random_program_on_rows_gets_a_bound_where_enumeration_is_cut():
    model, table = create_row_model("Int", "between(1, x.a)", ["a,y", "4,4", "5000,5000"])
    bounds = model.compute_score_bounds(table)
    assert bounds.is_lower_bound[table.rows].tolist() == [False, True]
    assert bounds.upper[table.rows[1]] >= math.log(0.95 / 5000)
