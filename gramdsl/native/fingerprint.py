"""A hash of everything that a kernel is built from, so that the cache never returns stale code.

It follows the loaded objects and not their files. It therefore sees a constant from another module, a data
file or a notebook cell, and an edit elsewhere in the same file causes no recompilation.
"""

import dis
import functools
import hashlib
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gramdsl.native.exception_codes import get_exception_code
from gramdsl.native.structs import Record, Struct, get_type_annotations

VERSIONED_PACKAGES = {"numba", "numpy", *sys.stdlib_module_names}  # the cache key has their versions
LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
LOAD_ATTR = dis.opmap["LOAD_ATTR"]


def find_dependencies(function: FunctionType) -> list[Any]:
    """Return `function` and every function and class that it uses transitively, in a fixed order."""
    dependencies: list[Any] = [function]
    for definition in dependencies:
        _, references = _hash_definition(definition)
        dependencies.extend(reference for reference in references if reference not in dependencies)
    return dependencies


def compute_fingerprint(function: FunctionType) -> str:
    """Hash `function`, its dependencies and the source of the compiler backend."""
    dependencies = find_dependencies(function)
    # References are hashed by index, which distinguishes closures that share a name.
    graph = [
        (digest, [dependencies.index(reference) for reference in references])
        for digest, references in map(_hash_definition, dependencies)
    ]
    return _hash_bytes(repr((graph, _hash_sources(Path(__file__).parent))).encode())


def compute_package_digest(module_name: str) -> str | None:
    """Hash the source files of the package that contains `module_name`, or return None if it has none."""
    package = sys.modules.get(module_name.partition(".")[0])
    paths = getattr(package, "__path__", [getattr(package, "__file__", None)])
    return " ".join(_hash_sources(Path(path), package) for path in paths if path) or None


def get_kernel_methods(owner: type) -> dict[str, FunctionType]:
    """Return the methods of the class `owner` that are kernels, by name."""
    members = {name: member for base in reversed(owner.__mro__) for name, member in vars(base).items()}
    return {name: member.kernel for name, member in members.items() if hasattr(member, "kernel")}


@functools.cache
def _hash_definition(definition: Any) -> tuple[str, list[Any]]:
    """Return the hash of one function or class, and the functions and classes that it refers to."""
    leaves = list(_flatten_value(tuple(_iterate_components(definition))))
    references = [leaf for leaf in leaves if isinstance(leaf, FunctionType | type)]
    named_leaves = [leaf.__qualname__ if isinstance(leaf, FunctionType | type) else leaf for leaf in leaves]
    return _hash_bytes(repr(named_leaves).encode()), references


def _iterate_components(definition: Any) -> Iterator[Any]:
    """Yield the values that determine the machine code of one function or class."""
    yield definition.__qualname__
    if isinstance(definition, type):
        if issubclass(definition, Struct | Record):
            yield tuple(get_type_annotations(definition).items())
            yield tuple(get_kernel_methods(definition).items())
        elif issubclass(definition, BaseException):
            yield get_exception_code(definition)
        else:  # an enum or a named tuple
            yield repr(getattr(definition, "__members__", None)), getattr(definition, "_fields", None)
    elif hasattr(definition, "kernel"):
        yield from _iterate_function_components(definition.kernel)
        yield tuple(get_type_annotations(definition.kernel).values()), vars(definition.kernel).get("owner")
    else:  # compiled by other means, such as a plugin's own Numba code
        package = definition.__module__.partition(".")[0]
        if package in sys.modules and package not in {"gramdsl", *VERSIONED_PACKAGES}:
            yield from _iterate_function_components(definition)
            yield compute_package_digest(package)


def _iterate_function_components(function: FunctionType) -> Iterator[Any]:
    """Yield the code, default arguments, closure values and referenced globals of `function`."""
    yield function.__code__, function.__defaults__
    yield tuple(cell.cell_contents for cell in function.__closure__ or ())
    yield from _iterate_referenced_globals(function.__code__, function.__globals__)


def _iterate_referenced_globals(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """Yield the value of each global that `code` reads, following attribute access on modules."""
    value = None
    for opcode, name in iterate_name_loads(code):
        if opcode == LOAD_GLOBAL:
            value = namespace.get(name)
        elif isinstance(value, ModuleType):
            value = getattr(value, name, None)
        else:
            continue
        yield value.__name__ if isinstance(value, ModuleType) else value
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_referenced_globals(constant, namespace)


def iterate_name_loads(code: CodeType) -> Iterator[tuple[int, str]]:
    """Yield the opcode and the name of each `LOAD_GLOBAL` and `LOAD_ATTR` instruction of `code`.

    `dis.get_instructions` gives the same, but takes a tenth of a second over the interpreter's kernels.
    """
    high_bits = 0
    for opcode, low_bits in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if opcode in (LOAD_GLOBAL, LOAD_ATTR):
            yield opcode, code.co_names[(high_bits | low_bits) >> 1]  # the lowest bit is a flag
        high_bits = (high_bits | low_bits) << 8 if opcode == dis.EXTENDED_ARG else 0


def _flatten_value(value: Any) -> Iterator[Any]:
    """Flatten `value` to functions, classes and objects whose `repr` is the same in every process."""
    if isinstance(value, CodeType):
        yield from _flatten_value((value.co_code, value.co_consts, value.co_names, value.co_exceptiontable))
    elif isinstance(value, tuple | list):
        yield len(value)
        for item in value:
            yield from _flatten_value(item)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, np.ndarray):
        yield str(value.dtype), value.shape, _hash_bytes(value.tobytes())
    elif origin := typing.get_origin(value):
        yield from _flatten_value((origin, typing.get_args(value)))
    elif isinstance(value, FunctionType | type):
        yield value
    else:  # Numba's decorators wrap a function in an object
        yield getattr(value, "__wrapped__", value)


@functools.cache
def _hash_sources(path: Path, loaded_package: object = None) -> str:
    """Hash the Python files at `path`. `loaded_package` is a cache key, so that a reload reads them again."""
    source_files = [path] if path.is_file() else sorted(path.rglob("*.py"))
    return _hash_bytes(b"\0".join(source_file.read_bytes() for source_file in source_files))


def _hash_bytes(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()
