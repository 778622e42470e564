"""This module writes reports and curves, with a manifest of hashes to tell their files from the user's."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from gramdsl.errors import CHOOSE_OUTPUT_HINT, InputError, convert_write_errors, format_list
from gramdsl.storage.directory import find_unmodified_files, hash_content, replace_files
from gramdsl.wording import format_option

MANIFEST = ".gramdsl-report.json"


def find_generated_files(directory: Path) -> set[Path]:
    """Return the manifest of `directory`, and the files in it that have not been edited."""
    hashes = _read_manifest(directory)
    if not hashes:
        return set()
    return {directory / MANIFEST, *find_unmodified_files(directory, hashes)}


def validate_output_kind(directory: Path, main_file: str, *, overwrite: bool) -> None:
    """Unless `overwrite` is true, reject a `directory` whose generated files do not include `main_file`."""
    hashes = _read_manifest(directory)
    if hashes and main_file not in hashes and not overwrite:
        raise InputError(
            f"{directory} holds the output of another command: {format_list(hashes, 3)}",
            hint=t"give {format_option('overwrite', True)} to replace it; or {CHOOSE_OUTPUT_HINT}",
        )


def write_generated_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """Replace the generated files of the locked `directory` with `files`. Other files are never changed."""
    hashes = {name: hash_content(content) for name, content in files.items()}
    files = {MANIFEST: json.dumps(hashes, indent=1).encode(), **files}
    with convert_write_errors(directory, CHOOSE_OUTPUT_HINT):
        stale_paths = find_generated_files(directory)
        conflicts = [
            name
            for name in files
            if os.path.lexists(directory / name) and directory / name not in stale_paths
        ]
        if conflicts:
            raise InputError(
                f"{directory} has files of your own, or edited ones, where the output would go: "
                f"{format_list(conflicts)}",
                hint=t"move them, or {CHOOSE_OUTPUT_HINT}",
            )
        # The manifest is deleted last and created first, so that it lists whatever a kill leaves.
        replace_files(directory, files, sorted(stale_paths, key=lambda path: path.name == MANIFEST))


def _read_manifest(directory: Path) -> dict[str, object]:
    try:
        return dict(json.loads((directory / MANIFEST).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}
