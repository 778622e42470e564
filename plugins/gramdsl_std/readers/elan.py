"""ELAN's documents and its tab-delimited exports."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.api import InputError, Source
from gramdsl.data.columns import CLOCK_TIME, DECIMAL, parse_number
from gramdsl_std.readers.events import Events
from gramdsl_std.readers.headers import Header, measure_width
from gramdsl_std.readers.loading import LoadedColumns, load_columns
from gramdsl_std.readers.sheets import Sheet, open_sheets
from gramdsl_std.readers.text import get_file_name
from gramdsl_std.readers.tiers import Tier, TierReader

TIME_TITLE = re.compile(r"(Begin Time|End Time|Duration) - (.*)", re.IGNORECASE)
FRAME_TIME = re.compile(r"[0-9]+(:[0-9]{2}){3}")
ROUNDING_SECONDS = 0.0021


@dataclass(frozen=True)
class Elan(TierReader):
    """ELAN documents or tab-delimited exports, with a sequence a file unless `gap` or `within` splits it."""

    name = "elan"

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        if _is_document(file, head):
            return 3
        if not re.search(r"[0-9] *\"? *[\t,;]|Begin Time - ", head[:4000]):
            return 0
        layout = _find_layout(Sheet.from_head(file, head))
        return 3 if layout and layout.is_certain else 0

    @override
    def read_tiers(self, file: Path | Source) -> list[Tier]:
        if isinstance(file, Source) or _is_document(file, (sheet := open_sheets(file)[0]).head):
            from gramdsl_std.readers.eaf import read_eaf

            return read_eaf(file)
        layout = _find_layout(sheet)
        if layout is None:
            raise InputError(
                f"{get_file_name(file)}:1: these rows are not a tier's name, times and an annotation",
                hint="give the .eaf file, or export it with the tier names and the begin and end times",
            )
        return layout.read_tiers()


def _is_document(file: Path, head: str) -> bool:
    return file.suffix.casefold() == ".eaf" or "<ANNOTATION_DOCUMENT" in head[:2000]


@dataclass(frozen=True)
class _Layout:
    """The columns of an export, by title."""

    header: Header
    start: str
    end: str
    is_duration: bool  # whether `end` holds durations
    is_in_milliseconds: bool
    annotations: list[str]  # one column for each tier, or one for all if there is a `tier` column
    tier: str | None = None
    is_certain: bool = True

    def read_tiers(self) -> list[Tier]:
        """Load the columns, and return the name and the events of each tier."""
        recordings = [title for title in self.header.titles if _has_file_names(self.header, title)][-1:]
        annotations = [title for title in self.annotations if not _has_file_names(self.header, title)]
        text_titles = [*annotations, *recordings, *filter(None, [self.tier])]
        loaded = load_columns(self.header, text_titles, [self.start, self.end])
        starts, ends = self._read_seconds(loaded, self.start), self._read_seconds(loaded, self.end)
        if self.is_duration:
            ends = starts + ends
        keys = {"recording": loaded.get_labels(recordings[0])} if recordings else {}
        tiers = [
            (name, Events(loaded.get_labels(name), loaded.locate, keys, starts, ends)) for name in annotations
        ]
        if self.tier is None:
            return [(name, events[~events.labels.match_texts("")]) for name, events in tiers]
        names, events = loaded.require_labels(self.tier), tiers[0][1]
        return [(name, events[names.match_texts(name)]) for name in names.list_used_texts()]

    def _read_seconds(self, loaded: LoadedColumns, title: str) -> np.ndarray:
        times = loaded.require_numbers(title)
        return times / 1000 if self.is_in_milliseconds else times


def _has_file_names(header: Header, title: str) -> bool:
    cells = header.sample_column(title)
    return bool(cells) and all(cell.casefold().endswith(".eaf") for cell in cells)


def _is_time(cell: str) -> bool:
    cell = cell.replace(",", ".")
    return any(pattern.fullmatch(cell) for pattern in (DECIMAL, CLOCK_TIME, FRAME_TIME))


def _find_layout(sheet: Sheet) -> _Layout | None:
    """Identify the columns of an export, which may follow lines that name the media files."""
    rows = sheet.sample_rows()
    for index, (line_number, cells) in enumerate(rows[:12]):
        body = [row for _, row in rows[index + 1 :]]
        if TIME_TITLE.fullmatch(cells[0]):
            return _find_tier_columns(Header(sheet, line_number, cells, [], body))
        if len(cells) >= 4 and _is_time(cells[2]) and not _is_time(cells[0]):
            if not re.search('(?m)^"[^#]', sheet.head):  # ELAN quotes only in its CSV export
                sheet = replace(sheet, has_quotes=False)
            body = [row for row_line_number, row in sheet.sample_rows() if row_line_number >= line_number]
            titles = [f"column {position}" for position in range(1, max(map(len, body)) + 1)]
            layout = _find_time_columns(Header(sheet, line_number - 1, titles, [], body))
            has_header = any(measure_width(row) > 3 for _, row in rows[:index])
            if layout and has_header and not any(map(TIME_TITLE.fullmatch, rows[index - 1][1])):
                return replace(layout, is_certain=False)
            return layout
    return None


def _find_tier_columns(header: Header) -> _Layout | None:
    """Read the header of an export that has a separate column for each tier."""
    title_by_time = {
        (match[1].casefold(), match[2]): match[0]
        for match in map(TIME_TITLE.fullmatch, header.titles)
        if match
    }
    annotations = [title for title in header.titles if title and not TIME_TITLE.fullmatch(title)]
    for unit in "hh:mm:ss.ms", "ss.msec", "msec":
        start, end, duration = (
            title_by_time.get((kind, unit)) for kind in ("begin time", "end time", "duration")
        )
        if start and (second_time := end or duration) and annotations:
            return _Layout(header, start, second_time, end is None, unit == "msec", annotations)
    return None


def _find_time_columns(header: Header) -> _Layout | None:
    """Interpret rows of a tier, a participant, the begin, end and duration in each format, and a label."""
    rows = [row + [""] * (len(header.titles) - len(row)) for row in header.sample]
    columns = list(zip(*rows, strict=True))
    is_time = [2 * sum(map(_is_time, column)) > len(column) for column in columns]
    if is_time[0] or not any(is_time[1:3]):
        return None
    seconds = [_parse_seconds(column) for column in columns]
    is_participant_number = len(rows) > 1 and len(set(columns[1])) <= len(set(columns[0])) < len(rows)
    begin_index = 1 if is_time[1] and not is_participant_number else 2

    def is_close(index: int, expected: np.ndarray) -> bool:
        return bool(np.mean(np.abs(seconds[index] - expected) <= ROUNDING_SECONDS) > 0.9)

    starts, end_index = seconds[begin_index], begin_index + 1
    while end_index < len(columns) and (
        is_close(end_index, starts) or FRAME_TIME.fullmatch(columns[end_index][0])
    ):
        end_index += 1
    format_count = end_index - begin_index
    label_index = end_index + format_count
    if label_index >= len(columns) or not is_time[begin_index] or not is_time[end_index]:
        return None
    has_durations = is_close(label_index, seconds[end_index] - starts)
    if has_durations and label_index + format_count < len(columns):
        label_index += format_count
    has_clock = bool(re.fullmatch(r"[0-9]{2}:[0-9]{2}:[0-9]{2}[.,][0-9]{3}", columns[begin_index][0]))
    has_no_participant = begin_index == 2 and not any(columns[1])
    has_fractions = all(re.search("[.,]", cell) for cell in columns[begin_index])
    is_duration = bool((seconds[end_index] < starts).any())
    is_increasing = len(rows) > 2 and bool(np.mean(starts[1:] > starts[:-1] + 0.01) > 0.75)
    return _Layout(
        header,
        header.titles[begin_index],
        header.titles[end_index],
        is_duration,
        is_in_milliseconds=all(map(str.isdecimal, columns[begin_index] + columns[end_index])),
        annotations=[header.titles[label_index]],
        tier=header.titles[0],
        is_certain=has_clock
        or has_no_participant
        or (has_durations and (has_fractions or len(rows) > 2))
        or ((has_fractions or is_increasing) and not is_duration and header.sheet.delimiter == "\t"),
    )


def _parse_seconds(cells: tuple[str, ...]) -> np.ndarray:
    """Parse a column of times. ELAN writes milliseconds as integers, and seconds with a fraction."""
    values = np.array(list(map(parse_number, cells)))
    return values / 1000 if all(map(str.isdecimal, cells)) else values
