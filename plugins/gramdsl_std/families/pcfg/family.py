"""The options of `pcfg(...)`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from gramdsl.algorithms.artificiality import estimate_artificiality
from gramdsl.algorithms.charts.substrings import validate_sequence_lengths
from gramdsl.api import Dataset, Family, InputError, Model, Registry, Span, Work, Written, option
from gramdsl.formalisms.grammars.description_length import Criterion
from gramdsl.formalisms.grammars.hierarchy import classify_grammar
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl_std.families.pcfg.model import PcfgModel
from gramdsl_std.families.pcfg.settings import MAX_DENSE_NONTERMINALS, PcfgSettings


@dataclass(frozen=True, eq=False)
class DeclaredPcfg(Written):
    """This is a context-free grammar that a spec declares."""

    noun = "a context-free grammar"

    name: str
    grammar: Pcfg
    is_fixed: np.ndarray  # by rule
    is_unknown: np.ndarray  # by rule: whether its nonterminal has no declared weights
    spans: tuple[Span, ...]

    @override
    def model(self) -> Model:
        return PcfgModel(PcfgFamily(), self.grammar)

    def classify_formalism(self) -> dict[str, Any]:
        """Classify the grammar, citing the lines of its rules."""
        return classify_grammar(self.grammar, self.spans)


@dataclass(frozen=True)
class PcfgFamily(Family):
    """A probabilistic context-free grammar, by inside-outside."""

    name = "pcfg"

    start: DeclaredPcfg | None = option(
        None, help="a grammar whose weights are fitted; `auto` learns the rules too"
    )
    nonterminals: range = option(
        range(2, MAX_DENSE_NONTERMINALS + 1),
        help="the number of nonterminals in a random start, when the rules are learned",
        least=1,
        most=64,
    )
    criterion: Criterion = option(
        "description_length", help="the score that selects the grammar; `bic` ignores the length of the rules"
    )
    restarts: int = option(
        8, help="random starts for the rules of `start` that have no weights", least=1, most=10_000
    )
    iterations: int = option(1000, help="the maximum number of iterations in one run of EM", least=1)
    fixed: bool = option(False, help="whether to keep the weights of `start` unchanged")

    def __post_init__(self) -> None:
        if self.fixed and not self.start:
            raise ValueError("`fixed` needs a `start`")

    @override
    def check(self, data: Dataset) -> None:
        if not data.tokens:
            raise InputError("a grammar needs data with at least one symbol")
        validate_sequence_lengths(data)

    @override
    def appetite(self, data: Dataset) -> float:
        return 1.0 if self.start else 0.3 + 1.2 * estimate_artificiality(data)

    @override
    def searches_structure(self) -> bool:
        return self.start is None

    @override
    def prepare(self, data: Dataset) -> Callable[[Work], Model]:
        from gramdsl_std.families.pcfg import fitting  # slow to import

        fitting.compile_kernels()
        return functools.partial(self._fit, data)

    def _fit(self, data: Dataset, work: Work) -> PcfgModel:
        """Fit the weights of `start` to `data`, or without a `start` search for the rules too."""
        from gramdsl_std.families.pcfg import fitting  # slow to import

        self.check(data)
        settings = PcfgSettings(self.nonterminals, self.criterion, self.restarts, self.iterations)
        start = self.start
        if not start:
            return fitting.fit_structure(self, settings, data, work)
        is_fixed = start.is_fixed | self.fixed
        is_unknown = start.is_unknown & (not self.fixed)
        return fitting.fit_weights(
            self, settings, start.grammar, is_fixed, is_unknown, start.name, data, work
        )

    @classmethod
    @override
    def load(cls, saved: dict[str, Any], registry: Registry) -> Model:
        return PcfgModel.load(cls(), saved)
