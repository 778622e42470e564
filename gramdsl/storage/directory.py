"""This module locks output directories, and changes several of their files in one transaction."""

import contextlib
import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from gramdsl.atomic import TEMPORARY_PATTERN, TEMPORARY_SUFFIX, create_temporary_file
from gramdsl.errors import CHOOSE_OUTPUT_HINT, InputError, convert_write_errors

STAGING_DIRECTORY = ".gramdsl-staging"  # exists only while a process holds the lock, or after it was killed
LOCK_FILE = "lock"
JOURNAL_FILE = "journal.json"


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory`, creating it if necessary, or raise `InputError` if another process has the lock.

    The operating system releases the lock however the process ends. A transaction that a killed process had
    committed is completed first. A directory that was created here is removed again if it is left empty.
    """
    from filelock import FileLock, Timeout

    staging = directory / STAGING_DIRECTORY
    with convert_write_errors(directory, CHOOSE_OUTPUT_HINT):
        reject_symlink(staging)
        is_new = not directory.exists()
        directory.resolve().mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(staging / LOCK_FILE, blocking=False, thread_local=False).acquire()
        except Timeout:
            message = f"another process holds {directory}"
            raise InputError(message, hint="wait for it to end, or stop it") from None
    with lock:
        try:
            with convert_write_errors(directory):
                _recover_transaction(directory)
            yield
        finally:
            with contextlib.suppress(OSError, InputError):  # the next lock tries again
                _recover_transaction(directory)
                (staging / LOCK_FILE).unlink()
                staging.rmdir()
                if is_new:
                    directory.rmdir()


def recover_directory(directory: Path) -> None:
    """Complete a transaction in `directory` that a killed process had committed, so that it can be read."""
    if (directory / STAGING_DIRECTORY / JOURNAL_FILE).exists():
        with lock_directory(directory):
            pass


def replace_file(directory: Path, name: str, content: bytes) -> None:
    """Atomically write the file `name` in the locked `directory`."""
    _reject_symlink_parents(directory, [name])
    with create_temporary_file(directory / STAGING_DIRECTORY, content) as temporary_path:
        temporary_path.replace(directory / name)


def replace_files(directory: Path, files: Mapping[str, bytes], stale_paths: Collection[Path]) -> None:
    """Delete `stale_paths` and create `files` in the locked `directory`, each in the given order.

    Nothing changes until all the new content is on disk. The journal then commits the transaction, which
    `lock_directory` completes if this process is killed.
    """
    _reject_symlink_parents(directory, files)
    deleted_names = [path.relative_to(directory).as_posix() for path in stale_paths]
    deleted = {name: hash_content((directory / name).read_bytes()) for name in deleted_names}
    created = {name: f"{index}{TEMPORARY_SUFFIX}" for index, name in enumerate(files)}
    for name, content in files.items():
        replace_file(directory, f"{STAGING_DIRECTORY}/{created[name]}", content)
    journal = json.dumps({"created": created, "deleted": deleted}).encode()
    replace_file(directory, f"{STAGING_DIRECTORY}/{JOURNAL_FILE}", journal)
    _apply_journal(directory)


def list_files(directory: Path) -> set[Path]:
    """List the files at any depth in `directory`, except temporary and staged files."""
    return {
        path
        for path in directory.rglob("*")
        if not path.is_dir()
        and not path.match(TEMPORARY_PATTERN)
        and STAGING_DIRECTORY not in path.relative_to(directory).parts
    }


def find_unmodified_files(directory: Path, hashes: Mapping[str, object]) -> list[Path]:
    """Return the files in `directory` whose content still has the hash that `hashes` gives by name."""
    return [
        directory / name
        for name, expected_hash in hashes.items()
        if _is_inside(directory, name)
        and (directory / name).is_file()
        and hash_content((directory / name).read_bytes()) == expected_hash
    ]


def hash_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def reject_symlink(path: Path) -> None:
    """Raise `InputError` for a symbolic link, by which an untrusted run could have files written anywhere."""
    if path.is_symlink():
        raise InputError(f"{path} is a link", hint="put the directory itself there")


def _reject_symlink_parents(directory: Path, names: Collection[str]) -> None:
    for parent in {parent for name in names for parent in Path(name).parents[:-1]}:
        reject_symlink(directory / parent)


def _recover_transaction(directory: Path) -> None:
    """Complete a transaction that was committed, and discard the files of one that was not."""
    _apply_journal(directory)
    for path in (directory / STAGING_DIRECTORY).glob(f"*{TEMPORARY_SUFFIX}"):
        path.unlink()


def _apply_journal(directory: Path) -> None:
    """Complete the committed transaction, if there is one. It is safe to repeat after an interruption."""
    staging = directory / STAGING_DIRECTORY
    journal_path = staging / JOURNAL_FILE
    if not journal_path.exists():
        return
    try:
        journal = json.loads(journal_path.read_bytes())
        staged_paths = {name: staging / Path(file).name for name, file in journal["created"].items()}
        deleted = dict(journal["deleted"])
    except AttributeError, KeyError, TypeError, ValueError:
        raise InputError(f"{journal_path} is damaged", hint=f"delete {staging}") from None

    pending = {name: path for name, path in staged_paths.items() if path.exists()}
    renamed = staged_paths.keys() - pending.keys()
    stale_paths = find_unmodified_files(
        directory, {name: digest for name, digest in deleted.items() if name not in renamed}
    )
    for path in stale_paths:
        path.unlink()
    parents = {
        parent for name in deleted if _is_inside(directory, name) for parent in Path(name).parents[:-1]
    }
    for parent in sorted(parents, reverse=True):
        with contextlib.suppress(OSError):  # it is not empty
            (directory / parent).rmdir()
    for name, staged_path in pending.items():
        if _is_inside(directory, name) and not os.path.lexists(directory / name):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            staged_path.rename(directory / name)
        else:
            staged_path.unlink()
    journal_path.unlink()


def _is_inside(directory: Path, name: str) -> bool:
    return not Path(name).is_absolute() and (directory / name).resolve() == directory.resolve() / name
