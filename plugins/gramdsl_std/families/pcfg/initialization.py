"""Initial grammars for EM."""

import functools
import itertools

import numpy as np

from gramdsl.api import Dataset
from gramdsl.formalisms.grammars.pcfg import Body, Pcfg, RuleSet, RuleTable
from gramdsl.formalisms.grammars.transforms import generate_unused_names
from gramdsl_std.families.pcfg.subsamples import CompactSample

PRETERMINAL_PROBABILITY = 0.7  # that a random grammar starts with preterminals
MAX_RULE_VARIANTS = 64  # of one rule, when a nonterminal in its body is split
SPLIT_NOISE = 0.7  # a standard deviation in log space


@functools.lru_cache(32)
def _build_dense_rules(size: int, terminal_count: int) -> RuleSet:
    """Return every rule in Chomsky normal form. Terminals are indices, so samples can share the result."""
    alphabet = tuple(map(str, range(terminal_count)))
    names = [f"N{index}" for index in range(size)]
    bodies: list[Body] = [
        *itertools.product(names, names),
        *((terminal,) for terminal in range(len(alphabet))),
    ]
    return RuleSet(alphabet, tuple(itertools.product(names, bodies)))


def create_random_grammar(size: int, data: Dataset, generator: np.random.Generator) -> Pcfg:
    """Return a dense grammar of `size` nonterminals over the symbols of `data`, with random weights.

    Usually some nonterminals start as preterminals, which have nearly all their weight on lexical rules.
    """
    frequencies = data.symbol_counts
    concentration = generator.choice([0.3, 1, 3])
    binary_weights = generator.dirichlet(np.full(size * size, concentration), size)
    lexical_weights = generator.gamma(concentration, size=(size, len(frequencies))) * frequencies
    lexical_weights[:, frequencies > 0] += 1e-12  # a gamma draw can underflow to zero

    lexical_fractions = np.full((size, 1), 0.5)
    preterminal_count = min(int(np.count_nonzero(frequencies)), (size + 1) // 2)
    if generator.random() < PRETERMINAL_PROBABILITY and preterminal_count:
        lexical_fractions[:-preterminal_count] = 0.1
        lexical_fractions[-preterminal_count:] = 0.98
    lexical_weights = lexical_fractions * lexical_weights / lexical_weights.sum(1, keepdims=True)
    weights = np.hstack([(1 - lexical_fractions) * binary_weights, lexical_weights])
    return Pcfg(_build_dense_rules(size, len(data.alphabet)), weights.ravel())


def perturb_grammar(
    grammar: Pcfg,
    spare_count: int,
    noise_weight: float,
    sample: CompactSample,
    generator: np.random.Generator,
) -> Pcfg:
    """Return `grammar`, in Chomsky normal form, plus a random dense grammar times `noise_weight`.

    The result has `spare_count` more nonterminals, and the alphabet of `sample`.
    """
    size = len(grammar.rules.names) + spare_count
    start = create_random_grammar(size, sample.data, generator)
    weights = start.weights.reshape(size, -1) * noise_weight
    terminal_columns = {terminal: size * size + index for index, terminal in enumerate(sample.terminals)}
    for (head, parts), weight in zip(grammar.rules.encoded_rules, grammar.weights.tolist(), strict=True):
        if len(parts) == 2:
            weights[head, parts[0] * size + parts[1]] += weight
        elif parts and ~parts[0] in terminal_columns:
            weights[head, terminal_columns[~parts[0]]] += weight
    return start.replace_values(weights.ravel())


def split_nonterminal(counts: RuleTable, name: str, generator: np.random.Generator) -> RuleTable:
    """Return `counts` with a copy of the nonterminal `name`, and with random noise on every rule."""
    copy_name = next(generate_unused_names("N", counts))

    def expand_rules(row: dict[Body, float]) -> dict[Body, float]:
        expanded = {}
        for body, count in row.items():
            variants = itertools.product(*((part, copy_name) if part == name else (part,) for part in body))
            for variant in itertools.islice(variants, MAX_RULE_VARIANTS):
                expanded[variant] = count / 2 ** body.count(name) * generator.lognormal(0, SPLIT_NOISE)
        return expanded

    return {head: expand_rules(row) for head, row in counts.items()} | {copy_name: expand_rules(counts[name])}
