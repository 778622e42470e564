"""Splitting a spec into one part for each data set or group, whose models are compared separately."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from gramdsl.compiler.spec import CheckedSpec
from gramdsl.data.groups import group_row_indices
from gramdsl.data.in_memory import DataArgument, InMemoryData
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.data.source import DataSource, read_all
from gramdsl.errors import InputError, format_list
from gramdsl.wording import format_option

MAX_NAME_LENGTH = 60  # characters
RESERVED_NAMES = ("checkpoint",)  # in a run's directory


@dataclass(frozen=True)
class Part:
    """One data set or group, with the spec of the models that are fitted to it."""

    name: str  # of its directory; empty if the spec has one data set and no groups
    spec: CheckedSpec
    data: InputData


def override_data(spec: CheckedSpec, override: DataArgument, reading: ReadingOptions) -> CheckedSpec:
    """Return `spec` with its data replaced by `override`, if given, and read with `reading`.

    The replacement keeps the spec's reader, steps and alphabet.
    """
    if override and len({source.span for source in spec.datasets.values()}) > 1:
        option = format_option("data")
        message = t"{option} cannot tell which file to replace, among those of {format_list(spec.datasets)}"
        raise InputError(message, hint="edit the spec")

    def override_source(source: DataSource) -> DataSource:
        if isinstance(override, InMemoryData):
            return reading.apply_to_source(override.replace_source(source, reading.registered_readers))
        return reading.apply_to_source(replace(source, file=override, span=None) if override else source)

    datasets = {name: override_source(source) for name, source in spec.datasets.items()}
    return replace(spec, data=override_source(spec.data), datasets=datasets)


def read_parts(spec: CheckedSpec, show_data: Callable[[str, InputData], None]) -> list[Part]:
    """Read the data sets of `spec` that have models, and return a part for each of their groups.

    `show_data` is called with the name and the content of each data set.
    """
    specs = spec.split_by_dataset()
    parts: list[Part] = []
    directory_names = DirectoryNames()
    sources = {name: dataset_spec.data for name, dataset_spec in specs.items()}
    for name, data in read_all(sources).items():
        source = sources[name]
        show_data(f"{name}, from {source.name}" if len(specs) > 1 else source.name, data)
        sequence_models = [key for key, family in specs[name].models.items() if not family.reader()]
        if sequence_models and isinstance(data, RowTable):
            message = (
                f"`{sequence_models[0]}` is a model of sequences, and this data is rows of inputs and outputs"
            )
            raise InputError(
                message,
                hint="run `concepts`, `numbers`, `rewriting`, `lists`, `regression` or a spec like them",
            )
        for values, group in _split_into_groups(data, source.alphabet):
            label = "-".join([name, *values] if len(specs) > 1 else values)
            is_alone = len(specs) == 1 and not data.per
            parts.append(Part("" if is_alone else directory_names.create_name(label), specs[name], group))
    return parts


def _split_into_groups(
    data: InputData, declared_alphabet: tuple[str, ...] | None
) -> Iterator[tuple[tuple[str, ...], InputData]]:
    """Yield the label values and the subset of each group of `data`.

    Without `declared_alphabet`, a group's alphabet has only the symbols that it uses.
    """
    for values, rows in group_row_indices(data).items():
        if not values:
            yield values, data
            continue
        group = data.only(rows) if declared_alphabet else data.only(rows).normalize()
        group_labels = {name: group.traits[name] for name in data.per}
        condition = ", ".join(f"{name} is {value}" for name, value in zip(data.per, values, strict=True))
        yield (
            values,
            replace(group, reading=f"{data.reading}; then only where {condition}", traits=group_labels),
        )


class DirectoryNames:
    """A generator of names that are safe in any file system, and distinct even where case is ignored."""

    def __init__(self) -> None:
        self._used_names = set(RESERVED_NAMES)

    def create_name(self, label: str) -> str:
        """Return an unused directory name that resembles `label`."""
        stem = re.sub(r"[^\w-]", "_", label)[:MAX_NAME_LENGTH] or "_"
        candidates = itertools.chain([stem], (f"{stem}-{suffix}" for suffix in itertools.count(2)))
        name = next(name for name in candidates if name.casefold() not in self._used_names)
        self._used_names.add(name.casefold())
        return name
