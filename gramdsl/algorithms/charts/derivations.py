"""This module extracts a sequence's most probable derivations, in order, from a chart of Viterbi scores.

A derivation is encoded as a rank at each node: 0 for the node's best expansion, 1 for the next. Each further
derivation raises one rank of a previous one, and takes the best expansion at all later nodes (Lawler 1972).
"""

import heapq
import itertools
import math
from collections.abc import Iterator

import numpy as np

from gramdsl.algorithms.charts.chart import Chart
from gramdsl.algorithms.charts.semirings import LOG_ZERO_THRESHOLD
from gramdsl.algorithms.charts.substrings import EMPTY_CELL
from gramdsl.errors import InputError
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct

MAX_DERIVATION_NODES = 100_000


class ChartItem(Struct):
    """An item is a symbol that must derive the substring of a cell."""

    symbol: I32
    cell: I32


class DerivationExtractor(Struct):
    """An extractor lists derivations from the chart's current batch, as original rules in prefix order."""

    chart: Chart
    stack: Array[ChartItem]
    ranks: Array[int]  # by node, including auxiliary nodes
    losses: Array[float]  # by node, the decrease in score from raising its rank
    rules: Array[I32]  # of the derivations, concatenated
    rule_count: int
    offsets: Array[int]  # of the derivations in `rules`
    # The last expansion that was selected:
    score: float
    rule_index: int
    split_position: int

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.stack = ChartItem.array(MAX_DERIVATION_NODES + 2)
        self.ranks = np.empty(MAX_DERIVATION_NODES, int)
        self.losses = np.empty(MAX_DERIVATION_NODES)
        self.rules = np.empty(2 * MAX_DERIVATION_NODES, np.int32)
        self.offsets = np.zeros(len(chart.scores) + 1, int)

    def iterate_best_derivations(self) -> Iterator[list[int]]:
        """Yield the best derivation of each sequence in the batch, or an empty list if it has none."""
        index = self.chart.substrings.batch_start
        batch_end = self.chart.substrings.batch_end
        while index < batch_end:
            sequence_count = self._extract_best_derivations(index)
            _raise_if_too_large(sequence_count)
            rules = self._get_rules()
            for start, end in itertools.pairwise(np.asarray(self.offsets)[: sequence_count + 1].tolist()):
                yield rules[start:end]
            index += sequence_count

    def iterate_ranked_derivations(self, row: int, max_count: int) -> Iterator[tuple[float, list[int]]]:
        """Yield up to `max_count` derivations of `row`, which must have one, with their log probabilities."""
        queue: list[tuple[float, list[int]]] = [(-float(self.chart.scores[row]), [])]
        for remaining_count in reversed(range(max_count)):
            if not queue:
                return
            cost, ranks = heapq.heappop(queue)
            np.asarray(self.ranks)[: len(ranks)] = ranks
            self.rule_count = 0
            node_count = self.extract_derivation(row, len(ranks), True)
            _raise_if_too_large(node_count)
            losses = np.asarray(self.losses)[:node_count].tolist()
            yield -cost, self._get_rules()
            for node in range(max(len(ranks) - 1, 0), node_count):
                if losses[node] < math.inf:
                    next_ranks = ranks + [0] * (node + 1 - len(ranks))
                    next_ranks[node] += 1
                    heapq.heappush(queue, (cost + losses[node], next_ranks))
            if len(queue) > 2 * remaining_count:
                queue = heapq.nsmallest(remaining_count, queue)

    def _get_rules(self) -> list[int]:
        rules: list[int] = np.asarray(self.rules)[: self.rule_count].tolist()
        return rules

    @entry
    def _extract_best_derivations(self, start: int) -> int:
        """Extract the best derivations from index `start` of the corpus's order, until `rules` is full.

        Return the number of sequences, or 0 if a derivation is too large.
        """
        substrings = self.chart.substrings
        count = 0
        self.rule_count = 0
        while start + count < substrings.batch_end and self.rule_count <= MAX_DERIVATION_NODES:
            row = substrings.corpus.order[start + count]
            if self.chart.scores[row] > -math.inf and not self.extract_derivation(row, 0, False):
                return 0
            count += 1
            self.offsets[count] = self.rule_count
        return count

    @entry
    def extract_derivation(self, row: int, rank_count: int, needs_losses: bool) -> int:
        """Append the derivation of `row` that has the first `rank_count` of `ranks`, and then rank 0.

        Return its node count, or 0 if it is too large. `losses` is valid only if `needs_losses`.
        """
        depth = self._push_item(0, 0, self.chart.substrings.root_cells[row])
        for node in range(MAX_DERIVATION_NODES):
            if not depth:
                return node
            depth -= 1
            symbol = self.stack[depth].symbol
            cell_index = self.stack[depth].cell
            selected_rank = self.ranks[node] if node < rank_count else 0
            last_rank = selected_rank + 1 if needs_losses else selected_rank
            self.score = math.inf
            for rank in range(last_rank + 1):
                previous_score = self.score
                self._select_next_expansion(symbol, cell_index)
                self.losses[node] = previous_score - self.score
                if rank == selected_rank:
                    depth = self._apply_expansion(cell_index, depth)
        return 0

    @kernel
    def _apply_expansion(self, cell_index: int, depth: int) -> int:
        """Append the selected rule, push its children over the cell's parts, and return the new `depth`."""
        cell = self.chart.substrings.cells[cell_index]
        span_cells = self.chart.substrings.span_cells
        rule = self.chart.binary.rules[self.rule_index]
        if self.rule_index < len(self.chart.closure.weights):  # it is not auxiliary
            self.rules[self.rule_count] = self.rule_index
            self.rule_count += 1
        depth = self._push_item(depth, rule.right, span_cells[cell.suffix_offset + self.split_position])
        return self._push_item(depth, rule.left, span_cells[cell.prefix_offset + self.split_position])

    @kernel
    def _push_item(self, depth: int, symbol: int, cell_index: int) -> int:
        """Push an item unless `symbol` is `NO_SYMBOL`, and return the stack's new `depth`."""
        if symbol < 0:
            return depth
        self.stack[depth].symbol = symbol
        self.stack[depth].cell = cell_index
        return depth + 1

    @kernel
    def _select_next_expansion(self, symbol: int, cell_index: int) -> None:
        """Select the next expansion of `symbol` at `cell_index`, by descending score, then rule and split."""
        chart = self.chart
        cell = chart.substrings.cells[cell_index]
        span_cells = chart.substrings.span_cells
        previous_score = self.score
        previous_key = (self.rule_index, self.split_position)
        self.score = -math.inf
        for index in range(chart.binary.first_rule[symbol], chart.binary.first_rule[symbol + 1]):
            rule = chart.binary.rules[index]
            if rule.terminal >= 0:
                if cell.length != 1 or cell.symbol != rule.terminal:
                    continue
            elif rule.left < 0 and cell_index != EMPTY_CELL:
                continue
            for position in range(0 if rule.right >= 0 else cell.length, cell.length + 1):
                score = chart.weights[index]
                if rule.left >= 0:
                    score += chart.get_values(span_cells[cell.prefix_offset + position])[rule.left]
                if rule.right >= 0:
                    score += chart.get_values(span_cells[cell.suffix_offset + position])[rule.right]
                is_later = score < previous_score or (
                    score == previous_score and (index, position) > previous_key
                )
                if is_later and score > max(self.score, LOG_ZERO_THRESHOLD):
                    self.score = score
                    self.rule_index = index
                    self.split_position = position


def _raise_if_too_large(count: int) -> None:
    """Raise an `InputError` if `count` is 0, by which the kernels report that a derivation is too large."""
    if not count:
        raise InputError(f"a parse would have more than {MAX_DERIVATION_NODES:,} nodes")
