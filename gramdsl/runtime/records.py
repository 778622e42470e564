"""This module represents a table's row as one value, whose fields a program reads as `x.colour`."""

from typing import Annotated

from gramdsl.native.intrinsics import load_word
from gramdsl.runtime.arena import UNITS_PER_WORD, Boxed, PathFailedError, size_of, start_of
from gramdsl.runtime.primitives import PrimitiveSet
from gramdsl.runtime.values import Char, ValueType, resolve_value_type


class Row(Boxed):
    """A `Row` holds one word for each field that the grammar reads."""


ROW = resolve_value_type(Row)
Word = Annotated[int, ValueType("Word", int, -(2.0**63), 2.0**63)]  # an encoded value of any type

# The names of these primitives enter the program hashes that checkpoints store.
FIELD_PRIMITIVES = PrimitiveSet("records")


@FIELD_PRIMITIVES.primitive(name="field")
def read_field(row: Row, index: int) -> Word:
    """Return the field of `row` at `index`."""
    if UNITS_PER_WORD * index >= size_of(row.handle):  # constant folding may pass an empty row
        raise PathFailedError
    return load_word(row.arena.units, start_of(row.handle) + UNITS_PER_WORD * index)


@FIELD_PRIMITIVES.primitive(name="field_is")
def is_field_equal(row: Row, index: int, label: Char) -> bool:
    """Return whether the field of `row` at `index` equals `label`."""
    return read_field(row, index) == label
