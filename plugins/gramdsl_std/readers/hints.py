"""Hints that offer complete reader calls."""

from string.templatelib import Template

from gramdsl.api import Reader
from gramdsl.data.preparation import format_call
from gramdsl.wording import format_option


def suggest_readers(*alternatives: tuple[Reader, str], footer: str | Template = "") -> Template:
    """Format a hint from `(reader, description of its result)` pairs."""
    hint = t"give one of these" if len(alternatives) > 1 else t"give"
    for reader, description in alternatives:
        hint += t"\n    {format_option('reader', format_call(reader))}\n        {description}"
    return hint + t"\n  {footer}" if footer else hint
