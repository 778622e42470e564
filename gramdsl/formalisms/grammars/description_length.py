"""The description length of a grammar, in nats, and a greedy search that reduces it."""

import math
import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from gramdsl.formalisms.grammars import edits
from gramdsl.formalisms.grammars.pcfg import RuleTable
from gramdsl.formalisms.grammars.properties import find_reachable_nonterminals, remove_useless_rules

Criterion = Literal["description_length", "bic"]

MAX_SIMPLIFIED_RULES = 250  # a larger grammar is not simplified
BIC_RULE_WEIGHT = 0.01  # under BIC, the length of the rules only breaks ties
MIN_GAIN = 1e-6  # nats that an edit must save
NONTERMINAL_LETTERS = "S" + string.ascii_uppercase.replace("S", "")


@dataclass(frozen=True)
class GrammarCode:
    """A code for the grammars of a data set with `terminal_count` symbols and `token_count` tokens."""

    criterion: Criterion
    terminal_count: int
    token_count: int

    def compute_rule_length(self, table: RuleTable) -> float:
        """Return the length of the rules of `table`: each body and an end marker, in a uniform code."""
        symbol_count = sum(len(row) + sum(map(len, row)) for row in table.values())
        return symbol_count * math.log(len(table) + self.terminal_count + 1)

    def compute_grammar_length(self, table: RuleTable) -> float:
        """Return the description length of `table` in nats: its rules, and half a BIC penalty.

        Under the criterion `bic`, the length of the rules is scaled by `BIC_RULE_WEIGHT`.
        """
        parameter_count = sum(len(row) - 1 for row in table.values())
        parameter_length = parameter_count * math.log(max(self.token_count, 2)) / 2
        rule_weight = BIC_RULE_WEIGHT if self.criterion == "bic" else 1
        return parameter_length + self.compute_rule_length(table) * rule_weight

    def compute_total_length(self, counts: RuleTable) -> float:
        """Return the length of a grammar plus that of a treebank with these rule `counts`."""
        length = self.compute_grammar_length(counts)
        for row in counts.values():
            total = sum(row.values())
            length += sum(count * math.log(total / count) for count in row.values() if count)
        return length


def simplify_grammar(counts: RuleTable, code: GrammarCode, should_stop: Callable[[], bool]) -> RuleTable:
    """Apply the edits to `counts` that reduce its total length in `code`, until none does or `should_stop`.

    Only rule counts are needed, so there is no pass over the data.
    """

    def apply_edit(edit: edits.Edit, table: RuleTable) -> tuple[RuleTable, float]:
        edited = edit(table)
        return (edited, code.compute_total_length(edited)) if edited else (table, math.inf)

    while sum(map(len, counts.values())) <= MAX_SIMPLIFIED_RULES:
        length = code.compute_total_length(counts)
        improvements = []
        for edit in edits.generate_edits(counts):
            if should_stop():
                return counts
            _, edited_length = apply_edit(edit, counts)
            if edited_length < length - MIN_GAIN:
                improvements.append((edited_length - length, edit))
        if not improvements:
            break
        # Edits interact, so each is applied only if it retains half of the gain that it had alone.
        for change, edit in sorted(improvements, key=lambda improvement: improvement[0]):
            edited, edited_length = apply_edit(edit, counts)
            if edited_length < length + change / 2:
                counts, length = edited, edited_length
        counts = remove_useless_rules(_remove_unused_rules(counts))
    return counts


def _remove_unused_rules(counts: RuleTable) -> RuleTable:
    return {head: {body: count for body, count in row.items() if count} for head, row in counts.items()}


def canonicalize_table(counts: RuleTable) -> RuleTable:
    """Sort the rules of `counts` by decreasing count, and name its nonterminals S, A, B, … breadth first."""
    counts = {head: dict(sorted(row.items(), key=lambda rule: -rule[1])) for head, row in counts.items()}
    names = {}
    for index, head in enumerate(find_reachable_nonterminals(counts, next(iter(counts)))):
        suffix, letter_index = divmod(index, len(NONTERMINAL_LETTERS))
        names[head] = f"{NONTERMINAL_LETTERS[letter_index]}{suffix or ''}"
    return {
        name: {
            tuple(names[part] if isinstance(part, str) else part for part in body): count
            for body, count in counts[head].items()
        }
        for head, name in names.items()
    }
