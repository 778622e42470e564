"""The decision among finite, regular, non-regular and undecided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from gramdsl.data.dataset import Dataset
from gramdsl.evaluation.verdict.candidates import Candidate, build_candidates
from gramdsl.evaluation.verdict.conditional import ConditionalModel
from gramdsl.evaluation.verdict.evidence import MARGIN, MIN_LENGTHS, InsufficientEvidenceError
from gramdsl.evaluation.verdict.nonregular import certify_nonregular
from gramdsl.evaluation.verdict.regular import find_regular_witness, is_certainly_finite, is_outperformed
from gramdsl.evaluation.verdict.sublanguages import split_sublanguages
from gramdsl.extension.models import Family
from gramdsl.extension.status import FitStatus
from gramdsl.fitting.result import FitResult
from gramdsl.logs import suppress_logging

CAUTION = "This is evidence from a sample and a limited search, not a proof."
MAX_TOKENS = 300_000  # in the distinct sequences
MAX_LENGTH = 300
MAX_SYMBOLS = 300
MAX_DISPLAYED_SYMBOLS = 6


@dataclass(frozen=True)
class Verdict:
    word: Literal["finite", "regular", "non-regular", "undecided"]
    evidence: list[str]


def decide_verdict(
    fits: Sequence[FitResult], data: Dataset, families: Mapping[str, Family], *, was_interrupted: bool
) -> Verdict:
    """Decide the class of the language of `data`.

    `fits` includes baselines. `families` has every model of the spec by name, even if its fit failed.
    """
    if was_interrupted:
        return Verdict("undecided", ["The search was interrupted."])
    try:
        validate_data(data)
    except InsufficientEvidenceError as error:
        return Verdict("undecided", [str(error)])

    sublanguages = split_sublanguages(data)
    models = [ConditionalModel(fit, sublanguages) for fit in fits]
    comparison = _Comparison(models, data, sublanguages, families)
    reasons = []
    with suppress_logging():
        for argue in comparison.argue_nonregular, comparison.argue_regular:
            try:
                if verdict := argue():
                    return verdict
            except InsufficientEvidenceError as error:
                reasons.append(str(error))
    return Verdict("undecided", reasons)


def validate_data(data: Dataset) -> None:
    """Raise `InsufficientEvidenceError` if no model could give a verdict on `data`."""
    if len(data.symbols) > MAX_TOKENS or data.lengths.max() > MAX_LENGTH or len(data.alphabet) > MAX_SYMBOLS:
        raise InsufficientEvidenceError(
            f"The tests for a verdict take at most {MAX_SYMBOLS} different symbols, {MAX_LENGTH:,} symbols "
            f"in a sequence, and {MAX_TOKENS:,} in all the distinct sequences."
        )
    if not data.tokens or not _has_fixed_positions(data):
        _validate_lengths(data)


def _has_fixed_positions(data: Dataset) -> bool:
    """Return whether every symbol occurs at only one position, so that nothing suggests longer sequences."""
    positions = np.arange(len(data.symbols)) - np.repeat(data.starts[:-1], data.lengths)
    return len(np.unique(positions * len(data.alphabet) + data.symbols)) == len(np.unique(data.symbols))


def _validate_lengths(data: Dataset) -> None:
    """Raise `InsufficientEvidenceError` if `data` has too few lengths for any verdict but `finite`."""
    lengths = np.unique(data.lengths[data.lengths > 0]).tolist()
    if len(lengths) < MIN_LENGTHS:
        observed = ["No symbols occur", "Only one length occurs ({})", "Only two lengths occur ({} and {})"]
        raise InsufficientEvidenceError(
            f"{observed[len(lengths)].format(*lengths)}, so the data cannot show how sequences grow."
        )


@dataclass(frozen=True)
class _Comparison:
    """The models of a run, compared by the probability of each sequence given its length."""

    models: Sequence[ConditionalModel]
    data: Dataset
    sublanguages: Sequence[Dataset]
    families: Mapping[str, Family]

    @cached_property
    def _candidates(self) -> list[list[Candidate]]:
        return [build_candidates(data, self.models) for data in self.sublanguages]

    def _get_statuses(self, *, is_finite_state: bool) -> dict[str, FitStatus]:
        statuses = {model.name: model.fit.status for model in self.models}
        return {
            name: statuses.get(name, FitStatus.INSUFFICIENT)
            for name, family in self.families.items()
            if family.is_finite_state == is_finite_state
        }

    def argue_nonregular(self) -> Verdict | None:
        """Return the verdict, or None if no model that may be non-regular has the shortest description."""
        contenders = [model for model in self.models if model.fit.is_usable and not model.is_regular]
        if not contenders:
            return None
        statuses = self._get_statuses(is_finite_state=True)
        if FitStatus.CONVERGED not in statuses.values():
            raise InsufficientEvidenceError(
                f"The finite-state search for {_format_names(list(statuses))} did not finish, so a richer "
                "model has no fair competitor."
            )

        lengths = {
            model: model.complexity_penalty - model.compute_log_likelihood_bounds()[0] for model in contenders
        }
        competitor, competitor_length = self._find_best_regular_model()
        shortest_regular_length, shortest_regular_name = min(
            (model.fit.metrics.min_description_length, model.name)
            for model in self.models
            if model.is_regular
        )
        errors = []
        for model in sorted(contenders, key=lengths.__getitem__):
            if competitor_length - lengths[model] > MARGIN:
                advantage = _describe_advantage(model, competitor_length - lengths[model], competitor)
                evidence = f"Given the lengths, {advantage}"
            elif shortest_regular_length - model.fit.description_length > MARGIN:
                # The refitted automata pay nothing for their structure, which decides a small sample.
                margin = shortest_regular_length - model.fit.description_length
                evidence = _describe_advantage(model, margin, f"“{shortest_regular_name}”")
            else:
                continue
            try:
                return Verdict("non-regular", [evidence, *certify_nonregular(model), CAUTION])
            except InsufficientEvidenceError as error:
                errors.append(f"{evidence} {error}")
        if errors:
            raise InsufficientEvidenceError(errors[0])
        return None

    def _find_best_regular_model(self) -> tuple[str, float]:
        """Return the name of the shortest regular description, and a lower bound on its length."""
        lengths = {
            f"“{model.name}”": model.complexity_penalty - model.compute_log_likelihood_bounds()[1]
            for model in self.models
            if model.is_regular
        }
        if all(self._candidates):
            best = [candidates[0] for candidates in self._candidates]
            lengths[_describe_candidates(best)] = sum(candidate.description_length for candidate in best)
        return min(lengths.items(), key=lambda item: item[1])

    def argue_regular(self) -> Verdict:
        """Return `finite` or `regular`, or raise `InsufficientEvidenceError`."""
        statuses = self._get_statuses(is_finite_state=False)
        if unfinished := [name for name, status in statuses.items() if status is not FitStatus.CONVERGED]:
            raise InsufficientEvidenceError(
                f"The search for {_format_names(unfinished)} did not run to its end, so it is no evidence "
                "that the language is regular."
            )
        witnesses = [
            self._find_witness(data, candidates)
            for data, candidates in zip(self.sublanguages, self._candidates, strict=True)
        ]
        self._validate_no_better_model(witnesses)
        self._validate_structure_search(witnesses)

        description = _describe_candidates(witnesses)
        evidence = [
            f"Given the lengths, no richer model describes the data better than {description}.",
            *(
                f"“{model.name}” is regular. {model.structure.why}"
                for model in self.models
                if model.grammar and model.structure and model.is_regular
            ),
            "At each length, samples from the automaton reproduce the data, including the statistics that "
            "would reveal a counter, a stack or a copy.",
        ]
        if not all(is_certainly_finite(witness.automaton) for witness in witnesses):
            _validate_lengths(self.data)
            return Verdict("regular", [*evidence, CAUTION])
        return Verdict("finite", [*evidence, "It has no loop, and no symbol recurs in a sequence.", CAUTION])

    def _validate_structure_search(self, witnesses: Sequence[Candidate]) -> None:
        """Raise `InsufficientEvidenceError` if the richer models were only declared, and none is regular.

        That a declared grammar loses says nothing about other grammars. One that is proved regular and is
        as good as `witnesses` is evidence by itself.
        """
        names = list(self._get_statuses(is_finite_state=False))
        if not names or any(self.families[name].searches_structure() for name in names):
            return
        log_likelihood = sum(witness.log_likelihood for witness in witnesses)
        description_length = sum(witness.description_length for witness in witnesses)
        for model in self.models:
            if model.name in names and model.is_regular:
                lower_bound, _ = model.compute_log_likelihood_bounds()
                model_length = model.complexity_penalty - lower_bound
                if not is_outperformed(lower_bound, model_length, log_likelihood, description_length):
                    return
        raise InsufficientEvidenceError(
            f"The structure of {_format_names(names)} was declared, so nothing searched for a non-regular "
            "one. Add `model grammar = pcfg` to the spec, or use `gramdsl learn`."
        )

    def _find_witness(self, data: Dataset, candidates: Sequence[Candidate]) -> Candidate:
        """Return the regular witness for `data` among `candidates`. A failure names the sublanguage."""
        try:
            return find_regular_witness(data, candidates)
        except InsufficientEvidenceError as error:
            if len(self.sublanguages) == 1:
                raise
            symbols = ", ".join(data.alphabet[:MAX_DISPLAYED_SYMBOLS])
            if len(data.alphabet) > MAX_DISPLAYED_SYMBOLS:
                symbols += ", …"
            raise InsufficientEvidenceError(
                f"The sequences of {symbols} were tested alone. {error}"
            ) from None

    def _validate_no_better_model(self, witnesses: Sequence[Candidate]) -> None:
        """Raise `InsufficientEvidenceError` if another model may outperform `witnesses`."""
        log_likelihood = sum(witness.log_likelihood for witness in witnesses)
        description_length = sum(witness.description_length for witness in witnesses)
        for model in self.models:
            # A model whose automaton was refitted has competed already.
            if all(
                any(candidate.source is model for candidate in candidates) for candidates in self._candidates
            ):
                continue
            _, upper_bound = model.compute_log_likelihood_bounds()
            model_length = model.complexity_penalty - upper_bound
            if is_outperformed(log_likelihood, description_length, upper_bound, model_length):
                raise InsufficientEvidenceError(
                    f"Given the lengths, “{model.name}” may describe the data better than "
                    f"{_describe_candidates(witnesses)}."
                )


def _describe_advantage(model: ConditionalModel, margin: float, competitor: str) -> str:
    return (
        f"“{model.name}” describes the data in {margin:,.0f} nats fewer than {competitor}, the best "
        "finite-state model."
    )


def _describe_candidates(candidates: Sequence[Candidate]) -> str:
    if len(candidates) == 1:
        return candidates[0].description
    return f"an automaton for each of {len(candidates)} groups of symbols"


def _format_names(names: Sequence[str]) -> str:
    return " and ".join(f"“{name}”" for name in names)
