"""A fitted model as a distribution over the sequences of each length and sublanguage."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.evaluation.limited_scoring import score_shortest_first
from gramdsl.extension.capabilities import ConvertsToAutomaton, ConvertsToGrammar, HasLengthTotals
from gramdsl.extension.models import Model, ScoreBounds
from gramdsl.extension.structure import Structure, certify_grammar
from gramdsl.fitting.result import FitResult
from gramdsl.formalisms.automata import length_conditioning
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.grammars import length_totals
from gramdsl.formalisms.grammars.automaton_conversion import convert_grammar_to_automaton
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import RecursionAnalysis
from gramdsl.formalisms.grammars.regularity import prove_regular

PILOT_DRAWS = 100
MAX_DRAWS = 20_000
MAX_SAMPLED_TOKENS = 200_000
MAX_OPERATIONS_PER_QUERY_BATCH = 5e8
MAX_OPERATIONS_PER_MODEL = 1.2e9
MAX_CONVERTED_RULES = 60


@dataclass(eq=False)
class ConditionalModel:
    """A fit without its smoothing. It uses whichever capabilities the model has, and otherwise samples."""

    fit: FitResult
    sublanguages: Sequence[Dataset]
    _operation_count: float = 0.0

    @property
    def name(self) -> str:
        return self.fit.name

    @property
    def complexity_penalty(self) -> float:
        """The description length of the model alone."""
        return self.fit.description_length + self.fit.log_likelihood

    @cached_property
    def structure(self) -> Structure | None:
        if structure := self.fit.model.structure():
            return structure
        if self.grammar:
            return certify_grammar(self.grammar, sum(data.sequences for data in self.sublanguages))
        return None

    @property
    def is_regular(self) -> bool:
        """Whether the model's language is proved to be regular."""
        if self.fit.model.family.is_finite_state or isinstance(self.fit.model, ConvertsToAutomaton):
            return True
        return self.structure is not None and self.structure.kind in ("finite", "regular")

    @cached_property
    def grammar(self) -> Pcfg | None:
        return self.fit.model.convert_to_grammar() if isinstance(self.fit.model, ConvertsToGrammar) else None

    @cached_property
    def automaton(self) -> Automaton | None:
        """An automaton without silent arcs that has exactly the model's language, if one is known."""
        with contextlib.suppress(InputError):  # it would be too large
            if isinstance(self.fit.model, ConvertsToAutomaton):
                return self.fit.model.convert_to_automaton().remove_silent_arcs()
            if not self.grammar or not self.is_regular or len(self.grammar.weights) > MAX_CONVERTED_RULES:
                return None
            if not RecursionAnalysis(self.grammar).self_embedding_nonterminal:
                return convert_grammar_to_automaton(self.grammar).remove_silent_arcs()
            if dfa := prove_regular(self.grammar):
                return dfa.convert_to_automaton(self.grammar.alphabet)
        return None

    @cached_property
    def draws(self) -> Dataset | None:
        """A seeded sample from the model, or None if it cannot be sampled."""
        generator = np.random.default_rng(0)
        try:
            pilot = self.fit.model.sample(PILOT_DRAWS, generator)
            draw_count = MAX_SAMPLED_TOKENS * PILOT_DRAWS // (sum(map(len, pilot)) + 1)
            return Dataset.of(pilot + self.fit.model.sample(min(max(draw_count, 1), MAX_DRAWS), generator))
        except InputError:
            return None

    @cached_property
    def _unsmoothed_model(self) -> Model:
        return self.fit.model.unsmoothed()

    def score_sequences(self, data: Dataset) -> ScoreBounds:
        """Return bounds on the unconditional log probabilities, which are trivial if scoring is too slow."""
        max_operations = min(MAX_OPERATIONS_PER_QUERY_BATCH, MAX_OPERATIONS_PER_MODEL - self._operation_count)
        try:
            scores = score_shortest_first(self._unsmoothed_model, data, max_operations)
        except InputError:  # the model cannot score sequences this long
            return ScoreBounds(np.full(len(data.counts), -math.inf), np.zeros(len(data.counts)))
        self._operation_count += scores.operation_count
        return scores

    @cached_property
    def conditional_scores(self) -> list[ScoreBounds]:
        """For each sublanguage, bounds on the log probability of each sequence given its length."""
        bounds = []
        for data in self.sublanguages:
            scores = self.score_sequences(data)
            totals = self._compute_log_totals(data, scores)
            with np.errstate(invalid="ignore"):  # a length may have a total of zero
                lower = np.where(scores.lower > -math.inf, scores.lower - totals.upper, -math.inf)
                upper = np.where(scores.upper > -math.inf, scores.upper - totals.lower, -math.inf)
            bounds.append(ScoreBounds(np.minimum(lower, 0), np.minimum(upper, 0)))
        return bounds

    def compute_log_likelihood_bounds(self) -> tuple[float, float]:
        """Return lower and upper bounds on the log likelihood of all the data, given its lengths."""
        pairs = list(zip(self.conditional_scores, self.sublanguages, strict=True))
        lower = sum(compute_log_likelihood(scores.lower, data) for scores, data in pairs)
        upper = sum(compute_log_likelihood(scores.upper, data) for scores, data in pairs)
        return lower, upper

    def _compute_log_totals(self, data: Dataset, scores: ScoreBounds) -> ScoreBounds:
        """For each sequence, bound the total of the strings with its length and the alphabet of `data`."""
        model, max_length = self.fit.model, int(data.lengths.max())
        if isinstance(model, ConvertsToAutomaton) and self.automaton:
            automaton = restrict_automaton(self.automaton, data.alphabet)
            totals = length_conditioning.compute_log_length_totals(automaton, max_length)[data.lengths]
            return ScoreBounds(totals, totals)
        if self.grammar:
            lengths, indices = np.unique(data.lengths, return_inverse=True)
            with contextlib.suppress(InputError):  # the chart would be too large
                totals = length_totals.compute_log_length_totals(self.grammar, data.alphabet, lengths)
                return ScoreBounds(totals[indices], totals[indices])
        if isinstance(model, HasLengthTotals) and set(model.alphabet) <= set(data.alphabet):
            with np.errstate(divide="ignore"):
                totals = np.log(model.compute_length_totals(max_length))[data.lengths]
            return ScoreBounds(totals, totals)
        return self._estimate_log_totals(data, scores)

    def _estimate_log_totals(self, data: Dataset, scores: ScoreBounds) -> ScoreBounds:
        """Return, for each distinct sequence of `data`, bounds on the log probability of its length.

        That is the sum of the `scores` of the observed strings of that length and the sampled frequency
        of all others, ± its standard error.
        """
        size = int(data.lengths.max()) + 1
        lower, upper = np.zeros(size), np.ones(size)
        if draws := self.draws:
            observed = set(encode_strings(data, data.alphabet))
            counts = np.zeros(size)
            for string, count in zip(encode_strings(draws, data.alphabet), draws.counts, strict=True):
                if len(string) < size and string not in observed and is_within(string, data.alphabet):
                    counts[len(string)] += count
            lower = (counts - np.sqrt(counts)) / draws.sequences
            upper = (counts + np.sqrt(counts) + 1) / draws.sequences
        lower += np.bincount(data.lengths, np.exp(scores.lower))
        upper += np.bincount(data.lengths, np.exp(scores.upper))
        with np.errstate(divide="ignore"):
            return ScoreBounds(np.log(lower)[data.lengths], np.log(np.minimum(upper, 1))[data.lengths])


