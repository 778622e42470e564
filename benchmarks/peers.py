"""Run one complete job with a peer library, as its users would. benchmarks/features.py measures it.

peers.py JOB FILE...
"""

import sys
from pathlib import Path

STATE_COUNT = 8
ITERATION_COUNT = 10


def load_sequences(path):
    return [line.split() for line in Path(path).read_text().splitlines()]


def read_lines(path):
    from collections import Counter

    counts = Counter(map(tuple, load_sequences(path)))
    print(len(counts), Counter(symbol for row, count in counts.items() for symbol in row * count))


def read_table(path):
    import pandas

    print(pandas.read_csv(path).groupby("bout")["call"].agg(tuple).value_counts())


def _train_hmm(path, iteration_count):
    """Fit an HMM to `path` for `iteration_count`, and return it with the symbols and the sequence lengths."""
    import numpy as np
    from hmmlearn.hmm import CategoricalHMM

    rows = load_sequences(path)
    symbols = np.array([[int(token[1:])] for row in rows for token in row])
    lengths = list(map(len, rows))
    model = CategoricalHMM(
        STATE_COUNT, n_iter=iteration_count, tol=-np.inf, implementation="scaling", random_state=0
    )
    return model.fit(symbols, lengths), symbols, lengths


def fit_hmm(path):
    _train_hmm(path, ITERATION_COUNT)


def score_hmm(path):
    model, symbols, lengths = _train_hmm(path, 0)
    print(model.score(symbols, lengths))


def decode_hmm(path):
    model, symbols, lengths = _train_hmm(path, 0)
    print(*model.predict(symbols, lengths).tolist())


def sample_hmm(path, count):
    model, _, _ = _train_hmm(path, 0)
    print(*model.sample(10 * int(count))[0].ravel().tolist())


def fit_ngram(path):
    from nltk.lm import KneserNeyInterpolated
    from nltk.lm.preprocessing import padded_everygram_pipeline

    KneserNeyInterpolated(3).fit(*padded_everygram_pipeline(3, load_sequences(path)))


def fit_automaton(path):
    from aalpy.learning_algs import run_Alergia

    sys.setrecursionlimit(100_000)
    run_Alergia([["^", *row, "$"] for row in load_sequences(path)], "mc", 0.05)


def parse_sentences(grammar_path, path):
    import nltk

    parser = nltk.ViterbiParser(nltk.PCFG.fromstring(Path(grammar_path).read_text()))
    for line in Path(path).read_text().split():
        print(*parser.parse(list(line)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
