"""The contracts of block types and report sections."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gramdsl.data.row_table import InputData
from gramdsl.errors import Span
from gramdsl.extension.language import Language
from gramdsl.extension.models import Model
from gramdsl.extension.sections import Section


@dataclass(frozen=True)
class BlockType:
    """A kind of `KEYWORD Name { ... }` statement in a spec, where `name` is the keyword.

    `check(block_name, body)` receives the block's name and the span between its braces. It returns an object
    whose attribute `name` is `block_name`, or raises `InputError` with a span inside `body`. An option
    annotated with that object's class then accepts the block by name. If the object is a `Written`, commands
    also accept it as a model. `check` runs whenever the spec is loaded, so it must be fast and must never
    execute the text.

    A file whose name ends in one of `suffixes` is read as one such block, named after the file.

    If `write` is set, `gramdsl convert --to KEYWORD` calls it with a `Language`. It returns the text of an
    equivalent block, or raises `InputError` if there is none.
    """

    name: str
    check: Callable[[str, Span], object]
    suffixes: tuple[str, ...] = ()
    write: Callable[[Language], str] | None = None


@dataclass(frozen=True)
class ReportSection:
    """Additional sections for every fitted model, in the terminal output and in the report.

    `write(model, data)` returns the sections for `model`, or none if they do not apply to it. In a report,
    `data` is the excerpt that the run directory stores, and `write` is not called if there is no excerpt. An
    exception from `write` is named in the report, and the other sections are still written.
    """

    name: str
    write: Callable[[Model, InputData], Iterable[Section]]
