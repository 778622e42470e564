"""Iterating EM within a budget, with a checkpoint from which a resumed fit continues."""

import zlib

import numpy as np

from gramdsl.algorithms.cancellation import CancelledError, cancel_when
from gramdsl.algorithms.estimation.em import EmLoop
from gramdsl.algorithms.estimation.probability_table import ExpectationStep
from gramdsl.execution.work import Work

# These map each checkpoint key to its field of `EmLoop`.
SAVED_ARRAYS = {
    "values": "values",
    "best_values": "best_values",
    "best_counts": "best_counts",
    "update": "updated_values",
}
SAVED_SCALARS = {
    "iterations": "iterations",
    "log_likelihood": "log_likelihood",
    "objective": "objective",
    "last_gain": "last_gain",
    "momentum": "momentum_steps",
    "calm": "stalled_count",
}


def iterate_em(em: EmLoop, expectation: ExpectationStep, work: Work, max_iterations: int) -> None:
    """Run `em` until it converges, reaches `max_iterations` or exhausts `work`.

    The deadline cancels any pass but the first, which only the caller's `cancel_when` can.
    """
    initial_values = np.asarray(em.values)
    checksum = zlib.crc32(initial_values.data)
    fingerprint = f"{len(initial_values)} {checksum} {max_iterations} {em.tolerance} {em.sparsity_penalty}"
    checkpoint = work.note(fingerprint, f"em from step {work.used_steps}")
    if saved := checkpoint.value:
        for key, name in SAVED_ARRAYS.items():
            getattr(em, name)[:] = saved[key]
        for key, name in SAVED_SCALARS.items():
            setattr(em, name, saved[key])
        expectation.uncovered_count = saved["uncovered"]
        work.add_steps(em.iterations)

    def save_progress() -> None:
        arrays = {key: getattr(em, name).copy() for key, name in SAVED_ARRAYS.items()}
        scalars = {key: getattr(em, name) for key, name in SAVED_SCALARS.items()}
        checkpoint.value = arrays | scalars | {"uncovered": expectation.uncovered_count}

    def run_slice(steps: int) -> int:
        """Run up to `steps` iterations, and return how many were completed."""
        previous_count = em.iterations
        try:
            with cancel_when(lambda: em.iterations > 0 and work.is_cancelled):
                em.run_iterations(steps)
        except CancelledError:
            pass  # the cancelled pass leaves `em` unchanged, and returning fewer steps ends `work.slices`
        if checkpoint.is_due():
            save_progress()
        return em.iterations - previous_count

    work.slices(run_slice, max_iterations - em.iterations)
    if em.iterations:
        save_progress()
