"""A command imports only the plugins and the layers that it uses."""

import subprocess
import sys

import click
import pytest

from gramdsl.cli.main import CORE_COMMANDS
from gramdsl.extension.registry import KIND_NOUNS, Registry

LIST_MODULES_SCRIPT = """
import sys
from gramdsl.cli.main import Registry, run_command_line
assert run_command_line(sys.argv[1:], Registry()) == 0
print(*sys.modules)
"""


@pytest.mark.parametrize("kind", KIND_NOUNS)
def test_each_lazy_item_resolves_to_an_item_with_its_name(kind):
    registry = Registry()
    registry.register_items(click.Command, "gramdsl", CORE_COMMANDS)

    assert [item.name for item in registry.get_items(kind)] == registry.get_names(kind)


@pytest.mark.parametrize(
    ("arguments", "unused_packages"),
    [
        (["--help"], ["gramdsl_std.families", "gramdsl_std.readers"]),
        (["data", "data.txt"], ["gramdsl_std.families", "gramdsl_std.commands", "gramdsl.evaluation.run"]),
        (["check", "spec.gram"], ["gramdsl_std.families.program", "gramdsl.evaluation.run"]),
    ],
)
def test_a_command_does_not_import_unused_packages(tmp_path, arguments, unused_packages):
    (tmp_path / "data.txt").write_text("ab\naabb\n")
    (tmp_path / "spec.gram").write_text('data d = "data.txt"  model m = hmm')

    command = [sys.executable, "-c", LIST_MODULES_SCRIPT, *arguments]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)

    modules = output.splitlines()[-1].split()
    assert "gramdsl_std" in modules
    assert set(unused_packages).isdisjoint(modules)
