"""This module defines the type signature that all factors of a program share."""

from dataclasses import dataclass

from gramdsl.runtime.values import STR, ValueType


@dataclass(frozen=True)
class Signature:
    """A signature holds the names and types of a factor's parameters, and its result type."""

    parameters: tuple[tuple[str, ValueType], ...]
    result: ValueType

    @property
    def has_only_strings(self) -> bool:
        """Return whether the result and every parameter have the type `Str`."""
        return self.result == STR and all(value_type == STR for _, value_type in self.parameters)
