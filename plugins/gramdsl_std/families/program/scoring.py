"""This module scores sequences by one program, free of the limits that the search ran under."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gramdsl.api import Dataset, Likelihood, Limits
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.extension.models import ScoreBounds
from gramdsl.formalisms.grammars.description_length import canonicalize_table
from gramdsl.formalisms.grammars.edits import inline_short_rules
from gramdsl.formalisms.grammars.pcfg import Pcfg
from gramdsl.formalisms.grammars.properties import remove_useless_rules
from gramdsl_std.families.program import execution
from gramdsl_std.families.program.enumeration import Enumeration
from gramdsl_std.families.program.macros import convert_program_to_grammar
from gramdsl_std.families.program.parsing.outputs import ParsedProgram
from gramdsl_std.families.program.parsing.terms import Term, translate_program
from gramdsl_std.families.program.work_limit import WorkLimit
from gramdsl_std.likelihoods.edit_noise import NO_NOISE
from gramdsl_std.likelihoods.parsable import ParsableLikelihood

NEGLIGIBLE_GAP = 1e-9  # nats between two bounds
MAX_LENGTH_TO_PARSE_FIRST = 60
QUICK_ENUMERATION_STEPS = 20_000
OPERATIONS_PER_ENUMERATION_STEP = 100


class ProgramScorer:
    """Parses the sequences if the program and the likelihood allow it, and otherwise enumerates outputs."""

    def __init__(self, program: CheckedProgram, alphabet: tuple[str, ...], search_limits: Limits) -> None:
        self.program = program
        self.alphabet = alphabet
        self._search_limits = search_limits

    @cached_property
    def grammar(self) -> Pcfg | None:
        """A grammar with the same distribution, if the program is context-free."""
        grammar = convert_program_to_grammar(self.program, self.alphabet)
        if not grammar:
            return None
        # `inline_short_rules` takes weights as counts and drops a rule such as A -> A, so each row is
        # normalised again, before `remove_useless_rules` removes derivations that never end.
        table = {
            head: {body: weight / sum(rules.values()) for body, weight in rules.items()}
            for head, rules in inline_short_rules(grammar.build_table()).items()
        }
        return Pcfg.of(self.alphabet, canonicalize_table(remove_useless_rules(table)))

    @cached_property
    def _parsable_bodies(self) -> dict[int, Term] | None:
        return translate_program(self.program, self.alphabet)

    def compute_bounds(
        self,
        likelihoods: Sequence[Likelihood],
        data: Dataset,
        enumeration_steps: int = execution.WIDE_LIMIT_STEPS,
        work_limit: WorkLimit | None = None,
    ) -> list[ScoreBounds]:
        """Bound each distinct sequence's log probability, under each of `likelihoods`.

        Once `work_limit` is reached, the remaining sequences get the bounds of the search's own limits.
        """
        work_limit = work_limit or WorkLimit()
        data = data.extend_alphabet(self.alphabet)
        bounds = np.zeros((len(likelihoods), 2, len(data.counts)))
        bounds[:, 0] = -np.inf
        operation_count = 0
        if bodies := self._parsable_bodies:
            # Parsing noise is quadratic in the length, and a program with few outputs enumerates quickly.
            is_long = data.lengths > MAX_LENGTH_TO_PARSE_FIRST
            quick_limits = execution.widen_limits(self._search_limits, QUICK_ENUMERATION_STEPS)
            if len(likelihoods) == 1 and not self.grammar:
                operation_count += self._tighten_by_enumeration(
                    bounds[0], likelihoods[0], data, quick_limits, is_long
                )
            is_open = _find_open_bounds(bounds[0])
            open_data = data.replace_counts(is_open.astype(int))
            outputs = ParsedProgram(self.program, self.alphabet, bodies, self.grammar, open_data, work_limit)
            for index, likelihood in enumerate(likelihoods):
                if isinstance(likelihood, ParsableLikelihood) and is_open.any():
                    _intersect_bounds(bounds[index], is_open, *likelihood.score_parsed_outputs(outputs))
            operation_count += outputs.operation_count
        # Wide limits can be used up by paths that never end, so the search's own limits may find more.
        for limits in self._search_limits, execution.widen_limits(self._search_limits, enumeration_steps):
            for index, likelihood in enumerate(likelihoods):
                if limits is self._search_limits or not work_limit.is_reached():
                    operation_count += self._tighten_by_enumeration(bounds[index], likelihood, data, limits)
        return [ScoreBounds(lower, np.maximum(lower, upper), operation_count) for lower, upper in bounds]

    def _tighten_by_enumeration(
        self,
        bounds: np.ndarray,
        likelihood: Likelihood,
        data: Dataset,
        limits: Limits,
        is_selected: np.ndarray | bool = True,
    ) -> int:
        """Update, in place, those of `bounds` that are still apart. Return an estimate of the operations."""
        is_open = _find_open_bounds(bounds) & is_selected
        if not is_open.any():
            return 0
        enumeration = Enumeration(self.program, self.alphabet, limits)
        open_data = data.replace_counts(is_open.astype(int))
        lower = enumeration.score_sequences(likelihood, open_data)
        # A likelihood that sets the inputs may run the program many times, and only the last run is visible.
        missing_probability = np.full(
            len(lower), 0 if likelihood.has_inputs else enumeration.unexplored_probability, float
        )
        max_noisy_outputs = (
            likelihood.max_noisy_outputs if isinstance(likelihood, ParsableLikelihood) else None
        )
        if max_noisy_outputs and (noiseless_probability := enumeration.sum_probabilities(max_noisy_outputs)):
            is_missing = enumeration.score_sequences(NO_NOISE, open_data) == -np.inf
            missing_probability[is_missing] += noiseless_probability
        with np.errstate(divide="ignore"):
            upper = np.logaddexp(lower, np.log(missing_probability))
        _intersect_bounds(bounds, is_open, lower, upper)
        return OPERATIONS_PER_ENUMERATION_STEP * limits.steps if missing_probability.any() else 0


def _find_open_bounds(bounds: np.ndarray) -> np.ndarray:
    """Return, for each sequence, whether its lower and upper `bounds` still differ."""
    return np.asarray(bounds[1] > bounds[0] + NEGLIGIBLE_GAP)


def _intersect_bounds(
    bounds: np.ndarray, is_selected: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> None:
    """Narrow the selected columns of `bounds`, in place, to `lower` and `upper`."""
    bounds[0, is_selected] = np.maximum(bounds[0, is_selected], lower)
    bounds[1, is_selected] = np.minimum(bounds[1, is_selected], upper)
