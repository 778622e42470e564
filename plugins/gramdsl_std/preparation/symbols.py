"""Steps that change symbols, and keep one sequence per row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

import numpy as np

from gramdsl.api import Dataset, Step, option
from gramdsl.data.row_table import RowTable
from gramdsl_std.preparation.editing import SymbolStep, filter_symbols, rename_symbols


@dataclass(frozen=True)
class Drop(SymbolStep):
    """Remove these symbols wherever they are."""

    name = "drop"

    @override
    def apply(self, data: Dataset) -> Dataset:
        return filter_symbols(data, ~self.match_symbols(data))


@dataclass(frozen=True)
class Keep(SymbolStep):
    """Remove all symbols but these."""

    name = "keep"

    @override
    def apply(self, data: Dataset) -> Dataset:
        return filter_symbols(data, self.match_symbols(data))


@dataclass(frozen=True)
class Merge(SymbolStep):
    """Make several symbols one."""

    name = "merge"

    into: str = option(help="the symbol that they become")

    def __post_init__(self) -> None:
        _validate_symbol(self.into)

    @override
    def apply(self, data: Dataset) -> Dataset:
        return rename_symbols(data, dict.fromkeys(self.symbols, self.into))

    @override
    def apply_to_table(self, table: RowTable) -> RowTable:
        return table.rename_cells(dict.fromkeys(self.symbols, self.into))


@dataclass(frozen=True)
class Rename(Step):
    """Give a symbol another name."""

    name = "rename"

    symbol: str = option(help="its name in the data")
    to: str = option(help="its new name")

    def __post_init__(self) -> None:
        _validate_symbol(self.to)

    @override
    def needs(self) -> Iterable[str]:
        return [self.symbol]

    @override
    def apply(self, data: Dataset) -> Dataset:
        return rename_symbols(data, {self.symbol: self.to})

    @override
    def apply_to_table(self, table: RowTable) -> RowTable:
        return table.rename_cells({self.symbol: self.to})


@dataclass(frozen=True)
class Collapse(SymbolStep):
    """Shorten each run of one symbol."""

    name = "collapse"

    symbols: tuple[str, ...] = option((), help="the symbols whose runs are shortened; all if none is named")
    to: int = option(1, help="the maximum length of a run afterwards", least=1, most=1000)

    @override
    def apply(self, data: Dataset) -> Dataset:
        is_repeat = np.zeros(len(data.symbols) + 1, bool)  # of the previous symbol in its sequence
        is_repeat[1:-1] = data.symbols[1:] == data.symbols[:-1]
        is_repeat[data.starts] = False
        is_excess = is_repeat[:-1] & self.match_symbols(data) if self.symbols else is_repeat[:-1]
        for _ in range(self.to - 1):
            is_excess = is_excess & np.roll(is_excess, 1)
        return filter_symbols(data, ~is_excess)


def _validate_symbol(symbol: str) -> None:
    if not symbol or symbol != symbol.strip():
        raise ValueError("a symbol cannot be empty, or start or end with a space")
