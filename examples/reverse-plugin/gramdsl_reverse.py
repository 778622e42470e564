from gramdsl.api import PrimitiveSet, Str, hookimpl

mirrors = PrimitiveSet("mirrors", "Reading strings backwards.")


@mirrors.primitive
def reverse(string: Str) -> Str:
    """The same symbols, last first."""
    return string[::-1]


@hookimpl
def register_primitives() -> list[PrimitiveSet]:
    return [mirrors]
