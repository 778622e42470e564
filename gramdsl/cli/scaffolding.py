"""This module defines the subcommands of `new`, which copy from `gramdsl/templates`."""

import os
import re
import shlex
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

import click

from gramdsl.cli import options
from gramdsl.data.contracts import Reader
from gramdsl.errors import CHOOSE_OUTPUT_HINT, InputError, convert_write_errors, suggest_name
from gramdsl.extension.models import Family
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.report.terminal import print_sections
from gramdsl.runtime.primitives import PrimitiveSet
from gramdsl.storage.directory import list_files, lock_directory, replace_files
from gramdsl.syntax.parser import KEYWORDS

TEMPLATES = Path(str(files("gramdsl"))) / "templates"


@click.group()
def new() -> None:
    """Start a plugin or a spec. Nothing is overwritten."""


add_plugin_arguments = options.combine_decorators(
    click.argument("name"),
    click.option("--out", type=options.PATH_TYPE, metavar="DIR", help="The new directory; NAME by default."),
    click.pass_obj,
)


@new.command()
@add_plugin_arguments
def plugin(registry: Registry, name: str, out: Path | None) -> None:
    """Write an installable directory, with a primitive, a spec that uses it and a test."""
    _create_plugin("plugin", PrimitiveSet, registry, name, out)


@new.command()
@add_plugin_arguments
def family(registry: Registry, name: str, out: Path | None) -> None:
    """Write an installable directory, with a model family, a spec that fits it and a test."""
    _create_plugin("family", Family, registry, name, out)


@new.command()
@add_plugin_arguments
def reader(registry: Registry, name: str, out: Path | None) -> None:
    """Write an installable directory, with a reader, a file in its format, a spec and a test."""
    _create_plugin("reader", Reader, registry, name, out)


def _create_plugin(template: str, kind: type, registry: Registry, name: str, out: Path | None) -> None:
    """Write the files of `template`, for a plugin that registers an item of `kind` called `name`."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(f"`{name}` cannot name a plugin", hint="use letters and digits, joined by - or _")
    item_name = re.sub(r"^gramdsl_", "", name.lower().replace("-", "_"))
    module = f"gramdsl_{item_name}"
    reserved_names = {*registry.get_names(kind), *KEYWORDS, "then"}
    if item_name in reserved_names or module in registry.plugins or item_name[0].isdigit():
        raise InputError(
            f"the name `{item_name}` is taken, or is not one that a spec can use", hint="choose another"
        )
    directory = out or Path(name)
    fields = {"name": item_name, "module": module, "package": module.replace("_", "-")}
    template_paths = sorted([*TEMPLATES.glob("*.template"), *(TEMPLATES / template).glob("*.template")])
    contents = {
        path.stem.replace("NAME", item_name): Template(path.read_text("utf-8")).substitute(fields).encode()
        for path in template_paths
    }
    if os.path.lexists(directory) and (not directory.is_dir() or list_files(directory)):
        raise _create_exists_error(directory)
    _create_files(directory, contents)
    spec_path = shlex.quote(str(directory / f"{item_name}.gram"))
    module_path = shlex.quote(str(directory / f"{module}.py"))
    package_path = shlex.quote(str(directory))
    install_path = package_path if directory.is_absolute() else f"./{package_path}"
    click.echo(
        f"\nTry it:      gramdsl run {spec_path} --plugin {module_path}"
        f"\nInstall it:  pip install -e {install_path}"
        f"\nTest it:     pytest {package_path}"
    )


@new.command()
@click.argument("template", required=False)
@click.option("--out", type=options.PATH_TYPE, metavar="FILE", help="The new spec; TEMPLATE.gram by default.")
def spec(template: str | None, out: Path | None) -> None:
    """Write a spec that runs as it is. With no TEMPLATE, list them."""
    templates = spec_templates()
    if template is None:
        rows = [
            [name, path.read_text("utf-8").partition("\n")[0].lstrip("# ")]
            for name, path in templates.items()
        ]
        print_sections([Section("Templates", table=[["template", "what it finds"], *rows])])
        return
    if template not in templates:
        raise InputError(f"there is no template `{template}`", hint=suggest_name(template, templates))
    source = templates[template]
    target = out or Path(source.name)
    if out and out.is_dir():
        target = out / source.name
    data_files = {
        path.name: path.read_bytes() for path in sorted(source.parent.glob(f"{template}.*")) if path != source
    }
    if target.name in data_files:
        raise InputError(f"{target} is the name of this template's data", hint=CHOOSE_OUTPUT_HINT)
    _create_files(target.parent, {target.name: source.read_bytes()} | data_files)
    click.echo(f"\nRun it:  gramdsl run {shlex.quote(str(target))}")


def spec_templates() -> dict[str, Path]:
    """Return the spec templates by name.

    A template's first line describes it, and the other files with its stem are its data.
    """
    return {path.stem: path for path in sorted((TEMPLATES / "specs").glob("*.gram"))}


def _create_files(directory: Path, contents: Mapping[str, bytes]) -> None:
    """Create every file of `contents` in `directory`, or none of them."""
    with lock_directory(directory), convert_write_errors(directory, CHOOSE_OUTPUT_HINT):
        for name in contents:
            if os.path.lexists(directory / name):
                raise _create_exists_error(directory / name)
        replace_files(directory, contents, stale_paths=())
    click.echo("\n".join(f"Wrote {directory / name}" for name in contents))


def _create_exists_error(path: Path) -> InputError:
    return InputError(f"{path} already exists", hint=t"move it, or {CHOOSE_OUTPUT_HINT}")
