"""This module proposes changes to one node of a program, each with its exact proposal ratio.

A step selects a node uniformly, then one of the moves that the node allows, so every step has a candidate.
A node's recursive descendants are its nearest descendants that have the same nonterminal.
"""

import math

from gramdsl.api import I32, Array, Program, Random, Struct, Tables, kernel
from gramdsl_std.samplers.proposal_table import REGROW, SWAP, UNWRAP, WRAP, RuleProposal

REJECT = -math.inf  # the log ratio of a candidate that overflows its buffer, and so has prior zero
NO_NODE = -1
LOG_PERTURBATION_RANGE = math.log(1e5)  # the ratio of the largest scale to the smallest


class Proposer(Struct):
    """A proposer builds `candidate` from `current`."""

    tables: Tables
    rule_proposals: Array[RuleProposal]
    alternatives: Array[I32]
    random: Random
    current: Program
    candidate: Program
    pending: Array[I32]  # the stack of nonterminals to expand; n is stored as ~n if it is on the spine
    wrapped_index: int  # where `grow_subtree` last put the wrapped subtree in `candidate`


@kernel
def propose_move(proposer: Proposer) -> float:
    """Build `proposer.candidate`, and return log q(current | candidate) − log q(candidate | current)."""
    current = proposer.current
    candidate = proposer.candidate
    node = proposer.random.sample_index(current.size)
    descendant_count = _count_recursive_descendants(proposer, current, node)
    total_weight = _sum_move_weights(proposer, current, node, descendant_count)
    cumulative_weights = proposer.rule_proposals[current.nodes[node].rule].cumulative_moves
    threshold = proposer.random.uniform() * total_weight
    move = REGROW
    while threshold > cumulative_weights[move]:
        move += 1

    unwrapped_node = NO_NODE
    if move == UNWRAP:
        rank = proposer.random.sample_index(descendant_count)
        unwrapped_node = _find_recursive_descendant(proposer, current, node, rank)
    if not _apply_move(proposer, node, move, unwrapped_node):
        return REJECT

    candidate.compute_subtree_sizes(proposer.tables)
    new_descendant_count = _count_recursive_descendants(proposer, candidate, node)
    new_total_weight = _sum_move_weights(proposer, candidate, node, new_descendant_count)
    # A move and its reverse have the same weight, so only the totals differ.
    selection_ratio = total_weight * current.size / (new_total_weight * candidate.size)
    log_growth_ratio = 0.0
    if move == REGROW:
        log_growth_ratio = _score_subtree(proposer, current, node, NO_NODE)
        log_growth_ratio -= _score_subtree(proposer, candidate, node, NO_NODE)
    elif move == WRAP:
        selection_ratio /= new_descendant_count
        log_growth_ratio = -_score_subtree(proposer, candidate, node, proposer.wrapped_index)
    elif move == UNWRAP:
        selection_ratio *= descendant_count
        log_growth_ratio = _score_subtree(proposer, current, node, unwrapped_node)
    return log_growth_ratio + math.log(selection_ratio)


@kernel
def _sum_move_weights(proposer: Proposer, program: Program, node: int, descendant_count: int) -> float:
    """Return the total weight of the moves at `node`, which has `descendant_count` recursive descendants."""
    last_move = UNWRAP if descendant_count else WRAP
    return proposer.rule_proposals[program.nodes[node].rule].cumulative_moves[last_move]


@kernel
def _apply_move(proposer: Proposer, node: int, move: int, unwrapped_node: int) -> bool:
    """Build the candidate by applying `move` at `node`, and return whether it is within the limits.

    `UNWRAP` replaces the subtree at `node` with the one at `unwrapped_node`.
    """
    current = proposer.current
    candidate = proposer.candidate
    candidate.size = 0
    is_valid = candidate.extend(current, 0, node)
    if move in (REGROW, WRAP):
        nonterminal = proposer.tables.rules[current.nodes[node].rule].nonterminal
        is_valid = grow_subtree(proposer, nonterminal, node if move == WRAP else NO_NODE)
    elif move == UNWRAP:
        _copy_subtree(proposer, unwrapped_node)
    elif move == SWAP:
        _swap_arguments(proposer, node)
    elif proposer.tables.rules[current.nodes[node].rule].width:
        is_valid = _perturb_constant(proposer, node)
    else:
        _relabel_node(proposer, node)
    return is_valid and candidate.extend(current, node + current.nodes[node].size, current.size)


@kernel
def grow_subtree(proposer: Proposer, nonterminal: int, wrapped_node: int) -> bool:
    """Append a random subtree of `nonterminal` to the candidate, and return whether it fits the buffer.

    Unless `wrapped_node` is `NO_NODE`, a spine of rules leads to the next hole of `nonterminal`, which
    receives the current program's subtree at `wrapped_node`.
    """
    tables = proposer.tables
    pending = proposer.pending
    root = proposer.candidate.size
    pending[0] = nonterminal if wrapped_node == NO_NODE else ~nonterminal
    pending_count = 1
    has_capacity = True
    while pending_count and has_capacity:
        pending_count -= 1
        encoded = pending[pending_count]
        if encoded == ~nonterminal and proposer.candidate.size > root:
            proposer.wrapped_index = proposer.candidate.size
            has_capacity = _copy_subtree(proposer, wrapped_node)
            continue
        is_on_spine = encoded < 0
        rule_index = _sample_rule(proposer, max(encoded, ~encoded), is_on_spine)
        rule = tables.rules[rule_index]
        spine_hole = _sample_recursive_hole(proposer, rule_index) if is_on_spine else NO_NODE
        has_capacity = pending_count + rule.holes <= len(pending) and _append_node(proposer, rule_index)
        if has_capacity:
            for hole in range(rule.holes - 1, -1, -1):
                child = tables.hole(rule, hole)
                pending[pending_count] = ~child if hole == spine_hole else child
                pending_count += 1
    return has_capacity


