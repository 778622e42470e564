"""This module tests whether strings are in a language, and returns their parse trees or a machine's trace."""

import math
from collections.abc import Iterator
from typing import Any

from gramdsl.algorithms.charts.substrings import MAX_PARSE_LENGTH
from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.extension.language import Language
from gramdsl.formalisms.automata import scoring
from gramdsl.formalisms.automata.acceptor import Acceptor
from gramdsl.formalisms.grammars.parsing import find_best_parses
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.transforms import add_fallback_rules
from gramdsl.formalisms.search import MembershipResult

ANSWERS = {True: "yes", False: "no", None: "unknown"}
MAX_EXACT_COUNT = 1e12  # a logarithm gives a larger count of parses only to about 13 digits
MAX_FLOAT_EXPONENT = 700

type ParseRow = dict[str, Any]


def parse_strings(
    language: Language,
    data: Dataset,
    tree_count: int,
    fallback: float | None,
    max_steps: int,
    needs_trees: bool,
) -> list[ParseRow]:
    """Return the `string`, the `answer` and its details for each row of `data`.

    An automaton or a recognizer is run, unless `needs_trees` is true. Any other language is parsed.
    """
    if needs_trees or _prefers_chart(language, data):
        grammar = language.grammar
        results = list(
            _parse_with_grammar(grammar, data.extend_alphabet(grammar.alphabet), tree_count, fallback)
        )
    else:
        results = list(_run_machine(language, data, max_steps))
    return [{"string": data.sequence(index)} | results[index] for index in data.rows.tolist()]


def format_exponential(logarithm: float) -> str:
    """Format `exp(logarithm)`, which may be outside the range of a float."""
    if abs(logarithm) < MAX_FLOAT_EXPONENT:
        return f"{math.exp(logarithm):.4g}"
    exponent, fraction = divmod(logarithm / math.log(10), 1)
    return f"{10**fraction:.4g}e{exponent:+.0f}"


def _prefers_chart(language: Language, data: Dataset) -> bool:
    """Return whether to parse `data` with the grammar of `language` instead of running a machine."""
    if language.recognizer or language.is_automaton:
        return False
    if data.lengths.max() <= MAX_PARSE_LENGTH:
        return True
    try:  # a regular grammar can still accept or reject a string that is too long for a chart
        return not language.automaton
    except InputError:
        return True


def _parse_with_grammar(
    grammar: Pcfg, data: Dataset, tree_count: int, fallback: float | None
) -> Iterator[ParseRow]:
    """Yield the answer, score, parse count and `tree_count` best trees of each sequence in `data`."""
    log_counts = grammar.compute_log_parse_counts(data).tolist()
    if fallback:
        grammar = add_fallback_rules(grammar, fallback, data.alphabet)
    scores = grammar.compute_log_probabilities(data).tolist()
    for log_count, score, trees in zip(
        log_counts, scores, find_best_parses(grammar, data, tree_count), strict=True
    ):
        answer = ANSWERS[log_count > -math.inf]
        yield {"answer": answer, "log_probability": score, "parses": _decode_count(log_count), "trees": trees}


def _decode_count(log_count: float) -> int | str:
    """Return `exp(log_count)` as an integer, or as text if it is too large to be exact."""
    if log_count == math.inf:
        return "infinite"
    if log_count < math.log(MAX_EXACT_COUNT):
        return round(math.exp(log_count))
    return format_exponential(log_count)


def _run_machine(language: Language, data: Dataset, max_steps: int) -> Iterator[ParseRow]:
    """Yield the answer and the trace of the machine of `language` for each sequence in `data`."""
    strings = map(data.sequence, range(len(data.counts)))
    if recognizer := language.recognizer:
        for string in strings:
            yield _describe_answer(recognizer.run(string, max_steps))
        return
    acceptor = Acceptor(language.automaton)
    scores = scoring.score_automaton(language.automaton, data.extend_alphabet(language.automaton.alphabet))
    for string, score in zip(strings, scores.tolist(), strict=True):
        yield _describe_answer(acceptor.decide_membership(string)) | {"log_probability": score}


def _describe_answer(answer: MembershipResult) -> ParseRow:
    row: ParseRow = {"answer": ANSWERS[answer.accepts], "trace": answer.trace}
    if answer.outputs is not None:
        row["outputs"] = answer.outputs
    return row
