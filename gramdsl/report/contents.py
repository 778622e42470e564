"""This module selects and orders the sections of the report on a stored run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath

from gramdsl.errors import format_list
from gramdsl.extension.contracts import ReportSection
from gramdsl.extension.models import Model
from gramdsl.extension.sections import Section
from gramdsl.extension.status import FitStatus
from gramdsl.report.outline import (
    Outline,
    SectionGroup,
    build_best_models_section,
    build_result_group,
    build_sections_safely,
    compute_description_lengths,
    get_fit_entry,
)
from gramdsl.report.predictions import build_prediction_sections
from gramdsl.report.simulation import build_simulation_sections
from gramdsl.report.worst_fits import build_worst_fit_sections
from gramdsl.storage.data_sample import SequenceSample, TableSample
from gramdsl.storage.stored_run import StoredRun

MAX_SIMULATED_MODELS = 6  # more lines in one plot cannot be distinguished
MAX_TITLE_FILES = 3

STATUS_DESCRIPTIONS = {
    FitStatus.CONVERGED: "The search ran to its end.",
    FitStatus.STOPPED: "The budget ended the search, so more might find a better model.",
    FitStatus.INSUFFICIENT: "The budget ended the search too early for this model to support any result.",
}


def build_run_outline(
    run: StoredRun, plugin_sections: Sequence[ReportSection], part_name: str = ""
) -> Outline:
    """Build the outline of the report on `run`. `part_name` is its name if it is nested in another run."""
    lengths = compute_description_lengths(run.index)
    names = sorted(run.models, key=lambda name: (name != run.index["default_model"], lengths[name]))
    groups = [build_result_group(run.index, run.data_sample is not None)]
    groups += (_build_model_group(run, name, plugin_sections) for name in names)
    if isinstance(run.data_sample, SequenceSample):
        models = {name: run.models[name] for name in names[:MAX_SIMULATED_MODELS]}
        sections = build_sections_safely(
            "The simulation", partial(build_simulation_sections, models, run.data_sample)
        )
        groups.append(SectionGroup("simulated", "Real against simulated", sections))
    groups.append(_build_settings_group(run))
    file_names = _format_file_names(run)
    return Outline(f"{file_names}: {part_name}" if part_name else file_names, _describe_size(run), groups)


def build_overview_outline(runs: Mapping[str, StoredRun]) -> Outline:
    """Build the outline of the page that links to the reports on `runs`, one per data set or group."""
    table_run_names = [name for name, run in runs.items() if _has_table_data(run)]
    section = build_best_models_section({name: run.index for name, run in runs.items()}, table_run_names)
    title = format_list(dict.fromkeys(map(_format_file_names, runs.values())), MAX_TITLE_FILES)
    subtitle = "Each data set has a report of its own, linked below."
    return Outline(title, subtitle, [SectionGroup("result", "Result", [section])], list(runs))


def _has_table_data(run: StoredRun) -> bool:
    """Return whether `run` was fitted to a table of inputs and outputs."""
    if run.data_sample:
        return isinstance(run.data_sample, TableSample)
    return any(model.family.reader() for model in run.models.values())


def _describe_size(run: StoredRun) -> str:
    """Describe the size of the data of `run`."""
    data = run.index["data"]
    if not _has_table_data(run):
        symbol_count = len(data["alphabet"])
        return f"Sequences: {data['sequences']:,}. Tokens: {data['tokens']:,}. Symbols: {symbol_count:,}."
    description = f"Rows: {data['sequences']:,}."
    if isinstance(run.data_sample, TableSample):
        description += f" Columns: {format_list(run.data_sample.data.columns)}."
    return description


def _format_file_names(run: StoredRun) -> str:
    """List the data files of `run` without their directories, which a shared report must not reveal."""
    return ", ".join(PurePath(path).name for path in run.index["data"]["file"].split(", "))


def _build_model_group(run: StoredRun, name: str, plugin_sections: Sequence[ReportSection]) -> SectionGroup:
    """Build the sections that describe the model `name` of `run`, and its fit to the data."""
    model = run.models[name]
    sample = run.data_sample
    data = sample.data if sample and len(sample.data.counts) else None
    sections = build_sections_safely(f"The description of {name}", partial(model.report, data))
    if isinstance(sample, TableSample):
        sections += build_sections_safely(
            f"The fit of {name}", partial(build_prediction_sections, model, sample)
        )
    elif sample:
        sections += build_sections_safely(
            f"The fit of {name}", partial(build_worst_fit_sections, model, sample)
        )
    if sample and data:
        sections += _build_plugin_sections(model, sample, plugin_sections)

    is_best = len(run.models) > 1 and name == run.index["best"]
    title = f"Model {name}, the best" if is_best else f"Model {name}"
    status = get_fit_entry(run.index, name).get("status")  # a stored run may have none
    points = [f"Status: {status}. {STATUS_DESCRIPTIONS[status]}"] if status else []
    return SectionGroup(name, title, sections, points=points)


def _build_plugin_sections(
    model: Model, sample: SequenceSample | TableSample, plugin_sections: Sequence[ReportSection]
) -> Iterator[Section]:
    """Yield the output of `plugin_sections` for `model`, after a note if `sample` lacks some of the data."""
    sections = []
    for plugin_section in plugin_sections:
        title = f"The section `{plugin_section.name}`"
        sections += build_sections_safely(title, partial(plugin_section.write, model, sample.data))
    if sections and sample.data.item_count < sample.distinct_count:
        noun = "rows" if isinstance(sample, TableSample) else "sequences"
        note = (
            f"What follows is of {sample.data.item_count:,} of the {sample.distinct_count:,} distinct {noun}."
        )
        yield Section("From a sample of the data", note=note)
    yield from sections


def _build_settings_group(run: StoredRun) -> SectionGroup:
    """Build the sections that record how to reproduce `run`."""
    data = run.index["data"]
    budget = run.index["budget"]
    limits = [f"{budget[key]:,.15g} {key}" for key in ("seconds", "steps") if budget[key]]
    table = [
        ["setting", "value"],
        ["data", _format_file_names(run)],
        ["read as", data["reading"]],
        ["data hash (SHA-256)", data["sha256"]],
        ["seed", str(run.index["seed"])],
        ["budget", " or ".join(limits)],
        ["threads", str(budget["threads"])],
        *([f"time to fit {entry['name']}", f"{entry['seconds']:,.1f} s"] for entry in run.index["models"]),
        *([f"{name} version", version] for name, version in run.index["versions"].items()),
    ]
    return SectionGroup(
        "run", "The run", [Section("Settings", table=table), Section("The spec", run.spec_text)]
    )
