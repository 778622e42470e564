"""A fitted n-gram model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np

from gramdsl.api import (
    Automaton,
    BackgroundDistribution,
    Dataset,
    Family,
    Model,
    Section,
    Structure,
    annotate_title,
    build_metrics_table,
    estimate_escape_probability,
    interpolate_probabilities,
    load_counts,
    load_indices,
)
from gramdsl_std.families.ngram.counting import END, EventStream, NgramLevel
from gramdsl_std.families.ngram.distribution import NgramDistribution
from gramdsl_std.families.ngram.report import generate_sections


@dataclass(eq=False)
class NgramModel(Model):
    """This is a fitted n-gram distribution, with its metrics and the smoothing of unseen symbols."""

    family: Family
    distribution: NgramDistribution
    metrics: dict[str, Any]
    is_smoothed: bool = True

    def __post_init__(self) -> None:
        self.alphabet = self.distribution.alphabet

    @override
    def log_probabilities(self, data: Dataset) -> np.ndarray:
        stream = EventStream.encode(data, self.alphabet)
        counts = self.distribution.event_counts
        probabilities = self.distribution.score_events(stream)
        if self.is_smoothed:  # every context allows every event of training, so all share one escape
            background = BackgroundDistribution.from_counts(counts[1:-1], counts[END], counts[1:-1])
            by_event = np.append(background.end, background.symbol_probabilities)
            escape = estimate_escape_probability(counts.sum(), counts)
            probabilities = interpolate_probabilities(probabilities, by_event[stream.events], escape)
        with np.errstate(divide="ignore"):
            return np.add.reduceat(np.log(probabilities, out=probabilities), stream.starts)

    @override
    def unsmoothed(self) -> Model:
        return replace(self, is_smoothed=False)

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        return self.distribution.sample_sequences(count, generator)

    @override
    def structure(self) -> Structure:
        return Structure("regular", "It is an n-gram, so its language is regular.", 0)

    def convert_to_automaton(self) -> Automaton:
        """Return the equivalent deterministic automaton, without smoothing."""
        return self.distribution.build_automaton()

    @override
    def summary(self) -> dict[str, Any]:
        return self.metrics

    @override
    def describe(self) -> Iterator[Section]:
        if tried := self.metrics["tried"]:
            title = annotate_title("Log likelihood of the held-out fifth", self.metrics)
            yield Section(title, table=build_metrics_table(tried, ("order", "held_out")))
        table = build_metrics_table([self.metrics], ("order", "parameters", "log_likelihood"))
        yield Section(annotate_title("The n-gram", self.metrics), table=table)

    @override
    def report(self, data: Dataset | None) -> Iterator[Section]:
        return generate_sections(self.distribution, self.metrics)

    @override
    def save(self) -> dict[str, Any]:
        levels = self.distribution.levels
        return {
            "alphabet": self.alphabet,
            "levels": [{"keys": level.keys.tolist(), "counts": level.counts.tolist()} for level in levels],
            "event_counts": self.distribution.event_counts.tolist(),
            "figures": self.metrics,
        }

    @classmethod
    def load(cls, family: Family, saved: dict[str, Any]) -> NgramModel:
        """Invert `save`. Raise `ValueError` if `saved` is corrupt."""
        alphabet = tuple(saved["alphabet"])
        levels = list[NgramLevel]()
        event_count = len(alphabet) + 2
        context_count = 1
        for saved_level in saved["levels"]:
            gram_count = len(saved_level["keys"])
            keys = load_indices(saved_level["keys"], context_count * event_count, gram_count)
            if not gram_count or (np.diff(keys) <= 0).any():
                raise ValueError(f"`keys` of order {len(levels) + 1} must be non-empty and increasing")
            levels.append(NgramLevel(keys, load_counts(saved_level["counts"], gram_count), event_count))
            context_count = gram_count + 1
        if not levels:
            raise ValueError("`levels` is empty")
        distribution = NgramDistribution(alphabet, levels, load_counts(saved["event_counts"], event_count))
        return cls(family, distribution, saved["figures"])
