"""The language commands on large lexicons, trap states, special symbols and malformed rules."""

import itertools
import math

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramdsl.api import Dataset
from gramdsl.formalisms.grammars import string_enumeration
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import RecursionAnalysis
from gramdsl.formalisms.grammars.word_classes import find_class_representatives
from random_grammars import generate_grammars
from support import EXAMPLES, write_spec


def format_lexicon(stem, count):
    return " | ".join(f'"{stem}{index}" [{1 / (index + 1)}]' for index in range(count))


def write_english_grammar(name="mine.gram", extra_nouns=""):
    rules = 'S -> NP VP; NP -> N [9] | NP "of" NP; VP -> V [3] | V NP'
    nouns = format_lexicon("n", 2000) + extra_nouns
    verbs = format_lexicon("v", 1000)
    return write_spec(f"grammar G {{ {rules}\n N -> {nouns}\n V -> {verbs} }}", name)


def test_a_large_lexicon_is_searched_by_its_classes(gramdsl):
    assert gramdsl("ambiguous", write_english_grammar(), "--json").json["string"] == [
        "n0",
        "of",
        "n0",
        "of",
        "n0",
        "v0",
    ]
    assert (
        gramdsl("equivalent", write_english_grammar(), write_english_grammar(), "--json").json[
            "counterexample"
        ]
        is None
    )
    other = write_english_grammar("other.gram", ' | "v7"')
    assert gramdsl("equivalent", write_english_grammar(), other, "--json").json["counterexample"] == [
        "v7",
        "v0",
    ]
    most_probable = gramdsl(
        "strings", write_english_grammar(), "--by", "probability", "-n", 3, "--json"
    ).json["sequences"]
    assert most_probable == [["n0", "v0"], ["n0", "v1"], ["n1", "v0"]]


@st.composite
def generate_grammars_with_classes(draw):
    """Generate a grammar in which some uses of `b` are replaced by a nonterminal for `b`, `c` or `d`."""
    table = {"W": {(symbol,): draw(st.integers(1, 3)) for symbol in (1, 2, 3)}}
    rules = {
        head: {
            tuple("W" if part == 1 and draw(st.booleans()) else part for part in body): weight
            for body, weight in row.items()
        }
        for head, row in draw(generate_grammars()).build_table().items()
    }
    return Pcfg.of(tuple("abcd"), rules | table).normalize_weights()


SHORT_STRINGS = [string for size in range(4) for string in itertools.product("abcd", repeat=size)]


@given(generate_grammars_with_classes())
def test_classes_change_no_order_and_no_count_of_parses(grammar):
    scores = dict(
        zip(SHORT_STRINGS, string_enumeration.score_strings(grammar, SHORT_STRINGS).tolist(), strict=True)
    )
    actual = list(string_enumeration.enumerate_by_probability(grammar, 3))
    assert sorted(actual) == sorted(string for string in SHORT_STRINGS if scores[string] > -math.inf)
    assert all(scores[first] > scores[second] - 1e-6 for first, second in itertools.pairwise(actual))
    counts = dict(
        zip(
            SHORT_STRINGS,
            grammar.compute_log_parse_counts(Dataset.of(SHORT_STRINGS)).round(6).tolist(),
            strict=True,
        )
    )
    representative_symbols = find_class_representatives([grammar])
    assert "d" not in representative_symbols
    assert {counts[string] for string in actual} == {
        counts[string] for string in actual if representative_symbols.issuperset(string)
    }


@given(generate_grammars())
def test_the_maximum_length_of_a_finite_language_matches_enumeration(grammar):
    max_length = RecursionAnalysis(grammar).max_string_length
    if max_length < 8:
        runs = [("a",) * size for size in range(12)]
        unary_rules = {
            head: {tuple(0 if part == 1 else part for part in body): 1 for body in row}
            for head, row in grammar.build_table().items()
        }
        scores = string_enumeration.score_strings(Pcfg.of(("a",), unary_rules).normalize_weights(), runs)
        assert max_length == max((size for size in range(12) if scores[size] > -math.inf), default=0)


def test_a_finite_language_is_proved_unambiguous(gramdsl):
    finite = write_spec('grammar G { S -> A A; A -> "a" | "b" "c" }')
    assert gramdsl("ambiguous", finite).out == "No string has two parses.\n"
    assert "A longer one may" in gramdsl("ambiguous", finite, "--length", 3).out


