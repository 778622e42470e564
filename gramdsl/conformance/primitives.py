"""This module tests primitives on generated arguments."""

import contextlib
import itertools
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gramdsl.compiler.expressions import CALL, FACTOR, MEMO
from gramdsl.compiler.scope import CHOICE_FORMS, FACTOR_CALL_PATTERN
from gramdsl.compiler.spec import check_spec
from gramdsl.conformance.common import ConformanceError, assert_true, enter_check, is_valid_name
from gramdsl.conformance.primitive_calls import PrimitiveCaller, Value, encode_value
from gramdsl.conformance.value_types import check_cell_conversions
from gramdsl.errors import Source
from gramdsl.extension.registry import Registry
from gramdsl.runtime.primitives import Primitive, PrimitiveSet
from gramdsl.runtime.values import CHAR, STR, ValueType

MAX_STRING_LENGTH = 12
MAX_POOLED_UNITS = 60  # A larger result is not reused as an argument.
MAX_TESTED_BOUND = 2**16  # A numeric type's bound is an argument if its magnitude is less.
ROUND_COUNT = 4  # The results of a round are arguments in the next.
RANDOM_CALL_COUNT = 40
RESERVED_NAMES = {CALL.name, MEMO.name, FACTOR, *CHOICE_FORMS, "true", "false"}
NUMERIC_ARGUMENTS = 0, 1, 2, 3, 4, 5, 7, 12, 100, -1, -2, 0.5, 0.25, 0.9, -1.5
TEST_STRING_LENGTHS = [*range(6)] * 5 + [MAX_STRING_LENGTH]


def check_primitives(
    primitives: PrimitiveSet,
    *,
    examples: Mapping[str, Sequence[Any]] | None = None,
    registry: Registry | None = None,
) -> None:
    """Check that each of `primitives` is pure, returns valid values and satisfies its optimization hints.

    `examples` maps the name of a type to extra arguments, which are written as for `outcomes`.
    """
    __tracebackhide__ = True
    with enter_check(PrimitiveSet, primitives, registry) as registry:
        check_spec(Source("a spec", f"use {primitives.name}"), registry)
        for member in primitives.members:
            is_reserved = member.name in RESERVED_NAMES or FACTOR_CALL_PATTERN.fullmatch(member.name)
            is_callable = not is_reserved and is_valid_name(member.name)
            assert_true(is_callable, f"a spec cannot call a primitive named `{member.name}`")
        targets = collect_primitives([primitives])
        producers = _find_producers(targets, collect_primitives(registry.get_items(PrimitiveSet)))
        successful_names: set[str] = set()
        for alphabet in "abc", "a":
            successful_names |= PrimitiveTester(alphabet, examples or {}).run_checks(targets, producers)
        for primitive in targets:
            message = f"`{primitive.name}` never returned a value; pass `examples` that it accepts"
            assert_true(primitive.name in successful_names, message)


def collect_primitives(primitive_sets: Iterable[PrimitiveSet]) -> list[Primitive]:
    members = (member for primitive_set in primitive_sets for member in primitive_set.members)
    return [member for member in members if isinstance(member, Primitive)]


def _find_producers(targets: list[Primitive], installed: list[Primitive]) -> list[Primitive]:
    """Return the other `installed` primitives that are needed to construct arguments for `targets`."""
    worklist = list(targets)
    for primitive in worklist:
        required_types = set(filter(_needs_producer, primitive.parameters))
        worklist += [other for other in installed if other.result in required_types and other not in worklist]
    return worklist[len(targets) :]


def _needs_producer(value_type: ValueType) -> bool:
    """Return whether values of `value_type` can come only from primitives and examples."""
    return value_type.is_boxed and value_type != STR


