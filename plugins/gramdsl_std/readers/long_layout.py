"""Tables that have one event in each row."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gramdsl.api import Dataset, InputError
from gramdsl.data.columns import find_first, parse_numbers
from gramdsl.data.preparation import format_call
from gramdsl.errors import format_list
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.events import (
    Events,
    compute_groups,
    compute_order,
    find_decreases,
    mark_changes,
    mark_sequence_starts,
    pack_sequences,
)
from gramdsl_std.readers.headers import Header
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.layouts import UnusedColumns, create_layout_error, list_possible_keys
from gramdsl_std.readers.loading import LoadedColumns
from gramdsl_std.readers.names import infer_role
from gramdsl_std.readers.row_layouts import load_selected_rows
from gramdsl_std.readers.segmentation import describe_gap, remove_silence, segment_events

if TYPE_CHECKING:
    from gramdsl_std.readers.table import Table

MIN_ROWS_FOR_SINGLETON_CHECK = 4
MAX_SINGLETON_FRACTION = 0.9  # of the rows, in sequences whose `by` columns were inferred
MIN_RECORDING_LENGTH = 4  # the median number of events between resets of the clock


def read_events(requested: Table, table: Table, header: Header) -> Dataset:
    """Read the events with the options `table`, which were inferred from the options `requested`."""
    label = table.label or ""
    unused = UnusedColumns(table, header)
    _reject_state_boundaries(unused)
    is_by_inferred = requested.by is None
    possible_keys = list_possible_keys(unused, label) if is_by_inferred else []
    clock = unused.find_numeric("start") if table.order is None and table.gap is None else None
    numeric_titles = list(filter(None, [table.order, table.start, table.end, clock]))
    loaded = load_selected_rows(table, header, [label, *(table.by or ()), *possible_keys], numeric_titles)
    if is_by_inferred:
        table = _infer_keys(table, loaded, possible_keys)
    events = _create_events(table, loaded)
    groups = events.compute_groups()
    order = compute_order(groups, loaded.require_numbers(table.order) if table.order else None)
    if order is not None:
        loaded, events, groups = loaded.select_rows(order), events[order], groups[order]

    if is_by_inferred and table.by:
        _reject_singletons(requested, table, header, mark_sequence_starts(events, groups, table.gap))
    if clock:
        _reject_decreasing_clock(table, clock, loaded, groups)
    elif table.order and requested.order is None:
        _reject_repeated_positions(table, loaded, groups)
    elif table.gap is not None and table.order is None:
        _reject_unsorted_rows(table, events, groups)
    if is_by_inferred and order is not None and not (clock or table.order) and table.gap is None:
        _reject_resumed_sequences(table, events, groups, order)
    del loaded, order  # they are as long as the file

    remaining_events, note = remove_silence(table, events)
    if len(remaining_events) < len(events):
        groups = remaining_events.compute_groups()
    is_first = segment_events(table, remaining_events, groups)
    reading = f"an event a row, as {format_call(table)}{note}{describe_gap(table)}"
    starts = remaining_events.starts
    if starts is not None and (reset_count := len(find_decreases(groups, starts))):
        reading += f" and the {reset_count:,} places where the time goes back"
    return replace(pack_sequences(remaining_events, is_first, reading), reader=table)


def _reject_state_boundaries(unused: UnusedColumns) -> None:
    """Reject an unused column that shows each state to have two rows, which would be read as two events."""
    for title in unused.titles:
        values = set(map(str.upper, unused.header.sample_column(title)))
        if values - {"POINT"} == {"START", "STOP"}:
            raise InputError(
                f"{unused.header.location}: `{title}` shows that each state has a START row and a STOP row",
                hint="remove the STOP rows; or give the columns BORIS's titles, `Observation id`, `Subject`, "
                "`Behavior`, `Behavior type` and `Time`, and name no reader",
            )


def _is_row_id(loaded: LoadedColumns, title: str) -> bool:
    """Check whether a column such as `id` has a different value in every row."""
    column = loaded.get_labels(title)
    if infer_role(title) != "source" or len(column.texts) < len(column) or len(column) < 3:
        return False
    is_long = len(column) > 10 or loaded.header.is_numeric(title)
    return is_long and len(np.unique(column.codes)) == len(column)


def _create_events(table: Table, loaded: LoadedColumns) -> Events:
    keys = {title: loaded.require_labels(title) for title in table.by or ()}
    starts, ends = (loaded.require_numbers(title) if title else None for title in (table.start, table.end))
    return Events(loaded.get_labels(table.label or ""), loaded.locate, keys, starts, ends)


def _infer_keys(table: Table, loaded: LoadedColumns, possible_keys: list[str]) -> Table:
    """Remove row identifiers from `by`, and add `possible_keys` unless one changes inside a sequence."""
    by = tuple(title for title in table.by or () if not _is_row_id(loaded, title))
    table = replace(table, by=by)
    outer_keys = _find_outer_keys(by, loaded, possible_keys)
    table = _add_keys(table, loaded, outer_keys)
    possible_keys = [title for title in possible_keys if title not in outer_keys]
    if not possible_keys:
        return table
    events = _create_events(table, loaded)
    groups = events.compute_groups()
    order = compute_order(groups, loaded.require_numbers(table.order) if table.order else None)
    if order is not None:
        loaded, events, groups = loaded.select_rows(order), events[order], groups[order]
    is_first = mark_sequence_starts(events, groups, table.gap)
    changes = {title: mark_changes(loaded.get_labels(title).codes) & ~is_first for title in possible_keys}
    if varying_titles := [title for title in possible_keys if changes[title].any()]:
        constant_titles = [title for title in possible_keys if title not in varying_titles]
        table = _add_keys(table, loaded, constant_titles)
        alternatives = [
            (_add_keys(table, loaded, [title]), f"each `{title}` has its own sequences")
            for title in varying_titles[:4]
            if not loaded.get_labels(title).match_texts("").any()
        ]
        title = varying_titles[0]
        raise InputError(
            f"{loaded.locate(int(changes[title].argmax()))}: `{title}` changes within a sequence, "
            "and it is not clear whether it separates sequences",
            hint=suggest_readers(
                *alternatives, (table, f"ignores {format_list(map(quote, varying_titles))}")
            ),
        )
    return _add_keys(table, loaded, possible_keys)


def _find_outer_keys(by: tuple[str, ...], loaded: LoadedColumns, possible_keys: list[str]) -> list[str]:
    """Find the columns within which the sequences are numbered, as `otter` is in `otter, bout, call`.

    They precede the sequence's column, change only where that changes or restarts, and keep each
    sequence's rows together.
    """
    inner_title = next((title for title in reversed(by) if infer_role(title) == "sequence"), None)
    if inner_title is None:
        return []
    get_index = loaded.header.get_index
    titles = [title for title in possible_keys if get_index(title) < get_index(inner_title)]
    inner_codes = loaded.get_labels(inner_title).codes
    if not titles or not len(inner_codes):
        return []
    is_boundary = mark_changes(compute_groups(map(loaded.get_labels, by), len(inner_codes)))
    is_boundary |= inner_codes == inner_codes[0]
    titles = [
        title for title in titles if not (mark_changes(loaded.get_labels(title).codes) & ~is_boundary).any()
    ]
    groups = compute_groups(map(loaded.get_labels, [*titles, *by]), len(inner_codes))
    return titles if compute_order(groups) is None else []


def _add_keys(table: Table, loaded: LoadedColumns, titles: list[str]) -> Table:
    """Add those of `titles` that have no empty cell to `by`, in the order of the header."""
    complete_titles = [title for title in titles if not loaded.get_labels(title).match_texts("").any()]
    return replace(
        table, by=tuple(sorted([*(table.by or ()), *complete_titles], key=loaded.header.get_index))
    )


def _reject_singletons(requested: Table, table: Table, header: Header, is_first: np.ndarray) -> None:
    """Reject inferred `by` columns that leave nearly every event in a sequence of its own."""
    singleton_count = np.count_nonzero(is_first & np.append(is_first[1:], True))
    if len(is_first) < MIN_ROWS_FOR_SINGLETON_CHECK or singleton_count <= MAX_SINGLETON_FRACTION * len(
        is_first
    ):
        return
    if table.gap is None:
        raise create_layout_error(replace(requested, label=table.label), header)
    raise InputError(
        f"{header.location}: with `by` as {format_list(map(quote, table.by or ()))}, "
        "nearly every sequence has one event",
        hint=suggest_readers((replace(table, by=()), "ignores those columns"), (table, "keeps this reading")),
    )


def _reject_decreasing_clock(table: Table, clock: str, loaded: LoadedColumns, groups: np.ndarray) -> None:
    """Reject a time in the column `clock` that decreases within one of `groups`."""
    decreases = find_decreases(groups, parse_numbers(loaded.columns[clock]))
    if len(decreases):
        loaded.require_numbers(clock)  # a misread number is the likelier cause
        raise InputError(
            f"{loaded.locate(decreases[0])}: `{clock}` goes back within a sequence",
            hint=suggest_readers(
                (replace(table, order=clock), f"sorts each sequence by `{clock}`"),
                (replace(table, order=""), "keeps the order of the file"),
            ),
        )


def _reject_repeated_positions(table: Table, loaded: LoadedColumns, groups: np.ndarray) -> None:
    """Reject a value of the column `table.order` that occurs twice within one of `groups`."""
    positions = loaded.require_numbers(table.order or "")
    if (row_index := find_first(~mark_changes(positions) & ~mark_changes(groups))) is not None:
        raise InputError(
            f"{loaded.locate(row_index)}: a sequence has this `{table.order}` twice",
            hint=suggest_readers(
                (replace(table, order=""), "keeps the order of the file"),
                footer="If these are two sequences, add the column that separates them to `by`.",
            ),
        )


def _reject_resumed_sequences(table: Table, events: Events, groups: np.ndarray, order: np.ndarray) -> None:
    """Reject a group whose rows are not contiguous in the file, according to `order`."""
    is_resumed = (np.diff(order, prepend=0) > 1) & ~mark_changes(groups)
    if (row_index := find_first(is_resumed)) is not None:
        raise InputError(
            f"{events.locate(row_index)}: this row returns to an earlier {' and '.join(table.by or ())}",
            hint=suggest_readers(
                (table, "it continues that sequence"),
                footer="If it starts another, add a column that separates them.",
            ),
        )


def _reject_unsorted_rows(table: Table, events: Events, groups: np.ndarray) -> None:
    """Reject start times that go back as they do in unsorted rows, rather than at each new recording."""
    assert events.starts is not None
    starts = events.starts
    resets = find_decreases(groups, starts)
    if not len(resets):
        return
    is_run_start = mark_changes(groups)
    is_run_start[resets] = True
    run_lengths = np.diff(np.flatnonzero(is_run_start), append=len(starts))
    has_short_runs = len(resets) > 1 and np.median(run_lengths) < MIN_RECORDING_LENGTH
    is_sorted_by_label = not (mark_changes(events.labels.codes) & ~is_run_start).any()
    # A reset is a misplaced row if removing the row before it, or the row itself, would restore the order.
    is_run_end = np.append(is_run_start[1:], True)
    is_misplaced = is_run_start[resets - 1] | (starts[resets] >= starts[resets - 2]) | is_run_end[resets]
    is_misplaced |= starts[np.minimum(resets + 1, len(starts) - 1)] >= starts[resets - 1]
    if has_short_runs or is_sorted_by_label or 2 * is_misplaced.sum() > len(resets):
        raise InputError(
            f"{events.locate(resets[0])}: `{table.start}` goes back, so either the rows are not sorted "
            "or a new recording starts",
            hint=suggest_readers(
                (replace(table, order=table.start), f"sorts the rows by `{table.start}`"),
                (replace(table, order=""), "starts a new sequence wherever the time goes back"),
            ),
        )
