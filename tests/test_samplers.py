"""These tests compare each sampler with the exact posterior of a grammar small enough to enumerate."""

import dataclasses
import functools
import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import brute_force
from gramdsl.api import Limits, Work
from gramdsl_std.families.program.restarts import schedule_restarts
from gramdsl_std.families.program.search import ProgramSearch
from gramdsl_std.samplers import tempering
from support import create_dataset, create_family, load_fleet_family

SEQUENCE_COUNTS = {"a": 1, "ab": 1}
NOISE_RATE = Fraction(3, 10)
SPEC = """use strings, sets, logic, chance
    hypotheses Small(x: Str) -> Str {
      Str -> "a" [3] | "b" [2] | tail(Str) | append(Str, Str) [2, propose: 5]
           | sample(Set) [2] | call(Factor, x) [1/2]
      Set -> alphabet [2] | single(Str) [2] | union(Set, Set)
    }
    model m = program(Small, factors: %d, prior: %s, sampler: %s, likelihood: tail_noise(0.3),
                      limits: limits(nodes: %d, calls: 3))"""
# The weight and the holes of each rule of `SPEC`, by nonterminal and name:
RULES = {
    "Str": {
        '"a"': (3, []),
        '"b"': (2, []),
        "tail": (1, ["Str"]),
        "append": (2, ["Str", "Str"]),
        "sample": (2, ["Set"]),
        "call": (0.5, ["Factor"]),
    },
    "Set": {"alphabet": (2, []), "single": (2, ["Str"]), "union": (1, ["Set", "Set"])},
}
MOVES = {
    "regrow": "moves(wrap: 0, swap: 0, relabel: 0)",
    "wrap": "moves(regrow: 0.3, wrap: 3, swap: 0, relabel: 0)",
    "swap": "moves(wrap: 0, swap: 3, relabel: 0)",
    "relabel": "moves(wrap: 0, swap: 0, relabel: 3)",
    "all": "moves()",
}
SAMPLERS = {
    "metropolis": "metropolis(moves: %s)",
    "tempering": "tempering(chains: 3, hottest: 20, moves: %s)",
}
DRAW_COUNT = 3000
THINNING = 240
BATCH_COUNT = 30


def enumerate_derivations(rules, nonterminals, max_nodes):
    """Yield a tree for each of `nonterminals`, and the rules used, in every way within `max_nodes` nodes."""
    if not nonterminals:
        yield [], []
    elif max_nodes:
        first, *rest = nonterminals
        for name, (_, holes) in rules[first].items():
            for trees, used_rules in enumerate_derivations(rules, [*holes, *rest], max_nodes - 1):
                arguments = trees[: len(holes)]
                tree = (f"F{arguments[0][0]}", ("x",)) if name == "call" else (name, *arguments)
                yield [tree, *trees[len(holes) :]], [(first, name), *used_rules]


def compute_prior(used_rules, rules, prior_name):
    if prior_name == "fixed":
        totals = {head: sum(weight for weight, _ in rules[head].values()) for head in rules}
        return math.prod(rules[head][name][0] / totals[head] for head, name in used_rules)
    head_counts = Counter(head for head, _ in used_rules)
    denominator = math.prod(
        math.perm(len(rules[head]) + count - 1, count) for head, count in head_counts.items()
    )
    return math.prod(map(math.factorial, Counter(used_rules).values())) / denominator


