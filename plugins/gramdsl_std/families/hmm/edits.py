"""Initial HMMs for EM: new ones, and edits of the expected counts of a fit."""

from dataclasses import replace

import numpy as np

from gramdsl.algorithms.estimation.estimator import MIN_USED_COUNT
from gramdsl.api import Dataset, EmResult, raise_if_cancelled
from gramdsl_std.families.hmm.hmm import Hmm, normalize_table

# Skewed random starts converge to poor optima, but small ones stall if they are nearly uniform.
MAX_NOISE_SHAPE = 5.0
SPLIT_NOISE = 0.4  # the standard deviation, in log space, of the noise on a split state's entries
EXTRA_SPLIT_NOISE = 1.0  # added to it for either the incoming or the outgoing transitions
INCOMING_SPLIT_PROBABILITY = 0.6
COLUMNS_PER_POLL = 64
MERGE_CANDIDATES_PER_STATE = 20
MERGE_LOSS_FRACTION = 0.5  # of a merge's estimated loss; EM is expected to recover the rest


def create_uniform_counts(state_count: int, data: Dataset, has_stops: bool) -> Hmm:
    """Return the counts of `state_count` identical states that emit the symbols of `data`."""
    transitions = np.full((state_count + 1, state_count + 1), 1 / state_count)
    emissions = np.zeros((state_count + 1, len(data.alphabet)))
    emissions[1:] = data.symbol_counts
    transitions[:, 0] = 0
    if has_stops:
        transitions[:, 0] = data.sequences / (data.tokens + 1)
        transitions[0, 0] = data.counts[data.lengths == 0].sum() / data.sequences
    return Hmm(transitions, emissions, has_stops)


def fit_unigram(state_count: int, data: Dataset, has_stops: bool) -> EmResult[Hmm]:
    """Return the exact fit of an HMM whose states are all alike, without a pass of EM."""
    empty_count = int(data.counts[data.lengths == 0].sum())
    start_count = data.sequences - empty_count
    symbol_counts = data.symbol_counts.astype(float)
    transition_counts = np.array(
        [[empty_count, start_count], [start_count, data.tokens - start_count]], float
    )
    transitions = normalize_table(transition_counts)
    if not has_stops:
        transition_counts[:, 0] = 0
        transitions[:] = (0, 1)
    counts = Hmm(transition_counts, np.stack([np.zeros_like(symbol_counts), symbol_counts]), has_stops)
    model = Hmm(transitions, normalize_table(counts.emissions), has_stops)
    is_used = counts.values > 0
    log_likelihood = float(counts.values[is_used] @ np.log(model.values[is_used]))

    origins = np.minimum(np.arange(state_count + 1), 1)
    model = model.select_states(origins)
    counts = counts.select_states(origins)
    fractions = np.where(origins, 1 / state_count, 1)
    model = replace(model, transitions=model.transitions * fractions)
    counts = Hmm(
        counts.transitions * np.outer(fractions, fractions), counts.emissions / state_count, has_stops
    )
    return EmResult.from_model(model, counts, log_likelihood)


def get_noise_shape(state_count: int) -> float:
    """Return the shape of the gamma distribution that scales the entries of a random start."""
    return min(MAX_NOISE_SHAPE, 0.5 + state_count / 4)


def randomize_entries(hmm: Hmm, generator: np.random.Generator) -> Hmm:
    """Multiply each entry of `hmm` by random noise."""
    return hmm.replace_values(
        hmm.values * generator.gamma(get_noise_shape(hmm.state_count), size=len(hmm.values))
    )


def cover_data(fit: EmResult[Hmm], data: Dataset, keep_size: bool) -> Hmm:
    """Return a start that covers `data`, from a `fit` to part of it. `keep_size` keeps unused states."""
    counts = prune_unused(fit.counts)
    if keep_size and counts.state_count < fit.model.state_count:
        counts = fill_zeros(fit.model, include_emissions=True)
    return extend_coverage(counts, data)


