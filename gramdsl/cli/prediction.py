"""This module defines the commands `predict` and `posterior`."""

import json
from pathlib import Path
from typing import Any, cast

import click

import gramdsl
from gramdsl.cli import options
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.extension.cells import Cell, build_table
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.interface.arguments import MAX_DRAWS
from gramdsl.report.terminal import print_note, print_sections
from gramdsl.storage.json_format import format_json

MAX_DISPLAYED_PROGRAMS = 20
HIDDEN_KEYS = "outputs", "unsupported"  # of a prediction, in the terminal


@click.command()
@options.add_model_arguments
@options.data_argument
@options.add_reading_options
def predict(
    registry: Registry,
    path: Path,
    files: tuple[Path, ...],
    name: str | None,
    reading: ReadingOptions,
    as_json: bool,
) -> None:
    """Give a run's posterior predictions for the inputs in a table."""
    table = gramdsl.Run.open(path, plugins=registry).predict(gramdsl.Data.of(files, reading), name)
    if as_json:
        click.echo(format_json({"predictions": table.predictions}))
    else:
        rows = [
            {key: _convert_to_cell(value) for key, value in row.items() if key not in HIDDEN_KEYS}
            for row in table
        ]
        print_sections([Section("Predictions", table=build_table(rows))])


def _convert_to_cell(value: Any) -> Cell:
    return json.dumps(value) if isinstance(value, bool | list | dict) else cast(Cell, value)


@click.command()
@options.add_model_arguments
@click.option(
    "-n",
    "count",
    type=click.IntRange(0, MAX_DRAWS),
    metavar="N",
    help="Print N samples from the posterior instead.",
)
@options.seed_option
@click.option("--arviz", type=options.PATH_TYPE, metavar="FILE.nc", help="Also save the chains for ArviZ.")
@click.option("--overwrite", is_flag=True, help="Replace the file at --arviz.")
def posterior(
    registry: Registry,
    path: Path,
    name: str | None,
    count: int | None,
    seed: int | None,
    arviz: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Give a run's posterior over programs, with its evidence and diagnostics."""
    draws = gramdsl.Run.open(path, plugins=registry).draws(name)
    if arviz:
        draws.save_for_arviz(arviz, overwrite=overwrite)
        print_note(f"Saved {arviz}")
        if draws.unsupported_reason and count is None:  # the chains are exported to diagnose just this
            print_note(f"No probabilities are given, since {draws.unsupported_reason}.")
            if as_json:
                click.echo(format_json(draws.figures | {"programs": None}))
            return
    rows: list[dict[str, Cell]] = [
        {"probability": probability, "text": text} for text, probability in draws.pooled().items()
    ]
    if count is not None:
        samples = draws.sample(count, seed=seed)
        click.echo(format_json({"samples": samples}) if as_json else "\n".join(samples))
    elif as_json:
        click.echo(format_json(draws.figures | {"programs": rows}))
    else:
        top_rows = rows[:MAX_DISPLAYED_PROGRAMS]
        title = f"The {len(top_rows)} most probable of {len(rows):,} programs"
        print_sections(
            [
                Section(title, table=build_table(top_rows)),
                Section("The posterior", table=build_table([draws.figures])),
            ]
        )
