"""The status of a fit, and the tables that show its metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

from gramdsl.extension.cells import Cell, build_table
from gramdsl.extension.status import FitStatus

COLUMN_HEADINGS = {"bic": "BIC", "aic": "AIC"}
NEAR_BEST_MARGIN = 1.0  # nats within which a restart counts as having reached the best score

_STATUS_SUFFIXES = {
    FitStatus.STOPPED: " (the search was cut short)",
    FitStatus.INSUFFICIENT: " (the search was cut short, too early for a usable model)",
}


def determine_status(is_complete: bool, is_usable: bool) -> FitStatus:
    """Return the status of a fit from whether its search `is_complete` and its model `is_usable`."""
    if is_complete:
        return FitStatus.CONVERGED
    return FitStatus.STOPPED if is_usable else FitStatus.INSUFFICIENT


def annotate_title(title: str, metrics: Mapping[str, Any]) -> str:
    """Append a notice to `title` if the status in `metrics` says that the search was cut short."""
    return title + _STATUS_SUFFIXES.get(metrics.get("status", FitStatus.CONVERGED), "")


def describe_em_outcome(metrics: Mapping[str, Any]) -> str:
    """Return a phrase that states whether the last EM run converged, according to `metrics`."""
    return "EM converged" if metrics["converged"] else "EM did not converge"


def build_metrics_table(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str]
) -> Sequence[Sequence[Cell]]:
    """Tabulate those of `columns` that `rows` contain."""
    return build_table(
        [{COLUMN_HEADINGS.get(name, name): row[name] for name in columns if name in row} for row in rows]
    )
