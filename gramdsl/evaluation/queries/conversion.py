"""This module formats a language as the text of a block."""

from collections.abc import Callable
from dataclasses import replace

from gramdsl.errors import InputError, suggest_name
from gramdsl.extension.contracts import BlockType
from gramdsl.extension.language import Language
from gramdsl.extension.models import Model
from gramdsl.extension.registry import Registry
from gramdsl.formalisms.automata.acceptor import determinize_automaton
from gramdsl.formalisms.grammars.transforms import convert_to_chomsky_normal_form
from gramdsl.formalisms.notation.writing import EXACT_DIGITS, format_block, format_rule

type Formatter = Callable[[Language], str]


def convert_language(language: Language, target: str | None, registry: Registry) -> str:
    """Format `language` in the form `target`, or with no `target` in its own form."""
    formatters = _collect_formatters(registry)
    if target is None:
        if language.recognizer:
            return language.recognizer.text
        target = "automaton" if language.is_automaton else "grammar"
        if isinstance(language.provider, Model) and language.provider.family.name in formatters:
            target = language.provider.family.name
    if target not in formatters:
        raise InputError(f"there is no form `{target}` to convert to", hint=suggest_name(target, formatters))
    return formatters[target](language)


def _collect_formatters(registry: Registry) -> dict[str, Formatter]:
    """Return the formatter of each target form: the built-in ones, and those of the blocks in `registry`."""
    formatters: dict[str, Formatter] = {
        "grammar": _format_grammar,
        "chomsky": _format_normal_form,
        "automaton": lambda language: language.automaton.format_block(language.name, EXACT_DIGITS),
        "dfa": lambda language: _format_dfa(language, is_minimal=False),
        "minimal": lambda language: _format_dfa(language, is_minimal=True),
    }
    return formatters | {block.name: block.write for block in registry.get_items(BlockType) if block.write}


def _format_grammar(language: Language) -> str:
    return replace(language.grammar, is_weighted=language.is_weighted).format_block(
        language.name, EXACT_DIGITS
    )


def _format_normal_form(language: Language) -> str:
    return replace(convert_to_chomsky_normal_form(language.grammar), is_weighted=True).format_block(
        language.name, EXACT_DIGITS
    )


def _format_dfa(language: Language, is_minimal: bool) -> str:
    """Format `language` as a deterministic automaton, which is minimised if `is_minimal` is true."""
    automaton = determinize_automaton(language.automaton, is_minimal)
    rows = zip(automaton.names, automaton.list_alternatives("stop"), strict=True)
    keyword = "dfa" if automaton.stops.any() else "nfa"  # the empty language is written as a silent loop
    return format_block(keyword, language.name, (format_rule(state, row, None) for state, row in rows))
