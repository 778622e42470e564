"""The Hypothesis profile, and the fixture that runs commands."""

import json
import os
from dataclasses import dataclass

# Every kernel under test aborts on an index outside its array. Set before gramdsl is imported.
os.environ["GRAMDSL_CHECK_BOUNDS"] = "1"

import pytest
from hypothesis import HealthCheck, settings

from gramdsl.api import Registry
from gramdsl.cli.main import run_command_line

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@dataclass
class CommandResult:
    """The exit status, standard output and standard error of a command."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def gramdsl(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, plugins=None):
        status = run_command_line(list(map(str, arguments)), Registry(plugins))
        return CommandResult(status, *capsys.readouterr())

    return run_command
