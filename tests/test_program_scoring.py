"""Edit noise, and scoring a program by parsing, each against enumeration."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brute_force
from gramdsl.api import Dataset, Limits, Machine, Source
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.formalisms.grammars.properties import is_empty
from gramdsl_std.families.pcfg.family import PcfgFamily
from gramdsl_std.families.pcfg.model import PcfgModel
from gramdsl_std.families.program import execution
from gramdsl_std.families.program.enumeration import Enumeration
from gramdsl_std.families.program.scoring import ProgramScorer
from gramdsl_std.families.program.seeds import convert_to_programs
from gramdsl_std.families.program.word_classes import expand_classes, find_word_classes
from gramdsl_std.likelihoods.edit_noise import ARBITRARY_FRACTION, NO_NOISE, EditNoise
from gramdsl_std.likelihoods.tail_noise import TailNoise
from gramdsl_std.samplers.surrogate import SurrogateLikelihood, select_targets
from random_grammars import (
    ALPHABET,
    SHORT_STRING_DATASET,
    SHORT_STRINGS,
    compute_reference_probabilities,
    generate_grammars,
)
from support import create_dataset, enumerate_outputs, load_fleet_family

COPY = "F0(x) = if(flip(1/3), append(x, x), F0(append(x, sample(alphabet))))"
FINITE_PROGRAM = 'F0(x) = if(flip(1/4), "", if(flip(1/3), "a" "a" "b", if(flip(1/2), "b", "a" "b" "a" "b")))'


COUNTING = 'F0(x) = append("a", append(if(flip(1/3), append(x, "b"), F0(append(x, "b"))), "c"))'
ANY_STRING = 'F0(x) = if(flip(1/2), "", append(if(flip(1/2), "a", "b"), F0(x)))'
CENTRE_MARKED = f'{ANY_STRING}; F1(x) = insert(F0(x), "c")'
MEMOISED_COPY = f"{ANY_STRING}; F1(x) = append(Fm0(x), Fm0(x))"
BRACKETS = 'F0(x) = if(flip(3/5), "", append("a", append(F0(x), append("b", F0(x)))))'


def read_program(text):
    return CheckedProgram.from_source(Source("test", text), load_fleet_family().hypotheses)


def create_scorer(text, alphabet=ALPHABET, uses_chart=True):
    scorer = ProgramScorer(read_program(text), tuple(alphabet), Limits())
    if not uses_chart:
        scorer.grammar = None
    return scorer


def score_exactly(scorer, likelihood, rows):
    data = Dataset.of(rows)
    (bounds,) = scorer.compute_bounds([likelihood], data)
    assert not bounds.is_lower_bound.any()
    return bounds.lower[data.rows]


def generate_expressions(factor_count, operators=("append", "insert")):
    leaves = st.sampled_from(['""', "x", '"a"', '"b"', "sample(alphabet)"])
    forms = [f"{operator}({{}}, {{}})" for operator in operators]
    forms += ["if(flip(1/3), {}, {})", *(f"F{factor}({{}})" for factor in range(factor_count))]
    return st.recursive(
        leaves, lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner), max_leaves=4
    )


def generate_programs(operators):
    """The recursion is rare and linear, so that enumeration leaves little probability unexplored."""
    template = "F0(x) = {}; F1(x) = if(flip(99/100), {}, append({}, append(F1({}), {})))"
    leaf = st.sampled_from(['""', "x", '"a"'])
    parts = [generate_expressions(count, operators) for count in (0, 1, 0)]
    return st.builds(template.format, parts[0], parts[1], leaf, parts[2], leaf)


def assert_parsing_matches_enumeration(text, likelihood, uses_chart):
    rows = SHORT_STRINGS[:15]
    parsed = np.exp(score_exactly(create_scorer(text, uses_chart=uses_chart), likelihood, rows))
    enumeration = Enumeration(
        read_program(text), ALPHABET, Limits(steps=5000, outputs=512, log_probability=-40)
    )
    data = Dataset.of(rows)
    lower = np.exp(enumeration.score_sequences(likelihood, data))[data.rows]
    assert (parsed >= lower * (1 - 1e-7)).all()
    assert (parsed <= (lower + enumeration.unexplored_probability) * (1 + 1e-7)).all()
    assert parsed.sum() <= 1 + 1e-9


@settings(max_examples=25)
@given(generate_programs(("append", "insert")), st.sampled_from([NO_NOISE, EditNoise(0.1)]), st.booleans())
def test_parsing_under_edit_noise_matches_enumeration(text, likelihood, uses_chart):
    assert_parsing_matches_enumeration(text, likelihood, uses_chart)


@settings(max_examples=25)
@given(generate_programs(("append",)), st.booleans())
def test_parsing_under_tail_noise_matches_enumeration(text, uses_chart):
    assert_parsing_matches_enumeration(text, TailNoise(0.2), uses_chart)


@pytest.mark.parametrize("likelihood", [NO_NOISE, EditNoise(0.1), TailNoise(0.05)])
@pytest.mark.parametrize(
    "text", [BRACKETS, 'F0(x) = if(flip(1/4), append(F0(x), F0(x)), if(flip(1/2), "", "a" "b"))']
)
def test_the_parser_and_the_chart_agree_on_cyclic_grammars(text, likelihood):
    rows = ["", "ab" * 9, "ab" * 4 + "b" + "ab" * 5, "aab" + "ab" * 7, "abzb", "bbbbba"]
    by_parser, by_chart = (
        score_exactly(create_scorer(text, uses_chart=uses_chart), likelihood, rows)
        for uses_chart in (False, True)
    )
    assert by_parser == pytest.approx(by_chart)


def test_a_long_copy_is_scored_exactly():
    half = "".join(np.random.default_rng(0).choice(ALPHABET, 800))
    for text in COPY, f"{ANY_STRING.replace('1/2', '1/3', 1)}; F1(x) = append(x, x); F2(x) = F1(F0(x))":
        scores = score_exactly(create_scorer(text), NO_NOISE, [half * 2, half + half[::-1]])
        assert scores.tolist() == [pytest.approx(801 * math.log(1 / 3)), -math.inf]


def test_deep_recursion_neither_overflows_the_stack_nor_underflows():
    (score,) = score_exactly(create_scorer(COUNTING, "abc"), NO_NOISE, ["a" * 2500 + "b" * 2500 + "c" * 2500])
    assert score == pytest.approx(2499 * math.log(2 / 3) + math.log(1 / 3))


def test_a_long_row_with_one_substitution_costs_one_edit():
    (score,) = score_exactly(
        create_scorer(COUNTING, "abc"), EditNoise(0.1), ["a" * 200 + "b" * 199 + "c" * 201]
    )
    edit_probability = 0.1 * (1 - ARBITRARY_FRACTION) / 3 / (600 * 4)
    assert score == pytest.approx(199 * math.log(2 / 3) + math.log(edit_probability / 3))


def test_a_row_with_a_lost_tail_matches_the_sum_over_outputs():
    row, rate = "a" * 18 + "b" * 18 + "c" * 15, 0.01
    outputs_by_count = {"a" * n + "b" * n + "c" * n: (2 / 3) ** (n - 1) / 3 for n in range(12, 25)}
    expected = brute_force.compute_noisy_log_probability(outputs_by_count, row, 3)
    assert score_exactly(create_scorer(COUNTING, "abc"), TailNoise(rate), [row]) == pytest.approx([expected])


def test_a_grammar_keeps_the_probability_of_calls_that_never_end():
    text = 'F0(x) = append("a", F0("")); F1(x) = if(flip(1/4), "b", F0("")); '
    text += 'F2(x) = if(flip(1/2), F1(""), F2(""))'
    assert score_exactly(create_scorer(text), NO_NOISE, ["b"]) == pytest.approx([math.log(1 / 4)])


def test_insert_is_scored_exactly():
    rows = ["ab" * 30 + "c" + "bba" * 20, "ab" * 30 + "c" + "bba" * 21]
    scores = score_exactly(create_scorer(CENTRE_MARKED, "abc"), NO_NOISE, rows)
    assert scores.tolist() == [pytest.approx(math.log(1 / 2) + 120 * math.log(1 / 4)), -math.inf]


def test_a_closed_subexpression_may_use_any_primitive():
    symbol = 'sample(minus(alphabet, single("c")))'
    text = f'F0(x) = if(and(flip(1/2), not(flip(1/2))), "", append({symbol}, F0(x)))'
    scores = score_exactly(create_scorer(text, "abc"), NO_NOISE, ["ab" * 50])
    assert scores == pytest.approx([100 * math.log(3 / 8) + math.log(1 / 4)])


@pytest.mark.parametrize("likelihood", [EditNoise(0.02), TailNoise(0.01)])
@pytest.mark.parametrize("text", [BRACKETS, COPY])
def test_a_score_is_independent_of_the_other_rows(text, likelihood):
    row = "aabbab" * 6
    others = [row[:length] for length in range(len(row))] + [row + "a", row + "ab", "z"]
    scorer = create_scorer(text)
    assert score_exactly(scorer, likelihood, [row, *others])[0] == score_exactly(scorer, likelihood, [row])[0]


def test_a_program_that_cannot_be_parsed_gets_bounds_around_the_true_score():
    data = Dataset.of(["abab", "ab" * 30])
    (bounds,) = create_scorer(MEMOISED_COPY).compute_bounds([NO_NOISE], data, enumeration_steps=20_000)
    expected = math.log(1 / 2) + data.lengths / 2 * math.log(1 / 4)
    assert (bounds.lower <= expected + 1e-9).all()
    assert (expected <= bounds.upper).all()
    assert bounds.is_lower_bound[data.rows].tolist() == [False, True]


def test_a_complete_enumeration_proves_a_zero():
    scores = score_exactly(
        create_scorer("F0(x) = sample(alphabet); F1(x) = append(Fm0(x), Fm0(x))"), NO_NOISE, ["aa", "ab"]
    )
    assert scores.tolist() == [pytest.approx(math.log(1 / 2)), -math.inf]


def test_a_parse_that_reaches_its_step_limit_is_a_bound(monkeypatch):
    monkeypatch.setattr("gramdsl_std.families.program.parsing.outputs.MAX_PARSER_STEPS", 10)
    data = Dataset.of(["abbab" * 400])
    (bounds,) = create_scorer(COPY).compute_bounds([NO_NOISE], data, enumeration_steps=1000)
    assert bounds.is_lower_bound.all()


@given(generate_grammars())
def test_a_grammar_made_into_a_program_keeps_its_language(grammar):
    if not is_empty(grammar.build_table()):
        program = next(
            convert_to_programs(PcfgModel(PcfgFamily(), grammar), load_fleet_family().hypotheses.signature)
        )
        assert read_program(program.text) == program
        scores = create_scorer(program.text).grammar.compute_log_probabilities(SHORT_STRING_DATASET)
        assert (scores > -math.inf).tolist() == [
            probability > 0 for probability in compute_reference_probabilities(grammar)
        ]


def test_expanding_classes_replaces_only_whole_symbols():
    program = expand_classes(read_program('F0(x) = append("a" "b", "ab")'), {"a": {"a": 3, "c": 1}})
    assert program.text == 'F0(x) = append(append(if(flip(3/4), "a", "c"), "b"), "ab")'


def test_edit_noise_equals_its_definition():
    rate, symbols, expected = 0.1, "abc", defaultdict(float)  # c stands for all that the program lacks
    for string, probability in enumerate_outputs(FINITE_PROGRAM, ALPHABET, Limits()).items():
        expected[string] += (1 - rate) * probability
        edit_weight = probability * rate * (1 - ARBITRARY_FRACTION) / 3
        for index, symbol in itertools.product(range(len(string) + 1), symbols):
            expected[string[:index] + symbol + string[index:]] += edit_weight / (len(string) + 1) / 3
        for index, symbol in itertools.product(range(len(string)), symbols):
            expected[string[:index] + string[index + 1 :]] += edit_weight / len(string) / 3
            if symbol != string[index]:
                expected[string[:index] + symbol + string[index + 1 :]] += edit_weight / len(string) / 3
    rows = ["".join(row) for size in range(7) for row in itertools.product(symbols, repeat=size)]
    for row in rows:
        expected[row] += rate * ARBITRARY_FRACTION / 3 ** len(row) / (len(row) + 1) / (len(row) + 2)
    actual = np.exp(score_exactly(create_scorer(FINITE_PROGRAM), EditNoise(rate), rows))
    assert actual == pytest.approx([expected[row] for row in rows])
    assert 0.95 < actual.sum() <= 1


def test_surrogate_likelihood_credits_the_longest_common_subsequence():
    def compute_lcs_length(first, second):
        return max(
            size
            for size in range(len(first) + 1)
            if set(itertools.combinations(first, size)) & set(itertools.combinations(second, size))
        )

    data, noise = create_dataset({"abba": 5, "b": 3, "aabab": 2}), 0.1
    distribution = enumerate_outputs(FINITE_PROGRAM, ALPHABET, Limits())
    expected = 0.5 * math.log(1 - distribution["b"])
    for string, frequency in ("abba", 0.5), ("b", 0.3), ("aabab", 0.2):
        terms = ((output, p, compute_lcs_length(output, string)) for output, p in distribution.items())
        expected += frequency * math.log(
            sum(p * noise ** (len(x) - n) * (noise / 2) ** (len(string) - n) for x, p, n in terms)
        )
    assert SurrogateLikelihood(*select_targets(data, 3), 0.5, noise).log_likelihood(
        execution.load_program(Machine(Limits(), 2), read_program(FINITE_PROGRAM), ALPHABET)
    ) == pytest.approx(expected)


def test_word_classes_are_symbols_that_substitute_for_each_other():
    agreeing = {
        (noun, verb): 20 for nouns, verbs in (("ab", "cd"), ("ef", "gh")) for noun in nouns for verb in verbs
    }
    assert sorted(map(sorted, find_word_classes(create_dataset(agreeing)).values())) == list(
        map(list, ("ab", "cd", "ef", "gh"))
    )
    assert not find_word_classes(
        create_dataset({"aa": 50, "bb": 50, "abab": 20, "baba": 20, "aaaa": 20, "bbbb": 20})
    )
