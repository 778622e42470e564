"""Printed grammars, automata and programs round-trip through a file, whatever their symbols and names."""

import itertools
from pathlib import Path

import pytest

import gramdsl
from gramdsl.syntax.quoting import quote

SYMBOLS = [
    *('"', "'", "\\", "\\u{41}", "#", "{", "}", "[1]", "|", ";", ",", "->", "→", "%start", "ε"),
    *(
        "a b",
        " a",
        "a\tb",
        "a\nb",
        "a\rb",
        "\u2028",
        "\u00a0",
        "\u0301",
        "\x00",
        "é",
        "鳥",
        "😀",
        "1",
        "stop",
    ),
]
RESERVED_NAMES = ["start", "stop", "length", "accept", "empty", "emits", "fixed", "Q", "A_emits", "1", "a/b"]
WEIGHTED_FORMS = "grammar", "chomsky", "nltk", "automaton", "hmm"
UNWEIGHTED_FORMS = "dfa", "minimal", "pushdown"


def read_model(text, form, directory):
    path = Path(directory, "written.cfg" if form == "nltk" else "written.gram")
    path.write_bytes(text.encode())
    return gramdsl.Spec.read(path).model()


def assert_round_trips(model, form, strings, directory):
    copy = read_model(model.convert(form), form, directory)

    expected, actual = model.parse(*strings), copy.parse(*strings)
    assert actual["answer"] == expected["answer"]
    assert "yes" in expected["answer"]
    if form not in UNWEIGHTED_FORMS:
        assert actual["log_probability"] == pytest.approx(expected["log_probability"])


@pytest.mark.parametrize("form", [*WEIGHTED_FORMS, *UNWEIGHTED_FORMS])
def test_conversions_preserve_special_symbols(form, tmp_path):
    symbols = [symbol for symbol in SYMBOLS if form != "nltk" or not set(symbol) & set("\n\r")]
    choices = " | ".join(f"{quote(symbol)} S [{weight}]" for weight, symbol in enumerate(symbols, 1))
    model = gramdsl.Spec(f'grammar G {{ S -> {choices} | "" [100] }}').model()

    assert set(model.alphabet) == set(symbols)
    assert_round_trips(model, form, [symbols, ["unknown"], *zip(symbols)], tmp_path)


@pytest.mark.parametrize("symbol", ["a\nb", "a\rb", "'\""])
def test_nltk_conversion_rejects_a_symbol_that_it_cannot_write(symbol):
    with pytest.raises(gramdsl.InputError, match="NLTK has no way"):
        gramdsl.Spec(f"grammar G {{ S -> {quote(symbol)} }}").model().convert("nltk")


@pytest.mark.parametrize("form", [*WEIGHTED_FORMS, *UNWEIGHTED_FORMS])
def test_conversions_preserve_names_that_other_blocks_reserve(form, tmp_path):
    strings = ["".join(string) for length in range(4) for string in itertools.product("ab", repeat=length)]
    for name in RESERVED_NAMES:
        blocks = [f'grammar G {{ {name} -> "a" A [2] | "b"\n A -> "b" {name} | "" [3] }}']
        if name != "stop":
            blocks.append(f'automaton G {{ A -> "a" {name} [2] | stop\n {name} -> "b" A | stop [3] }}')
        if name not in ("start", "stop", "length", "emits"):
            emissions = f'A emits "a" [3] | "b"\n {name} emits "b" [4] | "a"'
            blocks.append(f"hmm G {{ A -> {name} [2] | stop\n {name} -> A | stop [3]\n {emissions} }}")
        for block in blocks:
            assert_round_trips(gramdsl.Spec(block).model(), form, strings, tmp_path)


@pytest.mark.parametrize("name", ["data", "hmm", "model", "use"])
def test_a_model_named_like_a_keyword_round_trips(name, tmp_path):
    (tmp_path / f"{name}.cfg").write_text("S -> 'a' S | 'b'")
    model = gramdsl.Spec.read(tmp_path / f"{name}.cfg").model()
    assert_round_trips(model, "automaton", ["ab", "ba"], tmp_path)


@pytest.mark.parametrize("family", ["ngram", "automaton"])
def test_a_fitted_model_round_trips(family, tmp_path):
    sequences = [[symbol, successor] for symbol, successor in itertools.pairwise(SYMBOLS)]
    model = gramdsl.learn(sequences * 5, family, steps=5, seed=1, progress=False).best

    for form in None, "grammar", "hmm":
        assert_round_trips(model, form, sequences, tmp_path)
