"""This module defines the commands `run`, `learn`, `batch` and `resume`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import gramdsl
from gramdsl.cli import BAD_INPUT, options
from gramdsl.cli.frontend import CommandLine
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.errors import InputError
from gramdsl.extension.registry import Registry
from gramdsl.fitting.budget import MAX_FOLDS
from gramdsl.interface.arguments import parse_duration

DEFAULT_TIME_HELP = "without --steps, 10s and 2s for each further group or fold."


def create_time_option(help_text: str) -> Callable[[Any], Any]:
    return click.option("--time", type=parse_duration, metavar="10s", help=help_text)


family_option = click.option("--family", metavar="NAME", help="Fit only models of this family.")
fitting_options = options.combine_decorators(
    click.option(
        "--steps",
        type=click.IntRange(1),
        metavar="N",
        help="The number of proposals or EM iterations for each model.",
    ),
    click.option(
        "--folds",
        type=click.IntRange(1, MAX_FOLDS),
        metavar="N",
        help="Compare the models by N-fold cross-validation; 1 holds out a single fifth.",
    ),
    options.seed_option,
    click.option(
        "--out",
        type=options.PATH_TYPE,
        metavar="DIR",
        help="The run directory; a new one in runs/ by default.",
    ),
    options.add_reading_options,
    options.execution_options,
)
run_options = options.combine_decorators(
    create_time_option(f"Time to search; {DEFAULT_TIME_HELP}"),
    click.option("--overwrite", is_flag=True, help="Replace the run that is at --out."),
    fitting_options,
)


@click.command()
@click.argument("spec", type=options.PATH_TYPE)
@options.data_option
@run_options
def run(
    registry: Registry,
    spec: Path,
    files: tuple[Path, ...],
    reading: ReadingOptions,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Fit the models of a .gram file."""
    if spec.suffix.casefold() in (".csv", ".tsv"):
        raise InputError(f"{spec} is named like data, not a spec", hint=f"try `gramdsl learn {spec}`")
    data = gramdsl.Data.of(files, reading)
    frontend = CommandLine(as_json, spec.stem)
    gramdsl.Spec.read(spec, plugins=registry).fit(data, frontend=frontend, **arguments)


@click.command()
@options.data_argument
@family_option
@run_options
def learn(
    registry: Registry, files: tuple[Path, ...], reading: ReadingOptions, as_json: bool, **arguments: Any
) -> None:
    """Find the model behind a data file, with no spec to write."""
    if files[0].suffix.casefold() == ".gram":
        raise InputError(f"{files[0]} is named like a spec, not data", hint=f"try `gramdsl run {files[0]}`")
    frontend = CommandLine(as_json, re.sub(r"[*?\[\]]", "", files[0].stem) or "data")
    gramdsl.learn(gramdsl.Data.of(files, reading), plugins=registry, frontend=frontend, **arguments)


@click.command()
@click.argument("spec", type=options.PATH_TYPE)
@options.data_argument
@family_option
@create_time_option(f"Time to search, for each file; {DEFAULT_TIME_HELP}")
@fitting_options
def batch(
    registry: Registry,
    spec: Path,
    files: tuple[Path, ...],
    reading: ReadingOptions,
    as_json: bool,
    **arguments: Any,
) -> int:
    """Fit a spec to each of many files, and write one table."""
    data = gramdsl.Data.of(files, reading)
    frontend = CommandLine(as_json, f"{spec.stem}-batch")
    result = gramdsl.Spec.read(spec, plugins=registry).batch(data, frontend=frontend, **arguments)
    return _get_exit_status(result)


@click.command()
@click.argument("directory", metavar="RUN_DIR", type=options.PATH_TYPE)
@create_time_option("Time to search from now; by default what is left, or 10s more if the run had finished.")
@click.option(
    "--data",
    "files",
    type=options.PATH_TYPE,
    multiple=True,
    metavar="FILE",
    help="Where the run's data is now.",
)
@options.execution_options
def resume(
    registry: Registry, directory: Path, files: tuple[Path, ...], as_json: bool, **arguments: Any
) -> int:
    """Continue a run, a curve or a batch that was stopped, or extend a finished one."""
    data = gramdsl.Data.of(files, ReadingOptions()) if files else None
    result = gramdsl.resume(directory, data, plugins=registry, frontend=CommandLine(as_json), **arguments)
    return _get_exit_status(result)


def _get_exit_status(result: object) -> int:
    return BAD_INPUT if isinstance(result, gramdsl.Batch) and "failed" in result["status"] else 0
