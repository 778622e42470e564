"""This module defines the block `transducer Name { State "in" -> "out" Next ... }`."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np

from gramdsl.api import BlockType, InputError, Span
from gramdsl.errors import ErrorCollector
from gramdsl.formalisms.automata.acceptor import Acceptor
from gramdsl.formalisms.automata.automaton import SILENT, Automaton
from gramdsl.formalisms.automata.notation import get_state_index
from gramdsl.formalisms.grammars.transforms import generate_unused_names
from gramdsl.formalisms.notation.reading import Clause
from gramdsl.formalisms.notation.writing import format_source_block
from gramdsl.formalisms.sampling import sample_automaton
from gramdsl.formalisms.search import (
    EMPTY_STACK,
    MAX_TRACE_SYMBOLS,
    BestFirstSearch,
    MembershipResult,
    StackPool,
    String,
    format_remaining_input,
    format_trace,
)
from gramdsl.syntax.quoting import quote
from gramdsl_std.machines.clauses import read_unweighted_clauses
from gramdsl_std.machines.recognizer import Recognizer

MAX_OUTPUTS = 100

type Configuration = tuple[int, int, int]  # the state, the input position, and the output as a stack


@dataclass(frozen=True, eq=False)
class Transducer(Recognizer):
    """This finite-state transducer accepts the strings for which it has an output."""

    name: str
    text: str
    alphabet: tuple[str, ...]
    state_names: tuple[str, ...]  # The first is the initial state, and the last is `stop`.
    arcs: dict[tuple[int, String], list[tuple[String, int]]]  # (source, input) to a list of (output, target)

    @cached_property
    def _automaton(self) -> Automaton:
        """The projection onto the input side."""
        symbol_indices = {symbol: index for index, symbol in enumerate(self.alphabet)}
        arcs = {
            (source, symbol_indices[consumed[0]] if consumed else SILENT, target)
            for (source, consumed), row in self.arcs.items()
            for _, target in row
        }
        sources, symbols, targets = np.array(sorted(arcs)).T
        stop_weights = np.zeros(len(self.state_names))
        stop_weights[-1] = 1
        names = (*self.state_names[:-1], next(generate_unused_names("End", self.state_names)))
        weights = np.ones(len(arcs))
        return Automaton(
            self.alphabet, names, sources, symbols, targets, weights, stop_weights
        ).normalize_weights()

    def convert_to_automaton(self) -> Automaton:
        return self._automaton

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[String]:
        return sample_automaton(self._automaton, count, generator)

    @override
    def classify_formalism(self) -> dict[str, Any]:
        notes = [
            "It is a finite-state transducer.",
            "The strings that it has an output for are a regular language.",
        ]
        return {"class": "finite-state transducer", "type": 3, "language": "regular", "notes": notes}

    @override
    def run(self, string: String, steps: int) -> MembershipResult:
        """Return up to `MAX_OUTPUTS` outputs for `string`, from a search of at most `steps` steps."""
        stacks = StackPool()
        stop_state = len(self.state_names) - 1
        live_pairs = Acceptor(self._automaton).find_live_configurations(string)

        def generate_successors(configuration: Configuration) -> Iterator[Configuration]:
            state, position, output = configuration
            for consumed in dict.fromkeys([(), string[position : position + 1]]):
                next_position = position + len(consumed)
                for emitted, target in self.arcs.get((state, consumed), ()):
                    if (target, next_position) in live_pairs:
                        yield target, next_position, stacks.push(output, *reversed(emitted))

        def format_configuration(configuration: Configuration) -> str:
            state, position, output = configuration
            output_text = (
                " ".join(map(quote, reversed(stacks.list_symbols(output, MAX_TRACE_SYMBOLS)))) or "ε"
            )
            remaining_input = format_remaining_input(string, position)
            return f"{self.state_names[state]}  {remaining_input}  written: {output_text}"

        # There can be exponentially many paths, so only accepting ones are expanded, the furthest first.
        search = BestFirstSearch(
            (0, 0, EMPTY_STACK), generate_successors, rank=lambda configuration: -configuration[1]
        )
        accepting_configurations = (
            configuration
            for configuration in itertools.islice(search, steps + 1)
            if configuration[:2] == (stop_state, len(string))
        )
        ends = list(itertools.islice(accepting_configurations, MAX_OUTPUTS))
        trace = format_trace(search.get_path(ends[0]), format_configuration) if ends else []
        outputs = [tuple(reversed(stacks.list_symbols(output))) for _, _, output in ends]
        return MembershipResult(bool(live_pairs), trace, outputs)


def _parse_transducer(name: str, body: Span) -> Transducer:
    """Parse `body` as the transducer `name`. The initial state is `start`, or else the first state."""
    clauses = read_unweighted_clauses(body, "transducer")
    sources = dict.fromkeys(
        clause.left[0].text for clause in clauses if clause.left and not clause.left[0].is_word("stop")
    )
    state_names = [*sorted(sources, key=lambda state: state != "start"), "stop"]
    state_indices = {state: index for index, state in enumerate(state_names)}
    arcs = defaultdict(list)
    errors = ErrorCollector()
    for clause in clauses:
        with errors:
            _validate_arc(clause)
            source = state_indices[clause.left[0].text]
            target = get_state_index(clause.right[-1], state_indices)
            consumed = tuple(item.text for item in clause.left[1:])
            emitted = tuple(item.text for item in clause.right[:-1])
            arcs[source, consumed].append((emitted, target))
    errors.raise_if_any()
    alphabet = tuple(sorted({symbol for _, consumed in arcs for symbol in consumed}))
    return Transducer(
        name, format_source_block("transducer", name, body), alphabet, tuple(state_indices), dict(arcs)
    )


def _validate_arc(clause: Clause) -> None:
    """Raise `InputError` unless `clause` has the form of an arc."""
    left_is_symbol = [item.is_symbol for item in clause.left]
    right_is_symbol = [item.is_symbol for item in clause.right]
    is_left_valid = left_is_symbol in ([False], [False, True]) and clause.left[0].text != "stop"
    is_right_valid = right_is_symbol[-1:] == [False] and all(right_is_symbol[:-1])
    if not (is_left_valid and is_right_valid):
        hint = 'write `State "in" -> "out" Next`. The symbols are optional, and Next may be `stop`'
        raise InputError("expected an arc of a transducer", clause.span, hint)


TRANSDUCER = BlockType("transducer", _parse_transducer)
