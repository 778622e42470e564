"""The certificate of a model's language class."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gramdsl.formalisms.grammars.partition_function import condition_on_termination
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import (
    MAX_DENSE_MATRIX_ORDER,
    RecursionAnalysis,
    compute_expectation_matrix,
)
from gramdsl.formalisms.grammars.regularity import prove_regular


@dataclass(frozen=True)
class Structure:
    """The certificate of a model's language class, which `Model.structure` returns.

    `kind` is `finite` or `regular` only if the model's form proves it; `unproved` means that it is not proved
    regular. `why` is one sentence for the user that justifies `kind`.

    `min_rule_uses` is the expected number of times that the training data uses the rarest rule or arc, and
    `choices` is the number of free probabilities. Together they determine whether the data supports
    the model well enough for a verdict to rely on it.
    """

    kind: Literal["finite", "regular", "unproved"]
    why: str
    min_rule_uses: float
    choices: int = 0


def certify_grammar(grammar: Pcfg, sequence_count: int) -> Structure:
    """Return the certificate of a grammar that was fitted to `sequence_count` sequences."""
    recursion = RecursionAnalysis(grammar)
    support = sequence_count * _compute_min_rule_uses(grammar), grammar.count_parameters(grammar.weights > 0)
    if recursion.is_finite:
        return Structure("finite", "It has no recursion, so its language is finite.", *support)
    if not recursion.self_embedding_nonterminal:
        return Structure("regular", "It is not self-embedding, so its language is regular.", *support)
    if dfa := prove_regular(grammar):
        reason = f"It nests, but a {len(dfa.is_final)}-state automaton has exactly the same strings."
        return Structure("regular", reason, *support)
    return Structure("unproved", "It is self-embedding: it nests a phrase within itself.", *support)


def _compute_min_rule_uses(grammar: Pcfg) -> float:
    """Return the expected number of uses of the rarest rule in one string."""
    grammar, mass = condition_on_termination(grammar)
    if not mass or len(grammar.rules.names) > MAX_DENSE_MATRIX_ORDER:
        return 0.0
    identity = np.eye(len(grammar.rules.names))
    visits = np.linalg.solve(identity - compute_expectation_matrix(grammar).T * (1 - 1e-6), identity[0])
    return float((visits[grammar.rules.heads] * grammar.weights).min())
