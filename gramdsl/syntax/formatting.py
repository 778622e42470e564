"""This module formats option values in the syntax of a spec."""

import dataclasses
import typing
from typing import Any

from gramdsl.options import Options
from gramdsl.syntax.quoting import quote


def format_options(value: Any, annotation: Any = None, omit: tuple[str, ...] = ()) -> str:
    """Format `value` as spec text that parses back to it, with every default made explicit.

    `annotation` is the type of the field that holds `value`; it distinguishes a `str` from a `Literal`.
    The top-level options named in `omit` are left out.
    """
    union_members = typing.get_args(annotation)
    if type(None) in union_members:
        # In `Literal[...] | str | None`, a value that is not one of the literals is quoted.
        is_free_text = str in union_members and value not in typing.get_args(union_members[0])
        annotation = str if is_free_text else union_members[0]
    match value:
        case Options():
            return _format_call(value, omit)
        case None:
            return "auto"
        case bool() | int() | float():
            return repr(value).lower()
        case str():
            return quote(value) if annotation is str else value
        case range():
            bounds = f"{value[0]}..{value[-1]}"
            return f"{bounds} by {value.step}" if value.step > 1 else bounds
        case tuple():
            items = [format_options(item, typing.get_args(annotation)[0]) for item in value]
            return f"[{', '.join(items)}]"
    return str(value.name)


def _format_call(options: Options, omit: tuple[str, ...]) -> str:
    """Format `options` as `name(option: value, ...)`, or as its bare name if it has no options."""
    annotations = typing.get_type_hints(type(options))
    arguments = [
        f"{field.name}: {format_options(getattr(options, field.name), annotations[field.name])}"
        for field in dataclasses.fields(typing.cast(Any, options))
        if field.name not in omit
    ]
    return f"{options.name}({', '.join(arguments)})" if arguments else options.name
