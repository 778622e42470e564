"""This module defines the command `data`."""

from pathlib import Path

import click

import gramdsl
from gramdsl.cli import options
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.errors import InputError, format_list
from gramdsl.extension.registry import Registry
from gramdsl.report.terminal import print_note, print_sections
from gramdsl.storage.json_format import format_json


@click.command()
@click.argument("paths", metavar="DATA... | SPEC", type=options.PATH_TYPE, nargs=-1, required=True)
@options.data_option
@click.option("--on", "name", metavar="NAME", help="The spec's data set to show; the last by default.")
@click.option(
    "--write",
    type=options.PATH_TYPE,
    metavar="FILE",
    help="Write the prepared data as plain lines, or as CSV for a table; - is stdout.",
)
@click.option("--overwrite", is_flag=True, help="Replace the file that is at --write.")
@options.add_reading_options
@options.json_option
@click.pass_obj
def data(
    registry: Registry,
    paths: tuple[Path, ...],
    files: tuple[Path, ...],
    name: str | None,
    write: Path | None,
    overwrite: bool,
    reading: ReadingOptions,
    as_json: bool,
) -> None:
    """Show how data is read and prepared, and what is in it."""
    if write == Path("-") and as_json:
        raise InputError("--json and `--write -` both need stdout", hint="write to a file")
    if paths[0].suffix.casefold() == ".gram":
        spec, paths = gramdsl.Spec.read(paths[0], plugins=registry), paths[1:]
    else:
        spec = gramdsl.Spec(plugins=registry)
    view = spec.read_data(gramdsl.Data.of(paths + files, reading), name=name)
    if write == Path("-"):
        print_note(view.describe())
        click.echo(view.to_text(), nl=False)
        return
    if write:
        view.write(write, overwrite=overwrite)
        print_note(f"Wrote {write}")
    if as_json:
        click.echo(format_json({"name": view.name or None, "file": view.source.name} | view.summary()))
    else:
        click.echo(view.describe())
        print_sections(view.build_sections())
    if view.other_names:
        print_note(f"\n--on shows the spec's other data: {format_list(view.other_names)}")
