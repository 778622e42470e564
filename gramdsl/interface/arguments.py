"""Validation of the Python API's arguments, and their conversion to the core's types."""

import math
import numbers
import os
import re
import reprlib
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gramdsl.compiler.binding import Binder
from gramdsl.data.contracts import Reader, Step
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.data.splitting import Split
from gramdsl.errors import InputError, Source
from gramdsl.extension.registry import Registry
from gramdsl.options import Options
from gramdsl.syntax.formatting import format_options
from gramdsl.syntax.parser import parse_value

MAX_DRAWS = 10**7
SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}

DirectoryPath = str | os.PathLike[str]
Plugins = Iterable[object] | Registry  # modules, or other objects with hooks


def create_registry(plugins: Plugins) -> Registry:
    """Return a registry of the installed plugins and `plugins`, or raise if one of `plugins` is invalid."""
    if isinstance(plugins, Registry):
        return plugins
    modules = list(plugins) if isinstance(plugins, Iterable) and not isinstance(plugins, str) else [plugins]
    module_by_name = {}
    for index, module in enumerate(modules):
        if isinstance(module, str):
            raise InputError(f"the plugin {module!r} is a name", hint="import it, and give the module")
        module_by_name[f"{getattr(module, '__name__', 'plugin')} (plugins[{index}])"] = module
    registry = Registry(module_by_name)
    for name in module_by_name:
        if name in registry.load_errors:
            raise InputError(f"the plugin {name} failed to load ({registry.load_errors[name]})")
    return registry


class CommandLinePath(Path):
    """A path that stays as it was typed, since a command never changes its working directory."""


def resolve_directory(value: object) -> Path:
    """Convert `value` to the path of a directory that a later `os.chdir` does not change."""
    if isinstance(value, CommandLinePath):
        return value.expanduser()
    if not isinstance(value, str | os.PathLike) or value == "":
        raise InputError(
            f"{reprlib.repr(value)} is not a directory path", hint="give a non-empty string or a `Path`"
        )
    return Path(value).expanduser().absolute()


def rebase_path(path: Path, base_directory: Path) -> Path:
    """Return `path`, which is relative to `base_directory`, as a path from the working directory."""
    return path if Path.cwd() == base_directory else base_directory / path


def parse_duration(text: str) -> float:
    """Parse a positive duration such as `10s`, `5m` or `2h` as seconds, or raise `ValueError`."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) ?([a-z]*)", text)
    if not match or match[2] not in SECONDS_PER_UNIT or not float(match[1]):
        raise ValueError(f"{text!r} is not a time above zero, such as 10s, 5m or 2h")
    return float(match[1]) * SECONDS_PER_UNIT[match[2]]


def validate_integer(name: str, value: object, min_value: int, max_value: float = math.inf) -> int:
    """Convert the argument `name` to an integer within the bounds. `value` may be a float such as 1e6."""
    is_integer = isinstance(value, numbers.Real) and float(value).is_integer()
    if is_integer and min_value <= typing.cast(float, value) <= max_value:
        return int(typing.cast(float, value))
    bounds = f"of at least {min_value:,}" if max_value == math.inf else f"from {min_value:,} to {max_value:,}"
    raise InputError(f"`{name}` cannot be {value!r}", hint=f"give an integer {bounds}")


def create_reading_options(
    registry: Registry,
    reader: str | None,
    split: Split | None,
    counts: bool | None,
    then: Iterable[str],
    unprepared: bool,
    option_prefix: str = "",
) -> ReadingOptions:
    """Parse the options for reading data. In errors, `option_prefix` precedes an option's name."""
    binder = Binder(registry, {})
    bound_reader = None
    if reader is not None:
        bound_reader = binder.bind(parse_value(Source(f"{option_prefix}reader", reader)), Reader)
    steps = tuple(binder.bind(parse_value(Source(f"{option_prefix}then", step)), Step) for step in then)
    return ReadingOptions(bound_reader, split, counts, steps, unprepared, tuple(registry.get_items(Reader)))


def format_item_call(
    registry: Registry, kind: type[Options], name: str, options: Mapping[str, object]
) -> str:
    """Format the item `name` of `kind` with `options` as spec text, which the spec checker then validates."""
    if not options:
        return name
    annotations = typing.get_type_hints(registry.find(kind, name))
    arguments = [f"{key}: {_format_value(value, annotations.get(key))}" for key, value in options.items()]
    return f"{name}({', '.join(arguments)})"


def _format_value(value: Any, annotation: Any) -> str:
    """Format `value` as spec text. A string is quoted only if `annotation` is a text type.

    A list is a sweep, unless `annotation` is a tuple type.
    """
    if type(None) in typing.get_args(annotation):
        annotation = typing.get_args(annotation)[0]
    item_type = typing.get_args(annotation)[0] if typing.get_origin(annotation) is tuple else annotation
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        elements = ", ".join(_format_value(element, item_type) for element in value)
        return f"each({elements})" if item_type is annotation else f"[{elements}]"
    if not isinstance(value, str | int | float | range | Options | None) or value == range(0):
        raise InputError(f"an option cannot be {value!r}", hint="give a number, a string, a range or a list")
    return format_options(str(value) if item_type is str and value is not None else value, item_type)
