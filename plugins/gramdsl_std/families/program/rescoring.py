"""This module ranks the best programs of a search on all the data, free of the search's limits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gramdsl.api import Likelihood
from gramdsl.compiler.programs import CheckedProgram
from gramdsl_std.families.program.assessment import ProgramAssessor
from gramdsl_std.families.program.execution import WIDE_LIMIT_STEPS
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.scoring import ProgramScorer
from gramdsl_std.families.program.work_limit import WorkLimit

ENUMERATION_STEPS = 250_000  # for each program that cannot be parsed
LENGTH_TOLERANCE = 1.0  # nats between the bounds of a description length that counts as exact


class ProgramCandidate(NamedTuple):
    """A program to be ranked."""

    program: CheckedProgram
    log_prior: float


@dataclass(frozen=True)
class _RescoredCandidate:
    """A candidate with bounds on its description length."""

    candidate: ProgramCandidate
    likelihood: Likelihood  # the candidate likelihood that scores the program highest
    log_likelihood: float  # a lower bound
    description_length: float  # an upper bound
    min_description_length: float


@dataclass(frozen=True)
class ProgramRanking:
    """The result of `rank_candidates`."""

    options: ProgramOptions  # with the best program's likelihood
    programs: list[dict[str, Any]]  # their entries in the summary, best first
    is_certain: bool  # whether exact scores would give the same best program and description length


def rank_candidates(
    candidates: Iterable[ProgramCandidate],
    assessor: ProgramAssessor,
    create_limit: Callable[[bool], WorkLimit],
    competing_length: float,
) -> ProgramRanking:
    """Rank `candidates` by log posterior if the sampler is exact, and otherwise by description length.

    A description length that can only be bounded counts as its upper bound, which a code does achieve.
    If its bounds contain `competing_length`, the shortest of the other models, it is computed again under
    `create_limit(True)`, an extended limit. Every other stage runs under `create_limit(False)`.
    """
    options = assessor.options
    ranked = sorted(
        candidates, key=lambda entry: -entry.log_prior - assessor.compute_log_likelihood(entry.program)
    )
    limit = create_limit(False)
    rescored = [_rescore_candidate(ranked[0], assessor, limit)]
    is_complete = True
    if not options.sampler.is_exact:
        for candidate in ranked[1:]:
            if limit.is_reached():
                is_complete = False
                break
            rescored.append(_rescore_candidate(candidate, assessor, limit))
    _resolve_overlaps(rescored, assessor, create_limit(True), competing_length)
    if not options.sampler.is_exact:
        ranked = [entry.candidate for entry in sorted(rescored, key=lambda entry: entry.description_length)]

    contenders = _list_contenders(rescored)
    best = contenders[-1]
    if best.likelihood != options.likelihood:
        options = replace(options, likelihood=best.likelihood)
        assessor = ProgramAssessor(options, assessor.alphabet, assessor.data)
    limit = create_limit(False)
    programs = [assessor.summarize_program(*candidate, limit) for candidate in ranked[: options.keep]]
    programs[0] |= {"description_length": best.description_length, "full_log_likelihood": best.log_likelihood}
    min_length = min(entry.min_description_length for entry in contenders)
    has_exact_length = min_length >= best.description_length - LENGTH_TOLERANCE
    if not has_exact_length:
        programs[0]["min_description_length"] = min_length
    return ProgramRanking(options, programs, is_complete and has_exact_length)


def _list_contenders(rescored: list[_RescoredCandidate]) -> list[_RescoredCandidate]:
    """Return the entries of `rescored` up to the one with the shortest description, which comes last.

    The rest also rank below it under the search's limits, which truncate all programs alike.
    """
    best_index = min(range(len(rescored)), key=lambda index: rescored[index].description_length)
    return rescored[: best_index + 1]


def _resolve_overlaps(
    rescored: list[_RescoredCandidate], assessor: ProgramAssessor, limit: WorkLimit, competing_length: float
) -> None:
    """Narrow the bounds in `rescored`, in place, until it is known if any is below `competing_length`."""
    for index, entry in reversed(list(enumerate(_list_contenders(rescored)))):
        if limit.is_reached() or any(other.description_length <= competing_length for other in rescored):
            return
        if entry.min_description_length < competing_length:
            repeated = _rescore_candidate(entry.candidate, assessor, limit, WIDE_LIMIT_STEPS)
            shorter = min(entry, repeated, key=lambda result: result.description_length)
            min_length = max(entry.min_description_length, repeated.min_description_length)
            rescored[index] = replace(shorter, min_description_length=min_length)


def _rescore_candidate(
    candidate: ProgramCandidate,
    assessor: ProgramAssessor,
    limit: WorkLimit,
    enumeration_steps: int = ENUMERATION_STEPS,
) -> _RescoredCandidate:
    """Bound the description length of `candidate`, under the best values of any `auto` options."""
    data, options = assessor.data, assessor.options
    likelihoods = options.likelihood.settings()
    scorer = ProgramScorer(candidate.program, assessor.alphabet, options.limits)
    bounds = scorer.compute_bounds(likelihoods, data, enumeration_steps, limit)
    lower_totals = [float(likelihood_bounds.lower @ data.counts) for likelihood_bounds in bounds]
    upper_total = max(float(likelihood_bounds.upper @ data.counts) for likelihood_bounds in bounds)
    log_likelihood = max(lower_totals)
    program_length = assessor.compute_constant_penalty(candidate.program) - candidate.log_prior
    return _RescoredCandidate(
        candidate,
        likelihoods[lower_totals.index(log_likelihood)],
        log_likelihood,
        program_length - log_likelihood,
        program_length - upper_total,
    )
