"""This module draws probability matrices as heat maps, and annotates the cells of small ones."""

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from gramdsl.extension.figures import Matrix
from gramdsl.report.drawing import canvas

MARGIN = 6
GAP = 4
TITLE_HEIGHT = 16
ANNOTATED_CELL_SIZE = 28, 16
COMPACT_CELL_SIZE = 11, 11

MAX_ANNOTATED_COLUMNS = 18
MAX_ANNOTATED_CELLS = 200
MIN_VISIBLE_VALUE = 0.005
DARK_CELL_THRESHOLD = 0.4  # a larger value is annotated in white
LEGEND_VALUES = 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0


def draw_matrix(matrix: Matrix) -> Figure:
    """Draw `matrix`, with its values in the cells if it is small, and otherwise with a colour legend."""
    row_names = list(map(canvas.truncate_label, matrix.rows))
    column_names = list(map(canvas.truncate_label, matrix.columns))
    visible_count = int((matrix.values >= MIN_VISIBLE_VALUE).sum())
    is_annotated = len(column_names) <= MAX_ANNOTATED_COLUMNS and visible_count <= MAX_ANNOTATED_CELLS
    cell_width, cell_height = ANNOTATED_CELL_SIZE if is_annotated else COMPACT_CELL_SIZE
    column_name_width = canvas.measure_max_width(column_names)
    is_rotated = column_name_width > cell_width - 2

    left = MARGIN + TITLE_HEIGHT + canvas.measure_max_width(row_names) + GAP
    top = MARGIN + TITLE_HEIGHT + (column_name_width if is_rotated else canvas.SMALL_FONT_SIZE) + GAP
    x_edges = left + cell_width * np.arange(len(column_names) + 1)
    y_edges = top + cell_height * np.arange(len(row_names) + 1)
    center_x = (left + x_edges[-1]) / 2
    center_y = (top + y_edges[-1]) / 2
    right = max(x_edges[-1], center_x + canvas.measure_width(matrix.column_label) / 2)
    bottom = max(y_edges[-1], center_y + canvas.measure_width(matrix.row_label) / 2)
    legend_width, legend_height = ANNOTATED_CELL_SIZE
    legend_x_edges = left + legend_width * np.arange(len(LEGEND_VALUES) + 1)
    if not is_annotated:
        right = max(right, legend_x_edges[-1])
        bottom += 2 * GAP + legend_height

    figure = canvas.create_figure(right + MARGIN, bottom + MARGIN)
    canvas.draw_text(figure, center_x, MARGIN + GAP, matrix.column_label)
    canvas.draw_text(figure, MARGIN + GAP, center_y, matrix.row_label, rotation=90, va="center")
    alignment = (
        {"rotation": 90, "rotation_mode": "anchor", "ha": "left"} if is_rotated else {"va": "baseline"}
    )
    for x, name in zip(x_edges, column_names, strict=False):
        canvas.draw_text(
            figure, x + cell_width / 2, top - GAP, name, size=canvas.SMALL_FONT_SIZE, **alignment
        )
    for y, name in zip(y_edges, row_names, strict=False):
        canvas.draw_text(
            figure, left - GAP, y + cell_height / 2, name, size=canvas.SMALL_FONT_SIZE, ha="right"
        )
    _draw_cells(figure, x_edges, y_edges, matrix.values, is_annotated)
    if not is_annotated:
        legend_y_edges = np.array([bottom - legend_height, bottom])
        _draw_cells(figure, legend_x_edges, legend_y_edges, np.array([LEGEND_VALUES]), is_annotated=True)
    return figure


def _draw_cells(
    figure: Figure, x_edges: np.ndarray, y_edges: np.ndarray, values: np.ndarray, is_annotated: bool
) -> None:
    """Draw a grid shaded by the square root of `values`, so that small probabilities are visible."""
    rows, columns = np.nonzero(values >= MIN_VISIBLE_VALUE)
    visible_values = values[rows, columns]
    transform = canvas.create_point_transform(figure)
    corner_offsets = (0, 0), (1, 0), (1, 1), (0, 1)
    corners = [np.column_stack([x_edges[columns + x], y_edges[rows + y]]) for x, y in corner_offsets]
    colors = colormaps["Blues"](0.05 + 0.9 * np.sqrt(visible_values))
    cells = list(np.stack(corners, 1))
    figure.add_artist(PolyCollection(cells, facecolors=colors, linewidths=0, transform=transform))
    grid = [[(x, y_edges[0]), (x, y_edges[-1])] for x in x_edges]
    grid += [[(x_edges[0], y), (x_edges[-1], y)] for y in y_edges]
    figure.add_artist(LineCollection(grid, colors=canvas.LIGHT_GREY, linewidths=0.3, transform=transform))
    if not is_annotated:
        return
    for row, column, value in zip(rows, columns, visible_values, strict=True):
        x = x_edges[column : column + 2].mean()
        y = y_edges[row : row + 2].mean()
        color = "white" if value > DARK_CELL_THRESHOLD else canvas.TEXT_COLOR
        canvas.draw_text(figure, x, y, f"{value:.2f}", size=canvas.SMALL_FONT_SIZE, color=color)
