"""This module defines the two MCMC samplers. Metropolis-Hastings is parallel tempering with one rung."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, override

import numpy as np

from gramdsl.api import Chain, Node, Posterior, Program, Random, Sampler, State, option
from gramdsl.data.row_table import InputData, RowTable
from gramdsl_std.samplers.chains import ChainRunner
from gramdsl_std.samplers.draw_buffer import DrawBuffer, collect_draws
from gramdsl_std.samplers.evidence import EvidenceEpoch, SteppingStone, estimate_log_evidence
from gramdsl_std.samplers.ladder import ADAPTIVE, GEOMETRIC, ROUNDS, create_geometric_rungs
from gramdsl_std.samplers.moves import Proposer
from gramdsl_std.samplers.proposal_table import MoveOptions, build_proposal_table
from gramdsl_std.samplers.traces import MAX_TRACE_POINTS, list_recorded_rounds

DEFAULT_ROW_DRAWS = 1000
SEARCH_PARSIMONY = 2.0  # the default when no draws are retained
MAX_TEMPERATURE_PER_SEQUENCE = 4.0
MAX_COUNTER_VALUE = 1e15
LADDER_KINDS = {"adaptive": ADAPTIVE, "rounds": ROUNDS, "geometric": GEOMETRIC}

get_proposal_table = functools.lru_cache(maxsize=64)(build_proposal_table)


def _create_draws_option() -> Any:
    description = (
        f"the draws that each run keeps; `auto` is {DEFAULT_ROW_DRAWS:,} for rows, and none for sequences"
    )
    return option(None, help=description, least=0, most=10**5)


def count_proposals(state: State) -> int:
    """Return the number of proposals that all the rungs in `state` have made."""
    return int(state["rungs"]["proposal_count"].sum())


@dataclass(frozen=True)
class Tempering(Sampler):
    """Parallel tempering runs hotter chains that weight the data less, and swaps programs between them."""

    name = "tempering"

    chains: int = option(12, help="the number of chains, each at its own temperature", least=1, most=1000)
    hottest: float | None = option(None, help="the top temperature; `auto` grows with the data", least=1.001)
    ladder: Literal["adaptive", "rounds", "geometric"] | None = option(
        None, help="how temperatures are spaced; `auto` is `adaptive`, or `rounds` if draws are kept"
    )
    parsimony: float | None = option(
        None,
        help="how much more hot chains favour short programs; `auto` is 2, or 0 with draws",
        least=0,
        most=100,
    )
    swap_every: int = option(16, help="proposals by each chain between swaps", least=1, most=10**6)
    moves: MoveOptions = option(MoveOptions(), help="the weights of the proposals")
    draws: int | None = _create_draws_option()

    def _get_draw_count(self, data: InputData) -> int:
        if self.draws is not None:
            return self.draws
        return DEFAULT_ROW_DRAWS if isinstance(data, RowTable) else 0

    def _get_parsimony(self, has_draws: bool) -> float:
        if self.parsimony is not None:
            return self.parsimony
        return 0.0 if has_draws else SEARCH_PARSIMONY

    def _get_ladder_kind(self, has_draws: bool) -> int:
        if self.chains <= 2:  # only the rungs between the two ends can move
            return GEOMETRIC
        if self.ladder:
            return LADDER_KINDS[self.ladder]
        return ROUNDS if has_draws else ADAPTIVE

    def _count_rounds(self, state: State) -> int:
        return int(state["rungs"]["proposal_count"][-1]) // self.swap_every

    @override
    def keeps_draws(self, data: InputData) -> bool:
        return self._get_draw_count(data) > 0

    @override
    def start(self, posterior: Posterior, data: InputData) -> State:
        max_temperature = self.hottest or MAX_TEMPERATURE_PER_SEQUENCE * data.sequences
        max_nodes = posterior.most_nodes * posterior.tables.factors
        stone_count = self.chains if self.chains > 1 and self.keeps_draws(data) else 0
        return {
            "rungs": create_geometric_rungs(self.chains, max_temperature),
            "nodes": Node.array((self.chains, max_nodes)),
            "traces": np.zeros((MAX_TRACE_POINTS, self.chains)),
            "stones": SteppingStone.array(stone_count),
            "epochs": EvidenceEpoch.array(2),
            **DrawBuffer.allocate_state(self._get_draw_count(data), max_nodes),
        }

    @override
    def advance(self, posterior: Posterior, state: State, generator: np.random.Generator, steps: int) -> None:
        rule_proposals, alternatives = get_proposal_table(posterior.tables, self.moves)
        max_nodes = state["nodes"].shape[1]
        proposer = Proposer(
            tables=posterior.tables,
            rule_proposals=rule_proposals,
            alternatives=alternatives,
            random=Random(generator),
            current=Program(),
            candidate=Program(nodes=Node.array(max_nodes)),
            pending=np.zeros(max_nodes, np.int32),
        )
        has_draws = len(state["draws"]) > 0
        runner = ChainRunner(
            posterior=posterior,
            proposer=proposer,
            swap_every=self.swap_every,
            ladder_kind=self._get_ladder_kind(has_draws),
            parsimony=self._get_parsimony(has_draws),
            draws=DrawBuffer(state),
            **{name: state[name] for name in ("rungs", "nodes", "traces", "stones", "epochs")},
        )
        runner.run_steps(count_proposals(state), steps)

    @override
    def check_state(self, state: State, check_program: Callable[[np.ndarray, int], None]) -> None:
        rungs = state["rungs"]
        if sorted(rungs["chain"]) != list(range(self.chains)):
            raise ValueError(f"the rungs' `chain` must be a permutation of 0 to {self.chains - 1}")
        for name in "proposal_count", "swap_total", "previous_swap_total":
            for value in rungs[name].tolist():
                if not 0 <= value < MAX_COUNTER_VALUE:
                    raise ValueError(f"`{name}` must be between 0 and {MAX_COUNTER_VALUE:g}, got {value}")
        for chain, size, tempered_term in rungs[["chain", "size", "tempered_term"]].tolist():
            if size or tempered_term != -math.inf:
                check_program(state["nodes"][chain], size)

    @override
    def draws_of(self, state: State) -> Chain:
        metrics = {"round_trips": int(state["rungs"]["round_trip_count"][0])} if self.chains > 1 else {}
        warm_up_rounds = self._count_rounds(state) // 2
        log_evidence = estimate_log_evidence(state["epochs"])
        return Chain(*collect_draws(state, warm_up_rounds), log_evidence, metrics=metrics)

    @override
    def diagnostics(self, state: State) -> dict[str, list[float]]:
        rungs = state["rungs"]
        return {
            "temperature": rungs["temperature"].tolist(),
            "acceptance": (rungs["accepted_count"] / np.maximum(rungs["proposal_count"], 1)).tolist(),
            "swap_rate": (rungs["swap_total"] / max(self._count_rounds(state), 1)).tolist(),
        }

    @override
    def traces(self, state: State) -> tuple[list[int], list[list[float]]]:
        steps_per_round = self.chains * self.swap_every
        round_indices = list_recorded_rounds(count_proposals(state) // steps_per_round)
        proposal_counts = [(round_index + 1) * steps_per_round for round_index in round_indices]
        return proposal_counts, state["traces"][: len(round_indices)].T.tolist()


@dataclass(frozen=True)
class Metropolis(Sampler):
    """Metropolis-Hastings runs one chain, on the posterior itself."""

    name = "metropolis"

    moves: MoveOptions = option(MoveOptions(), help="the weights of the proposals")
    draws: int | None = _create_draws_option()

    @property
    def _tempering(self) -> Tempering:
        return Tempering(chains=1, parsimony=0, moves=self.moves, draws=self.draws)

    @override
    def keeps_draws(self, data: InputData) -> bool:
        return self._tempering.keeps_draws(data)

    @override
    def start(self, posterior: Posterior, data: InputData) -> State:
        return self._tempering.start(posterior, data)

    @override
    def advance(self, posterior: Posterior, state: State, generator: np.random.Generator, steps: int) -> None:
        self._tempering.advance(posterior, state, generator, steps)

    @override
    def check_state(self, state: State, check_program: Callable[[np.ndarray, int], None]) -> None:
        self._tempering.check_state(state, check_program)

    @override
    def draws_of(self, state: State) -> Chain:
        return self._tempering.draws_of(state)

    @override
    def diagnostics(self, state: State) -> dict[str, list[float]]:
        return {"acceptance": self._tempering.diagnostics(state)["acceptance"]}

    @override
    def traces(self, state: State) -> tuple[list[int], list[list[float]]]:
        return self._tempering.traces(state)
