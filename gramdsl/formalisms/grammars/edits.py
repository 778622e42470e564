"""Local edits to a grammar whose weights are counts.

Each edit returns the rule counts of the correspondingly rewritten treebank, or None if it does not apply.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from gramdsl.formalisms.grammars.pcfg import Body, RuleTable
from gramdsl.formalisms.grammars.properties import Context
from gramdsl.formalisms.grammars.transforms import generate_unused_names

MAX_NONTERMINALS_TO_INLINE = 300  # a table of this size or more is not scanned for short rules
MAX_INLINED_COPIES = 24  # of one rule, when a nonterminal in its body is inlined
MAX_CHUNK_LENGTH = 4

type Edit = Callable[[RuleTable], RuleTable | None]
type CountedRule = tuple[str, Body, float]


def generate_edits(table: RuleTable) -> Iterator[Edit]:
    """Yield the inline, merge, fold, chunk and class edits that may shorten `table`."""
    for name in list(table)[1:]:
        yield partial(_inline_nonterminal, name)
    for pair in _find_similar_pairs(table):
        yield partial(_merge_nonterminals, *pair)

    rules = [(head, body) for head, row in table.items() for body in row]
    chunk_counts = Counter(
        body[start : start + length]
        for _, body in rules
        for length in range(1, MAX_CHUNK_LENGTH + 1)
        for start in range(len(body) - length + 1)
    )
    for head, body in rules:
        if chunk_counts[body] > 1:
            yield partial(_fold_rule, head, body)
    for chunk, count in chunk_counts.items():
        if count > 2 and len(chunk) > 1:
            yield partial(_extract_chunk, chunk)
    for members in _find_classes(table):
        yield partial(_extract_class, members)


def _group_by_context(table: RuleTable) -> dict[Context, list[str | int]]:
    """Return the terminals and nonterminals that occur in each context of `table`."""
    parts_by_context = defaultdict(list)
    for head, row in table.items():
        for body in row:
            for index, part in enumerate(body):
                parts_by_context[head, body[:index], body[index + 1 :]].append(part)
    return parts_by_context


def _find_similar_pairs(table: RuleTable) -> list[tuple[str, str]]:
    """Return the pairs of nonterminals in `table` that share a context, a body pattern or a unit rule."""
    groups = list(_group_by_context(table).values())
    heads_by_pattern = defaultdict[tuple[int | None, ...], list[str | int]](list)
    for head, row in table.items():
        for body in row:
            heads_by_pattern[tuple(part if isinstance(part, int) else None for part in body)].append(head)
            if len(body) == 1:
                groups.append([head, *body])
    groups.extend(heads_by_pattern.values())
    distinct_groups = {frozenset(group) for group in groups if len(group) > 1}
    return [
        pair
        for pair in itertools.combinations(table, 2)
        if any(group.issuperset(pair) for group in distinct_groups)
    ]


def _find_classes(table: RuleTable) -> list[Body]:
    """Return the sets of symbols that alternate in several contexts of `table`, or have over two members."""
    context_counts = Counter(
        tuple(sorted(parts, key=repr)) for parts in _group_by_context(table).values() if len(parts) > 1
    )
    return [members for members, count in context_counts.items() if count > 1 or len(members) > 2]


def _rewrite_rules(
    table: RuleTable, rewrite_rule: Callable[[str, Body, float], Iterator[CountedRule]]
) -> RuleTable:
    """Replace each rule of `table` with those that `rewrite_rule` yields, and drop any `X -> X`."""
    rewritten: RuleTable = {head: {} for head in table}
    for head, row in table.items():
        for body, count in row.items():
            for new_head, new_body, new_count in rewrite_rule(head, body, count):
                if new_body != (new_head,):
                    new_row = rewritten.setdefault(new_head, {})
                    new_row[new_body] = new_row.get(new_body, 0) + new_count
    return {head: row for head, row in rewritten.items() if row}


def _merge_nonterminals(target: str, source: str, table: RuleTable) -> RuleTable | None:
    """Rename the nonterminal `source` to `target` throughout `table`."""
    if target not in table or source not in table:
        return None

    def rewrite_rule(head: str, body: Body, count: float) -> Iterator[CountedRule]:
        if source in body:
            body = tuple(target if part == source else part for part in body)
        yield target if head == source else head, body, count

    return _rewrite_rules(table, rewrite_rule)


def _inline_nonterminal(name: str, table: RuleTable) -> RuleTable | None:
    """Replace each occurrence of `name` in `table` with each of its bodies, unless it is recursive."""
    if name not in table or any(name in body for body in table[name]):
        return None
    max_copies = max(len(table[name]) ** body.count(name) for row in table.values() for body in row)
    if max_copies > MAX_INLINED_COPIES:
        return None
    total = sum(table[name].values())
    expansions = [(body, count / total) for body, count in table[name].items()]

    def rewrite_rule(head: str, body: Body, count: float) -> Iterator[CountedRule]:
        if name in body:
            alternatives = [expansions if part == name else [((part,), 1.0)] for part in body]
            for choices in itertools.product(*alternatives):
                new_body = sum((parts for parts, _ in choices), ())
                yield head, new_body, count * math.prod(probability for _, probability in choices)
        elif head != name:
            yield head, body, count

    return _rewrite_rules(table, rewrite_rule)


def inline_short_rules(table: RuleTable) -> RuleTable:
    """Inline the nonterminals of `table` whose only rule has at most two symbols."""
    if len(table) >= MAX_NONTERMINALS_TO_INLINE:
        return table
    for name in list(table)[1:]:
        if name in table and len(table[name]) == 1 and len(next(iter(table[name]))) <= 2:
            table = _inline_nonterminal(name, table) or table
    return table


def _fold_rule(name: str, chunk: Body, table: RuleTable) -> RuleTable | None:
    """Replace `chunk`, a body of `name`, with `name` in the other rules. This can enlarge the language."""
    if chunk not in table.get(name, ()) or chunk == (name,):
        return None

    def rewrite_rule(head: str, body: Body, count: float) -> Iterator[CountedRule]:
        start = 0
        while head != name or len(body) > len(chunk):
            if body[start : start + len(chunk)] == chunk:
                body = (*body[:start], name, *body[start + len(chunk) :])
                yield name, chunk, count
            start += 1
            if start >= len(body):
                break
        yield head, body, count

    return _rewrite_rules(table, rewrite_rule)


def _extract_chunk(chunk: Body, table: RuleTable) -> RuleTable | None:
    """Replace each occurrence of `chunk` in `table` with a new nonterminal."""
    if not all(isinstance(part, int) or part in table for part in chunk):
        return None
    name = next(generate_unused_names("N", table))
    return _fold_rule(name, chunk, table | {name: {chunk: 0.0}})


def _extract_class(members: Body, table: RuleTable) -> RuleTable | None:
    """Replace `members` with a new nonterminal in each context of `table` in which all of them occur."""
    name = next(generate_unused_names("N", table))
    member_set = set(members)
    contexts = {context for context, parts in _group_by_context(table).items() if member_set.issubset(parts)}

    def rewrite_rule(head: str, body: Body, count: float) -> Iterator[CountedRule]:
        new_body = list(body)
        for index, part in enumerate(body):
            if part in member_set and (head, body[:index], body[index + 1 :]) in contexts:
                new_body[index] = name
                yield name, (part,), count
        yield head, tuple(new_body), count

    return _rewrite_rules(table, rewrite_rule)
