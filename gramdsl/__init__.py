"""Find the grammar behind sequences. docs/python.md documents these names; plugins import `gramdsl.api`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gramdsl.errors import InputError
    from gramdsl.interface.batch_result import Batch
    from gramdsl.interface.curve import Curve
    from gramdsl.interface.data import Data
    from gramdsl.interface.draws import Draws
    from gramdsl.interface.model import Model
    from gramdsl.interface.resume import resume
    from gramdsl.interface.run import Run
    from gramdsl.interface.scores import Scores
    from gramdsl.interface.spec import Spec, learn
    from gramdsl.interface.table import Table

__all__ = [
    "Batch",
    "Curve",
    "Data",
    "Draws",
    "InputError",
    "Model",
    "Run",
    "Scores",
    "Spec",
    "Table",
    "learn",
    "resume",
]

_MODULES = {  # of the names that are not in `interface.<name>`
    "Batch": "interface.batch_result",
    "InputError": "errors",
    "learn": "interface.spec",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        """Import the public object `name` on first use, so that commands and plugins start quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'gramdsl' has no attribute {name!r}")
        module_name = _MODULES.get(name, f"interface.{name.lower()}")
        return getattr(importlib.import_module(f"gramdsl.{module_name}"), name)
