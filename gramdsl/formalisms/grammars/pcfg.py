"""Probabilistic context-free grammars."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from gramdsl.algorithms.charts.binary import BinaryGrammar, NumberedRule
from gramdsl.algorithms.charts.chart import Chart
from gramdsl.algorithms.charts.inside import fill_log
from gramdsl.algorithms.charts.outside import ChartExpectation
from gramdsl.algorithms.charts.scoring import compute_scores
from gramdsl.algorithms.charts.semirings import LOG_INFINITY
from gramdsl.algorithms.estimation.probability_table import ProbabilityTable
from gramdsl.data.dataset import Dataset
from gramdsl.formalisms.arrays import TINY, parse_names, parse_weights
from gramdsl.formalisms.notation.writing import format_block, format_rule, format_rule_side

Body = tuple[str | int, ...]  # a right-hand side: names of nonterminals, and indices of terminals
RuleTable = dict[str, dict[Body, float]]  # weights by head and body. The first head is the start symbol

ANY_WEIGHT = -1.0  # a threshold for `Pcfg.build_table` that includes the rules of weight 0
OPERATIONS_PER_SPAN = 400  # the part of a chart cell's cost that does not depend on the grammar


@dataclass(frozen=True, eq=False)
class RuleSet:
    """The `(head, body)` pairs of a grammar, without weights.

    `pairs` is grouped by head, with the start symbol first. Every nonterminal has at least one rule.
    """

    alphabet: tuple[str, ...]
    pairs: tuple[tuple[str, Body], ...]

    @override
    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle only the fields, because the cached `binarized` grammar holds memory addresses."""
        return RuleSet, (self.alphabet, self.pairs)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The nonterminals, with the start symbol first."""
        return tuple(dict.fromkeys(head for head, _ in self.pairs))

    @cached_property
    def encoded_rules(self) -> list[NumberedRule]:
        """The rules with each nonterminal encoded as its index, and terminal `t` as `~t`."""
        codes: dict[str | int, int] = {name: index for index, name in enumerate(self.names)}
        codes |= {terminal: ~terminal for terminal in range(len(self.alphabet))}
        return [(codes[head], tuple(map(codes.__getitem__, body))) for head, body in self.pairs]

    @cached_property
    def heads(self) -> np.ndarray:
        """The index in `names` of each rule's head."""
        return np.array([head for head, _ in self.encoded_rules])

    @cached_property
    def body_lengths(self) -> np.ndarray:
        """The length of each rule's body."""
        return np.array([len(body) for _, body in self.pairs])

    @cached_property
    def binarized(self) -> BinaryGrammar:
        """The equivalent rules with at most two symbols in a body, for the chart parser."""
        return BinaryGrammar(self.encoded_rules, len(self.alphabet))

    def format_rule(self, head: str, body: Body) -> str:
        """Format the rule with `head` and `body` in the syntax of a spec."""
        return f"{head} -> {format_rule_side(body, self.alphabet)}"


