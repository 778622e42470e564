"""This module collects the primitives and value types that a file imports with `use`."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gramdsl.compiler.expressions import Operator
from gramdsl.errors import InputError, Span, suggest_name
from gramdsl.extension.registry import Registry
from gramdsl.runtime.integer_collections import IntSet, List
from gramdsl.runtime.primitives import Primitive, PrimitiveSet
from gramdsl.runtime.records import ROW
from gramdsl.runtime.string_set import Set
from gramdsl.runtime.values import CORE_TYPES, ValueType, resolve_value_type
from gramdsl.syntax import tree

STANDARD_TYPES = (*CORE_TYPES, *map(resolve_value_type, (List, IntSet, Set)))


class _TypeOrigin(NamedTuple):
    """A type origin is a primitive whose signature has that type, and a description of its set."""

    primitive: Primitive
    set_description: str


@dataclass
class Vocabulary:
    """A vocabulary holds the primitive sets, operators and types that one file can use, by name."""

    registry: Registry
    sets: dict[str, PrimitiveSet] = field(default_factory=dict)
    operators: dict[str, Operator] = field(default_factory=dict)
    types: dict[str, ValueType] = field(
        default_factory=lambda: {value_type.name: value_type for value_type in CORE_TYPES}
    )
    has_type_conflict: bool = False  # if so, type errors in the file's rules would be misleading
    _operator_origins: dict[str, str] = field(default_factory=dict)
    _type_origins: dict[str, _TypeOrigin] = field(default_factory=dict)

    def add_primitive_set(self, name: tree.Name) -> None:
        """Add the operators of the set called `name`, and their types. A name conflict is an error."""
        primitive_set = self.sets[name.text] = self.registry.find(PrimitiveSet, name.text, name.span)
        description = f"`{name.text}` (plugin {self.registry.get_plugin_name(primitive_set)})"
        for member in primitive_set.members:
            if isinstance(member, Primitive):
                for value_type in (*member.parameters, member.result):
                    self._add_type(value_type, _TypeOrigin(member, description), name.span)
            previous_description = self._operator_origins.setdefault(member.name, description)
            if self.operators.setdefault(member.name, member) != member:
                message = f"`{member.name}` is defined by both {previous_description} and {description}"
                raise InputError(message, name.span, "use only one")

    def _add_type(self, value_type: ValueType, origin: _TypeOrigin, use_span: Span) -> None:
        """Add `value_type`, or raise `InputError` if a different type already has its name."""
        name = value_type.name
        previous_origin = self._type_origins.setdefault(name, origin)
        previous_type = self.types.setdefault(name, value_type)
        if previous_type == value_type:
            return
        self.has_type_conflict = True
        if previous_type not in STANDARD_TYPES and value_type not in STANDARD_TYPES:
            descriptions = f"{previous_origin.set_description} and {origin.set_description}"
            hint = "use only one of the sets, or rename one of the types"
            raise InputError(f"the type `{name}` is defined by both {descriptions}", use_span, hint)
        primitive, description = previous_origin if value_type in STANDARD_TYPES else origin
        raise InputError(
            f"the primitive `{primitive.name}` of {description} has a type `{name}` "
            "that is not the standard type of that name",
            primitive.definition_span or use_span,
            "use the standard type, from gramdsl.api, or rename the plugin's type",
        )

    def resolve_type(self, name: tree.Name, hint: str = "") -> ValueType:
        """Return the type called `name`, or raise `InputError` with `hint` or else a suggestion."""
        types = {ROW.name: ROW} | self.types  # a plugin's type may shadow `Row`
        if name.text not in types:
            raise InputError(f"unknown type `{name.text}`", name.span, hint or suggest_name(name.text, types))
        return types[name.text]

    def index_registered_primitives(self) -> dict[str, str]:
        """Map the name of every registered primitive, imported or not, to the name of a set that has it."""
        return {
            member.name: primitive_set.name
            for primitive_set in self.registry.get_items(PrimitiveSet)
            for member in primitive_set.members
        }
