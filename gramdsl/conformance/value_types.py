"""This module checks a boxed type's `read` and `show`, which convert its values from and to table cells."""

import json
from collections.abc import Iterable
from typing import Any

from gramdsl.conformance.common import ConformanceError, assert_true
from gramdsl.runtime.arena import MAX_ALPHABET_SIZE
from gramdsl.runtime.values import ValueType

TEST_CELLS = "", "1", "-1", "1 2", "1.5", "99999999999999999999999", "no such value", "é", "[", "1,,"


def check_cell_conversions(value_type: ValueType, values: Iterable[Any]) -> None:
    """Check the `read` of `value_type` on `TEST_CELLS` and its `show` on `values`, if it has them."""
    if hasattr(value_type.storage, "read"):
        for text in TEST_CELLS:
            _check_read(value_type.name, value_type.storage, text)
    if hasattr(value_type.storage, "show"):
        for value in values:
            _check_show(value_type.name, value_type.storage, list(value))


def _check_read(type_name: str, storage: Any, text: str) -> None:
    """Check that `storage.read(text)` returns valid units or raises `ValueError`."""
    requirement = f"{type_name}.read({text!r}) must return 16-bit units or raise a ValueError"
    try:
        units = list(storage.read(text))
        is_valid = all(0 <= unit < MAX_ALPHABET_SIZE for unit in units)
    except ValueError:
        return
    except Exception as error:
        raise ConformanceError(f"{requirement}, but raised {error!r}") from error
    assert_true(is_valid, f"{requirement}, but returned {units}")


def _check_show(type_name: str, storage: Any, units: list[int]) -> None:
    """Check that `storage.show(units)` is JSON, and that `read` inverts it if it is a string."""
    cell = storage.show(units)
    try:
        json.dumps(cell)
    except TypeError as error:
        raise ConformanceError(f"{type_name}.show must return JSON: {error}") from None
    if isinstance(cell, str) and hasattr(storage, "read"):
        parsed_units = list(storage.read(cell))
        message = f"{type_name}.show({units}) returned {cell!r}, which `read` parses as {parsed_units}"
        assert_true(parsed_units == units, message)