def compute_log_likelihood(conditional_scores: np.ndarray, data: Dataset) -> float:
    """Sum the scores, with outliers coded as uniformly random strings at a fitted rate."""
    uniform_scores = -data.lengths * math.log(len(data.alphabet))
    outlier_count = data.counts[conditional_scores == -math.inf].sum()
    rate = (outlier_count + 0.5) / (data.sequences + 1)
    return float(
        data.counts @ np.logaddexp(conditional_scores + math.log1p(-rate), uniform_scores + math.log(rate))
    )


def restrict_automaton(automaton: Automaton, alphabet: tuple[str, ...]) -> Automaton:
    """Drop the arcs whose symbols are not in `alphabet`, and renumber the symbols of the others."""
    indices = {symbol: index for index, symbol in enumerate(alphabet)}
    symbols = np.array([indices.get(symbol, -1) for symbol in automaton.alphabet], int)[automaton.symbols]
    return replace(automaton, alphabet=alphabet, symbols=symbols).select_arcs(symbols >= 0)


def encode_strings(data: Dataset, alphabet: Sequence[str]) -> list[str]:
    """Return each distinct sequence as text, in which symbol n of `alphabet` is the character n."""
    text = "".join(map(chr, data.extend_alphabet(alphabet).symbols.tolist()))
    return [
        text[start:end] for start, end in zip(data.starts.tolist(), data.starts[1:].tolist(), strict=False)
    ]


def is_within(string: str, alphabet: Sequence[str]) -> bool:
    """Whether a result of `encode_strings` is non-empty and has only symbols of `alphabet`."""
    return bool(string) and ord(max(string)) < len(alphabet)


def decode_strings(strings: Sequence[str], alphabet: tuple[str, ...]) -> Dataset:
    """Invert `encode_strings`. The result has a row for each of `strings`, and exactly `alphabet`."""
    return Dataset.of([alphabet[ord(code)] for code in string] for string in strings).extend_alphabet(
        alphabet
    )
