"""Compare speed with hmmlearn and AALpy on one core, and measure the memory of a large fit.

finite_peers.py HMM_DATA ALERGIA_DATA
"""

import argparse
import logging
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from aalpy.learning_algs import run_Alergia
from command import GRAMDSL, measure_call, measure_command, print_header, print_row
from hmmlearn.hmm import CategoricalHMM
from threadpoolctl import threadpool_limits

from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.api import Dataset, Work
from gramdsl.data.plain import Lines
from gramdsl_std.families.automaton.family import AutomatonFamily
from gramdsl_std.families.hmm.decoding import decode_sequences
from gramdsl_std.families.hmm.hmm import Hmm
from gramdsl_std.families.hmm.scoring import compute_log_probabilities
from gramdsl_std.families.hmm.trellis import Trellis

SEQUENCE_LENGTHS = 100_000, 1_000_000
ALPHABET_SIZE = 8
ITERATION_COUNT = 5
REPEAT_COUNT = 3
ALERGIA_ALPHA = 0.05
LARGE_TOKEN_COUNT = 10**7


def compare_calls(
    gramdsl_call: Callable[[], object], peer_call: Callable[[], object], iteration_count: int = 1
) -> str:
    """Return a cell with the time of `gramdsl_call` per iteration, and its speed-up over `peer_call`."""
    # The minimum excludes the first call, which compiles.
    seconds, peer_seconds = (
        min(measure_call(call)[0] for _ in range(REPEAT_COUNT)) for call in (gramdsl_call, peer_call)
    )
    return f"{1000 * seconds / iteration_count:.3g} ms, {peer_seconds / seconds:,.1f}×"


def expand_sequences(data: Dataset) -> list[np.ndarray]:
    """Repeat each sequence of `data` by its count, since the peers take no counts."""
    sequences = np.split(data.symbols, data.starts[1:-1])
    return [sequence for sequence, count in zip(sequences, data.counts, strict=True) for _ in range(count)]


def compare_hmm(data: Dataset, state_count: int) -> list[str]:
    """Return cells for an EM iteration, scoring, Viterbi and posteriors, with one dense HMM on `data`."""
    generator = np.random.default_rng(0)
    transitions = generator.random((state_count + 1, state_count + 1))
    emissions = generator.random((state_count + 1, len(data.alphabet)))
    transitions[:, 0] = 0
    emissions[0] = 0
    hmm = Hmm(transitions, emissions, has_stops=False).normalize_rows()
    sequences = expand_sequences(data)
    peer_input = np.concatenate(sequences)[:, None], list(map(len, sequences))

    def create_peer() -> CategoricalHMM:
        model = CategoricalHMM(
            state_count, n_iter=ITERATION_COUNT, tol=-np.inf, init_params="", implementation="scaling"
        )
        model.startprob_ = hmm.transitions[0, 1:]
        model.transmat_ = hmm.transitions[1:, 1:]
        model.emissionprob_ = hmm.emissions[1:]
        return model

    def create_trellis() -> Trellis:
        return hmm.create_trellis(
            replace(data)
        )  # The copy has no cache, so sorting the sequences is timed too.

    def compute_scores() -> np.ndarray:
        return compute_log_probabilities(create_trellis())

    def run_em() -> None:
        result = EmEstimator(replace(data), ITERATION_COUNT).run_em(Work(0, 1), hmm, tolerance=-np.inf)
        assert result.iterations == ITERATION_COUNT

    assert np.isclose(compute_scores() @ data.counts, create_peer().score(*peer_input), rtol=1e-10)
    return [
        compare_calls(run_em, lambda: create_peer().fit(*peer_input), ITERATION_COUNT),
        compare_calls(compute_scores, lambda: create_peer().score(*peer_input)),
        compare_calls(
            lambda: decode_sequences(create_trellis(), False), lambda: create_peer().decode(*peer_input)
        ),
        compare_calls(
            lambda: decode_sequences(create_trellis(), True), lambda: create_peer().predict_proba(*peer_input)
        ),
    ]


def compare_alergia(data: Dataset) -> str:
    """Return the cell for Alergia on `data`."""
    # AALpy's Markov chains need a common first symbol and have no stops, so both ends get a marker.
    sequences = [[-1, *sequence.tolist(), -2] for sequence in expand_sequences(data)]
    return compare_calls(
        lambda: AutomatonFamily(ALERGIA_ALPHA).fit(data, Work(0, 1)),
        lambda: run_Alergia(sequences, "mc", ALERGIA_ALPHA),
    )


def measure_memory(sequence_length: int) -> float:
    """Return the peak megabytes of a fit to ten million random tokens in lines of `sequence_length`."""
    generator = np.random.default_rng(0)
    alphabet = np.frombuffer(b"abcdefgh", np.uint8)
    with tempfile.TemporaryDirectory() as directory:
        spec_path = Path(directory, "model.gram")
        spec_path.write_text("model m = hmm(states: 16)")
        data_path = Path(directory, "data.txt")
        with data_path.open("wb") as file:
            for _ in range(LARGE_TOKEN_COUNT // sequence_length):
                file.write(generator.choice(alphabet, sequence_length).tobytes() + b"\n")
        options = "--data", data_path, "--time", "10s", "--seed", 1
        return measure_command(*GRAMDSL, "run", spec_path, *options).peak_megabytes


def run_benchmarks(hmm_path: Path, alergia_path: Path) -> None:
    """Print the memory use, the HMM table and the Alergia comparison."""
    for length in LARGE_TOKEN_COUNT, 20:
        print(
            f"Ten million tokens, 16 states, rows of {length:,}: {measure_memory(length):.0f} MB", flush=True
        )
    tokens = np.random.default_rng(0).integers(ALPHABET_SIZE, size=max(SEQUENCE_LENGTHS)).astype(str).tolist()
    datasets = {f"One sequence of {length:,}": Dataset.of([tokens[:length]]) for length in SEQUENCE_LENGTHS}
    datasets[hmm_path.stem] = Lines().read(hmm_path)
    print()
    print_header("Data", "States", "EM step", "Scoring", "Viterbi", "Posteriors")
    for name, data in datasets.items():
        for state_count in 4, 16, 64:
            print_row(name, state_count, *compare_hmm(data, state_count))
    print(f"\nAlergia on {alergia_path.stem}: {compare_alergia(Lines().read(alergia_path))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs=2, type=Path)
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    sys.setrecursionlimit(100_000)  # AALpy merges states recursively.
    with threadpool_limits(1):
        run_benchmarks(*parser.parse_args().files)
