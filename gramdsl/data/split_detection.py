"""Choosing how texts split into symbols, and rejecting texts that allow two readings."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from string.templatelib import Template

import numpy as np

from gramdsl.data.splitting import DELIMITERS, LINES_PER_BATCH, NO_BREAK_SPACES, QUOTED_CELL, SEPARATOR, Split
from gramdsl.errors import InputError
from gramdsl.wording import format_option

WORD = re.compile(r"[^\s,;]+")
SPACE_BETWEEN_WORDS = re.compile(r"[^\s,;] +[^\s,;]")
ATTACHED_PUNCTUATION = re.compile(r"[^ ][,;]|[,;][^ ]")
NO_BREAK_SPACE_IN_WORD = re.compile(rf"[^\s,;][{NO_BREAK_SPACES}]+[^\s,;]")
TOUCHING_PUNCTUATION = re.compile(r"\S[,;]|[,;]\S")  # a tab detaches it too
CUSTOM_SEPARATORS = ("->", "=>", *"_-|/.:+>~→")
UNAMBIGUOUS_SEPARATORS = ("->", *"_-|→")  # the others are also operators between one-character operands

# Separators are stray in at most this fraction of the rows; or in the larger one, if they delimit new words.
MAX_STRAY_FRACTION = 0.02
MAX_UNCONFIRMED_FRACTION = 0.25
MIN_ROWS_FOR_OUTLIER = 10  # one row among this many never decides the split


class AmbiguousTextError(InputError):
    """The text at `text_index` allows two readings. The caller knows its location."""

    def __init__(self, text_index: int, message: str, hint: str | Template) -> None:
        super().__init__(message, hint=hint)
        self.text_index = text_index


def detect_split(texts: Sequence[str], rows: np.ndarray | None = None) -> Split:
    """Return the split of `texts`, or raise `AmbiguousTextError`.

    `rows` holds the index of each row's text, and defaults to one row per text.
    """
    joined = "\0".join(texts)
    frequencies = np.ones(len(texts), int) if rows is None else np.bincount(rows, minlength=len(texts))
    if not SEPARATOR.search(joined):
        _reject_custom_separator(texts, frequencies, joined)
        return "characters"
    _reject_stray_separators(texts, frequencies)
    if any(space in joined for space in NO_BREAK_SPACES):
        _reject_no_break_spaces(texts)
    if not any(delimiter in joined for delimiter in DELIMITERS.values()):
        return "tokens"
    has_punctuation = "," in joined or ";" in joined
    spaced_index = _find_unquoted_space(texts) if " " in joined else None
    if spaced_index is None:
        if has_punctuation and (" " in joined or "\t" in joined):
            _reject_detached_punctuation(texts)
        return "tokens"
    if has_punctuation and not any(map(ATTACHED_PUNCTUATION.search, texts)):
        _reject_cells_with_spaces(texts, frequencies, spaced_index, is_punctuation_detached=True)
        return "space"  # commas stand between spaces, as the other symbols do
    _reject_cells_with_spaces(texts, frequencies, spaced_index, is_punctuation_detached=False)
    if has_punctuation:
        _reject_punctuation_in_words(texts, frequencies)
    return "tokens"


def _reject_stray_separators(texts: Sequence[str], frequencies: np.ndarray) -> None:
    """Reject a few rows with separators that would turn every other row into one symbol."""
    row_count = int(frequencies.sum())
    is_separated = np.zeros(len(texts), bool)
    separated_count = 0
    for start in range(0, len(texts), LINES_PER_BATCH):  # in batches, to return early in the usual case
        batch = slice(start, start + LINES_PER_BATCH)
        is_separated[batch] = list(map(bool, map(SEPARATOR.search, texts[batch])))
        separated_count += int(frequencies[batch] @ is_separated[batch])
        if separated_count > MAX_UNCONFIRMED_FRACTION * row_count:
            return
    unseparated = set(itertools.compress(texts, ~is_separated))
    if all(len(text) <= 1 for text in unseparated):
        return
    words = [word for text in itertools.compress(texts, is_separated) for word in WORD.findall(text)]
    is_confirmed = 2 * sum(word in unseparated for word in words) > len(words)
    is_outlier = separated_count == 1 and row_count >= MIN_ROWS_FOR_OUTLIER
    if is_confirmed and not is_outlier and separated_count > MAX_STRAY_FRACTION * row_count:
        return
    raise AmbiguousTextError(
        int(is_separated.argmax()),
        f"this line has a separator, but {row_count - separated_count:,} of the {row_count:,} lines have "
        "none, so each of those would be one symbol",
        t"correct or remove this line; or, if the symbols are whole words, "
        t"give {format_option('split', 'tokens')}",
    )


def _reject_no_break_spaces(texts: Sequence[str]) -> None:
    """Reject a no-break space in `texts` that may either separate symbols or be part of one."""
    for index, text in enumerate(texts):
        if NO_BREAK_SPACE_IN_WORD.search(text):
            raise AmbiguousTextError(
                index,
                "this line has a no-break space, which may be a separator or part of a symbol",
                t"give {format_option('split', 'space')} to keep it in the symbol, "
                t"or {format_option('split', 'tokens')} to split at it",
            )


def _find_unquoted_space(texts: Sequence[str]) -> int | None:
    """Return the index of the first text with a space between two words, outside quoted cells."""
    for index, text in enumerate(texts):
        if SPACE_BETWEEN_WORDS.search(QUOTED_CELL.sub("", text) if '"' in text else text):
            return index
    return None


def _reject_detached_punctuation(texts: Sequence[str]) -> None:
    """Reject commas or semicolons that always have white space around them, as in `tea , jam`."""
    if any(map(TOUCHING_PUNCTUATION.search, texts)):
        return
    index = next(index for index, text in enumerate(texts) if "," in text or ";" in text)
    name = "comma" if "," in texts[index] else "semicolon"
    raise AmbiguousTextError(
        index,
        f"the {name} here has white space around it, so it may be a separator or a symbol",
        t"give {format_option('split', 'tokens')} to split at it, "
        t"or {format_option('split', 'space')} if it is a symbol",
    )


def _reject_cells_with_spaces(
    texts: Sequence[str], frequencies: np.ndarray, spaced_index: int, is_punctuation_detached: bool
) -> None:
    """Reject spaces that may be inside the cells of a delimited file, rather than between symbols."""
    # Trailing empty cells are padding.
    texts = [text.strip(" \t,;") for text in texts]
    name, delimiter = max(DELIMITERS.items(), key=lambda item: sum(item[1] in text for text in texts))
    alternative = t"{format_option('split', 'tokens')} to split at spaces too"
    if is_punctuation_detached:
        alternative = t"{format_option('split', 'space')} if each {name} is a symbol itself"
    hint = t"give {format_option('split', name)} for one symbol per cell, or {alternative}"
    quoted_cells = (cell for text in texts if '"' in text for cell in QUOTED_CELL.findall(text))
    if any(map(SEPARATOR.search, quoted_cells)):
        message = "a space separates symbols here, but not in the quoted cells"
        raise AmbiguousTextError(spaced_index, message, hint)
    widths = {text.count(delimiter) + 1 for text in texts}
    if widths == {1}:
        return
    if len(widths) == 1 and len(texts) > 2 and not is_punctuation_detached:
        raise AmbiguousTextError(
            spaced_index,
            f"every line has {widths.pop()} cells and this one also has spaces, like a table with no header",
            t"add a header row, with the title `sequence` above the sequences; or {hint}",
        )
    cell_counts = _count_cells(texts, frequencies, delimiter)
    phrases = [cell.split() for cell in cell_counts if " " in cell]
    has_long_word = any(len(word) > 1 for phrase in phrases for word in phrase)
    word_count = len({word for cell in cell_counts for word in cell.split()})
    if has_long_word and len(cell_counts) <= word_count and 2 * len(cell_counts) <= cell_counts.total():
        message = f"the spaces here may separate symbols, or be part of labels between {name}s"
        raise AmbiguousTextError(spaced_index, message, hint)


def _reject_punctuation_in_words(texts: Sequence[str], frequencies: np.ndarray) -> None:
    """Reject commas and semicolons that do not act as separators in a file of space-separated words."""
    texts = [text.rstrip(" \t,;") for text in texts]
    is_punctuated = np.array(["," in text or ";" in text for text in texts])
    row_count = frequencies.sum()
    is_rare = row_count >= MIN_ROWS_FOR_OUTLIER and frequencies @ is_punctuated <= row_count / 4
    for index in np.flatnonzero(is_punctuated).tolist():
        if is_rare or " ," in texts[index] or " ;" in texts[index]:
            raise AmbiguousTextError(
                index,
                "spaces separate the symbols, so the comma or semicolon here may be part of one",
                t"give {format_option('split', 'space')} to keep it, "
                t"or {format_option('split', 'tokens')} to split at it",
            )


def _reject_custom_separator(texts: Sequence[str], frequencies: np.ndarray, joined: str) -> None:
    """Reject a punctuation character that only ever stands between recurring labels."""
    for separator in CUSTOM_SEPARATORS:
        if separator not in joined or 2 * separator in joined:
            continue
        label_counts = _count_cells(texts, frequencies, separator)
        if "" in label_counts or len(label_counts) < 2:
            continue
        if separator not in UNAMBIGUOUS_SEPARATORS and min(map(len, label_counts)) < 2:
            continue
        characters = set("".join(label_counts))
        is_closed_set = len(label_counts) <= len(characters) or all(map(str.isalnum, label_counts))
        do_labels_recur = 2 * len(label_counts) <= label_counts.total()
        index = max(range(len(texts)), key=lambda text_index: texts[text_index].count(separator))
        if is_closed_set and do_labels_recur and texts[index].count(separator) > 1:
            raise AmbiguousTextError(
                index,
                f"`{separator}` only occurs between labels, so it may be a separator or a symbol",
                t"give {format_option('split', separator)} to split at it, "
                t"or {format_option('split', 'characters')} if it is a symbol",
            )


def _count_cells(texts: Sequence[str], frequencies: np.ndarray, delimiter: str) -> Counter[str]:
    cell_counts = Counter[str]()
    for text, frequency in zip(texts, frequencies.tolist(), strict=True):
        for cell in text.split(delimiter):
            cell_counts[cell.strip()] += frequency
    return cell_counts
