"""Grammar transformations: Chomsky normal form, the prefix grammar, and a fallback for partial parses."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator

import numpy as np

from gramdsl.algorithms.charts.closure import LinkClosure
from gramdsl.formalisms.grammars.partition_function import condition_on_termination
from gramdsl.formalisms.grammars.pcfg import ANY_WEIGHT, Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import remove_useless_rules

# Neither character can occur in a name in a spec.
FALLBACK_NAME = "?"  # the parent of the fragments of a fallback parse
HIDDEN_PREFIX = "·"  # marks a nonterminal that parse trees omit


def generate_unused_names(prefix: str, used_names: Container[str]) -> Iterator[str]:
    """Yield `prefix` followed by 1, 2, and so on, skipping `used_names`."""
    for suffix in itertools.count(1):
        name = f"{prefix}{suffix}"
        if name not in used_names:
            yield name


def convert_to_chomsky_normal_form(grammar: Pcfg) -> Pcfg:
    """Convert `grammar` to Chomsky normal form, preserving the probability of every string.

    Each body is two nonterminals or one terminal, except that a new start symbol may have an empty body.
    """
    grammar, mass = condition_on_termination(grammar)
    names = list(grammar.rules.names)
    unused_names = generate_unused_names("X", set(names))
    names += itertools.islice(unused_names, grammar.rules.binarized.stride - len(names))
    table, nonempty_probability = _eliminate_empty_and_unit_rules(grammar, names)
    if nonempty_probability < 1 or mass < 1:
        start_row = dict(table[names[0]])
        if nonempty_probability < 1:
            start_row[()] = 1 - nonempty_probability
        table = {next(unused_names): start_row} | table
    table = remove_useless_rules(table)
    if 0 < mass < 1:  # a nonterminal that never terminates takes the missing probability
        trap = next(unused_names)
        start_row = next(iter(table.values()))
        start_row[trap, trap] = sum(start_row.values()) * (1 / mass - 1)
        table[trap] = {(trap, trap): 1}
    return Pcfg.of(grammar.alphabet, table, grammar.is_weighted).normalize_weights()


def _eliminate_empty_and_unit_rules(grammar: Pcfg, names: list[str]) -> tuple[RuleTable, float]:
    """Return unnormalized binary and lexical rules for the nonempty strings of `grammar`, and their mass.

    `names` are the names of the nonterminals of the binarized grammar.
    """
    binary = grammar.rules.binarized
    linked_count = binary.linked_symbol_count
    closure = LinkClosure(binary, grammar.weights)
    closure.compute_closure(False)
    chain_weights = np.asarray(closure.chain_weights).reshape(linked_count, linked_count)
    nonempty_probabilities = np.ones(binary.stride)
    nonempty_probabilities[:linked_count] = np.maximum(
        1 - np.asarray(closure.empty_weights)[:linked_count], 0
    )

    table: RuleTable = {name: defaultdict(float) for name in names}
    for index, (head, left, right, terminal, *_) in enumerate(np.asarray(binary.rules).tolist()):
        body: Body
        if terminal >= 0:
            body = (terminal,)
            weight = closure.get_weight(index)
        elif right >= 0:
            body = (names[left], names[right])
            weight = closure.get_weight(index) * (
                nonempty_probabilities[left] * nonempty_probabilities[right]
            )
        else:
            continue
        if head < linked_count:
            for ancestor in np.flatnonzero(chain_weights[head]):
                table[names[ancestor]][body] += chain_weights[head, ancestor] * weight
        else:
            table[names[head]][body] += weight
    return table, float(nonempty_probabilities[0])


def build_prefix_grammar(grammar: Pcfg) -> Pcfg:
    """Return a grammar that gives each nonempty string its prefix probability under `grammar`.

    The mass of `grammar` must be 1.
    """
    table = grammar.build_table()
    prefix_table: RuleTable = {f"{head}…": defaultdict(float) for head in table}
    for head, row in table.items():
        for body, weight in row.items():
            for index, part in enumerate(body):
                last_part = f"{part}…" if isinstance(part, str) else part
                prefix_table[f"{head}…"][*body[:index], last_part] += weight
    return Pcfg.of(grammar.alphabet, remove_useless_rules(prefix_table | table))


def add_fallback_rules(grammar: Pcfg, probability: float, alphabet: tuple[str, ...]) -> Pcfg:
    """Extend `grammar` so that, with `probability`, a string is any sequence of phrases and terminals.

    `alphabet` must begin with the grammar's. Each further symbol has the probability of one shared
    unknown symbol.
    """
    table = grammar.build_table(ANY_WEIGHT)
    start, sequence, fragment = (f"{HIDDEN_PREFIX}{name}" for name in ("start", "sequence", "fragment"))
    fragments: list[Body] = [(name,) for name in table]
    fragments += [(terminal,) for terminal in range(len(alphabet))]
    fragment_probability = 1 / (len(grammar.rules.names) + len(grammar.alphabet) + 1)
    table[FALLBACK_NAME] = {(sequence,): 0.5, (): 0.5}
    table[sequence] = {(fragment, sequence): 0.5, (fragment,): 0.5}
    table[fragment] = dict.fromkeys(fragments, fragment_probability)
    start_row: dict[Body, float] = {(grammar.rules.names[0],): 1 - probability, (FALLBACK_NAME,): probability}
    return Pcfg.of(alphabet, {start: start_row} | table)