@dataclass(frozen=True, eq=False)
class Pcfg(ProbabilityTable):
    """A probabilistic context-free grammar. Create one with `Pcfg.of`.

    In a grammar that a model's `convert_to_grammar` returns, the weights of each head's rules sum to 1.
    During fitting, the same class also holds expected counts.

    Attributes:
        rules: The alphabet and the `(head, body)` pairs.
        weights: The weight of each rule, in the order of `rules.pairs`.
        is_weighted: False if the grammar was declared without weights, so that they are only uniform.
    """

    rules: RuleSet
    weights: np.ndarray
    is_weighted: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.rules, RuleSet):
            raise TypeError("create a grammar with Pcfg.of(alphabet, table)")

    @classmethod
    def of(cls, alphabet: Sequence[str], table: RuleTable, is_weighted: bool = True) -> Pcfg:
        """Create the grammar whose rules are in `table`.

        For example, `Pcfg.of(("a", "b"), {"S": {(0, "S", 1): 0.4, (): 0.6}})` derives aⁿbⁿ.

        Args:
            alphabet: The distinct terminal symbols.
            table: `{head: {body: probability}}`. The first head is the start symbol. A body is a tuple of
                nonterminal names and indices into `alphabet`, and `()` is the empty string. A head
                without bodies derives no string.
            is_weighted: False to print the grammar without its weights.

        Raises:
            ValueError: If `table` is empty, a body is not a tuple, a nonterminal is not a head, an index
                is outside `alphabet`, or a weight is negative or not finite.
        """
        alphabet = parse_names("alphabet", alphabet)
        table = _parse_table(table, len(alphabet))
        pairs = tuple((head, body) for head, row in table.items() for body in row)
        weights = [weight for row in table.values() for weight in row.values()]
        return cls(RuleSet(alphabet, pairs), parse_weights("rule weights", weights, len(pairs)), is_weighted)

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The terminal symbols."""
        return self.rules.alphabet

    def build_table(self, threshold: float = 0) -> RuleTable:
        """Return `{head: {body: weight}}` for every head, and the rules whose weight exceeds `threshold`."""
        table: RuleTable = {name: {} for name in self.rules.names}
        for index in np.flatnonzero(self.weights > threshold).tolist():
            head, body = self.rules.pairs[index]
            table[head][body] = float(self.weights[index])
        return table

    @property
    @override
    def values(self) -> np.ndarray:
        """The weights, as the flat array that EM updates."""
        return self.weights

    @property
    @override
    def row_starts(self) -> np.ndarray:
        """The index of each head's first rule, followed by the number of rules."""
        return np.searchsorted(self.rules.heads, np.arange(len(self.rules.names) + 1))

    @override
    def replace_values(self, values: np.ndarray) -> Pcfg:
        """Return a grammar with the same rules, whose weights are a view of `values`."""
        return replace(self, weights=values)

    def normalize_weights(self) -> Pcfg:
        """Return a copy in which the weights of each head's rules sum to 1, unless they are all 0."""
        totals = np.bincount(self.rules.heads, self.weights)
        return self.replace_values(self.weights / np.maximum(totals, TINY)[self.rules.heads])

    @override
    def count_parameters(self, used: np.ndarray) -> int:
        """Count the free probabilities of the rules at which the Boolean array `used` is true."""
        return int(used.sum()) - len(np.unique(self.rules.heads[used]))

    @override
    def estimate_pass_cost(self, data: Dataset) -> float:
        """Estimate the number of vectorized operations in one inside-outside pass over `data`."""
        binary = self.rules.binarized
        lengths = data.lengths.astype(float)
        span_cost = (lengths**2).sum() / 2 * (OPERATIONS_PER_SPAN + binary.block_entry_count)
        split_cost = 2 * ((lengths**3).sum() / 6) * binary.cubic_pair_count
        return float(3 * (span_cost + split_cost) + 1)

    def create_chart(self, data: Dataset) -> Chart:
        """Create an unfilled parse chart for `data`, whose alphabet must begin with the grammar's."""
        return Chart(self.rules.binarized, self.weights, data)

    @override
    def create_expectation(self, data: Dataset, counts: np.ndarray) -> ChartExpectation:
        """Create the inside-outside E step, which writes the expected rule counts of `data` to `counts`."""
        return ChartExpectation(self.create_chart(data), counts)

    def compute_log_probabilities(self, data: Dataset) -> np.ndarray:
        """Return the log probability of each distinct sequence of `data`, summed over its parses.

        The alphabet of `data` must begin with the grammar's.
        """
        return compute_scores(self.create_chart(data))

    def compute_log_parse_counts(self, data: Dataset) -> np.ndarray:
        """Return the log of the number of parses of each distinct sequence of `data`. It may be infinite."""
        unweighted = self.replace_values((self.weights > 0).astype(float))
        log_counts = fill_chart(unweighted.create_chart(data), fill_log)
        return np.where(log_counts > LOG_INFINITY / 2, math.inf, log_counts)

    def build_sampling_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the heads, weights, body lengths and concatenated bodies of the rules, for sampling."""
        parts = itertools.chain.from_iterable(body for _, body in self.rules.encoded_rules)
        return self.rules.heads, self.weights, self.rules.body_lengths, np.fromiter(parts, int)

    def format_block(self, name: str, digits: int) -> str:
        """Format the grammar as a `grammar` block called `name`, with `digits` significant digits."""
        rules = []
        for head, row in self.build_table(ANY_WEIGHT).items():
            choices = [(format_rule_side(body, self.alphabet), weight) for body, weight in row.items()]
            rules.append(format_rule(head, choices, digits if self.is_weighted else None))
        return format_block("grammar", name, rules)


def _parse_table(table: RuleTable, terminal_count: int) -> RuleTable:
    """Validate `table`, and return it with plain `int` terminals and a rule for every head that is used."""
    if not table:
        raise ValueError("table must have at least one head, the start symbol")
    parse_names("the heads of table", list(table))
    bodies = list(itertools.chain.from_iterable(table.values()))
    for body in bodies:
        if not isinstance(body, tuple):
            raise ValueError(f"a rule body must be a tuple, got {body!r}")

    parts = list(itertools.chain.from_iterable(bodies))
    if not set(map(type, parts)) <= {str, int}:
        table = {
            head: {tuple(map(_parse_part, body)): weight for body, weight in row.items()}
            for head, row in table.items()
        }
    used_parts = dict.fromkeys([next(iter(table)), *parts])
    for part in used_parts:
        if isinstance(part, str):
            if part not in table:
                raise ValueError(
                    f"nonterminal {part!r} is not a head of table; a terminal is an index into alphabet"
                )
        elif not 0 <= part < terminal_count:
            raise ValueError(f"terminal index must be between 0 and {terminal_count - 1}, got {part}")
    # `X -> X` stands for a nonterminal that derives no string.
    return {head: row or {(head,): 1.0} for head, row in table.items() if row or head in used_parts}


def _parse_part(part: object) -> str | int:
    """Convert `part` of a rule body, which may be a NumPy scalar, to a plain name or index."""
    if isinstance(part, str):
        return str(part)
    if isinstance(part, int | np.integer):
        return int(part)
    raise ValueError(f"a rule body must contain nonterminal names and terminal indices, got {part!r}")


def fill_batches(chart: Chart, fill: Callable[[Chart, int], int]) -> Iterator[list[int]]:
    """Run `fill` on each batch of sequences, and yield the batch's rows while `chart` still holds it."""
    order = np.asarray(chart.substrings.corpus.order)
    start = 0
    while start < len(order):
        end = fill(chart, start)
        yield order[start:end].tolist()
        start = end


def fill_chart(chart: Chart, fill: Callable[[Chart, int], int]) -> np.ndarray:
    """Run `fill` on every batch of `chart`, and return the score of each sequence."""
    for _ in fill_batches(chart, fill):
        pass
    return np.asarray(chart.scores)
