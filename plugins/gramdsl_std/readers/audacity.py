"""Audacity's label tracks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.api import Dataset, InputError, Source, option
from gramdsl.data.columns import Labels, find_first, parse_number, parse_numbers
from gramdsl.syntax.quoting import quote
from gramdsl.wording import format_option
from gramdsl_std.readers.events import (
    Events,
    declare_blank_option,
    declare_gap_option,
    declare_silence_option,
)
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.loading import Locations
from gramdsl_std.readers.segmentation import EventReader, segment_annotations

TIME = r'\s*"?(?P<{name}>-?[0-9]+(?:{mark}[0-9]+)?(?:[eE][-+]?[0-9]+)?)"? *'
# A spreadsheet may have saved the file with another delimiter. A point label may have one time.
LABEL_LINES = [
    re.compile(
        f"{TIME.format(name='start', mark=mark)}(?P<delimiter>{delimiter})"
        f"(?:{TIME.format(name='end', mark=mark)}(?:{delimiter}|$))?(?P<text>.*)"
    )
    for delimiter, mark in [("\t", "[.,]"), (";", "[.,]"), (",", r"\.")]
]
SKIPPED_LINE = re.compile(r"\s*\\ *[\t;,].*|[\s;,]*")  # a label's frequency range, or nothing
CONTAINS_TIME = re.compile(r"(?:^|[\t;]) *-?[0-9]+[.,][0-9]+ *[\t;]|^\t")  # or lacks one, unlike a title
MAX_TITLE_LINES = 3


@dataclass(frozen=True)
class Audacity(EventReader):
    """Audacity labels, with a sequence a file unless `gap` splits it."""

    name = "audacity"

    gap: float | None = declare_gap_option()
    blank: str | None = declare_blank_option()
    silence: tuple[str, ...] | None = declare_silence_option()
    track: int | None = option(None, help="the label track to read, from 1; 0 merges all the tracks", least=0)

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        lines = [line for line in head.splitlines()[:200] if not SKIPPED_LINE.fullmatch(line)]
        all_matches = list(map(_match_label, lines))
        title_count = next((index for index, match in enumerate(all_matches) if match), len(lines))
        matches = list(filter(None, all_matches))
        if (
            not matches
            or title_count > MAX_TITLE_LINES
            or len(matches) < 0.9 * (len(lines) - title_count - 1)
        ):
            return 0
        cell_count = 3 if any(match["end"] for match in matches) else 2
        titles = [line for line in lines[:title_count] if not CONTAINS_TIME.search(line)]
        if any(len(re.findall(r"[^\t;,]+", line)) >= cell_count for line in titles):  # a table's header
            return 0
        starts = np.array([parse_number(match["start"]) for match in matches])
        ends = np.array([parse_number(match["end"] or match["start"]) for match in matches])
        if (ends < starts).any():
            return 0
        six_decimal_count = sum(bool(re.search(r"[.,][0-9]{6}$", match["start"])) for match in matches)
        if 2 * six_decimal_count > len(matches):  # as Audacity writes times
            return 2
        texts = list(map(_extract_text, matches))
        has_fractions = (starts != starts.round()).any() or (ends != ends.round()).any()
        if not has_fractions or any(re.search(r"[\t;,]", text) for text in texts):
            return 0
        has_names = cell_count == 3 and any(re.search(r"[^\W\d]", text) for text in texts)
        is_increasing = len(starts) > 2 and any(texts) and np.mean(np.diff(starts) > 0) > 0.75
        return 2 if has_names or is_increasing else 0

    @override
    def read(self, file: Path | Source) -> Dataset:
        events = _parse_labels(Source.read(file) if isinstance(file, Path) else file)
        assert events.starts is not None
        # Audacity writes its tracks one after another, each in order of time.
        tracks = 1 + np.cumsum(np.diff(events.starts, prepend=-np.inf) < 0)
        if self.track is None:
            self._reject_overlapping_tracks(events, tracks)
        elif self.track:
            if len(events) and self.track > tracks[-1]:
                raise InputError(f"{events.locate.file_name} has no track {self.track}, only {tracks[-1]}")
            events = events[tracks == self.track]
        return segment_annotations(self, events)

    def _reject_overlapping_tracks(self, events: Events, tracks: np.ndarray) -> None:
        """Reject tracks that would be interleaved, and a label that spans others as a song spans notes."""
        assert events.starts is not None and events.ends is not None
        order = np.argsort(events.starts, kind="stable")
        starts, ends = events.starts[order], events.ends[order]
        track_count = int(tracks.max(initial=1))
        is_interleaved = np.count_nonzero(np.diff(tracks[order])) >= track_count
        spanning_index = find_first(
            (ends[:-2] > starts[2:]) & (ends[:-2] >= np.maximum(ends[1:-1], ends[2:]))
        )
        merged = replace(self, track=0), "reads all the labels in order of time"
        if track_count > 1 and (is_interleaved or spanning_index is not None):
            alternatives = [
                (replace(self, track=track), "reads only this track")
                for track in range(1, min(track_count, 4) + 1)
            ]
            raise InputError(
                f"{events.locate(int(np.argmax(tracks > 1)))}: the time goes back, as in a second track",
                hint=suggest_readers(*alternatives, merged),
            )
        if spanning_index is not None and not self.silence:
            label = events.labels.get_text(order[spanning_index])
            raise InputError(
                f"{events.locate(order[spanning_index])}: the label {quote(label)} spans several others",
                hint=suggest_readers(merged, footer="If such labels mark whole songs, remove them."),
            )


def _parse_labels(source: Source) -> Events:
    """Parse each label line of `source` as an event, and reject any other line below the title."""
    line_numbers, matches = [], []
    for line_number, line in enumerate(source.text.split("\n"), 1):
        match = _match_label(line)
        if match and (match["end"] or match["delimiter"] not in _extract_text(match)):
            line_numbers.append(line_number)
            matches.append(match)
        elif not SKIPPED_LINE.fullmatch(line) and (matches or CONTAINS_TIME.search(line)):
            raise InputError(
                f"{source.name}:{line_number}: this is not a start, an end and a label, between tabs"
            )
    if not matches and source.text.strip():
        raise InputError(
            f"{source.name}:1: no line is a start, an end and a label, between tabs",
            hint=t"for a sequence a line, give {format_option('reader', 'lines')}",
        )
    starts = parse_numbers(Labels.from_texts(match["start"] for match in matches))
    ends = parse_numbers(Labels.from_texts(match["end"] or match["start"] for match in matches))
    locations = Locations(source.name, np.array(line_numbers, int))
    return Events(Labels.from_texts(map(_extract_text, matches)), locations, {}, starts, ends)


def _match_label(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(line) for pattern in LABEL_LINES)), None)


def _extract_text(match: re.Match[str]) -> str:
    """Return the label, without the empty cells and the quotes that a spreadsheet adds."""
    text = match["text"].strip().rstrip(match["delimiter"]).strip()
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*"', text) else text
