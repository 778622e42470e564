"""The progress of one model on one data set. A checkpoint has a file for each such record."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gramdsl.errors import CORRUPTION_ERRORS
from gramdsl.execution.checkpoint_state import CheckpointState
from gramdsl.execution.work import Work
from gramdsl.extension.models import Family, Model
from gramdsl.extension.registry import Registry
from gramdsl.extension.status import FitStatus
from gramdsl.fitting.result import FitResult

type FitFunction = Callable[[Work], tuple[Model, Mapping[str, Any]]]  # it returns the model and its summary


class CorruptStateError(Exception):
    """A fit failed on state from a checkpoint. It ends the session, whereas `InputError` drops one model."""


@dataclass(eq=False)
class FitRecord:
    """The checkpoint state, best result and elapsed time of one fit, over all its sessions."""

    state: CheckpointState = field(default_factory=CheckpointState)
    result: FitResult | None = None  # the best so far
    warm_starts: list[Model] = field(default_factory=list)
    total_seconds: float = 0
    used_seconds: float = 0  # since the budget was last changed
    is_done: bool = False  # it has used its allocation of the budget
    is_complete: bool = False  # more time would not change the result
    is_dirty: bool = False  # it has changed since it was last saved
    path: Path | None = None  # of the file that it was loaded from
    _start_time: float | None = None  # of the fit that is running
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run_fit(self, name: str, fit: FitFunction, work: Work) -> None:
        """Call `fit` with this record's state, and keep its result unless the stored one is better."""
        work.state = self.state
        work.warm_starts = self.warm_starts
        is_restored = self.path is not None and not self.state.is_empty
        self._start_time = time.monotonic()
        self.is_dirty = True
        result = None
        try:
            model, summary = fit(work)
            result = FitResult(name, model, 0, summary)
        except CORRUPTION_ERRORS as error:
            if not is_restored:
                raise
            cause = f"{type(error).__name__}: {error}"
            raise CorruptStateError(f"{self.path} is damaged, or from another version ({cause})") from None
        finally:
            with self._lock:
                self.total_seconds, self.used_seconds = self._measure_seconds()
                self._start_time = None
                self.is_dirty = True
                if result:
                    self._accept_result(result, work)

    def _accept_result(self, result: FitResult, work: Work) -> None:
        """Store `result` unless the previous one is better, and record whether the fit has ended."""
        is_anytime = result.model.family.is_endless
        self.is_done = not work.interrupted.is_set()
        self.is_complete = self.is_done and result.status is FitStatus.CONVERGED and not is_anytime
        # A step limit gives one result over any sessions, and an anytime search keeps its own best.
        is_cumulative = (work.steps and not work.is_cancelled) or (is_anytime and not self.state.is_empty)
        if self.result and not is_cumulative:
            result = _choose_better_result(self.result, result)
        self.result = replace(result, seconds=self.total_seconds)
        if self.is_complete:
            self.state = CheckpointState()
            self.warm_starts = []

    def _measure_seconds(self) -> tuple[float, float]:
        """Return `total_seconds` and `used_seconds`, including the time of a running fit."""
        running_seconds = 0 if self._start_time is None else time.monotonic() - self._start_time
        return self.total_seconds + running_seconds, self.used_seconds + running_seconds

    def reset_budget(self, is_extended: bool) -> None:
        """Start a new budget. If `is_extended`, a fit that ran out of time is no longer done."""
        self.used_seconds = 0
        if is_extended and not self.is_complete:
            self.is_done = False
        self.state.reset_reservations(is_extended)

    def save(self) -> dict[str, Any]:
        """Return the record as JSON and arrays. Another thread may be running its fit."""
        with self._lock:
            total_seconds, used_seconds = self._measure_seconds()
            result = self.result
            warm_starts = self.warm_starts
            self.is_dirty = self._start_time is not None
            saved = {"journal": self.state.save(), "is_done": self.is_done, "is_complete": self.is_complete}
        return saved | {
            "seconds": total_seconds,
            "used": used_seconds,
            "fitted": result and result.saved,
            "warm_starts": [{"family": model.family.name, "model": model.save()} for model in warm_starts],
        }

    @classmethod
    def load(cls, saved: dict[str, Any], registry: Registry) -> FitRecord:
        """Restore a record from `saved`, finding its families in `registry`."""

        def load_model(entry: dict[str, Any]) -> Model:
            return registry.find(Family, entry["family"]).load(entry["model"], registry)

        result = None
        entry = saved["fitted"]
        if entry:
            result = FitResult(
                str(entry["name"]), load_model(entry), float(entry["seconds"]), dict(entry["figures"])
            )
            if math.isnan(result.description_length) or math.isnan(result.log_likelihood):
                raise ValueError("its description length or log likelihood is not a number")
        return cls(
            state=CheckpointState.load(saved["journal"]),
            result=result,
            warm_starts=[load_model(entry) for entry in saved["warm_starts"]],
            total_seconds=float(saved["seconds"]),
            used_seconds=float(saved["used"]),
            is_done=saved["is_done"],
            is_complete=saved["is_complete"],
        )


def _choose_better_result(old: FitResult, new: FitResult) -> FitResult:
    """Return `new`, unless its model is worse on both metrics, as after a very short session."""
    if new.description_length <= old.description_length or new.log_likelihood >= old.log_likelihood:
        return new
    if not new.is_usable:
        return old
    return replace(old, model_summary={**old.model_summary, "status": new.status})
