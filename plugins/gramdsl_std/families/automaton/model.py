"""An automaton as a distribution over sequences."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, override

import numpy as np

from gramdsl.algorithms.estimation.loading import load_counts, load_indices
from gramdsl.algorithms.estimation.rule_sampling import sample_from_rules
from gramdsl.api import Dataset, Family, Model, Section, Structure
from gramdsl.extension.fit_summary import annotate_title, build_metrics_table
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.automata.scoring import score_automaton
from gramdsl.formalisms.notation.writing import DISPLAY_DIGITS, truncate_block
from gramdsl.formalisms.sampling import sample_automaton
from gramdsl_std.families.automaton.report import COLUMNS, generate_sections


@dataclass(eq=False)
class AutomatonModel(Model):
    """This is a declared or fitted automaton. A fitted one is smoothed by its training `counts`."""

    family: Family
    automaton: Automaton
    metrics: dict[str, Any] = field(default_factory=dict)
    counts: Automaton | None = None  # from training, if it is smoothed

    def __post_init__(self) -> None:
        self.alphabet = self.automaton.alphabet

    @override
    def log_probabilities(self, data: Dataset) -> np.ndarray:
        return score_automaton(self.automaton, data, self.counts)

    @override
    def structure(self) -> Structure:
        counts = self.counts or self.automaton
        min_count = float(np.append(counts.weights, counts.stops[counts.stops > 0]).min())
        parameter_count = len(counts.weights) + int((counts.stops > 0).sum()) - len(counts.stops)
        if counts.has_cycle:
            return Structure(
                "regular", "It is a finite automaton, so its language is regular.", min_count, parameter_count
            )
        return Structure(
            "finite",
            "It is an automaton with no loop, so its language is finite.",
            min_count,
            parameter_count,
        )

    def convert_to_automaton(self) -> Automaton:
        """Return the automaton, without smoothing."""
        return self.automaton

    @override
    def unsmoothed(self) -> Model:
        return replace(self, counts=None) if self.counts else self

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        if not self.counts:  # only a declared automaton can have a trap state
            return sample_automaton(self.automaton, count, generator)
        return sample_from_rules(self.automaton.build_sampling_arrays(), self.alphabet, generator, count)

    @override
    def summary(self) -> dict[str, Any]:
        return self.metrics

    @override
    def describe(self) -> Iterator[Section]:
        if runs := self.metrics.get("tried"):
            yield Section(
                annotate_title("Runs of Alergia", self.metrics), table=build_metrics_table(runs, COLUMNS)
            )
        state_count = len(self.automaton.stops)
        title = f"The automaton, of {state_count:,} {'states' if state_count > 1 else 'state'}"
        yield Section(
            annotate_title(title, self.metrics),
            truncate_block(self.automaton.format_block("Learned", DISPLAY_DIGITS)),
        )

    @override
    def report(self, data: Dataset | None) -> Iterator[Section]:
        return generate_sections(self.automaton, (self.counts or self.automaton).state_totals, self.metrics)

    @override
    def scoring_work(self, lengths: np.ndarray) -> np.ndarray:
        """Estimate the cost for each of `lengths`. After an escape, scoring may visit every state."""
        return np.asarray((lengths + 1.0) * len(self.automaton.stops))

    @override
    def save(self) -> dict[str, Any]:
        counts = self.counts or self.automaton
        arcs = {
            "source": counts.sources,
            "symbol": counts.symbols,
            "target": counts.targets,
            "count": counts.weights,
        }
        return {
            "alphabet": self.alphabet,
            "states": counts.names,
            "arcs": {key: column.tolist() for key, column in arcs.items()},
            "stops": counts.stops.tolist(),
            "figures": self.metrics,
        }

    @classmethod
    def load(cls, family: Family, saved: dict[str, Any]) -> AutomatonModel:
        """Restore the output of `save`. Raise `ValueError` if `saved` is corrupt."""
        alphabet = tuple(saved["alphabet"])
        names = tuple(saved["states"])
        arcs = saved["arcs"]
        state_count = len(names)
        arc_count = len(arcs["count"])
        sources = load_indices(arcs["source"], state_count, arc_count)
        symbols = load_indices(arcs["symbol"], len(alphabet), arc_count)
        targets = load_indices(arcs["target"], state_count, arc_count)
        weights = load_counts(arcs["count"], arc_count)
        stops = load_counts(saved["stops"], max(state_count, 1))
        counts = Automaton(alphabet, names, sources, symbols, targets, weights, stops)
        return cls(family, counts.normalize_weights(), saved["figures"], counts)
