"""The columns of a delimited text file, parsed by Apache Arrow. Only files that are tables import this."""

import atexit
import codecs
import functools
import re
import time
import weakref
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv

from gramdsl.api import InputError, Source
from gramdsl.data.arrays import IndexEncoder
from gramdsl.data.columns import AMBIGUOUS_COMMA, DECIMAL, Column, Labels
from gramdsl_std.readers.headers import Header
from gramdsl_std.readers.quoting import normalize_quotes

TEXT = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
TIMESTAMP = re.compile(r"[0-9]{4}-[0-9-]{5}[T ][0-9:.]+(Z|[-+][0-9:]+)?")
PADDING = re.compile(r'("[^"\n]*")|^ +| +$|( ) +', re.MULTILINE)
BLOCK_BYTES = 1 << 20
MAX_BLOCK_BYTES = 2**31 - 1
RELEASE_TIMEOUT_SECONDS = 5.0
RELEASE_POLL_SECONDS = 0.001

_live_row_handlers = weakref.WeakSet[Any]()


def read_delimited(
    header: Header, indices: Sequence[int], numeric_indices: Collection[int]
) -> tuple[list[Column], np.ndarray]:
    """Read the columns at `indices`, and the line number of each row. An empty line is an empty row."""
    parser = _Parser(header)
    try:
        columns = parser.read_columns(indices, numeric_indices)
    except pyarrow.ArrowInvalid:  # a cell of `numeric_indices` is not a plain number: the caller examines it
        columns = parser.read_columns(indices, ())
    first_line_number = header.line_number + 1
    line_count = len(columns[0]) + len(parser.joined_lines)
    line_numbers = np.arange(first_line_number, first_line_number + line_count, dtype=np.int32)
    if parser.joined_lines:
        line_numbers = np.delete(line_numbers, np.array(parser.joined_lines) - first_line_number)
    return columns, line_numbers


class _Parser:
    """Streams the rows below a header. Rows of another width are padded, and parsed last."""

    def __init__(self, header: Header) -> None:
        self.header, self.sheet = header, header.sheet
        self.width = len(header.titles)
        self.content: bytes | None = None  # if the text had to be rewritten
        self.skipped_line_count = header.line_number
        self.joined_lines: list[int] = []
        self.padded_rows: dict[int, str] = {}
        self.error: InputError | None = None
        has_quotes, self.block_bytes = self._scan_file()
        if has_quotes or self.sheet.delimiter == " ":
            self._rewrite_text()

    def _scan_file(self) -> tuple[bool, int]:
        """Validate the encoding. Return whether there are quotes, and a block size that holds any line."""
        decoder, has_quotes, block_bytes = codecs.getincrementaldecoder("utf-8")(), False, BLOCK_BYTES
        with self.sheet.file.open("rb") as stream:
            try:
                while chunk := stream.read(BLOCK_BYTES // 4):
                    has_quotes |= '"' in decoder.decode(chunk)
                    if b"\n" not in chunk:
                        block_bytes += len(chunk)
                decoder.decode(b"", final=True)
            except UnicodeDecodeError:
                Source.read(self.sheet.file)  # raises the error that gives the line
                raise
        preamble_bytes = len(self.sheet.head.encode())
        return has_quotes and self.sheet.has_quotes, min(block_bytes + preamble_bytes, MAX_BLOCK_BYTES)

    def _rewrite_text(self) -> None:
        """Load the file into `content`, with its padding removed and its quoted cells normalized."""
        first_line_number = max(self.header.line_number, 1)
        text = self.sheet.file.read_text("utf-8-sig").split("\n", first_line_number - 1)[-1]
        if self.sheet.delimiter == " ":
            text = PADDING.sub(r"\1\2", text)
        if self.sheet.has_quotes:
            text, self.joined_lines = normalize_quotes(
                text, self.sheet.delimiter, self.width, str(self.sheet.file), first_line_number
            )
        self.content = text.encode()
        self.skipped_line_count = min(self.header.line_number, 1)

    def read_columns(self, indices: Sequence[int], numeric_indices: Collection[int]) -> list[Column]:
        """Parse the columns at `indices`, converting those in `numeric_indices` to numbers or times."""
        decimal_mark = self._detect_decimal_mark(numeric_indices)
        types = {str(index): TEXT for index in indices}
        for index in numeric_indices:
            types[str(index)] = _infer_type(self.header.sample_column(index), decimal_mark)
        options = pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""], decimal_point=decimal_mark
        )
        builders = {name: _ColumnBuilder(column_type) for name, column_type in types.items()}
        self.padded_rows.clear()
        try:
            for batch in self._read_batches(options):
                for name, builder in builders.items():
                    builder.append_cells(batch[name])
        except pyarrow.ArrowInvalid as error:
            if self.error or not numeric_indices:
                raise self.error or InputError(f"cannot read {self.sheet.file} as a table: {error}") from None
            raise
        return [builders.pop(name).build_column(list(self.padded_rows)) for name in types]

    def _detect_decimal_mark(self, indices: Collection[int]) -> str:
        cells = (cell for index in indices for cell in self.header.sample_column(index))
        return "," if any("," in cell and not AMBIGUOUS_COMMA.fullmatch(cell) for cell in cells) else "."

    def _read_batches(self, options: Any) -> Iterator[Any]:
        """Yield Arrow's record batches for the regular rows, and then for the padded rows."""
        if self.content is None:
            stream = pyarrow.OSFile(str(self.sheet.file))
        else:
            stream = _create_memory_stream(self.content)
        yield from self._open_stream(stream, self.skipped_line_count, options)
        if self.padded_rows:
            stream = _create_memory_stream("".join(self.padded_rows.values()).encode())
            yield from self._open_stream(stream, 0, options)

    def _open_stream(self, stream: Any, skipped_line_count: int, options: Any) -> Any:
        """Open an Arrow CSV reader on `stream`, after its first `skipped_line_count` lines."""
        read_options = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=self.block_bytes,
            skip_rows=skipped_line_count,
            column_names=list(map(str, range(self.width))),
        )
        # The parse options stay out of any local variable, which a traceback would keep alive.
        return pyarrow.csv.open_csv(stream, read_options, self._create_parse_options(), options)

    def _create_parse_options(self) -> Any:
        row_handler = functools.partial(self._pad_row)
        _live_row_handlers.add(row_handler)
        return pyarrow.csv.ParseOptions(
            delimiter=self.sheet.delimiter,
            quote_char='"' if self.sheet.has_quotes else False,
            ignore_empty_lines=False,
            invalid_row_handler=row_handler,
        )

    def _pad_row(self, row: Any) -> str:
        """Handle a `row` of the wrong width for Arrow: defer a padded copy, or record an error."""
        delimiter = self.sheet.delimiter
        text = row.text.rstrip(f"{delimiter} ")
        cell_count = row.actual_columns - row.text.count(delimiter, len(text))
        row_index = row.number - self.skipped_line_count - 1
        if cell_count <= self.width:
            self.padded_rows[row_index] = text + delimiter * (self.width - cell_count) + "\n"
            return "skip"
        line_number = self.header.line_number + 1 + row_index
        for joined_line in self.joined_lines:
            if joined_line <= line_number:
                line_number += 1
        self.error = self.header.create_width_error(line_number, cell_count)
        return "error"


