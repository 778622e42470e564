"""This module defines the blocks `grammar`, `nltk` and `regex`, whose context-free grammars are PCFGs."""

from typing import Any, override

from gramdsl.api import BlockType, Span, Written
from gramdsl.extension.language import Language
from gramdsl.formalisms.grammars.hierarchy import describe_regular_class
from gramdsl_std.families.pcfg.family import DeclaredPcfg
from gramdsl_std.grammars.block import parse_grammar
from gramdsl_std.grammars.context_free import ParsedGrammar
from gramdsl_std.grammars.nltk import format_nltk_rules, parse_nltk_grammar
from gramdsl_std.grammars.regex import parse_regex


class DeclaredRegex(DeclaredPcfg):
    """This grammar was compiled from a regular expression, so it is regular whatever its rules are."""

    @override
    def classify_formalism(self) -> dict[str, Any]:
        return describe_regular_class("regular expression")


def _create_block(block_class: type[DeclaredPcfg], name: str, parsed: ParsedGrammar) -> DeclaredPcfg:
    return block_class(name, parsed.grammar, parsed.is_fixed, parsed.is_unweighted, parsed.spans)


def _parse_grammar_block(name: str, body: Span) -> Written:
    parsed = parse_grammar(name, body)
    return _create_block(DeclaredPcfg, name, parsed) if isinstance(parsed, ParsedGrammar) else parsed


def _parse_nltk_block(name: str, body: Span) -> Written:
    return _create_block(DeclaredPcfg, name, parse_nltk_grammar(name, body))


def _parse_regex_block(name: str, body: Span) -> Written:
    return _create_block(DeclaredRegex, name, parse_regex(body))


def _format_nltk_block(language: Language) -> str:
    return format_nltk_rules(language.grammar, is_weighted=language.is_weighted)


GRAMMAR_BLOCK = BlockType("grammar", _parse_grammar_block)
NLTK_BLOCK = BlockType("nltk", _parse_nltk_block, suffixes=(".cfg", ".pcfg"), write=_format_nltk_block)
REGEX_BLOCK = BlockType("regex", _parse_regex_block)
