"""Columns of table cells, as dictionary-encoded text or as numbers."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from gramdsl.data.arrays import IndexEncoder
from gramdsl.errors import InputError
from gramdsl.syntax.quoting import quote

DECIMAL = re.compile(r"[-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
CLOCK_TIME = re.compile(r"(?:([0-9]+):)?([0-9]+):([0-9]+(?:\.[0-9]*)?)")
AMBIGUOUS_COMMA = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")

type Locate = Callable[[int], str]  # formats a row index as `file:line`


@dataclass(frozen=True)
class Labels:
    """A text column: its distinct `texts`, and each cell's index into them in `codes`."""

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def from_texts(cls, cells: Iterable[str]) -> Labels:
        """Encode and normalize `cells`."""
        numbering = IndexEncoder[str]()
        codes = numbering(cells)
        return cls(numbering.keys, codes).normalize_texts()

    def normalize_texts(self) -> Labels:
        """Strip surrounding whitespace and apply Unicode normalization form NFC."""
        texts = list(map(str.strip, self.texts))
        if not "".join(texts).isascii():
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        return self if texts == self.texts else self.replace_texts(texts)

    def replace_texts(self, texts: Iterable[str]) -> Labels:
        """Replace each distinct text by its counterpart in `texts`, merging duplicates."""
        numbering = IndexEncoder[str]()
        codes = numbering(texts)[self.codes]
        return Labels(numbering.keys, codes)

    def match_texts(self, *texts: str) -> np.ndarray:
        """Return the mask of the cells that equal one of `texts`."""
        mask = np.zeros(len(self), bool)
        for text in texts:
            if text in self.texts:
                mask |= self.codes == self.texts.index(text)
        return mask

    def get_text(self, row_index: int) -> str:
        return str(self.texts[self.codes[row_index]])

    def list_used_texts(self) -> list[str]:
        """List the texts that occur in a cell. A subset of a column keeps all of its `texts`."""
        is_used = np.zeros(len(self.texts), bool)
        is_used[self.codes] = True
        return [self.texts[code] for code in np.flatnonzero(is_used).tolist()]

    def decode_cells(self) -> np.ndarray:
        return np.take(np.array(self.texts, object), self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> Labels:
        return Labels(self.texts, self.codes[rows])

    def __len__(self) -> int:
        return len(self.codes)


type Column = Labels | np.ndarray  # in a float array, NaN is an empty cell


def fold_title(title: str) -> str:
    """Normalize the case, spacing and Unicode form of `title`, for comparison."""
    return " ".join(unicodedata.normalize("NFKC", title).casefold().split())


def find_first(mask: np.ndarray) -> int | None:
    """Return the index of the first true element of `mask`, if there is one."""
    return int(mask.argmax()) if mask.any() else None


def parse_number(text: str) -> float:
    """Parse a decimal with a point or a comma, or a clock time or ISO date as seconds. Otherwise give NaN."""
    text = text.replace(",", ".").replace("−", "-")
    if DECIMAL.fullmatch(text):
        return float(text)
    if clock := CLOCK_TIME.fullmatch(text):
        return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3])
    try:
        timestamp = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()


def is_number(text: str) -> bool:
    return not math.isnan(parse_number(text))


def parse_numbers(column: Column) -> np.ndarray:
    """Convert `column` to floats, with NaN for each cell that is not a number or a time."""
    if isinstance(column, np.ndarray):
        return column
    return np.take(np.fromiter(map(parse_number, column.texts), float), column.codes)


def require_numbers(column: Column, title: str, locate: Locate, is_comma_ambiguous: bool) -> np.ndarray:
    """Convert `column` to floats, and reject a cell that is not one finite number or time."""
    values = parse_numbers(column)
    if (row_index := find_first(~np.isfinite(values))) is not None:
        cell = column.get_text(row_index) if isinstance(column, Labels) else ""
        raise InputError(
            f"{locate(row_index)}: the {title} is {quote(cell)}, not a number or a time",
            hint="write numbers as 1234.5, and times as 1:02:03.5 or 2024-01-31 01:02:03",
        )
    if isinstance(column, Labels) and (cell := _find_ambiguous_comma(column.texts, is_comma_ambiguous)):
        location = locate(int(column.match_texts(cell).argmax()))
        raise InputError(
            f"{location}: the comma in the {title}, {quote(cell)}, may mark decimals or thousands",
            hint=f"remove the thousands separators from the column, as in {cell.replace(',', '')}; "
            "if its commas mark decimals, replace them with points",
        )
    if (row_index := _find_thousands_point(values)) is not None:
        raise InputError(
            f"{locate(row_index)}: the point in the {title}, {values[row_index]:.3f}, may mark thousands",
            hint="remove the thousands separators from the column",
        )
    return values


def _find_thousands_point(values: np.ndarray) -> int | None:
    """Return the index at which integers give way to smaller fractions, as in `990, 995, 1.002`."""
    decreases = np.flatnonzero(values[2:] < values[1:-1]) + 2
    before, last, after = (values[decreases - offset] for offset in (2, 1, 0))
    is_candidate = (before % 1 == 0) & (last % 1 == 0) & (after % 1 != 0) & (last >= 100) & (last < 1000)
    if not is_candidate.any():
        return None
    is_fraction = values % 1 != 0
    fractions = values[is_fraction]
    if fractions.min() < 1 or not np.array_equal(fractions, fractions.round(3)):
        return None
    scaled = np.where(is_fraction, 1000 * values, values)
    has_fewer_decreases = np.count_nonzero(scaled[2:] < scaled[1:-1]) < len(decreases)
    return int(decreases[is_candidate][0]) if has_fewer_decreases else None


def _find_ambiguous_comma(texts: list[str], is_comma_ambiguous: bool) -> str:
    """Return a text such as `1,002`, unless the other texts show that its comma marks decimals."""
    comma_texts = [text for text in texts if "," in text]
    if not comma_texts or not all(map(AMBIGUOUS_COMMA.fullmatch, comma_texts)):
        return ""
    is_mixed = any("," not in text and parse_number(text) > 0 for text in texts)
    return comma_texts[0] if is_comma_ambiguous or is_mixed else ""
