"""Checkpoint state that is found by name, and by call order."""

import time

import pytest

from gramdsl.api import Work
from gramdsl.execution.checkpoint_state import CheckpointState


def draw_in_part(work, name):
    with work.part(0.5, name) as part:
        return list(part.jobs([lambda job_work: job_work.generator.random()] * 3, float, float, name="draws"))


def test_named_steps_do_not_depend_on_the_steps_before_them():
    work = Work(1, 1)
    other_draws = draw_in_part(work, "first")
    work.generator.random()
    assert draw_in_part(work, "second") == draw_in_part(Work(1, 2), "second") != other_draws


@pytest.mark.parametrize("name", ["search", None])
def test_stored_results_are_restored_with_no_time_left(name):
    work = Work(1, 1)
    expected = draw_in_part(work, name)
    resumed = Work(1, 1, deadline=time.monotonic(), state=CheckpointState.load(work.state.save()))

    assert resumed.is_over == resumed.has_state("search") == (name is not None)
    assert draw_in_part(resumed, name) == expected
    assert resumed.is_over


def test_part_can_have_a_step_limit_that_is_not_charged():
    work = Work(1, 1, steps=10)
    with work.part(0.5, "free", steps=3, counts_steps=False) as part:
        part.slices(lambda count: count, 100)
    assert (part.used_steps, work.used_steps) == (3, 0)
    with work.part(0.5, "charged") as part:
        part.slices(lambda count: count, 100)
    assert work.used_steps == 5
