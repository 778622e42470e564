"""The `hmm Name { ... }` block of a spec."""

import numpy as np

from gramdsl.api import BlockType, InputError, Language, Span
from gramdsl.errors import ErrorCollector
from gramdsl.formalisms.automata.notation import get_state_index, group_by_state
from gramdsl.formalisms.grammars.partition_function import MIN_COMPLETE_MASS
from gramdsl.formalisms.notation.reading import (
    Clause,
    RuleItem,
    normalize_weights,
    parse_clauses,
    reject_duplicates,
)
from gramdsl.formalisms.notation.writing import EXACT_DIGITS
from gramdsl_std.families.hmm.family import DeclaredHmm
from gramdsl_std.families.hmm.hmm import MAX_STATES, Hmm
from gramdsl_std.families.hmm.model import HmmModel
from gramdsl_std.families.hmm.named_hmm import NamedHmm

type ClausesByState = dict[str, list[Clause]]

MAX_LENGTH = 10_000_000
RESERVED_HEADS = "start", "length"
LAYERS = range(3)
WEIGHTS, IS_FIXED, IS_UNKNOWN = LAYERS


def _parse_block(name: str, body: Span) -> DeclaredHmm:
    """Parse the `body` of the block `name`, and raise `InputError` for its invalid rules."""
    clauses = parse_clauses(body)
    reject_duplicates(clauses)
    transitions = group_by_state(clauses)
    emissions = group_by_state(clauses, emissions=True)
    lengths = _parse_lengths(transitions.pop("length", []))
    heads = dict.fromkeys(clause.left[0].text for clause in clauses)
    names = [head for head in heads if head not in RESERVED_HEADS]
    if not 0 < len(names) <= MAX_STATES:
        raise InputError(f"an HMM has from 1 to {MAX_STATES:,} states, got {len(names):,}", clauses[0].span)
    _validate_states(names, transitions, emissions)

    symbols = {item.text for row in emissions.values() for clause in row for item in clause.right}
    alphabet = tuple(sorted(symbols))
    state_indices = {state: index for index, state in enumerate(["stop", *names])}
    errors = ErrorCollector()
    transition_tables = _build_tables(transitions, state_indices, alphabet, len(state_indices), errors)
    emission_tables = _build_tables(emissions, state_indices, alphabet, len(alphabet), errors)
    if "start" not in transitions:
        transition_tables[WEIGHTS, 0, 1:] = 1 / len(names)
    has_stops = bool(transition_tables[WEIGHTS, :, 0].any())
    if has_stops and lengths:
        errors.add("an HMM has either `stop` or `length`, not both", clauses[0].span)
    errors.raise_if_any()
    weights, fixed_mask, unknown_mask = (
        Hmm(transition_tables[layer], emission_tables[layer], has_stops) for layer in LAYERS
    )
    return DeclaredHmm(name, NamedHmm(weights, alphabet, tuple(names), lengths), fixed_mask, unknown_mask)


def _validate_states(names: list[str], transitions: ClausesByState, emissions: ClausesByState) -> None:
    """Raise `InputError` unless each of `names` has both kinds of rule, and only states have emissions."""
    errors = ErrorCollector()
    for state in names:
        if state not in transitions:
            hint = f"add one such as `{state} -> {state} | stop`"
            errors.add(f"`{state}` lacks a rule", emissions[state][0].left[0].span, hint)
        if state not in emissions:
            hint = f'add one such as `{state} emits "a" | "b"`'
            errors.add(f"`{state}` lacks a rule", transitions[state][0].left[0].span, hint)
    for head in RESERVED_HEADS:
        if head in emissions:
            errors.add(f"`{head}` is not a state, and emits nothing", emissions[head][0].left[0].span)
    errors.raise_if_any()


def _build_tables(
    rules: ClausesByState,
    state_indices: dict[str, int],
    alphabet: tuple[str, ...],
    width: int,
    errors: ErrorCollector,
) -> np.ndarray:
    """Return a table of `rules` for each of `LAYERS`, with a row per state and `width` columns."""
    tables = np.zeros((len(LAYERS), len(state_indices), width))
    for state, alternatives in rules.items():
        with errors:
            row = state_indices.get(state, 0)
            columns = [_get_column_index(clause, state_indices, alphabet) for clause in alternatives]
            tables[WEIGHTS, row, columns] = normalize_weights(alternatives)
            tables[IS_FIXED, row, columns] = [clause.is_fixed for clause in alternatives]
            tables[IS_UNKNOWN, row] = all(clause.weight is None for clause in alternatives)
    return tables


def _get_column_index(clause: Clause, state_indices: dict[str, int], alphabet: tuple[str, ...]) -> int:
    """Return the index of the symbol that `clause` emits, or of the state that it leads to."""
    match clause.arrow == "emits", clause.right:
        case True, [RuleItem(symbol, True)]:
            return alphabet.index(symbol)
        case True, _:
            raise InputError("a state emits one symbol, in quotes", clause.span)
        case _, [RuleItem(_, False) as target]:
            return get_state_index(target, state_indices)
    raise InputError("expected a state, or `stop`", clause.span, 'symbols go in a rule such as `A emits "a"`')


def _parse_lengths(alternatives: list[Clause]) -> dict[int, float]:
    """Return the probability of each length among the `alternatives` of a `length` rule."""
    for clause in alternatives:
        text = "".join(item.text for item in clause.right)
        if len(clause.right) != 1 or not text.isdecimal() or len(text) > 9 or int(text) > MAX_LENGTH:
            raise InputError(f"expected a length, of at most {MAX_LENGTH:,}", clause.span)
    weights = normalize_weights(alternatives).tolist() if alternatives else []
    return {int(clause.right[0].text): weight for clause, weight in zip(alternatives, weights, strict=True)}


def _format_language(language: Language) -> str:
    """Return `language` as an `hmm` block. Raise `InputError` if no HMM is equivalent to it."""
    if isinstance(language.provider, HmmModel):
        return language.provider.named_hmm.format_block(language.name, EXACT_DIGITS)
    tables = Hmm.from_automaton(language.automaton)
    if (
        not tables.state_count
        or not tables.transitions[:, 0].any()
        or tables.transitions.sum(1).min() < MIN_COMPLETE_MASS
    ):
        raise InputError(
            f"no HMM is `{language.name}`, which has no symbols, or can get stuck without ending"
        )
    return NamedHmm.from_tables(tables, language.automaton.alphabet, {}).format_block(
        language.name, EXACT_DIGITS
    )


HMM = BlockType("hmm", _parse_block, write=_format_language)
