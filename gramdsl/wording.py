"""This module builds messages that name options correctly both in a shell and in Python."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from string.templatelib import Template, convert
from typing import Self

READING_OPTIONS = frozenset({"reader", "split", "counts", "then", "unprepared"})


@dataclass(frozen=True)
class Phrase:
    """A phrase is part of a message that has one wording on the command line and another in Python."""

    command_line: str
    python: str

    def __str__(self) -> str:
        return self.command_line


PLUGIN_OPTION = Phrase("--plugin FILE.py", "its module as plugins=[...]")


class Message(str):
    """A message is text in its Python wording, with its command-line wording in `command_line`.

    Build one from a t-string whose fields may be phrases or other messages:
    `Message(t"give {format_option('reader', 'lines')}")`.
    """

    command_line: str

    def __new__(cls, text: str | Template = "") -> Self:
        phrases = [_to_phrase(text)] if isinstance(text, str) else _split_template(text)
        message = super().__new__(cls, "".join(phrase.python for phrase in phrases))
        message.command_line = "".join(phrase.command_line for phrase in phrases)
        return message


def format_option(name: str, value: str | bool | None = None) -> Phrase:
    """Format the option `name`, set to `value` if given, as a flag and as a keyword argument."""
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return Phrase(flag, f"`{name}`")
    if isinstance(value, bool):
        command_line = flag if value else f"--no-{flag[2:]}"
    else:
        command_line = f"{flag} {shlex.quote(value)}"
    argument = f"{name}={value!r}"
    return Phrase(command_line, f"gramdsl.Data(..., {argument})" if name in READING_OPTIONS else argument)


def format_command(command: str, method: str | None = None) -> Phrase:
    """Format the subcommand `command`, and the Python `method` that does the same if its name differs."""
    return Phrase(f"`gramdsl {command}`", f"`{method or command}`")


def format_resume_call(run_directory: Path) -> Phrase:
    """Format the command and the Python call that resume `run_directory`."""
    path = str(run_directory)
    return Phrase(f"gramdsl resume {shlex.quote(path)}", f"gramdsl.resume({path!r})")


def _split_template(template: Template) -> list[Phrase]:
    """Convert each literal and each field of `template` to a phrase, expanding nested templates."""
    phrases = []
    for part in template:
        if isinstance(part, str):
            phrases.append(_to_phrase(part))
        elif isinstance(part.value, Template):
            phrases += _split_template(part.value)
        elif isinstance(part.value, Phrase | Message) and not part.conversion:
            phrases.append(_to_phrase(part.value))
        else:
            phrases.append(_to_phrase(format(convert(part.value, part.conversion), part.format_spec)))
    return phrases


def _to_phrase(text: str | Phrase) -> Phrase:
    if isinstance(text, Phrase):
        return text
    return Phrase(text.command_line if isinstance(text, Message) else text, str(text))
