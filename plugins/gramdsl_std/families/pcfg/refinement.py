"""Fitting a candidate grammar to the data, and simplifying it while its description gets shorter."""

import contextlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gramdsl.algorithms.cancellation import CancelledError
from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.algorithms.search.trials import Trial
from gramdsl.api import Dataset, InputError, Work
from gramdsl.formalisms.grammars.description_length import GrammarCode, simplify_grammar
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import is_empty, remove_useless_rules
from gramdsl_std.families.pcfg.smoothing import TrainingCounts

type GrammarTrial = Trial[RuleTable]  # its model is the expected count of each rule

REFIT_ITERATIONS = 12
MIN_RULE_COUNT = 0.1  # expected uses, below which a rule is dropped
MIN_SIMPLIFICATION_GAIN = 0.5  # nats
NICHE_WIDTH = 4  # nats of log likelihood. Grammars that are closer are usually one grammar in two forms


@dataclass(frozen=True)
class GrammarRefiner:
    """A refiner fits candidate grammars to `data`, and scores them by description length under `costs`."""

    data: Dataset
    costs: GrammarCode

    @cached_property
    def training_counts(self) -> TrainingCounts:
        return TrainingCounts.from_dataset(self.data)

    def create_trial(self, origin: str, counts: RuleTable, log_likelihood: float) -> GrammarTrial:
        """Score the grammar of `counts` by minus its description length."""
        rule_count = sum(map(len, counts.values()))
        description_length = self.costs.compute_grammar_length(counts) - log_likelihood
        metrics = {
            "nonterminals": len(counts),
            "rules": rule_count,
            "log_likelihood": log_likelihood,
            "description_length": description_length,
        }
        niche = round(log_likelihood / NICHE_WIDTH)
        return Trial(origin, counts, -description_length, rule_count, niche, metrics, is_restart=True)

    def fit_unigram(self) -> tuple[RuleTable, float]:
        """Return the counts and the log likelihood of a grammar that covers any data and needs no EM."""
        symbol_counts = self.training_counts.symbol_counts
        symbols = np.flatnonzero(symbol_counts)
        lexical_rules: dict[Body, float] = dict(
            zip(zip(symbols.tolist()), symbol_counts[symbols].tolist(), strict=True)
        )
        empty_rule: dict[Body, float] = {(): float(self.data.sequences)}
        counts = {"S": empty_rule | {("W", "S"): float(self.data.tokens)}, "W": lexical_rules}
        if len(lexical_rules) <= 3:  # shorter without a nonterminal for the words
            counts = {"S": empty_rule | {(*body, "S"): count for body, count in lexical_rules.items()}}
        event_counts = np.append(symbol_counts[symbols], self.data.sequences)
        return counts, float(event_counts @ np.log(event_counts / event_counts.sum()))

    def refine_grammar(
        self,
        origin: str,
        counts: RuleTable,
        best_score: float,
        work: Work,
        iterations: int = REFIT_ITERATIONS,
    ) -> GrammarTrial | None:
        """Fit `counts`, and simplify the result unless its likelihood alone is worse than `best_score`."""
        best = self._refit_grammar(origin, counts, work, iterations)
        with contextlib.suppress(CancelledError):
            while best and best.metrics["log_likelihood"] > best_score and not work.is_over:
                simpler = simplify_grammar(best.model, self.costs, lambda: work.is_over)
                candidate = self._refit_grammar(origin, simpler, work, REFIT_ITERATIONS, sparsity_penalty=1.0)
                if not candidate or candidate.score <= best.score:
                    break
                gain = candidate.score - best.score
                best = candidate
                if gain < MIN_SIMPLIFICATION_GAIN:
                    break
        return best

    def _refit_grammar(
        self, origin: str, counts: RuleTable, work: Work, iterations: int, sparsity_penalty: float = 0
    ) -> GrammarTrial | None:
        """Run EM from `counts`, and drop the rare rules. Return None if the grammar is empty or too large."""
        if is_empty(counts):
            return None
        try:
            fit = EmEstimator(self.data, iterations).run_em(
                work,
                Pcfg.of(self.data.alphabet, remove_useless_rules(counts)),
                sparsity_penalty=sparsity_penalty,
            )
        except InputError:  # the candidate is too large for a chart
            return None
        counts = fit.counts.build_table(MIN_RULE_COUNT)
        log_likelihood = fit.log_likelihood
        if is_empty(counts):
            return None
        if fit.uncovered:
            scores = fit.model.compute_log_probabilities(self.data)
            log_likelihood = self.training_counts.compute_log_likelihood(scores, self.data)
        return self.create_trial(origin, remove_useless_rules(counts), log_likelihood)
