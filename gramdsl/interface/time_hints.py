"""Hints for predictions and posteriors that need a longer fit."""

from collections.abc import Callable, Iterable, Mapping
from string.templatelib import Template
from typing import Any

from gramdsl.fitting.time_estimates import estimate_required_seconds
from gramdsl.wording import format_option

DEFAULT_SUGGESTED_SECONDS = 40

type SuggestSeconds = Callable[[], int]


def suggest_sampling_seconds(run_summaries: Iterable[Mapping[str, Any]]) -> int:
    """Return the total time to suggest for the command that gave `run_summaries`, one for each data set.

    If that command suggested a time itself, it is the same one.
    """
    runs = list(run_summaries)
    stored_seconds: int = max(run.get("suggested_seconds") or 0 for run in runs)
    models = [model for run in runs for model in [*run["models"], *run["baselines"]]]
    refit_count = sum(run.get("held_out_splits", 0) for run in runs)
    return stored_seconds or estimate_required_seconds(models, len(runs), refit_count)


def format_time_hint(suggest_seconds: SuggestSeconds) -> Template:
    """Return the hint to fit again with the time from `suggest_seconds`."""
    return t"fit it again with {format_option('time', f'{suggest_seconds()}s')} or more"
