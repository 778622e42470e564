"""This module renders a report as one self-contained HTML page with no script. Jinja escapes all text."""

import base64
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import jinja2

from gramdsl.extension.cells import Table, find_numeric_columns, format_cells
from gramdsl.extension.sections import Section
from gramdsl.report.outline import Outline, SectionGroup

PAGE_FILE = "report.html"
MAX_ROWS = 60
MAX_LINES = 80  # of a text that is not collapsed
MIN_COLLAPSED_ROWS = 8  # of a table that only accompanies a figure or a text


@dataclass(frozen=True)
class RenderedSection:
    """A rendered section has its figure drawn and its files generated."""

    section: Section
    svg: str
    omission_note: str  # says what the figure omits
    files: Mapping[str, bytes]

    @property
    def note_parts(self) -> list[str]:
        """The note, split so that every second part is code."""
        return re.split("`(.+?)`", f"{self.section.note} {self.omission_note}".strip())

    @property
    def file_names(self) -> str:
        """The paths of the files, with the suffixes of each stem listed together."""
        groups = itertools.groupby(map(PurePosixPath, self.files), lambda path: path.with_suffix(""))
        return " · ".join(f"{stem}{', '.join(path.suffix for path in paths)}" for stem, paths in groups)

    @property
    def width(self) -> float:
        """The figure's width in points."""
        return float(re.findall(r'width="([\d.]+)pt"', self.svg)[0])

    @property
    def inline_svg(self) -> str:
        """The `svg` element without its group ids, which every figure would repeat."""
        return re.sub(r'<g id="\w+">', "<g>", self.svg[self.svg.index("<svg") :])

    @property
    def base64_svg(self) -> str:
        return base64.b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class RenderedGroup:
    """A rendered group is a section group whose sections are rendered."""

    title: str
    introduction: str
    points: Sequence[str]
    sections: Sequence[RenderedSection]

    @classmethod
    def from_group(cls, group: SectionGroup, sections: Sequence[RenderedSection]) -> RenderedGroup:
        return cls(group.title, group.introduction, group.points, sections)


@dataclass(frozen=True)
class FormattedTable:
    """A formatted table has the text of the cells that the page displays."""

    rows: list[list[str]]  # the header, and at most `MAX_ROWS` rows
    is_numeric: list[bool]  # by column
    row_count: int  # of the full table


def render_page(outline: Outline, groups: Sequence[RenderedGroup]) -> str:
    """Render the page of `outline`, whose rendered section groups are `groups`."""
    return _ENVIRONMENT.get_template("page.html").render(outline=outline, groups=groups)


def render_notebook_fragment(group: RenderedGroup) -> str:
    """Render `group` as an HTML fragment for a notebook."""
    return _ENVIRONMENT.get_template("notebook.html").render(group=group).strip()


def _format_table(table: Table) -> FormattedTable:
    rows = format_cells(table[: MAX_ROWS + 1])
    return FormattedTable(rows, find_numeric_columns(rows), len(table) - 1)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("gramdsl.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters["format_count"] = "{:,}".format
_ENVIRONMENT.globals.update(
    format_table=_format_table,
    PAGE_FILE=PAGE_FILE,
    MAX_ROWS=MAX_ROWS,
    MAX_LINES=MAX_LINES,
    MIN_COLLAPSED_ROWS=MIN_COLLAPSED_ROWS,
)
