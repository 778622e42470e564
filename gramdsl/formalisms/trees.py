"""The labelled tree that parsers return and figures display."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tree:
    """A tree node with its ordered `children`. A leaf has none."""

    label: str
    children: tuple[Tree, ...] = ()
