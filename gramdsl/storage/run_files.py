"""This module serialises runs to the files of a run directory, and reads the directory's index."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gramdsl.data.plain import Lines
from gramdsl.data.preparation import unwrap_reader
from gramdsl.errors import InputError, Source, convert_corruption_errors
from gramdsl.storage.checkpoint_paths import CHECKPOINT_DIRECTORY, STATE_FILE, has_checkpoint
from gramdsl.storage.data_sample import create_data_sample
from gramdsl.storage.directory import recover_directory
from gramdsl.storage.json_format import format_json
from gramdsl.storage.migration import migrate_index
from gramdsl.syntax.formatting import format_options
from gramdsl.wording import format_resume_call

if TYPE_CHECKING:
    from gramdsl.evaluation.run import Run

FORMAT_VERSION = 1
INDEX_FILE = "run.json"
SPEC_FILE = "spec.gram"
DATA_SAMPLE_FILE = "data.json"


def serialize_runs(runs: Mapping[str, Run]) -> dict[str, str]:
    """Return the files of `runs` by relative path, with the index last. A named run gets a subdirectory."""
    if "" in runs:
        return _serialize_run(runs[""])
    files = {
        f"{name}/{path}": text for name, run in runs.items() for path, text in _serialize_run(run).items()
    }
    index = {"format": FORMAT_VERSION, "runs": list(runs), "files": list(files)}
    return files | {INDEX_FILE: format_json(index, indent=1)}


def _serialize_run(run: Run) -> dict[str, str]:
    """Return the files of `run` by relative path, with the index last."""
    files = {SPEC_FILE: run.spec.sources[0].text}
    for index, source in enumerate(run.spec.sources[1:], 1):
        files[f"imports/{index}-{Path(source.name).name}"] = source.text
    for index, fit in enumerate(run.models):
        files[f"models/{index}.json"] = format_json(fit.saved["model"], indent=1)
    files[DATA_SAMPLE_FILE] = json.dumps(create_data_sample(run.data).save(), separators=(",", ":"))
    return files | {INDEX_FILE: format_json(_build_index(run) | {"files": list(files)}, indent=1)}


def _build_index(run: Run) -> dict[str, Any]:
    """Return the summary of `run`, with only the scalar metrics of its fits, and how to reproduce it."""
    index: dict[str, Any] = {"format": FORMAT_VERSION, **run.summary()}
    for kind in "models", "baselines":
        index[kind] = [
            {key: value for key, value in entry.items() if not isinstance(value, list | dict)}
            for entry in index[kind]
        ]
    reader, steps = unwrap_reader(run.data.reader or Lines())
    index["data"] |= {
        "file": run.spec.data.name,
        "reader": format_options(reader),
        "steps": list(map(format_options, steps)),
        "group": run.group,
    }
    index["plugin_files"] = list(map(str, run.spec.plugin_files))
    index["budget"] = run.budget.save()
    index["versions"] = _collect_versions()
    return index


def _collect_versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that affect a result."""
    plugins = {entry_point.dist.name for entry_point in entry_points(group="gramdsl") if entry_point.dist}
    packages = sorted({"gramdsl", "numba", "numpy"} | plugins)
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def read_index(run_directory: Path) -> dict[str, Any]:
    """Return the content of `run.json` in `run_directory`, migrated to the current format."""
    path = run_directory / INDEX_FILE
    if not path.is_file():
        recover_directory(run_directory)
    if not path.is_file():
        raise _create_missing_index_error(run_directory)
    index = read_json(path)
    stored_version = index.get("format")
    if stored_version != FORMAT_VERSION:
        message = (
            f"{run_directory} has format {stored_version}, and this gramdsl reads format {FORMAT_VERSION}"
        )
        raise InputError(message, hint="upgrade gramdsl")
    with convert_corruption_errors(path):
        return migrate_index(index)


def _create_missing_index_error(directory: Path) -> InputError:
    """Return an error that says what `directory` is, given that it has no index."""
    if not has_checkpoint(directory):
        hint = "give the directory that `run` or `learn` wrote"
        return InputError(f"{directory} is not a run directory", hint=hint)
    state = read_json(directory / CHECKPOINT_DIRECTORY / STATE_FILE)
    if state.get("curve"):
        return InputError(f"{directory} is a learning curve, which stores no models to use")
    if "batch" in state:
        return InputError(f"{directory} is a batch", hint="give one of the run directories inside it")
    return InputError(
        f"{directory} has no result yet", hint=t"if it was stopped: {format_resume_call(directory)}"
    )


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in `path`. Raise `InputError` if the file is corrupt."""
    with convert_corruption_errors(path):
        return dict(json.loads(Source.read(path).text))
