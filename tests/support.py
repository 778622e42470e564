"""Helpers and paths that many tests share."""

import functools
import re
from pathlib import Path
from types import ModuleType

import pytest

from gramdsl.api import Dataset, Machine, Registry, Source, hookimpl
from gramdsl.compiler.programs import CheckedProgram
from gramdsl.compiler.spec import check_spec, read_spec
from gramdsl_std.families.program import execution

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
ANBNCN = EXAMPLES / "anbncn.txt"
STORED = ROOT / "tests" / "stored_runs"
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data is not beside the checkout")


def create_family(text, plugins=None):
    """Check the spec `text`, and return the family of its only model."""
    (family,) = check_spec(Source("test.gram", text), Registry(plugins)).models.values()
    return family


@functools.cache
def load_fleet_family():
    """Return the family of the shipped spec `fleet`."""
    return read_spec(Path("fleet"), Registry()).models["fleet"]


def create_dataset(counts):
    """Build a data set from a mapping of sequences to counts."""
    return Dataset.of(counts, counts.values())


def enumerate_outputs(text, alphabet, limits, family=None):
    """Run the program `text` in the interpreter, and return the probability of each output string."""
    program = CheckedProgram.from_source(Source("test", text), (family or load_fleet_family()).hypotheses)
    machine = execution.load_program(Machine(limits, len(alphabet)), program, alphabet)
    execution.run_program(machine)
    return {
        "".join(string): probability
        for string, probability in execution.read_outputs(machine, alphabet).items()
    }


def create_plugin(**items_by_kind):
    """Build a plugin module in which each hook `register_KIND` returns the keyword argument `KIND`."""

    def create_hook(items):
        return hookimpl(lambda: items)

    module = ModuleType("plugin")
    vars(module).update({f"register_{kind}": create_hook(items) for kind, items in items_by_kind.items()})
    return module


def install_plugin(directory, module):
    """Write the metadata in `directory` that declares `module` as an installed plugin."""
    metadata_directory = directory / "mine-1.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(f"[gramdsl]\nmine = {module}\n")


def read_directory(directory):
    """Return the bytes of every file under `directory`, by path."""
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def write_spec(text, name="mine.gram"):
    """Write `text` to the spec file `name`, and return that name."""
    Path(name).write_text(text)
    return name


def read_manual_page(name):
    """Return the text of the documentation page `name`."""
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def find_code_blocks(name):
    """Return the language and the text of each fenced code block of the documentation page `name`."""
    return re.findall(r"```(\w+)\n(.*?)```", read_manual_page(name), re.DOTALL)
