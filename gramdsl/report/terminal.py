"""This module prints sections and notes to the terminal. It never interprets user text as markup."""

import contextlib
import shutil
import sys
from collections.abc import Iterable

import click

from gramdsl.extension.cells import align_columns
from gramdsl.extension.sections import Section


def print_note(text: object) -> None:
    """Print `text` to stderr, and ignore a closed pipe so that the run is still saved."""
    with contextlib.suppress(OSError):
        click.echo(text, err=True)


def print_sections(sections: Iterable[Section]) -> None:
    """Print `sections` to stdout. On a terminal, table rows are truncated to its width."""
    max_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for section in sections:
        click.secho(f"\n{section.title}", bold=True)
        for line in section.text.splitlines():
            click.echo(f"  {line}")
        for index, row in enumerate(align_columns(section.table)):
            line = f"  {row}"
            if len(line) > max_width:
                line = line[: max_width - 1] + "…"
            click.secho(line, dim=index == 0)
