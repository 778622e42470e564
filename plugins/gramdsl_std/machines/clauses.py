"""This module has the parsing steps that the blocks of machines share."""

from gramdsl.api import InputError, Span
from gramdsl.formalisms.notation.reading import Clause, RuleItem, parse_clauses, reject_duplicates
from gramdsl.syntax.quoting import quote


def read_unweighted_clauses(body: Span, machine_noun: str) -> list[Clause]:
    """Return the clauses of `body`. Raise `InputError` for a duplicate, a weight or `emits`."""
    clauses = parse_clauses(body)
    reject_duplicates(clauses)
    for clause in clauses:
        if clause.weight is not None or clause.arrow == "emits":
            raise InputError(f"the rules of a {machine_noun} must use `->`, and have no weights", clause.span)
    return clauses


def partition_clauses(clauses: list[Clause]) -> tuple[list[Clause], list[Clause], list[Clause]]:
    """Split `clauses` into the `start ->` clauses, the `accept ->` clauses and the transitions."""
    start_clauses = []
    accept_clauses = []
    transition_clauses = []
    for clause in clauses:
        match clause.left:
            case [item] if item.is_word("start"):
                start_clauses.append(clause)
            case [item] if item.is_word("accept"):
                accept_clauses.append(clause)
            case _:
                transition_clauses.append(clause)
    return start_clauses, accept_clauses, transition_clauses


def format_item(item: RuleItem) -> str:
    """Return `item` as a stack or tape symbol: a name, or an input symbol in quotes."""
    return quote(item.text) if item.is_symbol else item.text


def format_right_side(clause: Clause) -> str:
    return " ".join(map(format_item, clause.right))
