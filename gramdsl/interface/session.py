"""The session in which one process begins or resumes a run or a curve."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, override

from gramdsl.data.in_memory import DataArgument, InMemoryData
from gramdsl.errors import InputError, Source, convert_corruption_errors, convert_write_errors
from gramdsl.evaluation.comparison import Comparison
from gramdsl.evaluation.curves import CurveOptions
from gramdsl.evaluation.parts import Part
from gramdsl.evaluation.run import Run
from gramdsl.execution.work import StatusDisplay
from gramdsl.extension.models import Family
from gramdsl.fitting.budget import DEFAULT_SECONDS, Budget
from gramdsl.fitting.context import ExecutionContext
from gramdsl.fitting.datasets import CompiledModels, DatasetFitter, FitRequest
from gramdsl.fitting.progress import Progress
from gramdsl.fitting.record import CorruptStateError
from gramdsl.storage.checkpoint import DAMAGED_FIT_HINT, Checkpoint, read_state
from gramdsl.storage.checkpoint_paths import CHECKPOINT_DIRECTORY
from gramdsl.storage.destination import Destination, replace_result
from gramdsl.storage.directory import lock_directory
from gramdsl.storage.plan import Plan, reject_changed_source
from gramdsl.storage.run_files import SPEC_FILE
from gramdsl.wording import format_option, format_resume_call


class Experiment[Result](Protocol):
    """The fits that a command makes: a `Comparison` or a `LearningCurve`."""

    @property
    def default_seconds(self) -> float:
        """The time budget to use if the user sets no limit."""

    @property
    def requests_to_compile(self) -> Sequence[FitRequest]:
        """The fits whose kernels must be compiled before the search starts."""

    def run(self, fitter: DatasetFitter) -> Result:
        """Make every fit with `fitter`, and return the result."""


class _StopEvent(threading.Event):
    """An event that is set by an interrupt, or by a deadline that stops only this session."""

    def __init__(self, interrupted: threading.Event) -> None:
        super().__init__()
        self.interrupted = interrupted
        self.deadline = math.inf

    @override
    def is_set(self) -> bool:
        return self.interrupted.is_set() or time.monotonic() >= self.deadline


class Session:
    """One process's work on the data sets in `parts`. With a `checkpoint`, its progress is saved."""

    def __init__(
        self, parts: list[Part], budget: Budget, context: ExecutionContext, checkpoint: Checkpoint | None
    ) -> None:
        self.parts = parts
        self.context = context
        self.checkpoint = checkpoint
        self.budget = replace(budget, threads=context.threads)  # for this session
        self.pause_seconds: float | None = None  # after which a run by steps is left unfinished
        self.was_finished = bool(checkpoint and checkpoint.is_finished)
        self._progress = checkpoint.load_progress(parts, context.registry) if checkpoint else Progress()
        self._stop = _StopEvent(context.interrupted)

    @classmethod
    @contextlib.contextmanager
    def begin(
        cls,
        plan: Plan,
        budget: Budget,
        context: ExecutionContext,
        destination: Destination | None,
        curve: CurveOptions | None = None,
    ) -> Iterator[Session]:
        """Read the data, claim any `destination`, and yield the session. Invalid input leaves no files."""
        parts = plan.read_parts(context)
        if destination is None:
            yield cls(parts, budget, context, None)
            return
        with destination.acquire() as directory:
            saved_plan = plan.save(directory, context.registry)
            checkpoint = Checkpoint(directory, saved_plan, compute_digests(parts), budget, curve)
            session = cls(parts, budget, context, checkpoint)
            try:
                with convert_write_errors(directory):
                    checkpoint.write_state()
                yield session
            except InputError:
                if not session._progress.has_results() and not context.interrupted.is_set():
                    destination.release(directory)
                raise

    @classmethod
    @contextlib.contextmanager
    def resume(
        cls, directory: Path, seconds: float | None, context: ExecutionContext, data: DataArgument = ()
    ) -> Iterator[Session]:
        """Yield a session that continues the run in `directory` for `seconds`, or to the end of its budget.

        `data` replaces the run's data source, and must have the same content.
        """
        read_state(directory)
        with lock_directory(directory):
            checkpoint = Checkpoint.open(directory)
            parts = _read_unchanged_parts(checkpoint, context, data)
            if checkpoint.is_finished and not checkpoint.budget.steps:
                seconds = seconds or DEFAULT_SECONDS
            only_pauses = (
                not checkpoint.is_finished and checkpoint.budget.steps and not checkpoint.budget.seconds
            )
            if seconds and not only_pauses:
                checkpoint.set_remaining_seconds(seconds)
            session = cls(parts, checkpoint.budget, context, checkpoint)
            session.budget = replace(session.budget, seconds=checkpoint.remaining_seconds)
            session.pause_seconds = seconds if only_pauses else None
            yield session

    @property
    def directory(self) -> Path | None:
        return self.checkpoint.directory if self.checkpoint else None

    @property
    def is_stopped(self) -> bool:
        """Whether an interrupt or a pause ended the fitting."""
        return self._stop.is_set()

    def create_comparison(self) -> Comparison:
        """Return the experiment that compares the spec's models, under the run's total budget."""
        total_budget = (
            replace(self.checkpoint.budget, threads=self.budget.threads) if self.checkpoint else self.budget
        )
        return Comparison(self.parts, total_budget, self.context.registry.get_items(Family))

    def compile_experiment[Result](self, experiment: Experiment[Result]) -> Callable[[StatusDisplay], Result]:
        """Apply the default budget, compile the kernels, and return the function that runs `experiment`."""
        self.budget = self.budget.apply_default(experiment.default_seconds)
        if self.checkpoint:
            self.checkpoint.budget = self.checkpoint.budget.apply_default(experiment.default_seconds)
        context = replace(self.context, interrupted=self._stop)
        compiled_models = CompiledModels(experiment.requests_to_compile, context)

        def run_experiment(show: StatusDisplay) -> Result:
            self._stop.deadline = time.monotonic() + (self.pause_seconds or math.inf)
            checkpoint, progress = self.checkpoint, self._progress
            with checkpoint.write_periodically(progress) if checkpoint else contextlib.nullcontext():
                try:
                    return experiment.run(
                        DatasetFitter(context, compiled_models, self.budget, progress, show)
                    )
                except CorruptStateError as error:
                    raise InputError(str(error), hint=DAMAGED_FIT_HINT) from None

        return run_experiment

    def save_runs(self, runs: Mapping[str, Run]) -> Path | None:
        """Save `runs` if the session has a directory, and return it. If that was removed, use a new one."""
        checkpoint = self.checkpoint
        if checkpoint is None:
            return None
        directory = checkpoint.directory
        if not (directory / CHECKPOINT_DIRECTORY).is_dir():
            return Destination(directory, is_numbered=directory.exists()).save(runs)
        with self.commit_result():
            replace_result(runs, directory, drops_reports=not checkpoint.has_result)
        return directory

    @contextlib.contextmanager
    def commit_result(self) -> Iterator[None]:
        """Record in the checkpoint that the block has written the result."""
        checkpoint = self.checkpoint
        assert checkpoint
        with convert_write_errors(
            checkpoint.directory, t"make room, then: {format_resume_call(checkpoint.directory)}"
        ):
            yield
            checkpoint.has_result = True
            if not self.is_stopped:
                checkpoint.mark_finished(self._progress)
            checkpoint.write_state()


def _read_unchanged_parts(
    checkpoint: Checkpoint, context: ExecutionContext, data: DataArgument
) -> list[Part]:
    """Read the data of the checkpoint's plan, and reject a spec or data that has changed."""
    directory = checkpoint.directory
    with convert_corruption_errors(directory):
        plan = Plan.load(checkpoint.plan, directory, context.registry, data)
    if checkpoint.has_result and (directory / SPEC_FILE).is_file():
        reject_changed_source(Source.read(directory / SPEC_FILE), plan.spec.sources[0].text)
    parts = plan.read_parts(context)
    if compute_digests(parts) != checkpoint.data_digests:
        message = f"the data has changed since the run began: {parts[0].spec.data.name}"
        raise InputError(
            message, hint=t"give the data as it was with {format_option('data')}, or begin a new run"
        )
    if not isinstance(data, InMemoryData):  # its files are remembered where they are now
        checkpoint.plan = plan.save(directory, context.registry)
    return parts


def compute_digests(parts: Sequence[Part]) -> dict[str, str]:
    """Return the digest of the data of each of `parts`, by name."""
    return {part.name: part.data.digest for part in parts}
