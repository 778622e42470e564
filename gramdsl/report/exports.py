"""This module exports tables as CSV and LaTeX, and state diagrams as DOT. It escapes all user text."""

import csv
import io
import math
import re

import numpy as np

from gramdsl.extension.cells import NUMBER, Bound, Cell, Table, find_numeric_columns, format_cells
from gramdsl.extension.figures import Figure, Matrix, Plot, Plots, StateDiagram
from gramdsl.syntax.quoting import escape_unprintable

FORMULA_PREFIXES = "=", "+", "-", "@", "\t", "\r"
BYTE_ORDER_MARK = "\ufeff"

MAX_UNWRAPPED_LENGTH = 40  # characters in a LaTeX cell
LINE_LENGTH = 78  # characters across a LaTeX page
COLUMN_PADDING = 3  # characters
TABLE_WIDTH = 0.95  # as a fraction of the line
MIN_WRAPPED_WIDTH = 0.25  # of all the wrapped columns together, as a fraction of the line
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after `\\`, they would be its options
    | {character: rf"\ensuremath{{{character}}}" for character in "<>|"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "-": "-{}",
        "–": "--",
        "…": r"\ldots{}",
        "ε": r"\ensuremath{\varepsilon}",
        "≥": r"\ensuremath{\geq}",
        "≤": r"\ensuremath{\leq}",
        "∞": r"\ensuremath{\infty}",
        "→": r"\ensuremath{\rightarrow}",
    }
)


def tabulate_figure(figure: Figure) -> Table:
    """Return the values that `figure` displays, or an empty table unless it is a plot or a matrix."""
    match figure:
        case Matrix():
            rows = zip(figure.rows, figure.values.tolist(), strict=True)
            return [[figure.row_label, *figure.columns], *([name, *row] for name, row in rows)]
        case Plot():
            return tabulate_figure(Plots([figure]))
        case Plots():
            points = (
                [panel.title or panel.y_label, series.label, x, y]
                for panel in figure.panels
                for series in panel.series
                for x, y in zip(*np.array([series.x, series.y], float).tolist(), strict=True)
            )
            return [["panel", "series", "x", "y"], *points]
    return ()


def format_csv(table: Table) -> str:
    """Format `table` as CSV, with numbers at full precision."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_escape_csv_cell, row) for row in table)
    text = buffer.getvalue()
    return text if text.isascii() else BYTE_ORDER_MARK + text  # spreadsheets need it to detect UTF-8


def _escape_csv_cell(cell: Cell) -> Cell:
    """Return the CSV value of `cell`, with an apostrophe before text that a spreadsheet would evaluate."""
    if isinstance(cell, Bound):
        return f"{cell.relation} {float(cell)}"
    if isinstance(cell, float) and math.isnan(cell):
        return None
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_PREFIXES)
    return f"'{cell}" if is_formula and not NUMBER.fullmatch(str(cell)) else cell


def format_latex(table: Table) -> str:
    """Format `table` as a LaTeX `tabular` environment that uses the booktabs package."""
    rows = format_cells(table)
    alignments = "".join("r" if is_numeric else "l" for is_numeric in find_numeric_columns(rows))
    templates = _create_cell_templates(rows)

    def format_row(row: list[str]) -> str:
        pairs = zip(templates, row, strict=True)
        return " & ".join(template.replace("#", _escape_latex(cell)) for template, cell in pairs) + r" \\"

    header, *body = map(format_row, rows)
    preamble = [r"% needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{alignments}}}"]
    return "\n".join(
        [*preamble, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    )


def _create_cell_templates(rows: list[list[str]]) -> list[str]:
    """Return the LaTeX for a cell of each column of `rows`, with `#` for its text.

    Columns with long text wrap, and divide equally the width that the other columns leave.
    """
    lengths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    unwrapped_lengths = [length + COLUMN_PADDING for length in lengths if length <= MAX_UNWRAPPED_LENGTH]
    remaining_width = max(TABLE_WIDTH - sum(unwrapped_lengths) / LINE_LENGTH, MIN_WRAPPED_WIDTH)
    column_width = remaining_width / max(len(lengths) - len(unwrapped_lengths), 1)
    wrapped_template = rf"\parbox[t]{{{column_width:.2f}\linewidth}}{{\raggedright #\strut}}"
    return [wrapped_template if length > MAX_UNWRAPPED_LENGTH else "#" for length in lengths]


def _escape_latex(cell: str) -> str:
    """Escape `cell` for LaTeX, with a true minus sign in a number and break points in a long word."""
    prefix, minus, digits = cell.partition("-")
    if minus and prefix in ("", "≥ ", "≤ ") and NUMBER.fullmatch(cell):
        return f"{prefix.translate(LATEX_ESCAPES)}$-${digits.translate(LATEX_ESCAPES)}"
    pieces = re.split(rf"(?<=\S{{{MAX_UNWRAPPED_LENGTH // 2}}})(?=\S)", escape_unprintable(cell))
    text = r"\allowbreak{}".join(piece.translate(LATEX_ESCAPES) for piece in pieces)
    return "{}" + text if text.startswith("(") else text  # a booktabs rule would read `(` as its option


def format_dot(diagram: StateDiagram) -> str:
    """Format `diagram` in Graphviz's DOT language, with all its states and arcs."""
    lines = ["rankdir=LR;", "node [shape=ellipse];", 'entry [shape=none, label=""];', "entry -> 0;"]
    for state, (label, stop_probability) in enumerate(zip(diagram.states, diagram.stops, strict=True)):
        if stop_probability:
            label += f"\nstop {stop_probability:.6g}"
            lines.append(f"{state} [label={_quote_dot(label)}, peripheries=2];")
        else:
            lines.append(f"{state} [label={_quote_dot(label)}];")
    for arc in diagram.arcs:
        label = f"{escape_unprintable(arc.label)} {arc.probability:.6g}".lstrip()
        lines.append(f"{arc.source} -> {arc.target} [label={_quote_dot(label)}];")
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _quote_dot(text: str) -> str:
    """Quote `text` for DOT, which interprets entities and backslashes even inside quotes."""
    escaped = "\n".join(map(escape_unprintable, text.split("\n"))).replace("\\", "\\\\").replace('"', '\\"')
    return '"' + escaped.replace("&", "&amp;").replace("\n", "\\n") + '"'
