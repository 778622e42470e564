"""This module fills a chart with rescaled probabilities, and again with logarithms if those underflow."""

import math
from collections.abc import Callable
from types import MethodType

import numpy as np

from gramdsl.algorithms.cancellation import SCALAR_OPERATION
from gramdsl.algorithms.charts.chart import LOG_SCALE_FACTOR, CellSplit, Chart
from gramdsl.algorithms.charts.inside import fill_log, fill_real
from gramdsl.algorithms.underflow import (
    MIN_EXACT_PRODUCT,
    compute_underflow_threshold,
    update_positive_minimum,
)
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import Array, Struct

MIN_SAFE_SCORE = -600.0  # above this log probability, whatever underflowed was negligible


class ExactFiller(Struct):
    """An exact filler selects, for each batch, the fastest semiring that gives exact scores."""

    chart: Chart
    fill_rescaled: Callable[[int], int]
    fill_logarithms: Callable[[int], int]
    minima: Array[float]  # the smallest non-zero value of each cell

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.minima = np.empty(len(chart.summaries))
        self.fill_rescaled = MethodType(fill_real, chart)
        self.fill_logarithms = MethodType(fill_log, chart)

    @entry
    def fill_batch(self, batch_start: int) -> int:
        """Fill the batch at index `batch_start` of the corpus's order, and return its end."""
        chart = self.chart
        end = self.fill_rescaled(batch_start)
        min_score = math.inf
        for index in range(batch_start, end):
            min_score = min(min_score, chart.scores[chart.substrings.corpus.order[index]])
        if min_score < MIN_SAFE_SCORE and self._detect_underflow():
            self.fill_logarithms(batch_start)
        return end

    @kernel
    def _detect_underflow(self) -> bool:
        """Return whether some value that is not truly zero is too small to be exact."""
        chart = self.chart
        min_weight = 1.0
        min_chain = 1.0
        min_value = 1.0
        is_rescaled = False
        for index in range(len(chart.weights)):
            min_weight = update_positive_minimum(min_weight, chart.weights[index])
        for index in range(len(chart.chain_weights)):
            min_chain = update_positive_minimum(min_chain, chart.chain_weights[index])
        for cell in range(1, chart.substrings.cell_count):
            values = chart.get_values(cell)
            minimum = 1.0
            for symbol in range(len(values)):
                minimum = update_positive_minimum(minimum, values[symbol])
            self.minima[cell] = minimum
            min_value = min(min_value, minimum)
            is_rescaled |= chart.summaries[cell].scale_exponent > 0

        threshold = compute_underflow_threshold(min_chain)
        if min_value < threshold:
            return True
        min_product = max(MIN_EXACT_PRODUCT / max(min_weight * min_chain, MIN_EXACT_PRODUCT), threshold)
        if not is_rescaled and min_value * min_value > min_product:
            return False
        stride = chart.binary.stride
        for cell in range(1, chart.substrings.cell_count):
            splits = chart.collect_splits(cell, 1.0)
            for index in range(len(splits)):
                split = splits[index]
                product = self.minima[split.left // stride] * self.minima[split.right // stride]
                if product * split.factor < min_product and self._has_underflowed_term(
                    cell, split, threshold
                ):
                    return True
            chart.poller.add_operations(SCALAR_OPERATION * len(splits))
        return False

    @kernel
    def _has_underflowed_term(self, cell: int, split: CellSplit, threshold: float) -> bool:
        """Return whether `split` derives a symbol whose value, before rescaling, was under `threshold`."""
        chart = self.chart
        values = chart.get_values(cell)
        rules = chart.binary.rules
        first_rule = chart.binary.first_rule
        threshold *= math.exp(
            (chart.summaries[cell].scale_exponent - chart.split_exponent) * LOG_SCALE_FACTOR
        )
        for head in range(len(first_rule) - 1):
            if values[head] >= threshold:
                continue
            for index in range(first_rule[head], first_rule[head + 1]):
                rule = rules[index]
                if rule.right < 0 or not chart.weights[index]:
                    continue
                if chart.inside[split.left + rule.left] and chart.inside[split.right + rule.right]:
                    return True
        return False


def compute_scores(chart: Chart) -> np.ndarray:
    """Return the log probability of each distinct sequence of `chart`'s data."""
    filler = ExactFiller(chart)
    batch_start = 0
    while batch_start < len(chart.scores):
        batch_start = filler.fill_batch(batch_start)
    return np.asarray(chart.scores)
