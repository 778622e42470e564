"""This module builds the files of a report from a run directory."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gramdsl.errors import convert_corruption_errors
from gramdsl.extension.contracts import ReportSection
from gramdsl.extension.figures import Matrix, StateDiagram
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.report import exports
from gramdsl.report.contents import build_overview_outline, build_run_outline
from gramdsl.report.outline import Outline, SectionGroup, report_missing_section
from gramdsl.report.page import (
    PAGE_FILE,
    RenderedGroup,
    RenderedSection,
    render_notebook_fragment,
    render_page,
)
from gramdsl.storage.stored_run import StoredRun, list_nested_runs

MAX_LATEX_MATRIX_CELLS = 2500
MAX_GROUP_NAME_LENGTH = 24  # in a file name
MAX_STEM_LENGTH = 60


def build_report(run_directory: Path, registry: Registry, image_formats: Sequence[str]) -> dict[str, bytes]:
    """Return the files of the report on `run_directory`, by relative path.

    Each figure is saved in all of `image_formats`, which must include `svg`.
    """
    plugin_sections = registry.get_items(ReportSection)
    with convert_corruption_errors(run_directory):
        runs = {path.name: StoredRun.open(path, registry) for path in list_nested_runs(run_directory)}
        outlines = {f"{name}/": build_run_outline(run, plugin_sections, name) for name, run in runs.items()}
        if runs:
            outlines[""] = build_overview_outline(runs)
        else:
            outlines[""] = build_run_outline(StoredRun.open(run_directory, registry), plugin_sections)
    return {
        prefix + name: content
        for prefix, outline in outlines.items()
        for name, content in _render_outline(outline, image_formats).items()
    }


def render_notebook_html(group: SectionGroup) -> str:
    """Render `group` as an HTML fragment for a notebook."""
    sections = [replace(_render_section(section, "", ["svg"]), files={}) for section in group.sections]
    return render_notebook_fragment(RenderedGroup.from_group(group, sections))


def _render_outline(outline: Outline, image_formats: Sequence[str]) -> dict[str, bytes]:
    """Return the page of `outline` and the files of its sections, by relative path."""
    used_stems: set[str] = set()
    files: dict[str, bytes] = {}
    rendered_groups: list[RenderedGroup] = []
    for group in outline.groups:
        sections = []
        for section in group.sections:
            # Text in parentheses, such as the fit's status, must not change the file names.
            title = re.sub(r" \([^()]*\)", "", section.title)
            stem = _create_unique_stem(f"{group.name[:MAX_GROUP_NAME_LENGTH]} {title}", used_stems)
            used_stems.add(stem)
            rendered = _render_section(section, stem, image_formats)
            sections.append(rendered)
            files |= rendered.files
        rendered_groups.append(RenderedGroup.from_group(group, sections))
    return files | {PAGE_FILE: render_page(outline, rendered_groups).encode()}


def _render_section(section: Section, stem: str, image_formats: Sequence[str]) -> RenderedSection:
    """Draw and export `section` to files named `stem`, or return a placeholder if that fails."""
    try:
        images, omission_note = _render_images(section, image_formats)
        texts = _export_section(section, stem)
    except Exception as error:  # a plugin's section may raise anything
        return RenderedSection(report_missing_section(f"`{section.title}`", error), "", "", {})
    files = {f"figures/{stem}.{image_format}": image for image_format, image in images.items()}
    files |= {name: text.encode() for name, text in texts.items()}
    return RenderedSection(section, images.get("svg", b"").decode(), omission_note, files)


def _render_images(section: Section, image_formats: Sequence[str]) -> tuple[dict[str, bytes], str]:
    if not section.figure:
        return {}, ""
    from gramdsl.report.drawing.dispatch import render_figure

    return render_figure(section.figure, image_formats)


def _create_unique_stem(title: str, used_stems: set[str]) -> str:
    """Convert `title` to a file stem outside `used_stems`, valid on any system and in LaTeX's `\\input`."""
    words = [word for word in re.findall(r"[a-z0-9]+", title.casefold().replace("'", "")) if word != "the"]
    stem = "-".join(words)[:MAX_STEM_LENGTH].rstrip("-") or "part"
    candidates = itertools.chain([stem], (f"{stem}-{suffix}" for suffix in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in used_stems)


def _export_section(section: Section, stem: str) -> dict[str, str]:
    """Return the CSV, LaTeX and DOT files of `section`, by relative path."""
    texts = {}
    figure = section.figure
    if isinstance(figure, StateDiagram):
        texts[f"machines/{stem}.dot"] = exports.format_dot(figure)
    elif figure and (figure_table := exports.tabulate_figure(figure)):
        texts[f"figures/{stem}.csv"] = exports.format_csv(figure_table)
        if isinstance(figure, Matrix) and figure.values.size <= MAX_LATEX_MATRIX_CELLS:
            texts[f"figures/{stem}.tex"] = exports.format_latex(figure_table)
    if section.table:
        texts[f"tables/{stem}.csv"] = exports.format_csv(section.table)
        texts[f"tables/{stem}.tex"] = exports.format_latex(section.table)
    return texts
