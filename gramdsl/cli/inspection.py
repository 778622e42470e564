"""This module defines the commands `check` and `plugins`. Neither compiles a kernel."""

import dataclasses
import inspect
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import gramdsl
from gramdsl.cli import options
from gramdsl.compiler.binding import describe_type
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.errors import ErrorCollector, InputError, suggest_name
from gramdsl.extension.registry import KIND_NOUNS, Registry
from gramdsl.extension.sections import Section
from gramdsl.options import Options
from gramdsl.report.terminal import print_sections
from gramdsl.runtime.primitives import PrimitiveSet
from gramdsl.syntax.formatting import format_options


@click.command()
@click.argument("path", metavar="SPEC", type=options.PATH_TYPE)
@options.data_option
@options.add_reading_options
@click.pass_obj
def check(registry: Registry, path: Path, files: tuple[Path, ...], reading: ReadingOptions) -> None:
    """Report every error in a .gram file and its data."""
    spec = gramdsl.Spec.read(path, plugins=registry)
    descriptions = spec.check(gramdsl.Data.of(files, reading))
    result = f"{path} has no errors. Models: {', '.join(spec.model_names) or 'none'}."
    click.echo("\n".join([*descriptions, result]))


@click.command()
@click.argument("name", required=False)
@click.pass_obj
def plugins(registry: Registry, name: str | None) -> None:
    """List what is installed, or describe one NAME."""
    installed = [(kind, item) for kind in KIND_NOUNS for item in registry.get_items(kind)]
    if name is None:
        rows = [
            [KIND_NOUNS[kind], item.name, registry.get_plugin_name(item), _get_summary(item)]
            for kind, item in installed
        ]
        print_sections([Section("Installed", table=[["kind", "name", "plugin", "what it is"], *rows])])
    else:
        matches = [item for _, item in installed if item.name == name]
        if not matches:
            valid_names = [item.name for _, item in installed]
            raise InputError(f"nothing is named `{name}`", hint=suggest_name(name, valid_names))
        print_sections(section for item in matches for section in describe_item(item))
    print_sections(
        Section(f"The plugin {plugin} failed to load", reason)
        for plugin, reason in registry.load_errors.items()
    )
    _validate_unique_names(registry)


def _validate_unique_names(registry: Registry) -> None:
    """Raise an error for each name in `registry` that several plugins have registered."""
    errors = ErrorCollector()
    for kind in KIND_NOUNS:
        for name in dict.fromkeys(registry.get_names(kind)):
            with errors:
                registry.find(kind, name)
    errors.raise_if_any()


def _get_summary(item: Any) -> str:
    """Return the first line of the docstring or help of `item`."""
    text = inspect.getdoc(item) if inspect.isclass(item) else getattr(item, "help", "")
    return (text or "").partition("\n")[0]


def describe_item(item: Any) -> Iterator[Section]:
    """Yield the sections that describe the registered `item`."""
    if isinstance(item, PrimitiveSet):
        rows = [
            [f"{member.usage}, in Python" if getattr(member, "python", False) else member.usage, member.help]
            for member in item.members
        ]
        yield Section(item.name, item.help, [["primitive", "what it gives"], *rows])
    elif _is_options_class(item):
        yield from _describe_options(item)
    else:
        yield Section(item.name, _get_summary(item))


def _is_options_class(item: Any) -> bool:
    return inspect.isclass(item) and issubclass(item, Options) and dataclasses.is_dataclass(item)


def _describe_options(options_class: Any) -> Iterator[Section]:
    """Yield a table of the fields of `options_class`, and then of the option classes nested in it."""
    field_types = typing.get_type_hints(options_class)
    fields = dataclasses.fields(options_class)
    rows = []
    for field in fields:
        field_type = field_types[field.name]
        default_text = "(required)"
        if field.default is not dataclasses.MISSING:
            default_text = format_options(field.default, field_type).partition("(")[0]
        default_text = field.metadata.get("default_text") or default_text
        rows.append([field.name, default_text, describe_type(field_type), field.metadata.get("help", "")])
    table = [["option", "default", "takes", "meaning"], *rows] if rows else []
    yield Section(options_class.name, _get_summary(options_class), table)
    for field in fields:
        field_type = field_types[field.name]
        if inspect.isclass(field_type) and issubclass(field_type, Options) and field_type not in KIND_NOUNS:
            yield from describe_item(field_type)
