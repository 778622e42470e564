"""A batch: one spec fitted to each of many files, with a run directory for each and a summary table."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gramdsl.data.files import expand_patterns
from gramdsl.errors import InputError, convert_corruption_errors, convert_write_errors
from gramdsl.evaluation.parts import DirectoryNames, override_data
from gramdsl.evaluation.run import has_supported_result
from gramdsl.execution.work import StatusDisplay
from gramdsl.extension.cells import Cell
from gramdsl.fitting.allocation import Allocation, map_with_allocation
from gramdsl.fitting.budget import Budget
from gramdsl.fitting.context import ExecutionContext
from gramdsl.fitting.result import FitMetrics
from gramdsl.interface.session import Session, compute_digests
from gramdsl.report.exports import format_csv
from gramdsl.storage.checkpoint import Checkpoint, read_state, write_state
from gramdsl.storage.checkpoint_paths import has_checkpoint
from gramdsl.storage.destination import Destination
from gramdsl.storage.directory import lock_directory, reject_symlink, replace_file
from gramdsl.storage.plan import Plan
from gramdsl.storage.run_files import INDEX_FILE, read_index
from gramdsl.storage.stored_run import list_nested_runs
from gramdsl.wording import format_resume_call

SUMMARY_FILE_NAME = "summary.csv"
SUMMARY_COLUMNS = (
    *("file", "status", "part", "sequences", "tokens", "verdict", "model", "family", "best", "fit_status"),
    *("description_length", "log_likelihood", "held_out_loss", "seconds", "folder", "error"),
)

SummaryRow = dict[str, Cell]


def is_batch(directory: Path) -> bool:
    """Return whether the checkpoint in `directory` belongs to a batch."""
    return "batch" in read_state(directory)


@dataclass
class BatchSession:
    """One process's work on the batch in `directory`."""

    directory: Path
    plan: Plan  # with every pattern expanded
    run_names: list[str]  # the directory of each file
    budget: Budget  # for each file
    context: ExecutionContext
    extra_seconds: float | None = None  # for each run that has begun
    errors: dict[str, str] = field(default_factory=dict)  # by run name
    suggested_seconds: int = 0  # for each file, if some fit of this session needed more time
    has_supported_result: bool = False  # in some run of this session

    @classmethod
    @contextlib.contextmanager
    def begin(
        cls, plan: Plan, budget: Budget, context: ExecutionContext, destination: Destination
    ) -> Iterator[BatchSession]:
        """Create a batch of the files of `plan` at `destination`, and yield its session."""
        plan = replace(plan, data=tuple(expand_patterns(plan.files)))
        names = DirectoryNames()
        override_data(plan.spec, plan.files, plan.reading)  # it rejects a spec whose data cannot be replaced
        run_names = [names.create_name(file.stem) for file in plan.files]
        context.validate_workers(plan.spec)
        with destination.acquire() as directory:
            with convert_write_errors(directory):
                saved_plan = plan.save(directory, context.registry)
                write_state(directory, {"plan": saved_plan, "budget": budget.save(), "batch": run_names})
            yield cls(directory, plan, run_names, budget, context)

    @classmethod
    @contextlib.contextmanager
    def resume(
        cls, directory: Path, seconds: float | None, context: ExecutionContext
    ) -> Iterator[BatchSession]:
        """Yield a session on the batch in `directory`. Finished runs continue only if `seconds` is set."""
        with lock_directory(directory):
            with convert_corruption_errors(directory):
                state = read_state(directory)
                names = DirectoryNames()
                plan = Plan.load(state["plan"], directory, context.registry)
                run_names = [
                    names.create_name(name) for name, _ in zip(state["batch"], plan.files, strict=True)
                ]
                batch = cls(directory, plan, run_names, Budget.load(state["budget"]), context, seconds)
            context.validate_workers(plan.spec)
            batch._reject_changed_data()
            yield batch

    def _reject_changed_data(self) -> None:
        """Reject a file whose content has changed since its run began."""
        for name, file in zip(self.run_names, self.plan.files, strict=True):
            if self._get_status(name) == "waiting":
                continue
            parts = replace(self.plan, data=(file,)).read_parts(self.context)
            if not _read_digests(self.directory / name).items() <= compute_digests(parts).items():
                hint = f"restore the file; or delete {self.directory / name}, and its fit starts again"
                raise InputError(f"the data has changed since the batch began: {file}", hint=hint)

    def run(self, show: StatusDisplay, report: Callable[[str], None]) -> None:
        """Fit each file, and `report` a line for it. A file that fails does not stop the others."""

        def fit_file(file: Path, allocation: Allocation) -> None:
            name = self.run_names[allocation.index]
            label = f"{allocation.index + 1} of {len(self.run_names)}, {file}"
            try:
                if self.context.interrupted.is_set() or (
                    self._get_status(name) == "finished" and not self.extra_seconds
                ):
                    return
                with self._open_session(name, file, allocation.threads) as session:
                    run_comparison = session.compile_experiment(session.create_comparison())
                    runs = run_comparison(lambda get_status: show(lambda: f"{label}: {get_status()}"))
                    session.save_runs(runs)
                self.suggested_seconds = max(
                    self.suggested_seconds, *(run.suggested_seconds or 0 for run in runs.values())
                )
                self.has_supported_result |= has_supported_result(runs.values())
                report(f"{label}: {self._get_status(name)}")
            except InputError as error:
                message = error.render(for_command_line=True)
                self.errors[name] = message.removeprefix("error: ")
                report(f"{label}: {message}")

        files, context = self.plan.files, self.context
        list(map_with_allocation(fit_file, files, len(files), context.threads, bool(context.cluster)))

    def _open_session(
        self, name: str, file: Path, threads: int
    ) -> contextlib.AbstractContextManager[Session]:
        """Return the context that begins or resumes the run `name` of `file`."""
        directory, context = self.directory / name, replace(self.context, threads=threads)
        reject_symlink(directory)
        if self._get_status(name) != "waiting":
            return Session.resume(directory, self.extra_seconds, context)
        destination = Destination(directory, overwrite=True)  # a kill may have left it with only its lock
        return Session.begin(replace(self.plan, data=(file,)), self.budget, context, destination)

    def _get_status(self, name: str) -> str:
        """Return the status of the run `name`: `waiting`, `unfinished`, `finished` or `failed`."""
        directory = self.directory / name
        if name in self.errors:
            return "failed"
        if not has_checkpoint(directory):
            return "finished" if (directory / INDEX_FILE).exists() else "waiting"
        return "finished" if Checkpoint.open(directory).is_finished else "unfinished"

    def build_rows(self) -> list[SummaryRow]:
        """Return a row for each model on each file or group. A file with no result has one too."""
        rows: list[SummaryRow] = []
        for name, file in zip(self.run_names, self.plan.files, strict=True):
            file_cells = {"file": str(file), "status": self._get_status(name), "error": self.errors.get(name)}
            directory = self.directory / name
            results = _read_results(directory) if (directory / INDEX_FILE).exists() else [{}]
            rows += (
                {column: (result | file_cells).get(column) for column in SUMMARY_COLUMNS}
                for result in results
            )
        return rows

    def save_summary(self, rows: list[SummaryRow]) -> Path:
        """Write `rows` to the batch's CSV file, and return its path."""
        with convert_write_errors(self.directory, t"make room, then: {format_resume_call(self.directory)}"):
            replace_file(
                self.directory,
                SUMMARY_FILE_NAME,
                format_csv([SUMMARY_COLUMNS, *([*row.values()] for row in rows)]).encode(),
            )
        return self.directory / SUMMARY_FILE_NAME


