"""Lines that are JSON arrays: the form of plain data that can hold any symbol."""

import json
import re
import unicodedata
from collections.abc import Sequence

JSON_LINE = re.compile(r"\s*+(\[.*\])(?:\t([0-9]{1,18}))?\s*")


def parse_json_lines(lines: Sequence[str]) -> tuple[list[list[str]], list[int] | None] | None:
    """Return the sequences and any counts, if every line is an array of strings or integers.

    Lines such as `[]` and `[1]` are also strings of brackets, so one line must have a quote or a comma.
    """
    sequences, counts = [], []
    for line in lines:
        if not (match := JSON_LINE.fullmatch(line)):
            return None
        try:
            symbols = json.loads(match[1])
            if not all(type(symbol) in (str, int) and symbol != "" for symbol in symbols):
                return None
            sequences.append(list(map(str, symbols)))
            "".join(sequences[-1]).encode()  # an escape may be a lone surrogate
        except ValueError, RecursionError:
            return None
        if match[2]:
            counts.append(int(match[2]))
    if len(counts) not in (0, len(lines)) or not any('"' in line or "," in line for line in lines):
        return None
    return sequences, counts or None


def format_json_line(sequence: Sequence[str]) -> str:
    """Return `sequence` as a JSON array, escaped wherever reading a text file would alter it."""
    line = json.dumps(list(sequence), ensure_ascii=False)
    is_stable = line.isprintable() and unicodedata.is_normalized("NFC", line)
    return line if is_stable else json.dumps(list(sequence))
