"""Inferring a table's layout and columns from its header. The readers check the result against all rows."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gramdsl.api import InputError
from gramdsl.data.columns import fold_title
from gramdsl.wording import format_option
from gramdsl_std.readers.headers import MIN_SERIES_LENGTH, Header
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.judgements import JUDGEMENT_TITLE
from gramdsl_std.readers.names import Role, get_series_pattern, infer_role

if TYPE_CHECKING:
    from gramdsl_std.readers.table import Table

MAX_KEY_VALUES = 12  # integers to the right of the labels that have more values are measurements


class UnusedColumns:
    """The columns of `header` that the options of `table` do not name."""

    def __init__(self, table: Table, header: Header) -> None:
        self.header = header
        used_titles = set(map(fold_title, table.list_titles()))
        self.titles = [title for title in header.titles if title and fold_title(title) not in used_titles]

    def select_titles(self, *roles: Role | None) -> list[str]:
        return [title for title in self.titles if infer_role(title) in roles]

    def select_discrete(self, *roles: Role | None) -> list[str]:
        return [title for title in self.select_titles(*roles) if not self.header.is_continuous(title)]

    def select_text(self, *roles: Role | None) -> list[str]:
        return [title for title in self.select_titles(*roles) if not self.header.is_numeric(title)]

    def find_numeric(self, role: Role) -> str | None:
        """Return the only numeric column with `role`, if there is exactly one."""
        return _get_only([title for title in self.select_titles(role) if self.header.is_numeric(title)])

    def sample_values(self, titles: Sequence[str]) -> list[list[str]]:
        """Return the values of the columns `titles` in each row of the sample."""
        indices = list(map(self.header.titles.index, titles))
        return [[row[index] for index in indices if index < len(row)] for row in self.header.sample]

    def count_runs(self, titles: Sequence[str]) -> int:
        """Count the runs of sampled rows that agree in the columns `titles`."""
        return sum(1 for _ in itertools.groupby(self.sample_values(titles)))

    def is_unique(self, titles: Sequence[str]) -> bool:
        """Check that no two sampled rows, of more than three, agree in the columns `titles`."""
        rows = self.sample_values(titles)
        return len(set(map(tuple, rows))) == len(rows) > 3

    def has_short_codes(self, title: str) -> bool:
        """Check for cells such as `A, B` or `s1, s2`, which are identifiers rather than sequences."""
        return all(re.fullmatch(r".|[^\s\d]+[0-9]+", cell) for cell in self.header.sample_column(title))

    def is_mostly_distinct(self, title: str) -> bool:
        cells = self.header.sample_column(title)
        return 2 * len(set(cells)) > len(cells) > 2 and max(map(len, cells)) > 1


def infer_layout(table: Table, header: Header) -> Table:
    """Fill in the options that the header determines, or raise an error that lists the alternatives."""
    unused = UnusedColumns(table, header)
    count = _get_only(unused.select_titles("count")) if table.count is None else table.count
    has_event_options = table.label or table.order or table.gap is not None
    if table.first or table.last or (not has_event_options and not table.sequence and _is_wide(unused)):
        series = header.find_series() or range(len(header.titles))
        if not table.first and not table.last:
            _reject_other_series(table, header, series)
        first, last = table.first or header.titles[series[0]], table.last or header.titles[series[-1]]
        return replace(table, first=first, last=last, count=count)
    if not has_event_options and (sequence := table.sequence or _find_sequence_column(unused)):
        return replace(table, sequence=sequence, count=count)

    candidates = [
        title
        for title in unused.select_discrete(None)
        if not (header.is_numeric(title) and unused.is_unique([title]))
    ]
    label = table.label or _get_only(unused.select_titles("label") or candidates)
    by = table.by
    if by is None and (table.gap is not None or unused.select_titles("sequence")):
        by = tuple(unused.select_titles("source", "sequence"))
    if table.gap is not None:
        end = unused.find_numeric("end") if table.end is None else table.end
        table = replace(table, start=table.start or unused.find_numeric("start"), end=end)
    elif table.order is None:
        table = replace(table, order=unused.find_numeric("position"))
        if unused.select_titles("position") and not table.order:
            by = table.by
    if not label or by is None or (table.gap is not None and not table.start):
        raise create_layout_error(replace(table, label=label, count=None), header)
    return replace(table, label=label, by=by, count=None)


def _get_only(titles: list[str]) -> str | None:
    return titles[0] if len(titles) == 1 else None


def _is_wide(unused: UnusedColumns) -> bool:
    """Return whether the `unused` columns include a series that has one symbol in each column."""
    series = unused.header.find_series()
    if not series or any(map(unused.header.is_continuous, series)):
        return False
    is_minor = 2 * len(series) <= len(unused.header.titles)
    has_labels = bool(unused.select_titles("label"))
    if has_labels and (is_minor or unused.select_titles("sequence", "start", "position")):
        return False  # the series holds measurements of events, such as `f1, f2, f3`
    return not unused.select_text("sequence") or not all(map(unused.header.is_numeric, series))


def _reject_other_series(table: Table, header: Header, series: range) -> None:
    """Reject titles outside `series` that continue it or form another, such as a second channel."""
    titles_by_pattern = defaultdict[str | None, list[str]](list)
    for title in header.titles:
        titles_by_pattern[get_series_pattern(title)].append(title)
    all_series = [
        titles
        for pattern, titles in titles_by_pattern.items()
        if pattern and len(titles) >= MIN_SERIES_LENGTH
    ]
    if sum(map(len, all_series)) <= len(series):
        return
    alternatives = [
        (replace(table, first=titles[0], last=titles[-1], by=table.by or ()), "reads only these columns")
        for titles in all_series
        if header.get_index(titles[-1]) - header.get_index(titles[0]) < len(titles)
    ]
    advice = "Put the columns of states side by side, and give `first` and `last`."
    raise InputError(
        f"{header.location}: it is not clear which columns are the states, of {header.format_titles()}",
        hint=suggest_readers(*alternatives) if alternatives else advice,
    )


def _find_sequence_column(unused: UnusedColumns) -> str | None:
    """Find a text column that has a whole sequence in each cell, rather than an identifier or a symbol."""
    if unused.select_titles("start", "position") or len(unused.select_titles("count")) > 1:
        return None
    if candidates := unused.select_text("sequence"):
        labels = unused.select_titles("label") or unused.select_text(None)
        has_varying_labels = unused.count_runs([*candidates, *labels]) > unused.count_runs(candidates)
        is_identifier = has_varying_labels and not unused.is_mostly_distinct(candidates[0])
        if labels and unused.has_short_codes(candidates[0]):
            return None
        return None if is_identifier else _get_only(candidates)
    has_judgements = any(map(JUDGEMENT_TITLE.search, unused.titles))
    if unused.select_titles("label") and not has_judgements:
        return None
    text_titles = [title for title in unused.select_text("label", None) if not JUDGEMENT_TITLE.search(title)]
    candidate = _get_only(list(filter(unused.is_mostly_distinct, text_titles)))
    if keys := unused.select_titles("sequence") or unused.select_titles("source"):
        return candidate if unused.count_runs(keys) == len(unused.header.sample) else None
    has_only_integers = text_titles == [candidate] and len(unused.select_discrete(None, "count")) > 1
    return candidate if has_judgements or has_only_integers else None


def create_layout_error(table: Table, header: Header) -> InputError:
    """Describe what the options of `table` leave undetermined, with a reader call for each possibility."""
    questions = []
    if not table.label:
        questions.append("which column has the labels")
    if table.gap is not None and not table.start:
        questions.append("which column has the start times")
    elif table.by is None and table.gap is None:
        questions.append("where one sequence ends and the next starts")
    message = (
        f"{header.location}: this is a table with the columns {header.format_titles()}, "
        f"and it is not clear {', or '.join(questions)}"
    )
    footer = t"For a program's inputs and outputs, give {format_option('reader', 'rows')}."
    if header.line_number:
        footer += t"\n  If each row is a sequence, remove the header."
        footer += t" In a spec, the file goes first in the brackets."
    return InputError(message, hint=suggest_readers(*_list_alternatives(table, header), footer=footer))


def _list_alternatives(table: Table, header: Header) -> list[tuple[Table, str]]:
    """List the plausible completions of the options of `table`, each with a description."""
    unused = UnusedColumns(table, header)
    labels = [table.label] if table.label else unused.select_titles("label")
    labels = labels or unused.select_text(None)[::-1] or unused.select_discrete(None)[::-1] or unused.titles
    label = labels[0] if labels else "COLUMN"
    alternatives = []
    is_ungrouped = table.by is None and table.gap is None and not table.order
    count = _get_only(unused.select_titles("count"))
    for title in dict.fromkeys([label, *labels[:4]]) if is_ungrouped else ():
        is_text = title in header.titles and not header.is_numeric(title)
        if is_text and ((count and title == label) or unused.is_mostly_distinct(title)):
            cell_reader = replace(table, label=None, sequence=title, count=count)
            alternatives.append((cell_reader, f"each `{title}` is a whole sequence"))

    table = replace(table, label=label)
    unused = UnusedColumns(table, header)
    possible_keys = list_possible_keys(unused, label, "source", "sequence")
    keys = tuple(key for key in possible_keys if len(header.sample_column(key)) == len(header.sample))
    start = table.start or unused.find_numeric("start")
    if table.gap is not None:
        start = start or next(filter(header.is_continuous, unused.titles), "COLUMN")
        by = tuple(key for key in keys if key != start) if table.by is None else table.by
        return [(replace(table, start=start, by=by), "check the columns")]
    if table.by is not None:
        return [
            (replace(table, label=title), f"`{title}` has the symbols") for title in labels[:4] or [label]
        ]
    if start:
        timed = replace(table, by=keys, start=start, end=unused.find_numeric("end"), gap=1.0)
        alternatives.append((timed, "a silence over `gap` starts a new sequence; set it to suit your data"))
    if unused.is_unique(keys):  # one of them numbers the events of each sequence
        keys = tuple(key for key in keys if unused.count_runs([key]) < len(header.sample))
    if keys:
        alternatives.append((replace(table, by=keys), "rows that agree in the `by` columns are one sequence"))
    return [*alternatives, (replace(table, by=()), "the whole file is one sequence")]


def list_possible_keys(unused: UnusedColumns, label: str, *roles: Role) -> list[str]:
    """List the columns that have one of `roles` or no role, and could identify who produced an event."""
    header = unused.header
    label_index = header.get_index(label) if header.has_titles(label) else 0
    keys = []
    for title in unused.select_discrete(None, *roles):
        cells = header.sample_column(title)
        value_count = len(set(cells))
        if header.is_numeric(title):
            is_row_id = value_count == len(cells) > 2
            is_trailing = infer_role(title) is None and header.titles.index(title) > label_index
            is_key = not is_row_id and not (is_trailing and value_count > MAX_KEY_VALUES)
        else:
            is_key = value_count < len(cells) or len(cells) <= MAX_KEY_VALUES
        if is_key:
            keys.append(title)
    return keys
