"""This module compares a model of inputs and outputs with the rows that it was fitted to."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from gramdsl.data.row_table import RowTable
from gramdsl.errors import InputError
from gramdsl.extension.cells import Cell, format_single_line
from gramdsl.extension.figures import Plot, Series
from gramdsl.extension.models import Model
from gramdsl.extension.sections import Section
from gramdsl.report.table_summary import parse_numbers
from gramdsl.report.worst_fits import BOUND_NOTE, MAX_DISPLAYED_ROWS, get_score_cell, subsample_for_scoring
from gramdsl.storage.data_sample import TableSample

TITLE = "The worst-fitted rows"
MAX_PLOTTED_POINTS = 2000


def build_prediction_sections(model: Model, sample: TableSample) -> Iterator[Section]:
    """Yield a plot of the predictions of `model` for `sample`, and a table of the least probable rows."""
    data = subsample_for_scoring(model, sample.data)
    if not len(data.counts):
        yield Section(TITLE, note="The rows are too slow for a report to score. `gramdsl score` can.")
        return
    bounds = model.compute_score_bounds(data)
    predictions: list[dict[str, Any]] = []
    with contextlib.suppress(InputError):  # a family need not predict
        predictions = model.predict(data)
    if plot := _plot_predictions(data, predictions[:MAX_PLOTTED_POINTS]):
        note = "The prediction is the posterior mean, without noise."
        yield Section("Predicted against observed", figure=plot, note=note)

    table: list[list[Cell]] = [[*data.columns, "count", "log probability"]]
    if predictions:
        table[0].append("predicted")
    cells = data.decode_items()
    indices = np.argsort(bounds.lower, kind="stable")[:MAX_DISPLAYED_ROWS]
    for index in indices:
        table.append(
            [*map(format_single_line, cells[index]), int(data.counts[index]), get_score_cell(bounds, index)]
        )
        if predictions:
            table[-1].append(format_single_line(predictions[index]["output"]))

    note = "The log probability is the one that `gramdsl score` gives."
    if bounds.is_lower_bound[indices].any():
        note += BOUND_NOTE
    if len(data.counts) < sample.distinct_count:
        note += f" Of the {sample.distinct_count:,} distinct rows, {len(data.counts):,} were scored."
    yield Section(TITLE, table=table, note=note)


def _plot_predictions(data: RowTable, predictions: list[dict[str, Any]]) -> Plot | None:
    """Plot the outputs in `data` and their `predictions`, or return None unless they are real numbers.

    The x axis is the input if that is a single number, and otherwise the prediction.
    """
    outputs = (prediction["output"] for prediction in predictions)
    means = np.array([output if isinstance(output, float) else np.nan for output in outputs])
    if np.isnan(means).all():
        return None
    *inputs, observed = (
        np.array(parse_numbers(data.decode_column(index)[: len(means)].tolist()))
        for index in range(len(data.columns))
    )
    if not len(observed):
        return None
    y_label = data.columns[-1]
    if len(inputs) == 1 and len(inputs[0]):
        x, x_label = inputs[0], data.columns[0]
    else:
        x, x_label = means, f"predicted {y_label}"
    order = np.argsort(x)
    series = [Series("observed", x, observed, "points"), Series("predicted", x[order], means[order], "line")]
    return Plot(x_label, y_label, series)