def compute_exact_posterior(factor_count, prior_name, max_nodes):
    """Return the posterior probability of each program of `SPEC`, by its text."""
    rules = RULES | {"Factor": {index: (1, []) for index in range(factor_count)}}
    derivations = list(enumerate_derivations(rules, ["Str"], max_nodes))
    weights = {}
    for factors in itertools.product(derivations, repeat=factor_count):
        program = [trees[0] for trees, _ in factors]
        rules_by_factor = [used_rules for _, used_rules in factors]
        if factor_count == 2 and ("Factor", 0) not in rules_by_factor[1]:
            continue
        outputs = brute_force.compute_output_distribution(program, "ab", Limits(calls=3))
        log_likelihood = sum(
            brute_force.compute_noisy_log_probability(outputs, sequence, 2, NOISE_RATE)
            for sequence in SEQUENCE_COUNTS
        )
        prior = compute_prior(list(itertools.chain(*rules_by_factor)), rules, prior_name)
        weights[brute_force.format_program(program)] = prior * math.exp(log_likelihood)
    evidence = sum(weights.values())
    return {text: weight / evidence for text, weight in weights.items()}


def sample_cold_chain(family, data, draw_count, thinning):
    """Yield `draw_count` programs from the coldest rung, `thinning` steps apart, after a warm-up."""
    space = ProgramSearch(family, data).space
    factor_count = family.factors[0]
    posterior = space.get_posterior(factor_count)
    grammar = space.grammars[factor_count].grammar
    generator = np.random.default_rng(1)
    state = family.sampler.start(posterior, data)
    family.sampler.advance(posterior, state, generator, 20 * thinning)
    for _ in range(draw_count):
        family.sampler.advance(posterior, state, generator, thinning)
        cold = state["rungs"][0]
        yield grammar.decode_derivation(state["nodes"][cold["chain"], : cold["size"]])


def compute_max_z_score(sampler, prior_name="fixed", factor_count=1, max_nodes=6):
    """Return the largest error of `sampler` over several events, in standard errors from batch means.

    The events are each of the most probable programs, and the programs with each number of calls.
    """
    expected = compute_exact_posterior(factor_count, prior_name, max_nodes)
    family = create_family(SPEC % (factor_count, prior_name, sampler, max_nodes))
    programs = sample_cold_chain(family, create_dataset(SEQUENCE_COUNTS), DRAW_COUNT, THINNING)
    samples = [program.text for program in programs]
    assert all(expected.get(text) for text in samples)

    events = [{text} for text in sorted(expected, key=expected.get)[-8:]]
    events += [{text for text in expected if text.count("(") == call_count} for call_count in range(10)]
    z_scores = []
    for event in events:
        probability = sum(expected[text] for text in event)
        if probability > 0.005:
            means = np.array([text in event for text in samples]).reshape(BATCH_COUNT, -1).mean(axis=1)
            batch_error = means.std(ddof=1) / math.sqrt(BATCH_COUNT)
            binomial_error = math.sqrt(probability * (1 - probability) / DRAW_COUNT)
            z_scores.append(abs(means.mean() - probability) / max(batch_error, binomial_error))
    assert len(z_scores) > 8
    return max(z_scores)


@pytest.mark.parametrize("prior_name", ["fixed", "rational_rules"])
@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_draws_match_the_exact_posterior(sampler, move, prior_name):
    assert compute_max_z_score(SAMPLERS[sampler] % MOVES[move], prior_name) < 4


@pytest.mark.parametrize("sampler", ["metropolis", "tempering(chains: 4, parsimony: 0, ladder: geometric)"])
def test_two_factors_match_the_exact_posterior(sampler):
    assert compute_max_z_score(sampler, factor_count=2, max_nodes=4) < 4


@pytest.mark.parametrize(("move", "field"), [("regrow", "log_growth"), ("wrap", "log_spine")])
def test_z_score_detects_a_biased_proposal_ratio(monkeypatch, move, field):
    def build_biased_table(tables, moves):
        proposals, alternatives = tempering.build_proposal_table(tables, moves)
        proposals[field] += 0.3
        return proposals, alternatives

    monkeypatch.setattr(tempering, "get_proposal_table", functools.cache(build_biased_table))
    assert compute_max_z_score(SAMPLERS["metropolis"] % MOVES[move]) > 6


