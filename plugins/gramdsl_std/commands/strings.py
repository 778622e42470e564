"""This module defines the command `strings`."""

import math
from pathlib import Path
from typing import Literal

import click

from gramdsl.api import Registry, add_model_arguments, format_json
from gramdsl.extension.language import DEFAULT_STRING_COUNT, MAX_LENGTH, MAX_STRINGS
from gramdsl.report.terminal import print_note
from gramdsl_std.commands.options import open_language, steps_option


@click.command()
@add_model_arguments
@click.option(
    "-n",
    "count",
    type=click.IntRange(1, MAX_STRINGS),
    metavar="N",
    help=f"The number of strings; {DEFAULT_STRING_COUNT} without --length.",
)
@click.option("--length", type=click.IntRange(0, MAX_LENGTH), metavar="N", help="The maximum length.")
@click.option(
    "--by",
    type=click.Choice(["length", "probability"]),
    default="length",
    help="The order; length by default.",
)
@steps_option
def strings(
    registry: Registry,
    path: Path,
    name: str | None,
    count: int | None,
    length: int | None,
    by: Literal["length", "probability"],
    steps: int,
    as_json: bool,
) -> None:
    """List a language's strings."""
    model = open_language(path, name, registry)
    table = model.list_strings(count, length=length, by=by, steps=steps)
    if not table:
        print_note(f"`{model.name}` has no strings{'' if length is None else f' of up to {length} symbols'}.")
    if as_json:
        result = {"sequences": table["sequence"]}
        if by == "probability":
            result["log_probabilities"] = table["log_probability"]
        click.echo(format_json(result))
        return
    lines = model.lines(table["sequence"])
    if by == "probability":
        scores = table["log_probability"]
        lines = [f"{math.exp(score):.6g}\t{line}" for score, line in zip(scores, lines, strict=True)]
    click.echo("".join(f"{line}\n" for line in lines), nl=False)
