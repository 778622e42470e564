"""A learning curve, as a table, a figure and files."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast, override

from gramdsl.data.plain import Lines
from gramdsl.errors import CHOOSE_OUTPUT_HINT, InputError, format_list
from gramdsl.evaluation.curves import CurveOptions, CurvePoint, LearningCurve
from gramdsl.evaluation.posterior_curves import track_top_programs
from gramdsl.extension.cells import build_table, format_single_line
from gramdsl.extension.figures import Figure, Plot, Plots, Series
from gramdsl.extension.registry import Registry
from gramdsl.extension.sections import Section
from gramdsl.fitting.time_estimates import estimate_required_seconds
from gramdsl.interface.decorators import public_api
from gramdsl.interface.model import Model
from gramdsl.interface.searching import ResumeOptions, get_frontend, report_insufficient_fits, run_search
from gramdsl.interface.selected_model import SelectedModel
from gramdsl.interface.selection import ModelOrigin
from gramdsl.interface.session import Session
from gramdsl.interface.table import Row, Table, transpose_rows
from gramdsl.report.exports import format_csv
from gramdsl.report.outline import SectionGroup
from gramdsl.storage.checkpoint import read_state
from gramdsl.storage.checkpoint_paths import has_checkpoint
from gramdsl.storage.destination import Destination
from gramdsl.storage.manifest import write_generated_files
from gramdsl.storage.run_files import INDEX_FILE

MAX_LINEAR_LOSS = 50  # nats. A fit to a row or two can be so poor that a linear scale would flatten the rest


class Curve(Table):
    """A table with a row for each training size and model."""

    def __init__(
        self, points: Sequence[CurvePoint], seed: int, interrupted: bool, registry: Registry
    ) -> None:
        super().__init__("Learning curve", transpose_rows([point.row for point in points]))
        self.seed = seed
        self.interrupted = interrupted
        self._points = points
        self._registry = registry

    @public_api
    def model(self, name: str, size: int, data: str = "") -> Model:
        """Return the model fitted at `size`. `data` names a data set or group, if there are several."""
        points = {(point.fit.name, point.row["size"], point.part_name): point for point in self._points}
        point = points.get((name, size, data))
        if point is None:
            hint = f"it has: {format_list(repr(key if key[2] else key[:2]) for key in points)}"
            raise InputError(f"the curve has no model `{name}` at size {size}", hint=hint)
        return Model(
            ModelOrigin.from_selection(SelectedModel(name, point.fit.model, point.reader or Lines())),
            self._registry,
            True,
        )

    @cached_property
    def leaders(self) -> Table:
        """A table of each posterior's most probable programs, with their `probability` at each size."""
        return Table.from_rows("The leading programs", track_top_programs(self._points))

    def summary(self) -> dict[str, Any]:
        """Return the curve as `gramdsl curve --json` prints it."""
        return {
            "seed": self.seed,
            "interrupted": self.interrupted,
            "points": list(self),
            "leaders": list(self.leaders),
        }

    @public_api
    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the tables as CSV and the figures as SVG and PDF to `folder`, and return its path."""
        destination = create_curve_destination(Path(folder).expanduser(), overwrite)
        files = render_curve(self)
        with destination.acquire() as directory:
            try:
                write_generated_files(directory, files)
            finally:
                destination.release(directory)
        return directory

    def sections(self) -> Iterator[Section]:
        """Yield the section of the curve, and then any section of the most probable programs."""
        rows = [row | {"cost": row["description_length"] / row["size"]} for row in self]
        panels = {"unseen_loss": "loss on unseen rows, nats a row", "cost": "description length, nats a row"}
        yield Section(
            "The best hypothesis at each size; all in nats",
            table=build_table([{key: format_single_line(cell) for key, cell in row.items()} for row in self]),
            figure=Plots(
                [_build_plot(rows, _format_model_name, key, label) for key, label in panels.items()]
            ),
        )
        if self.leaders:
            yield _build_programs_section(list(self.leaders))

    @override
    def _build_display(self, is_rich: bool) -> SectionGroup:
        notice = "It was interrupted, so its last size is the best found until then."
        points = [notice] if self.interrupted else []
        return SectionGroup(
            "", f"Learning curve, with seed {self.seed}", list(self.sections()), points=points
        )


def fit_curve(session: Session, curve_options: CurveOptions, options: ResumeOptions) -> Curve:
    """Fit the session's curve, and save it if the session has a directory."""
    frontend = get_frontend(options)
    directory = None
    experiment = LearningCurve(session.parts, curve_options, session.budget.seed)
    with run_search(session, experiment, options) as points:
        curve = Curve(points, session.budget.seed, session.is_stopped, session.context.registry)
        try:
            if session.directory:
                with session.commit_result():
                    write_generated_files(session.directory, render_curve(curve))
                directory = session.directory
        finally:  # a full disk must not also cost the printed result
            frontend.show_curve(curve, directory)
    frontend.finish(directory if session.is_stopped else None, session.context.interrupted.is_set())
    usable_count = sum(point.fit.is_usable for point in points)
    if usable_count < len(points) and not session.is_stopped:
        seconds = estimate_required_seconds(
            [point.fit.summary() for point in points], experiment.request_count
        )
        report_insufficient_fits(seconds, session.budget, session.directory, has_result=usable_count > 0)
    return curve


