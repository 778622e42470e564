"""This module defines the options of `program(...)`, which every part of the family reads."""

from dataclasses import dataclass

from gramdsl.api import Family, Hypotheses, Likelihood, Limits, Prior, RowLikelihood, Sampler, option
from gramdsl.compiler.expressions import Features
from gramdsl.syntax.formatting import format_options
from gramdsl_std.likelihoods.tail_noise import TailNoise
from gramdsl_std.priors import FixedWeights
from gramdsl_std.samplers.tempering import Tempering

SEARCH_OPTIONS = "sampler", "restart", "keep", "seeds", "patience", "runs", "seed_families"


@dataclass(frozen=True)
class ProgramOptions(Family):
    """The options of the program family. `ProgramFamily` adds the methods that create models."""

    name = "program"
    is_endless = True

    hypotheses: Hypotheses = option(help="the grammar of the programs to consider")
    factors: range = option(range(1, 2), help="how many functions a program has", least=1, most=60)
    prior: Prior = option(FixedWeights(), help="the prior probability of each program")
    likelihood: Likelihood = option(TailNoise(), help="how the data may differ from the outputs")
    limits: Limits = option(Limits(), help="bounds on a program and on running it")
    sampler: Sampler = option(Tempering(), help="how programs are explored")
    restart: int = option(50_000, help="proposals in the shortest run from a fresh start", least=1)
    keep: int = option(10, help="how many of the best distinct programs are kept", least=1, most=1000)
    seeds: bool = option(False, help="also try the grammars that `seed_families` find, and word classes")
    patience: int | None = option(
        None, help="proposals without improvement that end the search; `auto` is no limit", least=1
    )
    runs: int = option(
        4, help="independent runs, in place of restarts, if the sampler keeps draws", least=1, most=100
    )
    seed_families: tuple[Family, ...] = option(
        (),
        help="the families whose models `seeds` tries; the first is fitted if the spec has no model of it",
        default_text="[pcfg, automaton]",
    )

    def __post_init__(self) -> None:
        self.likelihood.check(self.hypotheses.signature)
        if self.factors[-1] > 1 and not self.hypotheses.has_calls:
            raise ValueError("several `factors` need a rule that calls one, such as `call(Factor, Str)`")
        if isinstance(self.likelihood, RowLikelihood):
            if self.hypotheses.is_random and (reason := self.likelihood.why_not_random()):
                raise ValueError(
                    f"these programs make random choices, so for `{self.likelihood.name}` {reason}"
                )
            if self.seeds or self.patience or not self.sampler.is_exact:
                raise ValueError("`seeds`, `patience` and samplers that are not exact are for sequences")
        elif any(isinstance(template, Features) for template in self.hypotheses.templates):
            raise ValueError("`features` needs a likelihood for rows")

    def format_spec(self) -> str:
        """Return a spec of all that a model depends on, with every default explicit in case one changes."""
        return f"{self.hypotheses.source}\nmodel m = {format_options(self, omit=SEARCH_OPTIONS)}\n"
