"""The verdict, on samples of known languages and with models that the tests choose."""

import math
import random
import threading
from dataclasses import replace

import numpy as np
import pytest

from gramdsl.api import Dataset, Family, Model, Registry, Source, Work
from gramdsl.compiler.spec import check_spec
from gramdsl.evaluation.equivalence import unify_description_lengths
from gramdsl.evaluation.verdict import decide_verdict
from gramdsl.evaluation.verdict.adequacy import Adequacy, assess_adequacy
from gramdsl.extension.models import ScoreBounds
from gramdsl.fitting.result import FitResult

MATCHED = 'S -> "x" S "y" | "x" "y"'
BRACKETS = 'S -> P | P S; P -> "x" "y" | "x" S "y"'
UNIGRAM = 'S -> "x" | "y" | "x" S | "y" S'


def draw_geometric(generator):
    return 1 + int(generator.expovariate(0.45))


def draw_uniform(generator):
    return generator.randint(1, 9)


def draw_binomial(generator):
    return 1 + sum(generator.random() < 0.4 for _ in range(9))


SIZE_DESIGNS = draw_geometric, draw_uniform, draw_binomial


def draw_word(generator, letters, length):
    return "".join(generator.choices(letters, k=length))


def draw_brackets(generator, pair_count, max_depth):
    """Draw uniformly among the balanced strings of `pair_count` pairs that are at most `max_depth` deep."""
    while True:
        steps = generator.sample([1, -1] * pair_count, 2 * pair_count)
        depths = np.cumsum(steps)
        if depths.min() >= 0 and depths.max() <= max_depth:
            return "".join("x" if step == 1 else "y" for step in steps)


def draw_data(language, draw_size, count=400):
    generator = random.Random(0)
    return Dataset.of([language(generator, draw_size(generator)) for _ in range(count)])


def fit_models(data, rules=None):
    """Fit an automaton named `finite`, and the weights of any `rules` as `richer`."""
    text = "model finite = automaton"
    if rules:
        text += f"\ngrammar G {{ {rules} }}\nmodel richer = pcfg(G, restarts: 1)"
    fits = []
    for name, family in check_spec(Source("test.gram", text), Registry()).models.items():
        model = family.prepare(data)(Work(0, 1, None, math.inf, threading.Event(), lambda _: None))
        fits.append(FitResult(name, model, 0, model.summary() | {"status": "converged"}))
    return fits


def decide(data, fits):
    return decide_verdict(fits, data, {fit.name: fit.model.family for fit in fits}, was_interrupted=False)


def replace_status(fit, status):
    return replace(fit, model_summary=fit.model_summary | {"status": status})


def build_matched_string(_, size):
    return "x" * size + "y" * size


def draw_alternating(generator, size):
    return "".join(generator.choice("xy") + generator.choice("uv") for _ in range(size))


@pytest.mark.parametrize("draw_size", SIZE_DESIGNS)
def test_matched_counts_are_nonregular_whatever_the_lengths(draw_size):
    data = draw_data(build_matched_string, draw_size)
    verdict = decide(data, fit_models(data, MATCHED))
    assert verdict.word == "non-regular"
    assert "(x)^n (y)^n" in verdict.evidence[1]


@pytest.mark.parametrize("draw_size", SIZE_DESIGNS)
def test_alternation_is_regular_whatever_the_lengths(draw_size):
    data = draw_data(draw_alternating, draw_size)
    fits = fit_models(data)
    assert decide(data, fits).word == "regular"
    assert assess_adequacy(data, [fit.model for fit in fits]) is Adequacy.REGULAR_WITNESS


def test_one_sequence_of_each_even_length_can_be_tested():
    data = Dataset.of([build_matched_string(None, size) for size in range(1, 13)])
    assert decide(data, fit_models(data, MATCHED)).word == "non-regular"


def draw_majority(generator, size):
    minority_count = generator.randrange(size)
    letters = "x" * (2 * size - minority_count) + "y" * minority_count
    return "".join(generator.sample(letters, len(letters)))


