"""This module decides which columns of a table a program reads, and which one it explains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramdsl.algorithms.unseen_symbols import compute_symbol_log_weights
from gramdsl.api import CHAR, STR, Hypotheses, InputError, RowLikelihood, Rows, ValueType
from gramdsl.compiler.expressions import Expression, Features, collect_fields, iterate_subexpressions
from gramdsl.compiler.grammar import Grammar
from gramdsl.compiler.programs import find_new_symbols
from gramdsl.data.columns import fold_title
from gramdsl.data.row_table import RowTable
from gramdsl.errors import format_list
from gramdsl.logs import LOG
from gramdsl.runtime.records import ROW
from gramdsl.syntax.quoting import quote
from gramdsl_std.families.program.rows.cells import CellCodec, split_symbols
from gramdsl_std.families.program.rows.encoding import (
    NAME_COLUMNS_HINT,
    ColumnEncoder,
    EncodedTable,
    find_column,
)

MAX_FEATURE_LABELS = 1000  # in one column


@dataclass(frozen=True)
class TableLayout:
    """The columns and symbols that a model was fitted to. The field names are stored keys."""

    inputs: Sequence[str]  # each parameter's column, or "" for a `Row`
    output: str  # "" if the likelihood reads no output
    labels: Mapping[str, Sequence[str]]  # of each column that is a feature
    alphabet: Sequence[str]
    by_spaces: bool  # whether a Str is split into symbols at spaces, rather than into characters
    output_symbols: Sequence[str] | None = None  # those that are not unseen in an output. None means all

    @classmethod
    def infer(
        cls,
        hypotheses: Hypotheses,
        likelihood: RowLikelihood,
        data: RowTable,
        program_bodies: Sequence[Expression] = (),
    ) -> TableLayout:
        """Match the columns of `data` to those that `hypotheses` and any `program_bodies` read."""
        signature = hypotheses.signature
        templates = [*hypotheses.templates, *program_bodies]
        output = data.columns[-1] if likelihood.has_output else ""
        input_columns = [column for column in data.columns if column != output]
        parameter_types = {name: value_type for name, value_type in signature.parameters if value_type != ROW}
        parameter_columns = _match_parameters(list(parameter_types), input_columns, output)
        feature_columns = _find_feature_columns(templates, input_columns, output)

        typed_columns = [(parameter_columns[name], parameter_types[name]) for name in parameter_types]
        typed_columns += [
            (find_column(field.name, input_columns, output), field.type)
            for field in collect_fields(templates)
        ]
        typed_columns += [(column, CHAR) for column in feature_columns]
        if output:
            typed_columns.append((output, signature.result))

        levels = dict(zip(data.columns, data.levels, strict=True))
        labels = {column: _list_feature_labels(column, levels[column]) for column in feature_columns}
        symbols, by_spaces = _collect_symbols(typed_columns, levels)
        alphabet = [*symbols, *find_new_symbols(templates, symbols, reject_new=False)]
        inputs = [parameter_columns.get(name, "") for name, _ in signature.parameters]
        output_symbols = list(levels[output]) if output and signature.result == CHAR else alphabet
        return cls(inputs, output, labels, alphabet, by_spaces, output_symbols)

    @classmethod
    def load(cls, saved: Mapping[str, Any], hypotheses: Hypotheses) -> TableLayout:
        """Parse a stored layout. Raise `ValueError` if `saved` is malformed or does not suit `hypotheses`."""
        layout = cls(**saved)
        parameter_count = len(hypotheses.signature.parameters)
        if len(layout.inputs) != parameter_count:
            raise ValueError(f"the layout has {len(layout.inputs)} inputs, expected {parameter_count}")
        if not all(
            isinstance(text, str)
            for text in [*layout.inputs, layout.output, *layout.alphabet, *(layout.output_symbols or ())]
        ):
            raise ValueError("the layout's column names and symbols must be strings")
        if not set().union(*layout.labels.values()) <= set(layout.alphabet):
            raise ValueError("a feature's label is not in the alphabet")
        return layout

    def build_grammar(self, hypotheses: Hypotheses, factor_count: int) -> Grammar:
        return Grammar.from_hypotheses(hypotheses, self.alphabet, factor_count, self.labels)

    def encode_table(
        self, data: RowTable, grammar: Grammar, likelihood: RowLikelihood | None
    ) -> EncodedTable:
        """Encode the columns of `data` that `grammar` reads, and the output if there is a `likelihood`."""
        codec = CellCodec(grammar.alphabet, self.by_spaces)
        encoder = ColumnEncoder(data, codec, self.labels, self.alphabet)
        inputs = np.zeros((len(data.counts), max(len(self.inputs), 1)), np.int64)
        parameters = zip(self.inputs, grammar.signature.parameters, strict=True)
        for index, (column, (_, value_type)) in enumerate(parameters):
            if column:
                inputs[:, index] = encoder.encode_column(column, value_type)
            else:
                inputs[:, index] = encoder.encode_records(grammar.fields)

        outputs = np.zeros(len(inputs), np.int64)
        label_count = 0
        if likelihood and self.output:
            outputs = encoder.encode_outputs(self.output, grammar.signature.result)
            label_count = len(data.levels[encoder.get_column_index(self.output)])
        elif likelihood:
            encoder.validate_examples(inputs[:, 0], likelihood)

        rows, case_indices, observation_indices = Rows.from_words(inputs, outputs, data.counts)
        rows.units = codec.units
        rows.symbols = len(grammar.alphabet)
        rows.labels = label_count
        if self.output_symbols is not None:
            log_weights = compute_symbol_log_weights(codec.symbols, self.output_symbols)
            if log_weights.any():
                rows.symbol_log_weights = log_weights
        return EncodedTable(rows, codec, case_indices, observation_indices)

    def log_columns(self, hypotheses: Hypotheses, data: RowTable) -> None:
        """Log the role of each column, and warn of the labels in `hypotheses` that `data` lacks."""
        parameters = zip(hypotheses.signature.parameters, self.inputs, strict=True)
        clauses = [f"`{name}` is {quote(column)}" for (name, _), column in parameters if column]
        if self.labels:
            clauses.append(f"the features are {format_list(map(quote, self.labels))}")
        if self.output:
            clauses.append(f"the output is {quote(self.output)}")
        if self.by_spaces:
            clauses.append("symbols are words")
        LOG.info(f"Columns: {'; '.join(clauses)}.")
        # Such a label may be a typo, or may be meant for later rows, so it is not an error.
        missing_symbols = find_new_symbols(hypotheses.templates, data.labels, False)
        if missing_labels := [symbol for symbol in missing_symbols if len(symbol) > 1]:
            LOG.warning(f"Labels that the table lacks: {format_list(map(quote, missing_labels))}")


def _match_parameters(names: list[str], input_columns: list[str], output: str) -> dict[str, str]:
    """Map each parameter in `names` to a column: by name, or by position if no column has such a name."""
    column_names = set(map(fold_title, [*input_columns, output]))
    if len(names) == len(input_columns) and column_names.isdisjoint(map(fold_title, names)):
        return dict(zip(names, input_columns, strict=True))
    return {name: find_column(name, input_columns, output) for name in names}


def _find_feature_columns(templates: list[Expression], input_columns: list[str], output: str) -> list[str]:
    """Return the columns that `features` reads in `templates`. Without a column name, it reads them all."""
    names = {
        part.column_name
        for template in templates
        for part in iterate_subexpressions(template)
        if isinstance(part, Features)
    }
    if None in names:
        return input_columns
    return [find_column(name, input_columns, output) for name in sorted(filter(None, names))]


def _list_feature_labels(column: str, levels: Sequence[str]) -> list[str]:
    if len(levels) > MAX_FEATURE_LABELS:
        message = f"the feature `{column}` has {len(levels):,} labels (limit {MAX_FEATURE_LABELS:,})"
        raise InputError(message, hint=NAME_COLUMNS_HINT)
    return [level for level in levels if level]


def _collect_symbols(
    typed_columns: list[tuple[str, ValueType]], levels: Mapping[str, Sequence[str]]
) -> tuple[list[str], bool]:
    """Return the sorted symbols of `typed_columns`, and whether to split strings at spaces.

    Strings are split at spaces if at least half of them contain one.
    """
    cells = [
        (text, value_type)
        for column, value_type in typed_columns
        if value_type in (STR, CHAR)
        for text in levels[column]
    ]
    strings = [text for text, value_type in cells if value_type == STR]
    by_spaces = bool(strings) and 2 * sum(" " in string for string in strings) >= len(strings)
    symbols = {symbol for text, value_type in cells for symbol in split_symbols(text, value_type, by_spaces)}
    return sorted(symbols), by_spaces
