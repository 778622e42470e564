"""This module draws state diagrams. Line width shows probability, and a double border marks a final state."""

import numpy as np
from matplotlib.collections import PatchCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path

from gramdsl.report.drawing import canvas
from gramdsl.report.drawing.layout import LayoutEdge, Point, Route, Size, compute_layout
from gramdsl.report.pruning import MIN_VISIBLE_PROBABILITY, Link, PrunedDiagram

ENTRY_NODE = -1  # the invisible source of the arrow to the start state
ENTRY_EDGE = LayoutEdge(ENTRY_NODE, 0, None, weight=10)
ENTRY_PROBABILITY = 0.5  # only for the width of its line
MAX_FLOW_WEIGHT = 8  # added to the layout weight of the link with the highest flow

MARGIN = 8
PADDING = 5
BORDER_GAP = 2
CORNER_RADIUS = 7
LINE_HEIGHT = canvas.SMALL_FONT_SIZE * canvas.LINE_SPACING
ARROWHEAD_HALF_WIDTH = 0.35  # times its length
STATE_COLOR = "#eaf3f9"

MAX_LINK_LINES = 3
MAX_ARC_LABEL_LENGTH = 14
MAX_STATE_LABEL_LENGTH = 22


def draw_diagram(pruned: PrunedDiagram) -> Figure:
    """Lay out and draw the states and links of `pruned`."""
    state_labels = {state: _format_state_label(pruned, state) for state in pruned.states}
    link_labels = list(map(_format_link_label, pruned.links))
    state_sizes = {state: _measure_state(lines) for state, lines in state_labels.items()}
    max_flow = max((link.flow for link in pruned.links), default=0) or 1
    edges = [
        LayoutEdge(
            link.source, link.target, _measure_label(lines), 1 + round(MAX_FLOW_WEIGHT * link.flow / max_flow)
        )
        for link, lines in zip(pruned.links, link_labels, strict=True)
    ]
    layout = compute_layout({ENTRY_NODE: (1, 1)} | state_sizes, [ENTRY_EDGE, *edges])

    figure = canvas.create_figure(layout.size[0] + 2 * MARGIN, layout.size[1] + 2 * MARGIN)
    _draw_routes(figure, layout.routes, [ENTRY_PROBABILITY, *(link.probability for link in pruned.links)])
    label_backgrounds = []  # they keep a label legible where a line crosses it
    for route, lines in zip(layout.routes[1:], link_labels, strict=True):
        position = route.label_position or route.tip
        label_backgrounds.append(_create_box(position, _measure_label(lines), BORDER_GAP))
        _draw_label(figure, position, lines, canvas.SMALL_FONT_SIZE)
    boxes = []
    for state, lines in state_labels.items():
        position = layout.positions[state]
        boxes.append(_create_box(position, state_sizes[state], 0))
        if pruned.original.stops[state] >= MIN_VISIBLE_PROBABILITY:
            boxes.append(_create_box(position, state_sizes[state], BORDER_GAP))
        _draw_label(figure, position, lines, canvas.FONT_SIZE)
    transform = canvas.create_point_transform(figure, MARGIN)
    figure.add_artist(PatchCollection(label_backgrounds, transform=transform, fc="white", lw=0))
    figure.add_artist(
        PatchCollection(boxes, transform=transform, fc=STATE_COLOR, ec=canvas.PALETTE[0], lw=0.8)
    )
    return figure


def _format_state_label(pruned: PrunedDiagram, state: int) -> list[str]:
    """Return the lines of the label of `state`, followed by its stop probability."""
    label = pruned.original.states[state]
    lines = [canvas.truncate_label(line, MAX_STATE_LABEL_LENGTH) for line in label.split("\n")]
    stop_probability = pruned.original.stops[state]
    if stop_probability >= MIN_VISIBLE_PROBABILITY:
        lines.append(f"stop {canvas.format_probability(stop_probability)}")
    return lines


def _format_link_label(link: Link) -> list[str]:
    """Return a line for each of the most probable arcs of `link`, and one for the remainder."""
    displayed_arcs = link.arcs if len(link.arcs) <= MAX_LINK_LINES else link.arcs[: MAX_LINK_LINES - 1]
    entries = [
        (canvas.truncate_label(arc.label, MAX_ARC_LABEL_LENGTH), arc.probability) for arc in displayed_arcs
    ]
    if remaining_arcs := link.arcs[len(displayed_arcs) :]:
        entries.append((f"{len(remaining_arcs):,} others", sum(arc.probability for arc in remaining_arcs)))
    lines = []
    for label, probability in entries:
        probability_text = canvas.format_probability(probability)
        lines.append(f"{label}: {probability_text}" if label else probability_text)
    return lines


def _measure_label(lines: list[str]) -> Size:
    return canvas.measure_max_width(lines) + PADDING, len(lines) * LINE_HEIGHT + BORDER_GAP


def _measure_state(lines: list[str]) -> Size:
    """Return the size of the box around `lines`, of which the first is in the larger font."""
    width, height = _measure_label(lines)
    return max(width, canvas.measure_width(lines[0]) + PADDING) + 2 * PADDING, height + 2 * PADDING


def _draw_label(figure: Figure, center: Point, lines: list[str], first_font_size: float) -> None:
    for index, line in enumerate(lines):
        y = center[1] + (index - (len(lines) - 1) / 2) * LINE_HEIGHT
        font_size = first_font_size if index == 0 else canvas.SMALL_FONT_SIZE
        canvas.draw_text(figure, center[0] + MARGIN, y + MARGIN, line, size=font_size)


def _create_box(center: Point, size: Size, inset: float) -> FancyBboxPatch:
    """Create a rounded box at `center`, `inset` points inside `size`."""
    width = size[0] - 2 * inset
    height = size[1] - 2 * inset
    corner = center[0] - width / 2, center[1] - height / 2
    radius = min(CORNER_RADIUS - inset, height / 2)
    return FancyBboxPatch(corner, width, height, f"round,pad=0,rounding_size={radius}")


def _draw_routes(figure: Figure, routes: list[Route], probabilities: list[float]) -> None:
    """Draw `routes` as arrows, darker and wider for higher `probabilities`."""
    curves = [Path(route.curve, [Path.MOVETO, *[Path.CURVE4] * (len(route.curve) - 1)]) for route in routes]
    weights = np.array(probabilities)
    greys = np.repeat(0.6 - 0.35 * np.sqrt(weights.clip(0, 1))[:, None], 3, axis=1)
    lines = PathCollection(curves, facecolors="none", edgecolors=greys, linewidths=0.5 + 1.1 * weights)
    arrowheads = PolyCollection(list(map(_compute_arrowhead, routes)), facecolors=greys, linewidths=0)
    transform = canvas.create_point_transform(figure, MARGIN)
    for collection in lines, arrowheads:
        collection.set_transform(transform)
        figure.add_artist(collection)


def _compute_arrowhead(route: Route) -> np.ndarray:
    """Return the three vertices of the arrowhead of `route`."""
    base = np.array(route.curve[-1])
    tip = np.array(route.tip)
    normal = ARROWHEAD_HALF_WIDTH * (tip - base)[::-1] * (1, -1)
    return np.array([tip, base + normal, base - normal])
