"""An HMM with the names of its states and symbols."""

from dataclasses import dataclass

import numpy as np

from gramdsl.api import Automaton, InputError
from gramdsl.formalisms.notation.writing import WeightedAlternative, format_block, format_rule
from gramdsl.syntax.quoting import quote
from gramdsl_std.families.hmm.hmm import Hmm


@dataclass(frozen=True, eq=False)
class NamedHmm:
    """This is the content of an `hmm` block: the tables, their labels and the lengths to sample."""

    tables: Hmm
    alphabet: tuple[str, ...]
    names: tuple[str, ...]
    lengths: dict[int, float]  # without stops, the weights of the lengths to draw

    @classmethod
    def from_tables(cls, tables: Hmm, alphabet: tuple[str, ...], lengths: dict[int, float]) -> NamedHmm:
        """Return `tables` with its states named S1, S2 and so on."""
        return cls(tables, alphabet, tuple(f"S{index + 1}" for index in range(tables.state_count)), lengths)

    def build_automaton(self) -> Automaton:
        """Return the equivalent automaton, without silent arcs. Raise `InputError` if there are no stops."""
        if not self.tables.has_stops:
            raise InputError("an HMM without stops gives each length probability 1, unlike any automaton")
        return self.tables.build_automaton(self.alphabet, self.names).remove_silent_arcs()

    def format_block(self, name: str, digits: int) -> str:
        """Return the source of an `hmm` block called `name`, with weights of `digits` significant digits."""
        targets = ["stop", *self.names]
        symbols = list(map(quote, self.alphabet))
        rules = [format_rule("start", _list_choices(targets, self.tables.transitions[0]), digits)]
        if self.lengths:
            lengths = [(str(length), weight) for length, weight in self.lengths.items()]
            rules.append(format_rule("length", lengths, digits))
        for state, label in enumerate(self.names, 1):
            rules.append(
                format_rule(label, _list_choices(symbols, self.tables.emissions[state]), digits, "emits")
            )
            rules.append(format_rule(label, _list_choices(targets, self.tables.transitions[state]), digits))
        return format_block("hmm", name, rules)


def _list_choices(labels: list[str], weights: np.ndarray) -> list[WeightedAlternative]:
    """Return the non-zero `weights` with their `labels`, in descending order."""
    return [
        (labels[index], weights[index]) for index in np.argsort(-weights, kind="stable") if weights[index]
    ]
