"""Refitting models without part of the data, on as many folds as the time supports."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from gramdsl.data.folds import HOLDOUT_FOLDS, SamplingUnits
from gramdsl.data.row_table import InputData
from gramdsl.errors import InputError
from gramdsl.evaluation.held_out import (
    HeldOutScore,
    LengthScore,
    compare_losses,
    compute_length_score,
    compute_losses,
)
from gramdsl.extension.models import Family
from gramdsl.fitting.budget import compute_deadline
from gramdsl.fitting.datasets import DatasetFits, DatasetFitter, FitRequest
from gramdsl.fitting.progress import FitKey
from gramdsl.logs import suppress_logging
from gramdsl.wording import format_option

MIN_SEQUENCES_FOR_ONE_SPLIT = 2000  # by default, smaller data is cross-validated
TRAINING_LENGTH_QUANTILE = 0.85  # longer sequences are held out, to test extrapolation
# In the keys of stored records, where a fold has its index.
SINGLE_SPLIT = "single"
LENGTH_SPLIT = "length"


@dataclass(frozen=True)
class ValidationResult:
    """The held-out scores of the models on one data set."""

    scores: Mapping[str, HeldOutScore]  # by model. One without a supported loss has only None
    length_scores: Mapping[str, LengthScore] = field(default_factory=dict)
    timed_out: frozenset[str] = frozenset()  # the models that have no loss for lack of time
    fold_count: int = 0  # that the losses are computed from
    planned_fold_count: int = 0


def choose_fold_count(data: InputData, requested_folds: int | None) -> int:
    """Return the number of folds. 1 stands for a single split that holds out a fifth."""
    return requested_folds or (HOLDOUT_FOLDS if data.sequences < MIN_SEQUENCES_FOR_ONE_SPLIT else 1)


class CrossValidation:
    """The splits of one data set. Each is built only when it is needed."""

    def __init__(self, key: FitKey, data: InputData, requested_folds: int | None, seed: int) -> None:
        self._key = key
        self._seed = seed
        self._units = SamplingUnits.find(data).shuffle_rows(np.random.default_rng(seed))
        self._fold_count = choose_fold_count(data, requested_folds)
        self._partition_size = HOLDOUT_FOLDS if self._fold_count == 1 else self._fold_count
        if self._units.total < self._partition_size:
            raise self._create_size_error()
        lengths = self._units.data.lengths
        max_length = np.quantile(
            lengths, TRAINING_LENGTH_QUANTILE, weights=self._units.data.counts, method="inverted_cdf"
        )
        self._longer_counts = np.where(
            lengths[self._units.sequence_indices] > max_length, self._units.counts, 0
        )

    def _create_size_error(self) -> InputError:
        total = self._units.total
        noun = "sequences" if total == self._units.data.sequences else "sequences, not counting copies,"
        hint = t"give {format_option('folds')} a number from 2 to {total}" if total > 1 else "do not compare"
        return InputError(f"{total:,} {noun} are too few to split into {self._partition_size}", hint=hint)

    def run(self, families: Mapping[str, Family], fitter: DatasetFitter, end_time: float) -> ValidationResult:
        """Refit `families` on each split until `end_time`, and score them on what was held out."""
        with suppress_logging():
            losses = _LossAccumulator(self._units, families)
            length_scores = {}
            for name, test_counts, fits in self._fit_splits(families, fitter, end_time):
                if fitter.context.interrupted.is_set():
                    break
                if name == LENGTH_SPLIT:
                    length_scores = self._score_longer_sequences(fits)
                else:
                    losses.add_fold(test_counts, fits)
        return losses.build_result(self._fold_count, length_scores)

    def _fit_splits(
        self, families: Mapping[str, Family], fitter: DatasetFitter, end_time: float
    ) -> Iterator[tuple[str, np.ndarray, DatasetFits]]:
        """Yield the name, the held-out units and the fits of each split.

        The first fold shows whether an equal fraction of the time is enough. If it is not, one split gets all
        the time that it needs before any other starts.
        """
        splits = self._generate_splits()
        split_count = self._fold_count + int(self._longer_counts.any())
        if fitter.budget.seconds:
            name, test_counts = next(splits)
            request = self._create_request(name, test_counts, families)
            used_seconds = fitter.progress.get_used_seconds(request.key)
            fits = fitter.fit_dataset(request, compute_deadline(end_time, 1 / split_count, used_seconds))
            split_count -= 1
            if any(not _has_outcome(fits, model_name) for model_name in families):
                if self._partition_size > HOLDOUT_FOLDS:  # one of so many folds is too small a test set
                    fitter.release_records(request)
                    name = SINGLE_SPLIT
                    test_counts = next(self._draw_folds(HOLDOUT_FOLDS))
                    request = self._create_request(name, test_counts, families)
                    splits = iter(())
                    split_count = 0
                fitter.extend_fits(request, [key for key, fit in fits.results.items() if not fit.is_usable])
                fits = fitter.fit_dataset(request, end_time)
            fitter.release_records(request)
            yield name, test_counts, fits

        splits_to_fit, splits_to_score = itertools.tee(splits)
        requests = (self._create_request(name, test_counts, families) for name, test_counts in splits_to_fit)
        all_fits = fitter.fit_datasets(requests, split_count, end_time)
        for fits, (name, test_counts) in zip(all_fits, splits_to_score, strict=True):
            yield name, test_counts, fits

    def _draw_folds(self, partition_size: int) -> Iterator[np.ndarray]:
        return self._units.draw_folds(partition_size, np.random.default_rng(self._seed))

    def _generate_splits(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and the held-out unit counts of each fold, and then of the split by length."""
        folds = itertools.islice(self._draw_folds(self._partition_size), self._fold_count)
        for index, test_counts in enumerate(folds):
            yield str(index), test_counts
        if self._longer_counts.any():
            yield LENGTH_SPLIT, self._longer_counts

    def _create_request(
        self, name: str, test_counts: np.ndarray, families: Mapping[str, Family]
    ) -> FitRequest:
        """Return the request to fit `families` to the units that are not in `test_counts`."""
        training_data = self._units.select(self._units.counts - test_counts)
        label = f"fold {int(name) + 1} of {self._fold_count}" if name.isdigit() else f"the {name} split"
        return FitRequest((*self._key, name), training_data, families, label=label, is_optional=True)

    def _score_longer_sequences(self, fits: DatasetFits) -> dict[str, LengthScore]:
        test_data = self._units.select(self._longer_counts, is_held_out=True)
        return {
            name: compute_length_score(fit.model, test_data) if fit.is_usable else LengthScore()
            for name, fit in fits.results.items()
        }