@pytest.mark.parametrize(
    "text",
    [
        'dfa M { A -> "a" B | "b" Trap; B -> stop; Trap -> "a" Trap | "b" Trap }',
        'nfa M { A -> "a" B | Trap; B -> stop; Trap -> "b" Trap }',
        'transducer M { A "a" -> "x" stop; A "b" -> Trap; Trap "b" -> Trap }',
    ],
)
def test_no_sample_ends_in_a_trap_state(gramdsl, text):
    assert gramdsl("sample", write_spec(text), "-n", 20, "--seed", 1).out == "a\n" * 20


def test_commands_handle_the_empty_language(gramdsl):
    empty_language = write_spec('dfa M { A -> "a" A }')
    assert "has no strings" in gramdsl("sample", empty_language).err
    assert "has no strings" in gramdsl("strings", empty_language).err
    assert gramdsl("strings", empty_language, "--by", "probability", "--json").json["log_probabilities"] == []
    assert "no HMM is `M`" in gramdsl("convert", empty_language, "--to", "hmm").err


def test_a_transducer_with_exponentially_many_runs_is_decided(gramdsl):
    machine = write_spec('transducer T { Q "a" -> "x" Q | "y" Q; Q -> "z" Q; Q "b" -> stop }')
    yes, no = gramdsl("parse", machine, "a" * 60 + "b", "a" * 60, "--steps", 3000, "--json").json["strings"]
    assert (yes["answer"], no["answer"], len(yes["outputs"])) == ("yes", "no", 100)
    assert all(len(output) - output.count("z") == 60 for output in yes["outputs"])


def test_a_grammar_that_erases_only_nonterminals_is_decided(gramdsl):
    rules = 'S -> "a" S B C | ""; C B -> B C; "a" B -> "a" "b"; "b" B -> "b" "b"; "b" C -> "b" "c"'
    erasing = write_spec(f'grammar G {{ {rules}; "c" C -> "c" "c" }}')
    assert gramdsl("classify", erasing, "--json").json["type"] == 0
    assert gramdsl("strings", erasing, "--length", 9).out.split() == ["ε", "abc", "aabbcc", "aaabbbccc"]
    rows = gramdsl("parse", erasing, "aabbcc", "aabbc", "--json").json["strings"]
    assert [row["answer"] for row in rows] == ["yes", "no"]


def test_a_grammar_that_erases_terminals_is_listed(gramdsl):
    erasing = write_spec('grammar G { S -> "a" "a" X | "b" "b" "b"; "a" X -> "" }')
    assert gramdsl("strings", erasing).out.split() == ["a", "bbb"]


@pytest.mark.parametrize(
    ("file", "name", "string"),
    [
        ("machines", "Plural", "fox +PL"),
        ("machines", "ByState", "aabb"),
        ("context-sensitive", "AnBnCn", "abc"),
        ("context-sensitive", "Marking", "abc"),
        ("unrestricted", "Halving", "aa"),
    ],
)
def test_a_machine_converts_to_its_own_kind(gramdsl, file, name, string):
    original = EXAMPLES / "hierarchy" / f"{file}.gram", "--model", name
    copy = write_spec(gramdsl("convert", *original).out)
    assert gramdsl("parse", copy, string, "--json").json == gramdsl("parse", *original, string, "--json").json


def test_a_pushdown_automaton_is_not_described_by_its_grammar(gramdsl):
    machine = EXAMPLES / "hierarchy" / "machines.gram", "--model", "ByStack"
    assert "self-embedding" not in gramdsl("classify", *machine).out
    assert "needs its stack" in gramdsl("pump", *machine, "ab").err
    assert "has no trees" in gramdsl("parse", *machine, "ab", "--picture", "tree.svg").err


def test_trees_use_the_declared_names_and_symbols(gramdsl):
    def parse_tree(text, string):
        return gramdsl("parse", write_spec(text), string, "--json").json["strings"][0]["trees"][0]["tree"]

    assert parse_tree('grammar G { S -> "ε" E; E -> "" }', "ε") == '(S "ε" (E ε))'
    assert parse_tree('regex R { S -> N "v" N?; N -> "n" | ("d" "n") }', "dnv") == "(S (N d n) v (R1 ε))"
    assert parse_tree('grammar G { S -> "a b" "," "a" }', "a b , a") == '(S "a b" , a)'
    assert parse_tree('grammar G { S -> "a" " " "b" }', "a ,b") == '(S a " " b)'


