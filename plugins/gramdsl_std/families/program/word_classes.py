"""This module finds word classes: symbols that substitute for each other in every context, in one ratio.

A search on the data with each class as one symbol is far easier, and its programs are then expanded.
"""

import functools
import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from gramdsl.api import STR, Dataset
from gramdsl.compiler.expressions import Application, Constant, Expression
from gramdsl.compiler.programs import CheckedProgram
from gramdsl_std.families.program.seeds import build_choice
from gramdsl_std.primitives.strings import strings

MAX_SEQUENCES, MAX_LENGTH, MAX_SYMBOLS = 2000, 12, 100  # that are examined
MIN_LOG_BAYES_FACTOR = 3.0  # to merge two symbols: one shared ratio against a ratio for each context
CONCENTRATION = 0.2  # of the beta prior on a context's own ratio, which expects one symbol or the other

type WordClasses = dict[str, dict[str, int]]  # each member's count, by the class's most frequent member


def find_word_classes(data: Dataset) -> WordClasses:
    """Return the classes that have more than one member."""
    contexts: dict[str, Counter[object]] = defaultdict(Counter)
    by_frequency = np.argsort(-data.counts, kind="stable")
    for row in by_frequency[data.lengths[by_frequency] <= MAX_LENGTH][:MAX_SEQUENCES].tolist():
        sequence = data.sequence(row)
        for index, symbol in enumerate(sequence):
            contexts[symbol][sequence[:index], sequence[index + 1 :]] += int(data.counts[row])
    classes: WordClasses = {}
    for symbol in sorted(contexts, key=lambda symbol: -contexts[symbol].total())[:MAX_SYMBOLS]:
        evidence = {name: _compute_log_bayes_factor(contexts[name], contexts[symbol]) for name in classes}
        class_name = symbol
        if max(evidence.values(), default=0) > MIN_LOG_BAYES_FACTOR:
            class_name = max(evidence, key=evidence.__getitem__)
        classes.setdefault(class_name, {})[symbol] = contexts[symbol].total()
    return {name: members for name, members in classes.items() if len(members) > 1}


def _compute_log_bayes_factor(first: Counter[object], second: Counter[object]) -> float:
    """Compare one ratio of the two symbols in all contexts with a ratio for each context."""
    first_fraction = first.total() / (first.total() + second.total())
    count_pairs = Counter((first[context], second[context]) for context in first.keys() | second.keys())
    log_normalizer = _compute_log_beta(CONCENTRATION, CONCENTRATION)
    total = 0.0
    for (first_count, second_count), context_count in sorted(count_pairs.items()):
        if first_count + second_count > 1:
            shared = first_count * math.log(first_fraction) + second_count * math.log1p(-first_fraction)
            separate = _compute_log_beta(first_count + CONCENTRATION, second_count + CONCENTRATION)
            total += context_count * (shared - (separate - log_normalizer))
    return total


def _compute_log_beta(first: float, second: float) -> float:
    return math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)


def merge_classes(data: Dataset, classes: WordClasses) -> Dataset:
    """Return `data` with each member of a class replaced by the class's name."""
    class_names = {member: name for name, members in classes.items() for member in members}
    return replace(
        data, alphabet=tuple(class_names.get(symbol, symbol) for symbol in data.alphabet)
    ).normalize()


def expand_classes(program: CheckedProgram, classes: WordClasses) -> CheckedProgram:
    """Return `program` with a choice among its members in place of each class."""

    def expand_symbol(symbol: str) -> Expression:
        members = classes.get(symbol, {symbol: 1})
        return build_choice([(Constant(STR, (member,)), count) for member, count in members.items()])

    def has_class(symbols: tuple[str, ...]) -> bool:
        return any(symbol in classes for symbol in symbols)

    def expand_expression(expression: Expression) -> Expression:
        """Expand the classes in every string constant of `expression`."""
        match expression:
            case Application(operator, arguments):
                return Application(operator, tuple(map(expand_expression, arguments)))
            case Constant(value_type, tuple() as symbols) if value_type == STR and has_class(symbols):
                parts = map(expand_symbol, symbols)
                return functools.reduce(
                    lambda left, right: Application(strings["append"], (left, right)), parts
                )
        return expression

    return replace(program, bodies=tuple(map(expand_expression, program.bodies)))
