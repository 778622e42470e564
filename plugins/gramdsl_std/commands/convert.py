"""This module defines the command `convert`."""

from pathlib import Path

import click

from gramdsl.api import Registry, add_model_arguments, format_json
from gramdsl_std.commands.options import open_language


@click.command()
@add_model_arguments
@click.option(
    "--to",
    "target",
    metavar="FORM",
    help="grammar, chomsky, nltk, automaton, hmm, dfa, minimal or pushdown; the current form by default.",
)
def convert(registry: Registry, path: Path, name: str | None, target: str | None, as_json: bool) -> None:
    """Print a grammar or machine as .gram text, in its own form or another."""
    text = open_language(path, name, registry).convert(target)
    click.echo(format_json({"text": text}) if as_json else text)
