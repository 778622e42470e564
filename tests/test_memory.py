"""A command holds the interpreter's buffers for one data set at a time."""

import gc
import weakref
from pathlib import Path

import pytest

from gramdsl.runtime.machine import Machine


@pytest.fixture
def live_machine_counts(monkeypatch):
    """The number of live machines whenever one is created, with only reference counting to free them."""
    live_machines, counts, initialize = weakref.WeakSet(), [], Machine.__init__

    def initialize_and_count(machine, *arguments):
        initialize(machine, *arguments)
        live_machines.add(machine)
        counts.append(len(live_machines))

    monkeypatch.setattr(Machine, "__init__", initialize_and_count)
    gc.disable()
    yield counts
    gc.enable()


@pytest.mark.parametrize(
    ("spec", "header", "rows", "options"),
    [
        ("learn", "group,bout,call", ["1,a", "1,b", "2,a", "2,a", "2,b"], ["--family", "program"]),
        ("numbers", "group,n", ["2", "4", "8"], []),
    ],
)
def test_live_machines_do_not_grow_with_the_groups(gramdsl, live_machine_counts, spec, header, rows, options):
    peaks = []
    for group_count in 2, 6:
        lines = [header, *(f"g{index},{row}" for index in range(group_count) for row in rows)]
        Path("data.csv").write_text("\n".join(lines))
        arguments = "data.csv", "--then", 'per("group")', "--steps", 20, "--seed", 1, "--threads", 1, *options
        result = gramdsl("batch", spec, *arguments)
        assert result.status == 0, result.err
        peaks.append(max(live_machine_counts))
        live_machine_counts.clear()
    assert peaks[1] <= peaks[0]
