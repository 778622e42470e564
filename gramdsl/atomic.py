"""This module writes files atomically: after a crash, a file has either its old or its new content."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from gramdsl.errors import InputError, convert_write_errors
from gramdsl.wording import format_option

TEMPORARY_SUFFIX = ".partial"
TEMPORARY_PATTERN = f".gramdsl-*{TEMPORARY_SUFFIX}"


def validate_output_file(path: Path, *, overwrite: bool) -> None:
    """Raise `InputError` if `path` may not be written. Call it before expensive work."""
    with convert_write_errors(path):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a directory", hint="give the path of a file")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no directory {path.parent}")
        if os.path.lexists(path) and not overwrite:
            raise _create_exists_error(path)


def write_output_file(path: Path, content: bytes | memoryview, *, overwrite: bool) -> None:
    """Write a file that the user named, replacing an existing one only if `overwrite` is true."""
    validate_output_file(path, overwrite=overwrite)
    with convert_write_errors(path):
        if path.exists() and not path.is_file():  # a rename would replace the device or pipe itself
            path.write_bytes(content)
            return
        target = path.resolve()
        with create_temporary_file(target.parent, content) as temporary_path:
            if not overwrite:
                _link_exclusively(temporary_path, path)
                return
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)


@contextlib.contextmanager
def create_temporary_file(directory: Path, content: bytes | memoryview) -> Iterator[Path]:
    """Yield a file in `directory` with `content` flushed to disk. It is deleted unless it is renamed."""
    path = directory / TEMPORARY_PATTERN.replace("*", os.urandom(8).hex())
    try:
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield path
    finally:
        path.unlink(missing_ok=True)


def _link_exclusively(source: Path, target: Path) -> None:
    """Give the file `source` the path `target`. Raise `InputError` if `target` exists."""
    try:
        target.hardlink_to(source)
    except OSError:
        if os.path.lexists(target):
            raise _create_exists_error(target) from None
        source.rename(target)  # FAT and some network file systems have no hard links


def _create_exists_error(path: Path) -> InputError:
    return InputError(f"{path} already exists", hint=t"give {format_option('overwrite', True)} to replace it")
