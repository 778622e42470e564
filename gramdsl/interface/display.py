"""Display of results: as HTML in a notebook, and as plain text elsewhere."""

import textwrap
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from gramdsl.extension.cells import align_columns

if TYPE_CHECKING:
    from gramdsl.report.outline import SectionGroup


class Displayable(ABC):
    """A result that displays itself as a title and a list of sections."""

    @abstractmethod
    def _build_display(self, is_rich: bool) -> SectionGroup:
        """Return the content to display. It needs figures only if `is_rich` is true."""

    def __repr__(self) -> str:
        content = self._build_display(False)
        lines = [
            content.title,
            *filter(None, [content.introduction]),
            *(f"- {point}" for point in content.points),
        ]
        for section in content.sections:
            body = "\n".join(filter(None, [section.text, *align_columns(section.table)]))
            lines += ["", section.title, textwrap.indent(body, "  ")] if section.title and body else [body]
        return "\n".join(lines).rstrip()

    def _repr_html_(self) -> str:
        from gramdsl.report.build import render_notebook_html

        return render_notebook_html(self._build_display(True))
