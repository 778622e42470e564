"""This module defines a report's structure, and the result tables that the Python API also displays."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gramdsl.errors import InputError
from gramdsl.extension.cells import build_table
from gramdsl.extension.fit_summary import annotate_title
from gramdsl.extension.sections import Section
from gramdsl.extension.status import FitStatus
from gramdsl.fitting.result import FitMetrics
from gramdsl.logs import LOG

RANKING_NOTE = "The description length is of the model, and of the data given it, in nats. Shorter is better."

type RunIndex = Mapping[str, Any]  # the content of run.json, or the summary of an unsaved run


@dataclass(frozen=True)
class SectionGroup:
    """A section group is a sequence of sections under one heading."""

    name: str  # the prefix of its file names
    title: str
    sections: Sequence[Section]
    introduction: str = ""
    points: Sequence[str] = ()  # a bulleted list after the introduction


@dataclass(frozen=True)
class Outline:
    """An outline is the content of one report page, before it is rendered."""

    title: str
    subtitle: str
    groups: Sequence[SectionGroup]
    nested_report_names: Sequence[str] = ()  # subdirectories that have a page each


def build_sections_safely(title: str, build_sections: Callable[[], Iterable[Section]]) -> list[Section]:
    """Return the result of `build_sections`, or a placeholder for `title` if it raises an exception."""
    try:
        return list(build_sections())
    except Exception as error:  # one plugin's failure must not abort the report
        return [report_missing_section(title, error)]


def report_missing_section(title: str, error: Exception) -> Section:
    """Log that the section `title` failed with `error`, and return a placeholder for it."""
    reason = error.message if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    LOG.warning(f"{title} is missing from the report ({reason}).")
    return Section(f"{title} is missing", note=reason)


def get_fit_entry(index: RunIndex, name: str) -> dict[str, Any]:
    """Return the entry of `index` for the model or baseline `name`."""
    return next(entry for entry in _list_fit_entries(index) if entry["name"] == name)


def compute_description_lengths(index: RunIndex) -> dict[str, float]:
    """Return the description length of each model and baseline in `index`, by name."""
    return {entry["name"]: FitMetrics.parse(entry).description_length for entry in _list_fit_entries(index)}


def _list_fit_entries(index: RunIndex) -> list[dict[str, Any]]:
    return [*index["models"], *index["baselines"]]


def build_result_group(index: RunIndex, has_data: bool = True) -> SectionGroup:
    """Build the section group with the verdict of the run `index` and the comparison of its models."""
    name = index["default_model"]
    if len(index["models"]) == 1:
        introduction = f"One model was fitted: {annotate_title(name, index['models'][0])}."
    elif index["best"]:
        introduction = f"The best model is {name}."
    else:
        introduction = "The budget was too small to say which model is best."
    if index["verdict"]:
        introduction = f"Verdict: {index['verdict']}. {introduction}"

    points = [str(point) for key in ("evidence", "caveats") for point in index[key]]
    if index["interrupted"]:
        points.append("The search was interrupted, so these are the best models found until then.")
    if not has_data:
        points.append("The run directory holds none of the data, so no model is checked against it here.")

    if index["comparison"]:
        comparison = Section("Comparison", table=build_table(index["comparison"]))
    else:
        comparison = Section("Ranking", table=build_table(build_ranking_rows(index)), note=RANKING_NOTE)
    return SectionGroup("result", "Result", [comparison], introduction, points)


def build_ranking_rows(index: RunIndex) -> list[dict[str, Any]]:
    """Build a row for each model and baseline in `index`, with the shortest description first."""
    lengths = compute_description_lengths(index)
    rows = []
    for entry in sorted(_list_fit_entries(index), key=lambda entry: lengths[entry["name"]]):
        length = lengths[entry["name"]]
        is_ranked = index["best"] and entry.get("status") != FitStatus.INSUFFICIENT
        rows.append(
            {
                "model": entry["name"],
                "family": entry["family"],
                "status": entry.get("status"),
                "description_length": length,
                "above_the_best": length - lengths[index["best"]] if is_ranked else None,
                "log_likelihood": entry["log_likelihood"],
                "parameters": entry.get("parameters"),
            }
        )
    return rows


def build_best_models_section(indices: Mapping[str, RunIndex], table_run_names: Collection[str]) -> Section:
    """Tabulate the best model of each run in `indices`. Those in `table_run_names` were fitted to rows."""
    rows = []
    for name, index in indices.items():
        if name in table_run_names:
            sizes = {"rows": index["data"]["sequences"]}
        else:
            sizes = {key: index["data"][key] for key in ("sequences", "tokens")}
        rows.append(
            {
                "data": name,
                **sizes,
                "best model": index["best"],
                "status": get_fit_entry(index, index["default_model"]).get("status"),
                "verdict": index["verdict"],
            }
        )
    return Section("The best model on each data set", table=build_table(rows))
