"""This module schedules independent runs of the sampler, and checkpoints their results."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, override

import numpy as np

from gramdsl.api import Node, State, Task, Work
from gramdsl.data.row_table import InputData
from gramdsl.extension.fit_summary import determine_status
from gramdsl.runtime.adapters import validate_outcome_probabilities
from gramdsl.runtime.leaderboard import Leaderboard
from gramdsl_std.families.program.options import ProgramOptions
from gramdsl_std.families.program.restarts import schedule_long_runs, schedule_restarts
from gramdsl_std.families.program.search_results import SAMPLER_PREFIX, SearchResults, get_sampler_state
from gramdsl_std.families.program.space import ProgramSpace


class ProgramSearch:
    """A search for programs on one data set. The constructor compiles the sampler."""

    def __init__(self, options: ProgramOptions, data: InputData) -> None:
        self.options = options
        self.data = data
        self.space = ProgramSpace(options, data)
        self._initial_states: dict[int, State] = {}  # by factor count
        self._advance(self._create_state(self.space.factor_counts[0]), np.random.default_rng(0), 0)

    @override
    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Make a worker construct its own instance, since this one holds memory addresses."""
        return ProgramSearch, (self.options, self.data)

    def run(
        self,
        work: Work,
        should_continue: Callable[[SearchResults], bool] = lambda _: True,
        baseline_log_posterior: float = -math.inf,
    ) -> SearchResults:
        """Search within the budget of `work`, resuming from its checkpoint if it has one.

        `should_continue` is called before each restart. A sampler that keeps draws has no restarts.
        Only a program above `baseline_log_posterior` resets the count of stalled proposals.
        """
        options, sampler, factor_counts = self.options, self.options.sampler, self.space.factor_counts
        keeps_draws = sampler.keeps_draws(self.data)
        checkpoint = work.note(f"programs {self.data.digest}", "chains")
        results = SearchResults(options.keep, keeps_draws, baseline_log_posterior)
        if checkpoint.value:
            results.restore(checkpoint.value, self._expand_state)
            for derivation in results.best_derivations:
                self._validate_program(derivation.factor_count, derivation.nodes, len(derivation.nodes))
            if checkpoint.is_extended:
                results.stalled_proposal_count = 0

        if keeps_draws:
            runs = schedule_long_runs(factor_counts, options.runs if sampler.is_random else 1, work.steps)
            tasks = self._generate_tasks(work, runs, results, lambda _: True)
            concurrent_run_count = len(runs)
        else:
            restarts = schedule_restarts(factor_counts, options.restart, work.steps)
            tasks = self._generate_tasks(work, restarts, results, should_continue)
            concurrent_run_count = len(factor_counts)

        for task in work.run(self._advance, tasks, concurrent_run_count):
            results.record(task)
            if checkpoint.is_due():
                checkpoint.value = results.save(self._compress_state)
            work.show_status(lambda: self._format_progress(results))
            sampler_states = map(get_sampler_state, results.states.values())
            if sum(map(sampler.is_finished, sampler_states)) == concurrent_run_count:
                break
        checkpoint.value = results.save(self._compress_state)
        return results

    def summarize_results(self, results: SearchResults, has_converged: bool) -> dict[str, Any]:
        """Return the search's entries in a model's summary."""
        is_usable = results.proposal_count >= self.options.restart  # the length of the shortest run
        summary: dict[str, Any] = {
            "status": determine_status(has_converged, is_usable).value,
            "proposals": results.proposal_count,
            "runs": results.run_count,
            "chains": self.options.sampler.diagnostics(get_sampler_state(results.best_state)),
            "sequences": self.data.sequences,
        }
        if not (has_converged or is_usable):
            summary["usable_fraction"] = results.proposal_count / self.options.restart
        return summary

    def build_history(self, results: SearchResults) -> dict[str, Any]:
        """Return the summary of each run in `results`, and the traces of the best one, for a report."""
        proposals, log_posteriors = self.options.sampler.traces(get_sampler_state(results.best_state))
        return {
            "restarts": [results.run_summaries[index] for index in sorted(results.run_summaries)],
            "traces": {"proposals": proposals, "log_posteriors": log_posteriors},
        }

    def _generate_tasks(
        self,
        work: Work,
        runs: Iterable[tuple[int, int]],
        results: SearchResults,
        should_continue: Callable[[SearchResults], bool],
    ) -> Iterator[Task]:
        """Yield a task for each of `runs` that `results` does not record as finished."""
        for run_index, (factor_count, steps) in enumerate(runs):
            if run_index not in results.run_summaries:
                if not should_continue(results):
                    return
                yield work.task(run_index, self._create_state(factor_count), steps)
            elif run_index in results.tasks and results.tasks[run_index].done < steps:
                yield replace(results.tasks[run_index], steps=steps)

    def _create_state(self, factor_count: int) -> State:
        """Return the initial state of a run over programs with `factor_count` factors."""
        options = self.options
        sampler_state = options.sampler.start(self.space.get_posterior(factor_count), self.data)
        best, best_nodes = Leaderboard.allocate_arrays(options.keep, factor_count * options.limits.nodes)
        state = {"factors": np.array(factor_count), "best": best, "best_nodes": best_nodes}
        return state | {SAMPLER_PREFIX + name: array for name, array in sampler_state.items()}

    def _compress_state(self, state: State) -> State:
        """Return `state` without its unchanged arrays, such as a sampler's copy of the data."""
        factor_count = int(state["factors"])
        if factor_count not in self._initial_states:
            self._initial_states[factor_count] = self._create_state(factor_count)
        initial_state = self._initial_states[factor_count]
        changed_arrays = {
            name: array for name, array in state.items() if array.tobytes() != initial_state[name].tobytes()
        }
        return changed_arrays | {"factors": state["factors"]}

    def _expand_state(self, changed_arrays: State) -> State:
        """Invert `_compress_state`. Raise `ValueError` if a kernel could not safely use the result."""
        factor_count = int(changed_arrays["factors"])
        initial_state = self._create_state(factor_count)
        state = {name: changed_arrays.get(name, array) for name, array in initial_state.items()}
        for name, array in state.items():
            if (array.shape, array.dtype) != (initial_state[name].shape, initial_state[name].dtype):
                raise ValueError(f"the array `{name}` has the wrong shape or type for the sampler")
        for nodes, node_count in zip(state["best_nodes"], state["best"]["size"].tolist(), strict=True):
            if node_count:
                self._validate_program(factor_count, nodes, node_count)
        validate_program = partial(self._validate_program, factor_count)
        self.options.sampler.check_state(get_sampler_state(state), validate_program)
        return state

    def _validate_program(self, factor_count: int, nodes: np.ndarray, node_count: int) -> None:
        """Raise `ValueError` unless the first `node_count` of `nodes` are a derivation of the grammar."""
        max_nodes = min(len(nodes), factor_count * self.options.limits.nodes)
        is_in_bounds = nodes.dtype == Node.array(0).dtype and 0 < node_count <= max_nodes
        if not (
            is_in_bounds and self.space.grammars[factor_count].grammar.measure_derivation(nodes[:node_count])
        ):
            raise ValueError("a program is not a derivation of its grammar")

    def _advance(self, state: State, generator: np.random.Generator, steps: int) -> None:
        """Make `steps` proposals, updating a run's `state` in place."""
        posterior = self.space.get_posterior(int(state["factors"]))
        posterior.leaderboard = Leaderboard(state["best"], state["best_nodes"])
        self.options.sampler.advance(posterior, get_sampler_state(state), generator, steps)
        validate_outcome_probabilities(posterior.evaluator.machine.arena)

    def _format_progress(self, results: SearchResults) -> str:
        text = f"{results.proposal_count:,} proposals"
        if results.best_derivations:
            best = results.best_derivations[0]
            program = self.space.decode_program(best)
            text += f"; best log posterior {best.log_posterior:,.1f}\n{program.indented_text}"
        return text
