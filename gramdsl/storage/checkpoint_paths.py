"""This module names a checkpoint's files."""

import re
from pathlib import Path

from gramdsl.storage.directory import reject_symlink

CHECKPOINT_DIRECTORY = "checkpoint"  # a directory, which has the state and a file for each fit
STATE_FILE = "state.json"
CHECKPOINT_FILE_NAME = re.compile(r"state\.json|lock|fit-[0-9a-f]{16}\.npz|[0-9a-f]{8}\.partial")


def has_checkpoint(directory: Path) -> bool:
    return (directory / CHECKPOINT_DIRECTORY / STATE_FILE).is_file()


def list_checkpoint_files(directory: Path) -> set[Path]:
    """Return the files of the checkpoint in the run `directory`, without any that the user added."""
    reject_symlink(directory / CHECKPOINT_DIRECTORY)
    return {
        path
        for path in (directory / CHECKPOINT_DIRECTORY).glob("*")
        if CHECKPOINT_FILE_NAME.fullmatch(path.name)
    }
