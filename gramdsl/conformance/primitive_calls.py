"""This module calls one primitive from Python, with the interpreter's calling convention."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from gramdsl.conformance.common import ConformanceError, assert_true
from gramdsl.native.callbacks import defer_keyboard_interrupt
from gramdsl.native.intrinsics import FAILED, from_word, to_word
from gramdsl.runtime.adapters import FORKED, MAX_ARGUMENTS
from gramdsl.runtime.arena import (
    MAX_ALPHABET_SIZE,
    PADDING_UNITS,
    Arena,
    Outcome,
    make_handle,
    size_of,
    start_of,
)
from gramdsl.runtime.limits import Limits
from gramdsl.runtime.primitives import Primitive
from gramdsl.runtime.values import CHAR, STR, ValueType

type Value = bool | int | float | tuple[int, ...]  # A boxed value is the tuple of its units.

UNIT_CAPACITY = 2**15
OUTCOME_CAPACITY = 2**13
MAX_ARGUMENT_GAP = 7  # the unused units before a boxed argument


class PrimitiveCaller:
    """This class calls primitives and validates their results.

    Every call has its arguments at random offsets in an arena of random units, so a primitive that reads
    outside its arguments returns varying results.
    """

    def __init__(self, alphabet: Sequence[str], max_string_length: int) -> None:
        self.alphabet = alphabet
        self._generator = np.random.default_rng(0)
        self._random_units = self._generator.integers(
            MAX_ALPHABET_SIZE, size=2 * UNIT_CAPACITY, dtype=np.uint16
        )
        self._units = np.zeros(UNIT_CAPACITY, np.uint16)
        self._outcomes = Outcome.array(OUTCOME_CAPACITY)
        self._arena = Arena(
            units=self._units,
            end=UNIT_CAPACITY - PADDING_UNITS,
            outcomes=self._outcomes,
            outcomes_end=OUTCOME_CAPACITY,
        )
        self._arena.alphabet_size = len(alphabet)
        self._arena.max_string_length = max_string_length
        self._arena.max_set_size = Limits().set_size

    def list_outcomes(
        self, primitive: Primitive, arguments: Sequence[Value], probability_cutoff: float = 0.0
    ) -> list[tuple[Value, float]]:
        """Return the (value, probability) pairs of `primitive` on `arguments` in order; none if it fails."""
        arena = self._arena
        self._reset_arena(probability_cutoff)
        words = [self._store_value(*pair) for pair in zip(primitive.parameters, arguments, strict=True)]
        initial_units = self._units[: arena.top].copy()
        initial_exception_counts = primitive.code.count_exceptions()
        with defer_keyboard_interrupt():
            result_word = primitive.code.call(arena.address, *words, *[0] * (MAX_ARGUMENTS - len(words)))
        exception_names = list(primitive.code.count_exceptions() - initial_exception_counts)
        try:
            if exception_names:
                raise ConformanceError(f"raised {exception_names[0]}; to fail a path, raise PathFailedError")
            assert_true(
                not arena.has_invalid_probabilities, "yielded a probability below 0, or a total above 1"
            )
            is_unchanged = np.array_equal(initial_units, self._units[: len(initial_units)])
            assert_true(is_unchanged, "overwrote units that it did not allocate")
            return self._load_outcomes(primitive.result, result_word)
        except ConformanceError as error:
            raise ConformanceError(f"{self.format_call(primitive, arguments)} {error}") from None

    def compute_distribution(self, primitive: Primitive, arguments: Sequence[Value]) -> dict[Value, float]:
        """Return the total probability of each result of `primitive` on `arguments`."""
        probabilities = defaultdict[Value, float](float)
        for value, probability in self.list_outcomes(primitive, arguments):
            probabilities[value] += probability
        return dict(probabilities)

    def format_call(self, primitive: Primitive, arguments: Sequence[Value]) -> str:
        texts = (repr(self.decode_value(*pair)) for pair in zip(primitive.parameters, arguments, strict=True))
        return f"{primitive.name}({', '.join(texts)})"

    def decode_value(self, value_type: ValueType, value: Any) -> Any:
        """Return `value` as text if `value_type` is `Str` or `Char`, and otherwise unchanged."""
        if value_type == STR:
            return "".join(self.alphabet[symbol] for symbol in value)
        return self.alphabet[value] if value_type == CHAR else value

    def _reset_arena(self, probability_cutoff: float) -> None:
        offset = self._generator.integers(UNIT_CAPACITY)
        self._units[:] = self._random_units[offset : offset + UNIT_CAPACITY]
        self._arena.top = 0
        self._arena.outcomes_top = 0
        self._arena.probability_cutoff = probability_cutoff
        self._arena.has_invalid_probabilities = False

    def _store_value(self, value_type: ValueType, value: Any) -> int:
        """Return the word for `value`. A boxed value is copied into the arena."""
        if not value_type.is_boxed:
            return to_word(value)
        start = self._arena.top + int(self._generator.integers(MAX_ARGUMENT_GAP + 1))
        end = start + len(value)
        self._units[start:end] = value
        self._arena.top = end
        return make_handle(start, len(value))

    def _load_outcomes(self, value_type: ValueType, result_word: int) -> list[tuple[Value, float]]:
        """Return the outcomes of a call that returned `result_word`."""
        if result_word == FAILED:
            return []
        if result_word != FORKED:
            return [(self._load_value(value_type, result_word), 1.0)]
        pairs = self._outcomes[: size_of(self._arena.fork_outcomes)][["value", "probability"]].tolist()
        return [(self._load_value(value_type, word), probability) for word, probability in pairs]

    def _load_value(self, value_type: ValueType, word: int) -> Value:
        """Return the value that `word` encodes, and check that it is a valid `value_type`."""
        if not value_type.is_boxed:
            return from_word(value_type.storage, word)  # type: ignore[no-any-return]
        start = start_of(word)
        end = start + size_of(word)
        assert_true(0 <= start <= end <= self._arena.top, "returned units that were never allocated")
        units = tuple(self._units[start:end].tolist())
        if value_type == STR:
            max_length = self._arena.max_string_length
            assert_true(
                all(unit < len(self.alphabet) for unit in units), "returned a symbol outside the alphabet"
            )
            assert_true(
                len(units) <= max_length,
                f"returned {len(units)} symbols, above the limit of {max_length}; use `string_since`",
            )
        return units


def encode_value(value_type: ValueType, literal: Any, alphabet: Sequence[str]) -> Value:
    """Convert `literal`, which is written as for `outcomes`, to a value of `value_type`."""
    if value_type == STR:
        return tuple(map(alphabet.index, literal))
    if value_type == CHAR:
        return alphabet.index(literal)
    storage: Any = value_type.storage
    if value_type.is_boxed:
        return tuple(storage.read(literal) if isinstance(literal, str) else literal)
    return storage(literal)  # type: ignore[no-any-return]


def outcomes(primitive: Primitive, *arguments: Any, alphabet: str = "abc") -> dict[Any, float]:
    """Return the probability of each result of `primitive` on `arguments`. It is empty if the path fails.

    A `Str` or `Char` is text over `alphabet`. Any other boxed value is a tuple of its units, or text for
    its `read`.
    """
    caller = PrimitiveCaller(alphabet, Limits().length)
    values = [encode_value(*pair, alphabet) for pair in zip(primitive.parameters, arguments, strict=True)]
    distribution = caller.compute_distribution(primitive, values)
    return {
        caller.decode_value(primitive.result, value): probability
        for value, probability in distribution.items()
    }
