"""The tables that annotation programs export: Raven, BORIS and crowsetta."""

import re
from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, override

import numpy as np

from gramdsl.api import Dataset, InputError, Source, option
from gramdsl.data.columns import Labels, find_first, fold_title
from gramdsl.syntax.quoting import quote
from gramdsl.wording import format_option
from gramdsl_std.readers.events import (
    Events,
    compute_groups,
    declare_blank_option,
    declare_gap_option,
    declare_sheet_option,
    declare_silence_option,
)
from gramdsl_std.readers.headers import Header, find_header, read_header
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.loading import LoadedColumns, load_columns, select_sheet
from gramdsl_std.readers.names import infer_role
from gramdsl_std.readers.segmentation import EventReader, segment_annotations
from gramdsl_std.readers.sheets import Sheet, preview_sheets
from gramdsl_std.readers.workbooks import is_workbook

RAVEN_MEASUREMENT = re.compile(r"selection|view|channel|(begin|end) .*|.*\(.*\)|")
RAVEN_RECORDING_TITLES = "Begin Path", "Begin File", "End Path", "End File"


@dataclass(frozen=True)
class ExportReader(EventReader):
    """A reader of a table that is identified by its column titles."""

    signatures: ClassVar[tuple[tuple[str, ...], ...]]  # the required titles in each version of the format

    label: str | None = option(None, help="the column of symbols")
    by: tuple[str, ...] | None = option(None, help="events that agree in these columns are one sequence")
    gap: float | None = declare_gap_option()
    blank: str | None = declare_blank_option()
    silence: tuple[str, ...] | None = declare_silence_option()
    sheet: str | None = declare_sheet_option()

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        if not is_workbook(file) and not any(
            fold_title(titles[-1]) in fold_title(head) for titles in cls.signatures
        ):
            return 0
        return 2 if any(map(cls._find_signature, preview_sheets(file, head))) else 0

    @classmethod
    def _find_signature(cls, sheet: Sheet) -> tuple[str, ...] | None:
        for titles in cls.signatures:
            header = find_header(sheet, titles)
            if header and header.has_titles(*titles) and cls.has_valid_sample(header, titles):
                return titles
        return None

    @classmethod
    def has_valid_sample(cls, header: Header, signature: tuple[str, ...]) -> bool:
        """Check the first rows, if the titles alone do not identify the format."""
        return True

    @override
    def read(self, file: Path | Source) -> Dataset:
        sheet = select_sheet(file, self, self.sheet)
        signature = self._find_signature(sheet) or self.signatures[0]
        header = read_header(sheet, signature)
        if not header.sample:  # Raven writes no annotation column for a recording with no selections
            return replace(Dataset.of([]), reading="a table with no events")
        return segment_annotations(*self.read_events(header, signature))

    @abstractmethod
    def read_events(self, header: Header, signature: tuple[str, ...]) -> tuple[ExportReader, Events]:
        """Return this reader with its inferred options, and the events."""


