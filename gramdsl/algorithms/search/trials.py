"""The candidates of a structure search, and the best of them so far."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

RANDOM_ORIGIN = "random"  # of the restarts that `SearchProblem.list_restart_groups` asks for


@dataclass(frozen=True, eq=False)
class Trial[M]:
    """A trial is one fitted candidate model, with its score."""

    origin: str  # the start or edit that it came from
    retained_model: M | None  # None once no job can need it
    score: float  # in nats; higher is better
    size: int  # states or rules
    niche: int  # of the trials that share one, only the best is kept
    metrics: dict[str, Any]  # JSON
    is_restart: bool = False  # whether the search's history lists it

    @property
    def model(self) -> M:
        """The fitted model. It must not have been dropped."""
        assert self.retained_model is not None
        return self.retained_model

    def drop_model(self) -> Trial[M]:
        """Return a copy without the model, to save memory."""
        return replace(self, retained_model=None)


@dataclass
class TrialArchive[M]:
    """An archive keeps the best trial of each niche.

    Models are retained for the `elite_size` best, or for all if it is None, and for the best of each order of
    magnitude of size, in case there is no time to fit a larger one to all the data.
    """

    elite_size: int | None
    is_allowed: Callable[[Trial[M]], bool]
    by_niche: dict[int, Trial[M]] = field(default_factory=dict)

    def add_trials(self, trials: Iterable[Trial[M]]) -> None:
        """Keep those of `trials` that are the best of their niche."""
        for trial in trials:
            if trial.niche not in self.by_niche or trial.score > self.by_niche[trial.niche].score:
                self.by_niche[trial.niche] = trial

    def list_retained(self) -> list[Trial[M]]:
        """Return the trials whose models a later job or the final fit may need."""
        ranked = self._rank_all()
        by_magnitude = {trial.size.bit_length(): trial for trial in reversed(ranked)}
        return [*ranked[: self.elite_size], *by_magnitude.values()]

    def release_models(self) -> None:
        """Drop the models that are not retained."""
        retained = set(self.list_retained())
        for niche, trial in self.by_niche.items():
            if trial.retained_model is not None and trial not in retained:
                self.by_niche[niche] = trial.drop_model()

    @property
    def ranked(self) -> list[Trial[M]]:
        """The trials that may be the result, best first."""
        return list(filter(self.is_allowed, self._rank_all()))

    @property
    def elite(self) -> list[Trial[M]]:
        """The trials to build on, best first. They are allowed ones, if there are any."""
        return (self.ranked or self._rank_all())[: self.elite_size]

    def _rank_all(self) -> list[Trial[M]]:
        return sorted(self.by_niche.values(), key=lambda trial: (-trial.score, trial.niche))
