"""This module formats rules as text that can be parsed again."""

import re
from collections.abc import Iterable, Sequence

from gramdsl.errors import Span
from gramdsl.syntax.parser import KEYWORDS
from gramdsl.syntax.quoting import quote

MAX_LINE_LENGTH = 100
MAX_DISPLAYED_LINES = 60
# The significant digits of a weight that must round-trip, and of one that is only displayed.
EXACT_DIGITS = 17
DISPLAY_DIGITS = 3

WeightedAlternative = tuple[str, float]  # an alternative's text, and its weight


def format_rule_side(parts: Iterable[str | int], alphabet: Sequence[str]) -> str:
    """Format one side of a rule. Each of `parts` is a name, or the index of a symbol in `alphabet`."""
    return " ".join(part if isinstance(part, str) else quote(alphabet[part]) for part in parts) or '""'


def format_rule(
    head: str, choices: Sequence[WeightedAlternative], digits: int | None, arrow: str = "->"
) -> str:
    """Format the rule from `head` to `choices`, with weights of `digits` significant digits.

    The weights are omitted if `digits` is None or there is only one choice.
    """
    lines = [f"{head} {arrow}"]
    indent = " " * (len(head) + len(arrow) - 1)
    for index, (text, weight) in enumerate(choices):
        if digits and len(choices) > 1:
            text += f" [{float(f'{weight:.{digits}g}')!r}]"
        if index and len(lines[-1]) + len(text) > MAX_LINE_LENGTH:
            lines.append(indent)
        lines[-1] += f" | {text}" if index else f" {text}"
    return "\n".join(lines)


def format_block(keyword: str, name: str, rules: Iterable[str]) -> str:
    """Format the block `keyword name { rules }`, with `name` converted to a valid identifier."""
    lines = (f"  {line}\n" for rule in rules for line in rule.split("\n"))
    name = re.sub(r"^(?=\d)|\W", "_", name)
    if name in KEYWORDS:
        name += "_"
    return f"{keyword} {name} {{\n{''.join(lines)}}}"


def format_source_block(keyword: str, name: str, body: Span) -> str:
    """Format the block `keyword name { body }`, with the source text of `body` unchanged."""
    return f"{keyword} {name} {{{body.text}}}"


def truncate_block(text: str) -> str:
    """Truncate the block `text` to `MAX_DISPLAYED_LINES` lines, keeping its closing brace."""
    lines = text.split("\n")
    if len(lines) <= MAX_DISPLAYED_LINES:
        return text
    note = f"  … and {len(lines) - MAX_DISPLAYED_LINES:,} more lines; `gramdsl convert` prints them all"
    return "\n".join([*lines[: MAX_DISPLAYED_LINES - 1], note, lines[-1]])
