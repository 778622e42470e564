"""Classification of a context-free grammar's rules and language in the Chomsky hierarchy.

A finding is a dictionary of JSON values for `gramdsl classify`, with a list of sentences under `notes`.
"""

from collections.abc import Sequence
from typing import Any

from gramdsl.errors import Span, format_list
from gramdsl.formalisms.grammars.partition_function import compute_partition_function
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import (
    RecursionAnalysis,
    get_nonterminals,
    is_empty,
    remove_useless_rules,
)


def classify_grammar(grammar: Pcfg, spans: Sequence[Span] = ()) -> dict[str, Any]:
    """Classify the rules and the language of `grammar`. `spans` are the locations of its rules, if any."""
    return merge_findings(
        classify_rules(grammar, spans), classify_language(grammar), diagnose_grammar(grammar)
    )


def describe_regular_class(class_name: str) -> dict[str, Any]:
    """Return the finding for `class_name`, a formalism that is regular by definition."""
    return {"class": class_name, "type": 3, "notes": [f"It is a {class_name} (type 3)."]}


def merge_findings(*findings: dict[str, Any]) -> dict[str, Any]:
    """Merge `findings` so that later values win, except that `notes` are concatenated."""
    merged = {key: value for finding in findings for key, value in finding.items()}
    return merged | {"notes": [note for finding in findings for note in finding["notes"]]}


def classify_rules(grammar: Pcfg, spans: Sequence[Span]) -> dict[str, Any]:
    """Classify the rules of `grammar` as regular, or cite a rule that is not, with its line in `spans`."""
    rules = grammar.rules

    def cite_rule(index: int) -> str:
        location = f", on line {spans[index].line}," if spans else ""
        return f"`{rules.format_rule(*rules.pairs[index])}`{location}"

    bodies = [body for _, body in rules.pairs]
    not_right_linear = {index for index, body in enumerate(bodies) if get_nonterminals(body[:-1])}
    not_left_linear = {index for index, body in enumerate(bodies) if get_nonterminals(body[1:])}
    if not not_right_linear or not not_left_linear:
        side = "left" if not_right_linear else "right"
        note = f"Its rules are regular (type 3): all are {side}-linear."
        return {"class": "regular", "type": 3, "notes": [note]}

    if neither := not_right_linear & not_left_linear:
        rule_index = min(neither)
        if len(get_nonterminals(bodies[rule_index])) > 1:
            violation = f"{cite_rule(rule_index)} has more than one nonterminal"
        else:
            violation = f"{cite_rule(rule_index)} has symbols on both sides of a nonterminal"
    else:
        other_index, rule_index = sorted([min(not_right_linear), min(not_left_linear)])
        side, other_side = ("left", "right") if rule_index in not_right_linear else ("right", "left")
        violation = (
            f"{cite_rule(rule_index)} is {side}-linear, while {cite_rule(other_index)} is {other_side}-linear"
        )
    is_linear = all(len(get_nonterminals(body)) <= 1 for body in bodies)
    qualifier = ", and linear" if is_linear else ""
    return {
        "class": "context-free",
        "type": 2,
        "rule": rules.format_rule(*rules.pairs[rule_index]),
        "notes": [
            f"Its rules are context-free (type 2){qualifier}.",
            f"{violation}, so they are not regular.",
        ],
    }


def classify_language(grammar: Pcfg, is_declared: bool = True) -> dict[str, Any]:
    """Classify the language of `grammar`. `language` is None if the rules do not prove it regular.

    Nonterminals are named only if `is_declared`: the user wrote them, and they were not generated.
    """
    recursion = RecursionAnalysis(grammar)
    name = recursion.self_embedding_nonterminal
    language = None
    if is_empty(grammar.build_table()):
        language, note = "empty", "empty."
    elif recursion.is_finite:
        language, note = "finite", "finite, and so regular."
    elif not name:
        language = "regular"
        note = "regular, since nothing in it is self-embedding." if is_declared else "regular, and infinite."
    elif is_declared:
        note = f"context-free. `{name}` is self-embedding, so it may or may not be regular too."
    else:
        name = None
        note = "context-free, and may or may not be regular too."
    return {"language": language, "self_embedding": name, "notes": [f"Its language is {note}"]}


def diagnose_grammar(grammar: Pcfg) -> dict[str, Any]:
    """Report the useless nonterminals of `grammar`, and those whose derivations may not terminate."""
    probabilities = compute_partition_function(grammar)
    useful = remove_useless_rules(grammar.build_table())
    useless = [name for name in probabilities if name not in useful]
    notes = []
    if useless:
        notes.append(f"No complete derivation uses {format_list(useless)}.")
    mass = probabilities[grammar.rules.names[0]]
    if mass < 1:
        weights = "these weights" if grammar.is_weighted else "uniform weights"
        nonterminating = format_list(
            f"{name} ({value:.4g})" for name, value in probabilities.items() if value < 1
        )
        notes += [
            f"Under {weights}, derivations may never end: its strings' probabilities sum to {mass:.6g}.",
            f"The nonterminals that may not end, with their probabilities of ending: {nonterminating}.",
        ]
    return {"mass": mass, "useless": useless, "notes": notes}
