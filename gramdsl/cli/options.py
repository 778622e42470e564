"""This module defines the options that several commands share."""

import functools
import typing
from collections.abc import Callable
from typing import Any

import click

from gramdsl.data.splitting import NamedSplit, Split
from gramdsl.fitting.budget import MAX_THREADS
from gramdsl.interface.arguments import CommandLinePath, create_reading_options

PATH_TYPE = click.Path(path_type=CommandLinePath)

data_argument = click.argument("files", metavar="DATA...", type=PATH_TYPE, nargs=-1, required=True)
data_option = click.option(
    "--data",
    "files",
    type=PATH_TYPE,
    multiple=True,
    metavar="FILE",
    help="Use this file, or pattern, instead of the spec's.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
seed_option = click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="The random seed; chosen at random by default."
)


def combine_decorators(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that applies `decorators` as if they were stacked in this order."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_add_reading_flags = combine_decorators(
    click.option(
        "--reader", metavar="CALL", help="""A reader, as in a spec: 'table(label: "call", by: "bout")'."""
    ),
    click.option(
        "--split",
        metavar="SEPARATOR",
        help=f"What separates a line's symbols: {', '.join(typing.get_args(NamedSplit))}, or any other text.",
    ),
    click.option("--counts/--no-counts", default=None, help="Whether each line ends in a count."),
    click.option(
        "--then", multiple=True, metavar="STEP", help="""One more step of preparation: 'drop("noise")'."""
    ),
    click.option("--unprepared", is_flag=True, help="Leave out the spec's or the run's preparation."),
)


def add_reading_options(command: Callable[..., Any]) -> Any:
    """Add the options for reading data to `command`, which receives them as one `reading: Reading`."""

    @functools.wraps(command)
    def call_with_reading(
        *arguments: Any,
        reader: str | None,
        split: Split | None,
        counts: bool | None,
        then: tuple[str, ...],
        unprepared: bool,
        **keywords: Any,
    ) -> Any:
        """Call `command` with the reading options combined into `reading`."""
        registry = click.get_current_context().obj
        reading = create_reading_options(registry, reader, split, counts, then, unprepared, "--")
        return command(*arguments, reading=reading, **keywords)

    return _add_reading_flags(call_with_reading)


add_model_arguments = combine_decorators(
    click.argument("path", metavar="RUN_OR_SPEC", type=PATH_TYPE),
    click.option("--model", "name", metavar="NAME", help="The run's model, or the spec's block, to use."),
    json_option,
    click.pass_obj,
)


execution_options = combine_decorators(
    click.option(
        "--threads",
        type=click.IntRange(1, MAX_THREADS),
        metavar="N",
        help="The number of threads; by default one per core, or all of the cluster's.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="Fit on the workers of this Dask scheduler."),
    json_option,
    click.pass_obj,
)
