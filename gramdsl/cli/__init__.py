"""This package implements the command line."""

import gc
import os
import sys

from gramdsl.cli.streams import configure_streams, restart_in_utf8_mode
from gramdsl.errors import InputError

# Exit statuses
BAD_INPUT = 2
INTERRUPTED = 130


def start() -> None:
    """Run the command line in `sys.argv`, and exit with its status."""
    restart_in_utf8_mode()
    # NumPy's matrices here are small, and OpenBLAS threads spin for seconds when the cores are busy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # imports create no garbage, and scanning their objects takes a tenth of the start-up time
    try:  # the imports take long enough to be interrupted
        configure_streams()
        from gramdsl.cli.main import run_command_line
        from gramdsl.extension.registry import Registry

        registry = Registry()
        gc.freeze()
        gc.set_threshold(10_000)  # the default doubles the time to parse a large spec
        gc.enable()
        sys.exit(run_command_line(sys.argv[1:], registry))
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
