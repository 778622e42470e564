"""This module parses `regex Name { S -> ("a" | Other)* ... }`: rules with repetition and no recursion."""

import graphlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gramdsl.api import InputError, Span
from gramdsl.errors import suggest_name
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.transforms import generate_unused_names
from gramdsl.formalisms.notation import reading
from gramdsl.syntax.notation import Notation
from gramdsl.syntax.quoting import unquote
from gramdsl_std.grammars.context_free import ParsedGrammar

TOKEN_DESCRIPTIONS = reading.TOKEN_DESCRIPTIONS | {"_ARROW": "`->`", "TIMES": "`*`, `+`, `?`"}
REGEX_NOTATION = Notation(
    Path(reading.__file__).with_name("regex.lark"), TOKEN_DESCRIPTIONS, reading.RULE_NOTATION.suggest_fix
)


def parse_regex(body: Span) -> ParsedGrammar:
    """Parse the regular expressions in `body`, and return an unweighted grammar for the first."""
    tree = REGEX_NOTATION.parse(body)
    table: RuleTable = {}
    for definition in tree.children:
        head = definition.children[0]
        if head in table:
            raise InputError(f"`{head}` is defined twice", _get_span(head, body), "join the two with `|`")
        table[str(head)] = {}
    if not table:
        raise InputError("a `regex` block needs at least one expression", body)
    _validate_references(tree, body)

    symbols_by_token = {token: unquote(_get_span(token, body)) for token in _find_tokens(tree, "TEXT")}
    alphabet = tuple(sorted(set(symbols_by_token.values()) - {""}))
    bodies_by_symbol: dict[str, Body] = {symbol: (index,) for index, symbol in enumerate(alphabet)}
    bodies_by_symbol[""] = ()
    _add_rules(table, tree, {token: bodies_by_symbol[symbol] for token, symbol in symbols_by_token.items()})
    grammar = Pcfg.of(alphabet, table, is_weighted=False).normalize_weights()
    rule_count = len(grammar.weights)
    return ParsedGrammar(
        grammar, is_fixed=np.zeros(rule_count, bool), is_unweighted=np.ones(rule_count, bool), spans=()
    )


def _get_span(token: Any, body: Span) -> Span:
    return Span(body.source, token.start_pos, token.end_pos)


def _find_tokens(tree: Any, token_type: str) -> list[Any]:
    """Return the tokens of `token_type` in `tree`."""
    # Lark's `scan_values` is recursive, so deeply nested brackets would overflow the stack.
    children = (child for node in tree.iter_subtrees_topdown() for child in node.children)
    return [child for child in children if getattr(child, "type", None) == token_type]


def _add_rules(table: RuleTable, tree: Any, bodies_by_token: dict[str, Body]) -> None:
    """Add the rules of `tree` to `table`. `bodies_by_token` holds the encoding of each quoted symbol."""
    unused_names = generate_unused_names("R", table)
    heads_by_node = {id(definition.children[1]): str(definition.children[0]) for definition in tree.children}
    bodies_by_node: dict[int, Body] = {}
    for node in tree.iter_subtrees():  # Children come before their parents.
        child_bodies = [bodies_by_node.get(id(child), ()) for child in node.children]
        match node.data, node.children:
            case "repeat", [str() as token, quantifier]:
                operand = bodies_by_token.get(token, (str(token),))
                bodies_by_node[id(node)] = _apply_quantifier(table, unused_names, operand, quantifier)
            case "repeat", [_, quantifier]:
                bodies_by_node[id(node)] = _apply_quantifier(table, unused_names, child_bodies[0], quantifier)
            case "sequence", _:
                bodies_by_node[id(node)] = sum(child_bodies, ())
            case "choice", [_] if id(node) not in heads_by_node:
                bodies_by_node[id(node)] = child_bodies[0]
            case "choice", _:
                head = heads_by_node.get(id(node)) or next(unused_names)
                table[head] = dict.fromkeys(child_bodies, 1.0)
                bodies_by_node[id(node)] = (head,)


def _apply_quantifier(
    table: RuleTable, unused_names: Iterator[str], operand: Body, quantifier: str | None
) -> Body:
    """Return a body for `operand` under `quantifier` (`*`, `+`, `?` or None), adding its rules to `table`."""
    if not quantifier:
        return operand
    head = next(unused_names)
    table[head] = dict.fromkeys([operand, ()] if quantifier == "?" else [(), (*operand, head)], 1.0)
    return (*operand, head) if quantifier == "+" else (head,)


def _validate_references(tree: Any, body: Span) -> None:
    """Raise `InputError` if a name in `tree` is undefined or recursive."""
    references = {
        definition.children[0]: _find_tokens(definition.children[1], "NAME") for definition in tree.children
    }
    for tokens in references.values():
        for token in tokens:
            if token not in references:
                hint = f"a symbol goes in quotes; {suggest_name(token, references)}"
                raise InputError(f"`{token}` is not defined", _get_span(token, body), hint)
    try:
        graphlib.TopologicalSorter(references).prepare()
    except graphlib.CycleError as error:
        token = error.args[1][0]
        hint = "use `*`, or write a `grammar`"
        raise InputError(f"`{token}` is recursive", _get_span(token, body), hint) from None
