"""The spec of `learn`: the shipped spec, extended with the families of plugins."""

import contextlib
from dataclasses import replace

from gramdsl.compiler.spec import CheckedSpec, check_spec, get_shipped_spec_path
from gramdsl.errors import InputError, Source
from gramdsl.extension.models import Family
from gramdsl.extension.registry import Registry
from gramdsl.fitting.budget import FALLBACK_VALIDATION_SECONDS, Budget

LEARN = "learn"


def add_plugin_families(spec: CheckedSpec, registry: Registry, family_name: str | None = None) -> CheckedSpec:
    """Return `spec`, with a model of each plugin's family if it is the shipped spec `learn`.

    A family joins if its default options make a model of sequences that can be compared with the others. If
    `family_name` is a plugin's, that family is the only one, and need only have defaults for its options.
    """
    source = spec.sources[0]
    shipped_names = {family.name for family in spec.models.values()}
    if source.name != str(get_shipped_spec_path(LEARN)) or family_name in shipped_names:
        return spec
    if family_name:
        return _create_single_family_spec(family_name, registry)
    for family in registry.get_items(Family):
        if family.name not in shipped_names:
            text = f"{spec.sources[0].text}{_format_model_statement(family.name)}"
            with contextlib.suppress(InputError):  # it has a required option, reads rows or is not normalised
                spec = check_spec(Source(source.name, text), registry)
    return spec


def allow_fallback_validation(budget: Budget) -> Budget:
    """Return `budget` with extra time for fallback cross-validation, unless the user has set a limit."""
    return budget if budget.has_limit else replace(budget, fallback_seconds=FALLBACK_VALIDATION_SECONDS)


def _create_single_family_spec(family_name: str, registry: Registry) -> CheckedSpec:
    """Return a spec whose only model is the family `family_name` with its default options."""
    registry.find(Family, family_name)
    try:
        return check_spec(Source(f"the spec of {LEARN}", _format_model_statement(family_name)), registry)
    except InputError as error:
        message = t"the family `{family_name}` cannot be fitted with its default options: {error.message}"
        raise InputError(
            message, hint=f"write a spec with `model m = {family_name}(...)`, and run that"
        ) from None


def _format_model_statement(family_name: str) -> str:
    return f"model {family_name} = {family_name}\n"
