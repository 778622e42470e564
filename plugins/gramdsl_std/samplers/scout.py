"""This module searches for the best program on a surrogate posterior, which is far faster than sampling.

The chains run on the surrogate likelihood, under tight limits, with every real constant at the middle of its
range. Periodically, their best program has its constants fitted, and is scored under the spec's own model.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.api import (
    Dataset,
    Machine,
    Posterior,
    Program,
    Sampler,
    State,
    Tables,
    compile_kernel,
    entry,
    option,
)
from gramdsl.data.row_table import InputData, require_sequences
from gramdsl.runtime.leaderboard import Leaderboard
from gramdsl.runtime.posterior import Evaluator, LikelihoodCacheEntry
from gramdsl_std.samplers.proposal_table import MoveOptions
from gramdsl_std.samplers.surrogate import MAX_TARGET_LENGTH, SurrogateLikelihood, select_targets
from gramdsl_std.samplers.tempering import Tempering, count_proposals

# Each run samples its surrogate's settings, one from each of these.
TARGET_COUNTS = 16, 24
TOTAL_WEIGHTS = 15, 30  # the effective sample size
NOISE_RATES = 0.05, 0.2

MAX_TEMPERATURE = 20
PARSIMONY = 0.35
LIKELIHOOD_CACHE_SIZE = 2**14
MAX_SUBMISSION_INTERVAL = 8192  # proposals
SEARCH_STEPS_PER_TARGET = 4  # of the interpreter

# These apply to fitting the constants.
FIT_TARGET_COUNT = 40
FIT_NOISE_RATE = 1e-3
FIT_STEPS_PER_TARGET = 8
FIT_PASS_COUNT = 7
FIT_GRID_SIZE = 192  # the step size, a third of the range, is halved down to one cell of this grid


@dataclass(frozen=True)
class Scout(Sampler):
    """This heuristic searches for the best program. Its programs are not samples from the posterior."""

    name = "scout"
    is_exact = False

    factors: int = option(2, help="the maximum number of factors in the programs that it tries", least=1)
    chains: int = option(6, help="the number of chains, each at its own temperature", least=1, most=1000)
    moves: MoveOptions = option(MoveOptions(), help="the weights of the proposals")

    @property
    def _tempering(self) -> Tempering:
        return Tempering(
            chains=self.chains,
            hottest=MAX_TEMPERATURE,
            ladder="geometric",
            parsimony=PARSIMONY,
            moves=replace(self.moves, nudge=0),
            draws=0,
        )

    @override
    def factor_counts(self, allowed: range) -> range:
        within_limit = sum(count <= self.factors for count in allowed)
        return allowed[: max(within_limit, 1)]

    @override
    def start(self, posterior: Posterior, data: InputData) -> State:
        for function in _score_and_submit, _fit_constants, SurrogateLikelihood.log_likelihood:
            compile_kernel(function)
        targets, masks = _get_targets(require_sequences(data))
        best, best_nodes = Leaderboard.allocate_arrays(1, posterior.most_nodes * posterior.tables.factors)
        return self._tempering.start(posterior, data) | {
            "targets": targets,
            "masks": masks,
            "best": best,
            "best_nodes": best_nodes,
            "submitted_hash": np.zeros(1, int),
            "likelihood_cache": LikelihoodCacheEntry.array(LIKELIHOOD_CACHE_SIZE),
            "surrogate_settings": np.zeros(3),
        }

    @override
    def advance(self, posterior: Posterior, state: State, generator: np.random.Generator, steps: int) -> None:
        settings = state["surrogate_settings"]
        if not settings.any():
            settings[:] = [generator.choice(values) for values in (TARGET_COUNTS, TOTAL_WEIGHTS, NOISE_RATES)]
        likelihood = _create_search_likelihood(state)
        tables = _center_constants(posterior.tables)
        surrogate = _create_surrogate(posterior, likelihood, state["likelihood_cache"], tables)
        surrogate.leaderboard = Leaderboard(state["best"], state["best_nodes"])

        step = count_proposals(state)
        stop_step = step + steps
        while True:  # at least once, since advancing by zero steps compiles the kernels
            submission_step = _find_next_submission(step)
            end_step = min(submission_step, stop_step)
            with _tighten_limits(posterior.evaluator.machine, likelihood, SEARCH_STEPS_PER_TARGET):
                self._tempering.advance(surrogate, state, generator, end_step - step)
            step = end_step
            if step == submission_step:
                _submit_best_program(posterior, state)
            if step == stop_step:
                return

    @override
    def check_state(self, state: State, check_program: Callable[[np.ndarray, int], None]) -> None:
        self._tempering.check_state(state, check_program)
        for length in state["targets"]["length"].tolist():
            if not 0 <= length <= MAX_TARGET_LENGTH:
                raise ValueError(f"a target's length must be between 0 and {MAX_TARGET_LENGTH}, got {length}")
        if size := int(state["best"]["size"][0]):
            check_program(state["best_nodes"][0], size)

    @override
    def diagnostics(self, state: State) -> dict[str, list[float]]:
        return self._tempering.diagnostics(state)

    @override
    def traces(self, state: State) -> tuple[list[int], list[list[float]]]:
        return self._tempering.traces(state)


@functools.lru_cache(maxsize=1)
def _get_targets(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    return select_targets(data, FIT_TARGET_COUNT)


def _compute_other_weight(targets: np.ndarray) -> float:
    """Return the fraction of the data that is not among `targets`."""
    return float(max(1 - targets["weight"].sum(), 0))


def _create_search_likelihood(state: State) -> SurrogateLikelihood:
    """Return the surrogate likelihood for the settings in `state`. Square roots flatten its weights."""
    target_count, total_weight, noise_rate = state["surrogate_settings"].tolist()
    targets = state["targets"][: int(target_count)].copy()
    masks = state["masks"][:, : int(target_count)].copy()
    weights = np.append(targets["weight"], _compute_other_weight(targets)) ** 0.5
    weights = weights * total_weight / weights.sum()
    targets["weight"] = weights[:-1]
    return SurrogateLikelihood(targets, masks, weights[-1], noise_rate)


def _find_next_submission(step: int) -> int:
    """Return the first step after `step` that is a power of two or a multiple of the maximum interval."""
    next_multiple = (step // MAX_SUBMISSION_INTERVAL + 1) * MAX_SUBMISSION_INTERVAL
    return min(1 << step.bit_length(), next_multiple)


def _submit_best_program(posterior: Posterior, state: State) -> None:
    """Fit the constants of the best program in `state`, if it is new, and submit it to `posterior`."""
    _, program_hash, size = state["best"][0].tolist()
    if not size or program_hash == state["submitted_hash"][0]:
        return
    state["submitted_hash"][0] = program_hash
    targets = state["targets"].copy()
    likelihood = SurrogateLikelihood(targets, state["masks"], _compute_other_weight(targets), FIT_NOISE_RATE)
    surrogate = _create_surrogate(posterior, likelihood, LikelihoodCacheEntry.array(1), posterior.tables)
    program = Program(nodes=state["best_nodes"][0].copy(), size=size)
    with _tighten_limits(posterior.evaluator.machine, likelihood, FIT_STEPS_PER_TARGET):
        _fit_constants(surrogate, program)
    _score_and_submit(posterior, program)


@functools.lru_cache(maxsize=64)
def _center_constants(tables: Tables) -> Tables:
    """Return a copy of `tables` in which the range of each real constant is reduced to its midpoint."""
    rules = np.array(tables.rules)
    rules["low"] += rules["width"] / 2
    rules["width"] *= 1e-100  # a width of zero would mean that the rule has no constant
    fields = {name: getattr(tables, name) for name in Tables.__annotations__}
    return Tables(**fields | {"rules": rules})


def _create_surrogate(
    posterior: Posterior, likelihood: SurrogateLikelihood, cache: np.ndarray, tables: Tables
) -> Posterior:
    """Return a copy of `posterior` that uses `likelihood`, the likelihood cache `cache`, and `tables`."""
    machine = posterior.evaluator.machine
    evaluator = Evaluator(machine=machine, likelihood=likelihood.log_likelihood, likelihood_cache=cache)
    fields = {name: getattr(posterior, name) for name in Posterior.__annotations__}
    return Posterior(**fields | {"evaluator": evaluator, "tables": tables})


@contextlib.contextmanager
def _tighten_limits(
    machine: Machine, likelihood: SurrogateLikelihood, steps_per_target: int
) -> Iterator[None]:
    """Temporarily lower the limits of `machine` to just enough to produce the targets of `likelihood`."""
    max_steps = machine.max_steps
    max_length = machine.arena.max_string_length
    max_calls = machine.runner.max_calls
    targets = np.asarray(likelihood.targets)
    max_target_length = int(targets["length"].max())
    machine.max_steps = min(max_steps, steps_per_target * len(targets) + 8)
    machine.arena.max_string_length = min(max_length, 2 * max_target_length + 4)
    machine.runner.max_calls = min(max_calls, max_target_length + 4)
    try:
        yield
    finally:
        machine.max_steps = max_steps
        machine.arena.max_string_length = max_length
        machine.runner.max_calls = max_calls


@entry
def _fit_constants(posterior: Posterior, program: Program) -> None:
    """Maximise the likelihood of `posterior` over the real constants of `program`, by coordinate search."""
    best_score = posterior.log_likelihood(program)
    step = 1 / 3
    for _ in range(FIT_PASS_COUNT):
        for attempt in range(2 * program.size):  # each node is tried downwards, then upwards
            node = program.nodes[attempt // 2]
            rule = posterior.tables.rules[node.rule]
            if not rule.width:
                continue
            previous_constant = node.constant
            fraction = (previous_constant - rule.low) / rule.width + (step if attempt % 2 else -step)
            grid_index = min(max(round(fraction * FIT_GRID_SIZE), 1), FIT_GRID_SIZE - 1)
            node.constant = rule.low + rule.width * (grid_index / FIT_GRID_SIZE)
            score = posterior.log_likelihood(program)
            if score > best_score:
                best_score = score
            else:
                node.constant = previous_constant
        step /= 2


@entry
def _score_and_submit(posterior: Posterior, program: Program) -> None:
    """Submit `program` to the leaderboard of `posterior`, with its log posterior."""
    posterior.visit(program, posterior.log_prior(program) + posterior.log_likelihood(program))
