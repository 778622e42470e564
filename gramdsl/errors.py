"""This module represents errors in a user's input as data, and renders them with their source line."""

import contextlib
import difflib
import inspect
import io
import linecache
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from string.templatelib import Template
from typing import override

from gramdsl.wording import Message, Phrase

MAX_DISPLAYED_COLUMNS = 100  # of a long line, on each side of the caret
MAX_BYTES_PER_CHARACTER = 4  # in UTF-8
MAX_COLLECTED_ERRORS = 100

CHOOSE_OUTPUT_HINT = Message(t"choose another {Phrase('--out', 'folder')}")
RELATIVE_PATH_HINT = "paths are relative to the spec's directory"

# The exceptions that loading a corrupt file can raise.
CORRUPTION_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class Source:
    """A source is a text, with the name that error messages show for it."""

    name: str
    text: str = field(repr=False)

    @classmethod
    def read(cls, path: Path, span: Span | None = None, max_characters: int | None = None) -> Source:
        """Read the UTF-8 file at `path`, and normalise it to NFC.

        A file too large to have only `max_characters` characters is rejected without being read to its end.
        Errors are reported at `span`, the text that names the file.
        """
        max_bytes = MAX_BYTES_PER_CHARACTER * max_characters if max_characters else None
        try:
            with path.open("rb") as file:
                content = file.read(max_bytes + 1 if max_bytes else None)
            if max_bytes and len(content) > max_bytes:
                raise InputError(f"{path} is longer than {max_characters:,} characters", span)
            text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
            return cls(str(path), unicodedata.normalize("NFC", text))
        except OSError as error:
            hint = RELATIVE_PATH_HINT if span else None
            raise InputError(f"cannot read {path}: {error.strerror}", span, hint) from None
        except UnicodeDecodeError as error:
            line_number = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}:{line_number}: this is not UTF-8 text", hint="save it as UTF-8"
            ) from None


@dataclass(frozen=True)
class Span:
    """A span is the range of characters from `start` up to `end` in a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        """Return the number of the line on which the span starts, counted from 1."""
        return self.source.text.count("\n", 0, self.start) + 1

    @override
    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}"


def locate_python_line(file_name: str, line_number: int) -> Span | None:
    """Return the span of a line of Python source without its indentation, or None if it is unavailable."""
    linecache.checkcache(file_name)
    lines = linecache.getlines(file_name)
    if not 0 < line_number <= len(lines):
        return None
    path = Path(file_name)
    display_name = str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file_name
    line = lines[line_number - 1]
    line_start = sum(map(len, lines[: line_number - 1]))
    indentation = len(line) - len(line.lstrip())
    source = Source(display_name, "".join(lines))
    return Span(source, line_start + indentation, line_start + len(line.rstrip()))


def locate_definition(definition: object) -> Span | None:
    """Return the first line of a class, function or method, or None if it has no available source."""
    if inspect.isclass(definition):
        file_name = getattr(sys.modules.get(definition.__module__), "__file__", None)
        return locate_python_line(file_name or "", vars(definition).get("__firstlineno__", 0))
    code = getattr(inspect.unwrap(definition), "__code__", None) if callable(definition) else None
    return locate_python_line(code.co_filename, code.co_firstlineno) if code else None


class ContractError(Exception):
    """A plugin violates its contract. `span` is the offending definition.

    It is not an `InputError`, which callers may catch as the sign of an unsupported request.
    """

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span

    @override
    def __str__(self) -> str:
        return f"{self.span}: {self.message}" if self.span else self.message


class InputError(Exception):
    """An input error is one that the user can fix. The command line prints it and exits with status 2."""

    def __init__(
        self, message: str | Template, span: Span | None = None, hint: str | Template | None = None
    ) -> None:
        """Pass `message` and `hint` as t-strings if they name an option: see `gramdsl.wording`."""
        self.message: str = Message(message)
        self.hint: str | None = None if hint is None else Message(hint)
        self.span = span
        super().__init__(self.message)

    @override
    def __str__(self) -> str:
        return self.render()

    def render(self, *, for_command_line: bool = False) -> str:
        """Format the error, naming options as flags or as Python arguments."""
        message, hint = self.message, self.hint or ""
        if for_command_line:
            message, hint = Message(message).command_line, Message(hint).command_line
        lines = _format_at_span(message, self.span) if self.span else [f"error: {message}"]
        if hint:
            lines.append(f"  hint: {hint}")
        return "\n".join(lines)


class CompoundInputError(InputError):
    """A compound error holds several input errors, sorted by their location."""

    def __init__(self, errors: list[InputError]) -> None:
        message = errors[0].message if len(errors) == 1 else f"{len(errors)} errors"
        super().__init__(message, hint=errors[0].hint)
        self.errors = sorted(errors, key=_get_location_key)

    @override
    def render(self, *, for_command_line: bool = False) -> str:
        return "\n\n".join(error.render(for_command_line=for_command_line) for error in self.errors)


def _get_location_key(error: InputError) -> tuple[str, int]:
    return (error.span.source.name, error.span.start) if error.span else ("", 0)


def flatten_errors(error: InputError) -> list[InputError]:
    """Return the individual errors in a compound `error`, or else `error` alone."""
    return error.errors if isinstance(error, CompoundInputError) else [error]


class ErrorCollector:
    """An error collector accumulates input errors, so that one check can report all of them.

    As a context manager, it records and suppresses an `InputError`. It can be entered repeatedly.
    """

    def __init__(self) -> None:
        self.errors: list[InputError] = []

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, InputError):
            return False
        self.errors += flatten_errors(error)
        if len(self.errors) >= MAX_COLLECTED_ERRORS:
            raise CompoundInputError(self.errors) from None
        return True

    def add(self, message: str | Template, span: Span | None, hint: str | Template | None = None) -> None:
        """Record an `InputError` with these arguments."""
        self.errors.append(InputError(message, span, hint))

    def raise_if_any(self) -> None:
        """Raise the recorded errors as one `CompoundInputError`, unless there are none."""
        if self.errors:
            raise CompoundInputError(self.errors)


@contextlib.contextmanager
def convert_write_errors(path: Path, hint: str | Template | None = None) -> Iterator[None]:
    """Convert an `OSError` to an `InputError` that says that `path` cannot be written."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", hint=hint) from None


