"""This module parses the block `grammar Name { ... }`."""

from gramdsl.api import Span
from gramdsl.errors import ErrorCollector, find_similar_name, suggest_name
from gramdsl.formalisms.notation.reading import Clause, RuleItem, parse_clauses, reject_duplicates
from gramdsl.formalisms.notation.writing import format_source_block
from gramdsl_std.grammars.context_free import ParsedGrammar, build_context_free_grammar, collect_alphabet
from gramdsl_std.grammars.rewriting import Production, RewritingGrammar


def parse_grammar(name: str, body: Span) -> ParsedGrammar | RewritingGrammar:
    """Parse `body` as the grammar `name`. The result is a `ParsedGrammar` if it is context-free."""
    clauses = parse_clauses(body)
    reject_duplicates(clauses)
    # Rules with a weight of 0 do not raise the class of the grammar.
    if all(len(clause.left) == 1 or clause.weight == 0 for clause in clauses[1:]):
        clauses[1:] = [clause for clause in clauses[1:] if len(clause.left) == 1]
    _validate_clauses(clauses)
    if all(len(clause.left) == 1 for clause in clauses):
        return build_context_free_grammar(name, clauses)
    return _build_rewriting_grammar(name, clauses, format_source_block("grammar", name, body))


def _collect_nonterminals(clauses: list[Clause]) -> tuple[str, ...]:
    """Return the nonterminals on the left sides of `clauses`, in order of first occurrence."""
    return tuple(dict.fromkeys(item.text for clause in clauses for item in clause.left if not item.is_symbol))


def _validate_clauses(clauses: list[Clause]) -> None:
    """Raise `InputError` for each invalid left side and each undefined nonterminal in `clauses`."""
    errors = ErrorCollector()
    start_items = clauses[0].left
    if len(start_items) > 1:
        errors.add("the left side of the first rule must be the start symbol alone", start_items[1].span)
    # The alternatives of a rule share its left side, which is reported once.
    for clause in {clause.left: clause for clause in clauses}.values():
        if clause.arrow == "emits" or all(item.is_symbol for item in clause.left):
            span = clause.left[0].span if clause.left else clause.span
            errors.add("a rule needs a nonterminal, and then `->`", span)

    nonterminals = set(_collect_nonterminals(clauses))
    first_uses = {
        item.text: item for clause in reversed(clauses) for item in clause.right if not item.is_symbol
    }
    for name in first_uses.keys() - nonterminals:
        errors.add(f"`{name}` has no rule", first_uses[name].span, _suggest_fix(name, nonterminals))
    errors.raise_if_any()


def _suggest_fix(undefined_name: str, nonterminals: set[str]) -> str:
    """Return a hint for `undefined_name`, which may be a misspelt nonterminal or an unquoted terminal."""
    if undefined_name == "ε":
        return 'write "" for the empty string'
    if undefined_name[0].isupper() and find_similar_name(undefined_name, nonterminals):
        return suggest_name(undefined_name, nonterminals)
    return f'a symbol goes in quotes: "{undefined_name}"'


def _build_rewriting_grammar(name: str, clauses: list[Clause], text: str) -> RewritingGrammar:
    """Encode the `clauses` that have a non-zero weight as the productions of the grammar `name`."""
    alphabet = collect_alphabet(clauses)
    nonterminals = _collect_nonterminals(clauses)
    keys = [(symbol, True) for symbol in alphabet] + [(nonterminal, False) for nonterminal in nonterminals]
    codes = {key: chr(index) for index, key in enumerate(keys)}

    def encode_side(items: tuple[RuleItem, ...]) -> str:
        return "".join(codes[item.text, item.is_symbol] for item in items)

    productions = tuple(
        Production(encode_side(clause.left), encode_side(clause.right), clause.weight or 1, clause.span)
        for clause in clauses
        if clause.weight != 0
    )
    return RewritingGrammar(name, text, alphabet, nonterminals, productions)
