"""Columns that may judge or count the sequences beside them, so that ignoring one would change the data."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from gramdsl.api import InputError
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.loading import LoadedColumns
from gramdsl_std.readers.names import infer_role

if TYPE_CHECKING:
    from gramdsl_std.readers.table import Table

POSITIVE = re.compile(r"\+?1(\.0)?|\+|y|yes|t|true|g|gr|good|ok|pos|positive|accept(ed)?|in")
NEGATIVE = re.compile(r"0(\.0)?|-1|-|\*|n|no|f|false|u|ug|ng|bad|neg|negative|reject(ed)?|out|violation|foil")
JUDGEMENT = re.compile(r"(un|in|il|non)?[-_ ]?(grammatical|acceptable|legal|valid|correct|well.?formed)")
JUDGEMENT_TITLE = re.compile(rf"{JUDGEMENT.pattern}|acceptability|judge?ment|\brating", re.IGNORECASE)
NEGATED_TITLE = re.compile(
    r"(is.?)?((un|in|il|non|not)[-_ ]?(gram|acc|leg|val|cor)|viol|err|bad|foil|reject)"
)
SELECTION_ADVICE = "To select rows, give `where` and `equals`. To read them all, give `by: []`."


def check_unused_column(table: Table, loaded: LoadedColumns, title: str, is_layout_inferred: bool) -> None:
    """Reject the column `title` if it judges the sequences, or has no clear role in an inferred layout."""
    values = loaded.get_labels(title).list_used_texts()
    is_source = infer_role(title) == "source"
    if is_source and (loaded.header.is_numeric(title) or max(map(len, values), default=0) < 2):
        return  # such as the participants 0 and 1
    _reject_judgements(table, loaded, title, values)
    if is_layout_inferred and not is_source and not _is_descriptive(table, loaded, title, values):
        raise _create_role_error(table, loaded, title, values)


def are_consecutive(values: list[str]) -> bool:
    """Check that the distinct `values` are three or more consecutive integers, in any order."""
    integers = [int(value) for value in values if value.isdecimal() and len(value) < 20]
    return len(integers) == len(values) > 2 and max(integers) - min(integers) == len(integers) - 1


def _parse_judgement(value: str) -> bool | None:
    value = value.casefold()
    if match := JUDGEMENT.fullmatch(value):
        return not match[1]
    if NEGATIVE.fullmatch(value):
        return False
    return True if POSITIVE.fullmatch(value) else None


def _reject_judgements(table: Table, loaded: LoadedColumns, title: str, values: list[str]) -> None:
    """Reject the column `title` if its `values` may mark some sequences as negative examples."""
    judgements = {value: _parse_judgement(value) for value in values if value}
    negative_values = [value for value, judgement in judgements.items() if judgement is False]
    has_only_judgements = None not in judgements.values()
    has_judgement_values = any(has_only_judgements or len(value) > 2 for value in negative_values)
    if not has_judgement_values and not JUDGEMENT_TITLE.search(title):
        return
    good_judgement = not NEGATED_TITLE.match(title.casefold())
    good_values = [value for value, judgement in judgements.items() if judgement is good_judgement]
    if len(good_values) == len(values):
        return
    alternatives = [
        (replace(table, where=title, equals=value), "reads only those rows") for value in good_values
    ]
    raise InputError(
        f"{loaded.header.location}: `{title}` may judge each sequence, so it is not clear which are examples",
        hint=suggest_readers(*alternatives, footer=SELECTION_ADVICE) if alternatives else SELECTION_ADVICE,
    )


def _is_descriptive(table: Table, loaded: LoadedColumns, title: str, values: list[str]) -> bool:
    """Check for a constant, a row identifier, or the name of a group."""
    header, sequence_title = loaded.header, table.sequence or ""
    is_unique = len(values) == len(loaded.get_labels(title))
    if len(values) < 2:
        return True
    if header.is_numeric(title):
        return is_unique and are_consecutive(values)
    if len(values) == 2 and header.get_index(title) > header.get_index(sequence_title):
        return False  # a judgement in other words
    return is_unique or infer_role(title) is None


def _create_role_error(table: Table, loaded: LoadedColumns, title: str, values: list[str]) -> InputError:
    """Return an error that lists a reader call for each possible role of the column `title`."""
    alternatives = []
    if loaded.header.is_numeric(title) and "0" not in values and not table.count:
        alternatives.append((replace(table, count=title), f"`{title}` counts each sequence"))
    if len(values) == 2:
        alternatives += [
            (replace(table, where=title, equals=value), "reads only those rows") for value in values
        ]
    alternatives.append((replace(table, by=(title,)), f"reads every row, whatever its `{title}`"))
    cells = loaded.get_labels(table.sequence or "")
    if not table.count and len(cells.list_used_texts()) < len(cells):
        events = replace(table, sequence=None, label=title, by=(table.sequence or "",))
        alternatives.append(
            (events, f"each `{title}` is a symbol of the sequence that `{table.sequence}` names")
        )
    return InputError(
        f"{loaded.header.location}: `{title}` may judge or count each `{table.sequence}`",
        hint=suggest_readers(*alternatives),
    )
