"""The jobs of grammar induction. Each runs EM from a new start, and then prunes and simplifies the result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, override

import numpy as np

from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.algorithms.estimation.result import EmResult
from gramdsl.algorithms.search.problem import Job, SearchProblem
from gramdsl.algorithms.search.restarts import RESTART_BATCH_SIZE
from gramdsl.algorithms.search.state import SearchState
from gramdsl.algorithms.search.trials import RANDOM_ORIGIN
from gramdsl.algorithms.state_merging.selection import learn_automaton, list_settings
from gramdsl.api import Dataset, Work
from gramdsl.formalisms.automata.counts import build_count_automaton
from gramdsl.formalisms.grammars.automaton_conversion import convert_automaton_to_grammar
from gramdsl.formalisms.grammars.description_length import MAX_SIMPLIFIED_RULES
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.transforms import convert_to_chomsky_normal_form, generate_unused_names
from gramdsl_std.families.pcfg import initialization
from gramdsl_std.families.pcfg.refinement import (
    MIN_RULE_COUNT,
    REFIT_ITERATIONS,
    GrammarRefiner,
    GrammarTrial,
)
from gramdsl_std.families.pcfg.settings import MAX_DENSE_NONTERMINALS
from gramdsl_std.families.pcfg.subsamples import CompactSample, draw_small_sample

BATCH_ITERATIONS = 20
DENSE_ITERATIONS = 200
MAX_EDITED_RULES = 4 * MAX_SIMPLIFIED_RULES
SPAN_COUNTS = 150, 400, 1200, 4000  # in the sample that a dense grammar is fitted to
RANDOM_JOB_COUNT = 6  # at the beginning, before there is a grammar worth editing


@dataclass(frozen=True)
class PcfgProblem(SearchProblem[RuleTable]):
    """This problem searches for the grammar of `data` with the shortest description length."""

    max_stalled_jobs = 150

    data: Dataset
    refiner: GrammarRefiner
    sizes: range  # the numbers of nonterminals in a random start
    best_score: float = -math.inf  # when the job was created

    @property
    @override
    def elite_size(self) -> int:
        return 4

    @override
    def create_initial_trials(self) -> list[GrammarTrial]:
        return [self.refiner.create_trial("unigram", *self.refiner.fit_unigram())]

    @override
    def list_initial_jobs(self, is_first_stage: bool) -> Sequence[Job[RuleTable]]:
        return [self._start_from_automaton]

    @override
    def propose_jobs(
        self, state: SearchState[RuleTable], generator: np.random.Generator
    ) -> Iterator[Job[RuleTable] | None]:
        job_count = 0
        while True:
            if state.is_stalled:
                yield None
                continue
            elite = state.archive.elite
            problem = replace(self, best_score=state.best_score)
            trial = elite[int(generator.random() ** 3 * len(elite))]
            scale = 1 + generator.random() ** 2 * min(job_count / 10, 3)  # small, quick jobs come first
            size = int(min(max(scale * (3 + len(self.data.alphabet) ** 0.8), self.sizes[0]), self.sizes[-1]))
            span_count = SPAN_COUNTS[int(generator.random() * min(1 + job_count / 8, len(SPAN_COUNTS)))]
            jobs: list[Job[RuleTable]] = [partial(problem._start_at_random, size, span_count)] * 4
            if job_count >= RANDOM_JOB_COUNT:
                jobs += [partial(problem._perturb_grammar, trial, span_count)] * 2
                jobs += partial(problem._split_nonterminals, trial), partial(problem._drop_rules, trial)
            yield jobs[generator.integers(len(jobs))]
            job_count += 1

    @override
    def refine_model(
        self, model: RuleTable, origin: str, work: Work, iterations: int = REFIT_ITERATIONS
    ) -> Iterator[GrammarTrial]:
        if trial := self.refiner.refine_grammar(origin, model, self.best_score, work, iterations):
            yield trial

    @override
    def save_model(self, model: RuleTable) -> Any:
        return {head: list(row.items()) for head, row in model.items()}

    @override
    def load_model(self, saved: Any) -> RuleTable:
        return {head: {tuple(body): count for body, count in row} for head, row in saved.items()}

    @override
    def describe_trial(self, trial: GrammarTrial) -> str:
        return f"{trial.size:,} rules; description length {-trial.score:,.1f}"

    def _start_from_automaton(self, work: Work) -> Iterator[GrammarTrial]:
        """Refine the regular grammar of the automaton that Alergia learns."""
        with work.part(0.2, "alergia") as merge_work:
            counts = learn_automaton(self.data, list_settings(["evidence"]), merge_work).best.counts
        if len(counts.arc_counts) <= MAX_EDITED_RULES:
            grammar = convert_automaton_to_grammar(build_count_automaton(counts, self.data.alphabet))
            yield from self.refine_model(grammar.build_table(), "alergia", work)

    def _start_at_random(self, size: int, span_count: int, work: Work) -> Iterator[GrammarTrial]:
        """Fit dense grammars of `size` nonterminals to about `span_count` spans, and refine the best."""
        sample = draw_small_sample(self.data, span_count, work.generator)
        grammars = (
            initialization.create_random_grammar(size, sample.data, work.generator)
            for _ in range(RESTART_BATCH_SIZE)
        )
        fits = EmEstimator(sample.data, DENSE_ITERATIONS).run_successive_halving(
            work, grammars, BATCH_ITERATIONS
        )
        return self._sparsify_grammar(RANDOM_ORIGIN, fits[-1], sample, work)

    def _perturb_grammar(self, trial: GrammarTrial, span_count: int, work: Work) -> Iterator[GrammarTrial]:
        """Refit the grammar of `trial` as a dense one with spare nonterminals, so any rule can change."""
        if trial.size > MAX_EDITED_RULES:
            return
        grammar = convert_to_chomsky_normal_form(Pcfg.of(self.data.alphabet, trial.model).normalize_weights())
        generator = work.generator
        size = len(grammar.rules.names)
        if size > MAX_DENSE_NONTERMINALS:
            return
        sample = draw_small_sample(self.data, span_count, generator)
        spare_count = int(generator.integers(1, 3 + size // 3))
        noise_weight = float(generator.choice([0.03, 0.3, 1]))
        start = initialization.perturb_grammar(grammar, spare_count, noise_weight, sample, generator)
        fit = EmEstimator(sample.data, DENSE_ITERATIONS // 2).run_em(work, start)
        yield from self._sparsify_grammar("blur", fit, sample, work)

    def _split_nonterminals(self, trial: GrammarTrial, work: Work) -> Iterator[GrammarTrial]:
        """Split about a quarter of the nonterminals of `trial`, and refine the result."""
        if trial.size > MAX_EDITED_RULES:
            return
        counts = trial.model
        for name in work.generator.choice(list(counts), 1 + len(counts) // 4).tolist():
            counts = initialization.split_nonterminal(counts, name, work.generator)
        yield from self.refine_model(counts, "split", work, 4 * REFIT_ITERATIONS)

    def _drop_rules(self, trial: GrammarTrial, work: Work) -> Iterator[GrammarTrial]:
        """Drop a few rules, preferring rare ones, which the others may be able to replace."""
        if trial.size > MAX_EDITED_RULES:
            return
        rules = [(head, body) for head, row in trial.model.items() for body in row]
        weights = np.array([trial.model[head][body] ** -0.5 for head, body in rules])
        counts = {head: dict(row) for head, row in trial.model.items()}
        for index in work.generator.choice(len(rules), 1 + len(rules) // 20, False, weights / weights.sum()):
            head, body = rules[index]
            del counts[head][body]
        yield from self.refine_model(counts, "drop", work)

    def _sparsify_grammar(
        self, origin: str, fit: EmResult[Pcfg], sample: CompactSample, work: Work
    ) -> Iterator[GrammarTrial]:
        """Refit the dense `fit` with a sparsity penalty, and refine its remaining rules on all the data."""
        unit_count = sample.data.counts.min()
        fit = EmEstimator(sample.data, 2 * BATCH_ITERATIONS).run_em(
            work, fit.model, sparsity_penalty=0.3 * unit_count
        )
        counts = sample.restore_terminals(fit.counts.build_table(MIN_RULE_COUNT * unit_count))
        if empty_count := self.data.counts[self.data.lengths == 0].sum():
            start_rules: dict[Body, float] = {
                (): float(empty_count),
                (next(iter(counts)),): float(self.data.sequences - empty_count),
            }
            counts = {next(generate_unused_names("N", counts)): start_rules} | counts
        return self.refine_model(counts, origin, work)
