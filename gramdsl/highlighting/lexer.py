# mypy: disable-error-code="misc"
"""This module builds the Pygments lexer from the TextMate grammar, so that the two cannot disagree."""

import json
import re
from importlib.resources import files
from typing import Any

from pygments import token
from pygments.lexer import RegexLexer, bygroups

TOKENS_BY_SCOPE = {
    "comment.line.number-sign.gram": token.Comment.Single,
    "constant.language.gram": token.Keyword.Constant,
    "constant.numeric.gram": token.Number,
    "entity.name.function.gram": token.Name.Function,
    "entity.name.type.gram": token.Name.Class,
    "keyword.operator.gram": token.Operator,
    "keyword.other.gram": token.Keyword,
    "punctuation.gram": token.Punctuation,
    "string.quoted.double.gram": token.String.Double,
    "string.quoted.single.gram": token.String.Char,
    "support.function.gram": token.Name.Builtin,
    "variable.other.gram": token.Name,
    "variable.parameter.gram": token.Name.Attribute,
}
PATTERNS = json.loads(files(__package__).joinpath("gram.tmLanguage.json").read_bytes())["patterns"]


def _convert_pattern(pattern: dict[str, Any]) -> tuple[str, Any]:
    """Convert a TextMate `pattern` to a Pygments rule. A group without a scope is whitespace."""
    if "name" in pattern:
        return pattern["match"], TOKENS_BY_SCOPE[pattern["name"]]
    tokens = {int(group): TOKENS_BY_SCOPE[capture["name"]] for group, capture in pattern["captures"].items()}
    groups = range(1, re.compile(pattern["match"]).groups + 1)
    return pattern["match"], bygroups(*(tokens.get(group, token.Whitespace) for group in groups))


class GramLexer(RegexLexer):
    """This lexer tokenises gramdsl specs and printed programs."""

    name = "gramdsl"
    aliases = "gram", "gramdsl"
    filenames = ("*.gram",)
    # A plugin's block may hold any character.
    tokens = {"root": [*map(_convert_pattern, PATTERNS), (r"\s+", token.Whitespace), (r".", token.Text)]}  # noqa: RUF012