@kernel
def _score_subtree(proposer: Proposer, program: Program, node: int, wrapped_node: int) -> float:
    """Return the log probability that `grow_subtree` gives the subtree at `node`, around `wrapped_node`."""
    nodes = program.nodes
    index = node
    total = 0.0
    while index < node + nodes[node].size:
        if index == wrapped_node:
            index += nodes[index].size
        else:
            proposal = proposer.rule_proposals[nodes[index].rule]
            is_on_spine = index < wrapped_node < index + nodes[index].size
            total += proposal.log_spine if is_on_spine else proposal.log_growth
            index += 1
    return total


@kernel
def _count_recursive_descendants(proposer: Proposer, program: Program, node: int) -> int:
    return _find_recursive_descendant(proposer, program, node, NO_NODE)


@kernel
def _find_recursive_descendant(proposer: Proposer, program: Program, node: int, rank: int) -> int:
    """Return the index of recursive descendant number `rank` of `node`, or their count if there is none."""
    nodes = program.nodes
    rules = proposer.tables.rules
    index = node + 1
    count = 0
    while index < node + nodes[node].size:
        # This test is unpredictable, so `&` and the Boolean addition avoid branches on it.
        is_recursive = rules[nodes[index].rule].nonterminal == rules[nodes[node].rule].nonterminal
        if is_recursive & (count == rank):
            return index
        index += nodes[index].size if is_recursive else 1
        count += is_recursive
    return count


@kernel
def _swap_arguments(proposer: Proposer, node: int) -> None:
    """Append the subtree at `node`, with two random arguments of the same nonterminal exchanged."""
    current = proposer.current
    tables = proposer.tables
    rule = tables.rules[current.nodes[node].rule]
    first_hole = 0
    second_hole = 0
    while first_hole == second_hole or tables.hole(rule, first_hole) != tables.hole(rule, second_hole):
        first_hole = proposer.random.sample_index(rule.holes)
        second_hole = proposer.random.sample_index(rule.holes)
    proposer.candidate.extend(current, node, node + 1)
    for hole in range(rule.holes):
        source_hole = hole
        if hole == first_hole:
            source_hole = second_hole
        elif hole == second_hole:
            source_hole = first_hole
        _copy_subtree(proposer, current.find_child(node, source_hole))


@kernel
def _relabel_node(proposer: Proposer, node: int) -> None:
    """Append the subtree at `node`, with its rule replaced by a random alternative."""
    current = proposer.current
    proposal = proposer.rule_proposals[current.nodes[node].rule]
    offset = 1 + proposer.random.sample_index(proposal.alternative_count - 1)
    alternative_index = (proposal.alternative_index + offset) % proposal.alternative_count
    _append_node(proposer, proposer.alternatives[proposal.first_alternative + alternative_index])
    proposer.candidate.extend(current, node + 1, node + current.nodes[node].size)


@kernel
def _perturb_constant(proposer: Proposer, node: int) -> bool:
    """Append `node` with a symmetric step of log-uniform scale, and return whether it stays in its range."""
    _copy_subtree(proposer, node)
    new_node = proposer.candidate.nodes[node]
    rule = proposer.tables.rules[new_node.rule]
    step = rule.width * (proposer.random.uniform() - 0.5)
    new_node.constant += step * math.exp(-LOG_PERTURBATION_RANGE * proposer.random.uniform())
    return rule.low <= new_node.constant <= rule.low + rule.width


@kernel
def _copy_subtree(proposer: Proposer, node: int) -> bool:
    """Append the current program's subtree at `node` to the candidate, and return whether it fits."""
    return proposer.candidate.extend(proposer.current, node, node + proposer.current.nodes[node].size)


@kernel
def _append_node(proposer: Proposer, rule_index: int) -> bool:
    """Append a node of rule `rule_index`, sampling its constant if any, and return whether it fits."""
    candidate = proposer.candidate
    rule = proposer.tables.rules[rule_index]
    if candidate.size == len(candidate.nodes):
        return False
    node = candidate.nodes[candidate.size]
    node.rule = rule_index
    node.constant = rule.low + rule.width * proposer.random.uniform() if rule.width else 0.0
    candidate.size += 1
    return True


@kernel
def _sample_rule(proposer: Proposer, nonterminal: int, is_on_spine: bool) -> int:
    """Return the index of a random rule of `nonterminal`, by binary search on its distribution."""
    rule_range = proposer.tables.nonterminals[nonterminal]
    first = rule_range.first_rule
    count = rule_range.rules
    threshold = proposer.random.uniform()
    while count > 1:
        half = count >> 1
        proposal = proposer.rule_proposals[first + half - 1]
        cumulative = proposal.cumulative_spine if is_on_spine else proposal.cumulative_growth
        is_in_upper_half = cumulative < threshold
        first += half * is_in_upper_half  # the product avoids an unpredictable branch
        count = count - half if is_in_upper_half else half
    return first


@kernel
def _sample_recursive_hole(proposer: Proposer, rule_index: int) -> int:
    """Return a uniformly random recursive hole of rule `rule_index`, which must have one."""
    rule = proposer.tables.rules[rule_index]
    while True:
        hole = proposer.random.sample_index(rule.holes)
        if proposer.tables.recursive_holes[rule.first_hole + hole]:
            return hole
