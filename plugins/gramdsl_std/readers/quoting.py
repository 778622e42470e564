"""Validation of the quoted cells of delimited text. Arrow accepts any quoting, and may merge rows."""

import re

from gramdsl.api import InputError

LINE_SEPARATOR = "\u2028"  # replaces a line break inside a cell, so that each row is one line


class QuotingError(InputError):
    """A quote mark that may be either text or the start of a quoted cell."""


def normalize_quotes(
    text: str, delimiter: str, width: int, file_name: str, first_line_number: int
) -> tuple[str, list[int]]:
    """Rewrite `text`, whose rows have `width` cells, so that each quoted cell is unpadded and on one line.

    Return the text, and the numbers of the lines that were joined to the line before.
    """
    boundary = f"{delimiter}\n"
    regular_text = re.compile(f'[^"]*+(?:(?<![^{boundary}])(?:"[^"\n]*+")++(?![^{boundary}])[^"]*+)*+')
    irregular_cell = re.compile(
        f' *+(?:("(?:[^"]++|"")*+") *?(?![^{boundary}])|[^"{boundary}][^{boundary}]*+)'
    )
    pieces, joined_lines = list[str](), list[int]()
    position, line_number = 0, first_line_number
    while (match := regular_text.match(text, position)) and match.end() < len(text):
        start = max(position, *(text.rfind(mark, position, match.end()) + 1 for mark in boundary))
        line_number += text.count("\n", position, start)
        cell = irregular_cell.match(text, start)
        if cell is None or _may_contain_rows(cell, delimiter, width):
            cause = "does not end where the cell does" if cell is None else "runs over several rows"
            raise QuotingError(
                f"{file_name}:{line_number}: a quoted cell {cause}",
                hint='remove the quote mark, or put the cell in quotes and double its own: " becomes """"',
            )
        break_count = cell[0].count("\n")
        joined_lines += range(line_number + 1, line_number + 1 + break_count)
        line_number += break_count
        pieces += text[position:start], (cell[1] or cell[0]).replace("\n", LINE_SEPARATOR)
        position = cell.end()
    return "".join([*pieces, text[position:]]), joined_lines


def _may_contain_rows(cell: re.Match[str], delimiter: str, width: int) -> bool:
    """Check whether a multi-line cell could equally be rows that lie between two literal quote marks."""
    if "\n" not in cell[0]:
        return False
    text = cell.string
    end = text.find("\n", cell.end())
    lines = text[text.rfind("\n", 0, cell.start()) + 1 : end if end >= 0 else None].split("\n")
    has_full_rows = min(lines[0].count(delimiter), lines[-1].count(delimiter)) >= width - 1
    return has_full_rows or cell[1].endswith(f'{delimiter}"')
