"""This module accumulates the results of a search's runs, independently of the order in which they report."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gramdsl.api import State, Task

SAMPLER_PREFIX = "sampler."  # of the sampler's own keys in a run's state
MIN_IMPROVEMENT = 1  # nats of log posterior that reset the count of stalled proposals


@dataclass(frozen=True, order=True)
class ScoredDerivation:
    """A program that a run visited. Instances are ordered by log posterior, and then by hash."""

    log_posterior: float
    program_hash: int
    factor_count: int = field(compare=False)
    nodes: np.ndarray = field(compare=False)

    def save(self) -> dict[str, Any]:
        """Return the fields under the keys of the checkpoint format."""
        return {
            "log_posterior": self.log_posterior,
            "spelling": self.program_hash,
            "factors": self.factor_count,
            "nodes": self.nodes,
        }

    @classmethod
    def load(cls, saved: dict[str, Any]) -> ScoredDerivation:
        return cls(saved["log_posterior"], saved["spelling"], saved["factors"], saved["nodes"])


class SearchResults:
    """The best programs over all runs of a search, and the progress of each run."""

    def __init__(
        self, max_programs: int, retains_states: bool = False, baseline_log_posterior: float = -math.inf
    ) -> None:
        """A program that does not exceed `baseline_log_posterior` is not counted as an improvement."""
        self.proposal_count = 0
        self.stalled_proposal_count = 0  # since the best log posterior last rose by `MIN_IMPROVEMENT`
        self.best_derivations: list[ScoredDerivation] = []  # best first
        self.best_state: State = {}  # the latest state of the run that found the best program
        self.run_summaries: dict[int, dict[str, float]] = {}  # by run index
        self.tasks: dict[int, Task] = {}  # the latest of each run that is unfinished or retained
        self._max_programs = max_programs
        self._retains_states = retains_states
        self._baseline_log_posterior = baseline_log_posterior
        self._best_key = -math.inf, 0  # the log posterior and the negated run index

    @property
    def run_count(self) -> int:
        return len(self.run_summaries)

    @property
    def states(self) -> dict[int, State]:
        """The latest state of each run, in order of run index. It is empty unless states are retained."""
        if not self._retains_states:
            return {}
        return {run_index: self.tasks[run_index].state for run_index in sorted(self.tasks)}

    def record(self, task: Task) -> None:
        """Add the progress that `task` has made since its run last reported."""
        previous_task = self.tasks.pop(task.number, replace(task, done=0))
        new_proposal_count = task.done - previous_task.done
        self.proposal_count += new_proposal_count
        if task.done < task.steps or self._retains_states:
            self.tasks[task.number] = task

        log_posterior = float(task.state["best"]["log_posterior"].max())
        self.run_summaries[task.number] = {
            "factors": int(task.state["factors"]),
            "proposals": task.done,
            "log_posterior": log_posterior,
        }
        if log_posterior > max(self._best_key[0], self._baseline_log_posterior) + MIN_IMPROVEMENT:
            self.stalled_proposal_count = 0
        else:
            self.stalled_proposal_count += new_proposal_count
        key = log_posterior, -task.number
        if key >= self._best_key:
            self._best_key = key
            self.best_state = task.state
        self._merge_programs(task.state)

    def save(self, compress_state: Callable[[State], State]) -> dict[str, Any]:
        """Return the content of a checkpoint, with `compress_state` applied to each run's state."""
        return {
            "waited": self.stalled_proposal_count,
            "ranked": [derivation.save() for derivation in self.best_derivations],
            "lead": self._best_key,
            "leader": compress_state(self.best_state),
            "restarts": list(self.run_summaries.items()),
            "tasks": [vars(task) | {"state": compress_state(task.state)} for task in self.tasks.values()],
        }

    def restore(self, saved: dict[str, Any], expand_state: Callable[[State], State]) -> None:
        """Load the result of `save`. `expand_state` is the inverse of its `compress_state`."""
        tasks = [Task(**fields | {"state": expand_state(fields["state"])}) for fields in saved["tasks"]]
        self.tasks = {task.number: task for task in tasks}
        self.best_state = expand_state(saved["leader"])
        self.best_derivations = list(map(ScoredDerivation.load, saved["ranked"]))
        self.run_summaries = dict(saved["restarts"])
        self.proposal_count = int(sum(summary["proposals"] for summary in self.run_summaries.values()))
        self.stalled_proposal_count = saved["waited"]
        self._best_key = tuple(saved["lead"])

    def _merge_programs(self, state: State) -> None:
        """Merge the best programs in a run's `state` into `ranked`."""
        by_hash = {derivation.program_hash: derivation for derivation in self.best_derivations}
        is_full = len(by_hash) == self._max_programs
        min_log_posterior = self.best_derivations[-1].log_posterior if is_full else -math.inf
        for index, (log_posterior, program_hash, node_count) in enumerate(state["best"].tolist()):
            if node_count and log_posterior >= min_log_posterior:
                nodes = state["best_nodes"][index, :node_count].copy()
                derivation = ScoredDerivation(log_posterior, program_hash, int(state["factors"]), nodes)
                previous = by_hash.get(program_hash, derivation)
                by_hash[program_hash] = max(previous, derivation, key=_get_tiebreak_key)
        self.best_derivations = sorted(by_hash.values(), reverse=True)[: self._max_programs]


def _get_tiebreak_key(derivation: ScoredDerivation) -> tuple[float, list[float]]:
    """Return a key that orders programs of one hash, which differ only in their real constants."""
    return derivation.log_posterior, derivation.nodes["constant"].tolist()


def get_sampler_state(state: State) -> State:
    """Return the sampler's part of a run's `state`, sharing its arrays."""
    return {
        name.removeprefix(SAMPLER_PREFIX): array
        for name, array in state.items()
        if name.startswith(SAMPLER_PREFIX)
    }
