"""This module has the assertions and checks that all kinds of plugin item share."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gramdsl.compiler.binding import Binder
from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import InputData
from gramdsl.errors import ContractError, InputError, Source
from gramdsl.extension.registry import KIND_NOUNS, Registry, validate_item
from gramdsl.extension.result_validation import VALIDATORS, InvalidResultError, validate_scores
from gramdsl.extension.validated_methods import locate_invalid_result
from gramdsl.options import Options
from gramdsl.syntax import tree
from gramdsl.syntax.formatting import format_options
from gramdsl.syntax.parser import parse_value

ROUNDING_TOLERANCE = 1e-6
MAX_STANDARD_ERRORS = 5  # A correct plugin exceeds this with negligible probability.
MAX_SHORT_STRINGS = 400
MAX_SHORT_STRING_LENGTH = 11
UNSEEN_SYMBOL = "never seen"


class ConformanceError(AssertionError):
    """A plugin violates its contract."""


def assert_true(condition: object, message: str) -> None:
    """Raise `ConformanceError` with `message` unless `condition` is true."""
    __tracebackhide__ = True
    if not condition:
        raise ConformanceError(message)


@contextlib.contextmanager
def enter_check(kind: type, item: Any, registry: Registry | None) -> Iterator[Registry]:
    """Check the name and options of `item`, and yield a registry that has it under `kind`.

    A failure in the body is raised again as a `ConformanceError` that names `item`.
    """
    __tracebackhide__ = True
    registry = registry or Registry()
    registered_item = type(item) if isinstance(item, Options) else item
    try:
        if not any(candidate is registered_item for candidate in registry.get_items(kind)):
            registry.register_items(kind, "under test", [validate_item(registered_item, kind)])
        registry.find(kind, item.name)
        assert_true(is_valid_name(item.name), "its name is not a valid name in a spec")
        if isinstance(item, Options):
            _check_options(item, kind, registry)
        yield registry
    except (ConformanceError, ContractError, InputError) as error:
        failure = ConformanceError(f"the {KIND_NOUNS[kind]} `{item.name}`: {error}")
        raise failure.with_traceback(error.__traceback__) from None


def is_valid_name(text: str) -> bool:
    """Return whether a spec parses `text` as a name."""
    try:
        return isinstance(parse_value(Source("a name", text)), tree.Name)
    except InputError:
        return False


def _check_options(item: Any, kind: type, registry: Registry) -> None:
    """Check that `item` is immutable, and is equal after it is formatted as spec text and parsed."""
    assert_true(item.__dataclass_params__.frozen, "it must be a @dataclass(frozen=True)")
    values = (getattr(item, field.name) for field in dataclasses.fields(item))
    blocks = {
        value.name: value for value in values if hasattr(value, "name") and not isinstance(value, Options)
    }
    try:
        text = format_options(item)
    except AttributeError:
        raise ConformanceError("one of its options has a type that a spec cannot express") from None
    parsed_item: Options = Binder(registry, blocks).bind(parse_value(Source("its options", text)), kind)
    assert_true(parsed_item == item, f"a run stores it as {text}, which parses to different options")


def call_validated(instance: object, method_name: str, *arguments: Any, **keywords: Any) -> Any:
    """Call the method `method_name` of `instance`, and return its result after validating it."""
    result = getattr(instance, method_name)(*arguments, **keywords)
    with locate_invalid_result(type(instance), method_name):
        VALIDATORS[method_name](result, arguments[0] if arguments else None)
    return result


def check_log_probabilities(scores: Any, data: InputData) -> None:
    """Check that a scorer's `scores` are an array with one log probability per distinct item of `data`."""
    try:
        validate_scores(scores, data)
    except InvalidResultError as error:
        raise ConformanceError(f"`log_probabilities` {error}") from None


def check_total_probability(log_probabilities: np.ndarray, description: str) -> None:
    """Check that the probabilities sum to at most 1. `description` names their outcomes."""
    total = np.exp(log_probabilities).sum()
    assert_true(
        total <= 1 + ROUNDING_TOLERANCE,
        f"the probabilities of {description} sum to {total:.6g}, which is above 1",
    )


def enumerate_short_strings(alphabet: Sequence[str]) -> Dataset:
    """Return the shortest strings over `alphabet`, up to `MAX_SHORT_STRINGS` of them."""
    lengths = range(MAX_SHORT_STRING_LENGTH + 1)
    strings = (string for length in lengths for string in itertools.product(alphabet, repeat=length))
    return Dataset.of(itertools.islice(strings, MAX_SHORT_STRINGS))


def is_close(actual: Any, expected: Any) -> bool:
    return bool(np.allclose(actual, expected, rtol=ROUNDING_TOLERANCE, atol=ROUNDING_TOLERANCE))


def is_within_sampling_error(
    estimate: float, expected: float, standard_error: float, max_bias: float = 0
) -> bool:
    return abs(estimate - expected) <= MAX_STANDARD_ERRORS * standard_error + max_bias
