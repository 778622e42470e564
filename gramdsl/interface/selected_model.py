"""The model or block that a command selected, which reads new data in the same way as its training data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gramdsl.data.contracts import Reader
from gramdsl.data.dataset import Dataset
from gramdsl.data.files import AutoReader
from gramdsl.data.in_memory import InMemoryData, InMemorySequences
from gramdsl.data.plain import Lines
from gramdsl.data.preparation import unwrap_reader
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.data.row_table import InputData
from gramdsl.data.source import DataSource
from gramdsl.data.splitting import DELIMITERS, Split, select_split
from gramdsl.errors import InputError, Source

# A line that ends in a tab and a number, or an empty cell before a symbol.
COUNT_OR_GAP = re.compile(r'\t *+"?[0-9]++"?[ \t,;]*+$|[,;\t][ "]*+[,;\t][ "]*+[^\s,;]', re.MULTILINE)


@dataclass(frozen=True)
class SelectedModel:
    """A model, block or family as `item`, with its `name` and the `reader` of its training data."""

    name: str
    item: object
    reader: Reader

    def read(
        self, files: Path | Source | Sequence[Path], alphabet: Sequence[str], reading: ReadingOptions
    ) -> InputData:
        """Read and prepare `files` as the training data was, with the overrides in `reading`."""
        reader, steps = unwrap_reader(self.reader)
        split = self.split(alphabet)
        if isinstance(files, InMemorySequences) and not isinstance(
            reader, Lines | AutoReader
        ):  # a table's labels are words
            default_split: Split | None = "tokens" if split == "tokens" else None
            reader = Lines(getattr(files.select_reader(reader, ()), "split", None) or default_split)
        if isinstance(reader, Lines) and steps and reading.unprepared:  # as `sample` writes it
            reader = replace(reader, split=split)
        if isinstance(reader, Lines) and reader.counts is None:  # other file formats are still detected
            reader = AutoReader(reading.registered_readers, reader)
        source = DataSource(reader, steps=steps)
        if isinstance(files, InMemoryData):
            source = files.replace_source(source, reading.registered_readers)
        source = reading.apply_to_source(source)
        if not source.steps and split == "tokens":  # a single word must not be split into characters
            source = replace(source, reader=_default_to_tokens(source.reader))
        if isinstance(files, Path):
            files = [files]
        source = replace(source, file=files if isinstance(files, Source) else tuple(files))
        return source.prepare(_read_known_symbols(source, alphabet) or source.read_raw())

    def split(self, alphabet: Sequence[str]) -> str:
        """Return the split with which sequences over `alphabet` are written and read back."""
        return select_split(getattr(unwrap_reader(self.reader)[0], "split", None) or "characters", alphabet)


def _read_known_symbols(source: DataSource, alphabet: Sequence[str]) -> InputData | None:
    """Read the files of `source` as plain lines, if all their symbols are then in `alphabet`.

    Such files are sequences, even if they resemble another format or fail a check for misread files.
    """
    reader = source.reader.lines if isinstance(source.reader, AutoReader) else source.reader
    if not isinstance(reader, Lines) or not reader.split or reader.counts is not None:
        return None
    if not isinstance(source.file, tuple) or not all(path.is_file() for path in source.file):
        return None  # a pipe can only be read once
    try:
        if any(_may_have_counts_or_gaps(Source.read(path).text) for path in source.file):
            return None
        data = replace(source, reader=replace(reader, counts=False)).read_raw()
    except InputError:  # another reader may accept the file
        return None
    return data if isinstance(data, Dataset) and set(data.alphabet) <= set(alphabet) else None


def _may_have_counts_or_gaps(text: str) -> bool:
    return any(delimiter in text for delimiter in DELIMITERS.values()) and bool(COUNT_OR_GAP.search(text))


def _default_to_tokens(reader: Reader) -> Reader:
    """Return `reader` with the split `tokens`, if it reads lines and has no split."""
    if isinstance(reader, AutoReader) and not reader.lines.split:
        return replace(reader, lines=Lines("tokens"))
    return replace(reader, split="tokens") if isinstance(reader, Lines) and not reader.split else reader
