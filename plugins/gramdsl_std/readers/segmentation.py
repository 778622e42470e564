"""Splitting sorted events into sequences, with the checks that apply to every format."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gramdsl.api import Dataset, InputError, Reader
from gramdsl.data.columns import find_first
from gramdsl.data.preparation import format_call
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.events import TOLERANCE, Events, mark_changes, mark_sequence_starts, pack_sequences
from gramdsl_std.readers.hints import suggest_readers

LONG_SILENCE_FACTOR = 10  # times the median interval between onsets


@dataclass(frozen=True)
class EventReader(Reader):
    """A reader of events. Each subclass declares these options, so that it fixes their positions."""

    if TYPE_CHECKING:
        gap: float | None = None
        blank: str | None = None
        silence: tuple[str, ...] | None = None


def remove_silence(reader: EventReader, events: Events) -> tuple[Events, str]:
    """Apply the options `blank` and `silence`. Return the events, and a note of those that were removed."""
    labels = events.labels
    if (row_index := find_first(labels.match_texts(""))) is not None:
        if reader.blank is None:
            hint = suggest_readers(
                (replace(reader, blank="?"), "gives such events the symbol ?"),
                (replace(reader, blank=""), "leaves such events out"),
            )
            raise InputError(f"{events.locate(row_index)}: this event has no label", hint=hint)
        events = replace(events, labels=labels.replace_texts(text or reader.blank for text in labels.texts))
    is_silence = events.labels.match_texts("", *(reader.silence or ()))
    if not is_silence.any():
        return events, ""
    return events[~is_silence], f", less {is_silence.sum():,} with no label or a silence label"


def segment_annotations(reader: EventReader, events: Events, note: str = "") -> Dataset:
    """Sort `events` by start within each group, and split them into sequences."""
    events, silence_note = remove_silence(reader, events)
    events, groups = events.sort_by_start()
    is_first = segment_events(reader, events, groups)
    reading = f"labels by time, as {format_call(reader)}{note}{silence_note}{describe_gap(reader)}"
    if reader.gap is None:
        reading += _describe_long_silences(events, is_first)
    return replace(pack_sequences(events, is_first, reading), reader=reader)


def segment_events(reader: EventReader, events: Events, groups: np.ndarray) -> np.ndarray:
    """Validate sorted `events`, and return the mask of those that start a sequence."""
    _reject_key_variants(events)
    _reject_labelled_silence(reader, events, groups)
    return mark_sequence_starts(events, groups, reader.gap)


def describe_gap(reader: EventReader) -> str:
    return "" if reader.gap is None else f", split at silences over {reader.gap:g}"


def _describe_long_silences(events: Events, is_first: np.ndarray) -> str:
    """Return a note on the silences inside sequences that are far longer than the usual onset interval."""
    is_inside = ~is_first[1:]
    if events.starts is None or events.ends is None or not is_inside.any():
        return ""
    threshold = LONG_SILENCE_FACTOR * np.median(np.diff(events.starts)[is_inside])
    is_split = mark_sequence_starts(events, np.cumsum(is_first), threshold) & ~is_first
    if not threshold or not is_split.any():
        return ""
    return f", with no `gap` to split at the silences over {threshold:g} ({is_split.sum():,} of them)"


def _reject_key_variants(events: Events) -> None:
    """Reject two keys that differ only in case, which would divide one group of `events` in two."""
    for title, column in events.keys.items():
        joined_texts = "".join(column.texts)
        if joined_texts.casefold() == joined_texts:
            continue
        text_by_folded: dict[str, str] = {}
        for text in column.list_used_texts():
            other = text_by_folded.setdefault(text.casefold(), text)
            if other != text:
                raise InputError(
                    f"{events.locate(int(column.match_texts(text).argmax()))}: the `{title}` is "
                    f"{quote(text)} here and {quote(other)} elsewhere, which differ only in case",
                    hint="spell them alike if they are the same, and otherwise rename one",
                )


def _reject_labelled_silence(reader: EventReader, events: Events, groups: np.ndarray) -> None:
    """Reject a `gap` that has no effect because the labels cover all the time, pauses included."""
    if reader.gap is None or reader.silence is not None or events.starts is None or events.ends is None:
        return
    if len(events) < 3 or (groups[0] == groups[1] and abs(events.starts[1] - events.ends[0]) > TOLERANCE):
        return
    is_adjacent = np.abs(events.starts[1:] - events.ends[:-1]) <= TOLERANCE
    if not is_adjacent.any() or not (is_adjacent | mark_changes(groups)[1:]).all():
        return
    durations = events.ends - events.starts
    longest_index = int(durations.argmax())
    if durations[longest_index] > reader.gap + TOLERANCE:
        label = events.labels.get_text(longest_index)
        raise InputError(
            f"{events.locate(longest_index)}: each event ends where the next starts, so `gap` finds no "
            f"silence; {quote(label)} may be the label of silence",
            hint=suggest_readers(
                (replace(reader, silence=(label,)), f"treats {quote(label)} as silence"),
                (replace(reader, silence=()), "treats every label as an event"),
            ),
        )
