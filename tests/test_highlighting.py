"""These tests check the Pygments lexer and the VS Code extension."""

import json
from importlib.resources import files

from pygments import token
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename

from gramdsl.syntax.parser import KEYWORDS
from support import EXAMPLES, ROOT

SPEC = r"""use strings  # "note"
hypotheses H(x: Str) -> Str { Str -> pair("#\"", 'b') [1/2] | each(-1..2.5 by 1e-3) }
grammar G { on -> data }
model m = hmm(states: auto) on d"""
EXPECTED = r"""Keyword use, Name strings, Single # "note", Keyword hypotheses, Class H, Attribute x, Name Str
Operator ->, Name Str, Name Str, Operator ->, Function pair, Double "#\"", Char 'b', Number 1/2, Operator |
Builtin each, Number -1, Operator .., Number 2.5, Keyword by, Number 1e-3, Keyword grammar, Class G, Name on
Operator ->, Name data, Keyword model, Class m, Operator =, Function hmm, Attribute states, Constant auto
Keyword on, Name d"""


def describe_tokens(text):
    """Return "TYPE TEXT" for each token of `text`, except whitespace and punctuation."""
    tokens = get_lexer_by_name("gram").get_tokens(text)
    ignored_types = token.Whitespace, token.Punctuation
    return [f"{token_type[-1]} {value}" for token_type, value in tokens if token_type not in ignored_types]


def test_lexer_assigns_each_token_type():
    assert describe_tokens(SPEC) == EXPECTED.replace("\n", ", ").split(", ")
    assert all(describe_tokens(f"{keyword} name = 1")[0] == f"Keyword {keyword}" for keyword in KEYWORDS)


def test_lexer_recognises_every_character_of_the_shipped_specs():
    for path in (*EXAMPLES.rglob("*.gram"), *ROOT.glob("gram*/**/*.gram")):
        tokens = list(get_lexer_for_filename(path.name).get_tokens(path.read_text()))
        assert [text for token_type, text in tokens if token_type in (token.Text, token.Error)] == [], path


def test_extension_manifest_matches_the_textmate_grammar():
    directory = files("gramdsl.highlighting")
    (declaration,) = json.loads((directory / "package.json").read_text())["contributes"]["grammars"]
    assert json.loads((directory / declaration["path"]).read_text())["scopeName"] == declaration["scopeName"]
