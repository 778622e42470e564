"""Signal handling that ends a search with the best model so far."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def catch_interrupts(event: threading.Event, is_command: bool = True) -> Iterator[None]:
    """Set `event` on SIGINT, if this is the main thread.

    If `is_command`, SIGTERM sets it too. Otherwise a second SIGINT raises `KeyboardInterrupt` as usual.
    """

    def handle_signal(*_: object) -> None:
        if event.is_set() and not is_command:
            raise KeyboardInterrupt
        event.set()

    handled_signals = [signal.SIGINT, signal.SIGTERM] if is_command else [signal.SIGINT]
    if threading.current_thread() is not threading.main_thread():
        handled_signals = []
    previous_handlers = {signum: signal.signal(signum, handle_signal) for signum in handled_signals}
    try:
        yield
    finally:
        for signum, handler in previous_handlers.items():
            signal.signal(signum, handler)
