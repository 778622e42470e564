"""This module lays out a graph with Graphviz's `dot`, which receives only sizes and so needs no fonts."""

from collections import defaultdict
from dataclasses import dataclass

import pygraphviz

from gramdsl.report.drawing.canvas import POINTS_PER_INCH

type Point = tuple[float, float]
type Size = tuple[float, float]

# A diagram of this size in points is legible when scaled to a printed page.
MAX_WIDTH = 640
MAX_HEIGHT = 850
MAX_COLUMN_COUNT = 4  # of a layout that is wrapped to fit the page
MIN_COLUMN_HEIGHT = 5  # in ranks
NODE_ATTRIBUTES = {"shape": "box", "style": "rounded", "fixedsize": True, "label": ""}


@dataclass(frozen=True)
class LayoutEdge:
    """A layout edge joins two nodes, and reserves space for a label."""

    source: int
    target: int
    label_size: Size | None
    weight: int  # a higher weight keeps the edge shorter and straighter


@dataclass(frozen=True)
class Route:
    """A route is the geometry of one edge."""

    curve: list[Point]  # cubic Bézier control points, ending at the base of the arrowhead
    tip: Point
    label_position: Point | None


@dataclass(frozen=True)
class GraphLayout:
    """A graph layout has coordinates in points, right and down from the top left corner."""

    size: Size
    positions: dict[int, Point]  # of the node centres
    routes: list[Route]

    @property
    def overflow(self) -> float:
        """The size relative to a page. Excess width is penalised more, since a screen scrolls vertically."""
        return max((self.size[0] / MAX_WIDTH) ** 2, self.size[1] / MAX_HEIGHT)


def compute_layout(node_sizes: dict[int, Size], edges: list[LayoutEdge]) -> GraphLayout:
    """Lay out a graph left to right if that fits a page, and otherwise with the least overflow.

    The alternatives are top to bottom, in one or more columns. `edges` must begin with a spanning tree.
    """
    ranks = _assign_ranks(edges, len(node_sizes))
    horizontal_layout = _run_dot(node_sizes, edges, ranks, "LR")
    if horizontal_layout.overflow <= 1:
        return horizontal_layout
    layouts = [horizontal_layout, _run_dot(node_sizes, edges, ranks, "TB")]
    for column_count in range(2, MAX_COLUMN_COUNT + 1):
        column_height = max(ranks.values()) // column_count + 1
        if layouts[-1].size[1] > MAX_HEIGHT and column_height >= MIN_COLUMN_HEIGHT:
            layouts.append(_run_dot(node_sizes, edges, _assign_ranks(edges, column_height), "TB"))
    return min(layouts, key=lambda layout: layout.overflow)


def _assign_ranks(edges: list[LayoutEdge], column_height: int) -> dict[int, int]:
    """Give each node of `edges` the first rank after its parent's that none of its neighbours has.

    As the depth increases, the rank rises to `column_height`, falls back to 0, and repeats.
    """
    neighbors = defaultdict(set)
    for edge in edges:
        neighbors[edge.source].add(edge.target)
        neighbors[edge.target].add(edge.source)
    period = 2 * column_height
    depths = {edges[0].source: 0}
    ranks = {edges[0].source: 0}
    for edge in edges:
        if edge.target in ranks:
            continue
        used_ranks = {ranks.get(neighbor) for neighbor in neighbors[edge.target]}
        min_depth = depths[edge.source] + 1
        for depth in range(min_depth, min_depth + period):
            rank = column_height - abs(depth % period - column_height)
            if rank not in used_ranks:
                break
        else:
            depth = min_depth
            rank = max(ranks.values()) + 1
        depths[edge.target] = depth
        ranks[edge.target] = rank
    return ranks


def _run_dot(
    node_sizes: dict[int, Size], edges: list[LayoutEdge], ranks: dict[int, int], direction: str
) -> GraphLayout:
    """Run `dot` in `direction`, with each edge oriented from its lower rank in `ranks`."""
    graph = pygraphviz.AGraph(directed=True, strict=False, rankdir=direction, nodesep=0.1, ranksep=0.2)
    for node, (width, height) in node_sizes.items():
        graph.add_node(
            node, width=width / POINTS_PER_INCH, height=height / POINTS_PER_INCH, **NODE_ATTRIBUTES
        )
    endpoints = [sorted((edge.source, edge.target), key=ranks.__getitem__) for edge in edges]
    for key, (edge, (tail, head)) in enumerate(zip(edges, endpoints, strict=True)):
        arrow_direction = "forward" if tail == edge.source else "back"
        label = _create_placeholder_label(edge.label_size)
        graph.add_edge(tail, head, key, dir=arrow_direction, weight=edge.weight, label=label, arrowsize=0.55)
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def parse_point(text: str) -> Point:
        x, y = map(float, text.split(",")[-2:])
        return x - left, top - y

    routes = []
    for key, (edge, (tail, head)) in enumerate(zip(edges, endpoints, strict=True)):
        attributes = graph.get_edge(tail, head, key).attr
        tip, *curve = map(parse_point, attributes["pos"].split())
        label_position = parse_point(attributes["lp"]) if edge.label_size else None
        routes.append(Route(curve if tail == edge.source else curve[::-1], tip, label_position))
    positions = {node: parse_point(graph.get_node(node).attr["pos"]) for node in node_sizes}
    return GraphLayout((right - left, top - bottom), positions, routes)


def _create_placeholder_label(size: Size | None) -> str:
    """Return an empty DOT label that occupies `size`."""
    if size is None:
        return ""
    dimensions = f'FIXEDSIZE="TRUE" WIDTH="{size[0]:.0f}" HEIGHT="{size[1]:.0f}"'
    return f'<<TABLE BORDER="0" CELLPADDING="0" CELLSPACING="0" {dimensions}><TR><TD></TD></TR></TABLE>>'