@dataclass(frozen=True)
class Raven(ExportReader):
    """Raven selection tables, with a sequence a recording unless `gap` or `by` splits it."""

    name = "raven"
    signatures = (("Selection", "End Time (s)", "Begin Time (s)"),)

    @override
    def read_events(self, header: Header, signature: tuple[str, ...]) -> tuple[ExportReader, Events]:
        selection, end, begin = signature
        typed_titles = [
            title for title in header.titles if not RAVEN_MEASUREMENT.fullmatch(fold_title(title))
        ]
        reader = replace(self, label=(label := self.label or self._infer_label(header, typed_titles)))
        by = self.by
        if by is None:
            by = tuple(title for title in typed_titles if infer_role(title) == "source" and title != label)
        recording = header.select_titles(*RAVEN_RECORDING_TITLES)[:1] if self.by != () else []
        channel = header.select_titles("Channel") if self.by is None else []
        possible_keys = []
        if self.by is None:
            titles = [*typed_titles, *header.select_titles("Begin Date")]
            possible_keys = [title for title in titles if infer_role(title) is None and title != label]
        text_titles = [selection, label, *recording, *by, *channel, *possible_keys]
        loaded = load_columns(header, text_titles, [begin, end])
        keys = {title: loaded.require_labels(title) for title in [*recording, *by]}
        starts = loaded.require_numbers(begin)
        events = Events(loaded.get_labels(label), loaded.locate, keys, starts, loaded.require_numbers(end))

        selections = compute_groups([*keys.values(), loaded.get_labels(selection)], len(events))
        _, first_indices = np.unique(selections, return_index=True)  # a selection has a row for each view
        labels = events.labels.codes
        is_reused = (starts != starts[first_indices][selections]) | (
            labels != labels[first_indices][selections]
        )
        if (row_index := find_first(is_reused)) is not None:
            raise InputError(
                f"{loaded.locate(row_index)}: this selection number is used twice, as in joined tables",
                hint="add a column `Begin File` that names each row's recording, or keep one file for each",
            )
        if channel and len(loaded.get_labels("Channel")[first_indices].list_used_texts()) > 1:
            raise InputError(
                f"{header.location}: the selections are in several channels",
                hint=suggest_readers(
                    (replace(reader, by=(*by, "Channel")), "each channel has its own sequences"),
                    (replace(reader, by=tuple(keys)), "merges the channels"),
                ),
            )
        rows = np.sort(first_indices)
        for title in possible_keys:
            if _separates_events(loaded.get_labels(title)[rows], events[rows]):
                raise InputError(
                    f"{header.location}: the selections are only in order of time within each `{title}`",
                    hint=suggest_readers(
                        (replace(reader, by=(*by, title)), f"each `{title}` has its own sequences"),
                        (replace(reader, by=tuple(keys)), f"ignores `{title}`"),
                    ),
                )
        return reader, events[first_indices]

    def _infer_label(self, header: Header, typed_titles: list[str]) -> str:
        """Return the only one of `typed_titles` that can hold the symbols, or raise an error."""
        candidates = [
            title
            for title in typed_titles
            if title not in (self.by or ()) and infer_role(title) not in ("ignored", "source")
        ]
        candidates = [title for title in candidates if header.sample_column(title)] or candidates
        if len(candidates) == 1:
            return candidates[0]
        candidates.sort(key=lambda title: fold_title(title) != "annotation")
        alternatives = [
            (replace(self, label=title), f"`{title}` has the symbols")
            for title in candidates or typed_titles or ["COLUMN"]
        ]
        raise InputError(
            f"{header.location}: it is not clear which column is the `label`, of {header.format_titles()}",
            hint=suggest_readers(*alternatives, footer="If a column names the caller, give it as `by`."),
        )


def _separates_events(column: Labels, events: Events) -> bool:
    """Return whether `events` overlap or go back in time, but not within any one value of `column`."""

    def has_overlaps(columns: list[Labels]) -> bool:
        assert events.starts is not None and events.ends is not None
        groups = compute_groups(columns, len(events))
        order = np.argsort(groups, kind="stable")
        is_overlap = events.starts[order][1:] < events.ends[order][:-1]
        return bool((is_overlap & (np.diff(groups[order]) == 0)).any())

    keys = list(events.keys.values())
    do_values_recur = 2 * len(column.list_used_texts()) <= len(column)
    return do_values_recur and has_overlaps(keys) and not has_overlaps([*keys, column])


