"""The language of a model or a block, in whichever form its capabilities allow."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gramdsl.errors import InputError
from gramdsl.extension.capabilities import ConvertsToAutomaton, ConvertsToGrammar, Recognizes
from gramdsl.extension.models import Model, Written
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.grammars import string_enumeration
from gramdsl.formalisms.grammars.automaton_conversion import (
    convert_automaton_to_grammar,
    convert_grammar_to_automaton,
)
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import RecursionAnalysis
from gramdsl.formalisms.grammars.word_classes import restrict_terminals
from gramdsl.formalisms.search import String
from gramdsl.syntax.quoting import escape_unprintable
from gramdsl.wording import format_option

DEFAULT_LENGTH = 10
DEFAULT_STRING_COUNT = 20
MAX_LENGTH = 1000
MAX_STEPS = 10**8
MAX_STRINGS = 1_000_000
MAX_TREES = 10_000
STATE_NAME = re.compile(r"[\w/](?:[\w/^<>]|-(?!>))*")  # NAME in rules.lark


@dataclass(frozen=True)
class Language:
    """The strings of `source`, which is a fitted model or a block. `name` identifies it in messages."""

    name: str
    source: object

    @cached_property
    def provider(self) -> object:
        """The object that has the capabilities: a block's model, unless the block is a recognizer."""
        if isinstance(self.source, Written) and not isinstance(self.source, Recognizes):
            return self.source.model()
        return self.source

    @property
    def recognizer(self) -> Recognizes | None:
        """The provider, if it accepts strings without giving them probabilities."""
        return self.provider if isinstance(self.provider, Recognizes) else None

    @property
    def is_automaton(self) -> bool:
        """Whether the provider converts directly to an automaton."""
        return isinstance(self.provider, ConvertsToAutomaton)

    @property
    def is_context_free(self) -> bool:
        """Whether the provider converts to an automaton or a grammar, so that `grammar` is available."""
        return self.is_automaton or self._provider_grammar is not None

    @property
    def is_supported(self) -> bool:
        """Whether the provider is a recognizer or is context-free, as the language queries require."""
        return self.recognizer is not None or self.is_context_free

    @property
    def is_weighted(self) -> bool:
        """Whether the strings have probabilities."""
        return self.recognizer is None and (self.is_automaton or self.grammar.is_weighted)

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The provider's symbols."""
        assert isinstance(self.provider, Model | Recognizes)
        return tuple(self.provider.alphabet)

    @cached_property
    def automaton(self) -> Automaton:
        """The equivalent automaton. Raises `InputError` if there is none."""
        if isinstance(self.provider, ConvertsToAutomaton):
            return _ensure_writable_names(self.provider.convert_to_automaton())
        if self.recognizer and RecursionAnalysis(self.grammar).self_embedding_nonterminal:
            hint = "its language may still be regular, but its moves do not show that"
            raise InputError(f"`{self.name}` needs its stack, so it makes no finite automaton", hint=hint)
        return convert_grammar_to_automaton(self.grammar)

    @cached_property
    def grammar(self) -> Pcfg:
        """The equivalent grammar. Raises `InputError` if there is none."""
        if self._provider_grammar is not None:
            return self._provider_grammar
        if self.is_automaton:
            return convert_automaton_to_grammar(self.automaton)
        hint = "`parse`, `strings`, `sample`, `classify` and `equivalent` take any grammar or machine"
        raise InputError(f"`{self.name}` is not context-free or finite-state, as this needs", hint=hint)

    def list_by_length(
        self, max_length: int | None, max_steps: int, max_strings: int = MAX_STRINGS
    ) -> Iterator[list[String]]:
        """Yield a list of the first `max_strings` strings for each length from 0 to `max_length`.

        `max_steps` limits the search of a recognizer that is not context-free.
        """
        if self.recognizer and not self.is_context_free:
            groups = self.recognizer.enumerate_by_length(max_steps)
        else:
            groups = string_enumeration.enumerate_by_length(self.grammar, max_strings)
        return itertools.islice(groups, None if max_length is None else max_length + 1)

    def list_exhaustively(
        self, max_length: int, max_steps: int, symbols: set[str] | None
    ) -> Iterator[list[String]]:
        """Yield a list of all strings for each length from 0 to `max_length`, over only `symbols` if set.

        Raise `InputError` if a length has `MAX_STRINGS` or more strings.
        """
        if symbols is None:
            groups = self.list_by_length(max_length, max_steps)
        else:
            groups = string_enumeration.enumerate_by_length(
                restrict_terminals(self.grammar, symbols).normalize_weights(), MAX_STRINGS
            )
        for length in range(max_length + 1):
            strings = next(groups, [])
            if len(strings) >= MAX_STRINGS:
                raise InputError(
                    f"`{self.name}` has {MAX_STRINGS:,} or more strings of length {length}",
                    hint=t"the answer holds up to {format_option('length', str(length - 1))}",
                )
            yield strings

    def split_text(self, text: str) -> String:
        """Split `text` into characters if the alphabet's symbols are characters, and otherwise into words."""
        if text == "ε" and text not in self.alphabet:
            return ()
        return tuple(self._symbol_pattern.findall(text))

    def format_string(self, string: Sequence[str]) -> str:
        """Format `string` for display, with spaces between its symbols if any symbol is a word."""
        has_words = self._has_words or any(len(symbol) > 1 for symbol in string)
        return escape_unprintable((" " if has_words else "").join(string)) or "ε"

    @cached_property
    def _provider_grammar(self) -> Pcfg | None:
        return self.provider.convert_to_grammar() if isinstance(self.provider, ConvertsToGrammar) else None

    @cached_property
    def _has_words(self) -> bool:
        return any(len(symbol) > 1 for symbol in self.alphabet)

    @cached_property
    def _symbol_pattern(self) -> re.Pattern[str]:
        """A pattern that matches one symbol. A symbol of the alphabet may contain spaces and commas."""
        with_separators = sorted(filter(re.compile(r"[\s,]").search, self.alphabet), key=len, reverse=True)
        boundary, other_symbol = (r"(?![^\s,])", r"[^\s,]+") if self._has_words else ("", r"[^\s,]")
        return re.compile(
            "|".join([*(re.escape(symbol) + boundary for symbol in with_separators), other_symbol])
        )


def _ensure_writable_names(automaton: Automaton) -> Automaton:
    """Return `automaton`, with numbered states unless all its state names are valid in a block."""
    names = automaton.names
    is_reserved = "stop" in names or "start" in names[1:]
    if not is_reserved and len(set(names)) == len(names) and all(map(STATE_NAME.fullmatch, names)):
        return automaton
    return replace(automaton, names=tuple(f"Q{index}" for index in range(len(names))))
