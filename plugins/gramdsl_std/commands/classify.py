"""This module defines the commands `classify` and `ambiguous`."""

from pathlib import Path

import click

from gramdsl.api import Registry, add_model_arguments, format_json
from gramdsl_std.commands.options import length_option, open_language


@click.command()
@add_model_arguments
def classify(registry: Registry, path: Path, name: str | None, as_json: bool) -> None:
    """Place a grammar or machine in the Chomsky hierarchy."""
    findings = open_language(path, name, registry).classify()
    click.echo(format_json(findings) if as_json else "\n  ".join([findings["name"], *findings["notes"]]))


@click.command()
@add_model_arguments
@length_option
def ambiguous(registry: Registry, path: Path, name: str | None, length: int, as_json: bool) -> None:
    """Find a shortest string that has more than one parse."""
    model = open_language(path, name, registry)
    ambiguity = model.find_ambiguity(length=length)
    if as_json:
        click.echo(format_json({"string": ambiguity.string, "trees": ambiguity.trees, "length": length}))
    elif ambiguity.string is not None:
        heading = f"A shortest ambiguous string is {model.language.format_string(ambiguity.string)}"
        click.echo("\n  ".join([heading, *ambiguity.trees]))
    elif ambiguity.is_exact:
        click.echo("No string has two parses.")
    else:
        click.echo(f"No string of up to {length} symbols has two parses. A longer one may.")
