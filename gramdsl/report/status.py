"""This module displays a search's progress: updated in a terminal or a notebook, and appended to a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from gramdsl.execution.work import StatusDisplay
from gramdsl.report.terminal import print_note

# The intervals between updates, in seconds.
TERMINAL_INTERVAL = 0.2
NOTEBOOK_INTERVAL = 0.5
MIN_LOG_INTERVAL = 5.0

type UpdateDisplay = Callable[[str], None]


@contextlib.contextmanager
def display_progress(budget_seconds: float | None) -> Iterator[StatusDisplay]:
    """Yield a throttled callback that displays a status, with the elapsed part of `budget_seconds`."""
    display, get_interval = _select_display()
    start_time = time.monotonic()
    next_update = get_interval(0)
    budget_text = f" of {budget_seconds:g}" if budget_seconds else ""
    with display as update_display:

        def show_status(get_status: Callable[[], str]) -> None:
            nonlocal next_update
            elapsed = time.monotonic() - start_time
            if elapsed >= next_update:
                next_update = elapsed + get_interval(elapsed)
                update_display(f"{elapsed:.0f} s{budget_text}: {get_status()}")

        yield show_status


def _select_display() -> tuple[contextlib.AbstractContextManager[UpdateDisplay], Callable[[float], float]]:
    """Return the display for this environment, and a function from elapsed time to the update interval."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _open_notebook_display(sys.modules["IPython.display"]), lambda elapsed: NOTEBOOK_INTERVAL
    if sys.stderr.isatty():
        return _open_terminal_display(), lambda elapsed: TERMINAL_INTERVAL
    return contextlib.nullcontext(print_note), lambda elapsed: max(MIN_LOG_INTERVAL, elapsed / 4)


@contextlib.contextmanager
def _open_notebook_display(display_module: Any) -> Iterator[UpdateDisplay]:
    """Yield a function that rewrites one output of IPython's `display_module`. It is cleared on exit."""
    handle = display_module.display({"text/plain": ""}, raw=True, display_id=True)
    try:
        yield lambda text: handle.update({"text/plain": text}, raw=True)
    finally:
        handle.update({"text/plain": ""}, raw=True)


@contextlib.contextmanager
def _open_terminal_display() -> Iterator[UpdateDisplay]:
    """Yield a function that rewrites the last lines of stderr. They are cleared on exit."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda text: live.update(Text(text), refresh=True)
