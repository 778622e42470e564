"""This module wraps each primitive in an adapter, so that the interpreter calls them all in one way.

An adapter takes the arena and `MAX_ARGUMENTS` words. It returns the result as a word, `FAILED` or `FORKED`.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from gramdsl.errors import InputError
from gramdsl.native.intrinsics import ARGUMENT_WORD_COUNT, FAILED, check_declared_type
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import get_parameter_types
from gramdsl.runtime.arena import Arena, make_handle
from gramdsl.runtime.plain_python import make_result_converter
from gramdsl.runtime.values import ValueType, make_decoder, make_encoder

MAX_ARGUMENTS = ARGUMENT_WORD_COUNT - 1  # the arena occupies the first word
FORKED = FAILED - 1  # returned by a random primitive that has left its outcomes in the arena
MAX_TOTAL_PROBABILITY = 1 + 1e-9  # allows for rounding error

type _ArgumentDecoder = Callable[[Arena, tuple[int, ...]], Any]


def make_adapter(
    function: Callable[..., Any],
    parameter_types: tuple[ValueType, ...],
    result_type: ValueType,
    *,
    is_plain_python: bool,
    has_sorted_outcomes: bool,
) -> Any:
    """Return a kernel that decodes words into arguments, calls `function` and encodes its result.

    `has_sorted_outcomes` says that a random `function` yields in descending order of probability, so that
    the adapter can stop at the first outcome below the cutoff.
    """
    encode = _make_result_encoder(result_type, is_plain_python)
    decode = _make_argument_decoder(parameter_types, Arena in get_parameter_types(function))

    def apply(arena: Arena, word0: int, word1: int, word2: int, word3: int, word4: int) -> int:
        return encode(arena, function(*decode(arena, (word0, word1, word2, word3, word4))))

    def fork(arena: Arena, word0: int, word1: int, word2: int, word3: int, word4: int) -> int:
        """Push the outcomes of a random primitive that exceed the cutoff on `arena.outcomes`."""
        outcomes, total = arena.outcomes, 0.0
        start = run_start = top = arena.outcomes_top
        for value, yielded_probability in function(*decode(arena, (word0, word1, word2, word3, word4))):
            probability = float(yielded_probability)
            total += probability
            if not 0 <= probability <= total <= MAX_TOTAL_PROBABILITY:
                arena.has_invalid_probabilities = True
                return FAILED
            if top == arena.outcomes_end:
                return FAILED
            if probability > arena.probability_cutoff or probability == 1:
                outcomes[top].value, outcomes[top].probability = encode(arena, value), probability
                if outcomes[run_start].probability != probability:
                    run_start = top
                top += 1
                outcomes[run_start].run_length = top - run_start
            elif has_sorted_outcomes:
                break
        if top > start and outcomes[start].probability == 1:  # a certain outcome needs no fork
            return outcomes[start].value
        arena.outcomes_top, arena.fork_outcomes = top, make_handle(start, top - start)
        return FORKED

    return kernel(fork if inspect.isgeneratorfunction(function) else apply)


def validate_outcome_probabilities(arena: Arena) -> None:
    """Raise `InputError` if any random primitive run in `arena` yielded an invalid distribution."""
    if arena.has_invalid_probabilities:
        hint = "in a plugin, make each probability at least 0, and their sum at most 1"
        raise InputError("a random primitive yielded impossible probabilities", hint=hint)


@functools.cache
def _make_result_encoder(result_type: ValueType, is_plain_python: bool) -> Callable[[Arena, Any], int]:
    """Return a function that checks a result against its declared type and encodes it as a word."""
    encode, storage = make_encoder(result_type), result_type.storage
    if is_plain_python:
        convert = make_result_converter(result_type)
        return lambda arena, value: encode(arena, check_declared_type(storage, convert(arena, value)))
    return kernel(lambda arena, value: encode(arena, check_declared_type(storage, value)))


@functools.cache
def _make_argument_decoder(parameter_types: tuple[ValueType, ...], takes_arena: bool) -> _ArgumentDecoder:
    """Return a kernel that converts a tuple of words to a tuple of arguments.

    It is built recursively, one parameter at a time, because Numba needs each tuple's type at compile time.
    """
    if not parameter_types:
        if takes_arena:
            return kernel(lambda arena, words: (arena,))
        return kernel(lambda arena, words: ())
    decode_leading = _make_argument_decoder(parameter_types[:-1], takes_arena)
    decode_last, last_index = make_decoder(parameter_types[-1]), len(parameter_types) - 1
    return kernel(
        lambda arena, words: decode_leading(arena, words) + (decode_last(arena, words[last_index]),)  # noqa: RUF005
    )
