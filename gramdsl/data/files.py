"""Finding data files, choosing their reader, and concatenating what is read."""

import dataclasses
import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, override

import numpy as np

from gramdsl.data.arrays import compute_offsets
from gramdsl.data.contracts import Reader
from gramdsl.data.dataset import Dataset
from gramdsl.data.json_lines import parse_json_lines
from gramdsl.data.plain import Lines
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.data.splitting import Split
from gramdsl.errors import RELATIVE_PATH_HINT, InputError, Source, Span, format_list, locate_definition
from gramdsl.wording import format_option

HEAD_BYTES = 1 << 16  # the prefix from which a file's format is recognized


def expand_patterns(patterns: Iterable[Path], span: Span | None = None) -> list[Path]:
    """Return each file that matches `patterns`, once. A path that exists is never treated as a pattern."""
    file_by_absolute_path: dict[Path, Path] = {}
    for pattern in patterns:
        root = next(path for path in [pattern, *pattern.parents] if os.path.exists(path))  # noqa: PTH110
        names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        matches = [root / name for name in sorted(names) if not (root / name).is_dir()]
        if root == pattern:
            matches = [pattern]
        if not matches:
            raise InputError(f"there is no file {pattern}", span, RELATIVE_PATH_HINT if span else None)
        file_by_absolute_path |= {path.absolute(): path for path in matches}
    return list(file_by_absolute_path.values())


def read_files(reader: Reader, files: Sequence[Path | Source]) -> InputData:
    """Read `files` as one data set, whose rows have the traits `file` and `folder`."""
    parts = [_validate_result(reader, part) for part in reader.read_each(files)]
    if not any(len(part.rows) for part in parts):
        raise InputError(f"{files[0].name} has no sequences", hint=f"it was read as {parts[0].reading}")
    nonempty_parts = [part for part in parts if len(part.rows)]
    data = first_part = nonempty_parts[0]
    if len(parts) > 1:
        data = replace(_concatenate_parts(nonempty_parts), reading=f"{len(parts):,} files, {data.reading}")
    names = [file.name if isinstance(file, Source) else str(file) for file in files]
    paths = [Path(file.name) if isinstance(file, Source) else file.absolute() for file in files]
    row_counts = [len(part.rows) for part in parts]
    traits = {name: _repeat_labels(labels, row_counts) for name, labels in _label_paths(paths).items()}
    return replace(
        data,
        traits=traits | dict(data.traits),
        file_names=_repeat_labels(names, row_counts),
        reader=reader.like(first_part),
    )


def detect_reader(file: Path, head: str, readers: Sequence[type[Reader]]) -> type[Reader]:
    """Return the reader that most specifically recognizes a file that starts with `head`, or `Lines`."""
    if parse_json_lines([line for line in head.rpartition("\n")[0].split("\n") if line.strip()]):
        return Lines
    priorities = {reader: reader.recognises(file, head) for reader in readers}
    return max(priorities, key=priorities.__getitem__) if any(priorities.values()) else Lines


def apply_split(reader: Reader, split: Split) -> Reader | None:
    """Return `reader` with its `split` option set, or None if it has no such option."""
    if not any(field.name == "split" for field in dataclasses.fields(cast(Any, reader))):
        return None
    try:
        return cast(Reader, replace(cast(Any, reader), split=split))
    except ValueError as error:
        raise InputError(
            t"{format_option('split')} does not apply to this data: {error}",
            hint=t"remove {format_option('split')}",
        ) from None


@dataclass(frozen=True)
class AutoReader(Reader):
    """The reader that recognizes the files, or else plain lines."""

    name = "lines"

    registered_readers: tuple[type[Reader], ...] = ()
    lines: Lines = Lines()

    @override
    def read(self, file: Path | Source) -> InputData:
        return self.read_each([file])[0]

    @override
    def read_each(self, files: Sequence[Path | Source]) -> list[InputData]:
        file_by_reader: dict[type[Reader], Path] = {}
        for file in files:
            if isinstance(file, Source):
                continue
            if file.is_dir():
                raise InputError(f"{file} is a directory", hint=f'name its files, as in "{file / "*.txt"}"')
            if file.is_file() and file.stat().st_size > 0:  # inspecting a pipe would consume it
                file_by_reader[self._detect_reader(file)] = file
        if len(file_by_reader) > 1:
            formats = [f"{file} is read by `{reader.name}`" for reader, file in file_by_reader.items()]
            message = f"the files differ in format: {' but '.join(formats)}"
            raise InputError(message, hint=t"narrow the pattern, or give {format_option('reader')}")
        reader_class = next(iter(file_by_reader), Lines)
        reader = self.lines if reader_class is Lines else reader_class()
        if self.lines.split:
            reader = apply_split(reader, self.lines.split) or reader
        parts = [_validate_result(reader, part) for part in reader.read_each(files)]
        return [replace(part, reader=reader.like(part)) for part in parts]

    def _detect_reader(self, file: Path) -> type[Reader]:
        """Return the reader that recognizes the first `HEAD_BYTES` of `file`."""
        try:
            with file.open("rb") as stream:
                head = stream.read(HEAD_BYTES).decode("utf-8-sig", "replace")
        except OSError:  # reading the file reports the cause
            return Lines
        return detect_reader(file, head, self.registered_readers)


