"""The report sections of an automaton."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from gramdsl.api import Arc, Matrix, Plot, Section, Series, StateDiagram
from gramdsl.extension.fit_summary import annotate_title, build_metrics_table
from gramdsl.formalisms.automata.automaton import Automaton

COLUMNS = "method", "alpha", "states", "log_likelihood", "bic", "converged"
MAX_MATRIX_CELLS = 200_000  # in the matrix; the DOT file has every state


def generate_sections(
    automaton: Automaton, visit_counts: np.ndarray, metrics: dict[str, Any]
) -> Iterator[Section]:
    """Yield the state diagram, the next-symbol probabilities and the runs of Alergia."""
    columns = automaton.sources.tolist(), automaton.targets.tolist(), automaton.weights.tolist()
    arcs = list(
        map(Arc, *columns, [automaton.alphabet[symbol] for symbol in automaton.symbols], strict=False)
    )
    note = f"States: {len(automaton.names):,}. A double border marks one that can end a sequence."
    yield Section(
        "State diagram", figure=StateDiagram(automaton.names, arcs, automaton.stops, visit_counts), note=note
    )
    yield Section(
        "Next symbols",
        figure=_build_symbol_matrix(automaton, visit_counts),
        note="The most visited states come first.",
    )
    runs = metrics.get("tried", ())
    if len(runs) > 1:
        yield Section(
            annotate_title("Runs of Alergia", metrics),
            table=build_metrics_table(runs, COLUMNS),
            figure=_plot_runs(runs, metrics),
        )


def _build_symbol_matrix(automaton: Automaton, visit_counts: np.ndarray) -> Matrix:
    """Return the next-symbol probabilities of the states with the highest `visit_counts`."""
    states = np.argsort(-visit_counts, kind="stable")[
        : max(MAX_MATRIX_CELLS // (len(automaton.alphabet) + 1), 1)
    ]
    rows = np.full(len(visit_counts), -1)
    rows[states] = range(len(states))
    values = np.zeros((len(states), len(automaton.alphabet) + 1))
    is_displayed = rows[automaton.sources] >= 0
    np.add.at(
        values,
        (rows[automaton.sources[is_displayed]], automaton.symbols[is_displayed]),
        automaton.weights[is_displayed],
    )
    values[:, -1] = automaton.stops[states]
    return Matrix(
        "state",
        "next symbol",
        [automaton.names[state] for state in states],
        [*automaton.alphabet, "(stop)"],
        values,
    )


def _plot_runs(runs: list[dict[str, Any]], selected_run: dict[str, Any]) -> Plot:
    """Plot the BIC of `runs` against their state counts, and mark `selected_run`."""
    runs_by_method = defaultdict(list)
    for row in runs:
        runs_by_method[row["method"]].append(row)
    series = [
        Series(method, [row["states"] for row in rows], [row["bic"] for row in rows], "points")
        for method, rows in runs_by_method.items()
    ]
    selected_series = Series("chosen", [selected_run["states"]], [selected_run["bic"]], "ring")
    return Plot("states", "BIC", [*series, selected_series], x_scale="log")
