"""This module draws plots. It computes the margins, because matplotlib's layout engines render twice."""

import itertools
import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from gramdsl.extension.figures import Plot, Plots, Series
from gramdsl.report.drawing import canvas

PANEL_HEIGHTS = {1: 150, 2: 135, 3: 100}  # by the number of columns
BOTTOM_MARGIN = 32
TOP_MARGIN = 8
LEFT_MARGIN = 24  # in addition to the tick labels
RIGHT_MARGIN = 12
TITLE_HEIGHT = 12
LEGEND_ROW_HEIGHT = 13
LEGEND_HANDLE_WIDTH = 32
MAX_LEGEND_LABEL_LENGTH = 30

BAR_WIDTH = 0.9  # times the distance between bars
MAX_Y_OVER_BARS = 2  # times the tallest bar, so that an outlying line does not flatten the bars
MAX_LOG_TICKS = 8
MIN_LOG_TICK_EXPONENT = -9
MAX_TICK_EXPONENT = 18
MARKERS = "osD^vPX"
SERIES_PROPERTIES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 0.9, "marker": ""},
    "curve": {"linewidth": 1.1, "markersize": 2.6},
    "points": {"linestyle": "", "markersize": 4.6, "fillstyle": "none", "markeredgewidth": 0.7},
    "ring": {
        "linestyle": "",
        "marker": "o",
        "markersize": 9,
        "fillstyle": "none",
        "color": canvas.TEXT_COLOR,
    },
}


