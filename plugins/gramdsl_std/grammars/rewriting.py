"""This module has context-sensitive and unrestricted grammars, which are parsed by search."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np

from gramdsl.api import InputError, Span
from gramdsl.formalisms.search import BestFirstSearch, MembershipResult, OutOfStepsError, String, format_trace
from gramdsl.syntax.quoting import quote
from gramdsl_std.machines.recognizer import Recognizer

# If a grammar has contracting rules, a sentential form may be this much longer than its string.
MAX_EXCESS_LENGTH = 200
MAX_DERIVATION_STEPS = 3000
MAX_SAMPLE_ATTEMPTS = 1000


@dataclass(frozen=True)
class Production:
    """This rule encodes symbol n as `chr(n)`, in the order: terminals, start symbol, other nonterminals."""

    left: str
    right: str
    weight: float
    span: Span


class _Rewriter:
    """This class applies rules, given as (left, right) pairs, to sentential forms of up to `max_length`."""

    def __init__(self, rules: list[tuple[str, str]], max_length: float) -> None:
        self.rules = rules
        self.max_length = max(max_length, 1)  # The start symbol must fit.
        self.is_truncated = False  # whether `max_length` has excluded any rewrite

    def generate_rewrites(self, form: str) -> Iterator[tuple[int, str]]:
        """Yield the rule index and the result of each application of a rule to `form`."""
        for rule_index, (left, right) in enumerate(self.rules):
            position = form.find(left)
            if position >= 0 and len(form) + len(right) - len(left) > self.max_length:
                self.is_truncated = True
                continue
            while position >= 0:
                yield rule_index, form[:position] + right + form[position + len(left) :]
                position = form.find(left, position + 1)

    def create_search(
        self, start: str, is_viable: Callable[[str], bool] = lambda _: True
    ) -> BestFirstSearch[str]:
        """Return a search from `start` over the forms that satisfy `is_viable`, the shortest first."""

        def generate_successors(form: str) -> Iterator[str]:
            return (successor for _, successor in self.generate_rewrites(form) if is_viable(successor))

        return BestFirstSearch(start, generate_successors, rank=len)


@dataclass(frozen=True, eq=False)
class RewritingGrammar(Recognizer):
    """This grammar has a rule with more than one symbol on its left side."""

    name: str
    text: str
    alphabet: tuple[str, ...]
    nonterminals: tuple[str, ...]
    productions: tuple[Production, ...]

    @property
    def _start_symbol(self) -> str:
        return chr(len(self.alphabet))

    @cached_property
    def _contracting_rule(self) -> Production | None:
        """The first rule that shortens a form. `S -> ""` is exempt if S is on no right side."""
        is_start_recursive = any(self._start_symbol in rule.right for rule in self.productions)
        for rule in self.productions:
            if len(rule.right) < len(rule.left) and (is_start_recursive or rule.left != self._start_symbol):
                return rule
        return None

    @cached_property
    def _compute_length_bound(self) -> Callable[[str], int]:
        """A function from a form to a lower bound on the length of the strings that it derives."""
        if not self._contracting_rule:
            return len
        deletions = dict.fromkeys(range(len(self.alphabet), len(self.alphabet) + len(self.nonterminals)))

        def count_terminals(form: str) -> int:
            return len(form.translate(deletions))

        if all(count_terminals(rule.left) <= count_terminals(rule.right) for rule in self.productions):
            return count_terminals
        return lambda _: 0

    def _decode_string(self, form: str) -> String | None:
        """Return the terminals of `form`, or None if it has a nonterminal."""
        if max(form, default="") >= self._start_symbol:
            return None
        return tuple(self.alphabet[ord(code)] for code in form)

    def _format_form(self, form: str) -> str:
        labels = [*map(quote, self.alphabet), *self.nonterminals]
        return " ".join(labels[ord(code)] for code in form) or '""'

    @override
    def classify_formalism(self) -> dict[str, Any]:
        if rule := self._contracting_rule:
            chomsky_type = 0
            class_name = "unrestricted"
            language_class = "recursively enumerable"
            reason = "makes a string shorter, so they are not context-sensitive"
        else:
            rule = next(rule for rule in self.productions if len(rule.left) > 1)
            chomsky_type = 1
            class_name = language_class = "context-sensitive"
            reason = "has more than one symbol on its left, so they are not context-free"
        rule_text = f"{self._format_form(rule.left)} -> {self._format_form(rule.right)}"
        notes = [
            f"Its rules are {class_name} (type {chomsky_type}).",
            f"`{rule_text}`, on line {rule.span.line}, {reason}.",
            f"Its language is {language_class}. Other rules might put it in a lower class too.",
        ]
        return {"class": class_name, "type": chomsky_type, "rule": rule_text, "notes": notes}

    def _create_rewriter(self, max_length: float) -> _Rewriter:
        return _Rewriter([(rule.left, rule.right) for rule in self.productions], max_length)

    @override
    def run(self, string: String, steps: int) -> MembershipResult:
        """Search for a derivation of `string` in both directions, since either may need far fewer `steps`."""
        if not set(string) <= set(self.alphabet):
            return MembershipResult(False)
        goal = "".join(chr(self.alphabet.index(symbol)) for symbol in string)
        is_contracting = self._contracting_rule is not None
        max_length = len(goal) + MAX_EXCESS_LENGTH if is_contracting else len(goal)
        inverse_rules = [
            (rule.right, rule.left) for rule in self.productions if rule.right or is_contracting or not goal
        ]
        forward_rewriter = self._create_rewriter(max_length)
        backward_rewriter = _Rewriter(inverse_rules, max_length)
        forward = forward_rewriter.create_search(
            self._start_symbol, lambda form: self._compute_length_bound(form) <= len(goal)
        )
        backward = backward_rewriter.create_search(goal)

        # A search that is exhausted contributes None.
        form_pairs = itertools.chain(itertools.zip_longest(forward, backward), [(None, None)])
        for forward_form, backward_form in itertools.islice(form_pairs, steps // 2 + 1):
            for form in forward_form, backward_form:
                if form in forward.parents and form in backward.parents:
                    derivation = forward.get_path(form) + backward.get_path(form)[-2::-1]
                    return MembershipResult(True, format_trace(derivation, self._format_form))
            for form, rewriter in (forward_form, forward_rewriter), (backward_form, backward_rewriter):
                if form is None and not (rewriter.is_truncated and is_contracting):
                    return MembershipResult(False)
        return MembershipResult(None)

    @override
    def enumerate_by_length(self, steps: int, min_length: int = 0) -> Iterator[list[String]]:
        """Yield the derived strings of each length from `min_length`, in at most `steps` steps.

        With contracting rules a length can have infinitely many forms. Then every string is tested instead.
        """
        next_length = min_length
        try:
            for strings in itertools.islice(self._derive_strings(steps), min_length, None):
                yield strings
                next_length += 1
        except OutOfStepsError:
            if not self._contracting_rule:
                raise
            yield from super().enumerate_by_length(steps, next_length)

    def _derive_strings(self, max_forms: int) -> Iterator[list[String]]:
        """Yield the sorted strings of each length from 0, visiting at most `max_forms` forms."""
        # No rewrite lowers a form's bound, so a length is complete once the queue of that bound is empty.
        rewriter = self._create_rewriter(math.inf)
        queues_by_bound = defaultdict[int, list[str]](list, {0: [self._start_symbol]})
        strings_by_length = defaultdict[int, list[String]](list)
        visited_forms = {self._start_symbol}
        length = 0
        while queues_by_bound or strings_by_length:
            for form in queues_by_bound[length]:
                string = self._decode_string(form)
                if string is not None:
                    strings_by_length[len(string)].append(string)
                successors = {successor for _, successor in rewriter.generate_rewrites(form)}
                for successor in successors - visited_forms:
                    visited_forms.add(successor)
                    queues_by_bound[self._compute_length_bound(successor)].append(successor)
                if len(visited_forms) > max_forms or len(form) > length + MAX_EXCESS_LENGTH:
                    raise OutOfStepsError(length)
            yield sorted(strings_by_length.pop(length, []))
            del queues_by_bound[length]
            length += 1

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[String]:
        return [self._sample_string(generator) for _ in range(count)]

    def _sample_string(self, generator: np.random.Generator) -> String:
        """Apply rewrites in proportion to their weights until a string results. Restart if none applies."""
        rewriter = self._create_rewriter(MAX_EXCESS_LENGTH)
        for _ in range(MAX_SAMPLE_ATTEMPTS):
            form = self._start_symbol
            for _ in range(MAX_DERIVATION_STEPS):
                string = self._decode_string(form)
                if string is not None:
                    return string
                rewrites = list(rewriter.generate_rewrites(form))
                if not rewrites:
                    break
                cumulative_weights = np.cumsum([self.productions[index].weight for index, _ in rewrites])
                _, form = rewrites[
                    np.searchsorted(cumulative_weights, generator.random() * cumulative_weights[-1])
                ]
        raise InputError(f"{MAX_SAMPLE_ATTEMPTS:,} consecutive derivations of `{self.name}` gave no string")
