"""This module defines the blocks `turing Name { State Read -> Next Written right ... }` and `bounded`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, override

from gramdsl.api import BlockType, Span
from gramdsl.errors import ErrorCollector, suggest_name
from gramdsl.formalisms.notation.reading import Clause, RuleItem
from gramdsl.formalisms.notation.writing import format_source_block
from gramdsl.formalisms.search import (
    EMPTY_STACK,
    MAX_TRACE_SYMBOLS,
    BestFirstSearch,
    MembershipResult,
    StackPool,
    String,
)
from gramdsl.syntax.quoting import quote
from gramdsl_std.machines.clauses import (
    format_item,
    format_right_side,
    partition_clauses,
    read_unweighted_clauses,
)
from gramdsl_std.machines.recognizer import Recognizer

BLANK_SYMBOL = "blank"
LEFT_MARKER = "begin"
RIGHT_MARKER = "end"

# This is the state and two stacks: the tape to the left of the head, and the tape from the head onwards.
type Configuration = tuple[str, int, int]
# This maps (state, scanned symbol) to a list of (next state, new symbol, direction).
type TapeTransitions = dict[tuple[str, str], list[tuple[str, str, str]]]


@dataclass(frozen=True, eq=False)
class TuringMachine(Recognizer):
    """This is a single-tape Turing machine, or a linear-bounded automaton if `is_bounded`."""

    name: str
    text: str
    alphabet: tuple[str, ...]
    start_state: str
    final_states: frozenset[str]
    transitions: TapeTransitions
    is_bounded: bool

    @override
    def classify_formalism(self) -> dict[str, Any]:
        is_deterministic = all(len(row) == 1 for row in self.transitions.values())
        determinism = "deterministic" if is_deterministic else "non-deterministic"
        class_name = f"{determinism} {'linear-bounded automaton' if self.is_bounded else 'Turing machine'}"
        language_class = "context-sensitive" if self.is_bounded else "recursively enumerable"
        notes = [
            f"It is a {class_name}.",
            f"Its language is {language_class}, and may be in a lower class too.",
        ]
        return {"class": class_name, "type": 1 if self.is_bounded else 0, "notes": notes}

    @override
    def run(self, string: String, steps: int) -> MembershipResult:
        if not set(string) <= set(self.alphabet):
            return MembershipResult(False)
        tape = StackPool(BLANK_SYMBOL)

        def generate_successors(configuration: Configuration) -> Iterator[Configuration]:
            """Yield the result of each transition that applies in `configuration`."""
            state, left, head = configuration
            scanned_symbol, right = tape.cells[head]
            for target, new_symbol, direction in self.transitions.get((state, scanned_symbol), ()):
                if direction == "right":
                    yield target, tape.push(left, new_symbol), right
                elif direction == "left":
                    left_symbol, remaining_left = tape.cells[left]
                    yield target, remaining_left, tape.push(right, left_symbol, new_symbol)
                else:
                    yield target, left, tape.push(right, new_symbol)

        def is_accepting(configuration: Configuration) -> bool:
            return configuration[0] in self.final_states

        def format_configuration(configuration: Configuration) -> str:
            state, left, head = configuration
            left_symbols = reversed(tape.list_symbols(left, MAX_TRACE_SYMBOLS))
            scanned_symbol, *right_symbols = tape.list_symbols(head, MAX_TRACE_SYMBOLS) or [BLANK_SYMBOL]
            return f"{state}  " + " ".join([*left_symbols, f"[{scanned_symbol}]", *right_symbols])

        has_left_marker = self.is_bounded or any(symbol == LEFT_MARKER for _, symbol in self.transitions)
        left_end = tape.push(EMPTY_STACK, LEFT_MARKER) if has_left_marker else EMPTY_STACK
        right_end = tape.push(EMPTY_STACK, RIGHT_MARKER) if self.is_bounded else EMPTY_STACK
        start = self.start_state, left_end, tape.push(right_end, *map(quote, string))
        return BestFirstSearch(start, generate_successors).decide_membership(
            is_accepting, format_configuration, steps
        )


def _parse_machine(name: str, body: Span, *, is_bounded: bool) -> TuringMachine:
    """Parse `body` as the machine `name`. Without a `start` rule, it starts in its first state."""
    clauses = read_unweighted_clauses(body, "machine with a tape")
    start_clauses, accept_clauses, transition_clauses = partition_clauses(clauses)
    errors = ErrorCollector()
    transitions = _parse_transitions(transition_clauses, is_bounded, errors)
    states = {source for source, _ in transitions}
    states.update(target for row in transitions.values() for target, _, _ in row)
    for clause in start_clauses + accept_clauses:
        state = format_right_side(clause)
        if state not in states:
            errors.add(f"expected a state, got `{state}`", clause.span, suggest_name(state, states))
    if not accept_clauses or len(start_clauses) > 1:
        errors.add("expected an `accept -> State`, and at most one `start -> State`", body)
    errors.raise_if_any()

    scanned_items = (clause.left[1] for clause in transition_clauses)
    start_item = start_clauses[0].right[0] if start_clauses else transition_clauses[0].left[0]
    return TuringMachine(
        name=name,
        text=format_source_block("bounded" if is_bounded else "turing", name, body),
        alphabet=tuple(sorted({item.text for item in scanned_items if item.is_symbol})),
        start_state=start_item.text,
        final_states=frozenset(clause.right[0].text for clause in accept_clauses),
        transitions=transitions,
        is_bounded=is_bounded,
    )


def _parse_transitions(clauses: list[Clause], is_bounded: bool, errors: ErrorCollector) -> TapeTransitions:
    """Return the transitions in `clauses`, and add each invalid clause to `errors`."""
    transitions: TapeTransitions = defaultdict(list)
    for clause in clauses:
        match clause.left, clause.right:
            case (
                [RuleItem(state, False), scanned_item],
                [RuleItem(target, False), new_item, RuleItem("left" | "right" | "stay" as direction, False)],
            ):
                transitions[state, format_item(scanned_item)].append(
                    (target, format_item(new_item), direction)
                )
                _validate_markers(clause, is_bounded, errors)
            case _:
                hint = "write `State Read -> Next Written right`, or `left` or `stay`"
                errors.add("expected a transition of a machine with a tape", clause.span, hint)
    return dict(transitions)


def _validate_markers(clause: Clause, is_bounded: bool, errors: ErrorCollector) -> None:
    """Add to `errors` if the transition `clause` alters an end marker, or moves the head past one."""
    blocked_directions = {LEFT_MARKER: "left"}
    if is_bounded:
        blocked_directions[RIGHT_MARKER] = "right"
    scanned_symbol = format_item(clause.left[1])
    new_symbol = format_item(clause.right[1])
    direction = clause.right[2].text
    if scanned_symbol != new_symbol and blocked_directions.keys() & {scanned_symbol, new_symbol}:
        errors.add("the marker at an end of the tape cannot be changed or copied", clause.span)
    elif blocked_directions.get(scanned_symbol) == direction:
        errors.add(f"the head cannot move {direction} from `{scanned_symbol}`", clause.span)


TURING = BlockType("turing", partial(_parse_machine, is_bounded=False))
BOUNDED = BlockType("bounded", partial(_parse_machine, is_bounded=True))
