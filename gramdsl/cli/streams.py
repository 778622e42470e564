"""This module configures the encodings and standard streams of the `gramdsl` command."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import override

from gramdsl.errors import InputError


class _StandardOutput(io.TextIOWrapper):
    """This stream reports write errors like those of any other output file."""

    @override
    def write(self, text: str) -> int:
        with self._report_errors():
            return super().write(text)

    @override
    def flush(self) -> None:
        with self._report_errors():
            super().flush()

    @contextlib.contextmanager
    def _report_errors(self) -> Iterator[None]:
        """Convert an `OSError` other than a broken pipe to an `InputError`."""
        try:
            yield
        except BrokenPipeError:
            raise  # as with `| head`, for which click exits quietly
        except OSError as error:
            # Discard the buffered text, or the interpreter's last flush would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise InputError(f"cannot write to standard output: {error.strerror}") from None


def restart_in_utf8_mode() -> None:
    """Restart the interpreter if its locale is ASCII, in which it could not open a file such as `ré.txt`."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def configure_streams() -> None:
    """Make stdout UTF-8 in any locale, as data files are. Raise `InputError` if it is closed."""
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    if sys.stdout is None:
        raise InputError("standard output is closed", hint=f"to discard it, redirect it to {os.devnull}")
    # `surrogateescape` writes the bytes of a file name that the locale could not decode.
    sys.stdout = _StandardOutput(sys.stdout.buffer, "utf-8", "surrogateescape", write_through=True)
