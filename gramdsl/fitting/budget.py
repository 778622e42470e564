"""The time and steps that a command may spend on fitting."""

import math
import operator
import os
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

DEFAULT_SECONDS = 10.0
DEFAULT_SECONDS_PER_DATASET = 2.0  # for each further group, fold or size
FALLBACK_VALIDATION_SECONDS = 30.0  # that `learn` may add, if it is given no budget
MAX_THREADS = 1024
MAX_FOLDS = 1000
BOUNDS = {
    "steps": (1, math.inf),
    "seed": (0, math.inf),
    "threads": (1, MAX_THREADS),
    "folds": (1, MAX_FOLDS),
}


def count_cores() -> int:
    return os.process_cpu_count() or 1


@dataclass(frozen=True)
class Budget:
    """The limits of a command: `seconds` for all its fits, and `steps` for each. Either one stops a fit."""

    seconds: float | None
    steps: int | None = None
    seed: int = field(default_factory=lambda: secrets.randbelow(10**6))
    threads: int = field(default_factory=count_cores)
    folds: int | None = None  # if given, data is held out even if the spec has no `compare`
    fallback_seconds: float = 0  # added for cross-validation if no model explains the data

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Budget:
        """Restore a budget from `saved`. Raise `ValueError` if a value is out of range."""
        for name, (minimum, maximum) in BOUNDS.items():
            if saved[name] is not None and not minimum <= operator.index(saved[name]) <= maximum:
                raise ValueError(f"`{name}` must be between {minimum} and {maximum}, got {saved[name]}")
        seconds = float(saved["seconds"] or 0)
        fallback_seconds = float(saved["in_doubt"])
        if min(seconds, fallback_seconds) < 0:
            raise ValueError(f"a time must not be negative, got {min(seconds, fallback_seconds)}")
        return cls(
            seconds or None,
            saved["steps"],
            int(saved["seed"]),
            saved["threads"],
            saved["folds"],
            fallback_seconds,
        )

    def save(self) -> dict[str, Any]:
        """Return the budget as a checkpoint stores it."""
        return {
            "seconds": self.seconds,
            "steps": self.steps,
            "seed": self.seed,
            "threads": self.threads,
            "folds": self.folds,
            "in_doubt": self.fallback_seconds,
        }

    @property
    def has_limit(self) -> bool:
        return bool(self.seconds or self.steps)

    def apply_default(self, seconds: float) -> Budget:
        """Return this budget with a limit of `seconds`, unless it has a limit already."""
        return self if self.has_limit else replace(self, seconds=seconds)

    def compute_end_time(self) -> float:
        """Return the deadline, on `time.monotonic`, of fitting that starts now."""
        return time.monotonic() + (self.seconds or math.inf)


def compute_default_seconds(dataset_count: int) -> float:
    """Return the default time for fitting a spec's models to `dataset_count` groups and folds in all."""
    return DEFAULT_SECONDS + DEFAULT_SECONDS_PER_DATASET * (dataset_count - 1)


def compute_deadline(end_time: float, fraction: float, used_seconds: float) -> float:
    """Return the deadline for `fraction` of the time until `end_time`.

    `used_seconds` of that fraction were spent before a resume.
    """
    now = time.monotonic()
    return now + (end_time - now + used_seconds) * fraction - used_seconds