def test_equivalent_says_how_to_choose_a_block(gramdsl):
    two = write_spec('grammar A { S -> "a" }\ngrammar B { S -> "b" }')
    assert "give mine.gram:NAME with one of: A, B" in gramdsl("equivalent", two, two).err


def test_nltk_text_may_have_a_spaced_directive_duplicates_and_a_missing_rule(gramdsl):
    text = "% start S\nA -> 'a' [0.5] | 'a' [0.5] | 'a' [0.0]\nS -> A [0.25] | B [0.75]"
    assert str(nltk.PCFG.fromstring(text).start()) == "S"
    result = gramdsl("parse", write_spec(text, "toy.pcfg"), "a", "--json")
    assert result.json["strings"][0]["log_probability"] == pytest.approx(math.log(0.25))
    assert "toy.pcfg:3: warning: names with no rule, which derive nothing: B" in result.err


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("a.pcfg", "S -> 'a' [0.5] | 'b'", "1:18: error: this alternative has no probability"),
        ("a.pcfg", "S -> 'a' [0.5] | 'b' [0.2]", "the probabilities of `S` sum to 0.7"),
        ("a.cfg", "%start Z\nS -> 'a'", "the start, `Z`, has no rule"),
        ("a.cfg", "S -> A B\nA B -> 'a'", "NLTK's rules have one nonterminal"),
        ("a.gram", "grammar G { S -> 'a' }", "double quotes"),
        ("a.gram", "grammar G { S -> N' }", "a name has no primes"),
        ("a.gram", 'grammar G { S -> "a"* }', "only a `regex` block"),
        (
            "a.gram",
            'pushdown P { start -> Q Z; accept -> Q; Q "a" -> Q "a" }',
            "every transition pops a symbol",
        ),
    ],
)
def test_a_malformed_rule_has_a_specific_error(gramdsl, file, text, message):
    result = gramdsl("classify", write_spec(text, file))
    assert result.status == 2 and message in result.err


def test_a_grammar_with_many_long_rules_has_mass_one(gramdsl):
    """Their tails outnumber the symbols that a chart can link."""
    bodies = (" ".join(body) for body in itertools.product("SAB", repeat=8))
    text = f'grammar G {{ S -> "a" [{9 * 3**8}] | {" | ".join(bodies)}; A -> "a"; B -> "b" }}'
    assert gramdsl("classify", write_spec(text), "--json").json["mass"] == 1


def test_nested_critical_grammars_have_mass_one(gramdsl):
    text = 'grammar G { S -> S S | A; A -> A A | B; B -> B B | "a" }'
    assert gramdsl("classify", write_spec(text), "--json").json["mass"] == 1


def test_an_automaton_with_a_large_vocabulary_is_listed(gramdsl):
    arcs = " | ".join(f'"w{index}" Q' for index in range(4100))
    machine = write_spec(f"dfa M {{ Q -> stop | {arcs} }}")
    assert gramdsl("strings", machine, "-n", 3).out.split() == ["ε", "w0", "w1"]
    most_probable = gramdsl("strings", machine, "-n", 2, "--by", "probability", "--json").json
    assert most_probable["log_probabilities"] == pytest.approx([-math.log(4101), -2 * math.log(4101)])


def test_a_string_too_long_to_list_is_rejected(gramdsl):
    doubling = "; ".join(f"N{index} -> N{index + 1} N{index + 1}" for index in range(15))
    assert (
        "more than 10,000 symbols"
        in gramdsl("strings", write_spec(f'grammar G {{ {doubling}; N15 -> "a" }}')).err
    )


def test_a_large_grammar_scores_many_short_sequences():
    table = {"S": {(0, "S"): 0.5, (0,): 0.5}} | {f"N{index}": {(0,): 1.0} for index in range(4200)}
    others = list(itertools.product("abcdefghij", repeat=4))
    scores = string_enumeration.score_strings(Pcfg.of(("a",), table), others)
    assert scores[0] == pytest.approx(math.log(1 / 16))
    assert scores[1:].max() == -math.inf
