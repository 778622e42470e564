"""The Python values that are accepted as data."""

import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any, Protocol, override

from gramdsl.compiler.spec import CheckedSpec
from gramdsl.data.contracts import Reader
from gramdsl.data.files import AutoReader
from gramdsl.data.frames import Frame
from gramdsl.data.in_memory import DataArgument, InMemorySequences
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.data.source import DataSource
from gramdsl.data.splitting import Split
from gramdsl.errors import InputError
from gramdsl.evaluation.parts import override_data
from gramdsl.interface.arguments import (
    Plugins,
    create_reading_options,
    create_registry,
    format_item_call,
    rebase_path,
)
from gramdsl.interface.data_view import DataView
from gramdsl.interface.decorators import public_api

DATA_TYPES_HINT = "give a path, a list of sequences, a mapping from sequences to counts, or a data frame"


class DataFrame(Protocol):
    """Any table that exports an Arrow stream."""

    def __arrow_c_stream__(self) -> object: ...


type RawData = str | os.PathLike[str] | Iterable[Any] | DataFrame
type DataLike = Data | RawData


class Data(DataView):
    """A data source with the options for reading it. With no options, `source` itself can be passed as data.

    `options` belong to `reader`, which is then `table` by default. It overrides the reader of a spec or a
    run.
    """

    @public_api
    def __init__(
        self,
        source: RawData,
        reader: str | None = None,
        *,
        split: Split | None = None,
        counts: bool | None = None,
        then: str | Iterable[str] = (),
        unprepared: bool = False,
        plugins: Plugins = (),
        **options: object,
    ) -> None:
        self._content = _convert_source(source)
        self._directory = Path.cwd()
        registry = create_registry(plugins)
        if options:
            if split:
                options["split"] = split
                split = None
            reader = format_item_call(registry, Reader, reader or "table", options)
        steps = [then] if isinstance(then, str) else then
        self._read_options = create_reading_options(registry, reader, split, counts, steps, unprepared)

    @classmethod
    def of(cls, files: Sequence[Path], reading: ReadingOptions) -> Data:
        """Build the data that a command line describes, from its `files` and read options."""
        data = cls.__new__(cls)
        data._content = tuple(files)
        data._directory = Path.cwd()
        data._read_options = reading
        return data

    @property
    @override
    def source(self) -> DataSource:
        return override_data(
            CheckedSpec(data=DataSource(AutoReader(self._read_options.registered_readers))),
            self._resolved_content,
            self._read_options,
        ).data

    @property
    def _resolved_content(self) -> DataArgument:
        """The in-memory data, or the paths relative to the current working directory."""
        if isinstance(self._content, tuple):
            return tuple(rebase_path(path, self._directory) for path in self._content)
        return self._content


def convert_to_data(data: DataLike, plugins: Plugins) -> Data:
    """Wrap `data` in `Data`, unless it already is one."""
    return data if isinstance(data, Data) else Data(data, plugins=plugins)


def _convert_source(source: Any) -> DataArgument:
    """Convert a path, a data frame, a mapping or an iterable to paths or in-memory data."""
    if isinstance(source, str | os.PathLike):
        return (Path(source).expanduser(),)
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):
        source = source.collect()  # a lazy frame
    if hasattr(source, "columns"):
        return Frame.from_data_frame(source)
    if hasattr(source, "iloc") and source.dtype.kind in "iu" and source.index.dtype.kind not in "iu":
        return InMemorySequences(source.index.tolist(), source.tolist())  # the result of `value_counts`
    if isinstance(source, Mapping):
        values = list(source.values())
        if values and all(isinstance(value, Sized) and not isinstance(value, str) for value in values):
            return Frame(list(source), values, "the table")
        return InMemorySequences(list(source), values)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise InputError(f"{reprlib.repr(source)} is not data", hint=DATA_TYPES_HINT)
    converters = (getattr(source, name, None) for name in ("to_list", "tolist", "to_pylist"))
    items = next(filter(None, converters), lambda: list(source))()
    if items and all(isinstance(item, os.PathLike) for item in items):
        return tuple(map(Path, items))
    if items and all(isinstance(item, Mapping) for item in items):
        return Frame.from_records(items)
    return InMemorySequences(items)
