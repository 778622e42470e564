"""This module lets a built-in item be registered without importing it."""

import importlib
from typing import Any, NamedTuple


class LazyItem(NamedTuple):
    """A lazy item stands for the item called `name` until the registry is asked for it."""

    name: str
    qualified_name: str  # the item's module and attribute, joined by a dot


def resolve_item(item: Any) -> Any:
    """Import and return the object that `item` stands for if it is a `LazyItem`, or else return `item`."""
    if not isinstance(item, LazyItem):
        return item
    module_name, _, attribute = item.qualified_name.rpartition(".")
    return getattr(importlib.import_module(module_name), attribute)
