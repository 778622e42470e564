"""Bracketed trees, as in the Penn Treebank."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, override

import numpy as np

from gramdsl.api import Dataset, InputError, Reader, Source, option
from gramdsl_std.readers.text import get_file_name, iterate_lines, split_head

SUFFIXES = ".mrg", ".ptb", ".psd"
TOKEN = re.compile(r"\([^\s()]*+|\)|[^\s()]++")  # an opening bracket includes its label
TREE_START = re.compile(r"\s*+(?:\(\s*+)?\([A-Za-z0-9][^\s()]*+\s*+[(\s]")
COMMENT_PREFIXES = "*x*", "#", ";", "%"
TRACE_TAG = "-NONE-"


@dataclass
class _Tree:
    """The leaves and labels of one top-level tree."""

    line_number: int
    labels: set[str] = field(default_factory=set)
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)  # the label of each word's parent
    is_closed: bool = False


@dataclass(frozen=True)
class Trees(Reader):
    """Bracketed trees, such as `(S (N dogs) (V bark))`, with one sequence per tree."""

    name = "trees"

    symbols: Literal["words", "tags"] = option("words", help="the leaves, or the labels directly above them")

    @classmethod
    @override
    def recognises(cls, file: Path, head: str) -> int:
        if file.suffix.casefold() in SUFFIXES:
            return 3
        lines = [line for line in split_head(head) if not line.startswith(COMMENT_PREFIXES)]
        if not TREE_START.match("\n".join(lines)):
            return 0
        try:
            trees = list(_parse_trees(lines, file.name))
        except InputError:
            return 0
        labels = {label for tree in trees for label in tree.labels}
        words = {word for tree in trees for word in tree.words}
        # In a Dyck language such as `(a (b b) a)`, the leaves repeat the labels.
        return 3 if words and len(labels) > 1 and 2 * len(words & labels) < len(words) else 0

    @override
    def read(self, file: Path | Source) -> Dataset:
        trees = list(_parse_trees(iterate_lines(file), get_file_name(file)))
        if trees and not trees[-1].is_closed:
            message = f"{get_file_name(file)}:{trees[-1].line_number}: this tree is not closed"
            raise InputError(message, hint="add its missing `)`")
        return replace(
            Dataset.of(tree.words if self.symbols == "words" else tree.tags for tree in trees),
            reading=f"a sequence a bracketed tree, as trees(symbols: {self.symbols})",
            line_numbers=np.array([tree.line_number for tree in trees], int),
        )


def _parse_trees(lines: Iterable[str], file_name: str) -> Iterator[_Tree]:
    """Yield the leaves of each top-level tree, without traces. The last tree may be unclosed."""
    open_labels: list[str] = []
    tree = _Tree(0)
    expects_label = False
    for line_number, line in enumerate(lines, 1):
        if not open_labels and line.startswith(COMMENT_PREFIXES):
            continue
        for token in TOKEN.findall(line):
            if token.startswith("("):
                if not open_labels:
                    tree = _Tree(line_number)
                open_labels.append(token[1:])
                tree.labels.add(token[1:])
            elif not open_labels:
                raise InputError(
                    f"{file_name}:{line_number}: `{token}` is outside any tree",
                    hint="check the brackets",
                )
            elif token == ")":
                open_labels.pop()
                if not open_labels:
                    tree.is_closed = True
                    yield tree
            elif expects_label:  # as in `( S (N dogs) )`
                open_labels[-1] = token
            elif open_labels[-1] != TRACE_TAG:
                tree.words.append(token)
                tree.tags.append(open_labels[-1] or token)
            expects_label = token == "("
    if open_labels:
        yield tree
