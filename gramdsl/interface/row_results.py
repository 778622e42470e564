"""Result tables that have a row for each row of the input data."""

from collections.abc import Iterable
from typing import Any, override

import numpy as np

from gramdsl.data.row_table import InputData, RowTable
from gramdsl.data.table_writing import format_csv
from gramdsl.data.writing import format_rows
from gramdsl.errors import InputError
from gramdsl.extension.models import UNSUPPORTED_KEY, Model
from gramdsl.interface.table import Columns, Table, transpose_rows
from gramdsl.interface.time_hints import SuggestSeconds, format_time_hint
from gramdsl.logs import LOG
from gramdsl.wording import Message

ModelSubset = tuple[np.ndarray | slice, InputData, Model]  # row indices, their data, and their model


class RowResults(Table):
    """A table whose first columns are the input data as text, which is formatted on demand."""

    def __init__(self, title: str, data: InputData, columns: Columns) -> None:
        super().__init__(title, columns)
        self._data = data

    def lines(self) -> list[str]:
        """Return each row of the data as a line of text."""
        if not isinstance(self._data, RowTable):
            return format_rows(self._data)
        lines = [format_csv([cells]).removesuffix("\n") for cells in self._data.decode_items()]
        return [lines[index] for index in self._data.rows.tolist()]

    @override
    def _slice_columns(self, rows: slice) -> Columns:
        result_columns = dict(super()._slice_columns(rows))
        data = self._data
        if rows != slice(None):
            data = data.only(np.arange(*rows.indices(len(self))))
        data_columns = {
            name: labels.tolist() for name, labels in data.traits.items() if self._is_informative(name)
        }
        if isinstance(data, RowTable):
            for index, title in enumerate(data.columns):
                data_columns[title] = data.decode_column(index)[data.rows].tolist()
        else:
            result_columns = {"sequence": format_rows(data)} | result_columns
        renamed_columns = {
            f"{name}_given" if name in result_columns else name: column
            for name, column in data_columns.items()
        }
        return renamed_columns | result_columns

    def _is_informative(self, trait: str) -> bool:
        """Return whether the metadata column `trait` is displayed. The name of the only file is not."""
        data = self._data
        if trait in ("file", "folder") and trait not in data.per:
            return bool((data.traits[trait] != data.traits[trait][0]).any())
        return True


class Predictions(RowResults):
    """A table of predictions. An unsupported value is None, with the reason in the column `unsupported`."""

    def __init__(
        self, data: InputData, subsets: Iterable[ModelSubset], suggest_seconds: SuggestSeconds
    ) -> None:
        predictions = np.empty(len(data.rows), object)
        for rows, subset, model in subsets:
            predictions[rows] = np.array(model.predict(subset), object)[subset.rows]
        self.predictions: list[dict[str, Any]] = predictions.tolist()  # as in `--json`
        self._report_unsupported_rows(suggest_seconds)
        columns = dict(transpose_rows(self.predictions))
        super().__init__("Predictions", data, {"predicted": columns.pop("output"), **columns})

    def _report_unsupported_rows(self, suggest_seconds: SuggestSeconds) -> None:
        """Warn of the rows with unsupported values, or raise an error if no row has a prediction."""
        unsupported = [prediction for prediction in self.predictions if UNSUPPORTED_KEY in prediction]
        if not unsupported:
            return
        reason, hint = unsupported[0][UNSUPPORTED_KEY], format_time_hint(suggest_seconds)
        if all(prediction["output"] is None for prediction in self.predictions):
            raise InputError(f"there are no predictions, since {reason}", hint=hint)
        counts = f"{len(unsupported):,} of {len(self.predictions):,}"
        LOG.warning(Message(t"Values are left out of {counts} predictions, since {reason}: {hint}"))
