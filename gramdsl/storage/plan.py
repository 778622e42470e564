"""What a run fits, in a form from which a resume finds the same spec and data again."""

import contextlib
import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gramdsl.compiler.binding import Binder
from gramdsl.compiler.plugin_dependencies import find_required_plugins
from gramdsl.compiler.spec import CheckedSpec, check_spec, get_shipped_spec_path
from gramdsl.data.contracts import Reader, Step
from gramdsl.data.files import expand_patterns
from gramdsl.data.in_memory import DataArgument, InMemoryData
from gramdsl.data.reading_options import ReadingOptions
from gramdsl.errors import InputError, Source, format_list
from gramdsl.evaluation.parts import Part, override_data, read_parts
from gramdsl.extension.registry import Registry
from gramdsl.fitting.context import ExecutionContext
from gramdsl.syntax.formatting import format_options
from gramdsl.syntax.parser import parse_value
from gramdsl.syntax.quoting import escape_unprintable
from gramdsl.wording import PLUGIN_OPTION, Phrase

UNDO_HINT = "undo the change, or begin a new run"


@dataclass(frozen=True)
class Plan:
    """A spec, with the data, read options and family that the caller substitutes."""

    spec: CheckedSpec
    data: DataArgument = ()
    reading: ReadingOptions = ReadingOptions()
    family: str | None = None  # the only one that is fitted

    def __post_init__(self) -> None:
        self.spec.select_family(self.family)

    def read_parts(self, context: ExecutionContext) -> list[Part]:
        """Validate the workers of `context`, read the data, and return its parts."""
        spec = self.spec.select_family(self.family)
        context.validate_workers(spec)
        return read_parts(override_data(spec, self.data, self.reading), context.show_data)

    @property
    def files(self) -> tuple[Path, ...]:
        return () if isinstance(self.data, InMemoryData) else self.data

    def save(self, directory: Path, registry: Registry) -> dict[str, Any]:
        """Return the plan as JSON. Paths are as typed, and `from` leads from `directory` to their base."""
        path = Path(self.spec.sources[0].name)
        reading = self.reading
        is_shipped = path == get_shipped_spec_path(path.stem)
        return {
            "from": os.path.relpath(Path.cwd(), directory.resolve()),
            "spec": None if is_shipped else str(path),
            "shipped": path.stem if is_shipped else None,
            "sources": [source.text for source in self.spec.sources],
            "plugin_files": list(map(str, self.spec.plugin_files)),  # only for error messages
            "plugins": _compute_plugin_digests(self.spec.select_family(self.family), registry),
            "family": self.family,
            "files": list(map(str, self.files)),
            "was_in_memory": isinstance(self.data, InMemoryData),
            "reader": reading.reader and format_options(reading.reader),
            "steps": list(map(format_options, reading.steps)),
            "reading": {"split": reading.split, "counts": reading.counts, "unprepared": reading.unprepared},
        }

    @classmethod
    def load(
        cls, saved: dict[str, Any], directory: Path, registry: Registry, data: DataArgument = ()
    ) -> Plan:
        """Restore a plan, and reject a spec or plugin that has changed. `data` replaces the stored paths."""
        if saved["was_in_memory"] and not data:
            hint = t"give it again, as {Phrase('--data FILE', '`data`')}"
            raise InputError(f"the data of {directory} was not in a file", hint=hint)
        base_directory = directory.resolve() / saved["from"]
        spec = _load_spec(saved, directory, base_directory, registry)

        def parse_call(text: str, kind: Any) -> Any:
            return Binder(registry, {}).bind(parse_value(Source(str(directory), text)), kind)

        reading = ReadingOptions(
            reader=saved["reader"] and parse_call(saved["reader"], Reader),
            steps=tuple(parse_call(step, Step) for step in saved["steps"]),
            registered_readers=tuple(registry.get_items(Reader)),
            **saved["reading"],
        )
        data = data or tuple(_locate_file(file, base_directory) for file in saved["files"])
        return cls(spec, data, reading, saved["family"])


def _load_spec(
    saved: dict[str, Any], directory: Path, base_directory: Path, registry: Registry
) -> CheckedSpec:
    """Compile the stored text of the spec. Its own file need not exist any more."""
    texts = saved["sources"]
    stored_digests = saved["plugins"]  # None if the run did not record them
    if saved["shipped"]:
        path = get_shipped_spec_path(saved["shipped"])
    else:
        path = _locate_file(saved["spec"], base_directory)
        if path.is_file():
            reject_changed_source(Source.read(path), texts[0])
    try:
        spec = check_spec(Source(str(path), texts[0]), registry, texts)
    except InputError as error:
        registry.raise_if_plugin_files_missing(error, directory, saved["plugin_files"])
        loaded_digests = set(map(registry.compute_plugin_digest, registry.plugins))
        missing = [name for name, digest in (stored_digests or {}).items() if digest not in loaded_digests]
        if not missing:
            raise
        plugin_names = escape_unprintable(format_list(missing))
        message = f"{directory} needs the plugin {plugin_names}, as it was when the run began"
        raise InputError(message, hint=t"install it, or give {PLUGIN_OPTION}") from None
    for source, text in zip(spec.sources, texts, strict=False):
        reject_changed_source(source, text)
    for name, digest in _compute_plugin_digests(spec.select_family(saved["family"]), registry).items():
        if stored_digests is not None and digest not in stored_digests.values():
            raise InputError(f"the plugin {name} has changed since the run began", hint=UNDO_HINT)
    return spec


def reject_changed_source(source: Source, stored_text: str) -> None:
    """Raise an error at the first line where `source` differs from `stored_text`."""
    if source.text != stored_text:
        line_pairs = itertools.zip_longest(source.text.split("\n"), stored_text.split("\n"))
        line_number = next(
            index for index, (current, stored) in enumerate(line_pairs, 1) if current != stored
        )
        raise InputError(
            f"{source.name}:{line_number}: the spec has changed since the run began", hint=UNDO_HINT
        )


def _compute_plugin_digests(spec: CheckedSpec, registry: Registry) -> dict[str, str]:
    """Return the digest, by name, of each plugin that the models of `spec` use and that has one."""
    digests = {
        name: registry.compute_plugin_digest(name)
        for name in find_required_plugins(spec.models.values(), registry)
    }
    return {name: digest for name, digest in digests.items() if digest}


def _locate_file(typed_path: str, base_directory: Path) -> Path:
    """Resolve `typed_path` against `base_directory`, or else, if the run has moved, the working directory."""
    path = Path(typed_path)
    original_path = path if path.is_absolute() else Path(os.path.relpath(base_directory.resolve() / path))
    for candidate in original_path, path:
        with contextlib.suppress(InputError):
            expand_patterns([candidate])
            return candidate
    return original_path
