"""This module lets a family, likelihood, prior, sampler, reader or step declare its options."""

import dataclasses
from typing import Any, ClassVar


class Options:
    """This is the base class of the frozen dataclasses that a spec builds with `name(option: value, ...)`.

    Raise `ValueError` in `__post_init__` to reject a combination of options.
    """

    name: ClassVar[str]


def option(
    default: Any = dataclasses.MISSING,
    *,
    help: str,
    least: Any = None,
    most: Any = None,
    default_text: str | None = None,
) -> Any:
    """Return a dataclass field with one line of `help`, and the inclusive bounds `least` and `most`.

    `default_text` is the default in the syntax of a spec, for one that names other plugins. The registry
    resolves it, and `default` then applies only to an instance that Python code creates directly.
    """
    metadata = {"help": help, "least": least, "most": most, "default_text": default_text}
    return dataclasses.field(default=default, metadata=metadata)
