"""This module checks likelihoods for the rows of a table."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gramdsl.conformance.common import assert_true, check_total_probability, enter_check
from gramdsl.conformance.primitive_calls import encode_value
from gramdsl.conformance.program_space import LIMITS, ProgramSpace, check_likelihood_sum
from gramdsl.extension.program_search import Likelihood, RowLikelihood
from gramdsl.extension.registry import Registry
from gramdsl.native.intrinsics import to_word
from gramdsl.runtime.arena import make_handle
from gramdsl.runtime.rows import FIRST_ROW_UNIT, Rows
from gramdsl.runtime.values import ValueType

type ExampleRows = Sequence[Sequence[Any]]  # A row is the inputs, followed by the output if there is one.

# This maps an input type and an output type to rules (some of which fail), inputs and outputs.
DEFAULT_CASES: dict[tuple[str, str], tuple[str, Sequence[Any], Sequence[Any]]] = {
    ("Int", "Bool"): ("true | false | less(x, 3) | less(div(1, sub(x, 1)), 1)", range(1, 6), [False, True]),
    ("Int", "Int"): ("x | 2 | sub(Int, Int) | div(2, Int)", range(1, 4), range(-1, 4)),
    ("Float", "Float"): ("x | 1/2 | subtract(Float, Float) | divide(1, Float)", [0, 0.5, 2], [-1, 0.4, 2]),
    ("Str", "Str"): ('x | "a" | tail(Str) | append(Str, Str)', ["", "b", "ab"], ["", "a", "b", "ab", "aba"]),
}


def generate_default_cases(likelihood: RowLikelihood) -> Iterator[tuple[str, ExampleRows]]:
    """Yield a spec and rows for `likelihood` from each of `DEFAULT_CASES`. Every third row is repeated."""
    for (input_type, output_type), (rules, inputs, outputs) in DEFAULT_CASES.items():
        if not likelihood.why_not_random():
            rules += f" | if(flip(1/3), {output_type}, {output_type})"
        spec_text = (
            "use strings, logic, chance, integers, reals\n"
            f"hypotheses Small(x: {input_type}) -> {output_type} {{ {output_type} -> {rules} }}"
        )
        columns = [inputs, outputs] if likelihood.has_output else [inputs]
        rows = list(itertools.product(*columns))
        yield spec_text, rows + rows[::3]


def check_row_likelihood(
    likelihood: RowLikelihood, space: ProgramSpace, example_rows: ExampleRows, registry: Registry
) -> None:
    """Check the scores that `likelihood` gives to `example_rows` under the programs of `space`."""
    signature = space.signature
    rows = _encode_rows(likelihood, space, example_rows)
    load_program = space.create_loader(rows.create_machine(LIMITS, len(space.alphabet)), has_inputs=True)
    log_likelihoods = space.check_log_likelihoods(
        likelihood.scorer(rows, signature), likelihood.scorer(rows, signature), load_program
    )
    best_program = space.program_subset[log_likelihoods.argmax()]
    fitted_likelihood = likelihood.settled(rows, signature, load_program(best_program))
    with enter_check(Likelihood, fitted_likelihood, registry):
        scorer = fitted_likelihood.scorer(rows, signature)

    counts = np.asarray(rows.answers)["count"]
    # The observations in a group are mutually exclusive: the outputs for one input, or else all the inputs.
    group_starts: Any = np.asarray(rows.cases)["first"][1:] if likelihood.has_output else []
    observed_type = signature.result if likelihood.has_output else signature.parameters[0][1]
    for program in space.program_subset:
        text = space.format_program(program)
        scores = np.copy(scorer.log_probabilities(load_program(program)))
        message = (
            f"`log_probabilities` must return one value per observation: {counts.shape}, got {scores.shape}"
        )
        assert_true(scores.shape == counts.shape, message)
        check_likelihood_sum(scorer.log_likelihood(load_program(program)), scores @ counts, text)
        if observed_type.storage is not float:  # Densities can sum to more than 1.
            for group_scores in np.split(scores, group_starts):
                check_total_probability(group_scores, f"mutually exclusive observations, for {text},")


def _encode_rows(likelihood: RowLikelihood, space: ProgramSpace, example_rows: ExampleRows) -> Rows:
    """Encode the `example_rows` that `likelihood` can score, with the types of the signature of `space`."""
    column_types = [value_type for _, value_type in space.signature.parameters]
    if likelihood.has_output:
        column_types.append(space.signature.result)
    units: list[int] = []
    handles_by_value: dict[tuple[int, ...], int] = {}

    def encode_cell(value_type: ValueType, literal: Any) -> int:
        value = encode_value(value_type, literal, space.alphabet)
        if not isinstance(value, tuple):
            return to_word(value)
        if value not in handles_by_value:
            handles_by_value[value] = make_handle(FIRST_ROW_UNIT + len(units), len(value))
            units.extend(value)
        return handles_by_value[value]

    table = [list(map(encode_cell, column_types, row, strict=True)) for row in example_rows]
    if not likelihood.has_output:
        table = [[*row, 0] for row in table if not likelihood.why_impossible(row[0])]
    assert_true(table, "pass `rows` that it can score")
    words = np.array(table)
    rows, *_ = Rows.from_words(words[:, :-1], words[:, -1], np.ones(len(words)))
    rows.units = np.array(units, np.uint16)
    rows.symbols = len(space.alphabet)
    rows.labels = len(set(words[:, -1])) if likelihood.has_output else 0
    return rows
