"""A section of a report, as plain data."""

from dataclasses import dataclass

from gramdsl.extension.cells import Table
from gramdsl.extension.figures import Figure


@dataclass(frozen=True)
class Section:
    """A part of a model's description or report. Every string is plain text, which the core escapes.

    `text` keeps its line breaks and spaces. The rows of `table` have equal lengths, and the first is the
    header; give numbers as numbers, so that the CSV export has their full precision. The terminal shows
    `title`, `text` and `table`. An HTML page also shows `figure`, and `note`, which is a sentence or two of
    prose.
    """

    title: str
    text: str = ""
    table: Table = ()
    figure: Figure | None = None
    note: str = ""
