"""Word classes: terminals that a grammar treats alike, so that a search need try only one of each class."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

from gramdsl.formalisms.grammars.pcfg import ANY_WEIGHT, Body, Pcfg, RuleTable
from gramdsl.formalisms.grammars.properties import Context, remove_useless_rules
from gramdsl.formalisms.grammars.transforms import generate_unused_names


def _collect_contexts(grammar: Pcfg) -> dict[str, dict[Context, float]]:
    """Return the contexts of each terminal of `grammar`, with the weight of the rule in each."""
    contexts = defaultdict[str, dict[Context, float]](dict)
    for head, row in grammar.build_table().items():
        for body, weight in row.items():
            for index, part in enumerate(body):
                if isinstance(part, int):
                    contexts[grammar.alphabet[part]][head, body[:index], body[index + 1 :]] = weight
    return contexts


def find_class_representatives(grammars: Sequence[Pcfg]) -> set[str]:
    """Return the first of each class of terminals that have the same contexts in all of `grammars`.

    Replacing a terminal with another of its class never changes a string's number of parses.
    """
    contexts_by_grammar = [_collect_contexts(grammar) for grammar in grammars]
    symbol_by_signature: dict[Hashable, str] = {}
    for symbol in sorted(set[str]().union(*contexts_by_grammar)):
        signature = tuple(frozenset(contexts.get(symbol, ())) for contexts in contexts_by_grammar)
        symbol_by_signature.setdefault(signature, symbol)
    return set(symbol_by_signature.values())


def group_proportional_symbols(grammar: Pcfg) -> list[list[tuple[str, float]]]:
    """Group the terminals of `grammar` whose weights have the same ratio in every context.

    Each class lists `(symbol, total weight)` by decreasing weight. Replacing one member with another
    multiplies a string's probability by the ratio of their weights.
    """
    classes = defaultdict(list)
    for symbol, contexts in sorted(_collect_contexts(grammar).items()):
        total = sum(contexts.values())
        signature = frozenset((context, f"{weight / total:.12g}") for context, weight in contexts.items())
        classes[signature].append((symbol, total))
    return [sorted(members, key=lambda member: -member[1]) for members in classes.values()]


def restrict_terminals(grammar: Pcfg, symbols: Collection[str]) -> Pcfg:
    """Remove the rules of `grammar` that have a terminal outside `symbols`, without renormalizing."""
    excluded = {index for index, symbol in enumerate(grammar.alphabet) if symbol not in symbols}
    table = {
        head: {body: weight for body, weight in row.items() if excluded.isdisjoint(body)}
        for head, row in grammar.build_table().items()
    }
    return Pcfg.of(grammar.alphabet, remove_useless_rules(table))


def factor_leading_terminals(grammar: Pcfg) -> Pcfg:
    """Merge the rules of `grammar` that differ only in a leading terminal, using a new preterminal.

    Binarization then adds one auxiliary nonterminal for each merged rule, instead of one for each word.
    """
    original = grammar.build_table(ANY_WEIGHT)
    table: RuleTable = {head: {} for head in original}
    unused_names = generate_unused_names("W", original)
    for head, row in original.items():
        words_by_suffix = defaultdict[Body, dict[Body, float]](dict)
        for body, weight in row.items():
            if weight and len(body) > 1 and isinstance(body[0], int):
                words_by_suffix[body[1:]][body[:1]] = weight
            else:
                table[head][body] = weight
        for suffix, words in words_by_suffix.items():
            total = sum(words.values())
            if len(words) == 1:
                table[head][next(iter(words)) + suffix] = total
            else:
                preterminal = next(unused_names)
                table[preterminal] = {word: weight / total for word, weight in words.items()}
                table[head][preterminal, *suffix] = total
    return Pcfg.of(grammar.alphabet, table)
