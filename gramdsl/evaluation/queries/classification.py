"""This module locates a language, and its rules, in the Chomsky hierarchy."""

from typing import Any

from gramdsl.extension.capabilities import Classifies
from gramdsl.extension.language import Language
from gramdsl.formalisms.grammars.hierarchy import (
    classify_grammar,
    classify_language,
    describe_regular_class,
    merge_findings,
)


def classify_in_hierarchy(language: Language) -> dict[str, Any]:
    """Return the findings for `language`, as `gramdsl classify --json` prints them."""
    findings = _classify_formalism(language)
    if "language" not in findings and language.is_context_free:
        findings = merge_findings(findings, classify_language(language.grammar, False))
    return merge_findings({"name": language.name, "rule": None, "language": None, "notes": []}, findings)


def _classify_formalism(language: Language) -> dict[str, Any]:
    """Return the findings that follow from the kind of grammar or machine that defines `language`."""
    for item in language.source, language.provider:
        if isinstance(item, Classifies):
            return item.classify_formalism()
    if not language.is_automaton:
        return classify_grammar(language.grammar)
    if language.automaton.is_deterministic:
        return describe_regular_class("deterministic finite automaton")
    return describe_regular_class("non-deterministic finite automaton")
