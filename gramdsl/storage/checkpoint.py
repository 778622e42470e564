"""The progress of a run or a curve in its directory, in the format of docs/runs.md."""

import contextlib
import hashlib
import json
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from gramdsl.errors import InputError, convert_corruption_errors
from gramdsl.evaluation.comparison import BASELINE_SUFFIX, FALLBACK_STAGE
from gramdsl.evaluation.curves import CurveOptions
from gramdsl.evaluation.parts import Part
from gramdsl.execution.serialization import pack_archive, unpack_archive
from gramdsl.extension.registry import Registry
from gramdsl.fitting.budget import Budget
from gramdsl.fitting.progress import FitKey, Progress
from gramdsl.fitting.record import FitRecord
from gramdsl.logs import URGENT_LOG
from gramdsl.storage.checkpoint_paths import (
    CHECKPOINT_DIRECTORY,
    STATE_FILE,
    has_checkpoint,
    list_checkpoint_files,
)
from gramdsl.storage.directory import replace_file
from gramdsl.storage.migration import migrate_fit, migrate_state
from gramdsl.storage.run_files import read_index, read_json

FORMAT = 2
WRITE_INTERVAL = 3.0  # seconds
MIN_REMAINING_SECONDS = 1e-3  # since a budget of zero would mean no limit
DAMAGED_FIT_HINT = "delete it, and that one fit starts again"


@dataclass
class Checkpoint:
    """The state file and the fit files of one run directory.

    Each file is replaced atomically, and any mixture of their versions can be resumed.
    """

    directory: Path
    plan: dict[str, Any]
    data_digests: dict[str, str]  # by part
    budget: Budget  # over all sessions
    curve: CurveOptions | None = None  # if it is a curve's
    elapsed_seconds: float = 0
    budget_index: int = 0  # how many times the budget has been changed
    extended_index: int = 0  # of the last budget that reopened the fits which were done
    is_finished: bool = False
    has_result: bool = False
    _start_time: float | None = field(default=None, init=False)  # of this session's fitting

    @classmethod
    def open(cls, directory: Path) -> Checkpoint:
        """Read the state file in `directory`. `load_progress` reads the fits."""
        state = read_state(directory)
        with convert_corruption_errors(directory):
            return cls(
                directory,
                plan=state["plan"],
                data_digests=state["data"],
                budget=Budget.load(state["budget"]),
                curve=state["curve"] and CurveOptions(**state["curve"]),
                elapsed_seconds=float(state["elapsed"]),
                budget_index=int(state["budgets"]),
                extended_index=int(state["extended"]),
                is_finished=bool(state["is_finished"]),
                has_result=bool(state["has_result"]),
            )

    @property
    def remaining_seconds(self) -> float | None:
        return self.budget.seconds and max(self.budget.seconds - self.elapsed_seconds, MIN_REMAINING_SECONDS)

    def set_remaining_seconds(self, seconds: float) -> None:
        """Make `seconds` the remaining time. If that is an increase, fits that timed out resume too."""
        self.budget_index += 1
        if self.is_finished or seconds > (self.remaining_seconds or seconds):
            self.extended_index = self.budget_index
        steps = None if self.is_finished else self.budget.steps
        self.budget = replace(
            self.budget, seconds=self.elapsed_seconds + seconds, steps=steps, fallback_seconds=0
        )
        self.is_finished = False

    def load_progress(self, parts: Sequence[Part], registry: Registry) -> Progress:
        """Validate the stored fits, and return a `Progress` that reads each again when it is needed."""
        parts_by_name = {part.name: part for part in parts}

        def read_record(path: Path) -> tuple[FitKey, FitRecord]:
            """Return the key and the record in the file `path`, adjusted to the current budget."""
            with convert_corruption_errors(path, DAMAGED_FIT_HINT):
                saved = migrate_fit(_read_fit_file(path), parts_by_name)
                key = tuple(map(str, saved["place"]))
                record = FitRecord.load(saved, registry)
                if path != self.directory / _get_fit_file_name(key):
                    raise ValueError("its name is that of another fit")
                if saved["budgets"] < self.budget_index:
                    is_extended = saved["budgets"] < self.extended_index and key[1] != FALLBACK_STAGE
                    record.reset_budget(is_extended)
            record.path = path
            return key, record

        progress = Progress(lambda key: read_record(self.directory / _get_fit_file_name(key))[1])
        lost_seconds = 0.0
        for path in sorted(path for path in list_checkpoint_files(self.directory) if path.suffix == ".npz"):
            key, record = read_record(path)
            if not record.is_done and record.state.is_empty:  # it starts again, so its time is returned
                lost_seconds += record.used_seconds
                record.used_seconds = 0
                record.is_dirty = True
            progress.add_saved_record(key, record)
        if self.budget.seconds:  # concurrent fits may have used more in total than has elapsed
            self.budget = replace(
                self.budget, seconds=self.budget.seconds + min(lost_seconds, self.elapsed_seconds)
            )
        return progress

    def write_state(self) -> None:
        """Replace the state file."""
        running_seconds = 0 if self._start_time is None else time.monotonic() - self._start_time
        state = {
            "plan": self.plan,
            "data": self.data_digests,
            "budget": self.budget.save(),
            "curve": self.curve and asdict(self.curve),
            "elapsed": self.elapsed_seconds + running_seconds,
            "budgets": self.budget_index,
            "extended": self.extended_index,
            "is_finished": self.is_finished,
            "has_result": self.has_result,
        }
        write_state(self.directory, state)

    def _write_record(self, key: FitKey, record: FitRecord) -> None:
        """Replace the file of `key`. If that fails, `record` stays dirty."""
        content = pack_archive(record.save() | {"format": FORMAT, "place": key, "budgets": self.budget_index})
        try:
            replace_file(self.directory, _get_fit_file_name(key), content)
        except OSError:
            record.is_dirty = True
            raise

    def mark_finished(self, progress: Progress) -> None:
        """Set `is_finished`, and delete the baselines in `progress`, which could reveal the data."""
        self.is_finished = True
        for key in progress.list_saved_keys():
            if key[-1].endswith(BASELINE_SUFFIX):
                (self.directory / _get_fit_file_name(key)).unlink(missing_ok=True)

    @contextlib.contextmanager
    def write_periodically(self, progress: Progress) -> Iterator[None]:
        """Save `progress` every `WRITE_INTERVAL` while the block runs, and when it ends.

        Another thread writes, so that no family can delay it. A full disk does not stop the fit.
        """
        finished = threading.Event()
        reported_errors: set[str | None] = set()

        def write_changes() -> None:
            """Write the state and the dirty records, and warn once of each kind of failure."""
            try:
                self.write_state()  # first, since it says which budget the fits are under
                progress.save_records(self._write_record)
            except OSError as error:
                if error.strerror not in reported_errors:
                    reported_errors.add(error.strerror)
                    URGENT_LOG.warning(
                        f"Cannot write a checkpoint in {self.directory}: {error.strerror}. The fit continues."
                    )

        def write_until_finished() -> None:
            while not finished.wait(WRITE_INTERVAL):
                write_changes()

        self._start_time = start_time = time.monotonic()
        thread = threading.Thread(target=write_until_finished, name="checkpoints")
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
            self.elapsed_seconds += time.monotonic() - start_time
            self._start_time = None
            write_changes()


