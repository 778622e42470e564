"""This module loads runs and their models from run directories."""

from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from gramdsl.compiler.binding import Binder
from gramdsl.data.contracts import Reader, Step
from gramdsl.data.preparation import PreparedReader
from gramdsl.errors import CompoundInputError, InputError, Source, convert_corruption_errors, format_list
from gramdsl.extension.models import Family, Model
from gramdsl.extension.registry import Registry
from gramdsl.storage.data_sample import SequenceSample, TableSample, load_data_sample, validate_labels
from gramdsl.storage.migration import migrate_model
from gramdsl.storage.run_files import DATA_SAMPLE_FILE, INDEX_FILE, SPEC_FILE, read_index, read_json
from gramdsl.syntax.parser import parse_value


@dataclass(frozen=True)
class StoredRun:
    """A stored run is the loaded content of a run directory, without its checkpoint."""

    index: dict[str, Any]  # the content of run.json
    spec_text: str
    models: dict[str, Model]  # the default model first
    data_sample: SequenceSample | TableSample | None  # None if the user has deleted it

    @classmethod
    def open(cls, run_directory: Path, registry: Registry) -> StoredRun:
        """Load the run in `run_directory`, with the families in `registry`."""
        index = read_index(run_directory)
        models = {
            name: load_model(run_directory, name, registry)[0] for name in list_model_names(run_directory)
        }
        data_sample = None
        if (run_directory / DATA_SAMPLE_FILE).exists():
            with convert_corruption_errors(run_directory):
                saved = read_json(run_directory / DATA_SAMPLE_FILE)
                data_sample = load_data_sample(saved, validate_labels(index["data"]["alphabet"]))
        return cls(index, Source.read(run_directory / SPEC_FILE).text, models, data_sample)


def list_nested_runs(run_directory: Path) -> list[Path]:
    """List the runs nested in `run_directory`, which has one per data set or group if there are several."""
    names = read_index(run_directory).get("runs", [])
    return [run_directory / name for name in names if _is_child_name(name)]


def _is_child_name(name: object) -> bool:
    """Return whether the stored `name` is a single path component, which stays inside its directory."""
    return isinstance(name, str) and name == Path(name).name and name != ".."


def read_group_key(run_directory: Path) -> tuple[str, tuple[str, ...]]:
    """Return a key that identifies the data source of `run_directory`, and the labels of its group."""
    with convert_corruption_errors(run_directory):
        data = read_index(run_directory)["data"]
        return repr([data["file"], data["reader"], data["steps"]]), tuple(map(str, data["group"].values()))


def list_model_names(run_directory: Path) -> list[str]:
    """List the names of the models in `run_directory`, with the default model first."""
    index = read_index(run_directory)
    with convert_corruption_errors(run_directory):
        default_name = index["default_model"]
        names = [str(entry["name"]) for entry in index["models"]]
    return sorted(names, key=lambda name: name != default_name)


def load_model(run_directory: Path, name: str, registry: Registry) -> tuple[Model, Reader]:
    """Return the model `name` of `run_directory`, and a reader that prepares data as the run did."""
    index = read_index(run_directory)
    with convert_corruption_errors(run_directory):
        model_index = [entry["name"] for entry in index["models"]].index(name)
        try:
            family = registry.find(Family, index["models"][model_index]["family"])
            saved = read_json(run_directory / "models" / f"{model_index}.json")
            model = family.load(migrate_model(family.name, saved), registry)
            validate_labels(model.alphabet)
            return model, _load_reader(index["data"], str(run_directory / INDEX_FILE), registry)
        except InputError as error:
            registry.raise_if_plugin_files_missing(error, run_directory, index["plugin_files"])
            installed_packages = {distribution.name for distribution in distributions()} | {"python"}
            if missing_packages := sorted(index["versions"].keys() - installed_packages):
                cause = InputError(
                    f"{run_directory} was made with {format_list(missing_packages)}", hint="install that"
                )
                raise CompoundInputError([error, cause]) from None
            raise


def _load_reader(data_entry: dict[str, Any], source_name: str, registry: Registry) -> Reader:
    """Parse the reader and the steps in `data_entry`. Errors are located in `source_name`."""
    binder = Binder(registry, {})
    reader = binder.bind(parse_value(Source(source_name, data_entry["reader"])), Reader)
    steps = tuple(binder.bind(parse_value(Source(source_name, step)), Step) for step in data_entry["steps"])
    return PreparedReader(reader, steps) if steps else reader
