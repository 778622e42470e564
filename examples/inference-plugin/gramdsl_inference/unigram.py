import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramdsl.api import Dataset, Family, Model, Registry, Section, Work, option


@dataclass(frozen=True)
class Unigram(Family):
    """Each symbol, and the end, is drawn without regard to those before it."""

    name = "unigram"

    extra: float = option(0.5, help="added to the count of each symbol, and of the end", least=0)

    def prepare(self, data: Dataset) -> Callable[[Work], Model]:
        return lambda work: self._fit(data)  # it is over at once, so it needs no budget

    def _fit(self, data: Dataset) -> Model:
        counts = np.append(data.symbol_counts, data.sequences) + self.extra
        model = UnigramModel(self, data.alphabet, counts / counts.sum(), {})
        log_likelihood = float(model.log_probabilities(data) @ data.counts)
        penalty = len(data.alphabet) * math.log(data.tokens + data.sequences)
        model.figures = {"log_likelihood": log_likelihood, "bic": penalty - 2 * log_likelihood}
        return model

    @classmethod
    def load(cls, saved: dict[str, Any], registry: Registry) -> Model:
        chances = np.array(saved["chances"])
        return UnigramModel(cls(saved["extra"]), tuple(saved["alphabet"]), chances, saved["figures"])


@dataclass
class UnigramModel(Model):
    family: Unigram
    alphabet: tuple[str, ...]
    chances: np.ndarray  # of each symbol, then of the end
    figures: dict[str, float]

    def log_probabilities(self, data: Dataset) -> np.ndarray:
        with np.errstate(divide="ignore"):
            *logs, end = np.log(self.chances)
        known = dict(zip(self.alphabet, logs, strict=True))
        by_number = np.array([known.get(symbol, -math.inf) for symbol in data.alphabet])
        owners = np.repeat(np.arange(len(data.counts)), data.lengths)
        return np.bincount(owners, by_number[data.symbols], len(data.counts)) + end

    def sample(self, count: int, generator: np.random.Generator) -> list[tuple[str, ...]]:
        lengths, shares = generator.geometric(self.chances[-1], count) - 1, self.chances[:-1]
        drawn = (
            generator.choice(len(shares), each, p=shares / shares.sum()) if each else () for each in lengths
        )
        return [tuple(self.alphabet[number] for number in each) for each in drawn]

    def summary(self) -> dict[str, Any]:
        return self.figures

    def describe(self) -> Iterator[Section]:
        rows = zip([*self.alphabet, "(the end)"], self.chances.tolist(), strict=True)
        yield Section("Chances", table=[["symbol", "chance"], *map(list, rows)])

    def save(self) -> dict[str, Any]:
        chances = self.chances.tolist()
        return {
            "extra": self.family.extra,
            "alphabet": self.alphabet,
            "chances": chances,
            "figures": self.figures,
        }
