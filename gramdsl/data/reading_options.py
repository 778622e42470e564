"""The command-line options that override how data is read."""

import difflib
import typing
from dataclasses import dataclass, replace

from gramdsl.data.contracts import Reader, Step
from gramdsl.data.files import AutoReader, apply_split
from gramdsl.data.plain import Lines
from gramdsl.data.source import DataSource
from gramdsl.data.splitting import NamedSplit, Split
from gramdsl.errors import InputError, suggest_name
from gramdsl.syntax.quoting import quote
from gramdsl.wording import format_option


@dataclass(frozen=True)
class ReadingOptions:
    """Overrides for the reader and the steps of a data source."""

    reader: Reader | None = None
    split: Split | None = None
    counts: bool | None = None
    steps: tuple[Step, ...] = ()  # applied after the source's steps
    unprepared: bool = False  # whether to omit the source's steps
    registered_readers: tuple[type[Reader], ...] = ()  # the installed readers

    def __post_init__(self) -> None:
        names = typing.get_args(NamedSplit)
        if self.split is None or self.split in names:
            return
        if not isinstance(self.split, str) or not self.split:
            raise InputError(f"`split` cannot be {self.split!r}", hint=suggest_name(str(self.split), names))
        # A word is far more often a misspelled name than a separator.
        if (self.split.isalpha() and len(self.split) > 3) or difflib.get_close_matches(self.split, names):
            reader_option = format_option("reader", f"lines(split: {quote(self.split)})")
            hint = t"{suggest_name(self.split, names)} (to split at this text, give {reader_option})"
            raise InputError(f"`split` cannot be {self.split!r}", hint=hint)

    def apply_to_source(self, source: DataSource) -> DataSource:
        """Return `source` with these overrides."""
        steps = self.steps if self.unprepared else (*source.steps, *self.steps)
        alphabet = None if self.unprepared and source.steps else source.alphabet
        return replace(source, reader=self._override_reader(source.reader), steps=steps, alphabet=alphabet)

    def _override_reader(self, declared_reader: Reader) -> Reader:
        """Return the reader to use instead of `declared_reader`, with `split` and `counts` applied."""
        reader = self.reader or declared_reader
        if self.split is None and self.counts is None:
            return reader
        lines = reader.lines if isinstance(reader, AutoReader) else reader
        if isinstance(lines, Lines):
            lines = Lines(self.split or lines.split, lines.counts if self.counts is None else self.counts)
            # A value for `counts` declares the file to be plain lines, whichever reader recognizes it.
            return (
                replace(reader, lines=lines)
                if isinstance(reader, AutoReader) and lines.counts is None
                else lines
            )
        if self.split and self.counts is None and (split_reader := apply_split(reader, self.split)):
            return split_reader
        message = (
            t"{format_option('split')} and {format_option('counts')} are for plain lines, "
            t"and this data is read by `{reader.name}`"
        )
        raise InputError(message, hint=t"remove the option, or give {format_option('reader', 'lines')}")
