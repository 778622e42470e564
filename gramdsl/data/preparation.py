"""Applying the steps that prepare data."""

import dataclasses
import itertools
import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from gramdsl.data.contracts import Reader, Step
from gramdsl.data.dataset import Dataset
from gramdsl.data.plain import Lines
from gramdsl.data.row_table import InputData, RowTable
from gramdsl.errors import InputError, Source, format_list, locate_definition
from gramdsl.syntax.formatting import format_options
from gramdsl.syntax.quoting import quote


@dataclass(frozen=True)
class PreparedReader(Reader):
    """A reader, and the steps that follow it."""

    name = "prepared"

    reader: Reader
    steps: tuple[Step, ...]

    @override
    def read(self, file: Path | Source) -> InputData:
        raw_data = self.reader.read(file)
        return apply_steps(replace(raw_data, reader=self.reader.like(raw_data)), self.steps)


def unwrap_reader(reader: Reader) -> tuple[Reader, tuple[Step, ...]]:
    """Split `reader` into the reader of the file format and any steps."""
    return (reader.reader, reader.steps) if isinstance(reader, PreparedReader) else (reader, ())


def apply_steps(raw_data: InputData, steps: Sequence[Step]) -> InputData:
    """Apply `steps` in order, and record each one's effect in the result's `reading`."""
    if not steps:
        return raw_data
    data = raw_data
    descriptions = [f"{data.reading} ({data.describe_size()})"]
    for step in steps:
        missing_symbols = _find_missing_symbols(data, list(step.needs()))
        data = _apply_step(step, data)
        note = f"; there was no {format_list(map(quote, missing_symbols))}" if missing_symbols else ""
        descriptions.append(f"{format_call(step)} ({data.describe_size()}{note})")
    if isinstance(data, Dataset) and isinstance(raw_data, Dataset):
        data = replace(data, split=raw_data.split)  # a step may have built a new data set
    reader = PreparedReader(raw_data.reader or Lines(), tuple(steps))
    return replace(data.normalize(), reading="; then ".join(descriptions), reader=reader)


def _apply_step(step: Step, data: InputData) -> InputData:
    """Apply `step`, which may come from a plugin, and check the type of its result."""
    result = step.apply_to_table(data) if isinstance(data, RowTable) else step.apply(data)
    if not isinstance(result, type(data)):
        method = step.apply_to_table if isinstance(data, RowTable) else step.apply
        message = f"the step `{step.name}` must return a `{type(data).__name__}`, got {type(result).__name__}"
        raise InputError(message, locate_definition(method))
    return result


def format_call(call: Step | Reader) -> str:
    """Format `call` as spec text, without defaults, and with a step's first text or list as positional."""
    annotations = typing.get_type_hints(type(call))
    arguments = []
    for index, field in enumerate(dataclasses.fields(typing.cast(typing.Any, call))):
        value = getattr(call, field.name)
        if value == field.default:
            continue
        text = format_options(value, annotations[field.name])
        if index == 0 and isinstance(call, Step) and isinstance(value, str | tuple):
            arguments.append(text[1:-1] if isinstance(value, tuple) else text)
        else:
            arguments.append(f"{field.name}: {text}")
    return f"{call.name}({', '.join(arguments)})" if arguments else call.name


def _find_missing_symbols(data: InputData, symbols: list[str]) -> list[str]:
    """Return those of `symbols` that do not occur in `data`."""
    if not symbols:
        return []
    if isinstance(data, RowTable):
        used_symbols = set(data.labels)
    else:
        is_used = np.zeros(len(data.alphabet), bool)
        is_used[data.symbols] = True
        used_symbols = set(itertools.compress(data.alphabet, is_used))
    return [symbol for symbol in symbols if symbol not in used_symbols]