def _list_parts(run_directory: Path) -> dict[str, Path]:
    """Return the directory of each data set or group of the run, by name."""
    return {path.name: path for path in list_nested_runs(run_directory)} or {"": run_directory}


def _read_digests(run_directory: Path) -> dict[str, str]:
    """Return the digest of the data of each part of the run, by name."""
    if has_checkpoint(run_directory):
        return Checkpoint.open(run_directory).data_digests
    return {name: read_index(path)["data"]["sha256"] for name, path in _list_parts(run_directory).items()}


def _read_results(run_directory: Path) -> Iterator[dict[str, Any]]:
    """Yield the summary values of each model of each part of the run in `run_directory`."""
    for part_name, path in _list_parts(run_directory).items():
        index = read_index(path)
        comparison = {row["model"]: row for row in index["comparison"]}
        for model in index["models"]:
            metrics = FitMetrics.parse(model)
            yield (
                model
                | index["data"]
                | comparison.get(model["name"], {})
                | {
                    "folder": str(path),
                    "part": part_name or None,
                    "verdict": index["verdict"],
                    "model": model["name"],
                    "best": None if index["best"] is None else model["name"] == index["best"],
                    "fit_status": metrics.status and str(metrics.status),
                    "log_likelihood": metrics.log_likelihood,
                }
            )
