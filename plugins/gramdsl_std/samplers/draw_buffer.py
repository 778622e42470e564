"""This module stores the programs that a sampler retains as draws, with their scores."""

import numpy as np

from gramdsl.api import Array, InputError, Node, Program, State, Struct, kernel, slice_array

MAX_BUFFER_NODES = 10**7  # per run


class DrawEntry(Struct):
    """An entry describes one draw. Checkpoints store its field names."""

    log_prior: float
    log_likelihood: float
    size: int  # the node count, or 0 if the entry is unused
    iteration: int  # at which the draw was stored


class DrawBuffer(Struct):
    """A draw buffer gives kernels access to the draws in a sampler's state."""

    entries: Array[DrawEntry]
    nodes: Array[Node]  # an equally long slice for each entry

    def __init__(self, state: State) -> None:
        self.entries = state["draws"]
        self.nodes = state["draw_nodes"]

    @staticmethod
    def allocate_state(capacity: int, max_nodes: int) -> State:
        """Return the state arrays of an empty buffer for `capacity` programs of up to `max_nodes` nodes."""
        if capacity * max_nodes > MAX_BUFFER_NODES:
            raise InputError(
                f"`draws` times `nodes` times `factors` must be at most {MAX_BUFFER_NODES:,}, "
                f"got {capacity * max_nodes:,}"
            )
        return {"draws": DrawEntry.array(capacity), "draw_nodes": Node.array((capacity, max_nodes))}

    @kernel
    def store_draw(
        self, index: int, program: Program, log_prior: float, log_likelihood: float, iteration: int
    ) -> None:
        """Overwrite the entry at `index` with `program` and its scores."""
        entry = self.entries[index]
        entry.log_prior = log_prior
        entry.log_likelihood = log_likelihood
        entry.size = program.size
        entry.iteration = iteration
        max_nodes = len(self.nodes) // len(self.entries)
        nodes = slice_array(self.nodes, index * max_nodes, max_nodes)
        for node_index in range(program.size):
            nodes[node_index] = program.nodes[node_index]


def collect_draws(state: State, first_iteration: int) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Return the derivations, log priors and log likelihoods stored from `first_iteration` on, in order."""
    entries = state["draws"]
    indices = np.flatnonzero((entries["size"] > 0) & (entries["iteration"] >= first_iteration))
    indices = indices[np.argsort(entries["iteration"][indices], kind="stable")]
    derivations = [state["draw_nodes"][index, : entries["size"][index]] for index in indices]
    return derivations, entries["log_prior"][indices], entries["log_likelihood"][indices]
