"""Optional methods of a model. A model that defines one supports the commands and tests that need it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.search import MembershipResult, String


@runtime_checkable
class ConvertsToAutomaton(Protocol):
    """A finite-state model. It supports the commands on automata, and all those on grammars."""

    def convert_to_automaton(self) -> Automaton:
        """Return an automaton with the model's unsmoothed distribution.

        Raise `InputError` if this model cannot be converted, for example because the automaton would be too
        large. If the state names are not distinct identifiers, the core replaces them with numbered names.
        """


@runtime_checkable
class ConvertsToGrammar(Protocol):
    """A model that may be context-free. If it is, it supports the commands on grammars."""

    def convert_to_grammar(self) -> Pcfg | None:
        """Return a grammar with the model's unsmoothed distribution, or None if this model has none."""


@runtime_checkable
class HasLengthTotals(Protocol):
    """A model that has no automaton or grammar, but can sum its probabilities by sequence length."""

    def compute_length_totals(self, max_length: int) -> np.ndarray:
        """Return the total unsmoothed probability of the sequences of each length from 0 to `max_length`.

        The array has `max_length + 1` probabilities, not logarithms.
        """


@dataclass(frozen=True)
class Decoding:
    """The hidden states of a data set's distinct sequences, concatenated as `Dataset.symbols` is."""

    states: Sequence[str] | np.ndarray  # the name of a state for each symbol
    log_probabilities: Sequence[float] | np.ndarray  # for each sequence; -inf if it is impossible
    posteriors: Sequence[float] | np.ndarray = ()  # of each state in `states`, if `posterior` was true


@runtime_checkable
class Decodes(Protocol):
    """A model with hidden states. It supports `gramdsl decode`."""

    def decode_states(self, data: Dataset, *, posterior: bool) -> Decoding:
        """Return one hidden state for each symbol of each distinct sequence of `data`.

        The states form the sequence's most probable path. If `posterior` is true, each is instead the most
        probable state at its own position, and `Decoding.posteriors` is required. `data` has its own
        alphabet, which may include symbols that the model has not seen. An impossible sequence still needs
        one entry for each symbol; those entries are ignored.
        """


@runtime_checkable
class Classifies(Protocol):
    """A model or block whose formalism is more specific than the automaton or grammar that it converts to."""

    def classify_formalism(self) -> dict[str, Any]:
        """Return a dict for `gramdsl classify`: the `class` name, its Chomsky `type`, and a list of `notes`.

        An optional `language` names the smallest class that is known to contain the language itself.
        """


@runtime_checkable
class Recognizes(Classifies, Protocol):
    """A block that accepts or rejects strings, and assigns no probabilities."""

    @property
    def text(self) -> str:
        """The block as spec text."""

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The input symbols."""

    def run(self, string: String, steps: int) -> MembershipResult:
        """Decide whether the block accepts `string`, in at most `steps` steps."""

    def enumerate_by_length(self, steps: int) -> Iterator[list[String]]:
        """Yield a list of the accepted strings for each length from 0.

        Raise `OutOfStepsError` if the search exceeds `steps` steps.
        """
