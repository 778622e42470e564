"""This module defines the commands `score` and `sample`."""

from pathlib import Path

import click
import numpy as np

import gramdsl
from gramdsl.cli import options
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.errors import format_list
from gramdsl.extension.registry import Registry
from gramdsl.interface.arguments import MAX_DRAWS
from gramdsl.interface.selection import is_spec
from gramdsl.report.terminal import print_note
from gramdsl.storage.json_format import format_json

program_option = click.option("--program", metavar="TEXT", help="Use this program instead of the model's.")


@click.command()
@options.add_model_arguments
@options.data_argument
@click.option(
    "--unsmoothed", is_flag=True, help="Give probability zero to rows that the model cannot produce."
)
@options.add_reading_options
@program_option
def score(
    registry: Registry,
    path: Path,
    files: tuple[Path, ...],
    reading: ReadingOptions,
    name: str | None,
    program: str | None,
    unsmoothed: bool,
    as_json: bool,
) -> None:
    """Give the log probability of each row of a data file."""
    data = gramdsl.Data.of(files, reading)
    if program is not None or is_spec(path):
        scores = _open_model(path, name, program, registry).score(data, unsmoothed=unsmoothed)
    else:
        scores = gramdsl.Run.open(path, plugins=registry).score(data, name, unsmoothed=unsmoothed)
    uncovered = (np.flatnonzero(~scores.covered) + 1).tolist()
    if uncovered:
        print_note(f"Rows that the model itself cannot produce: {format_list(map(str, uncovered))}")
    values = scores.log_probabilities.tolist()
    are_bounds = scores.is_lower_bound.tolist()
    if as_json:
        result = {
            "log_probabilities": values,
            "is_lower_bound": are_bounds,
            "uncovered": uncovered,
            "unseen": scores.unseen,
        }
        click.echo(format_json(result | scores.figures | {"total": scores.total}))
        return
    rows = zip(are_bounds, values, scores.lines(), strict=True)
    click.echo("\n".join(f"{'≥' if is_bound else ''}{value:.4f}\t{line}" for is_bound, value, line in rows))
    print_note(scores.totals)


@click.command()
@options.add_model_arguments
@click.option(
    "-n",
    "count",
    type=click.IntRange(0, MAX_DRAWS),
    default=10,
    metavar="N",
    help="The number of sequences; 10 by default.",
)
@options.seed_option
@program_option
def sample(
    registry: Registry,
    path: Path,
    count: int,
    seed: int | None,
    name: str | None,
    program: str | None,
    as_json: bool,
) -> None:
    """Sample sequences from a model."""
    model = _open_model(path, name, program, registry)
    sequences = model.sample(count, seed=seed)
    if as_json:
        click.echo(format_json({"sequences": sequences}))
    else:
        click.echo("".join(f"{line}\n" for line in model.lines(sequences)), nl=False)


def _open_model(path: Path, name: str | None, program: str | None, registry: Registry) -> gramdsl.Model:
    """Open the model `name` of the spec or run at `path`, with `program` as its program if one is given."""
    open_source = gramdsl.Spec.read if is_spec(path) else gramdsl.Run.open
    source = open_source(path, plugins=registry)
    return source.model(name) if program is None else source.program(program, name)
