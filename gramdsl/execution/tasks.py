"""Long-running tasks, such as the chains of a sampler, that are time-sliced on threads or workers."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from gramdsl.execution.work import Work

SLICE_SECONDS = 0.025  # the latency with which a deadline or an interrupt is detected
MAX_SLICE_GROWTH = 8

State = dict[str, np.ndarray]  # it holds no addresses, so it can be stored or sent
Advance = Callable[[State, "np.random.Generator", int], None]  # it mutates the state


@dataclass(frozen=True)
class Task:
    """A snapshot of a long-running computation. Its field names are keys in checkpoints."""

    number: int  # its index, which seeds its generator
    state: State
    generator: dict[str, Any]  # the state of a PCG64
    steps: int  # requested in total
    done: int = 0  # steps completed


@dataclass(frozen=True, eq=False)
class SharedFunction:
    """A function that is sent to each worker only once."""

    function: Advance


def advance_task(
    advance: SharedFunction, task: Task, slice_steps: int, seconds: float, work: Work
) -> tuple[Task, int]:
    """Advance `task` by one slice, or for `seconds`. Return it with the step count of its next slice."""
    state = {name: array.copy() for name, array in task.state.items()}
    generator = np.random.Generator(np.random.PCG64(0))
    generator.bit_generator.state = task.generator
    completed_steps = task.done
    end_time = time.monotonic() + seconds
    while True:
        steps = min(slice_steps, task.steps - completed_steps)
        start_time = time.monotonic()
        advance.function(state, generator, steps)
        completed_steps += steps
        slice_steps = compute_slice_steps(steps, start_time)
        if completed_steps == task.steps or time.monotonic() >= end_time or work.is_cancelled:
            generator_state = dict(generator.bit_generator.state)
            return replace(task, state=state, generator=generator_state, done=completed_steps), slice_steps


def compute_slice_steps(steps: int, start_time: float) -> int:
    """Return the step count that takes `SLICE_SECONDS`, given `steps` taken since `start_time`."""
    elapsed = max(time.monotonic() - start_time, 1e-6)
    return max(1, min(int(steps * SLICE_SECONDS / elapsed), MAX_SLICE_GROWTH * steps))
