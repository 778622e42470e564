"""These tests run the examples in examples/hierarchy through the command line."""

import itertools
import math
import re
from pathlib import Path

import nltk
import pytest

from gramdsl import InputError, Spec
from support import EXAMPLES, write_spec

HIERARCHY_DIRECTORY = EXAMPLES / "hierarchy"


def select_block(reference):
    """Return the arguments that select `reference`, which has the form FILE:BLOCK."""
    stem, _, name = reference.partition(":")
    return HIERARCHY_DIRECTORY / f"{stem}.gram", "--model", name


def parse_strings(gramdsl, *arguments):
    return gramdsl("parse", *arguments, "--json").json["strings"]


def has_equal_runs(string, symbols):
    return string == "".join(symbol * (len(string) // len(symbols)) for symbol in symbols)


def enumerate_strings(alphabet, max_length):
    lengths = range(max_length + 1)
    return ["".join(symbols) for length in lengths for symbols in itertools.product(alphabet, repeat=length)]


@pytest.mark.parametrize(
    ("name", "alphabet", "max_length", "is_member"),
    [
        ("regular:An", "a", 9, lambda s: s),
        *(
            (f"regular:{name}", "ab", 7, re.compile("a+b").fullmatch)
            for name in ("AnB", "LeftLinear", "Guessing", "Deciding")
        ),
        ("context-free:AnBn", "ab", 8, lambda s: has_equal_runs(s, "ab")),
        ("context-free:Palindromes", "ab", 7, lambda s: s == s[::-1] and len(s) % 2),
        ("machines:ByState", "ab", 8, lambda s: has_equal_runs(s, "ab")),
        ("machines:ByStack", "ab", 8, lambda s: has_equal_runs(s, "ab")),
        ("context-sensitive:AnBnCn", "abc", 6, lambda s: s and has_equal_runs(s, "abc")),
        ("context-sensitive:Marking", "abc", 6, lambda s: s and has_equal_runs(s, "abc")),
        ("unrestricted:Halving", "a", 17, lambda s: len(s) in (1, 2, 4, 8, 16)),
    ],
)
def test_parse_strings_and_sample_agree_with_the_expected_language(
    gramdsl, name, alphabet, max_length, is_member
):
    strings = enumerate_strings(alphabet, max_length)
    answers = [row["answer"] for row in parse_strings(gramdsl, *select_block(name), *strings)]
    assert answers == ["yes" if is_member(string) else "no" for string in strings]
    actual = gramdsl("strings", *select_block(name), "--length", max_length, "--json").json["sequences"]
    assert list(map("".join, actual)) == list(filter(is_member, strings))
    samples = gramdsl("sample", *select_block(name), "-n", 20, "--seed", 1, "--json").json["sequences"]
    assert all(is_member("".join(sample)) for sample in samples)


def test_i_saw_her_duck_has_two_parses(gramdsl):
    (row,) = parse_strings(
        gramdsl, HIERARCHY_DIRECTORY / "duck.gram", "I saw her duck", "-k", 5, "--picture", "duck.svg"
    )
    assert row["parses"] == 2
    assert [tree["tree"] for tree in row["trees"]] == [
        "(S (NP I) (VP (V saw) (NP (Det her) (N duck))))",
        "(S (NP I) (VP (V saw) (S (NP her) (VP (V duck)))))",
    ]
    assert row["log_probability"] == pytest.approx(math.log(1 / 54 + 1 / 324))
    assert Path("duck.svg").stat().st_size
    assert len(gramdsl("ambiguous", HIERARCHY_DIRECTORY / "duck.gram", "--json").json["string"]) == 4
    assert gramdsl("ambiguous", *select_block("context-free:Palindromes"), "--json").json["string"] is None


def test_anbncn_is_exact_to_length_15_and_a_variant_overgenerates(gramdsl):
    actual = gramdsl("strings", *select_block("context-sensitive:AnBnCn"), "--length", 15).out.split()
    assert actual == ["a" * n + "b" * n + "c" * n for n in range(1, 6)]
    text = (HIERARCHY_DIRECTORY / "context-sensitive.gram").read_text()
    variant = write_spec(re.sub(r"C Z +->.*?-> B C", "C Z -> B Z; B Z -> B C", text, flags=re.DOTALL))
    assert parse_strings(gramdsl, variant, "--model", "AnBnCn", "aaabbbbcc")[0]["answer"] == "yes"
    result = gramdsl("equivalent", f"{variant}:AnBnCn", f"{variant}:Marking", "--length", 9, "--json").json
    assert (result["answer"], result["only_in"]) == ("no", f"{variant}:AnBnCn")


def test_simplified_english_equals_its_regular_expression_to_length_12(gramdsl):
    english = HIERARCHY_DIRECTORY / "english.gram"
    result = gramdsl("equivalent", f"{english}:English", f"{english}:Flat", "--length", 12, "--json").json
    assert (result["counterexample"], result["length"]) == (None, 12)
    noun = "(n|da*n)"
    pattern = re.compile(f"({noun}(p{noun})*vt)*{noun}(p{noun})*v{noun}?(p{noun})*")
    expected = list(filter(pattern.fullmatch, enumerate_strings("adnptv", 7)))
    assert gramdsl("strings", *select_block("english:Flat"), "--length", 7).out.split() == expected


def test_strings_lists_symbols_that_contain_spaces(gramdsl):
    result = gramdsl("strings", *select_block("regular:Pets"), "--json").json
    assert result["sequences"] == [["the cat", "runs"], ["the dog", "runs", "fast"]]


def test_parse_tree_shows_an_empty_rule(gramdsl):
    (row,) = parse_strings(gramdsl, *select_block("context-free:AnBn"), "aabb")
    assert row["trees"][0]["tree"] == "(S a (S a (S ε) b) b)"


def test_centre_embedding_needs_one_verb_per_clause(gramdsl):
    sentences = (f"a doctor {'whom a doctor ' * 2}{'hired ' * count}hired another nurse" for count in (2, 1))
    rows = parse_strings(gramdsl, *select_block("context-free:Doctors"), *sentences)
    assert [row["answer"] for row in rows] == ["yes", "no"]


def test_parse_probability_is_the_product_of_rule_weights(gramdsl):
    (row,) = parse_strings(gramdsl, *select_block("context-free:Treebear"), "w1 w2 w3 w4 w5")
    assert row["log_probability"] == pytest.approx(math.log(0.7 * 0.4 * 0.5))


def test_transducer_outputs_plurals(gramdsl):
    rows = parse_strings(gramdsl, *select_block("machines:Plural"), "fox +PL", "cat +PL", "dog", "+PL")
    assert [row["outputs"] for row in rows] == [[["fox", "es"]], [["cat", "s"]], [["dog"]], []]


def test_pump_splits_a_string_at_its_first_loop(gramdsl):
    split = gramdsl("pump", *select_block("regular:Deciding"), "aaab", "--json").json
    assert (split["before"], split["loop"], split["after"]) == (["a"], ["a"], ["a", "b"])


def test_equivalent_compares_regular_grammars_and_automata(gramdsl):
    regular = HIERARCHY_DIRECTORY / "regular.gram"
    for other in "LeftLinear", "Guessing", "Deciding":
        assert gramdsl("equivalent", f"{regular}:AnB", f"{regular}:{other}", "--json").json["answer"] == "yes"
    assert gramdsl("equivalent", f"{regular}:AnB", f"{regular}:An", "--json").json["counterexample"] == ["a"]


@pytest.mark.parametrize(
    ("name", "chomsky_type", "rule", "language"),
    [
        ("regular:AnB", 3, None, "regular"),
        ("regular:LeftLinear", 3, None, "regular"),
        ("regular:Pets", 2, 'B0 -> "the dog" B1 B2', "finite"),
        ("regular:Guessing", 3, None, "regular"),
        ("duck:Duck", 2, "S -> NP VP", "regular"),
        ("english:English", 2, "S -> NP VP", None),
        ("english:Flat", 3, None, "regular"),
        ("context-free:AnBn", 2, 'S -> "a" S "b"', None),
        ("machines:ByStack", 2, None, None),
        ("context-sensitive:AnBnCn", 1, "C B -> C Z", None),
        ("context-sensitive:Marking", 1, None, None),
        ("unrestricted:Doubling", 0, 'L -> ""', None),
    ],
)
def test_classify_reports_type_rule_and_language(gramdsl, name, chomsky_type, rule, language):
    result = gramdsl("classify", *select_block(name), "--json").json
    assert (result["type"], result["rule"], result["language"]) == (chomsky_type, rule, language)


def test_mixed_linear_rules_are_not_regular(gramdsl):
    result = gramdsl("classify", write_spec('grammar G { S -> "a" T | ""; T -> S "b" }'), "--json").json
    assert (result["type"], result["rule"], result["self_embedding"]) == (2, 'T -> S "b"', "S")
    result = gramdsl("classify", write_spec('grammar G { S -> E S "b" | "b"; E -> "" }'), "--json").json
    assert (result["type"], result["language"]) == (2, "regular")


def test_unrestricted_grammar_answers_yes_no_or_unknown(gramdsl):
    rows = parse_strings(gramdsl, *select_block("unrestricted:Doubling"), "aaaa", "aaa", "--steps", 20_000)
    assert [row["answer"] for row in rows] == ["yes", "unknown"]
    assert (rows[0]["trace"][0], rows[0]["trace"][-1]) == ("S", '"a" "a" "a" "a"')
    rows = parse_strings(gramdsl, write_spec('grammar G { S -> A B "a"; A B -> "b" | "" }'), "ba", "a", "ab")
    assert [row["answer"] for row in rows] == ["yes", "yes", "no"]


def test_non_halting_machine_answers_unknown_with_a_truncated_trace(gramdsl):
    machine = write_spec(
        'turing T { accept -> H; Q "a" -> Q "a" right; Q blank -> Q X right; Q "b" -> H X stay }'
    )
    (row,) = parse_strings(gramdsl, machine, "a", "--steps", 5000)
    assert (row["answer"], len(row["trace"])) == ("unknown", 201)


def test_machine_can_be_displayed_in_python_but_cannot_score_or_predict():
    model = Spec('turing T { accept -> H; Q "a" -> H "a" right }').model()
    assert model.family == model.summary()["class"] == "deterministic Turing machine"
    assert "Model T (deterministic Turing machine)" in str(model)
    for method in model.score, model.predict:
        with pytest.raises(InputError, match="gives strings no probabilities"):
            method(["a"])


def test_improper_grammar_warns_and_samples_terminating_derivations(gramdsl):
    improper_spec = write_spec('grammar G { S -> S S [9] | "a" }')
    warning = "mine.gram:1: warning: under these weights, derivations of `G` may never end"
    assert warning in gramdsl("check", improper_spec).err
    assert gramdsl("classify", improper_spec, "--json").json["mass"] == pytest.approx(1 / 9)
    result = gramdsl("sample", improper_spec, "-n", 2000, "--seed", 1)
    assert "Only 0.1111 of" in result.err
    assert result.out.split().count("a") / 2000 == pytest.approx(0.9, abs=0.03)


def test_the_fallback_covers_ungrammatical_strings(gramdsl):
    grammatical, ungrammatical = parse_strings(
        gramdsl, HIERARCHY_DIRECTORY / "duck.gram", "I duck", "I duck quack", "--fallback", 1e-6
    )
    assert (grammatical["answer"], ungrammatical["answer"]) == ("yes", "no")
    assert grammatical["log_probability"] == pytest.approx(math.log(1 / 18), abs=1e-5)
    assert ungrammatical["trees"][0]["tree"] == "(? (S (NP I) (VP (V duck))) quack)"
    assert -30 < ungrammatical["log_probability"] < math.log(1e-6)


def test_regular_grammar_scores_a_sequence_above_the_chart_limit(gramdsl):
    Path("long.txt").write_text("a" * 5000 + "b")
    result = gramdsl("score", *select_block("regular:LeftLinear"), "long.txt", "--json").json
    assert result["total"] == pytest.approx(5000 * math.log(0.5))
    assert parse_strings(gramdsl, *select_block("regular:AnB"), "--data", "long.txt")[0]["answer"] == "yes"
    assert "parses at most 1,000" in gramdsl("score", *select_block("context-free:AnBn"), "long.txt").err


NLTK_TEXT = """# Comments, a continued line, both kinds of quote, and an empty alternative
%start S
NP-SBJ -> 'the' N [0.99999] | "it's" [0.00001]
S -> NP-SBJ VP/NP [1.0]
VP/NP -> 'runs' [0.25] | \\
   '#' '"' [0.5] | [0.25]
N -> 'dog' [1]
"""


def test_nltk_format_round_trips(gramdsl):
    Path("toy.pcfg").write_text(NLTK_TEXT)
    expected = nltk.PCFG.fromstring(NLTK_TEXT)
    actual = nltk.PCFG.fromstring(gramdsl("convert", "toy.pcfg", "--to", "nltk").out)
    assert actual.start() == expected.start()
    assert {str(rule) for rule in actual.productions()} == {str(rule) for rule in expected.productions()}
    (row,) = parse_strings(gramdsl, write_spec('import "toy.pcfg"'), "--model", "toy", "it's")
    assert row["log_probability"] == pytest.approx(math.log(0.25e-5))
