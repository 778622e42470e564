"""Scores, EM steps and decoding, against brute force, hmmlearn and the thesis."""

import math

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from finite_states import (
    compute_expected_counts,
    create_random_hmm,
    enumerate_paths,
    list_strings,
    split_sequences,
)
from gramdsl.algorithms.estimation.criteria import compute_criteria
from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.api import Dataset, Work
from gramdsl.data.plain import Lines
from gramdsl_std.families.hmm import trellis
from gramdsl_std.families.hmm.decoding import decode_sequences
from gramdsl_std.families.hmm.edits import create_uniform_counts
from gramdsl_std.families.hmm.hmm import Hmm
from support import SHARED, needs_shared


@pytest.fixture(params=range(8))
def small_case(request):
    """Return an HMM, with or without stops and zeros, and every string of up to four symbols."""
    generator = np.random.default_rng(request.param)
    rows = list_strings("abc", 4)
    hmm = create_random_hmm(generator, 3, 3, request.param % 2 == 0, 1.0 if request.param < 2 else 0.3)
    return hmm, Dataset.of(generator.permutation(rows).tolist(), generator.integers(1, 5, len(rows)))


def test_a_likelihood_is_the_sum_over_paths(small_case: tuple[Hmm, Dataset]):
    hmm, data = small_case
    expected = [sum(enumerate_paths(hmm, symbols).values()) for symbols in split_sequences(data)]
    assert np.exp(hmm.log_probabilities(data)) == pytest.approx(expected, rel=1e-10, abs=0)


def test_an_em_step_normalises_the_counts_over_paths(small_case: tuple[Hmm, Dataset]):
    hmm, data = small_case
    fit = EmEstimator(data, 1).run_em(Work(0, 1), hmm)
    expected = compute_expected_counts(hmm, data)
    assert fit.counts.values == pytest.approx(expected.values, abs=1e-9)
    assert fit.model.values == pytest.approx(expected.normalize_rows().values, abs=1e-12)


def test_decoding_finds_the_most_probable_path_and_states(small_case: tuple[Hmm, Dataset]):
    hmm, data = small_case
    viterbi = decode_sequences(hmm.create_trellis(data), False)
    by_position = decode_sequences(hmm.create_trellis(data), True)
    for row, symbols in enumerate(split_sequences(data)):
        joint = enumerate_paths(hmm, symbols)
        start = data.starts[row]
        assert math.exp(viterbi.log_probabilities[row]) == pytest.approx(max(joint.values()), 1e-10, 0)
        if total := sum(joint.values()):
            assert joint[tuple(viterbi.states[start : start + len(symbols)])] == pytest.approx(
                max(joint.values())
            )
            for position in range(len(symbols)):
                posteriors = np.bincount([path[position] for path in joint], list(joint.values())) / total
                assert by_position.posteriors[start + position] == pytest.approx(posteriors.max())
                assert posteriors[by_position.states[start + position]] == pytest.approx(posteriors.max())


