"""This module has the base class of grammars and machines that have no probabilities."""

import contextlib
import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, override

import numpy as np

from gramdsl.api import Dataset, InputError, Model, Section, Written
from gramdsl.formalisms.search import DEFAULT_MAX_STEPS, MembershipResult, OutOfStepsError, String
from gramdsl.wording import format_command

# Sampling enumerates strings by length, until it has enough candidates or reaches a limit.
MIN_SAMPLE_CANDIDATES = 100
MAX_SAMPLE_LENGTH = 30
MAX_SAMPLE_STEPS = DEFAULT_MAX_STEPS // 10


class Recognizer(Written):
    """A recognizer decides which strings are in its language, and can enumerate and sample them."""

    text: str  # the block that declares it
    alphabet: tuple[str, ...]

    @abstractmethod
    def run(self, string: String, steps: int) -> MembershipResult:
        """Decide whether `string` is accepted, in at most `steps` steps."""

    @abstractmethod
    def classify_formalism(self) -> dict[str, Any]:
        """Return its `class`, the Chomsky `type` of that class, and `notes`."""

    def enumerate_by_length(self, steps: int, min_length: int = 0) -> Iterator[list[String]]:
        """Yield the sorted accepted strings of each length from `min_length`, by testing every string.

        Raise `OutOfStepsError` at the first length that needs more than `steps` steps.
        """
        for length in itertools.count(min_length):
            if len(self.alphabet) ** length > steps or length**2 > steps:
                raise OutOfStepsError(length)
            accepted_strings = []
            for string in itertools.product(self.alphabet, repeat=length):
                is_accepted = self.run(string, steps).accepts
                if is_accepted is None:
                    raise OutOfStepsError(length)
                if is_accepted:
                    accepted_strings.append(string)
            yield accepted_strings

    def sample(self, count: int, generator: np.random.Generator) -> list[String]:
        """Sample `count` of the shortest strings. Each length is half as probable as the previous one."""
        groups = self._group_shortest_strings()
        if not groups:
            raise InputError(f"cannot sample from `{self.name}`: the search found no accepted string")
        weights = 0.5 ** np.arange(len(groups))
        group_indices = generator.choice(len(groups), count, p=weights / weights.sum())
        return [groups[index][generator.integers(len(groups[index]))] for index in group_indices]

    def _group_shortest_strings(self) -> list[list[String]]:
        """Return the candidates for sampling, as non-empty groups in order of length."""
        groups = []
        with contextlib.suppress(OutOfStepsError):
            for strings in itertools.islice(
                self.enumerate_by_length(MAX_SAMPLE_STEPS), MAX_SAMPLE_LENGTH + 1
            ):
                if strings:
                    groups.append(strings)
                if sum(map(len, groups)) >= MIN_SAMPLE_CANDIDATES:
                    break
        return groups

    @override
    def model(self) -> Model:
        return _RecognizerModel(self)


class _RecognizerModel(Model):
    """This adapter lets commands sample from a recognizer and describe it. Scoring is an input error."""

    def __init__(self, recognizer: Recognizer) -> None:
        self.recognizer = recognizer
        self.alphabet = recognizer.alphabet

    @override
    def sample(self, count: int, generator: np.random.Generator) -> list[String]:
        return self.recognizer.sample(count, generator)

    @override
    def log_probabilities(self, data: Dataset) -> np.ndarray:
        self._raise_no_probabilities()

    @override
    def predict(self, data: Dataset) -> list[dict[str, Any]]:
        self._raise_no_probabilities()

    def _raise_no_probabilities(self) -> NoReturn:
        hint = t"{format_command('parse')} says which strings it accepts"
        raise InputError(f"`{self.recognizer.name}` gives strings no probabilities", hint=hint)

    @override
    def summary(self) -> dict[str, Any]:
        return self.recognizer.classify_formalism()

    @override
    def describe(self) -> Iterable[Section]:
        return [Section(self.recognizer.name, self.recognizer.text)]

    @override
    def save(self) -> dict[str, Any]:
        return {"text": self.recognizer.text}
