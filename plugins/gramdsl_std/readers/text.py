"""Streaming text files that may be too large to hold in memory."""

import contextlib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from gramdsl.api import Source
from gramdsl.data.files import HEAD_BYTES


@contextlib.contextmanager
def open_text(file: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file. A failure to read or decode it raises `InputError`."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            yield stream
    except OSError, UnicodeDecodeError:
        Source.read(file)  # raises an error with the cause and the line
        raise


def iterate_lines(file: Path | Source) -> Iterator[str]:
    """Yield the lines of `file`, in NFC."""
    if isinstance(file, Source):
        yield from file.text.split("\n")
        return
    with open_text(file) as stream:
        for line in stream:
            yield unicodedata.normalize("NFC", line)


def get_file_name(file: Path | Source) -> str:
    """Return the name of `file` for messages."""
    return file.name if isinstance(file, Source) else str(file)


def split_head(head: str) -> list[str]:
    """Return the complete lines of `head`, the prefix of a file that `Reader.recognises` receives."""
    lines = head.splitlines()
    return lines[:-1] if len(head.encode(errors="replace")) >= HEAD_BYTES - len("\ufeff".encode()) else lines