def _validate_result(reader: Reader, data: object) -> InputData:
    """Check the result of a reader, convert its traits to arrays, and set a default `reading`."""
    if not isinstance(data, Dataset | RowTable):
        message = f"the reader `{reader.name}` must return a `Dataset`, got {type(data).__name__}"
        raise InputError(message, locate_definition(reader.read), "build one with `Dataset.of(rows)`")
    if isinstance(data, Dataset) and not all(isinstance(symbol, str) for symbol in data.alphabet):
        message = f"the reader `{reader.name}` must return each symbol as a str"
        raise InputError(message, locate_definition(reader.read), "convert the symbols with `str`")
    hint = 'set `traits` to a dict with one label per row, such as {"bird": ["x", "x", "y"]}'
    if not isinstance(data.traits, Mapping):
        message = (
            f"the `traits` of the reader `{reader.name}` must be a dict, got {type(data.traits).__name__}"
        )
        raise InputError(message, locate_definition(reader.read), hint)
    traits = {}
    for name, values in data.traits.items():
        labels = values if isinstance(values, np.ndarray) else np.array(values, object)
        if not isinstance(name, str) or labels.shape != data.rows.shape:
            raise InputError(
                f"the trait {name!r} of the reader `{reader.name}` must have a text name and "
                f"{len(data.rows):,} labels, got the shape {labels.shape}",
                locate_definition(reader.read),
                hint,
            )
        is_text = labels.dtype == object and set(map(type, labels)) <= {str}
        traits[name] = labels if is_text else labels.astype(str).astype(object)
    return replace(data, traits=traits, reading=data.reading or f"the format `{reader.name}`")


def _label_paths(paths: list[Path]) -> dict[str, list[str]]:
    """Return each path's `file` and `folder` labels: the short forms, unless two paths would share one."""
    root = Path(os.path.commonpath([path.parent for path in paths]))
    files = [path.relative_to(root).with_suffix("").as_posix() for path in paths]
    if len(set(files)) < len(set(paths)):
        files = [path.relative_to(root).as_posix() for path in paths]
    directories = [path.parent.name for path in paths]
    if len(set(directories)) < len({path.parent for path in paths}):
        directories = [path.parent.relative_to(root).as_posix() for path in paths]
    return {"file": files, "folder": directories}


def _repeat_labels(labels: list[str], repeats: list[int]) -> np.ndarray:
    array = np.array(labels, object)
    return np.broadcast_to(array, repeats) if len(labels) == 1 else np.repeat(array, repeats)


def _concatenate_parts(parts: list[InputData]) -> InputData:
    """Join the rows of non-empty `parts`, with the metadata that all of them have."""
    item_offsets = compute_offsets(np.array([part.item_count for part in parts]))[:-1].tolist()
    has_counts = any(part.row_counts is not None for part in parts)
    shared_names = [name for name in parts[0].traits if all(name in part.traits for part in parts)]
    line_numbers = [part.line_numbers for part in parts if part.line_numbers is not None]
    tables = [part for part in parts if isinstance(part, RowTable)]
    datasets = [part for part in parts if isinstance(part, Dataset)]
    if tables and datasets:
        raise InputError("some files are tables, and others are sequences", hint="narrow the pattern")
    return replace(
        _concatenate_tables(tables) if tables else _concatenate_sequences(datasets),
        rows=np.concatenate([part.rows + offset for part, offset in zip(parts, item_offsets, strict=True)]),
        row_counts=np.concatenate([part.row_weights for part in parts]) if has_counts else None,
        traits={name: np.concatenate([part.traits[name] for part in parts]) for name in shared_names},
        file_names=None,
        line_numbers=np.concatenate(line_numbers) if len(line_numbers) == len(parts) else None,
    ).normalize()


def _concatenate_sequences(parts: list[Dataset]) -> Dataset:
    """Return the first part with the items of all parts. The caller sets the rows."""
    alphabet, symbols = _concatenate_codes([(part.alphabet, part.symbols) for part in parts])
    starts = compute_offsets(np.concatenate([part.lengths for part in parts]))
    return replace(parts[0], alphabet=alphabet, symbols=symbols, starts=starts)


def _concatenate_tables(parts: list[RowTable]) -> RowTable:
    """Return the first part with the items of all parts. The caller sets the rows."""
    titles = parts[0].columns
    for part in parts:
        if part.columns != titles:
            message = (
                f"the files differ in their columns: {format_list(titles)}, but {format_list(part.columns)}"
            )
            raise InputError(message, hint="name the columns, as in rows(inputs: [...], output: ...)")
    columns = [
        _concatenate_codes([(part.levels[index], part.codes[:, index]) for part in parts])
        for index in range(len(titles))
    ]
    levels, codes = zip(*columns, strict=True)
    return replace(parts[0], levels=levels, codes=np.column_stack(codes))


def _concatenate_codes(parts: list[tuple[tuple[str, ...], np.ndarray]]) -> tuple[tuple[str, ...], np.ndarray]:
    """Join pairs of labels and indices into those labels."""
    labels: list[str] = []
    codes = []
    for part_labels, part_codes in parts:
        codes.append(part_codes + len(labels))
        labels += part_labels
    return tuple(labels), np.concatenate(codes)
