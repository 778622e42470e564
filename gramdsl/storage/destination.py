"""This module saves runs to an output directory, and never changes a file there that the user created."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from gramdsl.errors import CHOOSE_OUTPUT_HINT, InputError, convert_write_errors
from gramdsl.storage.checkpoint_paths import (
    CHECKPOINT_DIRECTORY,
    STATE_FILE,
    has_checkpoint,
    list_checkpoint_files,
)
from gramdsl.storage.directory import (
    STAGING_DIRECTORY,
    list_files,
    lock_directory,
    reject_symlink,
    replace_file,
    replace_files,
)
from gramdsl.storage.manifest import MANIFEST, find_generated_files
from gramdsl.storage.run_files import INDEX_FILE, read_index, serialize_runs
from gramdsl.wording import format_command, format_option

if TYPE_CHECKING:
    from gramdsl.evaluation.run import Run


@dataclass(frozen=True)
class Destination:
    """A destination is the output directory of a run, batch or curve. The constructor rejects one in use."""

    path: Path
    overwrite: bool = False
    is_numbered: bool = False  # it takes the first free name of PATH-1, PATH-2, ...
    keeps_other_files: bool = False  # with `overwrite`, it may hold files of the user's, which stay
    _previous_checkpoint: dict[Path, bytes] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.is_numbered:
            return
        with convert_write_errors(self.path, CHOOSE_OUTPUT_HINT):
            may_be_locked = (self.path / STAGING_DIRECTORY).exists()
            with lock_directory(self.path) if may_be_locked else contextlib.nullcontext():
                self._validate_path()

    @contextlib.contextmanager
    def acquire(self) -> Iterator[Path]:
        """Yield the directory, locked, with an empty checkpoint. A previous result stays until a save."""
        with convert_write_errors(self.path, CHOOSE_OUTPUT_HINT):
            directory = self._create_numbered_directory() if self.is_numbered else self.path
        try:
            with lock_directory(directory):
                with convert_write_errors(self.path, CHOOSE_OUTPUT_HINT):
                    if not self.is_numbered:
                        self._validate_path()  # another process may have used it since the constructor
                    reject_symlink(directory / CHECKPOINT_DIRECTORY)
                    (directory / CHECKPOINT_DIRECTORY).mkdir(exist_ok=True)
                    for path in _list_checkpoint_files(directory):
                        self._previous_checkpoint[path] = path.read_bytes()
                    _clear_checkpoint(directory)
                yield directory
        finally:
            if self.is_numbered:
                with contextlib.suppress(OSError):  # it is not empty
                    directory.rmdir()

    def release(self, directory: Path) -> None:
        """Restore the checkpoint that `acquire` cleared. The directory must still be locked."""
        with contextlib.suppress(OSError):  # the checkpoint is not empty
            _clear_checkpoint(directory)
            for path, content in reversed(self._previous_checkpoint.items()):
                replace_file(directory, f"{CHECKPOINT_DIRECTORY}/{path.name}", content)
            (directory / CHECKPOINT_DIRECTORY).rmdir()

    def save(self, runs: Mapping[str, Run]) -> Path:
        """Save `runs` without a checkpoint, and return their directory."""
        with self.acquire() as directory, convert_write_errors(directory):
            try:
                replace_result(runs, directory, drops_reports=True)
                self._previous_checkpoint.clear()
            finally:
                self.release(directory)
        return directory

    def _create_numbered_directory(self) -> Path:
        """Create and return the first of PATH-1, PATH-2, ... that does not exist."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        suffixes = itertools.count(1)
        while True:
            directory = Path(f"{self.path}-{next(suffixes)}")
            with contextlib.suppress(FileExistsError):
                directory.mkdir()
                return directory

    def _validate_path(self) -> None:
        """Raise `InputError` unless `path` is absent, empty, or a run that `overwrite` allows replacing."""
        if not self.path.exists():
            return
        paths = list_files(self.path)
        if self.path.is_dir() and not paths:
            return
        generated_paths = (
            _find_result_files(self.path) | list_checkpoint_files(self.path) | _find_reports(self.path)
        )
        if not paths or not (paths <= generated_paths or self.keeps_other_files):
            hint = t"it is not a run, or holds more than a run"
        elif self.overwrite:
            return
        else:
            hint = t"give {format_option('overwrite', True)} to replace it"
            if has_checkpoint(self.path):
                hint = t"{format_command('resume', 'Run.resume')} goes on with it; {hint}"
        raise InputError(f"{self.path} already exists", hint=t"{hint}; or {CHOOSE_OUTPUT_HINT}")


def replace_result(runs: Mapping[str, Run], directory: Path, drops_reports: bool) -> None:
    """Replace the result in the locked `directory` with `runs`.

    The index is deleted first and created last, so that a reader never sees a mixture of two results.
    """
    files = {name: text.encode() for name, text in serialize_runs(runs).items()}
    stale_paths = _find_result_files(directory)
    stale_paths |= {directory / name for name in files if (directory / name).is_file()}
    if drops_reports:
        stale_paths |= _find_reports(directory)
    replace_files(directory, files, sorted(stale_paths, key=lambda path: path != directory / INDEX_FILE))


def _list_checkpoint_files(directory: Path) -> list[Path]:
    """List the checkpoint's files with the state first: without it, the others are never read."""
    return sorted(list_checkpoint_files(directory), key=lambda path: path.name != STATE_FILE)


def _clear_checkpoint(directory: Path) -> None:
    for path in _list_checkpoint_files(directory):
        path.unlink()


def _find_result_files(directory: Path) -> set[Path]:
    """Return the files in `directory` that its index lists, or none if it has no valid index."""
    try:
        return {directory / name for name in [INDEX_FILE, *read_index(directory)["files"]]} & list_files(
            directory
        )
    except InputError, KeyError, TypeError:
        return set()


def _find_reports(directory: Path) -> set[Path]:
    return {path for manifest in directory.rglob(MANIFEST) for path in find_generated_files(manifest.parent)}
