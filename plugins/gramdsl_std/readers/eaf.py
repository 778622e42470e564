"""ELAN's annotation documents, which are XML."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

import numpy as np

from gramdsl.api import InputError, Source
from gramdsl.data.columns import Labels, parse_number
from gramdsl_std.readers.events import Events
from gramdsl_std.readers.loading import Locations
from gramdsl_std.readers.text import get_file_name
from gramdsl_std.readers.tiers import Tier

type Interval = tuple[float, float]


@dataclass(eq=False)
class _Annotation:
    """An annotation element. Its `interval` is None until `assign_intervals` resolves it."""

    attributes: dict[str, str]
    line_number: int
    text: str = ""
    interval: Interval | None = None


def read_eaf(file: Path | Source) -> list[Tier]:
    """Read the tiers of an `.eaf` file, with times in seconds."""
    document = _Document(get_file_name(file))
    try:
        document.parser.Parse(file.read_bytes() if isinstance(file, Path) else file.text, True)
    except (expat.ExpatError, OSError, LookupError, ValueError) as error:
        raise InputError(f"cannot read {get_file_name(file)} as an ELAN document: {error}") from None
    document.assign_intervals()
    return [(name, document.create_events(annotations)) for name, annotations in document.tiers]


class _Document:
    """The tiers and time slots of a document, which the handlers of `parser` collect."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.time_by_slot: dict[str, float] = {}
        self.tiers: list[tuple[str, list[_Annotation]]] = []
        self.is_in_value = False
        self.parser = expat.ParserCreate()
        self.parser.StartDoctypeDeclHandler = self._reject_doctype
        self.parser.StartElementHandler = self._start_element
        self.parser.EndElementHandler = self._end_element
        self.parser.CharacterDataHandler = self._append_text
        self.parser.buffer_text = True

    def _reject_doctype(self, *_: object) -> None:
        """Reject a document type declaration, without which XML cannot define or load entities."""
        location = f"{self.file_name}:{self.parser.CurrentLineNumber}"
        raise InputError(f"{location}: an ELAN document has no DOCTYPE", hint="remove it")

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        """Record a time slot, a tier or an annotation, according to `tag`."""
        if tag == "TIME_SLOT":
            seconds = parse_number(attributes.get("TIME_VALUE", "")) / 1000
            self.time_by_slot[attributes["TIME_SLOT_ID"]] = seconds
        elif tag == "TIER":
            self.tiers.append((Labels.from_texts([attributes["TIER_ID"]]).get_text(0), []))
        elif tag in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            self.tiers[-1][1].append(_Annotation(attributes, self.parser.CurrentLineNumber))
        self.is_in_value = tag == "ANNOTATION_VALUE"

    def _end_element(self, tag: str) -> None:
        self.is_in_value = False

    def _append_text(self, text: str) -> None:
        if self.is_in_value:
            self.tiers[-1][1][-1].text += text

    def assign_intervals(self) -> None:
        """Give each annotation the interval of its time slots, or an equal part of its parent's."""
        self._interpolate_slots()
        children_by_id = defaultdict[str, dict[str, list[_Annotation]]](dict)  # then by tier
        worklist = []
        for tier_name, annotations in self.tiers:
            for annotation in annotations:
                attributes = annotation.attributes
                start, end = (self.time_by_slot.get(attributes.get(f"TIME_SLOT_REF{n}", "")) for n in (1, 2))
                if start is not None and end is not None:
                    annotation.interval = start, end
                    worklist.append(annotation)
                elif parent_id := attributes.get("ANNOTATION_REF"):
                    children_by_id[parent_id].setdefault(tier_name, []).append(annotation)
        while worklist:
            parent = worklist.pop()
            assert parent.interval is not None
            start, end = parent.interval
            for children in children_by_id.pop(parent.attributes.get("ANNOTATION_ID", ""), {}).values():
                step = (end - start) / len(children)
                for index, child in enumerate(_sort_siblings(children)):
                    child.interval = start + index * step, start + (index + 1) * step
                    worklist.append(child)

    def _interpolate_slots(self) -> None:
        """Give each slot that has no time one between its neighbours'. The slots are listed in order."""
        times = np.array(list(self.time_by_slot.values()))
        is_aligned, indices = np.isfinite(times), np.arange(len(times))
        if is_aligned.any():
            times = np.interp(indices, indices[is_aligned], times[is_aligned])
            self.time_by_slot = dict(zip(self.time_by_slot, times.tolist(), strict=True))

    def create_events(self, annotations: list[_Annotation]) -> Events:
        """Convert `annotations` to events, and reject one that has no interval."""
        for annotation in annotations:
            if annotation.interval is None or math.isnan(sum(annotation.interval)):
                raise InputError(
                    f"{self.file_name}:{annotation.line_number}: this annotation has no time slots or parent",
                    hint="open the file in ELAN, and save it again",
                )
        starts, ends = np.array([annotation.interval for annotation in annotations]).reshape(-1, 2).T
        labels = Labels.from_texts(" ".join(annotation.text.splitlines()) for annotation in annotations)
        line_numbers = np.array([annotation.line_number for annotation in annotations], int)
        return Events(labels, Locations(self.file_name, line_numbers), {}, starts, ends)


def _sort_siblings(siblings: list[_Annotation]) -> list[_Annotation]:
    """Follow the `PREVIOUS_ANNOTATION` links. Keep the document's order if they do not form one chain."""
    successor_by_id = {sibling.attributes.get("PREVIOUS_ANNOTATION"): sibling for sibling in siblings}
    chain, previous_id = [], None
    while successor := successor_by_id.pop(previous_id, None):
        chain.append(successor)
        previous_id = successor.attributes.get("ANNOTATION_ID")
    return chain if len(chain) == len(siblings) else siblings