def draw_unequal(generator, size):
    split = generator.choice([index for index in range(2 * size + 1) if index != size])
    return "x" * split + "y" * (2 * size - split)


def draw_rare_long_copy(generator, size):
    if generator.random() < 0.04:
        return draw_word(generator, "uvw", size + 8) * 2
    return draw_word(generator, "uvw", size)


NONREGULAR_LANGUAGES = {
    "three counts": lambda _, size: "x" * size + "y" * size + "z" * size,
    "copy": lambda generator, size: draw_word(generator, "xyz", size) * 2,
    "marked middle": lambda generator, size: "x".join(draw_word(generator, "xy", size) for _ in range(2)),
    "square lengths": lambda _, size: "x" * size**2,
    "among noise": lambda generator, size: generator.choice(
        [build_matched_string(generator, size), draw_word(generator, "uvw", size)]
    ),
    "majority": draw_majority,
    "unequal": draw_unequal,
    "rare long copy": draw_rare_long_copy,
}


@pytest.mark.parametrize("draw_size", SIZE_DESIGNS)
@pytest.mark.parametrize("language", NONREGULAR_LANGUAGES)
def test_no_automaton_is_a_witness_for_a_nonregular_language(language, draw_size):
    data = draw_data(NONREGULAR_LANGUAGES[language], draw_size, 250)
    assert decide(data, fit_models(data)).word == "undecided"


@pytest.mark.parametrize("max_depth", [2, 3, 4])
def test_a_cap_on_depth_is_never_nonregular(max_depth):
    data = draw_data(lambda generator, size: draw_brackets(generator, size, max_depth), draw_uniform)
    assert decide(data, fit_models(data, BRACKETS)).word in ("regular", "undecided")


def test_superfluous_self_embedding_is_not_nonregular():
    data = draw_data(lambda _, size: "x" * 2 * size, draw_geometric)
    assert decide(data, fit_models(data, 'S -> "x" S "x" | "x" "x"')).word in ("regular", "undecided")


@pytest.mark.parametrize("status", ["stopped", "insufficient"])
def test_an_unfinished_search_is_no_evidence(status):
    data = draw_data(lambda generator, size: draw_word(generator, "xy", size), draw_geometric)
    finite, richer = fit_models(data, UNIGRAM)
    assert decide(data, [finite, richer]).word == "regular"
    assert decide(data, [finite, replace_status(richer, status)]).word == "undecided"

    data = draw_data(build_matched_string, draw_geometric)
    finite, richer = fit_models(data, MATCHED)
    assert decide(data, [replace_status(finite, status), richer]).word == "undecided"


def test_an_insufficient_competitor_does_not_veto_a_converged_one():
    data = draw_data(build_matched_string, draw_geometric)
    finite, richer = fit_models(data, MATCHED)
    unfinished = replace(replace_status(finite, "insufficient"), name="unfinished")
    assert decide(data, [finite, unfinished, richer]).word == "non-regular"


def test_a_richer_family_that_failed_is_no_evidence():
    data = draw_data(lambda generator, size: draw_word(generator, "xy", size), draw_geometric)
    fits = fit_models(data, UNIGRAM)
    families = {fit.name: fit.model.family for fit in fits}
    assert decide_verdict(fits[:1], data, families, was_interrupted=False).word == "undecided"


def test_a_grammar_search_converges_sooner_once_an_automaton_explains_the_data():
    data = draw_data(lambda _, size: "x" * size, lambda generator: generator.randint(1, 5))
    (finite,) = fit_models(data)
    (family,) = check_spec(Source("test.gram", "model g = pcfg"), Registry()).models.values()
    work = Work(0, 1, None, math.inf, threading.Event(), lambda _: None)
    work.earlier = [finite.model]

    summary = family.prepare(data)(work).summary()

    assert summary["status"] == "converged"
    assert len(summary["restarts"]) < 75


def test_two_lengths_are_undecided():
    data = draw_data(draw_alternating, lambda generator: generator.choice([2, 5]))
    verdict = decide(data, fit_models(data))
    assert verdict.word == "undecided"
    assert verdict.evidence[0].startswith("Only two lengths occur (4 and 10)")


