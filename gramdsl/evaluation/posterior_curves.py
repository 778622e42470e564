"""How a posterior's most probable programs change along a learning curve."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gramdsl.evaluation.curves import CurvePoint
from gramdsl.fitting.result import FitResult

TRACKED_PROGRAM_COUNT = 7  # unless more than that are the most probable at some size


def track_top_programs(points: Sequence[CurvePoint]) -> list[dict[str, Any]]:
    """Return the posterior probability, at every size, of each program that ranks high at some size."""
    curves = defaultdict[tuple[str, str], list[tuple[CurvePoint, dict[str, float]]]](list)
    for point in points:
        if point.fit.is_usable and (probabilities := _get_program_probabilities(point.fit)):
            curves[point.part_name, point.fit.name].append((point, probabilities))
    rows = []
    for curve in curves.values():
        for text in _choose_programs([probabilities for _, probabilities in reversed(curve)]):
            for point, probabilities in curve:
                keys = {key: point.row[key] for key in ("data", "size", "model") if key in point.row}
                rows.append(keys | {"probability": probabilities.get(text, 0.0), "program": text})
    return rows


def _choose_programs(posteriors: Sequence[dict[str, float]]) -> list[str]:
    """Return the most probable program of each posterior, and then those of lower ranks."""
    rankings = [
        heapq.nlargest(TRACKED_PROGRAM_COUNT, posterior, posterior.__getitem__) for posterior in posteriors
    ]
    winner_count = len({ranking[0] for ranking in rankings})
    by_rank = (text for rank in itertools.zip_longest(*rankings) for text in rank if text)
    return list(dict.fromkeys(by_rank))[: max(winner_count, TRACKED_PROGRAM_COUNT)]


def _get_program_probabilities(fit: FitResult) -> dict[str, float]:
    if draws := fit.model.draws():
        return {} if draws.unsupported_reason else draws.pool_by_template()
    return dict(fit.metrics.program_probabilities)
