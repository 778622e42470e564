"""This module fits programs to sequences: warm starts, the search, and the final rescoring."""

import math
import time
from functools import partial

from gramdsl.algorithms.charts.closure import LinkClosure
from gramdsl.algorithms.charts.inside import fill_log, fill_real
from gramdsl.algorithms.charts.substrings import SubstringIndex
from gramdsl.api import Dataset, Model, Work, compile_kernel
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.evaluation.verdict.adequacy import Adequacy
from gramdsl_std.families.program import execution
from gramdsl_std.families.program.assessment import ProgramAssessor, compute_derivation_log_prior
from gramdsl_std.families.program.model import ProgramModel
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.pooling import pool_draws
from gramdsl_std.families.program.rescoring import ProgramCandidate, rank_candidates
from gramdsl_std.families.program.sampling import OutputSampler
from gramdsl_std.families.program.search import ProgramSearch
from gramdsl_std.families.program.search_results import ScoredDerivation, SearchResults
from gramdsl_std.families.program.space import create_no_program_error
from gramdsl_std.families.program.stopping import StoppingRule, find_shortest_length
from gramdsl_std.families.program.warm_starts import WarmStarts
from gramdsl_std.families.program.work_limit import WorkLimit
from gramdsl_std.likelihoods.edit_noise import NO_NOISE
from gramdsl_std.primitives.chance import random_choices
from gramdsl_std.primitives.logic import logic
from gramdsl_std.primitives.sets import sets
from gramdsl_std.primitives.strings import strings

SEARCH_TIME_FRACTION = 0.95  # if the programs found are then ranked again
RESCORING_GRACE_SECONDS = 0.5  # past the deadline
MIN_RESCORING_OPERATIONS = 1e9  # a second or two
RESCORING_OPERATIONS_PER_STEP = 3e4
# If the best model depends on the rescoring, its limits are multiplied, and it gets a part of the fit's time.
EXTENSION_FACTOR = 3
EXTENSION_TIME_FRACTION = 0.1


class SequenceFitter:
    """Fits programs to sequences. The constructor compiles every kernel that `fit` and its model need."""

    def __init__(self, options: ProgramOptions, data: Dataset) -> None:
        self._options = options
        self._data = data
        self._search = ProgramSearch(options, data)
        self._space = self._search.space
        self._assessor = ProgramAssessor(
            options, data.alphabet, data, self._space.create_scorer, self._space.grammars
        )
        self._warm_starts = WarmStarts(options, data) if options.seeds else None
        self._compile_kernels()

    def _compile_kernels(self) -> None:
        """Compile all that this spec, an edit of it, or a later use of its model can need."""
        for primitives in (
            strings,
            sets,
            logic,
            random_choices,
            *self._options.hypotheses.vocabulary.sets.values(),
        ):
            primitives.compile()
        machine = self._assessor.machine
        machine.load(self._space.get_posterior(self._space.factor_counts[0]).bytecode)  # it has no outputs
        self._assessor.scorer.log_probabilities(execution.run_program(machine))
        NO_NOISE.prepare(Dataset.of([""]), 0, self._options.limits)().log_probabilities(machine)
        for function in (
            OutputSampler.fill_batch,
            LinkClosure.compute_closure,
            SubstringIndex.load_batch,
            fill_real,
            fill_log,
        ):
            compile_kernel(function)

    def fit(self, work: Work) -> ProgramModel:
        """Search within the budget of `work`, and return the best programs as a model."""
        options, search = self._options, self._search
        start_time = time.monotonic()
        competing_models = list(work.earlier)
        if self._warm_starts:
            competing_models += self._warm_starts.fit_missing_family(work)
        stopping_rule = StoppingRule(
            options.patience or math.inf, self._data, competing_models, self._create_model
        )
        seeds: list[CheckedProgram] = []
        if self._warm_starts:
            seeds = self._warm_starts.find_seeds(competing_models, stopping_rule.competitor_adequacy, work)
        time_fraction = 1 if work.steps or options.sampler.is_exact else SEARCH_TIME_FRACTION
        with work.part(time_fraction, "search") as part:
            should_continue = (lambda _: True) if work.steps else stopping_rule.should_continue
            results = search.run(part, should_continue, stopping_rule.baseline_log_posterior)
        create_limit = partial(_create_work_limit, work, start_time)
        ranking = rank_candidates(
            self._list_candidates(seeds, results, stopping_rule.competitor_adequacy),
            self._assessor,
            create_limit,
            find_shortest_length(work.earlier),
        )
        ensemble = pool_draws(options.sampler, results)
        has_converged = ensemble.has_converged if ensemble else not stopping_rule.should_continue(results)
        summary = search.summarize_results(results, has_converged and ranking.is_certain)
        history = search.build_history(results)
        return ProgramModel(
            ranking.options, self._data.alphabet, ranking.programs, summary, history, ensemble
        )

    def _list_candidates(
        self, seeds: list[CheckedProgram], results: SearchResults, adequacy: Adequacy
    ) -> list[ProgramCandidate]:
        """Return the distinct programs in `seeds` and `results` that have a nonzero prior.

        Given a regular witness, results that score below a seed are omitted, since they are slow to rescore.
        """
        options, space = self._options, self._space
        candidates = [ProgramCandidate(seed, self._assessor.compute_log_prior(seed)) for seed in seeds]
        min_log_posterior = -math.inf
        if adequacy is Adequacy.REGULAR_WITNESS:
            for seed, log_prior in candidates:
                if len(seed.bodies) in options.factors:
                    seed_log_posterior = log_prior + self._assessor.compute_log_likelihood(seed)
                    min_log_posterior = max(min_log_posterior, seed_log_posterior)
        for derivation in results.best_derivations:
            if derivation.log_posterior < min_log_posterior:
                break
            program = space.decode_program(derivation)
            log_prior = compute_derivation_log_prior(
                options, space.grammars[derivation.factor_count], derivation.nodes
            )
            if not options.sampler.is_exact:  # its description is the shortest derivation, visited or not
                log_prior = max(log_prior, self._assessor.compute_log_prior(program))
            candidates.append(ProgramCandidate(program, log_prior))
        distinct: dict[CheckedProgram, ProgramCandidate] = {}
        for candidate in candidates:
            if candidate.log_prior > -math.inf and len(candidate.program.bodies) in options.factors:
                distinct.setdefault(candidate.program, candidate)
        if not distinct:
            raise create_no_program_error()
        return list(distinct.values())

    def _create_model(self, derivation: ScoredDerivation) -> Model:
        programs = [{"text": self._space.decode_program(derivation).text}]
        return ProgramModel(self._options, self._data.alphabet, programs, {"sequences": self._data.sequences})


def _create_work_limit(work: Work, start_time: float, is_extended: bool) -> WorkLimit:
    """Return the limit on one stage of the rescoring, for a fit that began at `start_time`.

    Under a budget of steps, it counts operations, so that the result does not depend on the clock.
    """
    max_operations = math.inf
    if work.steps:
        max_operations = MIN_RESCORING_OPERATIONS + RESCORING_OPERATIONS_PER_STEP * work.steps
    grace_seconds = RESCORING_GRACE_SECONDS
    if is_extended:
        max_operations *= EXTENSION_FACTOR
        grace_seconds = EXTENSION_FACTOR * grace_seconds + EXTENSION_TIME_FRACTION * (
            work.deadline - start_time
        )
    deadline = work.deadline + grace_seconds
    return WorkLimit(max_operations, lambda: work.interrupted.is_set() or time.monotonic() > deadline)
