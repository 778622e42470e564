"""Splitting lines of text into symbols."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np

from gramdsl.data.arrays import IndexEncoder, compute_offsets

NamedSplit = Literal["characters", "tokens", "space", "comma", "semicolon", "tab"]
Split = NamedSplit | str  # any other text is the separator itself

EMPTY_SEQUENCE = "ε"
NO_BREAK_SPACES = "\u00a0\u2007\u202f"
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t"}
SEPARATOR = re.compile(r"[\s,;]")
# A cell in CSV quotes. Any other quotation mark, such as one between spaces, is part of a symbol.
QUOTED_CELL = re.compile(r'(?<![^,;\t]) *+"(?!\s)((?:[^"]|"")*+)(?<!\s)" *+(?![^,;\t])')
LINES_PER_BATCH = 2000
CHARACTERS_PER_CHUNK = 1 << 16
LINE_END = "\ud800"  # a sentinel symbol: UTF-8 text never contains a surrogate

PackedSequences = tuple[Sequence[str], np.ndarray, np.ndarray]  # alphabet, symbols, starts


def split_texts(texts: Sequence[str], split: Split) -> PackedSequences:
    """Split each text into a sequence, and return the arguments of `Dataset.packed`."""
    if split == "characters":
        alphabet, symbols, starts = _split_characters(texts)
    else:
        alphabet, symbols, starts = _split_tokens(texts, split)
    if EMPTY_SEQUENCE not in alphabet:
        return alphabet, symbols, starts
    lengths = np.diff(starts)
    singletons = np.flatnonzero(lengths == 1)
    empty_indices = singletons[symbols[starts[singletons]] == alphabet.index(EMPTY_SEQUENCE)]
    lengths[empty_indices] = 0
    return alphabet, np.delete(symbols, starts[empty_indices]), compute_offsets(lengths)


def select_split(split: Split, alphabet: Sequence[str]) -> Split:
    """Return the split for writing sequences over `alphabet` that were read with `split`."""
    if split == "characters" and any(len(symbol) > 1 for symbol in alphabet):
        return "tokens"
    return split


def get_separator(split: Split) -> str:
    """Return the text that joins symbols under `split`."""
    return {"characters": "", "tokens": " ", "space": " ", **DELIMITERS}.get(split, split)


def iterate_chunks(text: str, boundary: str) -> Iterator[str]:
    """Yield `text` in chunks that end before a `boundary`, so that splitting them takes bounded memory."""
    start = 0
    while (end := text.find(boundary, start + CHARACTERS_PER_CHUNK)) >= 0:
        yield text[start:end]
        start = end + len(boundary)
    yield text[start:]


def _split_characters(texts: Sequence[str]) -> PackedSequences:
    """Split each of `texts` into its Unicode code points."""
    code_points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    is_used = np.zeros(code_points.max(initial=0) + 1, bool)
    is_used[code_points] = True
    alphabet = list(map(chr, np.flatnonzero(is_used)))
    symbols = (np.cumsum(is_used, dtype=np.int32) - 1)[code_points]
    return alphabet, symbols, compute_offsets(np.fromiter(map(len, texts), np.int64))


def _split_tokens(texts: Sequence[str], split: Split) -> PackedSequences:
    """Split each of `texts` at the separator that `split` specifies."""
    numbering, tokenize = IndexEncoder[str](), _build_tokenizer(split)
    index_batches = [numbering([LINE_END])]
    for batch in itertools.batched(texts, LINES_PER_BATCH, strict=False):
        joined = f" {LINE_END} ".join([*batch, ""])
        if split == "tokens" and '"' not in joined:  # the usual case, and much faster
            spaced = joined.replace(",", " ").replace(";", " ").replace("\t", " ")
            index_batches += [numbering(chunk.split()) for chunk in iterate_chunks(spaced, " ")]
        else:
            index_batches.append(numbering(itertools.chain.from_iterable(map(tokenize, batch))))
    indices = np.concatenate(index_batches)
    line_ends = np.flatnonzero(indices == 0)
    return numbering.keys, indices[indices != 0], line_ends - np.arange(len(line_ends))


def _build_tokenizer(split: Split) -> Callable[[str], list[str]]:
    """Return a function from a text to its symbols, followed by `LINE_END`."""
    patterns = {"tokens": r"[\s,;]", "space": rf"[^\S{NO_BREAK_SPACES}]"}
    separator = re.compile(patterns.get(split) or re.escape(get_separator(split)))

    def tokenize(text: str) -> list[str]:
        if '"' not in text:
            return [*filter(None, map(str.strip, separator.split(text))), LINE_END]
        cells: list[str] = []
        position = 0
        for match in QUOTED_CELL.finditer(text):
            before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
            if all(separator.match(neighbor) for neighbor in before + after):
                cells += [*separator.split(text[position : match.start()]), match[1].replace('""', '"')]
                position = match.end()
        cells += separator.split(text[position:])
        return [*filter(None, map(str.strip, cells)), LINE_END]

    return tokenize
