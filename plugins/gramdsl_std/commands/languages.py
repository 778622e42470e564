"""This module defines the commands `equivalent` and `pump`."""

from dataclasses import asdict
from pathlib import Path

import click

import gramdsl
from gramdsl.api import InputError, Registry, add_model_arguments, format_json
from gramdsl.cli import options
from gramdsl.errors import format_list
from gramdsl.interface.selection import AmbiguousBlockError
from gramdsl_std.commands.options import length_option, open_language, steps_option


@click.command()
@click.argument("first")
@click.argument("second")
@length_option
@steps_option
@options.json_option
@click.pass_obj
def equivalent(registry: Registry, first: str, second: str, length: int, steps: int, as_json: bool) -> None:
    """Say whether two languages are the same. Each is RUN_OR_SPEC, or RUN_OR_SPEC:NAME."""
    first_model, second_model = _open_operand(first, registry), _open_operand(second, registry)
    result = first_model.compare_language(second_model, length=length, steps=steps)
    operand, model = (first, first_model) if result.is_in_first else (second, second_model)
    if as_json:
        summary = {
            "answer": result.answer,
            "counterexample": result.counterexample,
            "only_in": None if result.counterexample is None else operand,
            "length": None if result.is_exact else length,
        }
        click.echo(format_json(summary))
    elif result.counterexample is not None:
        click.echo(f"They differ: only {operand} has {model.language.format_string(result.counterexample)}")
    elif result.is_exact:
        click.echo("They have the same language.")
    else:
        click.echo(f"They have the same strings up to length {length}.")


def _open_operand(operand: str, registry: Registry) -> gramdsl.Model:
    """Open the model that `operand` names, as RUN_OR_SPEC or RUN_OR_SPEC:NAME."""
    path, name = operand, ""
    if ":" in operand and not Path(operand).exists():
        path, _, name = operand.rpartition(":")
    try:
        return open_language(Path(path), name or None, registry)
    except AmbiguousBlockError as error:  # this command has no --model
        raise InputError(
            error.message, hint=f"give {path}:NAME with one of: {format_list(error.names)}"
        ) from None


@click.command()
@add_model_arguments
@click.argument("text", metavar="STRING")
def pump(registry: Registry, path: Path, name: str | None, text: str, as_json: bool) -> None:
    """Split a string into x y z, such that a finite automaton accepts it with any number of y."""
    model = open_language(path, name, registry)
    split = model.pump(text)
    if as_json:
        click.echo(format_json(asdict(split)))
        return
    format_string = model.language.format_string
    x, y, z = map(format_string, (split.before, split.loop, split.after))
    click.echo(f"x = {x}\ny = {y}\nz = {z}")
    click.echo(
        f"y leads from {split.state} back to it. The pumping length is at most {split.pumping_length:,}."
    )
    for repeat_count in 0, 2, 3:
        click.echo(
            f"x y^{repeat_count} z = {format_string(split.before + split.loop * repeat_count + split.after)}"
        )
