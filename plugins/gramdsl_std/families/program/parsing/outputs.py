"""This module answers a likelihood's queries about one program, by a chart or by the parser."""

import decimal
import math
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramdsl.api import Dataset, Likelihood, Limits
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl_std.families.program.enumeration import Enumeration
from gramdsl_std.families.program.parsing.charts import build_query_grammar, estimate_chart_operations
from gramdsl_std.families.program.parsing.parser import Parser
from gramdsl_std.families.program.parsing.patterns import Discounted, Edited, Exact, Pattern, Truncated
from gramdsl_std.families.program.parsing.terms import Term
from gramdsl_std.families.program.work_limit import WorkLimit
from gramdsl_std.likelihoods.parsable import OneEdit, Query, ReplacedTail

MOST_PROBABLE_OUTPUTS = Limits(steps=20_000, outputs=4000, log_probability=-60, calls=1000)
CHEAP_CHART_OPERATIONS, MAX_CHART_OPERATIONS = 2e7, 3e9  # for one sequence
OPERATIONS_PER_PARSER_STEP = 5000
MAX_PARSER_STEPS = 2_000_000  # for one pattern, which bounds time and memory
OPERATIONS_PER_BATCH = 1e8  # between two checks of the work limit
INITIAL_WINDOW, WINDOW_GROWTH = 8, 8  # prefixes that tail noise may have kept
LOG_NEGLIGIBLE_FRACTION = math.log(1e-9)
DECIMAL_CONTEXT = decimal.Context(prec=18, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


class _Bounds(NamedTuple):
    lower: float
    upper: float
    was_stopped: bool


class ParsedProgram:
    """Implements `ParsedOutputs`. Each sequence has its own limits, so no result depends on the others."""

    def __init__(
        self,
        program: CheckedProgram,
        alphabet: tuple[str, ...],
        bodies: dict[int, Term],
        grammar: Pcfg | None,
        data: Dataset,
        work_limit: WorkLimit,
    ) -> None:
        self.data = data
        self.alphabet_size = len(alphabet)
        self._program = program
        self._alphabet = alphabet
        self._bodies = bodies
        self._grammar = grammar
        self._work_limit = work_limit
        self.operation_count = 0  # of the parser so far
        self._bounds: dict[Query, np.ndarray] = {}  # NaN until computed
        self._scores_by_enumeration: dict[Likelihood, np.ndarray] = {}

    def evaluate_query(self, query: Query, is_selected: np.ndarray | None = None) -> np.ndarray:
        bounds = self._bounds.setdefault(query, np.full((2, len(self.data.counts)), np.nan))
        indices = np.arange(len(self.data.counts)) if is_selected is None else np.flatnonzero(is_selected)
        pending = indices[np.isnan(bounds[0, indices])]
        pending = pending[np.argsort(self.data.lengths[pending], kind="stable")]
        bounds[0, pending], bounds[1, pending] = -math.inf, math.inf
        if len(pending) and not self._work_limit.is_reached():
            self._fill_bounds(query, pending, bounds)
        return bounds[:, indices]

    def score_by_enumeration(self, likelihood: Likelihood) -> np.ndarray:
        if likelihood not in self._scores_by_enumeration:
            self._scores_by_enumeration[likelihood] = self._enumeration.score_sequences(likelihood, self.data)
        return self._scores_by_enumeration[likelihood]

    @cached_property
    def _enumeration(self) -> Enumeration:
        return Enumeration(self._program, self._alphabet, MOST_PROBABLE_OUTPUTS)

    def _fill_bounds(self, query: Query, indices: np.ndarray, bounds: np.ndarray) -> None:
        """Use the chart where it is cheap. Elsewhere try the parser first, for as long as the chart takes."""
        grammar = build_query_grammar(self._grammar, query, self.data.alphabet) if self._grammar else None
        operations = np.full(len(indices), np.inf)
        if grammar:
            operations = estimate_chart_operations(grammar, self.data.lengths[indices])
        for index, operation_count in zip(indices.tolist(), operations.tolist(), strict=True):
            if operation_count > CHEAP_CHART_OPERATIONS and not self._work_limit.is_reached():
                max_steps = int(min(operation_count / OPERATIONS_PER_PARSER_STEP, MAX_PARSER_STEPS))
                bounds[:, index] = self._evaluate_by_parser(query, index, max_steps)[:2]
        needs_chart = (bounds[0, indices] < bounds[1, indices]) & (operations <= MAX_CHART_OPERATIONS)
        batch_ids = np.cumsum(operations[needs_chart]) // OPERATIONS_PER_BATCH
        for batch_id in np.unique(batch_ids):
            if grammar and not self._work_limit.is_reached():
                batch = np.sort(indices[needs_chart][batch_ids == batch_id])
                subset = self.data.replace_counts(np.bincount(batch, minlength=len(self.data.counts)))
                bounds[:, batch] = grammar.compute_log_probabilities(subset)
                self._work_limit.operation_count += operations[needs_chart][batch_ids == batch_id].sum()

    def _evaluate_by_parser(self, query: Query, index: int, max_steps: int) -> _Bounds:
        symbols = self.data.symbols[self.data.starts[index] : self.data.starts[index + 1]]
        text = "".join(map(chr, symbols.tolist()))
        with decimal.localcontext(DECIMAL_CONTEXT):
            if isinstance(query, ReplacedTail):
                return self._evaluate_replaced_tail(query, text, max_steps)
            if isinstance(query, OneEdit):
                return self._bound_log_expectation(Edited.at_any_index(text, query.length_change), max_steps)
            return self._bound_log_expectation(Exact(text), max_steps)

    def _evaluate_replaced_tail(self, query: ReplacedTail, text: str, max_steps: int) -> _Bounds:
        """Sum over the longest prefixes only, and widen that window until the rest are negligible."""
        deletion, addition = +Decimal(query.deletion), +Decimal(query.addition)  # `+` rounds to the context
        discount, log_addition = Discounted(1, deletion), math.log(query.addition)
        if not query.keeps_prefix:
            return self._bound_log_expectation(discount, max_steps, len(text) * log_addition)
        window = INITIAL_WINDOW
        while True:
            pattern = Truncated(text, max(len(text) - window + 1, 1), discount, 1 / (deletion * addition))
            lower, upper, was_stopped = self._bound_log_expectation(
                pattern, max_steps, len(text) * log_addition
            )
            # A prefix that lacks k symbols contributes at most `addition ** k`.
            required_window = (lower + LOG_NEGLIGIBLE_FRACTION + math.log1p(-query.addition)) / log_addition
            if was_stopped or window >= min(required_window, len(text)):
                return _Bounds(lower, upper, was_stopped)
            window = math.ceil(min(required_window, WINDOW_GROWTH * window))

    def _bound_log_expectation(self, pattern: Pattern, max_steps: int, log_factor: float = 0) -> _Bounds:
        """Bound `log_factor` plus the log expectation of `pattern`, in at most `max_steps` for each bound."""
        lower, parser = self._run_parser(pattern, max_steps, overestimate=False)
        upper = lower
        if parser.is_exact and parser.reached_max_exponent:
            upper, parser = self._run_parser(pattern, max_steps, overestimate=True)
        upper = upper if parser.is_exact else math.inf
        return _Bounds(lower + log_factor, upper + log_factor, parser.was_stopped)

    def _run_parser(self, pattern: Pattern, max_steps: int, overestimate: bool) -> tuple[float, Parser]:
        """Return the log expectation of `pattern` and its parser, whose steps count against the limit."""
        limit = self._work_limit
        max_steps = int(min(max_steps, limit.remaining_operations / OPERATIONS_PER_PARSER_STEP))
        arity = len(self._program.signature.parameters)
        parser = Parser(self._bodies, arity, max_steps, limit.is_cancelled, overestimate)
        log_expectation = float(parser.compute_expectation(pattern).ln())
        operation_count = parser.step_count * OPERATIONS_PER_PARSER_STEP
        self.operation_count += operation_count
        limit.operation_count += operation_count
        return log_expectation, parser
