"""This module computes the exact posterior by enumerating every derivation in order of size."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np

from gramdsl.algorithms.underflow import add_logs
from gramdsl.api import (
    I32,
    Array,
    Chain,
    InputError,
    Node,
    Posterior,
    Program,
    Sampler,
    State,
    Struct,
    Tables,
    entry,
    kernel,
    option,
)
from gramdsl.data.row_table import InputData
from gramdsl_std.samplers.draw_buffer import DrawBuffer, collect_draws

NO_PARENT = -1
INFINITE_SIZE = 2**40


@dataclass(frozen=True)
class Enumerate(Sampler):
    """Enumeration scores every program within the node limit, smallest first, for the exact posterior."""

    name = "enumerate"
    is_random = False

    draws: int = option(4000, help="how many of the most probable programs are kept", least=1, most=10**5)

    @override
    def keeps_draws(self, data: InputData) -> bool:
        return True

    @override
    def start(self, posterior: Posterior, data: InputData) -> State:
        if np.asarray(posterior.tables.rules)["width"].any():
            raise InputError("`enumerate` cannot list the values of `uniform`", hint="use `each(... by ...)`")
        max_nodes = posterior.most_nodes * posterior.tables.factors
        cursor = EnumerationCursor.array(1)
        cursor["log_evidence"] = -math.inf
        cursor["was_pruned"] = True
        return {
            "cursor": cursor,
            "nodes": Node.array(max_nodes),
            "heap": np.arange(self.draws),
            **DrawBuffer.allocate_state(self.draws, max_nodes),
        }

    @override
    def advance(self, posterior: Posterior, state: State, generator: np.random.Generator, steps: int) -> None:
        extra_sizes, min_program_size = _compute_min_sizes(posterior.tables)
        enumerator = DerivationEnumerator(
            posterior=posterior,
            program=Program(nodes=state["nodes"]),
            cursor=state["cursor"],
            frames=DerivationFrame.array(len(state["nodes"]) + 1),
            extra_sizes=extra_sizes,
            min_program_size=min_program_size,
            draws=DrawBuffer(state),
            heap=state["heap"],
        )
        enumerator.score_programs(steps)

    @override
    def check_state(self, state: State, check_program: Callable[[np.ndarray, int], None]) -> None:
        if not np.array_equal(np.sort(state["heap"]), np.arange(self.draws)):
            raise ValueError(f"`heap` must be a permutation of 0 to {self.draws - 1}")
        size = int(state["cursor"]["size"][0])
        if size and not self.is_finished(state):
            check_program(state["nodes"], size)

    @override
    def is_finished(self, state: State) -> bool:
        return bool(state["cursor"]["is_finished"][0])

    @override
    def draws_of(self, state: State) -> Chain:
        (cursor,) = state["cursor"]
        metrics = {
            "programs_listed": int(cursor["program_count"]),
            "unfinished": int(not cursor["is_finished"]),
        }
        return Chain(*collect_draws(state, 0), float(cursor["log_evidence"]), True, metrics)


@functools.lru_cache(maxsize=64)
def _compute_min_sizes(tables: Tables) -> tuple[np.ndarray, int]:
    """Return the extra size of each rule of `tables`, and the minimum node count of a program.

    A rule's extra size is the minimum node count of a subtree that starts with it, less its nonterminal's.
    """
    rules = np.asarray(tables.rules)
    hole_nonterminals = np.asarray(tables.holes)
    rule_by_hole = np.repeat(np.arange(len(rules)), rules["holes"])
    min_sizes = np.full(len(tables.nonterminals), INFINITE_SIZE)
    for _ in range(len(min_sizes) + 1):
        rule_sizes = 1 + np.bincount(rule_by_hole, min_sizes[hole_nonterminals], len(rules)).astype(np.int64)
        np.minimum.at(min_sizes, rules["nonterminal"], rule_sizes)
    return rule_sizes - min_sizes[rules["nonterminal"]], int(min_sizes[0]) * tables.factors


class EnumerationCursor(Struct):
    """A cursor holds the progress of an enumeration. Checkpoints store its field names."""

    size: int  # the node count of the programs being enumerated
    depth: int  # the number of frames on the stack
    was_pruned: bool  # whether the search at this size has skipped a larger program
    is_finished: bool
    program_count: int
    log_evidence: float


class DerivationFrame(Struct):
    """A stack frame holds the position of one node, and the rules that remain to be tried there."""

    parent: I32
    hole: I32  # of the parent; for a root, the index of its factor
    next_rule: I32
    stop_rule: I32
    min_size: int  # of a complete program that starts with the preceding nodes


class DerivationEnumerator(Struct):
    """An enumerator searches the derivations by iterative deepening on their node count."""

    posterior: Posterior
    program: Program
    cursor: Array[EnumerationCursor]  # of length 1
    frames: Array[DerivationFrame]
    extra_sizes: Array[int]  # by rule; see `_compute_min_sizes`
    min_program_size: int
    draws: DrawBuffer
    heap: Array[int]  # a min-heap of indices into `draws`, by log posterior

    @entry
    def score_programs(self, program_count: int) -> None:
        """Score the next `program_count` programs, and retain the most probable in `draws`."""
        cursor = self.cursor[0]
        posterior = self.posterior
        program = self.program
        self._restore_frames(cursor)
        for _ in range(program_count):
            if not self._find_next_program(cursor):
                return
            program.size = cursor.size
            cursor.program_count += 1
            log_prior = posterior.log_prior(program)
            log_likelihood = posterior.log_likelihood(program) if log_prior > -math.inf else -math.inf
            log_posterior = log_prior + log_likelihood
            cursor.log_evidence = add_logs(cursor.log_evidence, log_posterior)
            posterior.visit(program, log_posterior)
            if log_posterior > self._get_heap_score(0):
                self.draws.store_draw(self.heap[0], program, log_prior, log_likelihood, cursor.program_count)
                self._sift_down()

    @kernel
    def _restore_frames(self, cursor: EnumerationCursor) -> None:
        """Rebuild the stack, which is not part of the state, from the last program that `cursor` reached."""
        cursor.depth = 0
        if cursor.is_finished:
            return
        parent = NO_PARENT
        hole = 0
        min_size = self.min_program_size
        for node in range(cursor.size):
            rule = self.program.nodes[node].rule
            self._push_frame(cursor, parent, hole, min_size)
            self.frames[node].next_rule = rule + 1
            min_size += self.extra_sizes[rule]
            parent, hole = self._find_next_hole(node)

    @kernel
    def _find_next_program(self, cursor: EnumerationCursor) -> bool:
        """Advance `cursor` and `program` to the next derivation, and return whether there is one."""
        while not cursor.is_finished:
            if cursor.depth == 0:
                cursor.is_finished = not cursor.was_pruned or cursor.size == len(self.program.nodes)
                cursor.size += 1
                cursor.was_pruned = False
                self._push_frame(cursor, NO_PARENT, 0, self.min_program_size)
                continue
            frame = self.frames[cursor.depth - 1]
            if frame.next_rule == frame.stop_rule:
                cursor.depth -= 1
                continue
            rule = frame.next_rule
            frame.next_rule += 1
            min_size = frame.min_size + self.extra_sizes[rule]
            if min_size > cursor.size:
                cursor.was_pruned = True
                continue
            self.program.nodes[cursor.depth - 1].rule = rule
            parent, hole = self._find_next_hole(cursor.depth - 1)
            if parent != NO_PARENT or hole < self.posterior.tables.factors:
                self._push_frame(cursor, parent, hole, min_size)
            elif min_size == cursor.size:
                return True
        return False

    @kernel
    def _find_next_hole(self, node: int) -> tuple[int, int]:
        """Return the parent and the hole of the node that follows `node` in prefix order."""
        rules = self.posterior.tables.rules
        hole = 0
        while node != NO_PARENT and hole == rules[self.program.nodes[node].rule].holes:
            hole = self.frames[node].hole + 1
            node = self.frames[node].parent
        return node, hole

    @kernel
    def _push_frame(self, cursor: EnumerationCursor, parent: int, hole: int, min_size: int) -> None:
        """Push a frame that tries every rule for `hole` of the node `parent`."""
        tables = self.posterior.tables
        nonterminal_index = 0
        if parent != NO_PARENT:
            nonterminal_index = tables.hole(tables.rules[self.program.nodes[parent].rule], hole)
        nonterminal = tables.nonterminals[nonterminal_index]
        frame = self.frames[cursor.depth]
        frame.parent = parent
        frame.hole = hole
        frame.min_size = min_size
        frame.next_rule = nonterminal.first_rule
        frame.stop_rule = nonterminal.first_rule + nonterminal.rules
        cursor.depth += 1

    @kernel
    def _get_heap_score(self, heap_index: int) -> float:
        """Return the log posterior of the draw at `heap_index`, or -inf if that entry is unused."""
        draw = self.draws.entries[self.heap[heap_index]]
        return draw.log_prior + draw.log_likelihood if draw.size else -math.inf

    @kernel
    def _sift_down(self) -> None:
        """Restore the heap order after the root's draw has been replaced."""
        heap = self.heap
        index = 0
        while 2 * index + 1 < len(heap):
            child = 2 * index + 1
            if child + 1 < len(heap) and self._get_heap_score(child + 1) < self._get_heap_score(child):
                child += 1
            if self._get_heap_score(child) >= self._get_heap_score(index):
                break
            heap[index], heap[child] = heap[child], heap[index]
            index = child
