"""This module checks readers and preparation steps."""

import contextlib
import copy
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gramdsl.conformance.common import ConformanceError, assert_true, enter_check
from gramdsl.data.arrays import compute_offsets, concatenate_ranges
from gramdsl.data.contracts import Reader, Step
from gramdsl.data.dataset import Dataset
from gramdsl.data.files import HEAD_BYTES, read_files
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import InputError
from gramdsl.extension.registry import Registry

DEFAULT_SEQUENCES = "abc", "aabbcc", "", "cab", "abc", "b", "ccccab", "bacbacbac"
PLAIN_LINES = "a b c\nb a\n"
TRUNCATION_PARTS = 12  # A file is truncated at the boundaries of this many equal parts.


def check_reader(reader: Reader, file: Path | str, *, registry: Registry | None = None) -> InputData:
    """Check `reader` on the small example `file` and on corrupt copies. Return the data that it read."""
    __tracebackhide__ = True
    with enter_check(Reader, reader, registry) as registry, tempfile.TemporaryDirectory() as directory:
        content = Path(file).read_bytes()
        copy_path = Path(directory, Path(file).name)
        copy_path.write_bytes(content)
        data = reader.read(copy_path)
        _check_data(data)
        assert_true(copy_path.read_bytes() == content, "it modified the file")
        assert_true(len(data.rows), "it read no rows from the file")

        rows = _decode_rows(data)
        assert_true(
            _decode_rows(reader.read(copy_path)) == rows, "two reads of one file returned different rows"
        )
        stored_reader = reader.like(data)
        with enter_check(Reader, stored_reader, registry):
            message = "the reader that a run stores returned different rows"
            assert_true(_decode_rows(stored_reader.read(copy_path)) == rows, message)
        message = "reading two files must concatenate their rows"
        assert_true(_decode_rows(read_files(reader, [copy_path] * 2)) == rows * 2, message)

        _check_format_detection(type(reader), copy_path, content)
        _check_corrupt_files(reader, copy_path, content)
        return data


def _check_format_detection(reader_class: type[Reader], path: Path, content: bytes) -> None:
    """Check that `reader_class` can read `path` by default if it recognises it, and ignores plain lines."""
    if reader_class.recognises(path, content[:HEAD_BYTES].decode("utf-8-sig", "replace")):
        _check_data(reader_class().read(path))
    plain_path = path.with_name("plain lines.txt")
    plain_path.write_text(PLAIN_LINES)
    is_recognised = reader_class.recognises(plain_path, PLAIN_LINES)
    assert_true(not is_recognised, "`recognises` returned true for a file of plain lines")


def _check_corrupt_files(reader: Reader, path: Path, content: bytes) -> None:
    """Replace `path` with corruptions of `content`, and check that `reader` raises only `InputError`."""
    offsets = sorted({len(content) * part // TRUNCATION_PARTS for part in range(1, TRUNCATION_PARTS)})
    corruptions: dict[str, bytes | None] = {
        "is empty": b"",
        "is not text": bytes(range(255, 0, -1)),
        "has plain lines": PLAIN_LINES.encode(),
        **{f"ends at byte {offset}": content[:offset] for offset in offsets},
        **{f"starts at byte {offset}": content[offset:] for offset in offsets},
        "is missing": None,
    }
    for description, corrupt_content in corruptions.items():
        if corrupt_content is None:
            path.unlink()
        else:
            path.write_bytes(corrupt_content)
        try:
            type(reader).recognises(path, (corrupt_content or b"").decode("utf-8-sig", "replace"))
            with contextlib.suppress(InputError):
                _check_data(reader.read(path))
        except Exception as error:
            raise ConformanceError(
                f"a file that {description} raised {error!r}, not an InputError"
            ) from error


def check_step(step: Step, *, data: Dataset | None = None, registry: Registry | None = None) -> Dataset:
    """Check `step` on `data`, which by default has the symbols a, b and c. Return the step's result."""
    __tracebackhide__ = True
    with enter_check(Step, step, registry):
        if data is None:
            data = _create_default_dataset()
        input_rows = _decode_rows(data)
        input_copy = copy.deepcopy(data)
        result = step.apply(input_copy)
        _check_data(result)
        assert_true(_decode_rows(input_copy) == input_rows, "it modified its input")
        assert_true(
            result.traits.keys() >= data.traits.keys(), "it lost the rows' traits; use `mapped` or `only`"
        )
        assert_true(data.row_counts is None or result.row_counts is not None, "it lost the rows' counts")

        result_rows = _decode_rows(result)
        assert_true(_decode_rows(step.apply(data)) == result_rows, "two calls returned different results")
        assert_true(
            _decode_rows(step.apply(_denormalize_dataset(data))) == result_rows,
            "its result changes when equal sequences are not merged, or the alphabet is unsorted",
        )
        _check_data(step.apply(data.only(np.zeros(0, int))))  # A previous step may have removed every row.
        return result.normalize()


def _create_default_dataset() -> Dataset:
    counts = range(1, len(DEFAULT_SEQUENCES) + 1)
    file_names = np.array(["one", "two"], object).repeat(len(DEFAULT_SEQUENCES) // 2)
    return replace(Dataset.of(DEFAULT_SEQUENCES, counts), traits={"file": file_names})


def _denormalize_dataset(data: Dataset) -> Dataset:
    """Return the rows of `data` with a reversed alphabet, and a separate sequence for every row."""
    lengths = data.lengths[data.rows]
    symbols = len(data.alphabet) - 1 - data.symbols[concatenate_ranges(data.starts[data.rows], lengths)]
    expanded = replace(data, alphabet=data.alphabet[::-1], symbols=symbols, starts=compute_offsets(lengths))
    return expanded.replace_rows(np.arange(len(data.rows)))


def _decode_rows(data: InputData) -> list[tuple[tuple[str, ...], int]]:
    """Return the content and the count of each row of `data`."""
    items = data.decode_items()
    return list(zip((items[index] for index in data.rows), data.row_weights.tolist(), strict=True))


def _check_data(data: Any) -> None:
    """Check the type and the invariants of `data`, which a reader or a step returned."""
    message = f"it must return a `Dataset` or a `RowTable`, got {type(data).__name__}"
    assert_true(isinstance(data, Dataset | RowTable), message)
    if isinstance(data, Dataset):
        _check_sequences(data)
    _check_row_metadata(data)


def _check_sequences(data: Dataset) -> None:
    """Check the `alphabet`, `symbols` and `starts` of `data`."""
    is_text = all(isinstance(symbol, str) and symbol for symbol in data.alphabet)
    assert_true(is_text, "each symbol in `alphabet` must be a non-empty string")
    assert_true(
        np.isin(data.symbols, range(len(data.alphabet))).all(), "`symbols` has an index outside the alphabet"
    )
    assert_true(
        data.starts[0] == 0 and data.starts[-1] == len(data.symbols) and np.all(np.diff(data.starts) >= 0),
        "`starts` must be non-decreasing, from 0 to the length of `symbols`",
    )


def _check_row_metadata(data: InputData) -> None:
    """Check the `rows`, `traits`, `row_counts` and `counts` of `data`."""
    assert_true(np.isin(data.rows, range(data.item_count)).all(), "`rows` has an index that is out of range")
    columns = list(data.traits.values())
    if data.row_counts is not None:
        columns.append(data.row_counts)
    for column in columns:
        assert_true(len(column) == len(data.rows), "`row_counts` and each trait must have one value per row")
    expected_counts = data.replace_rows(data.rows).counts
    assert_true(
        np.array_equal(data.counts, expected_counts), "`counts` must be the totals of the rows' counts"
    )
