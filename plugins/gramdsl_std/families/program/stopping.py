"""This module decides when a search that has stopped improving should end."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from gramdsl.api import Dataset, Model
from gramdsl.evaluation.model_metrics import ModelMetrics
from gramdsl.evaluation.verdict.adequacy import Adequacy, assess_adequacy
from gramdsl.fitting.result import FitMetrics
from gramdsl_std.families.program.search_results import ScoredDerivation, SearchResults

# Of `max_stalled_proposals`, by how well some model explains the data.
STALL_FRACTIONS = {Adequacy.NONE: 1, Adequacy.FITS: 0.1, Adequacy.REGULAR_WITNESS: 0.025}


def find_shortest_length(models: Iterable[Model]) -> float:
    """Return the minimum description length of `models`, or infinity if there are none."""
    return min((FitMetrics.parse(model.summary()).description_length for model in models), default=math.inf)


@dataclass
class StoppingRule:
    """Ends a search after `max_stalled_proposals`, or sooner if some model explains `data`."""

    max_stalled_proposals: float
    data: Dataset
    competing_models: list[Model]
    create_model: Callable[[ScoredDerivation], Model]
    _explains_data: dict[ScoredDerivation, bool] = field(default_factory=dict)

    def should_continue(self, results: SearchResults) -> bool:
        """Return whether to start another run, given the `results` so far."""
        stalled_fraction = results.stalled_proposal_count / self.max_stalled_proposals
        if stalled_fraction >= STALL_FRACTIONS[self.competitor_adequacy]:
            return False
        return stalled_fraction < STALL_FRACTIONS[Adequacy.FITS] or not any(
            map(self._is_adequate, results.best_derivations[:1])
        )

    @property
    def baseline_log_posterior(self) -> float:
        """The score to exceed for a program to count as an improvement: that of any regular witness."""
        if self.competitor_adequacy is not Adequacy.REGULAR_WITNESS:
            return -math.inf
        return -find_shortest_length(self.competing_models)

    @cached_property
    def competitor_adequacy(self) -> Adequacy:
        """How well `competing_models` explain the data. It is not assessed for a search without a limit."""
        if self.max_stalled_proposals == math.inf:
            return Adequacy.NONE
        return assess_adequacy(self.data, self.competing_models)

    def _is_adequate(self, program: ScoredDerivation) -> bool:
        if program not in self._explains_data:
            self._explains_data[program] = ModelMetrics(self.create_model(program), self.data).explains_data
        return self._explains_data[program]
