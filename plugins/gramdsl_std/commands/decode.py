"""This module defines the command `decode`."""

from pathlib import Path

import click

import gramdsl
from gramdsl.api import (
    ReadingOptions,
    Registry,
    add_model_arguments,
    add_reading_options,
    format_json,
    load_selected_model,
)
from gramdsl.cli.options import PATH_TYPE
from gramdsl.extension.capabilities import Decodes
from gramdsl.extension.language import Language


@click.command()
@add_model_arguments
@click.argument("file", metavar="DATA", type=PATH_TYPE)
@click.option(
    "--posterior", is_flag=True, help="Each symbol's most probable state, instead of the most probable path."
)
@add_reading_options
def decode(
    registry: Registry,
    path: Path,
    file: Path,
    name: str | None,
    posterior: bool,
    reading: ReadingOptions,
    as_json: bool,
) -> None:
    """Give a model's hidden states for each row of a data file."""
    selected = load_selected_model(
        path, name, registry, _has_hidden_states, "an HMM, or another model with hidden states"
    )
    model = gramdsl.Model.from_selection(selected, registry)
    table = model.decode(gramdsl.Data.of([file], reading), posterior=posterior)
    if not as_json:
        click.echo(
            "\n".join("-" if states is None else " ".join(states) or "ε" for states in table["states"])
        )
        return
    result = {"states": table["states"], "log_probabilities": table["log_probability"]}
    result["uncovered"] = [
        row_number for row_number, is_covered in enumerate(table["covered"], 1) if not is_covered
    ]
    if posterior:
        result["posteriors"] = table["posteriors"]
    click.echo(format_json(result))


def _has_hidden_states(item: object) -> bool:
    return isinstance(Language("", item).provider, Decodes)
