"""These tests compare draws, evidence and enumeration with posteriors that are summed independently here."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from gramdsl.api import InputError, Registry, Source, Work
from gramdsl.compiler.spec import check_spec

TEMPERING_SAMPLERS = (
    "tempering(ladder: adaptive)",
    "tempering(ladder: rounds)",
    "tempering(parsimony: 1, chains: 6)",
)

NUMBER_GAME_SPEC = """use int_sets
hypotheses H(n: Int) -> Bool {
  Bool -> member(n, IntSet)
  IntSet -> Basic [3] | both(Basic, Basic)
  Basic: IntSet -> multiples(each(1..5), 20) [2] | powers(each(2..3), 20) | interval(each(1..8), each(13..20))
}
data d = ["n", "4", "16", "4"]
model m = program(H, likelihood: size_principle(1..20, 0.05), sampler: %s)
"""
DNF_SPEC = """import concepts
data d = ["a,b,y", "0,0,no", "0,1,yes", "1,0,yes", "1,1,yes", "1,1,no", "0,0,no"]
model m = program(Dnf, prior: rational_rules, likelihood: noisy_labels(0.2), limits: limits(nodes: 15),
  sampler: %s)
"""
DNF_ROWS = [("00", 0), ("01", 1), ("10", 1), ("11", 1), ("11", 0), ("00", 0)]
STRING_SPEC = """use strings, logic, chance
hypotheses H(x: Str) -> Str { Str -> "a" [2] | "b" | append(Str, Str) [1/2] | call(Factor, "") }
data d = ["aa", "aa", "ab"]
model m = program(H, factors: 1..2, likelihood: tail_noise(0.2), limits: limits(nodes: 5), sampler: %s)
"""


def fit_spec(text, steps=3_000_000, threads=2):
    spec = check_spec(Source("test.gram", text), Registry())
    (family,) = spec.models.values()
    return family.prepare(spec.data.read())(Work(1, threads, steps))


def compute_number_game_weights():
    """Return prior times likelihood for each program of `NUMBER_GAME_SPEC`, by its text."""
    basic_sets = {f"multiples({base}, 20)": (1 / 10, set(range(base, 21, base))) for base in range(1, 6)}
    basic_sets |= {"powers(2, 20)": (1 / 8, {2, 4, 8, 16}), "powers(3, 20)": (1 / 8, {3, 9})}
    for low, high in itertools.product(range(1, 9), range(13, 21)):
        basic_sets[f"interval({low}, {high})"] = 1 / 256, set(range(low, high + 1))

    concepts = {text: (3 / 4 * prior, members) for text, (prior, members) in basic_sets.items()}
    for left_text, (left_prior, left_members) in basic_sets.items():
        for right_text, (right_prior, right_members) in basic_sets.items():
            text = f"both({left_text}, {right_text})"
            concepts[text] = left_prior * right_prior / 4, left_members & right_members

    weights = {}
    for text, (prior, members) in concepts.items():
        probabilities = [1 / len(members) if number in members else 0 for number in (4, 16, 4)]
        likelihood = math.prod(0.95 * probability + 0.05 / 20 for probability in probabilities)
        weights[f"F0(n) = member(n, {text})"] = prior / 4 * likelihood
    return weights


def format_nested_calls(name, arguments):
    first, *rest = arguments
    return f"{name}({first}, {format_nested_calls(name, rest)})" if rest else first


def integrate_rule_pair(counts):
    """Return the Dirichlet-multinomial probability of a sequence with these two rule `counts`."""
    return math.prod(map(math.factorial, counts)) / math.factorial(sum(counts) + 1)


def compute_dnf_prior(formula):
    literal_counts = Counter(itertools.chain(*formula))
    counts_by_column = [[literal_counts[column, value] for value in "01"] for column in "ab"]
    disjunction_counts = 1, len(formula) - 1
    conjunction_counts = len(formula), literal_counts.total() - len(formula)
    column_counts = [sum(counts) for counts in counts_by_column]
    all_counts = disjunction_counts, conjunction_counts, column_counts, *counts_by_column
    return math.prod(map(integrate_rule_pair, all_counts))


def compute_dnf_likelihood(formula):
    likelihood = 1
    for inputs, label in DNF_ROWS:
        cells = dict(zip("ab", inputs, strict=True))
        output = any(all(cells[column] == value for column, value in term) for term in formula)
        likelihood *= 0.9 if output == label else 0.1
    return likelihood


def compute_dnf_weights():
    """Return prior times likelihood for each program of `DNF_SPEC`, by its text."""
    literals = list(itertools.product("ab", "01"))
    weights = {}
    for term_count in range(1, 4):
        for lengths in itertools.product(range(1, 5), repeat=term_count):
            # A literal has three nodes, including its conjunction rule, and a term has one more.
            if term_count + 3 * sum(lengths) > 15:
                continue
            for formula in itertools.product(*(itertools.product(literals, repeat=size) for size in lengths)):
                terms = [
                    format_nested_calls("and", [f"x.{column} == '{value}'" for column, value in term])
                    for term in formula
                ]
                text = f"F0(x) = {format_nested_calls('or', terms)}"
                weights[text] = compute_dnf_prior(formula) * compute_dnf_likelihood(formula)
    return weights


parametrize_tasks = pytest.mark.parametrize(
    ("spec", "compute_weights"),
    [(NUMBER_GAME_SPEC, compute_number_game_weights), (DNF_SPEC, compute_dnf_weights)],
    ids=["number_game", "dnf"],
)


@parametrize_tasks
def test_enumeration_gives_the_exact_posterior_and_evidence(spec, compute_weights):
    expected = compute_weights()
    evidence = sum(expected.values())
    draws = fit_spec(spec % "enumerate(10000)").draws()

    assert draws.metrics["finished"]
    assert draws.metrics["programs_listed"] == len(expected)
    assert draws.metrics["log_evidence"] == pytest.approx(math.log(evidence))
    assert dict(zip(draws.programs, draws.probabilities * evidence, strict=True)) == pytest.approx(expected)


def test_enumeration_retains_the_most_probable_programs_and_reports_truncation():
    weights = sorted(compute_number_game_weights().values(), reverse=True)
    draws = fit_spec(NUMBER_GAME_SPEC % "enumerate(7)").draws()

    assert draws.probabilities * sum(weights) == pytest.approx(weights[:7])
    assert draws.metrics["listed_probability"] == pytest.approx(sum(weights[:7]) / sum(weights))
    assert fit_spec(NUMBER_GAME_SPEC % "enumerate", steps=100).draws().metrics["finished"] is False
    with pytest.raises(InputError, match="no chains"):
        draws.to_arviz()


@parametrize_tasks
@pytest.mark.parametrize("sampler", [*TEMPERING_SAMPLERS, "metropolis"])
def test_draws_and_stepping_stones_match_the_exact_posterior(spec, compute_weights, sampler):
    weights = compute_weights()
    evidence = sum(weights.values())
    draws = fit_spec(spec % sampler).draws()
    actual = dict(zip(draws.programs, draws.probabilities, strict=True))

    assert actual.keys() <= weights.keys()
    assert draws.metrics["mixed"]
    for text in sorted(weights, key=weights.get)[-10:]:
        expected = weights[text] / evidence
        standard_error = math.sqrt(expected * (1 - expected) / draws.metrics["effective_size"])
        assert actual[text] == pytest.approx(expected, abs=4 * standard_error)
    if sampler == "metropolis":
        assert "log_evidence" not in draws.metrics
    else:
        assert draws.metrics["log_evidence"] == pytest.approx(math.log(evidence), abs=0.05)


def test_real_constant_has_the_exact_evidence_and_normal_posterior():
    model = fit_spec("""hypotheses H() -> Float { Float -> uniform(-50, 50) }  data d = ["y", "1", "2", "6"]
        model m = program(H, likelihood: gaussian_noise(2))""")
    grid = np.linspace(-50, 50, 100_001)
    densities = [np.exp(-((output - grid) ** 2) / 8) / math.sqrt(8 * math.pi) for output in (1, 2, 6)]
    evidence = np.prod(densities, axis=0).mean() / 4
    assert model.draws().metrics["log_evidence"] == pytest.approx(math.log(evidence), abs=0.05)

    spec = check_spec(Source("new", 'data d = ["other", "0"]'), Registry())
    (prediction,) = model.predict(model.family.reader().read(spec.data.file))
    sd = 2 / math.sqrt(3)
    expected = {"output": 3, "sd": sd, "low": 3 - 1.96 * sd, "high": 3 + 1.96 * sd}
    assert prediction == pytest.approx(expected, abs=0.2)


def compute_two_factor_probability(draws):
    pairs = zip(draws.programs, draws.probabilities, strict=True)
    return sum(probability for text, probability in pairs if "F1" in text)


def test_factor_counts_are_weighted_by_their_evidence_on_sequences():
    enumerated = fit_spec(STRING_SPEC % "enumerate").draws()
    sampled = fit_spec(STRING_SPEC % "tempering(draws: 1000)").draws()

    assert sampled.metrics["log_evidence"] == pytest.approx(enumerated.metrics["log_evidence"], abs=0.05)
    expected = compute_two_factor_probability(enumerated)
    assert expected > 0.01
    assert compute_two_factor_probability(sampled) == pytest.approx(expected, rel=0.1)


def test_draws_do_not_depend_on_the_thread_count():
    first, second = (fit_spec(DNF_SPEC % "tempering", 200_000, threads).save() for threads in (1, 2))
    assert first == second


def test_unmixed_runs_are_reported():
    model = fit_spec(DNF_SPEC % "tempering", 4000)
    assert model.summary()["mixed"] is False
    assert "have not mixed" in model.ensemble.build_section().text


def test_arviz_computes_the_same_diagnostics_from_the_export(gramdsl, tmp_path):
    import arviz

    (tmp_path / "a.gram").write_text(DNF_SPEC % "tempering")
    gramdsl("run", "a.gram", "--steps", 500_000, "--seed", 1, "--out", "run")
    result = gramdsl("posterior", "run", "--arviz", "a.nc", "--json").json
    data = arviz.from_netcdf("a.nc")

    variables = "log_prior", "log_likelihood", "nodes"
    expected_r_hat = max(float(arviz.rhat(data)[variable]) for variable in variables)
    expected_size = min(float(arviz.ess(data)[variable]) for variable in variables)
    assert result["r_hat"] == pytest.approx(expected_r_hat, abs=1e-3)
    assert result["effective_size"] == pytest.approx(expected_size, rel=0.02)

    frequencies = defaultdict(float)
    for text in data.constant_data["text"].values[data.posterior["program"].values.ravel()]:
        frequencies[text] += 1 / result["draws"]
    probabilities = {program["text"]: program["probability"] for program in result["programs"]}
    assert frequencies == pytest.approx(probabilities)
    assert "exists" in gramdsl("posterior", "run", "--arviz", "a.nc").err

    samples = gramdsl("posterior", "run", "-n", 4000, "--seed", 1).out.splitlines()
    best = result["programs"][0]
    assert samples.count(best["text"]) / 4000 == pytest.approx(best["probability"], abs=0.03)
