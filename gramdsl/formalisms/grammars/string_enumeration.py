"""Enumeration of the strings of a context-free language, by length or by probability."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from gramdsl.algorithms.charts.substrings import MAX_PARSE_LENGTH
from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.formalisms.grammars.partition_function import condition_on_termination
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import RecursionAnalysis, is_empty
from gramdsl.formalisms.grammars.transforms import build_prefix_grammar, convert_to_chomsky_normal_form
from gramdsl.formalisms.grammars.word_classes import (
    factor_leading_terminals,
    group_proportional_symbols,
    restrict_terminals,
)
from gramdsl.formalisms.search import String
from gramdsl.wording import format_option

MAX_ENUMERATED_LENGTH = 10_000
MAX_PREFIXES = 2_000_000  # divided in proportion for a grammar that is larger than `SMALL_GRAMMAR_SIZE`
SMALL_GRAMMAR_SIZE = 100  # nonterminals, after binarization
PREFIX_BATCH_SIZE = 512
SCORE_DECIMALS = 10  # log probabilities that agree to this many decimals are tied

type StringsByLength = dict[int, list[str]]  # sorted, and encoded with one character for each symbol


def enumerate_by_length(grammar: Pcfg, max_count: int) -> Iterator[list[String]]:
    """Yield the lexicographically first `max_count` strings of `grammar` of each length, from length 0.

    The first strings of a concatenation consist of the first strings of its operands, so `max_count`
    strings for each nonterminal and length are enough.
    """
    table = convert_to_chomsky_normal_form(factor_leading_terminals(grammar)).build_table()
    start = next(iter(table))
    symbols = sorted(grammar.alphabet)
    codes = {symbol: chr(index) for index, symbol in enumerate(symbols)}
    binary_bodies = {head: [body for body in row if len(body) == 2] for head, row in table.items()}
    derived: dict[str | int, StringsByLength] = {}
    for head, row in table.items():
        terminals = [body[0] for body in row if len(body) == 1 and isinstance(body[0], int)]
        words = sorted(codes[grammar.alphabet[terminal]] for terminal in terminals)
        derived[head] = {1: words[:max_count]} if words else {}

    max_length = RecursionAnalysis(grammar).max_string_length
    yield [()] if () in table[start] else []
    for length in itertools.count(1):
        if length > max_length:
            return
        if length > MAX_ENUMERATED_LENGTH:
            raise InputError(
                f"the next string has more than {MAX_ENUMERATED_LENGTH:,} symbols",
                hint=t"give {format_option('length')}",
            )
        for head, bodies in binary_bodies.items():
            operands = [(derived[left], derived[right]) for left, right in bodies]
            if strings := _concatenate_strings(operands, length, max_count):
                derived[head][length] = strings
        yield [tuple(symbols[ord(code)] for code in string) for string in derived[start].get(length, ())]


def _concatenate_strings(
    operands: list[tuple[StringsByLength, StringsByLength]], length: int, max_count: int
) -> list[str]:
    """Return the first `max_count` strings of `length` that concatenate a pair of `operands`."""
    strings = set[str]()
    for left_operand, right_operand in operands:
        for left_length, left_strings in left_operand.items():
            pairs = itertools.product(left_strings, right_operand.get(length - left_length, ()))
            strings.update(map("".join, itertools.islice(pairs, max_count)))
            if len(strings) > 4 * max_count:  # bounds the memory, without a sort after every update
                strings = set(sorted(strings)[:max_count])
    return sorted(strings)[:max_count]


def enumerate_by_probability(grammar: Pcfg, max_length: int | None) -> Iterator[String]:
    """Yield the strings of `grammar` of at most `max_length` symbols, by decreasing probability.

    The prefix search uses only the most probable word of each class. The other strings are generated
    from its results, by replacing a word with the next word of its class.
    """
    classes = group_proportional_symbols(grammar)
    replacements = {}
    for members in classes:
        for (word, weight), (next_word, next_weight) in itertools.pairwise(members):
            replacements[word] = next_word, math.log(weight / next_weight)
    top_words = {members[0][0] for members in classes}
    base_strings = _search_prefixes(restrict_terminals(grammar, top_words), sorted(top_words), max_length)
    queue: list[tuple[float, int, String, float, int]] = []

    def push_string(cost: float, string: String, min_index: int) -> None:
        heapq.heappush(queue, (round(cost, SCORE_DECIMALS), len(string), string, cost, min_index))

    def push_next_base_string() -> None:
        if scored_string := next(base_strings, None):
            push_string(*scored_string, 0)

    push_next_base_string()
    while queue:
        *_, string, cost, min_index = heapq.heappop(queue)
        yield string
        if top_words.issuperset(string):
            push_next_base_string()
        # Replacing from left to right generates each string once.
        for index in range(min_index, len(string)):
            if string[index] in replacements:
                word, extra_cost = replacements[string[index]]
                push_string(cost + extra_cost, (*string[:index], word, *string[index + 1 :]), index)


def _search_prefixes(
    grammar: Pcfg, symbols: list[str], max_length: int | None
) -> Iterator[tuple[float, String]]:
    """Yield `(cost, string)` for the strings of `grammar` over `symbols`, by best-first search.

    The cost is the negative log probability, up to a constant. The order is exact for an ambiguous
    grammar too, because the probability of a prefix bounds that of every string that begins with it.
    """
    grammar, _ = condition_on_termination(grammar)
    if is_empty(grammar.build_table()):
        return
    prefix_grammar = build_prefix_grammar(grammar)
    grammar_size = max(prefix_grammar.rules.binarized.stride, SMALL_GRAMMAR_SIZE)
    max_prefix_count = MAX_PREFIXES * SMALL_GRAMMAR_SIZE // grammar_size
    prefix_count = 0
    queue: list[tuple[float, bool, int, String]] = [(0.0, True, 0, ())]  # cost, is_prefix, length, string

    def push_strings(strings: list[String], *, is_prefix: bool) -> None:
        log_probabilities = score_strings(prefix_grammar if is_prefix else grammar, strings)
        for string, score in zip(strings, log_probabilities.tolist(), strict=True):
            if score > -math.inf:
                heapq.heappush(queue, (-round(score, SCORE_DECIMALS), is_prefix, len(string), string))

    while queue:
        cost, is_prefix, _, string = queue[0]
        if not is_prefix:
            heapq.heappop(queue)
            yield cost, string
            continue
        prefixes: list[String] = []
        while queue and queue[0][1] and len(prefixes) < PREFIX_BATCH_SIZE:
            prefixes.append(heapq.heappop(queue)[-1])
        extensions = [
            (*prefix, symbol) for prefix in prefixes if len(prefix) != max_length for symbol in symbols
        ]
        prefix_count += len(extensions)
        if prefix_count > max_prefix_count or max(map(len, prefixes)) == MAX_PARSE_LENGTH:
            raise InputError(
                f"the next most probable string was not found within {max_prefix_count:,} prefixes "
                f"of up to {MAX_PARSE_LENGTH:,} symbols",
                hint=t"ask for fewer strings, or give a short {format_option('length')}",
            )
        push_strings(prefixes, is_prefix=False)
        push_strings(extensions, is_prefix=True)


def score_strings(grammar: Pcfg, strings: Sequence[String]) -> np.ndarray:
    """Return the log probability of each of `strings` under `grammar`."""
    if not strings:
        return np.zeros(0)
    data = Dataset.of(strings).extend_alphabet(grammar.alphabet)
    return np.asarray(grammar.compute_log_probabilities(data)[data.rows])
