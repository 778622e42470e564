"""The base classes of readers and preparation steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import InputError, Source
from gramdsl.options import Options


class Reader(Options, ABC):
    """A file format. A subclass is a frozen dataclass with a `name`, whose fields are its spec options."""

    @abstractmethod
    def read(self, file: Path | Source) -> InputData:
        """Read `file` as a `Dataset` of sequences, or as a `RowTable` of inputs and outputs.

        `file` is a path, or a `Source` whose text is in memory. Raise `InputError` with the file and line for
        invalid content. The result may set `traits` for `per` to group by, `line_numbers` for messages, and
        `reader` to a copy of this reader with every detected option set, which a run stores.
        """

    def read_each(self, files: Sequence[Path | Source]) -> Sequence[InputData]:
        """Read each of `files`. A reader that detects options overrides this, to detect them jointly."""
        return list(map(self.read, files))

    def like(self, data: InputData) -> Reader:
        """Return the reader for later files, with the options that were detected in `data` set."""
        return data.reader or self

    @classmethod
    def recognises(cls, file: Path, head: str) -> int:
        """Return this reader's priority for `file`, whose text starts with `head`.

        It is 0 unless the file is certainly in this format, and higher for a more specific format. The
        reader with the highest priority reads the file, with its default options.
        """
        return 0


class Step(Options, ABC):
    """A preparation step, which follows `then` in a spec. A subclass is a frozen dataclass with a `name`."""

    @abstractmethod
    def apply(self, data: Dataset) -> Dataset:
        """Return the prepared sequences, with their rows' counts and `traits`, without modifying `data`.

        Both data sets may be empty, or have duplicate sequences and an unsorted alphabet.
        """

    def apply_to_table(self, table: RowTable) -> RowTable:
        """Return the prepared table. By default, a step applies only to sequences."""
        raise InputError(
            f"`{self.name}` is a step for sequences, and this data is a table of inputs and outputs",
            hint="on a table, use only `rename`, `merge`, `drop_copies` and `per`",
        )

    def needs(self) -> Iterable[str]:
        """Return the symbols that this step names. Any that the data lacks is reported."""
        return ()