def draw_plots(plots: Plots) -> Figure:
    """Draw the panels of `plots` in a grid, below one legend."""
    panels = plots.panels
    labels = list(dict.fromkeys(series.label for panel in panels for series in panel.series))
    legend_labels = [canvas.truncate_label(label, MAX_LEGEND_LABEL_LENGTH) for label in labels]
    legend_entry_width = canvas.measure_max_width(legend_labels) + LEGEND_HANDLE_WIDTH
    legend_column_count = max(int(canvas.PAGE_WIDTH // legend_entry_width), 1)
    legend_height = 0
    if len(labels) > 1:
        legend_height = LEGEND_ROW_HEIGHT * math.ceil(len(labels) / legend_column_count) + TOP_MARGIN

    column_count = 2 if len(panels) == 4 else min(len(panels), max(PANEL_HEIGHTS))
    column_width = canvas.PAGE_WIDTH / column_count
    panel_height = PANEL_HEIGHTS[column_count]
    top_margin = TOP_MARGIN + TITLE_HEIGHT if any(panel.title for panel in panels) else TOP_MARGIN
    row_height = top_margin + panel_height + BOTTOM_MARGIN
    figure_size = canvas.PAGE_WIDTH, legend_height + math.ceil(len(panels) / column_count) * row_height

    figure = canvas.create_figure(*figure_size)
    handles = {}
    for index, panel in enumerate(panels):
        axes = figure.add_axes((0, 0, 1, 1))
        for series in panel.series:
            handles[series.label] = _draw_series(axes, series, labels.index(series.label))
        left_margin = _configure_axes(axes, panel)
        row, column = divmod(index, column_count)
        left = column * column_width + left_margin
        bottom = figure_size[1] - legend_height - (row + 1) * row_height + BOTTOM_MARGIN
        bounds = np.array([left, bottom, column_width - left_margin - RIGHT_MARGIN, panel_height])
        axes.set_position(tuple(bounds / (*figure_size, *figure_size)))
    if legend_height:
        legend_handles = [handles[label] for label in labels]
        figure.legend(
            handles=legend_handles, labels=legend_labels, loc="upper center", ncols=legend_column_count
        )
    return figure


def _draw_series(axes: Axes, series: Series, style_index: int) -> Any:
    """Draw `series` with the colour and marker for `style_index`, and return its legend handle."""
    x = np.array(series.x, float)
    y = np.array(series.y, float)
    color = canvas.PALETTE[style_index % len(canvas.PALETTE)]
    if series.style == "bars" and len(x):
        spacing = np.diff(x).min() if len(x) > 1 else 1
        half_width = spacing * BAR_WIDTH / 2
        edges = np.add.outer(x, [-half_width, half_width]).ravel()
        heights = np.zeros(len(edges) - 1)  # bars alternate with gaps
        heights[::2] = np.nan_to_num(y, posinf=0, neginf=0)
        return axes.stairs(
            heights, edges, fill=True, color=(color, 0.4) if style_index else canvas.LIGHT_GREY
        )
    marker = MARKERS[style_index % len(MARKERS)]
    properties: dict[str, Any] = {"color": color, "marker": marker, "zorder": 3 - style_index / 100}
    return axes.plot(x, y, **properties | SERIES_PROPERTIES.get(series.style, {}))[0]


def _configure_axes(axes: Axes, panel: Plot) -> float:
    """Set the scales, ticks and labels of `axes` for `panel`, and return the left margin that they need."""
    x_values = np.array([x for series in panel.series for x in series.x], float)
    y_values = np.array([y for series in panel.series for y in series.y], float)
    axes.set_xscale(_select_scale(panel.x_scale, x_values))
    axes.set_yscale(_select_scale(panel.y_scale, y_values))
    if axes.get_yscale() == "symlog" and np.nanmin(y_values) >= 0:
        axes.set_ylim(-0.4, 1.5 * y_values[np.isfinite(y_values)].max())
    bar_heights = [patch.get_data()[0].max() for patch in axes.patches if isinstance(patch, StepPatch)]
    max_bar_height = max(bar_heights, default=0)
    if max_bar_height > 0 and axes.get_yscale() == "linear":
        axes.set_ylim(top=min(axes.get_ylim()[1], MAX_Y_OVER_BARS * max_bar_height))
    _set_ticks(axes.xaxis, x_values)
    y_ticks = _set_ticks(axes.yaxis, y_values)
    axes.set_xlabel(panel.x_label)
    axes.set_ylabel(panel.y_label)
    axes.set_title(canvas.truncate_label(panel.title), y=1)
    return canvas.measure_max_width(map(_format_tick, y_ticks)) + LEFT_MARGIN


def _select_scale(requested_scale: str, values: np.ndarray) -> str:
    """Return `requested_scale`, or "linear" if `values` are within a factor of ten."""
    magnitudes = np.abs(values[np.isfinite(values)])
    if len(magnitudes) and magnitudes.max() > 10 * (magnitudes.min() or 1):
        return requested_scale
    return "linear"


def _set_ticks(axis: Axis, values: np.ndarray) -> list[float]:
    """Set and return the ticks of `axis`, which are integers if all finite `values` are."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "linear":
        is_integer = bool(np.all(values[np.isfinite(values)] % 1 == 0))
        locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=is_integer, min_n_ticks=1 if is_integer else 2)
        ticks = [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
    else:
        ticks = _compute_log_ticks(low, high, MIN_LOG_TICK_EXPONENT if axis.get_scale() == "log" else 0)
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: _format_tick(value)))
    return ticks


def _compute_log_ticks(low: float, high: float, min_exponent: int) -> list[float]:
    """Return powers of ten between `low` and `high`, and their multiples by 2 and 5 if they are few."""
    for mantissas in (1,), (1, 2, 5):
        factors = itertools.product((-1, 1), mantissas, range(min_exponent, MAX_TICK_EXPONENT + 1))
        candidates = [0, *(sign * mantissa * 10.0**exponent for sign, mantissa, exponent in factors)]
        ticks = sorted(tick for tick in candidates if low <= tick <= high)
        if len(ticks) > 2:
            break
    return ticks[:: len(ticks) // MAX_LOG_TICKS + 1]


def _format_tick(value: float) -> str:
    return f"{value:z,.12g}".replace("-", "−")