@contextlib.contextmanager
def convert_corruption_errors(path: Path, hint: str | None = None) -> Iterator[None]:
    """Convert any of `CORRUPTION_ERRORS` to an `InputError` that says that `path` is damaged."""
    try:
        yield
    except CORRUPTION_ERRORS as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})", hint=hint) from None


def find_similar_name(name: str, valid_names: Iterable[str]) -> str | None:
    """Return the valid name that `name` is most probably a misspelling of, or None if none is close."""
    names_by_key = _index_by_casefold(valid_names)
    matches = difflib.get_close_matches(name.casefold(), names_by_key, n=1)
    return names_by_key[matches[0]] if matches else None


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a hint for the unknown `name`: a similar valid name, or else a list of `valid_names`."""
    candidates = list(_index_by_casefold(valid_names).values())
    if not candidates:
        return "there are none to choose from"
    similar_name = find_similar_name(name, candidates)
    if similar_name is not None:
        return f"did you mean `{similar_name}`?"
    return f"expected one of: {format_list(candidates)}"


def _index_by_casefold(names: Iterable[str]) -> dict[str, str]:
    return {name.casefold(): name for name in sorted(names)}


def format_list(items: Iterable[str], max_items: int = 20) -> str:
    """Join the first `max_items` of `items` with commas, and append the count of the rest."""
    all_items = list(items)
    text = ", ".join(all_items[:max_items])
    omitted_count = len(all_items) - max_items
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def _format_at_span(message: str, span: Span) -> list[str]:
    """Return three lines: `message` with its location, the source line, and carets under `span`."""
    text = span.source.text
    line_start = text.rfind("\n", 0, span.start) + 1
    before = text[line_start : span.start][-MAX_DISPLAYED_COLUMNS:]
    after = text[span.start : span.start + MAX_DISPLAYED_COLUMNS].partition("\n")[0]
    excerpt = (before + after).replace("\t", "→")
    display_text = "".join(character if character.isprintable() else " " for character in excerpt)
    carets = "^" * max(1, min(span.end - span.start, len(after)))
    return [
        f"{span}:{span.start - line_start + 1}: error: {message}",
        f"{span.line:>5} | {display_text}",
        f"      | {' ' * len(before)}{carets}",
    ]
