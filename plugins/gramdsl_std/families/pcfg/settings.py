"""The settings of a PCFG fit, which are separate from the fitting code because that is slow to import."""

from dataclasses import dataclass

from gramdsl.formalisms.grammars.description_length import Criterion

MAX_DENSE_NONTERMINALS = 32


@dataclass(frozen=True)
class PcfgSettings:
    """The options of `pcfg(...)` that a fit reads."""

    sizes: range
    criterion: Criterion
    restart_count: int
    max_iterations: int
