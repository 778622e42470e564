"""This module tabulates the sequences that a model fits worst."""

from collections.abc import Iterator

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import RowTable
from gramdsl.evaluation.subsampling import MAX_SCORING_WORK, subsample_counts
from gramdsl.extension.cells import Bound, Cell, format_sequence
from gramdsl.extension.models import Model, ScoreBounds
from gramdsl.extension.sections import Section
from gramdsl.storage.data_sample import SequenceSample

TITLE = "The worst-fitted sequences"
MAX_DISPLAYED_ROWS = 10
BOUND_NOTE = " A value marked ≥ or ≤ is only a bound, so that fit may be better than it looks."


def build_worst_fit_sections(model: Model, sample: SequenceSample) -> Iterator[Section]:
    """Yield a table of the sequences in `sample` whose frequency `model` underestimates most.

    Ranking by probability per symbol alone would list the short sequences even under the true model.
    """
    data = subsample_for_scoring(model, sample.data)
    if not len(data.counts):
        yield Section(TITLE, note="The sequences are too long for a report to score. `gramdsl score` can.")
        return
    bounds = model.compute_score_bounds(data)
    is_bound = bounds.is_lower_bound
    log_frequencies = np.log(data.counts / sample.histograms.sequence_count)
    shortfalls = (log_frequencies - bounds.lower) / (data.lengths + 1)
    indices = np.argsort(-shortfalls, kind="stable")[:MAX_DISPLAYED_ROWS]
    table: list[list[Cell]] = [["sequence", "count", "length", "log probability", "shortfall"]]
    for index in indices:
        shortfall = float(shortfalls[index])
        table.append(
            [
                format_sequence(data.sequence(index), data.alphabet),
                int(data.counts[index]),
                int(data.lengths[index]),
                get_score_cell(bounds, index),
                Bound(shortfall, "≤") if is_bound[index] else shortfall,
            ]
        )
    note = "The shortfall is the gap between a sequence's probability and its frequency, in nats a symbol."
    if is_bound[indices].any():
        note += BOUND_NOTE
    if len(data.counts) < sample.distinct_count:
        note += f" Of the {sample.distinct_count:,} distinct sequences, {len(data.counts):,} were scored."
        note += " `gramdsl score` scores them all."
    yield Section(TITLE, table=table, note=note)


def get_score_cell(bounds: ScoreBounds, index: int) -> float:
    """Return the score at `index` in `bounds`, as a `Bound` if it is not exact."""
    score = float(bounds.lower[index])
    return Bound(score, "≥") if bounds.is_lower_bound[index] else score


def subsample_for_scoring[DataT: (Dataset, RowTable)](model: Model, data: DataT) -> DataT:
    """Select random sequences of `data`, with their full counts, within the scoring budget for `model`."""
    data = data.replace_counts(np.where(model.scoring_work(data.lengths) <= MAX_SCORING_WORK, data.counts, 0))
    return data.replace_counts(np.where(subsample_counts(data, [model]) > 0, data.counts, 0))
