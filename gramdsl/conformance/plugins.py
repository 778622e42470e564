"""This module checks every item that a plugin registers."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

from gramdsl.conformance.common import assert_true
from gramdsl.conformance.data import check_step
from gramdsl.conformance.families import check_family
from gramdsl.conformance.primitives import check_primitives
from gramdsl.conformance.samplers import check_sampler
from gramdsl.conformance.scoring import check_likelihood, check_prior
from gramdsl.data.contracts import Reader, Step
from gramdsl.extension.models import Family
from gramdsl.extension.program_search import Likelihood, Prior, Sampler
from gramdsl.extension.registry import KIND_NOUNS, Registry, collect_plugin_items
from gramdsl.runtime.primitives import PrimitiveSet

CHECKS: dict[type, Callable[..., object]] = {
    Prior: check_prior,
    Likelihood: check_likelihood,
    Sampler: check_sampler,
    Family: check_family,
    Step: check_step,
}


def check_plugin(plugin: object, *, skip: Collection[str] = ()) -> None:
    """Check each item of the module `plugin` with its default options, except those named in `skip`.

    The plugin need not be installed.
    """
    __tracebackhide__ = True
    items_by_kind = collect_plugin_items(plugin)
    registry = Registry({getattr(plugin, "__name__", "under test"): plugin})
    for kind, items in items_by_kind.items():
        for item in items:
            _check_unique_name(kind, item.name, registry)
            if item.name not in skip:
                _check_with_defaults(kind, item, registry)


def _check_unique_name(kind: type, name: str, registry: Registry) -> None:
    """Check that only one plugin in `registry` has an item of `kind` called `name`."""
    plugin_names = sorted(
        {registry.get_plugin_name(item) for item in registry.get_items(kind) if item.name == name}
    )
    assert_true(
        len(plugin_names) == 1, f"the {KIND_NOUNS[kind]} `{name}` is claimed by {' and '.join(plugin_names)}"
    )


def _check_with_defaults(kind: type, item: Any, registry: Registry) -> None:
    """Run the check for `kind`, if there is one, on `item` with its default options."""
    __tracebackhide__ = True
    description = f"the {KIND_NOUNS[kind]} `{item.name}`"
    hint = f'check it in a separate call, and pass skip=["{item.name}"] here'
    assert_true(kind is not Reader, f"{description} needs a file: {hint}")
    if kind is PrimitiveSet:
        check_primitives(item, registry=registry)
    elif kind in CHECKS:
        has_required_option = any(
            field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
            for field in dataclasses.fields(item)
        )
        assert_true(not has_required_option, f"{description} needs options: {hint}")
        CHECKS[kind](item(), registry=registry)
