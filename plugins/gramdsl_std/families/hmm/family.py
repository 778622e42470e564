"""The options of `hmm(...)`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from gramdsl.algorithms.artificiality import estimate_artificiality
from gramdsl.api import Dataset, Family, InputError, Model, Registry, Work, Written, option
from gramdsl.errors import format_list
from gramdsl.syntax.quoting import quote
from gramdsl_std.families.hmm import fitting
from gramdsl_std.families.hmm.hmm import MAX_STATES, Hmm
from gramdsl_std.families.hmm.model import HmmModel
from gramdsl_std.families.hmm.named_hmm import NamedHmm
from gramdsl_std.families.hmm.selection import Criterion, HmmSettings

MAX_EMISSIONS = 10_000_000


@dataclass(frozen=True, eq=False)
class DeclaredHmm(Written):
    """This is an HMM that a spec declares."""

    noun = "an hmm"

    name: str
    named_hmm: NamedHmm
    fixed_mask: Hmm  # 1 at each entry that may not change
    unknown_mask: Hmm  # 1 at each entry of a row that has no weights

    @override
    def model(self) -> Model:
        return HmmModel(HmmFamily(stops=self.named_hmm.tables.has_stops), self.named_hmm)


@dataclass(frozen=True)
class HmmFamily(Family):
    """A hidden Markov model, by Baum-Welch."""

    name = "hmm"
    is_finite_state = True

    start: DeclaredHmm | None = option(
        None, help="an hmm block that gives the initial weights; its zeros stay zero"
    )
    states: range | None = option(
        None,
        help="the number of states; `auto` adds states while `criterion` improves",
        least=1,
        most=MAX_STATES,
    )
    criterion: Criterion = option("bic", help="the score that selects the number of states")
    stops: bool | None = option(
        None, help="whether to model where sequences end; `auto` follows `start`, and is otherwise true"
    )
    restarts: int = option(8, help="random starts for each number of states", least=1, most=10_000)
    iterations: int = option(1000, help="the maximum number of iterations in one run of EM", least=1)
    prune: float | None = option(
        None,
        help="probabilities below this become zero; `auto` removes those that the data does not use",
        least=0,
        most=0.5,
    )
    fixed: bool = option(False, help="whether to keep the weights of `start` unchanged")

    def __post_init__(self) -> None:
        if self.start and self.states:
            raise ValueError("`start` already says how many states there are")
        if self.start and self.stops not in (None, self.has_stops):
            article = "a" if self.has_stops else "no"
            raise ValueError(f"`{self.start.name}` has {article} `stop`, which contradicts `stops`")
        if self.fixed and not self.start:
            raise ValueError("`fixed` needs a `start`")

    @property
    def has_stops(self) -> bool:
        return self.start.named_hmm.tables.has_stops if self.start else self.stops is not False

    @override
    def why_incomparable(self) -> str | None:
        return None if self.has_stops else "an HMM without stops gives each length probability 1"

    @override
    def check(self, data: Dataset) -> None:
        if not data.tokens:
            raise InputError("an HMM needs data with at least one symbol")
        if self.criterion == "held_out" and data.sequences < 2:
            raise InputError("one sequence cannot be split to hold some out", hint="choose by `bic`")
        if self.states and self.states[-1] * len(data.alphabet) > MAX_EMISSIONS:
            raise InputError(
                f"an HMM has at most {MAX_EMISSIONS:,} emissions, "
                f"got {self.states[-1]:,} states times {len(data.alphabet):,} symbols"
            )
        if self.start and not self.fixed:
            present = {data.alphabet[symbol] for symbol in np.unique(data.symbols)}
            if missing := format_list(map(quote, sorted(present - set(self.start.named_hmm.alphabet)))):
                raise InputError(f"no state of `{self.start.name}` emits {missing}, which the data has")

    @override
    def appetite(self, data: Dataset) -> float:
        """Weight the time for `data`. An HMM is usually the best model of natural data."""
        return 0.7 + 12 * (1 - estimate_artificiality(data)) ** 2

    @override
    def prepare(self, data: Dataset) -> Callable[[Work], Model]:
        self.check(data)
        fitting.compile_kernels()
        prune = 0 if self.fixed else self.prune
        settings = HmmSettings(
            self.states, self.criterion, self.has_stops, self.restarts, self.iterations, prune
        )
        if not self.start:
            return functools.partial(fitting.fit_structure, self, settings, data)
        fixed_mask = self.start.fixed_mask
        unknown_mask = self.start.unknown_mask
        if self.fixed:
            fixed_mask = fixed_mask.replace_values(np.ones_like(fixed_mask.values))
            unknown_mask = unknown_mask.replace_values(np.zeros_like(unknown_mask.values))
        return functools.partial(
            fitting.fit_weights, self, settings, self.start.named_hmm, fixed_mask, unknown_mask, data
        )

    @classmethod
    @override
    def load(cls, saved: dict[str, Any], registry: Registry) -> Model:
        return HmmModel.load(cls(stops=bool(saved["stops"])), saved)
