"""An exact proof that a self-embedding grammar has a regular language.

The language lies between a regular subset and a regular superset. If their minimal automata are equal,
all three languages are. The question is undecidable in general, so a failure proves nothing.
"""

import contextlib
import itertools
from collections import defaultdict

from gramdsl.errors import InputError
from gramdsl.formalisms.automata.minimization import MinimalDfa
from gramdsl.formalisms.grammars.automaton_conversion import build_language_dfa
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import RecursionAnalysis, is_empty, remove_useless_rules

MAX_RULES = 300
MAX_DFA_STATES = 300
EMBEDDING_DEPTHS = 1, 2


def prove_regular(grammar: Pcfg) -> MinimalDfa | None:
    """Return the minimal DFA of exactly the language of `grammar`, or None if no proof was found."""
    if len(grammar.weights) > MAX_RULES or is_empty(grammar.build_table()):
        return None
    recursion = RecursionAnalysis(grammar)
    with contextlib.suppress(InputError):  # an automaton has too many states
        superset = build_language_dfa(Pcfg.of(grammar.alphabet, _build_superset(recursion)), MAX_DFA_STATES)
        for depth, tail_index in itertools.product(EMBEDDING_DEPTHS, (-1, 0)):
            subset = _build_subset(recursion, depth, tail_index)
            if is_empty(subset):
                continue
            if build_language_dfa(Pcfg.of(grammar.alphabet, subset), MAX_DFA_STATES) == superset:
                return superset
    return None


def _build_superset(recursion: RecursionAnalysis) -> RuleTable:
    """Return a regular superset of the language of `recursion` (Mohri & Nederhof 2001).

    An embedded phrase may end wherever any phrase of the same nonterminal can.
    """
    table: RuleTable = defaultdict(dict, {head: {} for head in recursion.table})
    for head, row in recursion.table.items():
        component = recursion.components[head]
        table[f"after {head}"][()] = 1.0
        for body in row:
            source = head
            segment: list[str | int] = []
            for part in body:
                segment.append(part)
                if part in component:
                    table[source][tuple(segment)] = 1.0
                    source, segment = f"after {part}", []
            table[source][*segment, f"after {head}"] = 1.0
    return remove_useless_rules(table)


def _build_subset(recursion: RecursionAnalysis, max_depth: int, tail_index: int) -> RuleTable:
    """Limit self-embedding to `max_depth`. Recursion at `tail_index` of a body (0 or -1) stays unlimited."""
    table: RuleTable = {}
    for head, row in recursion.table.items():
        component = recursion.components[head]
        is_self_embedding = recursion.is_self_embedding(component)
        for depth in range(max_depth, -1, -1):
            bodies: dict[Body, float] = {}
            table[f"{head} {depth}"] = bodies
            for body in row:
                parts: list[str | int] = []
                for index, part in enumerate(body):
                    if isinstance(part, int):
                        parts.append(part)
                    elif not is_self_embedding or part not in component:
                        parts.append(f"{part} {max_depth}")
                    elif index == tail_index % len(body):
                        parts.append(f"{part} {depth}")
                    else:
                        parts.append(f"{part} {depth - 1}")  # depth -1 has no rules, so this one is trimmed
                bodies[tuple(parts)] = 1.0
    return remove_useless_rules(table)
