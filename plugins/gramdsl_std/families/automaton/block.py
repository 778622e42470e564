"""The `automaton Name { ... }` block of a spec."""

from dataclasses import dataclass
from typing import override

from gramdsl.api import BlockType, Model, Span, Written
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.automata.notation import parse_automaton
from gramdsl_std.families.automaton.family import AutomatonFamily
from gramdsl_std.families.automaton.model import AutomatonModel


@dataclass(frozen=True)
class DeclaredAutomaton(Written):
    """This is an automaton that a spec declares."""

    name: str
    automaton: Automaton

    @override
    def model(self) -> Model:
        return AutomatonModel(AutomatonFamily(), self.automaton)


def _parse_block(name: str, body: Span) -> DeclaredAutomaton:
    return DeclaredAutomaton(name, parse_automaton(body))


AUTOMATON = BlockType("automaton", _parse_block)
