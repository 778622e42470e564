"""This module draws trees. It uses no recursion, so their depth is not limited by the call stack."""

import textwrap
from dataclasses import dataclass, field

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from gramdsl.errors import InputError
from gramdsl.extension.figures import Tree, Trees
from gramdsl.report.drawing import canvas
from gramdsl.syntax.quoting import escape_unprintable

LEVEL_HEIGHT = 26
GAP = 9
MARGIN = 10
LABEL_CLEARANCE = 7  # between a label's centre and its branches
CAPTION_LINE_HEIGHT = canvas.FONT_SIZE * canvas.LINE_SPACING

MAX_CAPTION_LENGTH = 90  # per line
MAX_CAPTION_LINES = 4
MAX_LABEL_LENGTH = 40
MAX_NODE_COUNT = 50_000


@dataclass
class LayoutNode:
    """A layout node is a tree node with the horizontal extent of its subtree."""

    label: str
    depth: int
    children: list[LayoutNode] = field(default_factory=list)
    width: float = 0  # of the subtree
    center: float = 0  # of the label, from the subtree's left edge
    left: float = 0  # of the subtree: relative to the parent's during layout, and then to the root's

    @property
    def x(self) -> float:
        return self.left + self.center


@dataclass
class TreePanel:
    """A tree panel is one tree below its caption, at a position in the figure."""

    caption_lines: list[str]
    nodes: list[LayoutNode]  # in breadth-first order
    left: float = 0
    top: float = 0

    @property
    def width(self) -> float:
        return max([self.nodes[0].width, *map(canvas.measure_width, self.caption_lines)])

    @property
    def caption_height(self) -> float:
        return len(self.caption_lines) * CAPTION_LINE_HEIGHT + GAP if self.caption_lines else 0

    @property
    def height(self) -> float:
        return self.caption_height + self.nodes[-1].depth * LEVEL_HEIGHT + 2 * LABEL_CLEARANCE


def draw_trees(trees: Trees) -> Figure:
    """Draw each of `trees` below its caption."""
    panels = []
    remaining_node_count = MAX_NODE_COUNT
    for caption, tree in trees.captioned:
        nodes = _flatten_tree(tree, remaining_node_count)
        remaining_node_count -= len(nodes)
        _position_nodes(nodes)
        lines = textwrap.wrap(
            escape_unprintable(caption), MAX_CAPTION_LENGTH, max_lines=MAX_CAPTION_LINES, placeholder=" …"
        )
        panels.append(TreePanel(lines, nodes))
    figure = canvas.create_figure(*_position_panels(panels))
    for panel in panels:
        _draw_panel(figure, panel)
    return figure


def _flatten_tree(tree: Tree, max_node_count: int) -> list[LayoutNode]:
    """Return the nodes of `tree` in breadth-first order. Raise `InputError` above `max_node_count`."""
    queue = [(tree, _create_node(tree, 0))]
    for subtree, node in queue:
        node.children = [_create_node(child, node.depth + 1) for child in subtree.children]
        queue += zip(subtree.children, node.children, strict=True)
        if len(queue) > max_node_count:
            raise InputError(f"a picture of trees has at most {MAX_NODE_COUNT:,} nodes", hint="draw fewer")
    return [node for _, node in queue]


def _create_node(tree: Tree, depth: int) -> LayoutNode:
    return LayoutNode(canvas.truncate_label(tree.label, MAX_LABEL_LENGTH), depth)


def _position_nodes(nodes: list[LayoutNode]) -> None:
    """Position the subtrees in `nodes` side by side, with a parent midway between its outer children."""
    for node in reversed(nodes):
        children_width = 0.0
        for child in node.children:
            child.left = children_width
            children_width += child.width
        center = (node.children[0].x + node.children[-1].x) / 2 if node.children else 0
        half_label_width = (canvas.measure_width(node.label) + GAP) / 2
        shift = max(half_label_width - center, 0)
        for child in node.children:
            child.left += shift
        node.center = center + shift
        node.width = max(children_width, center + half_label_width) + shift
    for node in nodes:
        for child in node.children:
            child.left += node.left


def _position_panels(panels: list[TreePanel]) -> tuple[float, float]:
    """Position `panels` in rows that wrap at the page width, and return the size of the figure."""
    left = top = right = bottom = float(MARGIN)
    for panel in panels:
        if left > MARGIN and left + panel.width > canvas.PAGE_WIDTH:
            left = MARGIN
            top = bottom + 2 * MARGIN
        panel.left = left
        panel.top = top
        right = max(right, left + panel.width)
        bottom = max(bottom, top + panel.height)
        left += panel.width + 3 * MARGIN
    return right + MARGIN, bottom + MARGIN


def _draw_panel(figure: Figure, panel: TreePanel) -> None:
    """Draw the caption, labels and branches of `panel` on `figure`."""
    for index, line in enumerate(panel.caption_lines):
        y = panel.top + (index + 0.5) * CAPTION_LINE_HEIGHT
        canvas.draw_text(figure, panel.left, y, line, ha="left", color=canvas.GREY)
    left = panel.left + (panel.width - panel.nodes[0].width) / 2
    branches = []
    for node in panel.nodes:
        x = left + node.x
        y = panel.top + panel.caption_height + LABEL_CLEARANCE + node.depth * LEVEL_HEIGHT
        canvas.draw_text(
            figure, x, y, node.label, color=canvas.TEXT_COLOR if node.children else canvas.PALETTE[0]
        )
        for child in node.children:
            branches.append([(x, y + LABEL_CLEARANCE), (left + child.x, y + LEVEL_HEIGHT - LABEL_CLEARANCE)])
    transform = canvas.create_point_transform(figure)
    figure.add_artist(LineCollection(branches, colors=canvas.GREY, linewidths=0.7, transform=transform))
