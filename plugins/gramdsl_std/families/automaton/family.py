"""The options of `automaton(...)`, and its fit."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, override

from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.algorithms.estimation.criteria import compute_criteria
from gramdsl.algorithms.estimation.rule_sampling import Rewriter
from gramdsl.algorithms.state_merging import selection
from gramdsl.algorithms.state_merging.prefix_tree import build_prefix_tree
from gramdsl.algorithms.state_merging.transitions import TransitionCounts, count_prefixes
from gramdsl.api import Dataset, Family, InputError, Model, Registry, Work, compile_kernel, option
from gramdsl.extension.fit_summary import determine_status
from gramdsl.extension.status import FitStatus
from gramdsl.formalisms.automata.counts import build_count_automaton
from gramdsl.formalisms.automata.scoring import AutomatonScorer
from gramdsl_std.families.automaton.model import AutomatonModel

MAX_TREE_SYMBOLS = 100_000  # scoring a symbol visits every arc that has it


@dataclass(frozen=True)
class AutomatonFamily(Family):
    """A deterministic stochastic automaton, by Alergia."""

    name = "automaton"
    is_finite_state = True

    alpha: float | None = option(
        None, help="the level of the merge test; a higher one keeps more states apart", least=1e-300, most=1
    )
    method: Literal["classic", "evidence", "prefix_tree"] | None = option(
        None, help="how states are merged; `auto` is `classic` if `alpha` is given, else the best by BIC"
    )

    def __post_init__(self) -> None:
        if self.alpha and self.method == "prefix_tree":
            raise ValueError("a `prefix_tree` merges no states, so it has no `alpha`")

    @override
    def check(self, data: Dataset) -> None:
        if self.method == "prefix_tree" and len(data.symbols) > MAX_TREE_SYMBOLS:
            raise InputError(
                f"`method: prefix_tree` takes at most {MAX_TREE_SYMBOLS:,} symbols, got {len(data.symbols):,}"
            )

    @override
    def prepare(self, data: Dataset) -> Callable[[Work], Model]:
        self.check(data)
        selection.compile_kernels()
        for function in Corpus.compute_sort_keys, AutomatonScorer.score_sequences, Rewriter.fill_batch:
            compile_kernel(function)
        return functools.partial(self.fit, data)

    def fit(self, data: Dataset, work: Work) -> AutomatonModel:
        """Fit an automaton to `data` within the budget of `work`."""
        if self.method == "prefix_tree":
            counts = count_prefixes(build_prefix_tree(data))
            metrics = compute_criteria(counts.compute_log_likelihood(), counts.parameter_count, data)
            details = {
                "states": len(counts.stop_counts),
                "method": self.method,
                "status": FitStatus.CONVERGED,
            }
            return self._create_model(counts, data, metrics | details)

        methods = list(selection.DEFAULT_ALPHAS)
        if self.method or self.alpha:
            methods = [self.method or "classic"]
        outcome = selection.learn_automaton(data, selection.list_settings(methods, self.alpha), work)
        best = outcome.best
        status = determine_status(
            outcome.is_complete and best.run.is_converged, is_usable=not best.run.is_cut
        )
        search_metrics = {"tried": list(map(_summarize_result, outcome.results)), "status": status}
        return self._create_model(best.counts, data, _summarize_result(best) | search_metrics)

    def _create_model(
        self, counts: TransitionCounts, data: Dataset, metrics: dict[str, Any]
    ) -> AutomatonModel:
        automaton = build_count_automaton(counts, data.alphabet)
        return AutomatonModel(self, automaton.normalize_weights(), metrics, automaton)

    @classmethod
    @override
    def load(cls, saved: dict[str, Any], registry: Registry) -> Model:
        return AutomatonModel.load(cls(), saved)


def _summarize_result(result: selection.MergeResult) -> dict[str, Any]:
    run = result.run
    return result.criteria | {
        "states": run.transitions.state_count,
        "method": run.settings.method,
        "alpha": run.settings.alpha,
        "converged": run.is_converged,
    }
