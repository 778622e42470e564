"""Learning curves: a spec's models fitted to more and more of the data, and scored on the rest."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramdsl.data.contracts import Reader
from gramdsl.data.folds import MAX_EXACT_UNITS, SamplingUnits, draw_subset
from gramdsl.data.row_table import InputData
from gramdsl.errors import InputError, format_list
from gramdsl.evaluation.held_out import compute_mean_loss
from gramdsl.evaluation.parts import Part
from gramdsl.evaluation.subsampling import subsample_counts
from gramdsl.fitting.budget import DEFAULT_SECONDS_PER_DATASET
from gramdsl.fitting.datasets import DatasetFits, DatasetFitter, FitRequest, report_failures
from gramdsl.fitting.result import FitResult
from gramdsl.logs import LOG, suppress_logging
from gramdsl.wording import format_option

MAX_DEFAULT_FRACTION = 0.8  # by default a fifth of the data is never trained on
MAX_DEFAULT_SIZES = 8
MIN_LAST_SIZE_RATIO = 1.3  # of the last default size to the one before it
MAX_SIZES = 1000
MAX_SCORED_SEQUENCES = 10_000  # at each size
CURVE_STAGE = "curve"  # in the keys of records


@dataclass(frozen=True)
class CurveOptions:
    sizes: Sequence[int] | None = None
    shuffle: bool = True


@dataclass(frozen=True)
class CurvePoint:
    """One model at one size."""

    part_name: str
    fit: FitResult
    reader: Reader | None
    row: dict[str, Any]


def choose_default_sizes(row_count: int) -> list[int]:
    """Return 1, 2, 5, 10, ..., or fewer of those if they are many, and then four fifths of the data."""
    last_size = max(int(row_count * MAX_DEFAULT_FRACTION), 1)
    for mantissas in (1, 2, 5), (1, 3), (1,):
        candidates = (mantissa * 10**exponent for exponent in range(10) for mantissa in mantissas)
        sizes = [size for size in candidates if size * MIN_LAST_SIZE_RATIO < last_size]
        if len(sizes) < MAX_DEFAULT_SIZES:
            break
    return [*sizes[1 - MAX_DEFAULT_SIZES :], last_size]


class NestedSamples:
    """Growing samples of one data set. Copies count once, so that no row is both seen and unseen."""

    def __init__(self, data: InputData, shuffle: bool, seed: int) -> None:
        self._units = SamplingUnits.find(data)
        self._seed = seed
        self.row_count = self._units.total
        if self.row_count > MAX_EXACT_UNITS:
            raise InputError(
                "a curve takes fewer than 10⁹ rows, with their counts", hint="scale the counts down"
            )
        if self.row_count < data.sequences:
            LOG.info(f"{data.sequences - self.row_count:,} rows are copies of others, and are left out.")
        self._file_order = None if shuffle else self._units.file_order
        if not shuffle and self._file_order is None:
            LOG.info("The data has counts, so its rows are taken in random order.")

    def generate_unit_counts(self, sizes: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield the sample of each of the increasing `sizes`, as a count for each class of units."""
        generator = np.random.default_rng(self._seed)
        seen = np.zeros_like(self._units.counts)
        for previous_size, size in itertools.pairwise([0, *sizes]):
            if self._file_order is None:
                seen = seen + draw_subset(self._units.counts - seen, size - previous_size, generator)
            else:
                seen = np.bincount(self._file_order[:size], minlength=len(seen))
            yield seen

    def select_seen(self, unit_counts: np.ndarray) -> InputData:
        return self._units.select(unit_counts, with_copies=False)

    def select_unseen(self, unit_counts: np.ndarray) -> InputData:
        return self._units.select(self._units.counts - unit_counts, with_copies=False, is_held_out=True)


