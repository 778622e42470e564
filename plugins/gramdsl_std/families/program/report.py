"""This module builds the tables and plots that describe a search for programs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gramdsl.api import Cell, Plot, Plots, Section, Series, format_sequence
from gramdsl.extension.cells import build_table

MAX_DISPLAYED_PROGRAMS = 5
MAX_DISPLAYED_STRINGS = 10
MAX_DISPLAYED_CHAINS = 6
METRIC_KEYS = "probability", "log_posterior", "log_prior", "log_likelihood", "precision", "recall"


def build_programs_table(programs: list[dict[str, Any]]) -> Sequence[Sequence[Cell]]:
    """Tabulate the metrics and the text of each of `programs`, which are entries of a model's summary."""
    rows = [
        {key: program[key] for key in METRIC_KEYS if key in program} | {"program": program["text"]}
        for program in programs
    ]
    return build_table(rows)


def build_strings_table(program: dict[str, Any], alphabet: tuple[str, ...]) -> list[list[Cell]]:
    """Tabulate the most probable strings of `program`, which is an entry of a model's summary."""
    strings = program["strings"][:MAX_DISPLAYED_STRINGS]
    rows = [[format_sequence(string["sequence"], alphabet), string["probability"]] for string in strings]
    return [["string", "probability"], *rows]


def build_search_sections(
    search_summary: dict[str, Any], history: dict[str, Any] | None, best_log_posterior: float
) -> Iterator[Section]:
    """Yield the sections on restarts, traces and the temperature ladder, for those that were recorded."""
    diagnostics = search_summary["chains"]
    if history:
        yield _build_restarts_section(history["restarts"], best_log_posterior)
        if history["traces"]["proposals"]:
            yield _build_traces_section(history["traces"], diagnostics.get("temperature"))
    if diagnostics:
        yield _build_ladder_section(diagnostics)


def _build_restarts_section(restarts: list[dict[str, Any]], best_log_posterior: float) -> Section:
    """Plot how far each of `restarts` ended below `best_log_posterior`, by factor count."""
    gaps_by_count: dict[int, dict[int, float]] = defaultdict(dict)
    for run_id, restart in enumerate(restarts, 1):
        if restart["log_posterior"] is not None:
            gaps_by_count[restart["factors"]][run_id] = max(best_log_posterior - restart["log_posterior"], 0)
    series = [
        Series(f"{count} factors" if count > 1 else "1 factor", list(gaps), list(gaps.values()), "points")
        for count, gaps in sorted(gaps_by_count.items())
    ]
    plot = Plot("run", "nats below the best program", series, y_scale="symlog")
    note = "The best program of each independent run. If several reach zero, a better program is unlikely."
    return Section("Restarts", figure=plot, note=note)


def _build_traces_section(traces: dict[str, Any], temperatures: list[float] | None) -> Section:
    """Plot the log posterior in `traces` for evenly spaced rungs, labelled with their `temperatures`."""
    log_posteriors = np.array(traces["log_posteriors"], float)
    rung_count = len(log_posteriors)
    displayed_rungs = np.unique(np.linspace(0, rung_count - 1, MAX_DISPLAYED_CHAINS).round().astype(int))
    series = []
    for rung in displayed_rungs:
        label = f"rung {rung + 1}"
        if temperatures:
            label += f", T = {temperatures[rung]:,.1f}"
        series.append(Series(label, traces["proposals"], log_posteriors[rung], "line"))
    note = "In the run that found the best program."
    if len(displayed_rungs) < rung_count:
        note += f" Of its {rung_count:,} rungs, {len(displayed_rungs)} are drawn."
    plot = Plot("proposals", "log posterior", series, y_scale="symlog")
    return Section("Chain traces", figure=plot, note=note)


def _build_ladder_section(diagnostics: dict[str, list[float]]) -> Section:
    """Tabulate and plot the sampler's `diagnostics`, each of which has a value for every rung."""
    rungs = list(range(1, max(map(len, diagnostics.values())) + 1))
    columns: dict[str, list[Any]] = {
        key.replace("_", " "): list(values) for key, values in diagnostics.items()
    }
    if "swap rate" in columns:
        columns["swap rate"][0] = None  # the coldest rung has none below it
    table = [["rung", *columns], *zip(rungs, *columns.values(), strict=True)]
    if len(rungs) == 1:
        return Section("The chain", table=table)
    panels = [
        Plot("rung", key, [Series("", rungs, values)], y_scale="log" if key == "temperature" else "linear")
        for key, values in columns.items()
    ]
    note = "A swap rate is with the rung below. A rate near zero disconnects the ladder."
    return Section("The ladder", table=table, figure=Plots(panels), note=note)
