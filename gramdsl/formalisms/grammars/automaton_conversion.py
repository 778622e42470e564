"""Conversions between automata and grammars that preserve the probability of every string."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from gramdsl.errors import InputError
from gramdsl.formalisms.arrays import TINY
from gramdsl.formalisms.automata.automaton import MAX_CLOSURE_STATES, SILENT, Automaton, generate_state_names
from gramdsl.formalisms.automata.minimization import MinimalDfa, build_minimal_dfa
from gramdsl.formalisms.grammars.partition_function import condition_on_termination
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import RecursionAnalysis

START_STATE = 0
FINAL_STATE = 1


def convert_automaton_to_grammar(automaton: Automaton) -> Pcfg:
    """Convert `automaton` to a right-linear grammar with a nonterminal for each state."""
    names = automaton.names
    table: RuleTable = {name: defaultdict(float) for name in names}
    for source, symbol, target, weight in automaton.iterate_arcs():
        body = (names[target],) if symbol == SILENT else (symbol, names[target])
        table[names[source]][body] += weight
    for name, stop in zip(names, automaton.stops.tolist(), strict=True):
        if stop:
            table[name][()] = stop
        elif not table[name]:
            table[name][name,] = 1.0
    return Pcfg.of(automaton.alphabet, table)


def convert_grammar_to_automaton(grammar: Pcfg) -> Automaton:
    """Convert `grammar` to an automaton (Nederhof 2000). Raise `InputError` if it is self-embedding."""
    terminating, mass = condition_on_termination(grammar)
    recursion = RecursionAnalysis(terminating)
    if name := recursion.self_embedding_nonterminal:
        hint = "its language may still be regular, but its rules do not show that"
        raise InputError(f"`{name}` is self-embedding, so these rules make no finite automaton", hint=hint)
    if not mass:
        return Automaton.from_arcs(grammar.alphabet, [], [False])
    automaton = _NfaBuilder(recursion).build_automaton()
    return automaton if mass == 1 else _add_trap_state(automaton, mass)


def build_language_dfa(grammar: Pcfg, max_states: int) -> MinimalDfa:
    """Build the minimal DFA of a grammar that has strings and is not self-embedding."""
    return build_minimal_dfa(_NfaBuilder(RecursionAnalysis(grammar)).arcs, {FINAL_STATE}, max_states)


class _NfaBuilder:
    """The expansion of a grammar without self-embedding into weighted arcs.

    Each path has the weight of its derivation, but the weights that leave a state need not sum to 1.
    """

    def __init__(self, recursion: RecursionAnalysis) -> None:
        self.recursion = recursion
        self.state_count = 2
        self.arcs: list[tuple[int, int, int]] = []
        self.weights: list[float] = []
        # Arcs that are still labelled with a body, as `(source, body, target, weight)`.
        self._worklist: list[tuple[int, Body, int, float]] = [
            (START_STATE, recursion.grammar.rules.names[:1], FINAL_STATE, 1.0)
        ]
        while self._worklist:
            self._expand_body(*self._worklist.pop())

    def _expand_body(self, source: int, body: Body, target: int, weight: float) -> None:
        """Expand by one step the arc from `source` to `target` that is labelled with `body`."""
        if len(body) > 1:
            middle = self._add_state()
            self._worklist += [(middle, body[1:], target, 1.0), (source, body[:1], middle, weight)]
        elif not body:
            self._add_arc(source, SILENT, target, weight)
        elif isinstance(body[0], str):
            self._expand_component(source, body[0], target, weight)
        else:
            self._add_arc(source, body[0], target, weight)

    def _expand_component(self, source: int, name: str, target: int, weight: float) -> None:
        """Expand the nonterminal `name` between `source` and `target`, with a copy of its component.

        A member's state is where its phrase begins, or, in a left-recursive component, where it ends.
        """
        component = self.recursion.components[name]
        states: dict[str | int, int] = {member: self._add_state() for member in component}
        is_left_recursive = self.recursion.is_right_generating(component)
        if is_left_recursive:
            self._worklist.append((states[name], (), target, weight))
        else:
            self._worklist.append((source, (), states[name], weight))
        for head in component:
            for body, probability in self.recursion.table[head].items():
                if is_left_recursive and body and body[0] in states:
                    self._worklist.append((states[body[0]], body[1:], states[head], probability))
                elif is_left_recursive:
                    self._worklist.append((source, body, states[head], probability))
                elif body and body[-1] in states:
                    self._worklist.append((states[head], body[:-1], states[body[-1]], probability))
                else:
                    self._worklist.append((states[head], body, target, probability))

    def _add_arc(self, source: int, symbol: int, target: int, weight: float) -> None:
        self.arcs.append((source, symbol, target))
        self.weights.append(weight)

    def _add_state(self) -> int:
        if self.state_count == MAX_CLOSURE_STATES:
            raise InputError(f"the automaton would have more than {MAX_CLOSURE_STATES:,} states")
        self.state_count += 1
        return self.state_count - 1

    def build_automaton(self) -> Automaton:
        """Normalize the arcs by weight pushing, and remove the silent ones."""
        sources, symbols, targets = np.array(self.arcs).T
        system = np.eye(self.state_count)
        np.subtract.at(system, (sources, targets), self.weights)
        stops = (np.arange(self.state_count) == FINAL_STATE).astype(float)
        backward = np.maximum(np.linalg.solve(system, stops), 0)  # rounding can give a negative value
        weights = self.weights * backward[targets] / np.maximum(backward[sources], TINY)
        names = generate_state_names(self.state_count)
        automaton = Automaton(
            self.recursion.grammar.alphabet, names, sources, symbols, targets, weights, stops
        ).remove_silent_arcs()
        return replace(automaton, names=names[: len(automaton.names)])


def _add_trap_state(automaton: Automaton, mass: float) -> Automaton:
    """Add a start state that enters `automaton` with probability `mass`, and otherwise a trap state."""
    trap_state = len(automaton.names) + 1
    return Automaton(
        automaton.alphabet,
        ("start", *automaton.names, "lost"),
        np.append(automaton.sources + 1, [0, 0]),
        np.append(automaton.symbols, [SILENT, SILENT]),
        np.append(automaton.targets + 1, [1, trap_state]),
        np.append(automaton.weights, [mass, 1 - mass]),
        np.pad(automaton.stops, 1),
    )