class LearningCurve:
    """The fits of `curve`. A data set or group that is too small for a size skips it."""

    def __init__(self, parts: Sequence[Part], options: CurveOptions, seed: int) -> None:
        self._parts = parts
        self._samples = {part.name: NestedSamples(part.data, options.shuffle, seed) for part in parts}
        if options.sizes is not None:
            _validate_sizes(options.sizes, max(samples.row_count for samples in self._samples.values()))
        self._sizes = {}
        for part in parts:
            _validate_data(part)
            row_count = self._samples[part.name].row_count
            sizes = sorted(set(options.sizes or choose_default_sizes(row_count)))
            self._sizes[part.name] = [size for size in sizes if size <= row_count]
        self.request_count = sum(map(len, self._sizes.values()))
        self.default_seconds = DEFAULT_SECONDS_PER_DATASET * self.request_count
        self.requests_to_compile = [
            request for part in parts for request in itertools.islice(self._generate_requests(part), 1)
        ]

    def _generate_requests(self, part: Part) -> Iterator[FitRequest]:
        """Yield a request for each size of `part`, in increasing order."""
        samples, sizes = self._samples[part.name], self._sizes[part.name]
        for size, unit_counts in zip(sizes, samples.generate_unit_counts(sizes), strict=True):
            label = f"size {size:,} of {part.name}" if part.name else f"size {size:,}"
            key = part.name, CURVE_STAGE, str(size)
            yield FitRequest(key, samples.select_seen(unit_counts), part.spec.models, label=label)

    def run(self, fitter: DatasetFitter) -> list[CurvePoint]:
        """Return a point for each size and model that was fitted."""
        requests = itertools.chain.from_iterable(map(self._generate_requests, self._parts))
        all_fits = list(fitter.fit_datasets(requests, self.request_count, fitter.budget.compute_end_time()))
        report_failures(all_fits)
        has_r_hat = any(fit.metrics.has_r_hat for fits in all_fits for fit in fits.results.values())
        points = []
        remaining_fits = iter(all_fits)
        for part in self._parts:
            samples = self._samples[part.name]
            for unit_counts in samples.generate_unit_counts(self._sizes[part.name]):
                unseen = samples.select_unseen(unit_counts)
                points += _build_points(part, int(unit_counts.sum()), next(remaining_fits), unseen, has_r_hat)
        return points


def _validate_sizes(sizes: Sequence[int], row_count: int) -> None:
    if not 0 < len(sizes) <= MAX_SIZES:
        raise InputError(f"a curve has from 1 to {MAX_SIZES:,} sizes, and this has {len(sizes):,}")
    excessive_sizes = [f"{size:,}" for size in sizes if size > row_count]
    if excessive_sizes:
        message = f"the data has {row_count:,} rows, too few for {format_list(excessive_sizes)}"
        raise InputError(message, hint=t"lower the {format_option('sizes')}")


def _validate_data(part: Part) -> None:
    """Raise an error if no model takes all the data, whose rows still have their line numbers."""
    errors = []
    for family in part.spec.models.values():
        try:
            family.check(part.data)
        except InputError as error:
            errors.append(error)
    if len(errors) == len(part.spec.models):
        raise errors[0]


def _build_points(
    part: Part, size: int, fits: DatasetFits, unseen: InputData, has_r_hat: bool
) -> list[CurvePoint]:
    """Return a point for each of `fits`, with its loss on a subsample of `unseen`."""
    results = [fits.results[name] for name in part.spec.models if name in fits.results]
    if results and unseen.sequences:
        models = [fit.model for fit in results]
        unseen = unseen.replace_counts(subsample_counts(unseen, models, MAX_SCORED_SEQUENCES))
    points = []
    for fit in results:
        with suppress_logging():
            loss = compute_mean_loss(fit.model, unseen) if fit.is_usable and unseen.sequences else None
        row: dict[str, Any] = {"data": part.name} if part.name else {}
        row |= {
            "size": size,
            "model": fit.name,
            "status": str(fit.status),
            "description_length": fit.description_length,
            "log_likelihood": fit.log_likelihood,
            "unseen_loss": loss,
            "scored": unseen.sequences,
        }
        if has_r_hat:
            row["r_hat"] = fit.metrics.r_hat
        points.append(
            CurvePoint(part.name, fit, part.data.reader, row | {"hypothesis": fit.metrics.hypothesis})
        )
    return points
