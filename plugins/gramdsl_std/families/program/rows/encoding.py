"""This module finds the columns of a table by name, and encodes them as words for kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gramdsl.api import CHAR, InputError, RowLikelihood, Rows, ValueType
from gramdsl.compiler.expressions import Field
from gramdsl.data.columns import fold_title
from gramdsl.data.row_table import RowTable
from gramdsl.errors import suggest_name
from gramdsl_std.families.program.rows.cells import CellCodec, match_labels

NAME_COLUMNS_HINT = 'name the columns, as in rows(inputs: ["a", "b"], output: "c")'


@dataclass(frozen=True)
class EncodedTable:
    """A table as kernels read it, with the indices that map their results back to its distinct rows."""

    rows: Rows
    codec: CellCodec
    case_indices: np.ndarray  # for each distinct row, into `rows.cases`
    observation_indices: np.ndarray  # for each distinct row, into `rows.observations`


def find_column(name: str, columns: Sequence[str], output_column: str = "") -> str:
    """Return the one of `columns` that equals `name`, or else the first that does so after case folding."""
    if name in columns:
        return name
    for column in columns:
        if fold_title(column) == fold_title(name):
            return column
    if fold_title(name) == fold_title(output_column):
        message = f"the program reads `{name}`, but as the last column that is the output"
        raise InputError(message, hint=NAME_COLUMNS_HINT)
    hint = f"{suggest_name(name, columns)}; or {NAME_COLUMNS_HINT}"
    raise InputError(f"the table has no column `{name}`", hint=hint)


@dataclass
class ColumnEncoder:
    """Encodes columns of `data`, as one word for each distinct row."""

    data: RowTable
    codec: CellCodec
    feature_labels: Mapping[str, Sequence[str]]  # the model's, by column
    alphabet: Sequence[str]  # the model's labels for any other column

    def get_column_index(self, column: str) -> int:
        return self.data.columns.index(find_column(column, self.data.columns))

    def encode_column(self, column: str, value_type: ValueType) -> np.ndarray:
        """Return the words for the cells of `column`, parsing each distinct text once as `value_type`."""
        column_index = self.get_column_index(column)
        used_codes, first_indices, text_indices = np.unique(
            self.data.codes[:, column_index], return_index=True, return_inverse=True
        )
        texts = [self.data.levels[column_index][code] for code in used_codes.tolist()]

        def locate_text(text_index: int) -> str:
            return self._locate_item(first_indices[text_index])

        if value_type == CHAR:
            texts = match_labels(texts, self.feature_labels.get(column, self.alphabet), column, locate_text)
        return np.asarray(self.codec.encode_cells(texts, value_type, column, locate_text)[text_indices])

    def encode_outputs(self, column: str, value_type: ValueType) -> np.ndarray:
        """Encode `column`, adding to any error the hint that it may not be the output."""
        try:
            return self.encode_column(column, value_type)
        except InputError as error:
            error.hint = f"{error.hint}; or, if `{column}` is not the output, {NAME_COLUMNS_HINT}"
            raise

    def encode_records(self, fields: Sequence[Field]) -> np.ndarray:
        """Return the words for a `Row` parameter: handles to boxed records that hold `fields`."""
        if not fields:
            return np.zeros(len(self.data.counts), np.int64)
        words = np.column_stack([self.encode_column(field.name, field.type) for field in fields])
        records, record_indices = np.unique(words, axis=0, return_inverse=True)
        handles = self.codec.box_values(np.ascontiguousarray(records).view(np.uint16))
        return np.asarray(handles[record_indices])

    def validate_examples(self, words: np.ndarray, likelihood: RowLikelihood) -> None:
        """Raise `InputError` at the first of the input `words` that is impossible under `likelihood`."""
        for item_index, word in enumerate(words.tolist()):
            if reason := likelihood.why_impossible(word):
                raise InputError(f"{self._locate_item(item_index)}: {reason}")

    def _locate_item(self, item_index: int) -> str:
        """Return the file and line at which the distinct row `item_index` first occurs."""
        return self.data.locate_row(int(np.argmax(self.data.rows == item_index)))
