"""The methods of a `Model` that query its language or its hidden states."""

import itertools
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.data.row_table import InputData, require_sequences
from gramdsl.errors import InputError, format_list
from gramdsl.evaluation.queries import classification, conversion, enumeration, parsing
from gramdsl.extension.capabilities import Decodes
from gramdsl.extension.language import DEFAULT_LENGTH, MAX_LENGTH, MAX_STEPS, MAX_STRINGS, MAX_TREES, Language
from gramdsl.extension.registry import Registry
from gramdsl.formalisms.automata.acceptor import PumpingDecomposition, find_pumping_decomposition
from gramdsl.formalisms.grammars import string_enumeration
from gramdsl.formalisms.grammars.word_classes import factor_leading_terminals
from gramdsl.formalisms.search import DEFAULT_MAX_STEPS, String
from gramdsl.interface.arguments import validate_integer
from gramdsl.interface.data import DataLike
from gramdsl.interface.decorators import public_api
from gramdsl.interface.table import Table, transpose_rows
from gramdsl.logs import LOG
from gramdsl.report.pictures import save_trees
from gramdsl.syntax.quoting import quote
from gramdsl.wording import format_option

MAX_PICTURED_TREES = 24


class Parses(Table):
    """A table with a row for each string, and the keys of `gramdsl parse --json` as columns."""

    def __init__(self, rows: Sequence[parsing.ParseRow], language: Language) -> None:
        self._rows = rows
        self._language = language
        super().__init__("Parses", transpose_rows(self.summary()["strings"]))

    def summary(self) -> dict[str, Any]:
        """Return what `gramdsl parse --json` prints."""
        rows = [dict(row) for row in self._rows]
        for row in rows:
            if "trees" in row:
                row["trees"] = [
                    {"log_probability": parse.log_probability, "tree": parse.text} for parse in row["trees"]
                ]
        return {"strings": rows}

    @public_api
    def save_picture(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Draw the parse trees to `path`, a .svg, .pdf or .png file."""
        trees = []
        for row in self._rows:
            text = self._language.format_string(row["string"])
            for parse in row.get("trees", ()):
                trees.append(
                    (f"{text} (p = {parsing.format_exponential(parse.log_probability)})", parse.tree)
                )
        if not 0 < len(trees) <= MAX_PICTURED_TREES:
            raise InputError(
                f"a picture has from 1 to {MAX_PICTURED_TREES} trees, and there are {len(trees):,}"
            )
        save_trees(trees, Path(path).expanduser(), overwrite=overwrite)


class ModelQueries(ABC):
    """The queries of a `Model`. Each needs a capability of the model, and raises `InputError` without it."""

    _registry: Registry

    @property
    @abstractmethod
    def language(self) -> Language:
        """The model's strings, on which the queries operate."""

    @abstractmethod
    def _read_data(self, data: DataLike) -> InputData:
        """Read and prepare `data` as the model's training data was."""

    @public_api
    def parse(
        self,
        *strings: str | Sequence[str],
        data: DataLike | None = None,
        k: int = 1,
        trees: bool = False,
        fallback: float | None = None,
        steps: int = DEFAULT_MAX_STEPS,
    ) -> Parses:
        """Test whether `strings`, or the rows of `data`, are in the language, and find their `k` best trees.

        An automaton gives its run instead of trees, unless `trees` is true.
        """
        language = self._require_language()
        if bool(strings) == (data is not None):
            raise InputError(t"give some strings, or {format_option('data')}")
        if fallback is not None and not 0 < fallback < 1:
            raise InputError(f"`fallback` must be between 0 and 1, got {fallback!r}")
        needs_trees = trees or fallback is not None
        if needs_trees and language.recognizer:
            raise InputError(
                f"`{language.name}` has no trees or probabilities, which a picture or fallback needs"
            )
        dataset = (
            Dataset.of(map(self._split_string, strings))
            if data is None
            else require_sequences(self._read_data(data))
        )
        if unknown_symbols := _format_unknown_symbols(dataset, language):
            LOG.warning(f"Symbols that `{language.name}` does not have: {unknown_symbols}")
        tree_count = validate_integer("k", k, 0, MAX_TREES)
        rows = parsing.parse_strings(
            language, dataset, tree_count, fallback, _parse_steps(steps), needs_trees
        )
        return Parses(rows, language)

    @public_api
    def classify(self) -> dict[str, Any]:
        """Return the model's class in the Chomsky hierarchy, as `gramdsl classify --json` does."""
        return classification.classify_in_hierarchy(self._require_language())

    @public_api
    def list_strings(
        self,
        n: int | None = None,
        *,
        length: int | None = None,
        by: Literal["length", "probability"] = "length",
        steps: int = DEFAULT_MAX_STEPS,
    ) -> Table:
        """List the first `n` strings of at most `length` symbols, ordered `by` length or probability."""
        language = self._require_language()
        if by not in ("length", "probability"):
            raise InputError(f"`by` must be 'length' or 'probability', got {by!r}")
        count = None if n is None else validate_integer("n", n, 1, MAX_STRINGS)
        max_length = None if length is None else _parse_length(length)
        strings = enumeration.list_strings(language, count, max_length, by != "length", _parse_steps(steps))
        columns: dict[str, list[Any]] = {"sequence": strings}
        if by == "probability":
            columns["log_probability"] = string_enumeration.score_strings(
                factor_leading_terminals(language.grammar), strings
            ).tolist()
        return Table("Strings", columns)

    @public_api
    def find_ambiguity(self, *, length: int = DEFAULT_LENGTH) -> enumeration.Ambiguity:
        """Find a shortest string of at most `length` symbols that has more than one parse."""
        return enumeration.find_ambiguity(self._require_language(), _parse_length(length))

    @public_api
    def compare_language(
        self, other: ModelQueries, *, length: int = DEFAULT_LENGTH, steps: int = DEFAULT_MAX_STEPS
    ) -> enumeration.Equivalence:
        """Test whether the model `other` has the same language: exactly if possible, or up to `length`."""
        if not isinstance(other, ModelQueries):
            raise InputError(f"`other` must be a Model, got {type(other).__name__}")
        languages = self._require_language(), other._require_language()
        return enumeration.compare_languages(*languages, _parse_length(length), _parse_steps(steps))

    @public_api
    def convert(self, to: str | None = None) -> str:
        """Return the model as the text of a block, of the kind `to` or else of its own kind."""
        return conversion.convert_language(self._require_language(), to, self._registry)

    @public_api
    def pump(self, string: str | Sequence[str]) -> PumpingDecomposition:
        """Split `string` at the first loop of the automaton's run on it."""
        return find_pumping_decomposition(
            self._require_language().automaton.remove_silent_arcs(), self._split_string(string)
        )

    @public_api
    def decode(self, data: DataLike, *, posterior: bool = False) -> Table:
        """Return each row's hidden `states`: the best path, or with `posterior` each symbol's best."""
        model = self.language.provider
        if not isinstance(model, Decodes):
            raise InputError(f"`{self.language.name}` has no hidden states to decode")
        dataset = require_sequences(self._read_data(data))
        if unknown_symbols := _format_unknown_symbols(dataset, self.language):
            LOG.warning(f"Symbols that the model has not seen: {unknown_symbols}")
        decoding = model.decode_states(dataset, posterior=posterior)
        log_probabilities = np.asarray(decoding.log_probabilities)
        is_possible = log_probabilities > -math.inf
        is_covered = is_possible.copy()
        is_unknown = np.isin(dataset.alphabet, self.language.alphabet, invert=True)[dataset.symbols]
        is_covered[np.searchsorted(dataset.starts, np.flatnonzero(is_unknown), "right") - 1] = False
        if row_numbers := (np.flatnonzero(~is_covered[dataset.rows]) + 1).tolist():
            LOG.warning(f"Rows that the model cannot produce: {format_list(map(str, row_numbers))}")
        columns = {
            "states": _split_rows(np.asarray(decoding.states, object), dataset, is_possible),
            "log_probability": log_probabilities[dataset.rows].tolist(),
            "covered": is_covered[dataset.rows].tolist(),
        }
        if posterior:
            columns["posteriors"] = _split_rows(np.asarray(decoding.posteriors), dataset, is_possible)
        return Table("Hidden states", columns)

    def _require_language(self) -> Language:
        if not self.language.is_supported:
            raise InputError(f"`{self.language.name}` is not a grammar or a machine")
        return self.language

    def _split_string(self, string: str | Sequence[str]) -> String:
        """Convert `string`, which is text or a list of symbols, to a tuple of symbols."""
        if isinstance(string, str):
            return self.language.split_text(string)
        if not isinstance(string, Sequence) or not all(isinstance(symbol, str) for symbol in string):
            raise InputError(f"a string is text or a list of symbols, got {string!r}")
        return tuple(string)


def _parse_length(length: int) -> int:
    return validate_integer("length", length, 0, MAX_LENGTH)


def _parse_steps(steps: int) -> int:
    return validate_integer("steps", steps, 1, MAX_STEPS)


def _format_unknown_symbols(data: Dataset, language: Language) -> str:
    return format_list(map(quote, sorted(set(data.alphabet) - set(language.alphabet))))


def _split_rows(values: np.ndarray, data: Dataset, is_possible: np.ndarray) -> list[Any]:
    """Split `values`, which has an item for each symbol of `data`, into a list or None for each row."""
    sequences = [values[start:end].tolist() for start, end in itertools.pairwise(data.starts)]
    return [sequences[index] if is_possible[index] else None for index in data.rows.tolist()]