class PrimitiveTester:
    """This class calls primitives with arguments from a pool of values for each type."""

    def __init__(self, alphabet: str, examples: Mapping[str, Sequence[Any]]) -> None:
        self._caller = PrimitiveCaller(alphabet, MAX_STRING_LENGTH)
        self._examples = examples
        self._random = random.Random(0)
        self._pools: dict[ValueType, list[Value]] = {}

    def run_checks(self, targets: list[Primitive], producers: list[Primitive]) -> set[str]:
        """Check `targets`, with arguments from `producers`. Return the names of those that gave a value."""
        successful_names = set()
        for _ in range(ROUND_COUNT):
            for primitive in producers:
                self._run_producer(primitive)
            for primitive in targets:
                if self._check_purity(primitive):
                    successful_names.add(primitive.name)
        for value_type, pool in self._pools.items():
            check_cell_conversions(value_type, pool)
        for primitive in targets:
            hints = primitive.optimization_hints
            if hints.likeliest_first:
                self._check_outcome_order(primitive)
            if hints.empty_is_neutral:
                self._check_identity_element(primitive)
            if hints.undoes:
                self._check_inverse(primitive, hints.undoes)
        return successful_names

    def generate_arguments(self, primitive: Primitive) -> list[tuple[Value, ...]]:
        """Return argument tuples for `primitive`: all if they are few, or else edge cases and a sample."""
        pools = list(map(self._get_pool, primitive.parameters))
        if math.prod(map(len, pools)) <= RANDOM_CALL_COUNT:
            return list(itertools.product(*pools))
        edge_cases = itertools.product(*(pool[:2] for pool in pools))
        return [*edge_cases, *(tuple(map(self._random.choice, pools)) for _ in range(RANDOM_CALL_COUNT))]

    def _run_producer(self, primitive: Primitive) -> None:
        """Add results of `primitive` to the pools. It is not under test, so its violations are ignored."""
        for arguments in self.generate_arguments(primitive):
            with contextlib.suppress(ConformanceError):
                self._extend_pool(primitive.result, self._caller.compute_distribution(primitive, arguments))

    def _check_purity(self, primitive: Primitive) -> bool:
        """Check that repeated calls of `primitive` agree. Return whether any call gave a value."""
        has_result = False
        for arguments in self.generate_arguments(primitive):
            distribution = self._caller.compute_distribution(primitive, arguments)
            is_pure = distribution == self._caller.compute_distribution(primitive, arguments)
            self._assert_for_call(
                is_pure, primitive, arguments, "returned two different results; it must be pure"
            )
            self._extend_pool(primitive.result, distribution)
            if distribution:
                has_result = True
        return has_result

    def _check_outcome_order(self, primitive: Primitive) -> None:
        """Check that `primitive` yields its outcomes in order of non-increasing probability."""
        for arguments in self.generate_arguments(primitive):
            # A negative cutoff keeps every outcome, but makes an infinite generator fail.
            outcomes = self._caller.list_outcomes(primitive, arguments, probability_cutoff=-1.0)
            if not outcomes:
                outcomes = self._caller.list_outcomes(primitive, arguments)
            probabilities = [probability for _, probability in outcomes]
            is_sorted = probabilities == sorted(probabilities, reverse=True)
            self._assert_for_call(is_sorted, primitive, arguments, "violates `likeliest_first`")

    def _check_identity_element(self, primitive: Primitive) -> None:
        """Check that the empty value is a left and right identity of `primitive`."""
        value_type = primitive.result
        identity = () if value_type.is_boxed else value_type.storage(0)
        assert_true(
            primitive.parameters == (value_type, value_type) and identity in self._get_pool(value_type),
            f"`{primitive.name}` declares `empty_is_neutral`, so it must take two values of its return type, "
            "and that type must have a zero or an empty value",
        )
        for value in self._get_pool(value_type):
            for arguments in (value, identity), (identity, value):
                is_unchanged = self._caller.compute_distribution(primitive, arguments) == {value: 1}
                self._assert_for_call(is_unchanged, primitive, arguments, "violates `empty_is_neutral`")

    def _check_inverse(self, inverse: Primitive, forward: Primitive) -> None:
        """Check that `inverse` recovers the first argument of `forward` from each of its results."""
        assert_true(
            inverse.parameters[:1] == (forward.result,) and forward.parameters[:1] == (inverse.result,),
            f"`{inverse.name}` declares `undoes`, but its types do not match those of `{forward.name}`",
        )
        message = f"is not inverted by `{inverse.name}`, which declares `undoes`"
        argument_pairs = zip(
            self.generate_arguments(forward), itertools.cycle(self.generate_arguments(inverse))
        )
        for arguments, (_, *extra_arguments) in argument_pairs:
            results = self._caller.compute_distribution(forward, arguments)
            unit_count = sum(len(argument) for argument in arguments if isinstance(argument, tuple))
            if not results and unit_count > MAX_STRING_LENGTH // 4:
                continue  # The call may have failed only because of the length limit.
            is_inverted = results and all(
                self._caller.compute_distribution(inverse, (result, *extra_arguments)) == {arguments[0]: 1}
                for result in results
            )
            self._assert_for_call(is_inverted, forward, arguments, message)

    def _assert_for_call(
        self, condition: object, primitive: Primitive, arguments: Sequence[Value], message: str
    ) -> None:
        if not condition:
            raise ConformanceError(f"{self._caller.format_call(primitive, arguments)} {message}")

    def _extend_pool(self, value_type: ValueType, values: Iterable[Value]) -> None:
        """Add the new and small `values` to the pool of `value_type`, if it needs a producer."""
        pool = self._get_pool(value_type)
        if _needs_producer(value_type):
            for value in values:
                if isinstance(value, tuple) and len(value) <= MAX_POOLED_UNITS and value not in pool:
                    pool.append(value)

    def _get_pool(self, value_type: ValueType) -> list[Value]:
        """Return the pool of `value_type`, which starts with default values and the user's examples."""
        if value_type not in self._pools:
            alphabet = self._caller.alphabet
            values = self._generate_default_values(value_type)
            # Text examples are written over the full alphabet.
            if value_type not in (STR, CHAR) or len(alphabet) > 1:
                literals = self._examples.get(value_type.name, ())
                values += [encode_value(value_type, literal, alphabet) for literal in literals]
            self._pools[value_type] = list(dict.fromkeys(values))
        return self._pools[value_type]

    def _generate_default_values(self, value_type: ValueType) -> list[Value]:
        """Return values of `value_type`, the simplest first. Of the boxed types, only `Str` has any."""
        symbols = range(len(self._caller.alphabet))
        if value_type == STR:
            return [tuple(self._random.choices(symbols, k=length)) for length in TEST_STRING_LENGTHS]
        if value_type == CHAR:
            return list(symbols)
        if value_type.is_boxed:
            return []
        bounds = [
            bound for bound in (value_type.min_value, value_type.max_value) if abs(bound) < MAX_TESTED_BOUND
        ]
        candidates = map(value_type.storage, (*NUMERIC_ARGUMENTS, *bounds))
        values = [value for value in candidates if value_type.min_value <= value <= value_type.max_value]
        return values or [value_type.storage(value_type.min_value)]
