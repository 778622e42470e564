"""This module answers the queries that enumerate a language's strings."""

import itertools
import math
from dataclasses import dataclass

from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.extension.language import DEFAULT_STRING_COUNT, MAX_STRINGS, Language
from gramdsl.formalisms.automata.acceptor import Acceptor, find_distinguishing_string
from gramdsl.formalisms.grammars import string_enumeration
from gramdsl.formalisms.grammars.parsing import find_best_parses
from gramdsl.formalisms.grammars.properties import RecursionAnalysis
from gramdsl.formalisms.grammars.word_classes import find_class_representatives
from gramdsl.formalisms.search import OutOfStepsError, String
from gramdsl.logs import LOG
from gramdsl.wording import Phrase, format_option


@dataclass(frozen=True)
class Ambiguity:
    """An ambiguity is the result of a search for a string with two parses."""

    string: String | None  # a shortest string with two parses, if one was found
    trees: list[str]
    is_exact: bool  # false if none was found, but longer strings were not tried


@dataclass(frozen=True)
class Equivalence:
    """An equivalence is the result of comparing two languages."""

    answer: str  # yes, no or unknown
    counterexample: String | None  # a shortest string that only one language has
    is_in_first: bool
    is_exact: bool  # false if only strings up to some length were compared


def list_strings(
    language: Language, count: int | None, max_length: int | None, by_probability: bool, max_steps: int
) -> list[String]:
    """List the first `count` strings, or with no `count` all those of at most `max_length` symbols."""
    limit = count or (DEFAULT_STRING_COUNT if max_length is None else MAX_STRINGS + 1)
    if not by_probability:
        candidates = itertools.chain.from_iterable(language.list_by_length(max_length, max_steps, limit))
    elif language.recognizer:
        raise InputError(f"`{language.name}` gives strings no probabilities", hint="list them by length")
    else:
        candidates = itertools.chain(
            string_enumeration.enumerate_by_probability(language.grammar, max_length)
        )
    strings: list[String] = []
    try:
        strings += itertools.islice(candidates, limit)
    except OutOfStepsError as error:
        if max_length is not None or not strings:
            raise
        LOG.warning(f"These are the first {len(strings):,}: {error.message}.")
    if len(strings) > MAX_STRINGS:
        hint = t"give {Phrase('-n', '`n`')}, or a shorter {format_option('length')}"
        raise InputError(f"there are more than {MAX_STRINGS:,} such strings", hint=hint)
    return strings


def find_ambiguity(language: Language, max_length: int) -> Ambiguity:
    """Search the strings of at most `max_length` symbols for a shortest one with two parses."""
    grammar = language.grammar
    for strings in language.list_exhaustively(max_length, 1, find_class_representatives([grammar])):
        if not strings:
            continue
        is_ambiguous = grammar.compute_log_parse_counts(
            Dataset.of(strings).extend_alphabet(grammar.alphabet)
        ) > math.log(1.5)
        if is_ambiguous.any():
            string = strings[is_ambiguous.argmax()]
            (parses,) = find_best_parses(grammar, Dataset.of([string]).extend_alphabet(grammar.alphabet), 2)
            return Ambiguity(string, [parse.text for parse in parses], is_exact=True)
    return Ambiguity(None, [], is_exact=RecursionAnalysis(grammar).max_string_length <= max_length)


def compare_languages(first: Language, second: Language, max_length: int, max_steps: int) -> Equivalence:
    """Compare two languages: exactly if both have automata, and otherwise up to `max_length`."""
    try:
        automata = first.automaton, second.automaton
    except InputError:
        return _compare_strings(first, second, max_length, max_steps)
    string = find_distinguishing_string(*automata)
    if string is None:
        return Equivalence("yes", None, is_in_first=False, is_exact=True)
    return Equivalence(
        "no", string, bool(Acceptor(automata[0]).decide_membership(string).accepts), is_exact=True
    )


def _compare_strings(first: Language, second: Language, max_length: int, max_steps: int) -> Equivalence:
    """Compare the strings of `first` and `second`, length by length up to `max_length`."""
    symbols = None
    if first.is_context_free and second.is_context_free:
        symbols = find_class_representatives([first.grammar, second.grammar])
    groups = [language.list_exhaustively(max_length, max_steps, symbols) for language in (first, second)]
    for first_strings, second_strings in zip(*groups, strict=True):
        if mismatches := set(first_strings) ^ set(second_strings):
            string = min(mismatches)
            return Equivalence("no", string, string in first_strings, is_exact=False)
    return Equivalence("unknown", None, is_in_first=False, is_exact=False)
