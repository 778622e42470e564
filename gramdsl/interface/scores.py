"""The log probability of each row of a data set."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import override

import numpy as np

from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import format_list
from gramdsl.interface.row_results import ModelSubset, RowResults
from gramdsl.logs import LOG
from gramdsl.report.outline import SectionGroup
from gramdsl.syntax.quoting import quote


class Scores(RowResults):
    """A table with the `count`, `log_probability` and `covered` of each row of the data, in order.

    If any score is only a bound, there is also a column `is_lower_bound`.
    """

    log_probabilities: np.ndarray  # natural logs, one for each row whatever its count
    is_lower_bound: np.ndarray  # whether the true score may be higher by more than 0.01 nats
    covered: np.ndarray  # false if the model itself, without smoothing, is known not to produce the row
    total: float  # with counts
    unseen: list[str]  # symbols that the model has not seen
    figures: dict[str, float]  # for program text: its prior, likelihood, posterior, precision and recall

    def __init__(
        self, data: InputData, subsets: Iterable[ModelSubset], unsmoothed: bool, has_metrics: bool = False
    ) -> None:
        row_count = len(data.rows)
        self.log_probabilities = np.empty(row_count)
        self.is_lower_bound = np.empty(row_count, bool)
        self.covered = np.empty(row_count, bool)
        self.total = 0.0
        self.figures = {}
        unseen_symbols: set[str] = set()
        for rows, subset, model in subsets:
            if not isinstance(subset, RowTable):
                unseen_symbols |= set(subset.alphabet) - set(model.alphabet)
            unsmoothed_model = model.unsmoothed()
            bounds = unsmoothed_model.compute_score_bounds(subset)
            self.covered[rows] = bounds.upper[subset.rows] > -math.inf
            if not unsmoothed and unsmoothed_model is not model:
                bounds = model.compute_score_bounds(subset)
            self.log_probabilities[rows] = bounds.lower[subset.rows]
            self.is_lower_bound[rows] = bounds.is_lower_bound[subset.rows]
            self.total += float(bounds.lower @ subset.counts)
            if has_metrics:
                summary = model.summary()
                self.figures = {key: value for key, value in summary.items() if isinstance(value, float)}
        self.unseen = sorted(unseen_symbols)
        columns = {
            "count": data.row_weights,
            "log_probability": self.log_probabilities,
            "covered": self.covered,
        }
        if self.is_lower_bound.any():
            columns["is_lower_bound"] = self.is_lower_bound
        super().__init__("Scores", data, columns)
        self._log_warnings()

    def _log_warnings(self) -> None:
        """Warn of unseen symbols, of scores that are only bounds, and of a prior of zero."""
        if self.unseen:
            LOG.warning(f"Symbols that the model has not seen: {format_list(map(quote, self.unseen))}")
        if bounded_rows := (np.flatnonzero(self.is_lower_bound) + 1).tolist():
            LOG.warning(f"Rows whose scores are only lower bounds: {format_list(map(str, bounded_rows))}")
        if self.figures.get("log_prior") == -math.inf:
            LOG.warning(
                "The grammar cannot derive this program, so its prior is zero. Its likelihood still holds."
            )

    @property
    def totals(self) -> str:
        """The metrics and the total log probability, as text."""
        parts = [f"{key.replace('_', ' ')} {value:,.4f}" for key, value in self.figures.items()]
        relation = "≥ " if self.is_lower_bound.any() else ""
        return ", ".join([*parts, f"total {relation}{self.total:,.4f}"])

    @override
    def _build_display(self, is_rich: bool) -> SectionGroup:
        content = super()._build_display(is_rich)
        uncovered_count = int((~self.covered).sum())
        points = (
            [f"Rows that the model itself cannot produce: {uncovered_count:,}."] if uncovered_count else []
        )
        return replace(
            content, introduction=f"In nats: {self.totals}. {content.introduction}".strip(), points=points
        )
