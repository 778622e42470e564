"""The on-disk cache of machine code. A hit needs only llvmlite, which imports far faster than Numba."""

import contextlib
import ctypes
import functools
import hashlib
import importlib
import os
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

from gramdsl.cache_directory import get_cache_directory
from gramdsl.errors import InputError, Span
from gramdsl.logs import LOG
from gramdsl.native.exception_codes import EXCEPTION_TYPES
from gramdsl.native.fingerprint import compute_fingerprint
from gramdsl.native.intrinsics import ARGUMENT_WORD_COUNT

CHECK_BOUNDS = bool(os.environ.get("GRAMDSL_CHECK_BOUNDS"))
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * ARGUMENT_WORD_COUNT)
ENTRY_SYMBOL = "entry"
EXCEPTION_COUNTS_SYMBOL = "exception_counts"
CHECKSUM_SIZE = hashlib.sha256().digest_size

_loaded_functions: dict[FunctionType, NativeFunction] = {}
_load_lock = threading.RLock()


class CompileError(InputError):
    """Numba cannot compile a kernel. `span` is the line in the plugin, if Numba named one."""

    def __init__(self, cause: str, span: Span | None = None) -> None:
        super().__init__("Numba cannot compile this kernel", span, cause)
        self.cause = cause


@dataclass(frozen=True)
class NativeFunction:
    """A compiled entry that is linked into this process."""

    address: int
    call: Callable[..., int]
    engine: Any  # owns the memory that `address` points to

    def count_exceptions(self) -> Counter[str]:
        """Return how often the entry has raised each type of exception in this process."""
        counts_address = self.engine.get_global_value_address(EXCEPTION_COUNTS_SYMBOL)
        counts = (ctypes.c_int64 * len(EXCEPTION_TYPES)).from_address(counts_address)
        return Counter(
            {
                exception_type.__name__: count
                for exception_type, count in zip(EXCEPTION_TYPES, counts, strict=True)
                if count
            }
        )


@dataclass(frozen=True)
class ObjectCode:
    """An object file that exports `ENTRY_SYMBOL` and `EXCEPTION_COUNTS_SYMBOL`."""

    content: bytes
    needs_numba_runtime: bool
    is_relocatable: bool = True  # false if it contains an address that is valid only in this process


def load_function(function: FunctionType) -> NativeFunction:
    """Return the machine code of `function`, and compile it first if the cache lacks it."""
    with _load_lock:
        if function not in _loaded_functions:
            file_name = f"{function.__name__}-{compute_fingerprint(function)}"
            path = get_cache_directory() / _compute_platform_key() / file_name
            object_code = _read_object_code(path) or _compile_and_store(function, path)
            _loaded_functions[function] = _link_object_code(object_code)
        return _loaded_functions[function]


def create_target_machine() -> Any:
    """Return an LLVM target machine that uses every feature of this processor."""
    llvm = _import_llvm()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )


@functools.cache
def _import_llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@functools.cache
def _compute_platform_key() -> str:
    """Hash the processor and the tool versions, which must match for machine code to be reused."""
    llvm = _import_llvm()
    host = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    tools = sys.version_info[:2], *map(version, ["numba", "llvmlite", "numpy"]), CHECK_BOUNDS
    return hashlib.blake2b(repr((host, tools)).encode(), digest_size=8).hexdigest()


def _read_object_code(path: Path) -> ObjectCode | None:
    """Return the cached object code at `path`, or None if the file is missing or corrupt."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, body = content[:CHECKSUM_SIZE], content[CHECKSUM_SIZE:]
    if hashlib.sha256(body).digest() != checksum:  # LLVM would abort the process on a corrupt file
        return None
    return ObjectCode(body[1:], needs_numba_runtime=bool(body[0]))


def _compile_and_store(function: FunctionType, path: Path) -> ObjectCode:
    """Compile `function`, and write its object code to `path` if other processes can use it."""
    _log_compilation_once()
    from gramdsl.native.backend.build import compile_entry

    object_code = compile_entry(function)
    if object_code.is_relocatable:
        body = bytes([object_code.needs_numba_runtime]) + object_code.content
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(hashlib.sha256(body).digest() + body)
            Path(file.name).replace(path)
    return object_code


@functools.cache
def _log_compilation_once() -> None:
    LOG.info(
        "Compiling for this machine. It takes about a minute, and is cached in %s until the code changes.",
        get_cache_directory(),
    )


def _link_object_code(object_code: ObjectCode) -> NativeFunction:
    llvm = _import_llvm()
    if object_code.needs_numba_runtime:
        importlib.import_module("gramdsl.native.backend.build").initialize_numba_runtime()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), create_target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code.content))
    engine.finalize_object()
    address = engine.get_function_address(ENTRY_SYMBOL)
    return NativeFunction(address, SIGNATURE(address), engine)