def _create_memory_stream(content: bytes) -> Any:
    """Copy `content` into memory that Arrow owns, which its threads can free without the GIL."""
    sink = pyarrow.BufferOutputStream()
    sink.write(content)
    return pyarrow.BufferReader(sink.getvalue())


@atexit.register
def _wait_until_row_handlers_released() -> None:
    """Keep the interpreter running until Arrow's I/O thread has dropped every Python row handler.

    That thread can outlive a read. If it needs the GIL after shutdown has begun, the process never exits.
    """
    deadline = time.monotonic() + RELEASE_TIMEOUT_SECONDS
    while _live_row_handlers and time.monotonic() < deadline:
        time.sleep(RELEASE_POLL_SECONDS)


def _infer_type(sample: list[str], decimal_mark: str) -> Any:
    """Choose a type that Arrow converts as `parse_number` would, but faster."""
    if all(DECIMAL.fullmatch(cell.replace(decimal_mark, ".")) for cell in sample):
        return pyarrow.float64()
    matches = list(map(TIMESTAMP.fullmatch, sample))
    if all(matches):
        return pyarrow.timestamp("us", "UTC" if any(match and match[1] for match in matches) else None)
    return TEXT


class _ColumnBuilder:
    """Concatenates one column's batches. It reads Arrow's buffers, since `to_numpy` imports pandas."""

    def __init__(self, column_type: Any) -> None:
        self.is_text = column_type == TEXT
        self.buffer = bytearray()  # grows in place, whereas a list of batches would be copied
        self.numbering = IndexEncoder[str]()

    def append_cells(self, cells: Any) -> None:
        """Append the Arrow array `cells` to the buffer, with NaN for a missing number."""
        if not len(cells):
            return
        validity, data = cells.buffers()
        if self.is_text:
            codes = self.numbering(cells.dictionary.to_pylist())
            self.buffer += np.take(codes, np.frombuffer(data, np.int32, len(cells))).data
            return
        if pyarrow.types.is_timestamp(cells.type):
            values = np.frombuffer(data, np.int64, len(cells)) / 1e6
        else:
            values = np.frombuffer(data, np.float64, len(cells))
        if cells.null_count:
            is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(cells), bitorder="little")
            values = np.where(is_valid, values, np.nan)
        self.buffer += values.data

    def build_column(self, padded_indices: list[int]) -> Column:
        """Move the padded rows, which were appended last, to `padded_indices`."""
        values: np.ndarray = np.frombuffer(self.buffer, np.int32 if self.is_text else np.float64)
        if padded_count := len(padded_indices):
            positions = np.array(padded_indices) - np.arange(padded_count)
            values = np.insert(values[:-padded_count], positions, values[-padded_count:])
        return Labels(self.numbering.keys, values).normalize_texts() if self.is_text else values