@pytest.mark.parametrize(
    "max_entries", [trellis.MAX_SEGMENT_ENTRIES, 1], ids=["one segment", "many segments"]
)
@pytest.mark.parametrize(("states", "density"), [(1, 1), (4, 1), (7, 1), (16, 1), (61, 1), (40, 0.05)])
def test_scores_decoding_and_em_match_hmmlearn(monkeypatch, states, density, max_entries):
    monkeypatch.setattr(trellis, "MAX_SEGMENT_ENTRIES", max_entries)
    generator = np.random.default_rng(states)
    hmm = create_random_hmm(generator, states, 6, False, density)
    peer = CategoricalHMM(states, n_features=6, n_iter=1, init_params="", implementation="scaling")
    peer.startprob_ = hmm.transitions[0, 1:]
    peer.transmat_ = hmm.transitions[1:, 1:]
    peer.emissionprob_ = hmm.emissions[1:]
    long_sequence = "".join(map(str, peer.sample(3000, 0)[0].ravel()))
    data = Dataset.of(
        [
            long_sequence,
            long_sequence[:1],
            long_sequence[:65],
            long_sequence[:66],
            long_sequence[:130],
            long_sequence[:700],
        ]
    )
    peer_arguments = data.symbols[:, None], data.lengths

    viterbi = decode_sequences(hmm.create_trellis(data), False)
    by_position = decode_sequences(hmm.create_trellis(data), True)
    assert hmm.log_probabilities(data).sum() == pytest.approx(peer.score(*peer_arguments), abs=1e-8)
    assert viterbi.log_probabilities.sum() == pytest.approx(peer.decode(*peer_arguments)[0], abs=1e-8)
    state_paths = np.split(viterbi.states, data.starts[1:-1])
    steps = [hmm.transitions[np.append(0, path[:-1]), path] for path in state_paths]
    joint = np.log(np.concatenate(steps) * hmm.emissions[viterbi.states, data.symbols]).sum()
    assert joint == pytest.approx(viterbi.log_probabilities.sum(), abs=1e-8)
    assert by_position.posteriors == pytest.approx(peer.predict_proba(*peer_arguments).max(1), abs=1e-8)

    stepped = EmEstimator(data, 1).run_em(Work(0, 1), hmm).model
    peer.fit(*peer_arguments)
    assert stepped.transitions[:, 1:] == pytest.approx(np.vstack([peer.startprob_, peer.transmat_]), abs=1e-8)
    assert stepped.emissions[1:] == pytest.approx(peer.emissionprob_, abs=1e-8)


def test_em_never_decreases_the_likelihood(small_case: tuple[Hmm, Dataset]):
    hmm, data = small_case
    scores = [
        EmEstimator(data, steps).run_em(Work(0, 1), hmm, tolerance=0).log_likelihood for steps in range(1, 30)
    ]
    assert np.diff(scores).min() > -1e-9
    assert scores[-1] > scores[0]


def create_thesis_hmm(transitions, emissions) -> Hmm:
    """Convert an HMM of the thesis, which starts in its first state and transitions before it emits."""
    padded_transitions = np.pad(np.vstack([transitions[0], transitions]), ((0, 0), (1, 0)))
    return Hmm(padded_transitions, np.pad(np.array(emissions, float), ((1, 0), (0, 0))), False)


@needs_shared
def test_the_thesis_hmm_for_anbn_has_the_published_likelihood():
    data = Lines().read(SHARED / "data/languages/AnBn-100.tsv")
    hmm = create_thesis_hmm([[0.5, 0, 0.5], [0, 1, 0], [0.06, 0.73, 0.21]], [[1, 0], [0, 1], [1, 0]])
    assert hmm.log_probabilities(data) @ data.counts == pytest.approx(-170.55, abs=0.01)


@needs_shared
def test_the_thesis_hmm_for_english_has_the_published_likelihood_and_bic():
    data = Lines().read(SHARED / "data/languages/English-100.tsv").extend_alphabet("nvadtp")
    transitions = [
        [0, 0.3026, 0, 0.6974, 0, 0],
        [0.2464, 0, 0, 0, 0, 0.7536],
        [0, 0.3714, 0, 0.6286, 0, 0],
        [0, 0.4565, 0, 0, 0.5435, 0],
        [0, 0.7812, 0, 0, 0.2188, 0],
        [0, 0.1261, 0.5882, 0.2857, 0, 0],
    ]
    emissions = np.eye(6)[[5, 0, 4, 3, 2, 1]]
    emissions[2, 4:] = 0.8429, 0.1571
    hmm = create_thesis_hmm(transitions, emissions)
    log_likelihood = hmm.log_probabilities(data) @ data.counts
    assert log_likelihood == pytest.approx(-592.52, abs=0.01)
    parameters = hmm.count_parameters(create_uniform_counts(6, data, False).values > 0)
    assert parameters == 6 * (6 + 6 - 1) - 1  # the thesis counts one more
    assert compute_criteria(log_likelihood, parameters + 1, data)["bic"] == pytest.approx(1631.31, abs=0.02)
