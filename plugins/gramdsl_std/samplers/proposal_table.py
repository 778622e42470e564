"""This module tabulates, for each rule, the moves that it allows and its probability in proposals."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from gramdsl.api import I32, Array, Options, Struct, Tables, option

REGROW, SWAP, RELABEL, WRAP, UNWRAP = MOVES = range(5)


@dataclass(frozen=True)
class MoveOptions(Options):
    """These weights set how often each move is proposed, among those that a node allows."""

    name = "moves"

    regrow: float = option(1.0, help="sample a new subtree", least=1e-6, most=1e6)
    wrap: float = option(1.0, help="put a subtree inside new rules, or take one out", least=0, most=1e6)
    swap: float = option(0.1, help="exchange two arguments", least=0, most=1e6)
    relabel: float = option(0.2, help="change a rule and keep its arguments", least=0, most=1e6)
    shrink: float = option(
        0.65,
        help="not a move: in new subtrees, a rule's weight is multiplied by this for each nonterminal in it",
        least=0.01,
        most=1,
    )
    nudge: float = option(6.0, help="perturb a real constant", least=0, most=1e6)


class RuleProposal(Struct):
    """A rule proposal is one rule's row of the proposal table.

    A hole is recursive if it can derive its rule's nonterminal. A spine is a path through recursive holes.
    Rules are alternatives if they have the same nonterminal and holes, so `RELABEL` can exchange them.
    """

    # These are not normalised, since a node allows `UNWRAP` only if it has a recursive descendant.
    cumulative_moves: Annotated[Array[float], len(MOVES)]
    cumulative_growth: float  # probability, among the rules of its nonterminal
    log_growth: float
    cumulative_spine: float  # probability, among those of them that have a recursive hole
    log_spine: float  # probability of this rule and one of its recursive holes
    first_alternative: I32  # where its group starts in the array of alternatives
    alternative_count: I32  # including this rule
    alternative_index: I32  # of this rule, within its group


def build_proposal_table(tables: Tables, moves: MoveOptions) -> tuple[np.ndarray, np.ndarray]:
    """Return a `RuleProposal` for each rule of `tables`, and the array of alternatives that they index."""
    rules = np.asarray(tables.rules)
    hole_nonterminals = np.asarray(tables.holes).tolist()
    hole_slices = [slice(first, first + count) for first, count in rules[["first_hole", "holes"]].tolist()]
    holes_by_rule = [tuple(hole_nonterminals[hole_slice]) for hole_slice in hole_slices]
    is_recursive = np.asarray(tables.recursive_holes)
    recursive_counts = np.array([is_recursive[hole_slice].sum() for hole_slice in hole_slices])

    proposals = RuleProposal.array(len(rules))
    alternatives = _group_alternatives(proposals, rules, holes_by_rule)
    _set_rule_probabilities(proposals, tables, moves.shrink, recursive_counts)

    can_wrap = np.bincount(rules["nonterminal"], recursive_counts)[rules["nonterminal"]] > 0
    can_swap = [len(set(holes)) < len(holes) for holes in holes_by_rule]
    move_weights = np.zeros((len(rules), len(MOVES)))
    move_weights[:, REGROW] = moves.regrow
    move_weights[can_swap, SWAP] = moves.swap
    move_weights[proposals["alternative_count"] > 1, RELABEL] = moves.relabel
    move_weights[rules["width"] > 0, RELABEL] = moves.nudge  # a real constant has no alternatives
    move_weights[can_wrap, WRAP] = moves.wrap
    move_weights[can_wrap, UNWRAP] = moves.wrap
    proposals["cumulative_moves"] = np.cumsum(move_weights, axis=1)
    return proposals, alternatives


def _group_alternatives(
    proposals: np.ndarray, rules: np.ndarray, holes_by_rule: list[tuple[int, ...]]
) -> np.ndarray:
    """Return the indices of `rules` with alternatives adjacent, and record the groups in `proposals`."""
    groups = defaultdict(list)
    for rule_index in np.flatnonzero(rules["width"] == 0).tolist():
        groups[rules["nonterminal"][rule_index], holes_by_rule[rule_index]].append(rule_index)
    alternatives: list[int] = []
    for group in groups.values():
        proposals["first_alternative"][group] = len(alternatives)
        proposals["alternative_count"][group] = len(group)
        proposals["alternative_index"][group] = range(len(group))
        alternatives += group
    return np.array(alternatives, np.int32)


def _set_rule_probabilities(
    proposals: np.ndarray, tables: Tables, shrink: float, recursive_counts: np.ndarray
) -> None:
    """Set the growth and spine fields of `proposals`. `recursive_counts` counts holes, by rule."""
    rules = np.asarray(tables.rules)
    growth_weights = rules["proposal_weight"] * shrink ** rules["holes"]
    spine_weights = np.where(recursive_counts > 0, growth_weights, 0)
    for first_rule, rule_count in np.asarray(tables.nonterminals).tolist():
        rule_slice = slice(first_rule, first_rule + rule_count)
        rows = proposals[rule_slice]
        rows["cumulative_growth"], rows["log_growth"] = _normalize_weights(growth_weights[rule_slice])
        rows["cumulative_spine"], rows["log_spine"] = _normalize_weights(spine_weights[rule_slice])
    proposals["log_growth"] += rules["log_density"]
    proposals["log_spine"] -= np.log(np.maximum(recursive_counts, 1))


def _normalize_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cumulative probabilities of `weights`, which end at exactly 1, and the log probabilities.

    If every weight is zero, the results are NaN and are never read.
    """
    cumulative = np.cumsum(weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        return cumulative / cumulative[-1], np.log(weights / cumulative[-1])
