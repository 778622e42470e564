"""Data after reading and preparation, as `gramdsl data` displays and writes it."""

import os
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, override

from gramdsl.atomic import write_output_file
from gramdsl.compiler.spec import CheckedSpec
from gramdsl.data.files import expand_patterns
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.data.source import DataSource
from gramdsl.data.table_writing import format_table
from gramdsl.data.writing import format_plain_text
from gramdsl.errors import InputError, convert_write_errors, suggest_name
from gramdsl.extension.sections import Section
from gramdsl.interface.decorators import public_api
from gramdsl.interface.display import Displayable
from gramdsl.report import data_summary, table_summary
from gramdsl.report.outline import SectionGroup


class DataView(Displayable):
    """A view of a data source, which it reads once, on first use."""

    _read_options: ReadingOptions

    @property
    @abstractmethod
    def source(self) -> DataSource: ...

    @public_api
    def summary(self) -> dict[str, Any]:
        """Return the data's statistics, as `gramdsl data --json` prints them."""
        if isinstance(self._dataset, RowTable):
            return table_summary.summarize_table(self._dataset)
        return data_summary.summarize_sequences(self._dataset)

    @public_api
    def sequences(self) -> list[tuple[str, ...]]:
        """Return one sequence for each row, regardless of the row's count."""
        distinct = self._dataset.decode_items()
        return [distinct[index] for index in self._dataset.rows.tolist()]

    @public_api
    def to_text(self) -> str:
        """Format sequences as plain lines, or a table as CSV, so that they read back."""
        if isinstance(self._dataset, RowTable):
            return format_table(self._dataset)
        return format_plain_text(self._dataset, self._read_options.registered_readers)

    @public_api
    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result of `to_text` to the file `path`, which must not be one of the input files."""
        path, text = Path(path).expanduser(), self.to_text()
        input_paths = expand_patterns(self.source.file) if isinstance(self.source.file, tuple) else []
        with convert_write_errors(path):
            if path.exists() and any(map(path.samefile, input_paths)):
                raise InputError(f"{path} is the data itself", hint="write to another file")
        write_output_file(path, text.encode(), overwrite=overwrite)

    def describe(self) -> str:
        """Return a sentence that states how the data was read, and its size."""
        return data_summary.describe_data(self._title, self._dataset)

    def build_sections(self) -> Iterable[Section]:
        """Return the sections that display the data's statistics."""
        if isinstance(self._dataset, RowTable):
            return table_summary.build_table_sections(self.summary())
        return data_summary.build_sequence_sections(self.summary())

    @property
    def _title(self) -> str:
        return self.source.name

    @cached_property
    def _dataset(self) -> InputData:
        return self.source.read()

    @override
    def _build_display(self, is_rich: bool) -> SectionGroup:
        try:
            sections = list(self.build_sections())
        except InputError as error:  # a spec or a run may still know how to read it
            return SectionGroup("", "Data that cannot be read by itself", [Section("", str(error))])
        return SectionGroup("", "Data", sections, self.describe())


class SpecData(DataView):
    """The data set `name` of a spec, by default its last."""

    def __init__(self, spec: CheckedSpec, name: str | None, reading: ReadingOptions) -> None:
        if name and name not in spec.datasets:
            raise InputError(f"there is no data named `{name}`", hint=suggest_name(name, spec.datasets))
        self.name = name or next(reversed(spec.datasets), "")
        self.other_names = [other for other in spec.datasets if other != self.name]
        self._source = spec.datasets.get(self.name, spec.data)
        self._read_options = reading
        self._dataset = self._source.read()  # eagerly, since the working directory may change

    @property
    @override
    def source(self) -> DataSource:
        return self._source

    @property
    @override
    def _title(self) -> str:
        return f"{self.name}, from {self.source.name}" if self.other_names else self.source.name
