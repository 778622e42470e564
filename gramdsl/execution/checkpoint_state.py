"""The state from which an unfinished fit resumes: a tree of plain data, indexed by name."""

import time
from dataclasses import dataclass, field
from typing import Any

UPDATE_INTERVAL = 0.5  # seconds between updates of a value that is costly to serialize


@dataclass(eq=False)
class CheckpointState:
    """The value that one step of a fit has stored, and the states of the steps nested in it.

    Assign JSON values and NumPy arrays to `value`, and never mutate them afterwards, because another thread
    may save the state at any time.
    """

    about: str = ""  # a fingerprint of the step's inputs. The state is discarded if it changes
    value: Any = None  # JSON and NumPy arrays. It is replaced, never mutated
    children: dict[str, CheckpointState] = field(default_factory=dict)
    reserved_seconds: float | None = None  # for a part: the time that it leaves to the later steps
    is_extended: bool = False  # whether the fit had ended and has been given more time
    _last_update: float = field(default_factory=time.monotonic)

    @property
    def is_empty(self) -> bool:
        """Whether neither this state nor any descendant has a value."""
        return self.value is None and all(child.is_empty for child in self.children.copy().values())

    def is_due(self) -> bool:
        """Return True at most once per `UPDATE_INTERVAL`, to tell the caller to update `value`."""
        now = time.monotonic()
        if now <= self._last_update + UPDATE_INTERVAL:
            return False
        self._last_update = now
        return True

    def reset_reservations(self, is_extended: bool) -> None:
        """Make every part recompute its deadline after a budget change, and record `is_extended`."""
        self.reserved_seconds = None
        self.is_extended = is_extended
        for child in self.children.values():
            child.reset_reservations(is_extended)

    def replace_content(self, other: CheckpointState) -> None:
        """Take the value and the children of `other`."""
        self.value = other.value
        self.children = other.children

    def save(self) -> dict[str, Any]:
        """Return the tree as JSON values and arrays, without its empty children."""
        children = {name: child.save() for name, child in self.children.copy().items() if not child.is_empty}
        return {
            "about": self.about,
            "reserve": self.reserved_seconds,
            "is_extended": self.is_extended,
            "inner": children,
            # Read after the children: a job's result is added here before the job's own state is dropped.
            "value": self.value,
        }

    @classmethod
    def load(cls, saved: dict[str, Any]) -> CheckpointState:
        """Restore a tree from `saved`, which `save` returned."""
        children = {name: cls.load(child) for name, child in saved["inner"].items()}
        return cls(saved["about"], saved["value"], children, saved["reserve"], saved["is_extended"])
