"""Choosing the best of the models that were fitted to one data set."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from gramdsl.evaluation.held_out import HeldOutScore
from gramdsl.fitting.result import FitResult


@dataclass(frozen=True)
class Ranking:
    top_fit: FitResult  # the model that later commands use by default
    is_decided: bool  # whether the fits support calling `top_fit` the best model


def rank_models(
    fits: Sequence[FitResult],
    scores: Mapping[str, HeldOutScore],
    required_names: Collection[str],
    matches_data: Callable[[FitResult], bool],
) -> Ranking:
    """Rank by held-out loss if that decides the winner, and otherwise by description length.

    `required_names` are the models that the spec asks to compare.
    """
    validated = [fit for fit in fits if fit.name in scores]
    losses = {fit: loss for fit in validated if (loss := scores[fit.name].held_out_loss) is not None}
    if losses:
        tied = [fit for fit in losses if _is_tied_with_lowest(scores[fit.name]) and matches_data(fit)]
        top_fit = min(losses, key=lambda fit: (losses[fit], fit.description_length))
        if tied and not _find_overlapping_fits(_find_shortest(tied), tied):
            top_fit = _find_shortest(tied)
        if _is_winner(top_fit, validated, losses, required_names):
            return Ranking(top_fit, True)
    # More search could only shorten the description of `top_fit`, so its own fit need not be usable.
    top_fit = _find_shortest(fits)
    if _find_overlapping_fits(top_fit, fits):
        return Ranking(top_fit, False)
    return Ranking(top_fit, _is_winner(top_fit, fits, [fit for fit in fits if fit.is_usable], required_names))


def _find_overlapping_fits(shortest: FitResult, fits: Sequence[FitResult]) -> list[FitResult]:
    """Return the other `fits` whose description length is a bound that may be below that of `shortest`."""
    return [
        fit
        for fit in fits
        if fit is not shortest and fit.metrics.min_description_length < shortest.description_length
    ]


def _is_tied_with_lowest(score: HeldOutScore) -> bool:
    return score.excess_from is not None and score.excess_from <= 0


def _find_shortest(fits: Sequence[FitResult]) -> FitResult:
    return min(fits, key=lambda fit: fit.description_length)


def _is_winner(
    top_fit: FitResult,
    fits: Sequence[FitResult],
    ranked: Collection[FitResult],
    required_names: Collection[str],
) -> bool:
    """Return whether `top_fit` beat a ranked competitor, and no unranked one is required or shorter."""
    competitors = [fit for fit in fits if fit is not top_fit]
    unranked = [fit for fit in competitors if fit not in ranked]
    if competitors and len(unranked) == len(competitors):
        return False
    return not any(
        fit.name in required_names or fit.description_length < top_fit.description_length for fit in unranked
    )
