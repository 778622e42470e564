"""Compare Viterbi parsing with NLTK, and an inside-outside iteration with torch-struct, on one core.

grammar_peers.py FILE    FILE has one sentence of part-of-speech tags per line
"""

import math
import sys
from pathlib import Path

import nltk
import numpy as np
import torch
import torch_struct
from command import PROJECT_ROOT, measure_call, print_header, print_row

from gramdsl.algorithms.estimation.estimator import EmEstimator
from gramdsl.api import Dataset, Registry, Work
from gramdsl.compiler.spec import read_spec
from gramdsl.data.plain import Lines
from gramdsl.extension.language import Language
from gramdsl.formalisms.grammars.parsing import find_best_parses
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.sampling import sample_grammar
from gramdsl_std.families.pcfg import initialization
from gramdsl_std.grammars.nltk import format_nltk_rules

ENGLISH_PATH = PROJECT_ROOT / "examples" / "hierarchy" / "english.gram"
MAX_TENSOR_SIZE = 30_000_000  # This limits the batch size of torch-struct.


def print_comparison(title: str, seconds: float, peer_seconds: float, error: float) -> None:
    print_row(
        title, f"{seconds:.4f}", f"{peer_seconds:.2f}", f"{peer_seconds / seconds:,.0f}", f"{error:.0e}"
    )


def compare_viterbi(title: str, grammar: Pcfg, data: Dataset) -> None:
    """Time the most probable parse of each sentence in `data`, and compare the log probabilities."""
    parser = nltk.ViterbiParser(nltk.PCFG.fromstring(format_nltk_rules(grammar, is_weighted=True)))
    sentences = list(map(data.sequence, range(len(data.counts))))
    find_best_parses(grammar, data)  # Load the kernels.
    seconds, parses = measure_call(
        lambda: [(parse.log_probability, parse.text) for (parse,) in find_best_parses(grammar, data)]
    )
    peer_seconds, trees = measure_call(lambda: [next(parser.parse(sentence)) for sentence in sentences])
    errors = (abs(score - math.log(tree.prob())) for (score, _), tree in zip(parses, trees, strict=True))
    print_comparison(f"Best parse: {title}, {len(sentences)} sentences", seconds, peer_seconds, max(errors))


def run_peer_iteration(binary_weights: np.ndarray, lexical_weights: np.ndarray, data: Dataset) -> float:
    """Compute expected counts on `data` as torch-struct's gradient, and return the log likelihood."""
    rules, terms = (
        torch.tensor(weights, dtype=torch.float32).log().requires_grad_()
        for weights in (binary_weights, lexical_weights)
    )
    roots = torch.eye(len(binary_weights))[0].clamp(min=1e-30).log()
    log_likelihood = 0.0
    for length in np.unique(data.lengths):
        indices = np.flatnonzero(data.lengths == length)
        batch_count = math.ceil(len(indices) * length * binary_weights.size / MAX_TENSOR_SIZE)
        for batch in np.array_split(indices, min(batch_count, len(indices))):
            symbols = torch.tensor(data.symbols[data.starts[batch, None] + np.arange(length)]).long()
            scores = terms.T[symbols], rules.expand(len(batch), -1, -1, -1), roots.expand(len(batch), -1)
            batch_total = torch_struct.CKY().sum(scores) @ torch.tensor(data.counts[batch]).float()
            batch_total.backward()
            log_likelihood += batch_total.item()
    return log_likelihood


def compare_inside_outside(nonterminal_count: int, data: Dataset) -> None:
    """Time one iteration on `data` with a dense grammar, and compare the log likelihoods."""
    # torch-struct separates phrases from preterminals, so half of the nonterminals are of each kind.
    phrase_count = nonterminal_count // 2
    pair_count = nonterminal_count**2
    dense_grammar = initialization.create_random_grammar(nonterminal_count, data, np.random.default_rng(0))
    weights = dense_grammar.weights.reshape(nonterminal_count, -1)
    weights[:phrase_count, pair_count:] = 0
    weights[phrase_count:, :pair_count] = 0
    grammar = Pcfg.of(data.alphabet, dense_grammar.normalize_weights().build_table())
    weights = dense_grammar.normalize_weights().weights.reshape(nonterminal_count, -1)
    binary_weights = weights[:phrase_count, :pair_count].reshape(phrase_count, nonterminal_count, -1)
    lexical_weights = weights[phrase_count:, pair_count:]

    EmEstimator(select_sequences(data, data.lengths == 2), 1).run_em(Work(0, 1), grammar)  # Load the kernels.
    seconds, result = measure_call(lambda: EmEstimator(data, 1).run_em(Work(0, 1), grammar))
    peer_seconds, expected = measure_call(lambda: run_peer_iteration(binary_weights, lexical_weights, data))
    error = abs(expected / result.log_likelihood - 1)
    print_comparison(f"Inside-outside: {nonterminal_count} nonterminals", seconds, peer_seconds, error)


def select_sequences(data: Dataset, mask: np.ndarray) -> Dataset:
    return data.replace_counts(np.where(mask, data.counts, 0))


def main() -> None:
    torch.set_num_threads(1)
    tags = Lines().read(Path(sys.argv[1]))
    english = Language("English", read_spec(ENGLISH_PATH, Registry()).definitions["English"]).grammar
    print_header("Task", "Seconds", "Peer's", "Ratio", "Error")
    sentences = Dataset.of(sample_grammar(english, 300, np.random.default_rng(0)))
    compare_viterbi("simplified English", english, sentences)
    short_tags = select_sequences(tags, (tags.lengths < 16) & (np.arange(len(tags.counts)) % 100 == 0))
    dense_grammar = Pcfg.of(
        tags.alphabet, initialization.create_random_grammar(6, tags, np.random.default_rng(0)).build_table()
    )
    compare_viterbi("every rule of 6 nonterminals", dense_grammar, short_tags)
    for nonterminal_count in 10, 30:
        compare_inside_outside(nonterminal_count, select_sequences(tags, tags.lengths > 1))


if __name__ == "__main__":
    main()
