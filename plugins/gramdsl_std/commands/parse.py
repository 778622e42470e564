"""This module defines the command `parse`."""

import math
from collections.abc import Iterator
from pathlib import Path

import click

import gramdsl
from gramdsl.api import ReadingOptions, Registry, add_model_arguments, add_reading_options, format_json
from gramdsl.cli.options import PATH_TYPE
from gramdsl.evaluation.queries.parsing import ParseRow, format_exponential
from gramdsl.extension.language import MAX_TREES, Language
from gramdsl_std.commands.options import open_language, steps_option


@click.command()
@add_model_arguments
@click.argument("texts", metavar="[STRING]...", nargs=-1)
@click.option("--data", "file", type=PATH_TYPE, metavar="FILE", help="Parse each row of a file.")
@click.option(
    "-k",
    "tree_count",
    type=click.IntRange(0, MAX_TREES),
    default=1,
    metavar="N",
    help="Trees to show; 1 by default.",
)
@click.option(
    "--picture", type=PATH_TYPE, metavar="FILE", help="Draw the trees in this .svg, .pdf or .png file."
)
@click.option(
    "--fallback",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="The probability that a string is any sequence of phrases and symbols.",
)
@click.option("--overwrite", is_flag=True, help="Replace the file at --picture.")
@steps_option
@add_reading_options
def parse(
    registry: Registry,
    path: Path,
    name: str | None,
    texts: tuple[str, ...],
    file: Path | None,
    tree_count: int,
    picture: Path | None,
    fallback: float | None,
    overwrite: bool,
    steps: int,
    reading: ReadingOptions,
    as_json: bool,
) -> None:
    """Say whether strings are in a language, with their trees or a machine's run."""
    model = open_language(path, name, registry)
    data = gramdsl.Data.of([file], reading) if file else None
    parses = model.parse(*texts, data=data, k=tree_count, trees=bool(picture), fallback=fallback, steps=steps)
    if picture:
        parses.save_picture(picture, overwrite=overwrite)
    if as_json:
        click.echo(format_json(parses.summary()))
        return
    rows = parses.summary()["strings"]
    click.echo("\n".join(line for row in rows for line in _format_row(model.language, row, not file)))


def _format_row(language: Language, row: ParseRow, shows_trace: bool) -> Iterator[str]:
    """Yield the lines that display `row`: its answer, then any outputs, trace and trees."""
    facts = [row["answer"]]
    if parse_count := row.get("parses"):
        descriptions = {1: "1 parse", "infinite": "infinitely many parses"}
        facts.append(descriptions.get(parse_count, f"{parse_count} parses"))
    if row.get("log_probability", -math.inf) > -math.inf:
        facts.append(f"probability {format_exponential(row['log_probability'])}")
    yield f"{language.format_string(row['string'])}: {'; '.join(facts)}"
    for output in row.get("outputs", ()):
        yield f"  output: {language.format_string(output)}"
    if shows_trace:
        yield from (f"  {step}" for step in row.get("trace", ()))
    for tree in row.get("trees", ()):
        yield f"  {format_exponential(tree['log_probability'])}  {tree['tree']}"