def count_bigrams(data: Dataset, has_stops: bool) -> Hmm:
    """Return the counts of an HMM with one state for each symbol that occurs in `data`."""
    used_symbols, symbols = np.unique(data.symbols, return_inverse=True)
    state_path = np.insert(symbols + 1, data.starts, 0)
    size = len(used_symbols) + 1
    transitions = np.bincount(
        state_path[:-1] * size + state_path[1:], np.repeat(data.counts, data.lengths + 1), size**2
    )
    emissions = np.zeros((size, len(data.alphabet)))
    emissions[np.arange(1, size), used_symbols] = 1
    return adapt_stops(Hmm(transitions.reshape(size, size), emissions), has_stops)


def adapt_stops(hmm: Hmm, has_stops: bool) -> Hmm:
    """Return `hmm`, with its stop probabilities removed unless `has_stops`."""
    if has_stops:
        return hmm
    transitions = hmm.transitions.copy()
    transitions[:, 0] = 0
    return fill_zeros(Hmm(transitions, hmm.emissions, False), 1e-6)


def prune_unused(counts: Hmm) -> Hmm:
    """Return `counts` without its unused emissions and states, which makes EM faster."""
    is_needed = (counts.emissions > MIN_USED_COUNT) | (normalize_table(counts.emissions.T).T > MIN_USED_COUNT)
    counts = replace(counts, emissions=np.where(is_needed, counts.emissions, 0))
    return counts.select_states(np.append(0, np.flatnonzero(is_needed.any(1))))


def fill_zeros(counts: Hmm, fraction: float = 0.01, include_emissions: bool = False) -> Hmm:
    """Add `fraction` of each row's total to its transitions, and optionally to its emissions.

    EM never changes a zero, so this lets it use every entry again.
    """

    def add_marginals(table: np.ndarray, pseudocount: float) -> np.ndarray:
        return np.asarray(table + fraction * np.outer(table.sum(1) + pseudocount, table.sum(0) / table.sum()))

    transitions = add_marginals(counts.transitions, 1e-6)
    transitions[0, 0] = counts.transitions[0, 0]
    counts = replace(counts, transitions=transitions)
    if include_emissions:
        counts = replace(counts, emissions=add_marginals(counts.emissions, 0))
    return counts


def extend_coverage(counts: Hmm, data: Dataset) -> Hmm:
    """Return a start that covers all of `data`, given `counts` from part of it."""
    background = create_uniform_counts(max(counts.state_count, 1), data, counts.has_stops)
    counts = fill_zeros(counts, 1e-3)
    transitions = counts.transitions.copy()
    is_new = (counts.emissions.sum(0) == 0) & (background.emissions[1] > 0)
    transitions[0, 0] = background.transitions[0, 0] * transitions[0].sum()
    emissions = counts.emissions + 1e-4 * np.outer(counts.emissions.sum(1), is_new)
    return replace(counts, transitions=transitions, emissions=emissions)


def split_states(counts: Hmm, states: np.ndarray, generator: np.random.Generator) -> Hmm:
    """Duplicate each of `states`, and divide its transitions unevenly between the copies."""
    origins = np.append(np.arange(counts.state_count + 1), states)
    copy_counts = np.bincount(origins)[origins]
    duplicated = counts.select_states(origins)
    is_split = copy_counts > 1
    is_split_by_incoming = (
        is_split & (generator.random(counts.state_count + 1) < INCOMING_SPLIT_PROBABILITY)[origins]
    )
    has_extra_noise = is_split_by_incoming | (is_split & ~is_split_by_incoming)[:, None]
    deviations = np.where(is_split | is_split[:, None], SPLIT_NOISE, 0)
    deviations[has_extra_noise] += EXTRA_SPLIT_NOISE
    noise = generator.lognormal(0, deviations)
    totals = np.zeros(counts.transitions.shape)
    np.add.at(totals, np.ix_(origins, origins), noise)
    transitions = duplicated.transitions * noise / totals[np.ix_(origins, origins)]
    emission_deviations = np.where(is_split, SPLIT_NOISE, 0)[:, None]
    emissions = duplicated.emissions * generator.lognormal(0, emission_deviations, duplicated.emissions.shape)
    return replace(counts, transitions=transitions, emissions=emissions / copy_counts[:, None])


