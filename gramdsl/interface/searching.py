"""The options, progress display and interrupt handling of a search, from Python or the command line."""

import contextlib
import logging
import numbers
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from gramdsl.data.row_table import InputData
from gramdsl.errors import InputError, suggest_name
from gramdsl.execution.interrupts import catch_interrupts
from gramdsl.extension.registry import Registry
from gramdsl.fitting.budget import BOUNDS, Budget
from gramdsl.fitting.context import ExecutionContext, open_context
from gramdsl.interface.arguments import parse_duration, validate_integer
from gramdsl.interface.frontend import Frontend
from gramdsl.logs import LOG, suppress_repeats
from gramdsl.report.data_summary import describe_training_data
from gramdsl.report.status import display_progress
from gramdsl.wording import Message, Phrase, format_option

if TYPE_CHECKING:
    from gramdsl.interface.result_store import InMemoryResultStore
    from gramdsl.interface.session import Experiment, Session


class ResumeOptions(TypedDict, total=False):
    """The options of `gramdsl resume`."""

    time: float | str | None  # seconds, or "5m"; shared among the models
    threads: int | None
    cluster: str | None  # a Dask scheduler's address
    progress: bool
    frontend: Frontend  # the command line passes its own


class SearchOptions(ResumeOptions, total=False):
    """The options of `gramdsl run`."""

    steps: int | None  # proposals or EM iterations, for each model
    seed: int | None


def get_frontend(options: ResumeOptions) -> Frontend:
    """Return the frontend in `options`, by default that of a Python caller."""
    return options.get("frontend") or Frontend()


def parse_budget(
    options: Mapping[str, Any], allowed: type[ResumeOptions], folds: int | None = None
) -> Budget:
    """Convert `options`, whose keys must be those of `allowed`, to a budget with no default time."""
    if unknown_names := sorted(options.keys() - allowed.__annotations__.keys()):
        suggestion = suggest_name(unknown_names[0], allowed.__annotations__)
        hint = f"{suggestion} (options of reading go to gramdsl.Data)"
        raise InputError(f"there is no option `{unknown_names[0]}`", hint=hint)
    integers = {
        name: validate_integer(name, value, *BOUNDS[name])
        for name, value in {**options, "folds": folds}.items()
        if name in BOUNDS and value is not None
    }
    return Budget(None if options.get("time") is None else _parse_seconds(options["time"]), **integers)


def _parse_seconds(time: object) -> float:
    try:
        return parse_duration(f"{time:.9f}" if isinstance(time, numbers.Real) else str(time))
    except ValueError:
        hint = 'give seconds above zero, or "5m" or "2h"'
        raise InputError(f"`time` cannot be {time!r}", hint=hint) from None


@contextlib.contextmanager
def open_search_context(options: ResumeOptions, registry: Registry) -> Iterator[ExecutionContext]:
    """Yield the context that `options` ask for. It logs a description of each data set that is read."""

    def show_data(name: str, data: InputData) -> None:
        if LOG.isEnabledFor(logging.INFO):
            LOG.info(describe_training_data(name, data))

    with open_context(registry, int(options.get("threads") or 0), options.get("cluster")) as context:
        yield replace(context, show_data=show_data)


@contextlib.contextmanager
def run_search[Result](
    session: Session, experiment: Experiment[Result], options: ResumeOptions
) -> Iterator[Result]:
    """Run `experiment` and yield its result. A first interrupt, even inside the block, does not lose it."""
    with suppress_repeats():
        run_experiment = session.compile_experiment(experiment)
        with catch_interrupts(session.context.interrupted, get_frontend(options).is_command_line):
            location = f", in {session.directory}" if session.directory else ""
            seed = session.budget.seed
            LOG.info(f"Searching with seed {seed}{location}. Ctrl-C stops and keeps the best so far.")
            if options.get("progress", True):
                with display_progress(session.pause_seconds or session.budget.seconds) as show:
                    result = run_experiment(show)
            else:
                result = run_experiment(lambda get_status: None)
            if session.context.interrupted.is_set():
                LOG.warning("Interrupted: this is the best so far.")
            yield result


def fit_runs(session: Session, options: ResumeOptions) -> InMemoryResultStore:
    """Fit the session's spec, and save the result if the session has a directory."""
    from gramdsl.evaluation.run import has_supported_result
    from gramdsl.interface.result_store import InMemoryResultStore

    frontend = get_frontend(options)
    directory = None
    with run_search(session, session.create_comparison(), options) as runs:
        try:
            directory = session.save_runs(runs)
        finally:  # a full disk must not also cost the printed result
            frontend.show_runs(runs, directory, session)
    is_resumable = session.is_stopped and directory == session.directory
    frontend.finish(directory if is_resumable else None, session.context.interrupted.is_set())
    suggested_seconds = max(run.suggested_seconds or 0 for run in runs.values())
    if suggested_seconds and not session.is_stopped:
        # In Python an exception would lose the models, so they come with their unsupported values as None.
        is_acceptable = has_supported_result(runs.values()) or not frontend.is_command_line
        report_insufficient_fits(suggested_seconds, session.budget, directory, is_acceptable)
    return InMemoryResultStore(runs, directory)


def report_insufficient_fits(seconds: int, budget: Budget, directory: Path | None, has_result: bool) -> None:
    """Warn that a command needs `seconds`. Unless it `has_result` or a step limit, raise an error instead."""
    hint = t"give {format_option('time', f'{seconds}s')}"
    if budget.steps:
        hint += t" in place of {format_option('steps')}"
    if directory:
        command = f"gramdsl resume {shlex.quote(str(directory))} --time {seconds}s"
        hint += t"{Phrase(f', or go on with: {command}', '')}"
    if not has_result and not budget.steps:
        raise InputError("the time was too short for any fit that can be compared", hint=hint)
    LOG.warning(Message(t"Some fits ended before they were usable, so do not rely on them: {hint}"))
