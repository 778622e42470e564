"""A family whose need for time is scripted, and a clock that only its fits advance."""

from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from gramdsl import api
from gramdsl.extension.models import ScoreBounds
from support import create_plugin

CLOCK_MODULES = (
    "execution.work",
    "fitting.budget",
    "fitting.datasets",
    "fitting.record",
    "evaluation.comparison",
    "storage.checkpoint",
)
clock = SimpleNamespace(now=0.0)
clock.monotonic = lambda: clock.now


def install_clock(monkeypatch):
    for module in CLOCK_MODULES:
        monkeypatch.setattr(f"gramdsl.{module}.time", clock)


def count_strings(data):
    return Counter({"".join(data.sequence(index)): int(count) for index, count in enumerate(data.counts)})


@dataclass(frozen=True)
class Scripted(api.Family):
    """A family whose models give every sequence one loss, which is 100 until they have had `seconds`."""

    name = "scripted"

    loss: float = 5.0
    seconds: float = 0.0
    gap: float = 0.0  # between its bounds on a score
    max_symbols: int = 100

    def prepare(self, data):
        if len(data.alphabet) > self.max_symbols:
            raise api.InputError(f"it takes at most {self.max_symbols} symbols")

        def fit(work):
            note = work.note("seconds", "seconds")
            needed_seconds = self.seconds - (note.value or 0)
            spent_seconds = min(needed_seconds, work.remaining_seconds)
            clock.now += spent_seconds
            note.value = (note.value or 0) + spent_seconds
            is_finished = spent_seconds == needed_seconds
            metrics = {} if is_finished else {"usable_fraction": note.value / self.seconds}
            return ScriptedModel(self, data.alphabet, is_finished, data.sequences, metrics)

        return fit

    @classmethod
    def load(cls, saved, registry):
        return ScriptedModel(cls(*saved["options"]), tuple(saved["alphabet"]), *saved["fit"])


@dataclass
class ScriptedModel(api.Model):
    family: Scripted
    alphabet: tuple
    is_finished: bool
    sequence_count: int
    progress_metrics: dict = field(default_factory=dict)

    @property
    def loss(self):
        return self.family.loss if self.is_finished else 100.0

    def log_probabilities(self, data):
        return np.full(len(data.counts), -self.loss)

    def compute_score_bounds(self, data):
        return ScoreBounds(self.log_probabilities(data), self.log_probabilities(data) + self.family.gap)

    def sample(self, count, generator):
        return [self.alphabet] * count

    def summary(self):
        status = "converged" if self.is_finished else "insufficient"
        return {"log_likelihood": -self.loss * self.sequence_count, "status": status} | self.progress_metrics

    def describe(self):
        return []

    def save(self):
        options = self.family.loss, self.family.seconds, self.family.gap
        return {"alphabet": self.alphabet, "options": options, "fit": [self.is_finished, self.sequence_count]}


SCRIPTED = {"scripted": create_plugin(families=[Scripted])}
