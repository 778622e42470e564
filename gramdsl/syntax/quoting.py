"""This module quotes and unquotes text, so that any symbol can be printed in a spec and parsed back."""

import re
import unicodedata

from gramdsl.errors import InputError, Span

_ESCAPE_PATTERN = re.compile(r"\\(u\{(?P<code_point>(?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}|.)")
_SURROGATE_CATEGORY = "Cs"


def quote(text: str, mark: str = '"') -> str:
    """Enclose `text` in the quotation `mark`, escaping that mark, backslashes and unprintable characters."""
    escaped = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + escape_unprintable(escaped) + mark


def escape_unprintable(text: str) -> str:
    r"""Replace each unprintable character of `text` with an escape of the form `\u{1f}`."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else f"\\u{{{ord(character):x}}}" for character in text
    )


def unquote(span: Span) -> str:
    """Return the value of the quoted literal at `span`. This is the inverse of `quote`."""

    def decode_escape(match: re.Match[str]) -> str:
        """Return the character that one escape sequence denotes, or raise `InputError`."""
        if match[1] in "\\\"'":
            return match[1]
        if match["code_point"]:
            character = chr(int(match["code_point"], 16))
            if unicodedata.category(character) != _SURROGATE_CATEGORY:
                return character
        hint = "write `\\\\` for a backslash, or `/` in a path"
        raise InputError(f"unknown escape `{match[0]}`", span, hint)

    return _ESCAPE_PATTERN.sub(decode_escape, span.text[1:-1])
