"""This module checks a sampler against a posterior that is computed exactly by enumeration."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from gramdsl.conformance.common import (
    ROUNDING_TOLERANCE,
    ConformanceError,
    assert_true,
    enter_check,
    is_close,
    is_within_sampling_error,
)
from gramdsl.conformance.program_space import DEFAULT_SPEC, LIMITS, ProgramSpace, compute_log_posterior
from gramdsl.data.dataset import Dataset
from gramdsl.execution.work import State
from gramdsl.extension.program_search import Likelihood, Prior, Sampler
from gramdsl.extension.registry import Registry
from gramdsl.runtime.posterior import Posterior

SLICE_STEP_COUNTS = 1, 2, 0, 97, 400
BATCH_COUNT = 30
BATCH_SIZE = 60
MIN_DRAW_COUNT = 5 * BATCH_COUNT
THINNING_STEPS = 200
BURN_IN_STEPS = 10 * THINNING_STEPS
COMPARED_PROGRAM_COUNT = 8
LOG_EVIDENCE_TOLERANCE = 0.1  # for an estimate, in nats


def check_sampler(
    sampler: Sampler,
    *,
    current: Callable[[State], np.ndarray] | None = None,
    steps: int = 20_000,
    registry: Registry | None = None,
) -> None:
    """Check that `sampler` is reproducible, and finds the best of about 100 programs within `steps` steps.

    `current` returns the nodes of a state's current program. If it is passed, the frequency of each program
    is compared with the posterior.
    """
    __tracebackhide__ = True
    with enter_check(Sampler, sampler, registry) as registry:
        tester = _SamplerTester(sampler, registry)
        tester.check_reproducibility()
        tester.check_search(steps)
        if sampler.keeps_draws(tester.space.data):
            tester.check_draws()
        if current:
            tester.check_frequencies(tester.sample_batches(current))


class _SamplerTester:
    """This class runs a sampler on the default program space. Programs are identified by their text."""

    def __init__(self, sampler: Sampler, registry: Registry) -> None:
        self.sampler = sampler
        self.space = ProgramSpace(DEFAULT_SPEC, registry)
        if (
            not sampler.is_exact
        ):  # It may use a surrogate likelihood, so the best program needs a wide margin.
            self.space.data = Dataset.of(["ab", "b"], [20, 1])
        data = self.space.data
        self._prior = registry.find(Prior, "fixed")()
        likelihood = registry.find(Likelihood, "tail_noise")(0.3)  # type: ignore[call-arg]
        self._create_scorer = likelihood.prepare(data, len(data.alphabet), LIMITS)
        posterior = self._create_posterior()
        self._exact_scores = {
            self.space.format_program(program): compute_log_posterior(posterior, program)
            for program in self.space.programs
        }
        self._log_evidence = np.logaddexp.reduce(list(self._exact_scores.values()))

    def check_reproducibility(self) -> None:
        """Check that the result depends on the seed and the total step count alone."""
        expected = self._compute_snapshot([sum(SLICE_STEP_COUNTS)])
        assert_true(
            self._compute_snapshot([sum(SLICE_STEP_COUNTS)]) == expected,
            "two runs with the same seed differ: `advance` must depend only on `state` and `generator`",
        )
        assert_true(
            self._compute_snapshot(SLICE_STEP_COUNTS) == expected,
            "several calls of `advance` must equal one call with their total of `steps`",
        )

    def check_search(self, steps: int) -> None:
        """Check the leaderboard, diagnostics and traces after `steps` steps."""
        state, posterior = self._run_sampler([steps])
        scores = self._read_leaderboard(posterior)
        for text, score in scores.items():
            assert_true(
                text in self._exact_scores, f"it visited {text}, which is outside the grammar or the limits"
            )
            expected = self._exact_scores[text]
            message = f"it passed `visit` a log posterior of {score} for {text}, expected {expected}"
            assert_true(is_close(score, expected), message)
        best_text = max(self._exact_scores, key=self._exact_scores.__getitem__)
        assert_true(
            best_text in scores, f"in {steps:,} steps it never passed `visit` the best program, {best_text}"
        )

        column_lengths = set(map(len, self.sampler.diagnostics(state).values()))
        assert_true(len(column_lengths) <= 1, "the columns of `diagnostics` differ in length")
        proposal_counts, traces = self.sampler.traces(state)
        is_aligned = all(len(trace) == len(proposal_counts) for trace in traces)
        assert_true(is_aligned, "each of `traces` must have one value per proposal count")

    def check_draws(self) -> None:
        """Compare the draws and the evidence of a long run with the exact posterior."""
        state, _ = self._run_sampler([BATCH_COUNT * BATCH_SIZE * THINNING_STEPS])
        chain = self.sampler.draws_of(state)
        if chain is None:
            raise ConformanceError("`keeps_draws` is true, so `draws_of` must return a `Chain`")
        texts = [self.space.format_nodes(np.array(nodes)) for nodes in chain.derivations]
        scores = chain.log_priors + chain.log_likelihoods
        expected_scores = [self._exact_scores.get(text, np.nan) for text in texts]
        assert_true(
            len(scores) == len(texts) and is_close(scores, expected_scores),
            "its `Chain` has the wrong log priors or log likelihoods for its derivations",
        )
        if chain.is_enumeration:
            assert_true(
                len(set(texts)) == len(texts), "a `Chain` with `is_enumeration` must have each program once"
            )
        else:
            message = f"it kept {len(texts)} draws, and this check needs at least {MIN_DRAW_COUNT}"
            assert_true(len(texts) >= MIN_DRAW_COUNT, message)
            self.check_frequencies([batch.tolist() for batch in np.array_split(np.array(texts), BATCH_COUNT)])
        if chain.log_evidence is not None:
            tolerance = ROUNDING_TOLERANCE if chain.is_enumeration else LOG_EVIDENCE_TOLERANCE
            assert_true(
                abs(chain.log_evidence - self._log_evidence) <= tolerance,
                f"its log evidence is {chain.log_evidence:.4f}, expected {self._log_evidence:.4f}",
            )

    def sample_batches(self, get_current_nodes: Callable[[State], np.ndarray]) -> list[list[str]]:
        """Return batches of the programs that `get_current_nodes` gives along a thinned chain."""
        state, posterior = self._run_sampler([BURN_IN_STEPS])
        generator = np.random.default_rng(2)

        def sample_program() -> str:
            self.sampler.advance(posterior, state, generator, THINNING_STEPS)
            return self.space.format_nodes(np.array(get_current_nodes(state)))

        return [[sample_program() for _ in range(BATCH_SIZE)] for _ in range(BATCH_COUNT)]

    def check_frequencies(self, batches: list[list[str]]) -> None:
        """Compare `batches` with the posterior: each of the most probable programs, and the rest pooled."""
        ranked_texts = sorted(self._exact_scores, key=self._exact_scores.__getitem__, reverse=True)
        groups = {text: [text] for text in ranked_texts[:COMPARED_PROGRAM_COUNT]}
        groups["the improbable programs"] = ranked_texts[COMPARED_PROGRAM_COUNT:]
        for description, texts in groups.items():
            probability = sum(np.exp(self._exact_scores[text] - self._log_evidence) for text in texts)
            frequencies = np.array([np.isin(batch, texts).mean() for batch in batches])
            batch_means_error = frequencies.std(ddof=1) / np.sqrt(len(batches))
            binomial_error = np.sqrt(probability * (1 - probability) / sum(map(len, batches)))
            assert_true(
                is_within_sampling_error(
                    frequencies.mean(), probability, max(batch_means_error, binomial_error)
                ),
                f"the frequency of {description} is {frequencies.mean():.1%}, "
                f"but the posterior probability is {probability:.1%}",
            )

    def _create_posterior(self) -> Posterior:
        return self.space.create_posterior(self._prior, self._create_scorer())

    def _run_sampler(self, step_counts: Sequence[int]) -> tuple[State, Posterior]:
        """Call `advance` for each of `step_counts`, with a new posterior and a copied state as in a run."""
        generator = np.random.default_rng(1)
        posterior = self._create_posterior()
        state = self.sampler.start(posterior, self.space.data)
        leaderboard = posterior.leaderboard
        for steps in step_counts:
            is_numeric = all(
                isinstance(array, np.ndarray) and not array.dtype.hasobject for array in state.values()
            )
            assert_true(is_numeric, "its state must hold only NumPy arrays of numbers")
            state = copy.deepcopy(state)
            posterior = self._create_posterior()
            posterior.leaderboard = leaderboard
            original_arrays = dict(state)
            self.sampler.advance(posterior, state, generator, steps)
            assert_true(
                state.keys() == original_arrays.keys()
                and all(state[key] is original_arrays[key] for key in state),
                "`advance` must change the state's arrays in place, as `state[name][...] = `",
            )
        return state, posterior

    def _compute_snapshot(self, step_counts: Sequence[int]) -> tuple[dict[str, float], dict[str, str]]:
        """Return the leaderboard and the state after `step_counts`. The state is text, so NaNs are equal."""
        state, posterior = self._run_sampler(step_counts)
        return self._read_leaderboard(posterior), {key: repr(array.tolist()) for key, array in state.items()}

    def _read_leaderboard(self, posterior: Posterior) -> dict[str, float]:
        """Return the log posterior of each program on the leaderboard of `posterior`."""
        leaderboard = posterior.leaderboard
        entries = np.asarray(leaderboard.entries)[["log_posterior", "size"]].tolist()
        return {
            self.space.format_nodes(nodes[:size]): score
            for (score, size), nodes in zip(entries, np.asarray(leaderboard.nodes), strict=True)
            if size
        }