def _has_outcome(fits: DatasetFits, name: str) -> bool:
    """Return whether the model has a usable fit, or has failed for a reason other than the budget."""
    return name in fits.failures or (name in fits.results and fits.results[name].is_usable)


class _LossAccumulator:
    """A collector of the losses of the folds on which the models can be compared.

    The first fold decides which models are compared. A later one counts if they are all usable on it.
    """

    def __init__(self, units: SamplingUnits[InputData], families: Mapping[str, Family]) -> None:
        self._units = units
        self._names = list(families)
        self._losses: dict[str, list[np.ndarray]] = {name: [] for name in families}
        self._timed_out: set[str] = set()
        self._unit_counts: list[np.ndarray] = []
        self._multiplicities: list[np.ndarray] = []

    def add_fold(self, test_counts: np.ndarray, fits: DatasetFits) -> None:
        """Score `fits` on the units in `test_counts`, unless the fold must be skipped."""
        timed_out = {name for name in self._losses if not _has_outcome(fits, name)}
        if timed_out and self._unit_counts:
            return
        self._timed_out |= timed_out
        test_data = self._units.select(test_counts, is_held_out=True)
        classes = np.flatnonzero(test_counts)
        _, test_indices = np.unique(self._units.sequence_indices[classes], return_inverse=True)
        for name in list(self._losses):
            is_usable = name in fits.results and name not in timed_out
            losses = compute_losses(fits.results[name].model, test_data) if is_usable else None
            if losses is None:
                del self._losses[name]
            else:
                self._losses[name].append(losses[test_indices])
        self._unit_counts.append(test_counts[classes])
        self._multiplicities.append(self._units.multiplicities[classes])

    def build_result(
        self, planned_fold_count: int, length_scores: dict[str, LengthScore]
    ) -> ValidationResult:
        """Return the comparison, which has no losses if under a fifth of the units were tested."""
        scores = dict.fromkeys(self._names, HeldOutScore())
        tested_count = sum(int(counts.sum()) for counts in self._unit_counts)
        if tested_count < max(self._units.total // HOLDOUT_FOLDS, 1):
            return ValidationResult(scores, {}, frozenset(self._names), 0, planned_fold_count)
        scores |= compare_losses(
            {name: np.concatenate(losses) for name, losses in self._losses.items()},
            np.concatenate(self._unit_counts),
            np.concatenate(self._multiplicities),
        )
        fold_count = len(self._unit_counts) if self._losses else 0
        return ValidationResult(
            scores, length_scores, frozenset(self._timed_out), fold_count, planned_fold_count
        )
