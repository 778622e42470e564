"""This module has the options and the model loading that the language commands share."""

from pathlib import Path

import click

import gramdsl
from gramdsl.api import Registry, load_selected_model
from gramdsl.extension.language import DEFAULT_LENGTH, MAX_LENGTH, MAX_STEPS, Language
from gramdsl.formalisms.search import DEFAULT_MAX_STEPS

steps_option = click.option(
    "--steps",
    type=click.IntRange(1, MAX_STEPS),
    default=DEFAULT_MAX_STEPS,
    metavar="N",
    help=f"The search limit for a machine or a non-context-free grammar; {DEFAULT_MAX_STEPS:,} by default.",
)
length_option = click.option(
    "--length",
    type=click.IntRange(0, MAX_LENGTH),
    default=DEFAULT_LENGTH,
    metavar="N",
    help=f"The maximum length of the strings to try; {DEFAULT_LENGTH} by default.",
)


def open_language(path: Path, name: str | None, registry: Registry) -> gramdsl.Model:
    """Open the model `name` at `path`, or with no `name` the best one that has a language to query."""
    selected = load_selected_model(
        path, name, registry, lambda item: Language("", item).is_supported, "a grammar or a machine"
    )
    return gramdsl.Model.from_selection(selected, registry)
