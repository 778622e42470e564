"""Selection of a command's model: a fitted model in a run directory, or a block in a spec."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from gramdsl.compiler.spec import CheckedSpec, find_shipped_specs, read_spec
from gramdsl.data.contracts import Reader
from gramdsl.data.preparation import PreparedReader
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import InputError, Source, format_list, suggest_name
from gramdsl.extension.models import Family, Model, Written
from gramdsl.extension.registry import Registry
from gramdsl.interface.selected_model import SelectedModel
from gramdsl.wording import Phrase, format_option


class AmbiguousBlockError(InputError):
    """A spec has several eligible blocks, and the caller named none."""

    def __init__(self, path: str, names: list[str]) -> None:
        hint = t"give {format_option('model')} with one of: {format_list(names)}"
        super().__init__(f"{path} has several blocks", hint=hint)
        self.names = names


def is_spec(path: Path) -> bool:
    """Return whether `path` is a spec file or the name of a shipped spec, rather than a run directory."""
    return path.is_file() or (str(path) in find_shipped_specs() and not path.exists())


def load_selected_model(
    path: Path, name: str | None, registry: Registry, is_eligible: Callable[[object], bool], noun: str
) -> SelectedModel:
    """Select the model or block `name` at `path`, among those that `is_eligible` accepts.

    The default is a run's best eligible model, or a spec's only eligible block. `noun` describes an eligible
    item in error messages.
    """
    if is_spec(path):
        return select_block(read_spec(path, registry), str(path), name, is_eligible, noun)
    from gramdsl.interface.result_store import DirectoryResultStore  # slow to import

    return DirectoryResultStore(path, registry).select_model(name, is_eligible, noun)


def select_block(
    spec: CheckedSpec, path: str, name: str | None, is_eligible: Callable[[object], bool], noun: str
) -> SelectedModel:
    """Select the eligible block `name` of `spec`, by default its only one. `path` is for messages."""
    blocks = {key: item for key, item in spec.definitions.items() if is_eligible(item)}
    if name in spec.models or not blocks:
        remedy = Phrase("give the directory that `gramdsl run` writes", "call the spec's `fit`")
        hint = t"a `model` must be fitted first: {remedy}"
        block_text = f"block `{name}`" if name else "block"
        raise InputError(f"{path} has no {block_text} that is {noun}", hint=hint)
    if name and name not in blocks:
        raise InputError(f"{path} has no block `{name}` that is {noun}", hint=suggest_name(name, blocks))
    if not name and len(blocks) > 1:
        raise AmbiguousBlockError(path, list(blocks))
    name = name or next(iter(blocks))
    return SelectedModel(name, blocks[name], PreparedReader(spec.data.reader, spec.data.steps))


@dataclass(frozen=True)
class ModelOrigin:
    """A fitted or declared model, or a program's text with the family that has its prior and likelihood."""

    selected: SelectedModel
    alphabet: tuple[str, ...] | None
    program: Source | None = None
    block: Written | None = None  # set if a block declares the model

    @classmethod
    def from_selection(cls, selected: SelectedModel, program: Source | None = None) -> ModelOrigin:
        """Wrap the selected model or block, or `program` under the family of that model."""
        block = selected.item if isinstance(selected.item, Written) else None
        model = block.model() if block else cast(Model, selected.item)
        return cls(replace(selected, item=model.family if program else model), model.alphabet, program, block)

    @classmethod
    def from_spec(cls, spec: CheckedSpec, path: str, name: str | None, program: Source) -> ModelOrigin:
        """Wrap `program` under the program model `name` of `spec`, which need not have been fitted."""
        families = {key: family for key, family in spec.models.items() if can_parse_programs(family)}
        name = name or next(iter(families), "")
        if name not in families:
            raise InputError(
                f"{path} has no model of programs {name}".strip(), hint=suggest_name(name, families)
            )
        source = next(part.data for part in spec.split_by_dataset().values() if name in part.models)
        reader: Reader = PreparedReader(source.reader, source.steps)
        alphabet = source.alphabet
        if source.file:
            data = source.read()
            reader = reader.like(data)
            alphabet = None if isinstance(data, RowTable) else data.alphabet
        return cls(SelectedModel(name, families[name], reader), alphabet, program)

    def build_model(self, data: InputData | None = None) -> Model:
        """Return the model. For a program's text, its metrics are computed on `data`."""
        if self.program is None:
            return cast(Model, self.selected.item)
        return cast(Family, self.selected.item).parse_model(self.program, self.alphabet, data)


def can_parse_programs(family: Family) -> bool:
    """Return whether `family` can build a model from the text of a program."""
    return type(family).parse_model is not Family.parse_model
