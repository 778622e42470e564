"""The report sections of an HMM."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from gramdsl.api import (
    Arc,
    Cell,
    Matrix,
    Plot,
    Plots,
    Section,
    Series,
    StateDiagram,
    annotate_title,
    build_metrics_table,
)
from gramdsl.extension.fit_summary import COLUMN_HEADINGS, describe_em_outcome
from gramdsl.syntax.quoting import escape_unprintable
from gramdsl_std.families.hmm.hmm import Hmm
from gramdsl_std.families.hmm.named_hmm import NamedHmm

COLUMNS = "states", "log_likelihood", "parameters", "bic", "aic", "held_out"
# These limit the emissions that are displayed for each state.
MAX_TABLE_SYMBOLS = 6
MIN_TABLE_PROBABILITY = 0.005
MAX_DIAGRAM_SYMBOLS = 2
MIN_DIAGRAM_PROBABILITY = 0.1


def generate_sections(named_hmm: NamedHmm, counts: Hmm, metrics: dict[str, Any]) -> Iterator[Section]:
    """Yield the selection of the state count, the state diagram and the probability tables."""
    tables = named_hmm.tables
    names = named_hmm.names
    yield _build_selection_section(metrics)
    note = "Each state shows its most probable symbols. A double border marks one that can end a sequence."
    yield Section("State diagram", figure=_build_diagram(named_hmm, counts), note=note)
    visit_counts = counts.emissions[1:].sum(1)
    fractions = visit_counts / max(visit_counts.sum(), 1e-300)
    rows: list[list[Cell]] = []
    for state, name in enumerate(names, 1):
        top_emissions = _format_top_emissions(named_hmm, state, MAX_TABLE_SYMBOLS, MIN_TABLE_PROBABILITY)
        rows.append([name, float(fractions[state - 1]), ", ".join(top_emissions)])
    yield Section("States", table=[["state", "fraction of tokens", "most probable symbols"], *rows])
    width = tables.state_count + tables.has_stops
    transitions = np.roll(tables.transitions, -1, axis=1)[:, :width]
    yield Section(
        "Transitions", figure=Matrix("from", "to", ["start", *names], [*names, "stop"][:width], transitions)
    )
    emissions = tables.emissions[1:]
    order = np.lexsort((-emissions.max(0), emissions.argmax(0)))  # grouped by most probable emitter
    symbols = [named_hmm.alphabet[symbol] for symbol in order]
    yield Section("Emissions", figure=Matrix("state", "symbol", names, symbols, emissions[:, order]))


def _format_top_emissions(
    named_hmm: NamedHmm, state: int, max_count: int, min_probability: float
) -> list[str]:
    """Format up to `max_count` emissions of `state`. All but the first must reach `min_probability`."""
    row = named_hmm.tables.emissions[state]
    best, *others = np.argsort(-row, kind="stable")[:max_count]
    symbols = [best, *(symbol for symbol in others if row[symbol] >= min_probability)]
    return [f"{escape_unprintable(named_hmm.alphabet[symbol])}: {row[symbol]:.2f}" for symbol in symbols]


def _build_diagram(named_hmm: NamedHmm, counts: Hmm) -> StateDiagram:
    """Return the state diagram of `named_hmm`, with the visit counts from `counts`."""
    transitions = named_hmm.tables.transitions
    labels = []
    for state, name in enumerate(named_hmm.names, 1):
        top_emissions = _format_top_emissions(named_hmm, state, MAX_DIAGRAM_SYMBOLS, MIN_DIAGRAM_PROBABILITY)
        labels.append("\n".join([name, *top_emissions]))
    pairs = np.argwhere(transitions).tolist()
    arcs = [Arc(source, target, float(transitions[source, target])) for source, target in pairs if target]
    return StateDiagram(["start", *labels], arcs, transitions[:, 0], counts.transitions.sum(1))


def _build_selection_section(metrics: dict[str, Any]) -> Section:
    """Plot the criterion by state count. Each amount of data has a panel, since their scales differ."""
    curve = metrics["curve"]
    state_count = metrics["states"]
    criterion = metrics["criterion"] if all(metrics["criterion"] in row for row in curve) else "bic"
    criterion_label = COLUMN_HEADINGS.get(criterion, "held-out log likelihood")
    restarts_by_origin = defaultdict(list)
    for restart in metrics["restarts"]:
        restarts_by_origin[f"{restart['start']} start"].append(restart)
    restarts = [_build_series(label, rows, criterion, "points") for label, rows in restarts_by_origin.items()]
    curve_series = [_build_series("best of each size", curve, criterion, "curve")]
    selected_rows = [row for row in curve if row["states"] == state_count]
    if selected_rows:
        curve_series.append(_build_series("chosen", selected_rows, criterion, "ring"))
    panels = {metrics["curve_tokens"]: curve_series}
    panels.setdefault(metrics["restart_tokens"], []).extend(restarts)
    plots = []
    for token_count, series in panels.items():
        panel_title = f"on {token_count:,} tokens"
        if token_count == metrics["tokens"]:
            panel_title = "on all the data" if len(panels) > 1 else ""
        plots.append(Plot("states", criterion_label, series, panel_title, "log"))
    note = f"The chosen number is {state_count:,}, and its {describe_em_outcome(metrics)}. "
    note += "Every restart is shown, by its kind of start; the worse ones were stopped early."
    title = annotate_title(f"{criterion_label[0].upper()}{criterion_label[1:]} by number of states", metrics)
    return Section(title, table=build_metrics_table(curve, COLUMNS), figure=Plots(plots), note=note)


def _build_series(
    label: str, rows: list[dict[str, Any]], key: str, style: Literal["curve", "points", "ring"]
) -> Series:
    return Series(
        label, [row["states"] for row in rows], np.array([row.get(key) for row in rows], float), style
    )
