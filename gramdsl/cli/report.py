"""This module defines the command `report`."""

from pathlib import Path

import click

import gramdsl
from gramdsl.cli import options
from gramdsl.extension.registry import Registry


@click.command()
@click.argument("run", metavar="RUN_DIR", type=options.PATH_TYPE)
@click.option(
    "--out", type=options.PATH_TYPE, metavar="DIR", help="Where its files go; RUN_DIR/report by default."
)
@click.option("--pdf", is_flag=True, help="Save each figure as PDF too.")
@click.option("--overwrite", is_flag=True, help="Replace another command's output in --out.")
@click.pass_obj
def report(registry: Registry, run: Path, out: Path | None, pdf: bool, overwrite: bool) -> None:
    """Make a run's HTML report, figures and tables."""
    click.echo(gramdsl.Run.open(run, plugins=registry).report(out, pdf=pdf, overwrite=overwrite))
