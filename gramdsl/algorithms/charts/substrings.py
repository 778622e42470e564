"""This module assigns a chart cell to each distinct substring of a batch of sequences.

Every substring's cell comes after the cells of its own substrings.
"""

import numpy as np

from gramdsl.algorithms.estimation.corpus import Corpus
from gramdsl.algorithms.trie import find_slot
from gramdsl.data.dataset import Dataset
from gramdsl.errors import InputError
from gramdsl.native.kernels import entry, kernel
from gramdsl.native.structs import I32, Array, Struct

EMPTY_CELL = 0  # the cell of the empty string
MAX_PARSE_LENGTH = 1000
BATCH_CELLS = 2**15  # unless one sequence needs more
BATCH_ENTRIES = 2**25  # cells times symbols, so that a large grammar has smaller batches
BATCH_SPANS = 32 * BATCH_CELLS


class SubstringCell(Struct):
    """A cell describes one substring, as a node of a trie."""

    length: I32
    parent: I32  # the cell of the substring without its last symbol
    symbol: I32  # its last
    prefix_offset: I32  # where `span_cells` has the cells of its first 0, 1, 2, ... symbols
    suffix_offset: I32  # where it has the cells of what follows each of those prefixes


class SubstringIndex(Struct):
    """This index holds the distinct substrings of one batch, which is a range of `corpus.order`."""

    corpus: Corpus
    cells: Array[SubstringCell]
    cell_count: int
    span_cells: Array[I32]  # for each sequence, a symmetric matrix of the cell between any two positions
    slots: Array[I32]  # a hash table of cells, by parent and symbol
    root_cells: Array[I32]  # by row of the data, the cell of the entire sequence
    batch_start: int
    batch_end: int

    def __init__(self, data: Dataset, symbol_count: int) -> None:
        corpus = Corpus.from_dataset(data)
        validate_sequence_lengths(data)
        max_matrix_size = (corpus.max_length + 1) ** 2
        total_matrix_size = int(((data.lengths + 1) ** 2).sum())
        batch_cells = min(BATCH_CELLS, BATCH_ENTRIES // symbol_count)
        capacity = min(batch_cells + max_matrix_size // 2, total_matrix_size // 2) + 1
        self.corpus = corpus
        self.cells = SubstringCell.array(capacity)
        self.slots = np.zeros(2 << capacity.bit_length(), np.int32)
        self.span_cells = np.zeros(min(total_matrix_size, BATCH_SPANS + max_matrix_size), np.int32)
        self.root_cells = np.zeros(len(data.counts), np.int32)

    @entry
    def load_batch(self, batch_start: int) -> int:
        """Index as many sequences as fit, from `batch_start` in `corpus.order`. Return the batch's end."""
        if self.batch_end:
            if batch_start == self.batch_start:
                return self.batch_end
            for slot in range(len(self.slots)):
                self.slots[slot] = EMPTY_CELL
        self.cell_count = 1
        self.batch_start = batch_start
        self.batch_end = batch_start
        offset = 0
        while self.batch_end < len(self.root_cells):
            row = self.corpus.order[self.batch_end]
            width = len(self.corpus.get_sequence(row)) + 1
            max_cell_count = self.cell_count + width * (width - 1) // 2
            if max_cell_count > len(self.cells) or offset + width**2 > len(self.span_cells):
                break
            self._add_sequence(self.corpus.get_sequence(row), offset)
            self.root_cells[row] = self.span_cells[offset + width - 1]
            self.batch_end += 1
            offset += width**2
        return self.batch_end

    @kernel
    def _add_sequence(self, sequence: Array[I32], offset: int) -> None:
        """Add the substrings of `sequence`, and write its matrix to `span_cells` at `offset`."""
        span_cells = self.span_cells
        width = len(sequence) + 1
        for start in range(width - 1, -1, -1):
            cell_index = EMPTY_CELL
            span_cells[offset + start * width + start] = cell_index
            for end in range(start + 1, width):
                slot = find_slot(self.slots, self.cells, cell_index, sequence[end - 1])
                if not self.slots[slot]:
                    cell = self.cells[self.cell_count]
                    cell.length = end - start
                    cell.parent = cell_index
                    cell.symbol = sequence[end - 1]
                    cell.prefix_offset = offset + start * width + start
                    cell.suffix_offset = offset + end * width + start
                    self.slots[slot] = self.cell_count
                    self.cell_count += 1
                cell_index = self.slots[slot]
                span_cells[offset + start * width + end] = cell_index
                span_cells[offset + end * width + start] = cell_index


def validate_sequence_lengths(data: Dataset) -> None:
    """Raise an `InputError` if a sequence of `data` is too long for a chart."""
    max_length = int(data.lengths.max())
    if max_length > MAX_PARSE_LENGTH:
        message = f"a sequence has {max_length:,} symbols, and a grammar parses at most {MAX_PARSE_LENGTH:,}"
        raise InputError(message, hint="split it, or use an automaton or an HMM")
