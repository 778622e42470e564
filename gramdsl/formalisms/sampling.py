"""Sampling from an automaton or a grammar whose runs or derivations need not all end."""

import numpy as np

from gramdsl.algorithms.estimation.rule_sampling import sample_from_rules
from gramdsl.errors import InputError
from gramdsl.formalisms.automata.automaton import Automaton
from gramdsl.formalisms.grammars.automaton_conversion import convert_automaton_to_grammar
from gramdsl.formalisms.grammars.partition_function import condition_on_termination
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import find_reachable_nonterminals, is_empty, remove_useless_rules
from gramdsl.logs import LOG


def sample_grammar(grammar: Pcfg, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
    """Draw `count` strings from the derivations of `grammar` that end."""
    terminating, mass = condition_on_termination(grammar)
    if not mass:
        raise InputError("this grammar has no strings: no derivation ends")
    if mass < 1:
        LOG.warning(f"Only {mass:.4g} of this grammar's derivations end. The sample is of those.")
    return sample_from_rules(terminating.build_sampling_arrays(), grammar.alphabet, generator, count)


def sample_automaton(
    automaton: Automaton, count: int, generator: np.random.Generator
) -> list[tuple[str, ...]]:
    """Draw `count` strings from the runs of `automaton` that do not enter a trap state."""
    grammar = convert_automaton_to_grammar(automaton)
    table = grammar.build_table()
    if is_empty(table) or len(remove_useless_rules(table)) < len(
        find_reachable_nonterminals(table, automaton.names[0])
    ):
        return sample_grammar(grammar, count, generator)
    return sample_from_rules(automaton.build_sampling_arrays(), automaton.alphabet, generator, count)
