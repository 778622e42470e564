"""Python functions that native code calls."""

import contextlib
import signal
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from gramdsl.native.cache import SIGNATURE
from gramdsl.native.exception_codes import ExpectedError
from gramdsl.native.intrinsics import FAILED
from gramdsl.native.structs import get_address

type _ExceptionKey = tuple[type, int | None]  # the exception's type and line number

_has_callbacks = threading.Event()
_is_interrupted = threading.Event()


class Callback:
    """A Python function with the calling convention of a compiled entry: six words in, one word out."""

    def __init__(self, function: Callable[..., int], source_file: str) -> None:
        """Wrap `function`. An exception is reported at its innermost line in `source_file`."""
        self._function = function
        self._source_file = source_file
        self._lock = threading.Lock()
        self._exception_counts = Counter[_ExceptionKey]()
        self._exception_examples: dict[_ExceptionKey, str] = {}
        self.call = SIGNATURE(self._call_function)
        self.address = get_address(self.call)
        _has_callbacks.set()

    def count_exceptions(self) -> Counter[str]:
        """Return how often each exception was raised, keyed by a description of its first occurrence."""
        with self._lock:
            examples = self._exception_examples
            return Counter({examples[key]: count for key, count in self._exception_counts.items()})

    def _call_function(self, *words: int) -> int:
        """Call the function, and return `FAILED` in place of an exception, which cannot cross native code."""
        try:
            return FAILED if _is_interrupted.is_set() else self._function(*words)
        except ExpectedError:
            return FAILED
        except BaseException as error:
            self._record_exception(error)
            return FAILED

    def _record_exception(self, error: BaseException) -> None:
        line_number = None
        for frame, frame_line_number in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename == self._source_file:
                line_number = frame_line_number
        key = (type(error), line_number)
        with self._lock:
            self._exception_counts[key] += 1
            if key not in self._exception_examples:
                location = f" at {Path(self._source_file).name}:{line_number}" if line_number else ""
                self._exception_examples[key] = f"{error!r}{location}"


@contextlib.contextmanager
def defer_keyboard_interrupt() -> Iterator[None]:
    """Raise a Ctrl-C after the enclosed native call, because ctypes discards one raised in a callback."""
    is_needed = (
        _has_callbacks.is_set()
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if not is_needed:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: _is_interrupted.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if _is_interrupted.is_set():
            _is_interrupted.clear()
            raise KeyboardInterrupt
