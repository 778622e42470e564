"""This module finds the plugins that a spec's models depend on."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, cast

from gramdsl.compiler.hypotheses import Hypotheses
from gramdsl.extension.models import Family
from gramdsl.extension.registry import Registry
from gramdsl.options import Options


def find_required_plugins(families: Iterable[Family], registry: Registry) -> frozenset[str]:
    """Return the names of the plugins that provide `families` or anything that their options refer to."""
    plugin_names = (registry.get_plugin_name(item) for item in _iterate_dependencies(list(families)))
    return frozenset(name for name in plugin_names if name)


def _iterate_dependencies(value: object) -> Iterator[object]:
    """Yield the option classes and primitive sets that the option `value` refers to, recursively."""
    if isinstance(value, Hypotheses):
        yield from value.vocabulary.sets.values()
    elif isinstance(value, Options):
        yield type(value)
        for field in dataclasses.fields(cast(Any, value)):
            yield from _iterate_dependencies(getattr(value, field.name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_dependencies(item)
