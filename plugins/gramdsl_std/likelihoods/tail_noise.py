"""This module defines the delete-and-append noise model.

With d the deletion rate and r the probability of appending a given symbol, a sequence y has probability

    (1 − rate) · Σ over prefixes u of y:  retained(u) · (1 − d)^[u is not empty] · r^(|y| − |u|)

where retained(u) = Σ over outputs x that begin with u: P(x) · d^(|x| − |u|). Only the prefixes common to the
outputs and the data are visited, so the cost does not grow with the data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np

from gramdsl.algorithms.trie import ROOT, Trie
from gramdsl.api import (
    I32,
    Array,
    Dataset,
    Limits,
    Machine,
    Scorer,
    Signature,
    Str,
    Struct,
    entry,
    kernel,
    option,
)
from gramdsl_std.likelihoods.parsable import ParsableLikelihood, ParsedOutputs, ReplacedTail, Unchanged
from gramdsl_std.likelihoods.scaled_float import (
    ZERO_EXPONENT,
    ScaledFloat,
    StoredScaledFloat,
    compute_powers,
    normalize_float,
)


@dataclass(frozen=True)
class TailNoise(ParsableLikelihood):
    """An output loses symbols from its end, then gains random ones."""

    name = "tail_noise"

    rate: float = option(
        0.01, help="the probability of each further deletion or addition", least=1e-30, most=0.99
    )

    @override
    def check(self, signature: Signature) -> None:
        if not signature.has_only_strings:
            raise ValueError(f"`{self.name}` needs programs that take and give Str; rows need another")

    @override
    def score_parsed_outputs(self, outputs: ParsedOutputs) -> np.ndarray:
        log_stop = math.log1p(-self.rate)
        addition = self.rate / max(outputs.alphabet_size, 1)
        without_prefix = outputs.evaluate_query(ReplacedTail(self.rate, addition, keeps_prefix=False))
        with_prefix = outputs.evaluate_query(ReplacedTail(self.rate, addition, keeps_prefix=True))
        # Where that sum is inexact, its term for the entire sequence is still a good lower bound.
        is_bounded = (with_prefix[0] < with_prefix[1]) & (outputs.data.lengths > 0)
        unchanged = outputs.evaluate_query(Unchanged(), is_bounded)[0]
        with_prefix[0, is_bounded] = np.maximum(with_prefix[0, is_bounded], unchanged)
        return np.asarray(log_stop + np.logaddexp(without_prefix, with_prefix + log_stop))

    @override
    def prepare(self, data: Dataset, alphabet_size: int, limits: Limits) -> Callable[[], Scorer]:
        trie = Trie(data, limits.length)
        deletion_factors = compute_powers(self.rate, limits.length + 1)
        token_count = data.tokens
        return lambda: _TailNoiseScorer(
            trie=trie,
            token_count=token_count,
            rate=self.rate,
            append_probability=self.rate / max(alphabet_size, 1),
            deletion_factors=deletion_factors,
            visits=PrefixVisit.array(trie.prefix_count),
            weights=StoredScaledFloat.array(trie.prefix_count),
            visit_by_prefix=np.zeros(trie.prefix_count, np.int32),
        )


class PrefixVisit(Struct):
    """A visit records a prefix of the data that some output has. Parents precede their children."""

    prefix: I32
    parent: I32  # the index of its visit
    exit_count: int  # the number of sequences whose longest visited prefix this is


class _TailNoiseScorer(Struct):
    """This scorer computes the likelihood of `TailNoise` on a trie of the data."""

    trie: Trie
    token_count: int
    rate: float
    append_probability: float  # of a given symbol
    deletion_factors: Array[StoredScaledFloat]  # by the number of deletions
    visits: Array[PrefixVisit]
    weights: Array[StoredScaledFloat]  # by visit: first retained(u), then the sum over the prefixes of u
    visit_count: int
    visit_by_prefix: Array[I32]  # 0 for a prefix that is not visited
    scores: Array[float]

    @entry
    def log_likelihood(self, machine: Machine) -> float:
        """Run the program in `machine`, and return the log likelihood of the data."""
        machine.run()
        outputs = machine.outputs
        self._reset_visits()
        for index in range(outputs.count):
            self._add_output(Str(machine.arena, outputs.items[index].value), outputs.items[index].probability)
        if outputs.count == 0:
            return -math.inf
        appended_count = self.token_count - self._accumulate_upwards()
        total = self._accumulate_downwards() + appended_count * math.log(self.append_probability)
        return total + self.trie.prefixes[ROOT].sequence_count * math.log1p(-self.rate)

    def log_probabilities(self, machine: Machine) -> np.ndarray:
        """Run the program in `machine`, and return the log probability of each distinct sequence."""
        scores = np.empty(len(self.trie.counts))
        self.scores = scores
        self.log_likelihood(machine)
        self._score_sequences()
        return scores

    @kernel
    def _reset_visits(self) -> None:
        """Remove every visit except the root's."""
        for index in range(self.visit_count):
            self.visit_by_prefix[self.visits[index].prefix] = 0
        self.visit_count = 0
        self._add_visit(ROOT, 0)

    @kernel
    def _add_visit(self, prefix: int, parent: int) -> None:
        """Append a visit of weight zero for `prefix`, under the visit at index `parent`."""
        index = self.visit_count
        visit = self.visits[index]
        visit.prefix = prefix
        visit.parent = parent
        visit.exit_count = self.trie.prefixes[prefix].sequence_count
        self.weights[index].set_value(ScaledFloat(0.0, ZERO_EXPONENT))
        self.visit_by_prefix[prefix] = index
        self.visit_count = index + 1

    @kernel
    def _add_output(self, output: Str, probability: float) -> None:
        """Add `probability`, times that of the deletions, to the longest prefix of `output` in the trie."""
        trie = self.trie
        visit_by_prefix = self.visit_by_prefix
        prefix = ROOT
        depth = 0
        while depth < len(output):
            child = trie.find_child(prefix, output.item(depth))
            if child == ROOT:
                break
            if not visit_by_prefix[child]:
                self._add_visit(child, visit_by_prefix[prefix])
            prefix = child
            depth += 1
        term = normalize_float(probability, 0) * self.deletion_factors[len(output) - depth].get_value()
        weight = self.weights[visit_by_prefix[prefix]]
        weight.set_value(weight.get_value() + term)

    @kernel
    def _accumulate_upwards(self) -> int:
        """Complete retained(u) and the exit counts. Return the number of tokens on visited prefixes."""
        visited_token_count = 0
        for index in range(self.visit_count - 1, 0, -1):
            visit = self.visits[index]
            sequence_count = self.trie.prefixes[visit.prefix].sequence_count
            parent_weight = self.weights[visit.parent]
            term = self.weights[index].get_value() * ScaledFloat(self.rate, 0)
            parent_weight.set_value(parent_weight.get_value() + term)
            self.visits[visit.parent].exit_count -= sequence_count
            visited_token_count += sequence_count
        return visited_token_count

    @kernel
    def _accumulate_downwards(self) -> float:
        """Sum the weights along each path, and return the total log weight of the sequences' exits."""
        total = 0.0
        for index in range(self.visit_count):
            visit = self.visits[index]
            weight = self.weights[index]
            if index:
                appended = self.weights[visit.parent].get_value() * ScaledFloat(self.append_probability, 0)
                weight.set_value(appended + weight.get_value() * ScaledFloat(1 - self.rate, 0))
            if visit.exit_count:
                total += visit.exit_count * weight.get_value().compute_log()
        return total

    @entry
    def _score_sequences(self) -> None:
        """Set `scores` from the weights that the last call of `log_likelihood` left."""
        trie = self.trie
        for row in range(len(self.scores)):
            prefix = ROOT
            position = trie.starts[row]
            end = trie.starts[row + 1]
            while position < end:
                child = trie.find_child(prefix, trie.symbols[position])
                if not self.visit_by_prefix[child]:
                    break
                prefix = child
                position += 1
            suffix_score = (end - position) * math.log(self.append_probability) + math.log1p(-self.rate)
            prefix_weight = self.weights[self.visit_by_prefix[prefix]].get_value()
            self.scores[row] = prefix_weight.compute_log() + suffix_score
