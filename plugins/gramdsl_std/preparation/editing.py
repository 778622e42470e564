"""Array operations that several steps share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from gramdsl.api import Dataset, Step, option
from gramdsl.data.arrays import IndexEncoder, compute_offsets


@dataclass(frozen=True)
class SymbolStep(Step):
    """A step that acts on the occurrences of some symbols."""

    symbols: tuple[str, ...] = option(help="the symbols")

    @override
    def needs(self) -> Iterable[str]:
        return self.symbols

    def match_symbols(self, data: Dataset) -> np.ndarray:
        """Return whether each element of `data.symbols` is one of this step's symbols."""
        names = set(self.symbols)
        return np.take(np.array([symbol in names for symbol in data.alphabet], bool), data.symbols)


def filter_symbols(data: Dataset, mask: np.ndarray) -> Dataset:
    """Return `data` with only the elements of `data.symbols` at which `mask` is true."""
    return replace(data, symbols=data.symbols[mask], starts=compute_offsets(mask)[data.starts])


def rename_symbols(data: Dataset, new_names: dict[str, str]) -> Dataset:
    """Return `data` with each key of `new_names` replaced by its value."""
    numbering = IndexEncoder[str]()
    new_indices = numbering(new_names.get(symbol, symbol) for symbol in data.alphabet)
    return replace(data, alphabet=tuple(numbering.keys), symbols=new_indices[data.symbols])
