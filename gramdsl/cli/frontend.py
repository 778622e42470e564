"""This module prints the progress and results of the fitting commands."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, override

import click

from gramdsl.cli.results import build_batch_section, build_run_sections
from gramdsl.errors import format_list
from gramdsl.evaluation.run import Run, summarize_runs
from gramdsl.interface.frontend import Frontend
from gramdsl.report.terminal import print_note, print_sections
from gramdsl.storage.json_format import format_json
from gramdsl.wording import format_resume_call

if TYPE_CHECKING:
    from gramdsl import Batch, Curve
    from gramdsl.interface.session import Session


class CommandLine(Frontend):
    """This frontend prints results to stdout, as text or JSON, and progress to stderr."""

    is_command_line = True

    def __init__(self, as_json: bool, default_name: str = "") -> None:
        self.as_json = as_json
        self.default_directory = Path("runs", default_name)

    @override
    def log_progress(self, text: str) -> None:
        print_note(text)

    @override
    def show_runs(self, runs: Mapping[str, Run], directory: Path | None, session: Session) -> None:
        if self.as_json:
            click.echo(format_json(summarize_runs(runs, directory)))
        else:
            print_sections(build_run_sections(runs, session.context.registry))
        if directory is None:
            return
        contents = "" if "" in runs else f", with a run in it for each of: {format_list(runs)}"
        print_note(f"\nSaved in {directory}{contents}")
        print_note(f"For figures and tables: gramdsl report {shlex.quote(str(directory))}")
        if session.was_finished:
            print_note("It had taken all its steps. Give --time to search for longer.")

    @override
    def show_curve(self, curve: Curve, directory: Path | None) -> None:
        if self.as_json:
            click.echo(format_json(curve.summary() | {"out": directory and str(directory)}))
        else:
            print_sections(curve.sections())
        if directory:
            print_note(f"\nSaved in {directory}, as CSV, SVG and PDF")

    @override
    def show_batch(self, batch: Batch) -> None:
        if self.as_json:
            click.echo(format_json(batch.summary()))
        else:
            print_sections([build_batch_section(list(batch))])

    @override
    def finish(self, resumable_directory: Path | None, was_interrupted: bool) -> None:
        if resumable_directory:
            print_note(f"To go on: {format_resume_call(resumable_directory).command_line}")
        if was_interrupted:
            raise click.Abort
