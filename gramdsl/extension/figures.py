"""Figures as plain data. A plugin specifies their content, and the core draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gramdsl.formalisms.trees import Tree as Tree

FloatValues = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Series:
    """The points `(x[i], y[i])` of one legend entry, `label`. Points that are not finite are omitted.

    `style` is `line`, `curve` (a line with markers), `points`, `bars` (a histogram), or `ring` (a circle that
    highlights a selected point).
    """

    label: str
    x: FloatValues
    y: FloatValues
    style: Literal["line", "curve", "points", "bars", "ring"] = "curve"  # a curve is a line with points


@dataclass(frozen=True)
class Plot:
    """One pair of axes with any number of `series`. The scale `symlog` also allows values of 0 or less."""

    x_label: str
    y_label: str
    series: Sequence[Series]
    title: str = ""
    x_scale: Literal["linear", "log"] = "linear"
    y_scale: Literal["linear", "log", "symlog"] = "linear"


@dataclass(frozen=True)
class Plots:
    """The `panels` of one figure. Series with the same label share a colour and a legend entry."""

    panels: Sequence[Plot]


@dataclass(frozen=True)
class Matrix:
    """A heat map, in which `values[i, j]` is the probability for `rows[i]` and `columns[j]`.

    `row_label` and `column_label` are the axis titles. A large matrix is reduced to its first rows and their
    most probable columns.
    """

    row_label: str
    column_label: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: np.ndarray


@dataclass(frozen=True)
class Arc:
    """A transition between two indices into `StateDiagram.states`, with any emitted symbol as `label`."""

    source: int
    target: int
    probability: float
    label: str = ""


@dataclass(frozen=True)
class StateDiagram:
    """A complete state machine whose initial state has index 0. The core prunes it before drawing."""

    states: Sequence[str]  # their labels, which may have several lines
    arcs: Sequence[Arc]
    stops: FloatValues  # each state's probability of ending the sequence
    visits: FloatValues  # each state's relative frequency, in any unit; rare states are pruned first


@dataclass(frozen=True)
class Trees:
    """A figure of several trees. `captioned` has a `(caption, tree)` pair for each."""

    captioned: Sequence[tuple[str, Tree]]


Figure = Plot | Plots | Matrix | StateDiagram | Trees