def _read_fit_file(path: Path) -> Any:
    try:
        return unpack_archive(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _get_fit_file_name(key: FitKey) -> str:
    return f"{CHECKPOINT_DIRECTORY}/fit-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.npz"


def write_state(directory: Path, state: dict[str, Any]) -> None:
    """Replace the state file in `directory` with `state`."""
    replace_file(
        directory,
        f"{CHECKPOINT_DIRECTORY}/{STATE_FILE}",
        json.dumps(state | {"format": FORMAT}, indent=1).encode(),
    )


def read_state(directory: Path) -> dict[str, Any]:
    """Return the content of the state file in `directory`, migrated to the current format."""
    path = directory / CHECKPOINT_DIRECTORY / STATE_FILE
    if not has_checkpoint(directory):
        read_index(directory)
        parent = directory.resolve().parent
        if has_checkpoint(parent):
            raise InputError(f"{directory} is one part of a run", hint=f"resume the whole run, in {parent}")
        hint = "it was deleted, or the run was saved without one; begin a new run"
        raise InputError(f"{directory} has no checkpoint to resume from", hint=hint)
    with convert_corruption_errors(path):
        state = migrate_state(read_json(path))
    if state.get("format") != FORMAT:
        message = f"{path} has format {state.get('format')}, and this gramdsl reads formats up to {FORMAT}"
        raise InputError(message, hint="upgrade gramdsl")
    return state
