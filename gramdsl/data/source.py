"""The origin of a spec's data, and the steps that prepare it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gramdsl.data.contracts import Reader, Step
from gramdsl.data.dataset import Dataset
from gramdsl.data.files import expand_patterns, read_files
from gramdsl.data.preparation import apply_steps
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import InputError, Source, Span, format_list
from gramdsl.syntax.quoting import quote
from gramdsl.wording import Phrase


class DataGenerator(ABC):
    """A source of data that is computed, not read from a file."""

    @abstractmethod
    def generate_data(self) -> Dataset:
        """Return the same data on every call."""


@dataclass(frozen=True)
class DataSource:
    """A `data` statement: what to read, with which reader, and how to prepare it."""

    reader: Reader
    file: tuple[Path, ...] | Source | DataGenerator | None = None  # a path may be a pattern
    alphabet: tuple[str, ...] | None = None  # None unless declared
    span: Span | None = None
    steps: tuple[Step, ...] = ()

    @property
    def name(self) -> str:
        """The name of the files, for messages."""
        if isinstance(self.file, tuple):
            return format_list(map(str, self.file), 3)
        return self.file.name if isinstance(self.file, Source) else str(self.file)

    def read(self) -> InputData:
        """Read and prepare the data."""
        return self.prepare(self.read_raw())

    def read_raw(self) -> InputData:
        """Read the data without applying the steps."""
        if self.file is None:
            data_option = Phrase("--data FILE", "`data`")
            hint = t'give {data_option}, or add `data NAME = "FILE"` to the spec'
            raise InputError("there is no data", hint=hint)
        if isinstance(self.file, DataGenerator):
            return self.file.generate_data()
        if isinstance(self.file, Source):
            return read_files(self.reader, [self.file])
        return read_files(self.reader, expand_patterns(self.file, self.span))

    def prepare(self, raw_data: InputData) -> InputData:
        """Apply the steps and the declared alphabet to `raw_data`."""
        data = apply_steps(raw_data, self.steps)
        if not len(data.rows):
            message = f"no sequence is left of {self.name}"
            raise InputError(message, self.span, f"it was read as {data.reading}")
        if self.alphabet is None:
            return data
        if isinstance(data, RowTable):
            raise InputError("a table of inputs and outputs has no alphabet", self.span, "remove `over`")
        data = data.extend_alphabet(self.alphabet)
        if undeclared := data.alphabet[len(self.alphabet) :]:
            message = (
                f"the data has symbols outside the declared alphabet: {format_list(map(quote, undeclared))}"
            )
            raise InputError(message, self.span, "add them to the list after `over`")
        return data


def read_all(sources: Mapping[str, DataSource]) -> dict[str, InputData]:
    """Read and prepare each source. Files that several sources share are read once."""
    cache: list[tuple[DataSource, InputData]] = []
    for source in sources.values():
        matches = (
            data for other, data in cache if (other.reader, other.file) == (source.reader, source.file)
        )
        cache.append((source, next(matches, None) or source.read_raw()))
    return {name: source.prepare(raw_data) for name, (source, raw_data) in zip(sources, cache, strict=True)}
