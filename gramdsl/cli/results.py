"""This module builds the sections that a fit prints when it ends."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from gramdsl.data.row_table import RowTable
from gramdsl.evaluation.run import Run
from gramdsl.extension.cells import Cell, build_table
from gramdsl.extension.contracts import ReportSection
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.extension.status import FitStatus

LINE_WIDTH = 100
BATCH_COLUMNS = (
    "file",
    "status",
    "part",
    "sequences",
    "verdict",
    "model",
    "best",
    "fit_status",
    "description_length",
)
STATUS_SUFFIXES = {
    FitStatus.STOPPED: ", cut short",
    FitStatus.INSUFFICIENT: ", cut short before it was usable",
}


def build_run_sections(runs: Mapping[str, Run], registry: Registry) -> Iterator[Section]:
    """Yield the models and results of each of `runs`, then an overview if there are several runs."""
    for name, run in runs.items():
        if name:
            size = "rows" if isinstance(run.data, RowTable) else f"sequences, {run.data.tokens:,} tokens"
            yield Section(f"On {name}", f"{run.data.sequences:,} {size}")
        yield from _build_model_sections(run, registry)
        yield from _build_result_sections(run)
    if len(runs) > 1:
        rows = [row for name, run in runs.items() for row in _build_overview_rows(name, run)]
        yield Section("Every model. Only those on one data set can be compared", table=build_table(rows))


def build_batch_section(rows: Sequence[Mapping[str, Cell]]) -> Section:
    """Tabulate the best model of each file, or all its models if none is the best."""
    columns = [column for column in BATCH_COLUMNS if any(row[column] is not None for row in rows)]
    best_rows = [{column: row[column] for column in columns} for row in rows if row["best"] is not False]
    return Section("The best model of each file", table=build_table(best_rows))


def _build_model_sections(run: Run, registry: Registry) -> Iterator[Section]:
    """Describe each model of `run`, with the best last so that it stays on the screen."""
    for fit in sorted(run.models, key=lambda fit: fit is run.best):
        is_best = len(run.models) > 1 and fit is run.best and run.ranking.is_decided
        name = f"{fit.name}, the best" if is_best else fit.name
        yield Section(f"Model {name} ({fit.seconds:.1f} s{STATUS_SUFFIXES.get(fit.status, '')})")
        for report_section in registry.get_items(ReportSection):
            yield from report_section.write(fit.model, run.data)
        yield from fit.model.describe()


def _build_result_sections(run: Run) -> Iterator[Section]:
    """Yield the comparison and the verdict of `run`, if it has them."""
    if run.comparison:
        winner = (
            f"The best model is {run.best.name}" if run.ranking.is_decided else "The fits support no winner"
        )
        yield Section(
            f"{winner}; all in nats", _wrap_sentences(run.caveats), table=build_table(run.comparison)
        )
    if run.verdict:
        yield Section(f"Verdict: {run.verdict.word}", _wrap_sentences(run.verdict.evidence))


def _build_overview_rows(name: str, run: Run) -> Iterator[dict[str, Cell]]:
    """Yield a row for each model of `run`, whose data set is called `name`."""
    for fit in run.models:
        row: dict[str, Cell] = {"data": name}
        if not isinstance(run.data, RowTable):
            row["symbols"] = len(run.data.alphabet)
        row |= {
            "model": fit.name,
            "best": fit is run.best if run.ranking.is_decided else None,
            "status": str(fit.status),
            "description_length": run.description_lengths[fit.name],
            "log_likelihood": fit.log_likelihood,
        }
        if fit.name in run.held_out_scores:
            row["held_out_loss"] = run.held_out_scores[fit.name].held_out_loss
        yield row


def _wrap_sentences(sentences: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(sentence, LINE_WIDTH) for sentence in sentences)