def test_finite_needs_that_no_symbol_recurs():
    def draw_slots(generator, _):
        return "".join(generator.choice(slot) for slot in (["", "p", "q"], "rs", ["", "t"], "uv"))

    data = draw_data(draw_slots, draw_uniform)
    assert decide(data, fit_models(data)).word == "finite"
    data = draw_data(build_matched_string, lambda generator: generator.randint(1, 3))
    assert decide(data, fit_models(data, MATCHED)).word == "undecided"


def test_one_length_is_finite_only_if_every_symbol_has_one_position():
    def draw_frame(generator, _):
        return generator.choice(["p{}q", "r{}s"]).format(generator.choice("tuv"))

    data = draw_data(draw_frame, draw_uniform)
    assert decide(data, fit_models(data)).word == "finite"

    def draw_nested_pairs(generator, size):
        half = "".join(generator.sample("pqr", size))
        return half + half[::-1].upper()

    data = draw_data(draw_nested_pairs, lambda _: 2)
    assert decide(data, fit_models(data)).word == "undecided"


def test_a_declared_grammar_that_loses_is_no_evidence():
    data = draw_data(draw_alternating, draw_geometric)
    for rules in MATCHED + ' | "x" "u" | "u"', 'S -> T | T S; T -> "x" | "y" | "u" | "v"':
        verdict = decide(data, fit_models(data, rules))
        assert verdict.word == "undecided"
        assert "was declared" in verdict.evidence[-1]


def test_a_rare_construction_is_not_evidence_that_it_cannot_nest():
    def draw_clause(generator, size):
        return "j" * size + ("ntnvv" if generator.random() < 0.03 else "nv")

    data = draw_data(draw_clause, draw_geometric)
    assert decide(data, fit_models(data)).word == "undecided"


class FiniteStateFamily(Family):
    name = "opaque"
    is_finite_state = True
    prepare = load = None


class OpaqueModel(Model):
    """Another model's scores and samples, with no conversion and no certificate."""

    summary = describe = save = None

    def __init__(self, model, family):
        self.model, self.family, self.alphabet = model.unsmoothed(), family, model.alphabet

    def log_probabilities(self, data):
        return self.model.log_probabilities(data)

    def sample(self, count, generator):
        return self.model.sample(count, generator)


class BoundedModel(OpaqueModel):
    def compute_score_bounds(self, data):
        scores = self.log_probabilities(data)
        return ScoreBounds(scores, np.logaddexp(scores, -3.0 * data.lengths))


def test_a_model_with_only_scores_and_samples_takes_part():
    data = draw_data(build_matched_string, draw_geometric)
    finite, richer = fit_models(data, MATCHED)
    opaque = replace(richer, model=OpaqueModel(richer.model, richer.model.family))
    assert decide(data, [finite, opaque]).word == "non-regular"

    competitor = replace(richer, name="competitor", model=OpaqueModel(richer.model, FiniteStateFamily()))
    assert decide(data, [finite, richer, competitor]).word == "undecided"


def test_a_lower_bound_of_zero_probability_is_not_a_rejection():
    data = draw_data(build_matched_string, draw_geometric)
    finite, richer = fit_models(data, MATCHED)
    bounded = replace(richer, model=BoundedModel(richer.model, richer.model.family))
    assert decide(data, [finite, bounded]).word == "undecided"


def test_one_distribution_has_one_description_length():
    data = draw_data(lambda _, size: "xy" * size + "z", draw_geometric)
    fits = fit_models(data, 'S -> "x" "y" S | "x" "y" "z"')
    assert fits[0].description_length > fits[1].description_length + 5
    assert set(unify_description_lengths(fits, data).values()) == {fits[1].description_length}

    data = draw_data(build_matched_string, draw_geometric)
    fits = fit_models(data, MATCHED)
    assert unify_description_lengths(fits, data) == {fit.name: fit.description_length for fit in fits}
