"""Brute-force reference implementations of finite-state algorithms, and random models to test on."""

import itertools
import math
from collections import Counter

import numpy as np

from gramdsl.api import Registry, Source
from gramdsl.compiler.spec import check_spec
from gramdsl_std.families.hmm.hmm import Hmm


def parse_block(text):
    (definition,) = check_spec(Source("test.gram", text), Registry()).definitions.values()
    return definition


def list_strings(alphabet, max_length):
    return [
        "".join(symbols)
        for length in range(max_length + 1)
        for symbols in itertools.product(alphabet, repeat=length)
    ]


def create_random_hmm(generator, state_count, symbol_count, has_stops=True, density=1.0) -> Hmm:
    def create_table(column_count, boosted_columns):
        values = generator.random((state_count + 1, column_count))
        values[generator.random(values.shape) >= density] = 0
        values[np.arange(state_count + 1), boosted_columns] += 0.2
        return values

    rows = np.arange(state_count + 1)
    transitions = create_table(state_count + 1, rows % state_count + 1)
    emissions = create_table(symbol_count, rows % symbol_count)
    transitions[:, 0] = transitions[:, 0] + 0.1 if has_stops else 0
    emissions[0] = 0
    return Hmm(transitions, emissions, has_stops).normalize_rows()


def enumerate_paths(hmm: Hmm, symbols):
    """Return the joint probability of `symbols` and each state path."""
    result = {}
    for path in itertools.product(range(1, hmm.state_count + 1), repeat=len(symbols)):
        full_path = (0, *path, 0) if hmm.has_stops else (0, *path)
        transitions = math.prod(hmm.transitions[step] for step in itertools.pairwise(full_path))
        result[path] = transitions * math.prod(
            hmm.emissions[emission] for emission in zip(path, symbols, strict=True)
        )
    return result


def split_sequences(data):
    return np.split(data.symbols, data.starts[1:-1])


def compute_expected_counts(hmm: Hmm, data) -> Hmm:
    """Return the expected counts of `hmm` on `data`, by enumerating the state paths."""
    counts = hmm.replace_values(0 * hmm.values)
    for symbols, count in zip(split_sequences(data), data.counts, strict=True):
        joint = enumerate_paths(hmm, symbols)
        total = sum(joint.values())
        if not total:
            continue
        for path, probability in joint.items():
            for step in itertools.pairwise((0, *path, 0) if hmm.has_stops else (0, *path)):
                counts.transitions[step] += count * probability / total
            for emission in zip(path, symbols, strict=True):
                counts.emissions[emission] += count * probability / total
    return counts


def run_reference_alergia(counts, alpha):
    """Run classic Alergia on `counts`, and return each state's choice counts and the arcs' targets.

    A state is identified by its prefix, and the choice None is stopping. States are taken in the length-then-
    lexicographic order of the first prefix that was folded into them.
    """
    choices = {}
    targets = {}
    ranks = {}
    for string, count in counts.items():
        for end in range(len(string) + 1):
            choices.setdefault(string[:end], Counter())[string[end : end + 1] or None] += count
            ranks[string[:end]] = end, string[:end]
            if end:
                targets[string[: end - 1], string[end - 1]] = string[:end]

    def are_different(red, blue):
        first = choices[red]
        second = choices[blue]
        bound = math.sqrt(math.log(2 / alpha) / 2) * (first.total() ** -0.5 + second.total() ** -0.5)
        if any(
            abs(first[key] / first.total() - second[key] / second.total()) > bound for key in first | second
        ):
            return True
        return any(are_different(targets[red, key], targets[blue, key]) for key in first & second if key)

    def fold_tree(red, blue):
        ranks[red] = min(ranks[red], ranks[blue])
        for key, count in choices[blue].items():
            is_shared = key in choices[red]
            choices[red][key] += count
            if key and is_shared:
                fold_tree(targets[red, key], targets[blue, key])
            elif key:
                targets[red, key] = targets[blue, key]

    reds = [""]
    while frontier := {
        target: arc for arc, target in targets.items() if arc[0] in reds and target not in reds
    }:
        state = min(frontier, key=ranks.get)
        partner = next((red for red in reds if not are_different(red, state)), None)
        if partner is None:
            reds.append(state)
        else:
            targets[frontier[state]] = partner
            fold_tree(partner, state)
    return {state: choices[state] for state in reds}, targets
