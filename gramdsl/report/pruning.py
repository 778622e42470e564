"""This module reduces a state diagram or a matrix to a size that can be drawn legibly."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from gramdsl.extension.figures import Arc, Matrix, StateDiagram

MAX_STATES = 48
BASE_LINK_COUNT = 12
LINKS_PER_STATE = 1.5  # allowed in addition to `BASE_LINK_COUNT`
MIN_VISIBLE_PROBABILITY = 0.01  # a less probable link is drawn only to connect a state
MAX_MATRIX_ROWS = 50
MAX_MATRIX_COLUMNS = 50


@dataclass(frozen=True)
class Link:
    """A link combines all the arcs from one state to another."""

    source: int
    target: int
    arcs: list[Arc]  # the most probable first
    probability: float
    flow: float  # `probability` times the visits to `source`


@dataclass(frozen=True)
class PrunedDiagram:
    """A pruned diagram is the subset of the states and links of `original` that is drawn."""

    original: StateDiagram
    states: list[int]
    links: list[Link]  # begins with a spanning tree from the start state, parents first
    omission_note: str


def prune_diagram(diagram: StateDiagram) -> PrunedDiagram:
    """Select the states and links of `diagram` that have the highest flow.

    Each selected state keeps a path from the start state, and its most probable link to another one.
    """
    links_by_state, spanning_tree = _grow_spanning_tree(diagram)
    candidates = [
        link for links in links_by_state.values() for link in links if link.target in links_by_state
    ]
    candidates.sort(key=lambda link: -link.flow)
    best_exits = {link.source: link for link in reversed(candidates) if link.source != link.target}
    selected = {(link.source, link.target): link for link in [*spanning_tree, *best_exits.values()]}
    max_link_count = BASE_LINK_COUNT + LINKS_PER_STATE * len(links_by_state)
    for link in candidates:
        if len(selected) < max_link_count and link.probability >= MIN_VISIBLE_PROBABILITY:
            selected[link.source, link.target] = link
    states = list(links_by_state)
    links = list(selected.values())
    return PrunedDiagram(diagram, states, links, _describe_omissions(diagram, len(states), links))


def _grow_spanning_tree(diagram: StateDiagram) -> tuple[dict[int, list[Link]], list[Link]]:
    """Grow a tree from the start state of `diagram`, always by the link to a new state with the highest flow.

    Return the outgoing links of each state in the tree, and the links of the tree.
    """
    arcs_by_source = defaultdict(list)
    for arc in diagram.arcs:
        arcs_by_source[arc.source].append(arc)
    links_by_state = {0: _merge_arcs(arcs_by_source[0], diagram.visits[0])}
    tree = []
    while len(links_by_state) < MAX_STATES:
        frontier = (
            link for links in links_by_state.values() for link in links if link.target not in links_by_state
        )
        link = max(frontier, key=lambda link: link.flow, default=None)
        if link is None:
            break
        links_by_state[link.target] = _merge_arcs(arcs_by_source[link.target], diagram.visits[link.target])
        tree.append(link)
    return links_by_state, tree


def _merge_arcs(arcs: list[Arc], source_visits: float) -> list[Link]:
    """Merge `arcs`, which leave one state, into one link per target."""
    parallel_arcs = defaultdict(list)
    for arc in sorted(arcs, key=lambda arc: -arc.probability):
        parallel_arcs[arc.source, arc.target].append(arc)
    links = []
    for (source, target), group in parallel_arcs.items():
        probability = sum(arc.probability for arc in group)
        links.append(Link(source, target, group, probability, probability * float(source_visits)))
    return links


def _describe_omissions(diagram: StateDiagram, state_count: int, links: list[Link]) -> str:
    """Describe what `diagram` has besides the `state_count` states and the `links` that are drawn."""
    omitted_state_count = len(diagram.states) - state_count
    arc_count = sum(len(link.arcs) for link in links)
    if not omitted_state_count and arc_count == len(diagram.arcs):
        return ""
    total_flow = np.dot(diagram.visits, 1 - np.array(diagram.stops))
    fraction = min(sum(link.flow for link in links) / (total_flow or 1), 0.999)  # never rounded to 100%
    note = (
        f"The {arc_count:,} arcs drawn, of {len(diagram.arcs):,}, carry {fraction:.1%} of all transitions. "
    )
    if omitted_state_count:
        note += f"States left out: {omitted_state_count:,}. "
    return note + "The DOT file has them all."


def crop_matrix(matrix: Matrix) -> tuple[Matrix, str]:
    """Return the first rows of `matrix` with the columns whose sums are largest, and a note on omissions."""
    values = matrix.values[:MAX_MATRIX_ROWS]
    column_indices = np.sort(np.argsort(-values.sum(0), kind="stable")[:MAX_MATRIX_COLUMNS])
    cropped = replace(
        matrix,
        rows=matrix.rows[:MAX_MATRIX_ROWS],
        columns=[matrix.columns[index] for index in column_indices],
        values=values[:, column_indices],
    )
    selections = []
    if len(matrix.rows) > MAX_MATRIX_ROWS:
        selections.append(f"the first {MAX_MATRIX_ROWS} of {len(matrix.rows):,} rows")
    if len(matrix.columns) > MAX_MATRIX_COLUMNS:
        selections.append(f"the {MAX_MATRIX_COLUMNS} most probable of {len(matrix.columns):,} columns")
    return cropped, f"Drawn: {' and '.join(selections)}. The CSV file has them all." if selections else ""
