"""This module wraps a Lark grammar, and converts its syntax errors to input errors with hints."""

import contextlib
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import lark

from gramdsl.cache_directory import get_cache_directory
from gramdsl.errors import InputError, Span

MAX_SOURCE_CHARACTERS = 1_000_000
MAX_DISPLAYED_TOKEN_LENGTH = 40
_END_TERMINAL = "$END"


@dataclass(frozen=True)
class Notation:
    """A notation is a language that is defined by a Lark grammar file."""

    grammar: Path
    terminal_descriptions: Mapping[str, str]  # for the terminals that are patterns
    suggest_fix: Callable[[Span, set[str]], str | None]  # takes the bad token and the acceptable terminals
    start_rules: tuple[str, ...] = ("start",)

    @functools.cached_property
    def _parser(self) -> lark.Lark:
        """The parser. Lark caches its tables, which take a fifth of a short command's time to build."""
        cache_directory = get_cache_directory()
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            cache_directory.mkdir(parents=True, exist_ok=True)
        return lark.Lark.open(
            str(self.grammar),
            parser="lalr",
            start=list(self.start_rules),
            propagate_positions=True,
            cache=str(cache_directory / f"{self.grammar.name}.cache"),
        )

    def parse(self, span: Span, start: str = "start") -> Any:
        """Parse `span` from the rule `start`. Return a Lark tree whose positions index `span.source`."""
        if len(span.source.text) > MAX_SOURCE_CHARACTERS:
            raise InputError(f"{span.source.name} is longer than {MAX_SOURCE_CHARACTERS:,} characters")
        try:
            return self._parser.parse(lark.TextSlice(span.source.text, span.start, span.end), start)
        except (lark.UnexpectedToken, lark.UnexpectedCharacters) as error:
            raise self._convert_error(error, span) from None

    def _convert_error(
        self, error: lark.UnexpectedToken | lark.UnexpectedCharacters, parsed_span: Span
    ) -> InputError:
        """Return an `InputError` that names the expected terminals and the actual token."""
        source, start = parsed_span.source, error.pos_in_stream or 0
        descriptions = {terminal.name: f"`{terminal.pattern.value}`" for terminal in self._parser.terminals}
        descriptions |= {_END_TERMINAL: "the end of the text", **self.terminal_descriptions}

        if isinstance(error, lark.UnexpectedToken) and error.token.type == _END_TERMINAL:
            start = max(len(source.text[: parsed_span.end].rstrip()) - 1, 0)
            span, actual = Span(source, start, start + 1), descriptions[_END_TERMINAL]
        else:
            token = re.match(r"\w+|->|\S", source.text[start : start + MAX_DISPLAYED_TOKEN_LENGTH])
            span = Span(source, start, start + len(token[0]) if token else start)
            actual = f"`{span.text}`" if token else "the end of the line"

        accepted = error.interactive_parser.accepts() or {_END_TERMINAL}  # type: ignore[no-untyped-call]
        *alternatives, last = sorted({descriptions[terminal] for terminal in accepted})
        expected = f"{', '.join(alternatives)} or {last}" if alternatives else last
        has_decimal_comma = re.search("[0-9],[0-9]", source.text[max(start - 2, 0) : start + 2])
        hint = "write decimals with a point" if has_decimal_comma else self.suggest_fix(span, accepted)
        return InputError(f"expected {expected}, but found {actual}", span, hint)


def parse_number(span: Span) -> Fraction:
    """Parse the decimal or fraction at `span` exactly. It must also be within the range of a float."""
    try:
        value = Fraction(span.text)
        float(value)
    except ZeroDivisionError, ValueError, OverflowError:
        raise InputError("this is not a usable number", span) from None
    return value