@dataclass(frozen=True)
class Boris(ExportReader):
    """BORIS's tabular or aggregated events, with a sequence for each observation and subject."""

    name = "boris"
    signatures = (
        ("Behavior", "Stop (s)", "Start (s)"),  # aggregated events
        ("Behavior", "Time", "Behavior type"),  # tabular events
        ("Behavior", "Time", "Status"),  # tabular events, before version 8
    )

    @classmethod
    @override
    def has_valid_sample(cls, header: Header, signature: tuple[str, ...]) -> bool:
        statuses = set(map(str.upper, header.sample_column(header.get_index(signature[-1]))))
        return signature == cls.signatures[0] or not statuses or bool(statuses & {"START", "STOP", "POINT"})

    @override
    def read_events(self, header: Header, signature: tuple[str, ...]) -> tuple[ExportReader, Events]:
        label = self.label or "Behavior"
        sources = header.select_titles("Observation id", "Observation", "Subject")
        by = sources if self.by is None else self.by
        modifiers = [title for title in header.titles if fold_title(title).startswith("modifier")]
        text_titles = [label, *by, *sources, "Behavior", *modifiers]
        if signature == self.signatures[0]:
            loaded = load_columns(header, text_titles, signature[1:])
            starts, ends = loaded.require_numbers("Start (s)"), loaded.require_numbers("Stop (s)")
        else:
            status_title = signature[-1]
            loaded = load_columns(header, [*text_titles, status_title], ["Time"])
            starts = loaded.require_numbers("Time")
            state_columns = map(loaded.get_labels, [*sources, "Behavior", *modifiers])
            ends = _pair_states(loaded, compute_groups(state_columns, len(starts)), starts, status_title)
        keys = {title: loaded.get_labels(title) for title in by}  # the subject is empty if none is focal
        events = Events(loaded.get_labels(label), loaded.locate, keys, starts, ends)
        return self, events[~np.isnan(ends)]


def _pair_states(loaded: LoadedColumns, states: np.ndarray, times: np.ndarray, title: str) -> np.ndarray:
    """Return each row's end time: that of the matching STOP for a START, and NaN for a STOP."""
    statuses = loaded.get_labels(title).decode_cells()
    ends, start_index_by_state = times.copy(), dict[int, int]()
    for row_index in np.argsort(times, kind="stable").tolist():
        status, state = statuses[row_index].upper(), states[row_index]
        if status == "START":
            start_index_by_state[state] = row_index
        elif status == "STOP" and state in start_index_by_state:
            ends[start_index_by_state.pop(state)], ends[row_index] = times[row_index], np.nan
        elif status == "STOP":
            message = f"{loaded.locate(row_index)}: this STOP has no START"
            raise InputError(message, hint="add the START row, or remove this row")
        elif status != "POINT":
            raise InputError(
                f"{loaded.locate(row_index)}: the `{title}` is {quote(statuses[row_index])}, "
                "not START, STOP or POINT",
                hint=t"correct it; or, if BORIS did not write this, give {format_option('reader', 'table')}",
            )
    return ends


@dataclass(frozen=True)
class Crowsetta(ExportReader):
    """crowsetta's generic-seq format, with a sequence for each sequence of each annotation."""

    name = "crowsetta"
    signatures = (
        ("label", "annotation", "sequence", "offset_s", "onset_s"),
        ("label", "annotation", "sequence", "offset_sample", "onset_sample"),
    )

    @override
    def read_events(self, header: Header, signature: tuple[str, ...]) -> tuple[ExportReader, Events]:
        label = self.label or "label"
        if not header.sample_column(header.get_index(signature[-1])):  # only one unit need be filled in
            signature = self.signatures[1]
        end, start = signature[-2:]
        by = self.by
        if by is None:
            by = (*header.select_titles("notated_path", "annot_path"), "annotation", "sequence")
        loaded = load_columns(header, [label, *by], [start, end])
        keys = {title: loaded.get_labels(title) for title in by}
        for title in {"annotation", "sequence"}.intersection(by):
            loaded.require_labels(title)
        starts, ends = loaded.require_numbers(start), loaded.require_numbers(end)
        return self, Events(loaded.get_labels(label), loaded.locate, keys, starts, ends)
