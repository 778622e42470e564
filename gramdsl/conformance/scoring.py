"""This module checks priors and likelihoods."""

import numpy as np

from gramdsl.conformance.common import (
    UNSEEN_SYMBOL,
    ConformanceError,
    assert_true,
    check_log_probabilities,
    check_total_probability,
    enter_check,
    enumerate_short_strings,
    is_close,
)
from gramdsl.conformance.program_space import (
    DEFAULT_SPEC,
    LIMITS,
    ProgramSpace,
    check_entry_method,
    check_likelihood_sum,
)
from gramdsl.conformance.row_likelihoods import ExampleRows, check_row_likelihood, generate_default_cases
from gramdsl.data.dataset import Dataset
from gramdsl.extension.program_search import Likelihood, Prior, RowLikelihood, Scorer
from gramdsl.extension.registry import Registry
from gramdsl.runtime.machine import Machine


def check_prior(prior: Prior, *, spec: str = DEFAULT_SPEC, registry: Registry | None = None) -> None:
    """Check `prior` on the small programs of `spec`, which has a `hypotheses` block and its `data`."""
    __tracebackhide__ = True
    with enter_check(Prior, prior, registry) as registry:
        for factor_count, description in (1, "one factor"), (2, "two factors"):
            space = ProgramSpace(spec, registry, factor_count)
            log_prior = prior.bind(space.tables)
            check_entry_method(log_prior, "the result of `bind`")
            original_nodes = [np.array(program.nodes) for program in space.programs]
            scores = space.check_score_functions(space.programs, log_prior, prior.bind(space.tables))
            for program, nodes in zip(space.programs, original_nodes, strict=True):
                assert_true(np.array_equal(np.asarray(program.nodes), nodes), "it modified a program")
            check_total_probability(scores, f"{len(scores):,} programs with {description}")


def check_likelihood(
    likelihood: Likelihood,
    *,
    spec: str | None = None,
    rows: ExampleRows = (),
    registry: Registry | None = None,
) -> None:
    """Check `likelihood` on the small programs of the `hypotheses` block in `spec`.

    The observations are the `data` of `spec`, or for a `RowLikelihood` the tuples in `rows`.
    """
    __tracebackhide__ = True
    with enter_check(Likelihood, likelihood, registry) as registry:
        assert_true(spec or not rows, "`rows` need a `spec`, which gives their types")
        cases = [(spec or DEFAULT_SPEC, rows)]
        if isinstance(likelihood, RowLikelihood) and not spec:
            cases = list(generate_default_cases(likelihood))
        signature_errors = []
        for spec_text, example_rows in cases:
            space = ProgramSpace(spec_text, registry)
            try:
                likelihood.check(space.signature)
            except ValueError as error:
                signature_errors.append(error)
            else:
                _check_candidates(likelihood, space, example_rows, registry)
        if len(signature_errors) == len(cases):
            raise ConformanceError(f"{signature_errors[-1]}; pass a `spec` that it can score")


def _check_candidates(
    likelihood: Likelihood, space: ProgramSpace, rows: ExampleRows, registry: Registry
) -> None:
    """Check `likelihood`, and each candidate for its `auto` options, on `space`."""
    assert_true(likelihood.settings(), "`settings` must return at least one likelihood")
    for candidate in dict.fromkeys([likelihood, *likelihood.settings()]):
        if isinstance(candidate, RowLikelihood):
            check_row_likelihood(candidate, space, rows, registry)
        else:
            _check_sequence_likelihood(candidate, space)


def _check_sequence_likelihood(likelihood: Likelihood, space: ProgramSpace) -> None:
    """Check that `likelihood` scores each sequence independently, with a total probability of at most 1."""
    data = space.data
    load_program = space.create_loader(space.create_machine(), likelihood.has_inputs)
    create_scorer = likelihood.prepare(data, len(data.alphabet), LIMITS)
    scorer = create_scorer()
    log_likelihoods = space.check_log_likelihoods(scorer, create_scorer(), load_program)

    short_strings = enumerate_short_strings(data.alphabet).extend_alphabet(data.alphabet)
    first_sequence = data.sequence(0)
    unseen_data = Dataset.of(
        [[UNSEEN_SYMBOL], [*first_sequence, UNSEEN_SYMBOL], first_sequence]
    ).extend_alphabet(data.alphabet)
    short_scorer = likelihood.prepare(short_strings, len(data.alphabet), LIMITS)()
    unseen_scorer = likelihood.prepare(unseen_data, len(data.alphabet), LIMITS)()
    for program, log_likelihood in zip(space.program_subset, log_likelihoods, strict=True):
        text = space.format_program(program)
        machine = load_program(program)
        scores = _compute_scores(scorer, machine, data)
        short_scores = _compute_scores(short_scorer, machine, short_strings)
        unseen_scores = _compute_scores(unseen_scorer, machine, unseen_data)
        check_likelihood_sum(log_likelihood, scores @ data.counts, text)
        message = f"a sequence's score depends on the other sequences, for {text}"
        assert_true(is_close(scores[0], unseen_scores[-1]), message)
        check_total_probability(short_scores, f"short strings, for {text},")


def _compute_scores(scorer: Scorer, machine: Machine, data: Dataset) -> np.ndarray:
    scores = np.copy(scorer.log_probabilities(machine))  # A scorer may reuse its array.
    check_log_probabilities(scores, data)
    return scores
