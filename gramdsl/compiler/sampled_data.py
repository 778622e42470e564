"""This module implements the form `sample(Name, count)` of a `data` statement."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.data.plain import Lines
from gramdsl.data.source import DataGenerator
from gramdsl.extension.models import Written
from gramdsl.options import Options, option


@dataclass(frozen=True)
class Sample(Options, DataGenerator):
    """This data source samples sequences from a model that the spec declares."""

    name = "sample"

    source: Written = option(help="a grammar, automaton or HMM")
    count: int = option(100, help="the number of sequences", least=1, most=10**7)
    seed: int = option(0, help="the random seed", least=0)

    @override
    def __str__(self) -> str:
        return f"sample({self.source.name}, {self.count}, seed: {self.seed})"

    @override
    def generate_data(self) -> Dataset:
        data = Dataset.of(self.source.model().sample(self.count, np.random.default_rng(self.seed)))
        split = "characters" if all(len(symbol) == 1 for symbol in data.alphabet) else "tokens"
        return replace(data, reading="drawn at random", split=split, reader=Lines(split))
