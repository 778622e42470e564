"""Praat's TextGrids, in the long or the short text format."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.api import InputError, Source, Span
from gramdsl.data.columns import Labels, parse_number
from gramdsl_std.readers.events import Events
from gramdsl_std.readers.loading import Locations
from gramdsl_std.readers.tiers import Tier, TierReader

UTF_16_MARKS = codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE  # Praat saves any text that is not ASCII as UTF-16
# As in Praat, only strings and free-standing numbers count: the long format's other words are comments.
TOKEN = re.compile(r'"((?:[^"]|"")*)"|!.*|(?<![^\s=])(-?[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?)(?!\S)')
FILE_TYPE = '"ooTextFile'
MAX_NUMBER = 1e18


@dataclass(frozen=True)
class TextGrid(TierReader):
    """Praat TextGrids, with a sequence a file unless `gap` or `within` splits it."""

    name = "textgrid"

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        text = head[:2000].replace("\0", "")
        has_signature = FILE_TYPE in text and '"TextGrid"' in text
        return 3 if has_signature or file.suffix.casefold() == ".textgrid" else 0

    @override
    def read_tiers(self, file: Path | Source) -> list[Tier]:
        return _Parser(_read_source(file) if isinstance(file, Path) else file).parse_tiers()


def _read_source(file: Path) -> Source:
    try:
        content = file.read_bytes() if file.is_file() else b""
        if content.startswith(UTF_16_MARKS):
            return Source(str(file), content.decode("utf-16"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
    return Source.read(file)


class _Parser:
    """A parser of the strings and numbers of a TextGrid."""

    def __init__(self, source: Source) -> None:
        self.source = source
        matches = TOKEN.finditer(source.text, max(source.text.find(FILE_TYPE), 0))
        self.tokens = (match for match in matches if match.lastindex)
        self.position, self.line_number = 0, 1

    def parse_tiers(self) -> list[Tier]:
        """Parse the whole file, and return the name and the events of each tier."""
        if FILE_TYPE not in self.source.text or [self._parse_text(), self._parse_text()][1] != "TextGrid":
            message = f"{self.source.name}:1: this is not a TextGrid"
            raise InputError(message, hint="in Praat, save it as a text file")
        tiers = [self._parse_tier() for _ in range(self._parse_size())]
        if token := next(self.tokens, None):
            raise InputError(
                "the sizes above leave this out", Span(self.source, *token.span()), "correct them"
            )
        return tiers

    def _parse_tier(self) -> Tier:
        """Parse one tier. Its empty intervals are silence."""
        has_points = self._parse_text() == "TextTier"
        name = Labels.from_texts([self._parse_text()]).get_text(0)
        starts, ends, texts, line_numbers = [], [], [], []
        for _ in range(self._parse_size()):
            starts.append(self._parse_number())
            ends.append(starts[-1] if has_points else self._parse_number())
            texts.append(" ".join(self._parse_text().splitlines()))
            line_numbers.append(self.line_number)
        locations = Locations(self.source.name, np.array(line_numbers, int))
        events = Events(Labels.from_texts(texts), locations, {}, np.array(starts), np.array(ends))
        return name, events[~events.labels.match_texts("")]

    def _parse_size(self) -> int:
        """Skip the time range of a grid or a tier, and parse its number of items."""
        self._parse_number()
        self._parse_number()
        return int(self._parse_number())

    def _parse_text(self) -> str:
        return self._consume_token(1, "text in quotes").replace('""', '"')

    def _parse_number(self) -> float:
        return max(-MAX_NUMBER, min(parse_number(self._consume_token(2, "a number")), MAX_NUMBER))

    def _consume_token(self, group_index: int, expected: str) -> str:
        """Return the next token, which must match the group `group_index`. `expected` describes it."""
        token = next(self.tokens, None)
        if token is None:
            raise InputError(f"{self.source.name} ends early, where {expected} should follow")
        if token.lastindex != group_index:
            raise InputError(f"expected {expected}", Span(self.source, *token.span()))
        self.line_number += self.source.text.count("\n", self.position, token.start())
        self.position = token.start()
        return token[group_index]
