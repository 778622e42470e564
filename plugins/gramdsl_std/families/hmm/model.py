"""An HMM as a distribution over sequences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, override

import numpy as np

from gramdsl.algorithms.estimation.rule_sampling import sample_from_rules
from gramdsl.api import (
    Automaton,
    Cell,
    Dataset,
    Decoding,
    Family,
    InputError,
    Model,
    Section,
    Structure,
    annotate_title,
    build_metrics_table,
    load_counts,
    load_indices,
    load_probabilities,
    validate_sample_size,
)
from gramdsl.extension.cells import build_table
from gramdsl.extension.fit_summary import COLUMN_HEADINGS, NEAR_BEST_MARGIN, describe_em_outcome
from gramdsl.formalisms.grammars.hierarchy import describe_regular_class, merge_findings
from gramdsl.formalisms.notation.writing import DISPLAY_DIGITS, truncate_block
from gramdsl_std.families.hmm import decoding
from gramdsl_std.families.hmm.hmm import Hmm
from gramdsl_std.families.hmm.named_hmm import NamedHmm
from gramdsl_std.families.hmm.report import COLUMNS, generate_sections
from gramdsl_std.families.hmm.scoring import compute_log_probabilities
from gramdsl_std.families.hmm.smoothing import admit_unseen_symbols, build_trellis, smooth_hmm

MAX_DISPLAYED_SIZES = 12
UNKNOWN_SYMBOL_STATE = "?"


@dataclass(eq=False)
class HmmModel(Model):
    """This is a declared or fitted HMM. A fitted one is smoothed by its training `counts`."""

    family: Family
    named_hmm: NamedHmm
    metrics: dict[str, Any] = field(default_factory=dict)
    counts: Hmm | None = None  # from training, if it is smoothed

    def __post_init__(self) -> None:
        self.alphabet = self.named_hmm.alphabet

    @override
    def log_probabilities(self, data: Dataset) -> np.ndarray:
        smoothed = smooth_hmm(self.named_hmm.tables, self.counts)
        return compute_log_probabilities(build_trellis(smoothed, data.extend_alphabet(self.alphabet)))

    @override
    def structure(self) -> Structure:
        entry_counts = (self.counts or self.named_hmm.tables).values[self.named_hmm.tables.values > 0]
        parameter_count = len(entry_counts) - 2 * self.named_hmm.tables.state_count - 1
        return Structure(
            "regular", "It is an HMM, so its language is regular.", float(entry_counts.min()), parameter_count
        )

    def convert_to_automaton(self) -> Automaton:
        """Return the equivalent automaton, without smoothing."""
        return self.named_hmm.build_automaton()

    def classify_formalism(self) -> dict[str, Any]:
        """Classify the HMM directly, since one without stops has no automaton."""
        language = {"language": "regular", "notes": ["Its language is regular."]}
        return merge_findings(describe_regular_class("hidden Markov model"), language)

    def decode_states(self, data: Dataset, *, posterior: bool) -> Decoding:
        """Return the Viterbi path of each sequence, or with `posterior` each symbol's most probable state."""
        tables = admit_unseen_symbols(self.named_hmm.tables, self.counts)
        decoded = decoding.decode_sequences(
            build_trellis(tables, data.extend_alphabet(self.alphabet)), posterior
        )
        state_names = np.array(["", *self.named_hmm.names, UNKNOWN_SYMBOL_STATE], object)
        return Decoding(state_names[decoded.states], decoded.log_probabilities, decoded.posteriors)

    @override
    def unsmoothed(self) -> Model:
        return replace(self, counts=None) if self.counts else self

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        named_hmm = self.named_hmm
        lengths = None
        if not named_hmm.tables.has_stops:
            if not named_hmm.lengths:
                hint = "give it a `stop`, or a rule such as `length -> 100`"
                raise InputError("this HMM never stops", hint=hint)
            weights = np.array(list(named_hmm.lengths.values()))
            lengths = generator.choice(list(named_hmm.lengths), count, p=weights / weights.sum())
            validate_sample_size(int(lengths.sum()))
        rules = named_hmm.tables.build_automaton(self.alphabet, named_hmm.names).build_sampling_arrays()
        return sample_from_rules(rules, self.alphabet, generator, count, lengths)

    @override
    def summary(self) -> dict[str, Any]:
        tables = self.named_hmm.tables
        return self.metrics | {
            "names": list(self.named_hmm.names),
            "symbols": list(self.alphabet),
            "empty": float(tables.transitions[0, 0]),
            "start": tables.transitions[0, 1:].tolist(),
            "transitions": tables.transitions[1:, 1:].tolist(),
            "stop": tables.transitions[1:, 0].tolist(),
            "emissions": tables.emissions[1:].tolist(),
        }

    @override
    def describe(self) -> Iterator[Section]:
        metrics = self.metrics
        state_count = self.named_hmm.tables.state_count
        title = f"Restarts: their log likelihoods{self._describe_subsample(metrics['restart_tokens'])}"
        yield Section(title, table=_summarize_restarts(metrics["restarts"]))
        curve = metrics["curve"]
        if len(curve) > 1:
            nearest_rows = sorted(curve, key=lambda row: abs(row["states"] - state_count))[
                :MAX_DISPLAYED_SIZES
            ]
            criterion = COLUMN_HEADINGS.get(metrics["criterion"], "held-out likelihood")
            suffix = self._describe_subsample(metrics["curve_tokens"])
            title = f"The best fit of each size{suffix}, by {criterion}"
            yield Section(
                annotate_title(title, metrics),
                table=build_metrics_table(sorted(nearest_rows, key=lambda row: row["states"]), COLUMNS),
            )
        size = f"{state_count:,} {'states' if state_count > 1 else 'state'}"
        yield Section(
            annotate_title(f"The HMM, of {size}", metrics)
            + f": log likelihood {metrics['log_likelihood']:,.1f}; {describe_em_outcome(metrics)}",
            truncate_block(self.named_hmm.format_block("Learned", DISPLAY_DIGITS)),
        )

    def _describe_subsample(self, token_count: int) -> str:
        """Return a title suffix that gives `token_count`, unless that is all of the training data."""
        return "" if token_count == self.metrics["tokens"] else f" on a sample of {token_count:,} tokens"

    @override
    def report(self, data: Dataset | None) -> Iterator[Section]:
        return generate_sections(self.named_hmm, self.counts or self.named_hmm.tables, self.metrics)

    @override
    def scoring_work(self, lengths: np.ndarray) -> np.ndarray:
        return np.asarray((lengths + 1.0) * np.count_nonzero(self.named_hmm.tables.transitions))

    @override
    def save(self) -> dict[str, Any]:
        tables = self.named_hmm.tables
        entry_indices = np.flatnonzero(tables.values)
        return {
            "alphabet": self.alphabet,
            "states": self.named_hmm.names,
            "stops": tables.has_stops,
            "lengths": list(self.named_hmm.lengths.items()),
            "entries": entry_indices.tolist(),
            "probabilities": tables.values[entry_indices].tolist(),
            "counts": (self.counts or tables).values[entry_indices].tolist(),
            "figures": self.metrics,
        }

    @classmethod
    def load(cls, family: Family, saved: dict[str, Any]) -> HmmModel:
        """Restore the output of `save`. Raise `ValueError` if `saved` is corrupt."""
        alphabet = tuple(saved["alphabet"])
        names = tuple(saved["states"])
        size = len(names) + 1
        template = Hmm(np.zeros((size, size)), np.zeros((size, len(alphabet))), bool(saved["stops"]))
        values = np.zeros_like(template.values)
        counts = np.zeros_like(values)
        entry_indices = load_indices(saved["entries"], len(values), len(saved["entries"]))
        values[entry_indices] = load_probabilities(saved["probabilities"], len(entry_indices))
        counts[entry_indices] = load_counts(saved["counts"], len(entry_indices))
        lengths: dict[int, float] = {int(length): int(count) for length, count in saved["lengths"]}
        named_hmm = NamedHmm(template.replace_values(values), alphabet, names, lengths)
        return cls(family, named_hmm, saved["figures"], template.replace_values(counts))


def _summarize_restarts(restarts: list[dict[str, Any]]) -> Sequence[Sequence[Cell]]:
    """Return a table of the log likelihoods of `restarts`, by state count and origin."""
    groups = defaultdict(list)
    rows = []
    for restart in restarts:
        groups[restart["states"], restart["start"]].append(restart)
    for (state_count, origin), group in sorted(groups.items()):
        scores = sorted(restart["log_likelihood"] for restart in group)
        rows.append(
            {
                "states": state_count,
                "start": origin,
                "runs": len(group),
                "converged": sum(restart["converged"] for restart in group),
                "best": scores[-1],
                "median": scores[len(scores) // 2],
                "worst": scores[0],
                "near the best": sum(score > scores[-1] - NEAR_BEST_MARGIN for score in scores),
            }
        )
    return build_table(rows) if rows else ()
