"""The result table of a batch, and the function that runs a batch."""

import contextlib
from typing import Any

from gramdsl.execution.interrupts import catch_interrupts
from gramdsl.interface.batch import BatchSession
from gramdsl.interface.searching import ResumeOptions, get_frontend, report_insufficient_fits
from gramdsl.interface.table import Table, transpose_rows
from gramdsl.report.status import display_progress


class Batch(Table):
    """A table with a row for each model on each file, as in `summary.csv`."""

    def __init__(self, session: BatchSession) -> None:
        super().__init__("Batch", transpose_rows(session.build_rows()))
        self.folder = session.directory
        self.seed = session.budget.seed
        self.interrupted = session.context.interrupted.is_set()

    def summary(self) -> dict[str, Any]:
        """Return the batch as `gramdsl batch --json` prints it."""
        return {
            "seed": self.seed,
            "interrupted": self.interrupted,
            "out": str(self.folder),
            "rows": list(self),
        }


def fit_batch(session: BatchSession, options: ResumeOptions) -> Batch:
    """Fit each file of `session`, and save the table of them all."""
    frontend, directory = get_frontend(options), session.directory
    file_count, seed = len(session.run_names), session.budget.seed
    with catch_interrupts(session.context.interrupted, frontend.is_command_line):
        frontend.log_progress(f"Fitting {file_count:,} files with seed {seed}, in {directory}.")
        no_display = contextlib.nullcontext(lambda get_status: None)
        with display_progress(None) if options.get("progress", True) else no_display as show:
            session.run(show, frontend.log_progress)
        batch = Batch(session)
        frontend.show_batch(batch)
        frontend.log_progress(f"\nEvery model is in {session.save_summary(list(batch))}")
    is_finished = all(status == "finished" for status in batch["status"])
    frontend.finish(None if is_finished else directory, session.context.interrupted.is_set())
    if session.suggested_seconds:
        is_acceptable = session.has_supported_result or not frontend.is_command_line
        report_insufficient_fits(session.suggested_seconds, session.budget, directory, is_acceptable)
    return batch
