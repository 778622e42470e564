"""The options shared by the formats that have named tiers of events."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.api import Dataset, InputError, Source, option
from gramdsl.errors import format_list, suggest_name
from gramdsl.syntax.quoting import quote
from gramdsl_std.readers.events import (
    Events,
    declare_blank_option,
    declare_gap_option,
    declare_silence_option,
    pack_pairs,
)
from gramdsl_std.readers.hints import suggest_readers
from gramdsl_std.readers.segmentation import EventReader, segment_annotations
from gramdsl_std.readers.text import get_file_name

type Tier = tuple[str, Events]


@dataclass(frozen=True)
class TierReader(EventReader):
    """A reader of a format with named tiers, one of which has the symbols."""

    tier: str | None = option(None, help="the tier of symbols")
    within: str | None = option(None, help="another tier, each of whose annotations is a sequence")
    gap: float | None = declare_gap_option()
    blank: str | None = declare_blank_option()
    silence: tuple[str, ...] | None = declare_silence_option()

    @abstractmethod
    def read_tiers(self, file: Path | Source) -> list[Tier]:
        """Read the name and the events of every tier."""

    @override
    def read(self, file: Path | Source) -> Dataset:
        tiers = self.read_tiers(file)
        tier_name = self.tier or self._infer_tier(tiers, get_file_name(file))
        events, note = _get_tier(tiers, tier_name, get_file_name(file)), ""
        if self.within:
            intervals, _ = _get_tier(tiers, self.within, get_file_name(file)).sort_by_start()
            interval_indices = _find_containing_intervals(intervals, events)
            if outside_count := np.count_nonzero(interval_indices < 0):
                note = f", less {outside_count:,} outside those intervals"
            events, interval_indices = events[interval_indices >= 0], interval_indices[interval_indices >= 0]
            traits = {self.within: intervals.labels[interval_indices]}
            events = replace(events, traits=traits, partition=interval_indices)
        return segment_annotations(replace(self, tier=tier_name), events, note)

    def _infer_tier(self, tiers: list[Tier], file_name: str) -> str:
        candidates = [tier for tier in tiers if tier[0] != self.within]
        names = [name for name, events in candidates if len(events)] or [name for name, _ in candidates]
        if len(names) == 1:
            return names[0]
        alternatives = [(replace(self, tier=name), "reads only this tier") for name in names[:5]]
        message = f"{file_name} has the tiers: {format_list(map(quote, names)) or 'none'}"
        raise InputError(message, hint=suggest_readers(*alternatives) if names else None)


def _get_tier(tiers: list[Tier], name: str, file_name: str) -> Events:
    matches = [events for tier_name, events in tiers if tier_name == name]
    if len(matches) > 1:
        raise InputError(f"{file_name} has two tiers named {quote(name)}", hint="rename one")
    if not matches:
        raise InputError(f"{file_name} has no tier {quote(name)}", hint=suggest_name(name, dict(tiers)))
    return matches[0]


def _find_containing_intervals(intervals: Events, events: Events) -> np.ndarray:
    """Return the index of the interval of the same recording that holds each event's midpoint, or -1."""
    assert intervals.starts is not None and intervals.ends is not None and events.starts is not None
    interval_recordings, event_recordings = (
        next((column.codes for column in tier.keys.values()), np.zeros(len(tier)))
        for tier in (intervals, events)
    )
    midpoints = pack_pairs(event_recordings, (events.starts + events.ends) / 2)
    starts = pack_pairs(interval_recordings, intervals.starts)
    order = np.argsort(starts, kind="stable")
    indices = np.append(order, -1)[np.searchsorted(starts[order], midpoints, "right") - 1]
    ends = np.append(pack_pairs(interval_recordings, intervals.ends), -np.inf)
    return np.where(midpoints <= ends[indices], indices, -1)
