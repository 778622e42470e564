"""The log probability of each sequence under an HMM."""

import math

import numpy as np

from gramdsl.api import Array, Struct, entry
from gramdsl_std.families.hmm.log_space import run_log_forward
from gramdsl_std.families.hmm.trellis import MAX_SHARED_LENGTH, SCORING_SEGMENT_LENGTH, Trellis


class HmmScorer(Struct):
    """This scorer runs the forward pass on every sequence in the corpus of `trellis`."""

    trellis: Trellis
    scores: Array[float]

    @entry
    def score_sequences(self) -> None:
        """Set `scores`, reusing the rows of the prefix that each sequence shares with the previous one."""
        trellis = self.trellis
        corpus = trellis.corpus
        shared_length = 0
        for index in range(len(corpus.order)):
            row = corpus.order[index]
            sequence = corpus.get_sequence(row)
            log_scale = trellis.run_forward(sequence, shared_length, False)
            shared_length = 0
            if trellis.may_underflow:
                self.scores[row] = run_log_forward(trellis, sequence, False)
                continue
            self.scores[row] = math.log(trellis.compute_scaled_probability(sequence)) - log_scale
            if len(sequence) <= trellis.segment_length:
                shared_length = corpus.measure_shared_prefix(index, MAX_SHARED_LENGTH)


def compute_log_probabilities(trellis: Trellis) -> np.ndarray:
    """Return the log probability of each distinct sequence in the corpus of `trellis`."""
    scores = np.zeros(len(trellis.corpus.counts))
    trellis.segment_length = min(trellis.segment_length, SCORING_SEGMENT_LENGTH)
    trellis.layout.copy_tables()
    HmmScorer(trellis=trellis, scores=scores).score_sequences()
    return scores
