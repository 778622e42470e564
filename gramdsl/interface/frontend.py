"""The behaviour that differs between a fit from Python and a fit from the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gramdsl.logs import LOG

if TYPE_CHECKING:
    from gramdsl.evaluation.run import Run
    from gramdsl.interface.batch_result import Batch
    from gramdsl.interface.curve import Curve
    from gramdsl.interface.session import Session


class Frontend:
    """The callbacks of a fit. This base class serves Python callers, so it displays no results.

    A result is displayed even if saving it fails, and `directory` is then None.
    """

    is_command_line = False  # SIGTERM then stops the search, and a result with no usable fit is an error
    default_directory: Path | None = None  # with no `out`, a numbered directory of this name is used

    def log_progress(self, text: str) -> None:
        """Report the progress message `text`."""
        LOG.info(text)

    def show_runs(self, runs: Mapping[str, Run], directory: Path | None, session: Session) -> None:
        """Display the `runs` of `session`, which are saved in `directory`."""

    def show_curve(self, curve: Curve, directory: Path | None) -> None:
        """Display `curve`, which is saved in `directory`."""

    def show_batch(self, batch: Batch) -> None:
        """Display the summary of `batch`."""

    def finish(self, resumable_directory: Path | None, was_interrupted: bool) -> None:
        """End a fit whose result is saved. `resumable_directory` is set if some of its budget remains."""