def create_curve_destination(path: Path, overwrite: bool, is_numbered: bool = False) -> Destination:
    """Return a destination where `overwrite` replaces only the files of an earlier curve or report."""
    holds_run = (path / INDEX_FILE).exists() or (has_checkpoint(path) and not read_state(path).get("curve"))
    if holds_run and not is_numbered:
        raise InputError(f"{path} holds a run", hint=CHOOSE_OUTPUT_HINT)
    return Destination(path, overwrite, is_numbered, keeps_other_files=True)


def render_curve(curve: Curve) -> dict[str, bytes]:
    """Return the content of each file of `curve`, by file name."""
    from gramdsl.report.drawing.dispatch import render_figure

    files = {}
    for stem, table, section in zip(
        ["curve", "leaders"], [curve, curve.leaders], curve.sections(), strict=False
    ):
        files[f"{stem}.csv"] = format_csv([list(table[0]), *(list(row.values()) for row in table)]).encode()
        pictures, _ = render_figure(cast(Figure, section.figure), ["svg", "pdf"])
        files |= {f"{stem}.{extension}": content for extension, content in pictures.items()}
    return files


def _build_programs_section(rows: list[Row]) -> Section:
    """Tabulate a row for each program and a column for each size. The figure labels programs by number."""
    table_rows: dict[tuple[str, str], Row] = {}
    empty_cells = {f"n={size:,}": None for size in sorted({row["size"] for row in rows})}
    for row in rows:
        model_name = _format_model_name(row)
        new_row = {
            "#": len(table_rows) + 1,
            "model": model_name,
            **empty_cells,
            "program": format_single_line(row["program"]),
        }
        table_row = table_rows.setdefault((model_name, row["program"]), new_row)
        table_row[f"n={row['size']:,}"] = round(row["probability"], 3)
        row["#"] = table_row["#"]
    figure = _build_plot(rows, lambda row: f"#{row['#']}", "probability", "posterior probability")
    return Section(
        "The leading programs' probabilities", table=build_table([*table_rows.values()]), figure=figure
    )


def _format_model_name(row: Row) -> str:
    return ": ".join(row[key] for key in ("data", "model") if key in row)


def _build_plot(rows: Sequence[Row], get_series_name: Callable[[Row], str], key: str, label: str) -> Plot:
    """Plot the value `key` of `rows` against the size, with one series for each series name."""
    lines = defaultdict[str, list[tuple[float, float]]](list)
    for row in rows:
        lines[get_series_name(row)].append((row["size"], math.nan if row[key] is None else row[key]))
    series = [Series(name, [x for x, _ in points], [y for _, y in points]) for name, points in lines.items()]
    is_steep = any(MAX_LINEAR_LOSS < y < math.inf for line in series for y in line.y)
    return Plot("rows seen", label, series, x_scale="log", y_scale="symlog" if is_steep else "linear")
