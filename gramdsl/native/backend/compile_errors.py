"""Reduce Numba's error text to its cause and to the line in the plugin that caused it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gramdsl.errors import locate_python_line
from gramdsl.native.cache import CompileError
from gramdsl.native.intrinsics import RETURN_TYPE_MISMATCH

CORE_DIRECTORY = Path(__file__).resolve().parents[2]
LOCATION_PATTERN = re.compile(r'File "(.+?)", line (\d+)|Raised from (.+?) \((\d+)|\bat (\S.*?\.py) \((\d+)')
ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[0-9;]*m")


def create_compile_error(error: Exception, dependencies: Iterable[Any]) -> CompileError:
    """Convert Numba's `error` for an entry that uses `dependencies`.

    Numba reports a nested failure only as text, so the location is parsed from the message.
    """
    kernels = [definition.kernel for definition in dependencies if hasattr(definition, "kernel")]
    file_names = [kernel.__code__.co_filename for kernel in kernels]
    file_name_by_path = {Path(file_name).resolve(): file_name for file_name in file_names}
    message = ANSI_COLOR_PATTERN.sub("", str(error))
    if mismatch := re.search(RETURN_TYPE_MISMATCH.format(".+", r"\w+"), message):
        return CompileError(mismatch[0])
    for match in LOCATION_PATTERN.finditer(message):  # the innermost location comes first
        file_name, line_number = filter(None, match.groups())
        path = Path(file_name).resolve()
        if path in file_name_by_path and CORE_DIRECTORY not in path.parents:
            span = locate_python_line(file_name_by_path[path], int(line_number))
            return CompileError(_extract_cause(message[: match.start()]), span)
    return CompileError(_extract_cause(message) or type(error).__name__)


def _extract_cause(message: str) -> str:
    """Return the innermost cause in `message`. Numba wraps it in one failure for each caller."""
    cause = re.split(r"Failed in \w+ mode pipeline.*\n", message)[-1]
    cause = re.split(r"\s+(?:During: |There are \d+ candidate|File \"|[Rr]aised from|Return of:)", cause)[0]
    return " ".join(cause.split())
