"""This module defines the command `curve`."""

from pathlib import Path
from typing import Any

import click

import gramdsl
from gramdsl.cli import options
from gramdsl.cli.frontend import CommandLine
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.extension.registry import Registry
from gramdsl.interface.arguments import parse_duration


def _parse_sizes(text: str) -> list[int]:
    """Parse `text` as positive integers separated by commas."""
    fields = [field.strip() for field in text.split(",")]
    if not all(field.isdecimal() and not field.startswith("0") for field in fields):
        raise ValueError(f"{text!r} is not a list of sizes, such as 10,100,1000")
    return list(map(int, fields))


@click.command()
@click.argument("spec", type=options.PATH_TYPE)
@options.data_option
@click.option(
    "--sizes",
    type=_parse_sizes,
    metavar="N,N,...",
    help="The numbers of rows to fit; 1,2,5,10,... by default.",
)
@click.option(
    "--shuffle/--no-shuffle",
    default=True,
    help="Take the rows in random order (the default), or in the file's.",
)
@click.option(
    "--time",
    type=parse_duration,
    metavar="10s",
    help="The total time to search; without --steps, 2s for each size.",
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help="The number of proposals or EM iterations for each model at each size.",
)
@options.seed_option
@click.option(
    "--out",
    type=options.PATH_TYPE,
    metavar="DIR",
    help="The output directory; a new one in runs/ by default.",
)
@click.option("--overwrite", is_flag=True, help="Replace the curve that is at --out.")
@options.add_reading_options
@options.execution_options
def curve(
    registry: Registry,
    spec: Path,
    files: tuple[Path, ...],
    reading: ReadingOptions,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Fit a spec's models to more and more of the data."""
    data = gramdsl.Data.of(files, reading)
    frontend = CommandLine(as_json, f"{spec.stem}-curve")
    gramdsl.Spec.read(spec, plugins=registry).curve(data, frontend=frontend, **arguments)