def test_real_constant_has_its_beta_posterior():
    family = create_family("""use logic, chance
        hypotheses Coin(x: Str) -> Str { Str -> if(flip(uniform(0, 1)), "a", "b") }
        model m = program(Coin, likelihood: tail_noise(1e-12), sampler: metropolis)""")
    programs = sample_cold_chain(family, create_dataset({"a": 7, "b": 3}), 2000, 40)
    samples = np.array([program.bodies[0].arguments[0].arguments[0].value for program in programs])

    expected_mean = 8 / 12
    expected_variance = 8 * 4 / (12**2 * 13)
    assert abs(samples.mean() - expected_mean) < 4 * math.sqrt(expected_variance / len(samples))
    assert samples.var() == pytest.approx(expected_variance, rel=0.15)


def measure_swap_rates(ladder):
    """Return the swap rates between neighbouring rungs of `ladder`, over the second half of a run."""
    sampler = f"tempering(chains: 6, hottest: 3000, swap_every: 1, ladder: {ladder})"
    family = create_family(SPEC % (1, "fixed", sampler, 6))
    data = create_dataset({"a": 30, "ab": 30, "bb": 10})
    posterior = ProgramSearch(family, data).space.get_posterior(1)
    generator = np.random.default_rng(1)
    state = family.sampler.start(posterior, data)
    family.sampler.advance(posterior, state, generator, 600_000)
    state["rungs"]["swap_total"] = 0
    family.sampler.advance(posterior, state, generator, 600_000)
    assert state["rungs"]["temperature"][[0, -1]].tolist() == [1, 3000]
    return 2 * np.array(family.sampler.diagnostics(state)["swap_rate"][1:])


def test_adaptive_ladder_equalises_the_swap_rates():
    assert np.ptp(measure_swap_rates("geometric")) > 0.5
    assert np.ptp(measure_swap_rates("adaptive")) < 0.1


def test_result_depends_on_the_seed_and_not_on_the_thread_count():
    fit = dataclasses.replace(load_fleet_family(), restart=2000).prepare(
        create_dataset({"ab": 9, "aabb": 5, "aaabbb": 2})
    )

    def run_search(seed, threads):
        return fit(Work(seed, threads, steps=30_001)).summary()

    expected = run_search(seed=1, threads=1)
    assert run_search(seed=1, threads=2) == expected
    assert run_search(seed=1, threads=7) == expected
    assert run_search(seed=2, threads=1) != expected
    assert expected["proposals"] == 30_001


def test_search_returns_the_best_distinct_programs_in_order():
    posterior = compute_exact_posterior(1, "fixed", 6)
    top_probabilities = np.sort(list(posterior.values()))[::-1][:10]
    family = create_family(SPEC % (1, "fixed", "tempering", 6))
    programs = family.prepare(create_dataset(SEQUENCE_COUNTS))(Work(1, 2, steps=100_000)).summary()[
        "programs"
    ]

    assert len({program["text"] for program in programs}) == 10
    ratios = [posterior[program["text"]] / top_probabilities[0] for program in programs]
    assert ratios == pytest.approx(top_probabilities / top_probabilities[0])
    log_posteriors = np.array([program["log_posterior"] for program in programs])
    assert np.exp(log_posteriors - log_posteriors[0]) == pytest.approx(ratios)


def test_chain_finds_a_valid_program_with_many_factors():
    family = dataclasses.replace(load_fleet_family(), factors=range(12, 13))
    assert family.prepare(create_dataset(SEQUENCE_COUNTS))(Work(1, 1, steps=2000)).summary()["factors"] == 12


def test_restart_lengths_follow_the_luby_sequence_and_sum_to_the_step_budget():
    assert [steps for _, steps in schedule_restarts(range(1, 2), 10, 125)] == [10, 10, 20, 10, 10, 20, 40, 5]
    assert list(schedule_restarts(range(1, 4), 10, 35)) == [(1, 10), (2, 10), (3, 10), (1, 2), (2, 2), (3, 1)]
