"""A family that keeps its progress in notes and jobs, written for release 0.3.0."""

import math
from dataclasses import dataclass

from gramdsl.api import Family, Model, Section, hookimpl


@dataclass(frozen=True)
class StopRate(Family):
    name = "stop_rate"

    def prepare(self, data):
        def compute_log_likelihood(rate):
            return float(StopRateModel(self, data.alphabet, rate, 0).log_probabilities(data) @ data.counts)

        def fit(work):
            note = work.note("grid")
            rates = list(note.value or [])
            while len(rates) < 20 and not work.is_over:
                rates.append((len(rates) + 1) / 21)
                note.value = list(rates)
            with work.part(1.0) as part:
                jobs = [lambda job: float(job.generator.uniform(0.01, 0.99))] * 20
                rates.extend(part.jobs(jobs, float, float))
            rate = max(rates or [0.5], key=compute_log_likelihood)
            return StopRateModel(self, data.alphabet, rate, compute_log_likelihood(rate))

        return fit

    @classmethod
    def load(cls, saved, registry):
        return StopRateModel(cls(), tuple(saved["alphabet"]), saved["rate"], saved["log_likelihood"])


@dataclass
class StopRateModel(Model):
    family: StopRate
    alphabet: tuple
    rate: float
    log_likelihood: float

    def log_probabilities(self, data):
        return math.log(self.rate) + data.lengths * math.log((1 - self.rate) / len(self.alphabet))

    def sample(self, count, generator):
        lengths = generator.geometric(self.rate, count) - 1
        return [tuple(map(str, generator.choice(self.alphabet, length))) for length in lengths]

    def summary(self):
        return {"log_likelihood": self.log_likelihood, "rate": self.rate}

    def describe(self):
        return [Section("Stop rate", f"{self.rate:.3f}")]

    def save(self):
        return {"alphabet": self.alphabet, "rate": self.rate, "log_likelihood": self.log_likelihood}


@hookimpl
def register_families():
    return [StopRate]
