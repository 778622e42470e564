"""A PCFG as a distribution over sequences."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, override

import numpy as np

from gramdsl.algorithms.estimation.loading import load_counts, load_probabilities
from gramdsl.api import Cell, Dataset, Family, InputError, Model, Section, Structure
from gramdsl.extension.cells import build_table
from gramdsl.extension.fit_summary import NEAR_BEST_MARGIN, annotate_title, describe_em_outcome
from gramdsl.extension.structure import certify_grammar
from gramdsl.formalisms.automata import scoring
from gramdsl.formalisms.grammars.automaton_conversion import convert_grammar_to_automaton
from gramdsl.formalisms.grammars.pcfg import Pcfg, RuleTable
from gramdsl.formalisms.notation.writing import DISPLAY_DIGITS, truncate_block
from gramdsl.formalisms.sampling import sample_grammar
from gramdsl_std.families.pcfg.report import generate_sections
from gramdsl_std.families.pcfg.smoothing import TrainingCounts

MAX_CHART_LENGTH = 150  # with a longer sequence, a regular grammar is scored as an automaton


@dataclass(eq=False)
class PcfgModel(Model):
    """This is a declared or fitted grammar. A fitted one is smoothed by its `training_counts`."""

    family: Family
    grammar: Pcfg
    metrics: dict[str, Any] = field(default_factory=dict)
    training_counts: TrainingCounts | None = None  # from training, if it is smoothed

    def __post_init__(self) -> None:
        self.alphabet = self.grammar.alphabet

    @override
    def log_probabilities(self, data: Dataset) -> np.ndarray:
        data = data.extend_alphabet(self.alphabet)
        scores = self._compute_unsmoothed_scores(data)
        if not self.training_counts:
            return scores
        return self.training_counts.smooth_scores(scores, data, self.metrics["escape"])

    def _compute_unsmoothed_scores(self, data: Dataset) -> np.ndarray:
        """Return the grammar's log probability for each distinct sequence of `data`."""
        if data.lengths.max() > MAX_CHART_LENGTH:
            with contextlib.suppress(InputError):
                return scoring.score_automaton(convert_grammar_to_automaton(self.grammar), data)
        return self.grammar.compute_log_probabilities(data)

    @override
    def structure(self) -> Structure:
        return certify_grammar(
            self.grammar, self.training_counts.sequence_count if self.training_counts else 0
        )

    def convert_to_grammar(self) -> Pcfg:
        """Return the grammar, without smoothing."""
        return self.grammar

    @override
    def unsmoothed(self) -> Model:
        return replace(self, training_counts=None) if self.training_counts else self

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        return sample_grammar(self.grammar, count, generator)

    @override
    def summary(self) -> dict[str, Any]:
        return self.metrics | {"text": self.grammar.format_block("Learned", DISPLAY_DIGITS)}

    @override
    def describe(self) -> Iterator[Section]:
        metrics = self.metrics
        if len(metrics["restarts"]) > 1:
            yield Section(
                annotate_title("Starts: the description lengths that they reached", metrics),
                table=_summarize_restarts(metrics["restarts"]),
            )
        outcome = describe_em_outcome(metrics)
        if metrics["uncovered"]:
            outcome += f"; sequences that it cannot derive: {metrics['uncovered']:,}"
        yield Section(
            annotate_title("The grammar", metrics)
            + f": log likelihood {metrics['log_likelihood']:,.1f}; {outcome}",
            truncate_block(self.grammar.format_block("Learned", DISPLAY_DIGITS)),
        )

    @override
    def report(self, data: Dataset | None) -> Iterator[Section]:
        return generate_sections(self.grammar, self.metrics, data)

    @override
    def scoring_work(self, lengths: np.ndarray) -> np.ndarray:
        return np.asarray((lengths + 1.0) ** 3 / 6 * np.maximum(self.grammar.rules.body_lengths - 1, 0).sum())

    @override
    def save(self) -> dict[str, Any]:
        training_counts = self.training_counts or TrainingCounts(0, np.zeros(0))
        rules = zip(self.grammar.rules.pairs, self.grammar.weights.tolist(), strict=True)
        return {
            "alphabet": self.alphabet,
            "rules": [{"head": head, "body": body, "probability": weight} for (head, body), weight in rules],
            "sequences": training_counts.sequence_count,
            "symbol_counts": training_counts.symbol_counts.tolist(),
            "figures": self.metrics,
        }

    @classmethod
    def load(cls, family: Family, saved: dict[str, Any]) -> PcfgModel:
        """Restore the output of `save`. Raise `ValueError` if `saved` is corrupt."""
        alphabet = tuple(saved["alphabet"])
        table = RuleTable()
        for rule in saved["rules"]:
            table.setdefault(str(rule["head"]), {})[tuple(rule["body"])] = rule["probability"]
        grammar = Pcfg.of(alphabet, table)
        if not grammar.rules.encoded_rules:  # numbering them also checks every name
            raise ValueError("`rules` is empty")
        load_probabilities(grammar.weights, len(grammar.weights))
        counts = load_counts(saved["symbol_counts"], len(alphabet))
        if saved["sequences"] < 1:
            raise ValueError(f"`sequences` must be at least 1, got {saved['sequences']}")
        escape = saved["figures"]["escape"]
        if not 0 < escape < 1:
            raise ValueError(f"`escape` must be strictly between 0 and 1, got {escape}")
        metrics = saved["figures"] | {"escape": float(escape)}
        return cls(family, grammar, metrics, TrainingCounts(int(np.int64(saved["sequences"])), counts))


def _summarize_restarts(restarts: list[dict[str, Any]]) -> Sequence[Sequence[Cell]]:
    """Return a table of the description lengths of `restarts`, with a row for each origin."""
    min_length = min(restart["description_length"] for restart in restarts)
    rows = []
    for origin in dict.fromkeys(restart["start"] for restart in restarts):
        lengths = sorted(restart["description_length"] for restart in restarts if restart["start"] == origin)
        near_best_count = sum(length < min_length + NEAR_BEST_MARGIN for length in lengths)
        rows.append(
            {
                "start": origin,
                "runs": len(lengths),
                "best": lengths[0],
                "median": lengths[len(lengths) // 2],
                "near the best": near_best_count,
            }
        )
    return build_table(rows)
