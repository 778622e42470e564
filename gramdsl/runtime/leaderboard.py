"""This module keeps the distinct programs of highest posterior that a chain has visited."""

import numpy as np

from gramdsl.native.intrinsics import slice_array
from gramdsl.native.kernels import kernel
from gramdsl.native.structs import Array, Struct
from gramdsl.runtime.tables import Node, Program


class LeaderboardEntry(Struct):
    """A leaderboard entry describes one program. Checkpoints store its field names."""

    log_posterior: float
    program_hash: int  # see `Bytecode`
    size: int


class Leaderboard(Struct):
    """A leaderboard holds the top programs by log posterior, whatever the order of their submission."""

    entries: Array[LeaderboardEntry]
    nodes: Array[Node]  # an equally long slice for each entry
    worst_index: int

    def __init__(self, entries: np.ndarray, nodes: np.ndarray) -> None:
        self.entries, self.nodes = entries, nodes
        self.worst_index = int(np.lexsort((entries["program_hash"], entries["log_posterior"]))[0])

    @staticmethod
    def allocate_arrays(capacity: int, max_nodes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `entries` and `nodes` of an empty leaderboard of `capacity` programs."""
        entries = LeaderboardEntry.array(capacity)
        entries["log_posterior"] = -np.inf
        return entries, Node.array((capacity, max_nodes))

    @kernel
    def submit_program(self, program: Program, log_posterior: float, program_hash: int) -> None:
        """Store `program` over the entry with the same hash, or else over the worst, if it outranks that."""
        entries, target_index = self.entries, self.worst_index
        if not _outranks(log_posterior, program_hash, entries[target_index]):
            return
        for index in range(len(entries)):
            if entries[index].program_hash == program_hash:
                target_index = index
        if not _outranks(log_posterior, program_hash, entries[target_index]):
            return
        entry, max_nodes = entries[target_index], len(self.nodes) // len(entries)
        entry.log_posterior = log_posterior
        entry.program_hash = program_hash
        entry.size = program.size
        nodes = slice_array(self.nodes, target_index * max_nodes, max_nodes)
        for index in range(program.size):
            nodes[index] = program.nodes[index]
        for index in range(len(entries)):
            worst = entries[self.worst_index]
            if _outranks(worst.log_posterior, worst.program_hash, entries[index]):
                self.worst_index = index


@kernel
def _outranks(log_posterior: float, program_hash: int, entry: LeaderboardEntry) -> bool:
    """Return whether a program ranks above `entry`. The hash breaks ties, so the order is total."""
    if log_posterior == entry.log_posterior:
        return program_hash > entry.program_hash
    return log_posterior > entry.log_posterior