def split_by_emission(counts: Hmm) -> Hmm:
    """Return `counts` with a state for each non-zero emission. The distribution is unchanged."""
    states, symbols = np.nonzero(counts.emissions)
    fractions = np.append(1, normalize_table(counts.emissions)[states, symbols])
    origins = np.append(0, states)
    emissions = np.zeros((len(origins), counts.emissions.shape[1]))
    emissions[np.arange(1, len(origins)), symbols] = counts.emissions[states, symbols]
    return replace(
        counts,
        transitions=counts.select_states(origins).transitions * fractions * fractions[:, None],
        emissions=emissions,
    )


def merge_state_pairs(counts: Hmm, pairs: list[tuple[int, int]]) -> Hmm:
    """Return `counts` with the second state of each of `pairs` merged into the first."""
    transitions = counts.transitions.copy()
    emissions = counts.emissions.copy()
    surviving_states, merged_states = np.array(pairs).T
    transitions[surviving_states] += transitions[merged_states]
    transitions[:, surviving_states] += transitions[:, merged_states]
    emissions[surviving_states] += emissions[merged_states]
    remaining_states = np.delete(np.arange(len(transitions)), merged_states)
    return replace(counts, transitions=transitions, emissions=emissions).select_states(remaining_states)


def estimate_merge_gains(counts: Hmm, parameter_penalty: float) -> np.ndarray:
    """Return, for each pair of states, the penalty that merging saves minus the likelihood lost.

    `parameter_penalty` is in nats. A merged state makes its predecessor, its emission and its successor
    independent. That costs nothing if the two states differ in only one of these, so the loss is estimated
    from the two smaller divergences.
    """
    count_tables = counts.transitions, counts.transitions.T, counts.emissions
    tables = [np.where(table > MIN_USED_COUNT, table, 0) for table in count_tables]
    divergences = np.array([compute_pooling_losses(table) for table in tables])
    masks = [(table > 0).astype(np.float32) for table in tables]
    saved_parameters = sum(mask @ mask.T for mask in masks)
    losses = divergences.sum(0) - divergences.max(0)
    gains = parameter_penalty * saved_parameters - MERGE_LOSS_FRACTION * losses
    gains[np.tril_indices(len(gains))] = -np.inf
    gains[0] = -np.inf  # the boundary state is never merged
    return np.asarray(gains)


def compute_pooling_losses(counts: np.ndarray) -> np.ndarray:
    """Return, for each pair of rows of `counts`, the log likelihood lost by pooling them."""

    def compute_pooling_terms(column: np.ndarray) -> np.ndarray:
        pooled = column[:, None] + column
        separate = column * np.log(np.maximum(column, 1e-300))
        return np.asarray(pooled * np.log(np.maximum(pooled, 1e-300)) - separate[:, None] - separate)

    losses = compute_pooling_terms(counts.sum(1))
    for index, column in enumerate(counts.T[np.count_nonzero(counts, axis=0) > 1], 1):
        if index % COLUMNS_PER_POLL == 0:
            raise_if_cancelled()
        rows = np.flatnonzero(column)
        losses[rows[:, None], rows] -= compute_pooling_terms(column[rows])
    return losses


def select_merge_pairs(gains: np.ndarray, min_gain: float) -> list[tuple[int, int]]:
    """Return disjoint pairs of states whose `gains` exceed `min_gain`, in descending order of gain."""
    first_states, second_states = np.nonzero(gains > min_gain)
    pairs = []
    used_states = set[int]()
    max_candidates = MERGE_CANDIDATES_PER_STATE * len(gains)
    for index in np.argsort(-gains[first_states, second_states], kind="stable")[:max_candidates].tolist():
        pair = int(first_states[index]), int(second_states[index])
        if used_states.isdisjoint(pair):
            used_states.update(pair)
            pairs.append(pair)
    return pairs
