"""The expectation of a pattern under a program's output, computed backwards from the target string.

The expectation of a pattern on a term is a function of the enclosing factor's arguments. The parser holds
it as a weighted sum of argument patterns, so an argument that is copied or accumulated is derived from the
target string and never guessed. Weights are propagated as increments through an agenda, as in Earley's
algorithm. Nothing recurses over the string, and a cycle of calls is summed until its increments vanish.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from gramdsl_std.families.program.parsing.patterns import (
    ANY,
    ONE,
    ZERO,
    Discounted,
    Exact,
    Pattern,
    Split,
    Truncated,
    multiply_patterns,
    split_concatenation,
    split_insertion,
)
from gramdsl_std.families.program.parsing.terms import Argument, Call, Choice, Concatenation, Literals, Term

RELATIVE_TOLERANCE = Decimal("1e-10")  # smaller increments are not propagated
SYMBOLS_PER_STEP = 256  # copying that many symbols counts as a step
STEPS_PER_STOP_CHECK = 5000
MAX_EXPONENT = 32  # of a discount, which recursive copying would raise without bound

type Goal = tuple[Term, Pattern]
type Constraints = tuple[Pattern, ...]  # a pattern for each argument


class _Item(NamedTuple):
    """A partly evaluated product that contributes to `parent`."""

    parent: _Node
    goals: tuple[Goal, ...]  # still to be evaluated
    constraints: Constraints
    call: Call | None = None  # set while the item waits for the body of this call


@dataclass(eq=False, slots=True)
class _Node:
    """The expectation of `pattern` on `term`."""

    term: Term
    pattern: Pattern
    weights: dict[Constraints, Decimal] = field(default_factory=dict)
    increments: dict[Constraints, Decimal] = field(default_factory=dict)  # not yet added to `weights`
    pending_items: dict[_Item, Decimal] = field(default_factory=dict)
    is_expanded: bool = False
    is_scheduled: bool = False


class _ParsingStoppedError(Exception):
    """The step limit was reached, or the caller asked to stop."""


class Parser:
    """Computes one expectation. The result is a lower bound, and is exact unless `is_exact` is false.

    With `overestimate`, a discount's exponent is clamped at `MAX_EXPONENT` in place of dropping the term.
    """

    def __init__(
        self,
        bodies: dict[int, Term],
        arity: int,
        max_steps: int,
        should_stop: Callable[[], bool],
        overestimate: bool = False,
    ) -> None:
        self.is_exact = True
        self.was_stopped = False
        self.reached_max_exponent = False
        self._bodies = bodies
        self._unconstrained: Constraints = (ANY,) * arity
        self._max_steps = max_steps
        self._should_stop = should_stop
        self._overestimate = overestimate
        self._nodes: dict[Goal, _Node] = {}
        self._agenda: list[tuple[int, int, _Node]] = []
        self._insertion_counter = itertools.count()
        self.step_count = 0
        self._next_stop_check = 0

    def compute_expectation(self, pattern: Pattern) -> Decimal:
        """Return the expectation of `pattern` on the last factor's output, given empty arguments."""
        root = self._get_node((self._bodies[max(self._bodies)], pattern))
        try:
            while self._agenda:
                node = heapq.heappop(self._agenda)[-1]
                node.is_scheduled = False
                if node.is_expanded:
                    self._propagate_increments(node)
                else:
                    node.is_expanded = True
                    self._expand_node(node)
        except _ParsingStoppedError:
            self.is_exact, self.was_stopped = False, True
        total = ZERO
        for constraints, weight in root.weights.items():
            for constraint in constraints:
                weight *= constraint.match("")
            total += weight
        for node in self._nodes.values():  # break the reference cycles, so that memory is freed at once
            node.pending_items.clear()
        return total

    def _get_node(self, goal: Goal) -> _Node:
        node = self._nodes.get(goal)
        if node is None:
            node = self._nodes[goal] = _Node(*goal)
            self._schedule_node(node)
        return node

    def _schedule_node(self, node: _Node) -> None:
        """Shorter patterns come first, so that a node's parts are complete before it is propagated."""
        if not node.is_scheduled:
            node.is_scheduled = True
            heapq.heappush(self._agenda, (len(node.pattern.text), next(self._insertion_counter), node))

    def _count_steps(self, step_count: int) -> None:
        self.step_count += step_count
        if self.step_count >= self._next_stop_check:
            self._next_stop_check = self.step_count + STEPS_PER_STOP_CHECK
            if self.step_count > self._max_steps or self._should_stop():
                raise _ParsingStoppedError

    def _expand_node(self, node: _Node) -> None:
        """Evaluate the term of `node` one level deep, creating the nodes that it depends on."""
        term, pattern, unconstrained = node.term, node.pattern, self._unconstrained
        if isinstance(term, Call):
            body = self._get_node((self._bodies[term.factor], pattern))
            self._wait_for_node(body, _Item(node, (), unconstrained, term), ONE)
        elif isinstance(term, Choice):
            for probability, branch in term.branches:
                self._evaluate_goals(node, ((branch, pattern),), unconstrained, probability)
        elif isinstance(term, Concatenation):
            # The part with fewer possible lengths goes first, since it is the quicker to reject a split.
            is_reversed = term.second.lengths.stop < term.first.lengths.stop
            for weight, first_pattern, second_pattern in self._split_pattern(term, pattern):
                self._count_steps(len(pattern.text) // SYMBOLS_PER_STEP)
                goals = (term.first, first_pattern), (term.second, second_pattern)
                self._evaluate_goals(node, goals[::-1] if is_reversed else goals, unconstrained, weight)
        else:
            self._evaluate_goals(node, ((term, pattern),), unconstrained, ONE)

    def _split_pattern(self, term: Concatenation, pattern: Pattern) -> Iterator[Split]:
        """Yield the weighted pairs of patterns, one for each part of `term`, that sum to `pattern`."""
        lengths = term.first.lengths, term.second.lengths
        if not term.is_insertion or isinstance(pattern, Discounted):
            yield from split_concatenation(pattern, *lengths)
        elif isinstance(pattern, Truncated):
            # The insertion index depends on the truncated part, so only the prefixes themselves are summed.
            self.is_exact = False
            for length in range(pattern.min_length, len(pattern.text) + 1):
                prefix = pattern.text[:length]
                for _, outer, inner in split_insertion(Exact(prefix), *lengths):
                    yield pattern.match(prefix), outer, inner
        else:
            yield from split_insertion(pattern, *lengths)

    def _evaluate_goals(
        self, parent: _Node, goals: tuple[Goal, ...], constraints: Constraints, weight: Decimal
    ) -> None:
        """Add `weight` times the product of `goals` to `parent`, waiting for those that need a node."""
        self._count_steps(1)
        for index, goal in enumerate(goals):
            term, pattern = goal
            if isinstance(term, Literals):
                weight *= self._match_literals(term, pattern)
            elif isinstance(term, Argument):
                factor, product = self._multiply_patterns(constraints[term.index], pattern)
                constraints = (*constraints[: term.index], product, *constraints[term.index + 1 :])
                weight *= factor
            else:
                self._wait_for_node(
                    self._get_node(goal), _Item(parent, goals[index + 1 :], constraints), weight
                )
                return
            if not weight:
                return
        parent.increments[constraints] = parent.increments.get(constraints, ZERO) + weight
        self._schedule_node(parent)

    def _match_literals(self, literals: Literals, pattern: Pattern) -> Decimal:
        if isinstance(pattern, Exact):
            return literals.probabilities.get(pattern.text, ZERO)
        self._count_steps(len(literals.probabilities))
        return sum((pattern.match(text) * weight for text, weight in literals.probabilities.items()), ZERO)

    def _multiply_patterns(self, first: Pattern, second: Pattern) -> tuple[Decimal, Pattern]:
        """Return the product of `first` and `second`, with its exponent limited to `MAX_EXPONENT`."""
        weight, product = multiply_patterns(first, second)
        discount = product.discount if isinstance(product, Truncated) else product
        if not isinstance(discount, Discounted) or discount.exponent <= MAX_EXPONENT:
            return weight, product
        self.reached_max_exponent = True
        if not self._overestimate:
            return weight * product.match(""), Exact("")
        clamped = Discounted(MAX_EXPONENT, discount.rate)
        return weight, product._replace(discount=clamped) if isinstance(product, Truncated) else clamped

    def _wait_for_node(self, node: _Node, item: _Item, weight: Decimal) -> None:
        self._count_steps(1)
        node.pending_items[item] = node.pending_items.get(item, ZERO) + weight
        for constraints, node_weight in node.weights.items():
            self._resume_item(item, constraints, weight * node_weight)

    def _propagate_increments(self, node: _Node) -> None:
        """Add the increments of `node` to its weights, and pass them on to its pending items."""
        increments = [
            (constraints, increment)
            for constraints, increment in node.increments.items()
            if increment > RELATIVE_TOLERANCE * node.weights.get(constraints, ZERO)
        ]
        node.increments = {}
        for constraints, increment in increments:
            node.weights[constraints] = node.weights.get(constraints, ZERO) + increment
        for item, item_weight in list(node.pending_items.items()):
            for constraints, increment in increments:
                self._resume_item(item, constraints, item_weight * increment)

    def _resume_item(self, item: _Item, constraints: Constraints, weight: Decimal) -> None:
        """Continue `item`, given one term of the node that it waited for."""
        if item.call:
            goals = tuple(zip(item.call.arguments, constraints, strict=True))
            self._evaluate_goals(item.parent, goals, item.constraints, weight)
            return
        products = []
        for first, second in zip(item.constraints, constraints, strict=True):
            factor, product = self._multiply_patterns(first, second)
            weight *= factor
            products.append(product)
        if weight:
            self._evaluate_goals(item.parent, item.goals, tuple(products), weight)
        else:
            self._count_steps(1)
