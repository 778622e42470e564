"""This module executes a plugin file, and locates errors in a plugin's source."""

import contextlib
import hashlib
import re
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType

from gramdsl.errors import ContractError, InputError, Span, locate_definition, locate_python_line

CORE_DIRECTORY = Path(__file__).parents[1]
PATH_DIGEST_LENGTH = 8


def execute_plugin_file(path: Path) -> ModuleType:
    """Execute the Python file at `path` as a new module. While it loads, it can import its siblings."""
    resolved_path = path.resolve()
    directory = str(resolved_path.parent)
    # The plain file name could shadow another module, as `random.py` would.
    path_digest = hashlib.sha256(bytes(resolved_path)).hexdigest()[:PATH_DIGEST_LENGTH]
    module_name = re.sub(r"\W", "_", f"_{resolved_path.stem}_{path_digest}")
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = str(resolved_path)
    sys.path.append(directory)
    try:  # not through importlib, whose bytecode cache misses an edit within the same second
        exec(compile(resolved_path.read_bytes(), resolved_path, "exec", dont_inherit=True), vars(module))
    finally:
        with contextlib.suppress(ValueError):  # the plugin may have removed the entry
            last_index = len(sys.path) - 1 - sys.path[::-1].index(directory)
            del sys.path[last_index]
    return module


def describe_exception(error: BaseException) -> str:
    """Return the type and message of `error` on one line, without its location."""
    match error:
        case ContractError():
            return error.message
        case InputError(message=message) | SyntaxError(msg=message):
            return f"{type(error).__name__}: {message}"
    return f"{type(error).__name__}: {error}"


def locate_load_error(error: BaseException) -> Span | None:
    """Return the plugin's line that caused `error` while the plugin was loading.

    This is the innermost frame outside gramdsl, the standard library and the installed packages. If there
    is none, the plugin is itself installed, and it is the outermost frame in an installed package.
    """
    if isinstance(error, ContractError):
        return error.span
    locations = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        locations.append((error.filename, error.lineno))
    standard_library, site_packages = Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("purelib"))
    user_spans, installed_spans = [], []
    for file_name, line_number in locations:
        directories = Path(file_name).parents
        span = locate_python_line(file_name, line_number)
        if span is None or CORE_DIRECTORY in directories:
            continue
        if site_packages in directories:
            installed_spans.append(span)
        elif standard_library not in directories:
            user_spans.append(span)
    if user_spans:
        return user_spans[-1]
    return installed_spans[0] if installed_spans else None


def locate_runtime_error(error: BaseException, plugin: object) -> Span | None:
    """Return the line of the loaded `plugin` that caused `error`, or None if the plugin is not involved.

    This is the innermost frame in the plugin's top-level package or, if an instance of one of its classes
    lacks an attribute, the first line of that class.
    """
    package = _get_top_level_package(getattr(plugin, "__name__", ""))
    for frame, line_number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if _get_top_level_package(frame.f_globals.get("__name__", "")) == package:
            # Generated code, such as a dataclass's `__init__`, has no source line.
            span = locate_python_line(frame.f_code.co_filename, line_number)
            if span:
                return span
    if isinstance(error, AttributeError) and _get_top_level_package(type(error.obj).__module__) == package:
        return locate_definition(type(error.obj))
    return None


def _get_top_level_package(module_name: str) -> str:
    return module_name.partition(".")[0]
