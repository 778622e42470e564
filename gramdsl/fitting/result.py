"""The typed result of fitting one model to one data set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gramdsl.extension.models import Model
from gramdsl.extension.status import FitStatus

SIZE_KEYS = "states", "order", "parameters"  # they describe a model that has no `text`


@dataclass(frozen=True)
class FitMetrics:
    """The documented keys of `Model.summary`, parsed. No other module of the core reads those keys."""

    status: FitStatus | None  # None for a stored run that recorded none
    log_likelihood: float  # without the limits that the search ran under
    description_length: float  # of the model and of the data given the model, in nats
    min_description_length: float  # below `description_length` if that is only an upper bound
    hypothesis: str  # the model's text, or else its size
    has_r_hat: bool
    r_hat: float | None
    program_probabilities: Mapping[str, float]  # posterior probability by program text

    @classmethod
    def parse(cls, summary: Mapping[str, Any]) -> FitMetrics:
        """Parse a model's summary, or its entry in `run.json`, where `null` is a probability of zero."""
        likelihood_key = "full_log_likelihood" if "full_log_likelihood" in summary else "log_likelihood"
        sizes = ", ".join(f"{key} {summary[key]:,}" for key in SIZE_KEYS if key in summary)
        description_length = _parse_description_length(summary)
        return cls(
            status=FitStatus(summary["status"]) if "status" in summary else None,
            log_likelihood=_parse_number(summary[likelihood_key], -math.inf),
            description_length=description_length,
            min_description_length=_parse_number(
                summary.get("min_description_length", description_length), math.inf
            ),
            hypothesis=str(summary.get("text") or sizes),
            has_r_hat="r_hat" in summary,
            r_hat=summary.get("r_hat"),
            program_probabilities={
                program.get("template", program["text"]): program["probability"]
                for program in summary.get("programs", ())
                if program.get("probability") is not None
            },
        )


def _parse_number(value: Any, null_value: float) -> float:
    return null_value if value is None else float(value)


def _parse_description_length(summary: Mapping[str, Any]) -> float:
    if "description_length" in summary:
        return _parse_number(summary["description_length"], math.inf)
    if "bic" in summary:
        return _parse_number(summary["bic"], math.inf) / 2
    return -_parse_number(summary.get("log_posterior", summary["log_likelihood"]), -math.inf)


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted model, with its metrics and the status of the search that found it."""

    name: str
    model: Model
    seconds: float
    # `Model.summary()` at the end of the fit, which loading need not restore. It includes `status`.
    model_summary: Mapping[str, Any]
    metrics: FitMetrics = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "metrics", FitMetrics.parse(self.model_summary))

    @property
    def status(self) -> FitStatus:
        return self.metrics.status or FitStatus.STOPPED

    @property
    def is_usable(self) -> bool:
        """Whether a ranking, an interval or a prediction may be computed from this fit."""
        return self.status is not FitStatus.INSUFFICIENT

    @property
    def log_likelihood(self) -> float:
        return self.metrics.log_likelihood

    @property
    def description_length(self) -> float:
        return self.metrics.description_length

    @cached_property
    def saved(self) -> dict[str, Any]:
        """The result as a checkpoint stores it."""
        return {
            "name": self.name,
            "seconds": self.seconds,
            "figures": self.model_summary,
            "family": self.model.family.name,
            "model": self.model.save(),
        }

    def summary(self) -> dict[str, Any]:
        """Return this model's entry in `--json`."""
        return {
            "name": self.name,
            "family": self.model.family.name,
            "seconds": self.seconds,
            "description_length": self.description_length,
            **self.model_summary,
        }
