"""Compile a kernel to an object file with one exported function."""

from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from gramdsl.native import structs
from gramdsl.native.backend import lanes  # noqa: F401  (it registers its operations)
from gramdsl.native.backend.compile_errors import create_compile_error
from gramdsl.native.backend.exceptions import emit_exception_count, return_exception_codes
from gramdsl.native.backend.intrinsics import NATIVE_FUNCTION, pack_word, unpack_word
from gramdsl.native.backend.registration import JIT_OPTIONS, register_definition
from gramdsl.native.backend.types import WORD, get_numba_type
from gramdsl.native.cache import ENTRY_SYMBOL, EXCEPTION_COUNTS_SYMBOL, ObjectCode, create_target_machine
from gramdsl.native.fingerprint import find_dependencies
from gramdsl.native.intrinsics import FAILED

# Every process has these symbols. Any other undefined symbol may belong to Numba's runtime.
C_LIBRARY_SYMBOLS = {"cos", "exp", "log", "log1p", "pow", "sin", "sqrt"}


def compile_entry(function: FunctionType) -> ObjectCode:
    """Compile `function` with all that it uses, or raise `CompileError`."""
    dependencies = find_dependencies(function)
    for definition in dependencies:
        register_definition(definition)
    return_type = get_numba_type(structs.get_type_annotations(function)["return"])
    signature = return_type(*map(get_numba_type, structs.get_parameter_types(function)))
    try:
        with global_compiler_lock, return_exception_codes():
            compiled = numba.njit(**JIT_OPTIONS)(function).get_compile_result(signature)
    except Exception as error:  # Numba rejects code with exceptions of many classes
        raise create_compile_error(error, dependencies) from error
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    module.link_in(llvm.parse_assembly(str(_create_entry_wrapper(compiled))))
    _strip_internal_symbols(module)
    symbols = (*module.functions, *module.global_variables)
    undefined_names = {symbol.name for symbol in symbols if symbol.is_declaration}
    needs_numba_runtime = any(not name.startswith("llvm.") for name in undefined_names - C_LIBRARY_SYMBOLS)
    content = create_target_machine().emit_object(module)
    return ObjectCode(content, needs_numba_runtime, is_relocatable=not compiled.library.has_dynamic_globals)


def initialize_numba_runtime() -> None:
    """Make Numba's own run-time functions known to the linker."""
    cpu_target.target_context.refresh()
    rtsys.initialize(cpu_target.target_context)


def _create_entry_wrapper(compiled: Any) -> Any:
    """Return a module whose function unpacks words, calls the kernel, and returns `FAILED` if it raises."""
    context, signature = compiled.target_context, compiled.signature
    function = ir.Function(context.create_module("entry"), NATIVE_FUNCTION, ENTRY_SYMBOL)
    builder = ir.IRBuilder(function.append_basic_block())
    arguments = [
        unpack_word(context, builder, *pair) for pair in zip(signature.args, function.args, strict=False)
    ]
    status, value = context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)
    emit_exception_count(builder, status)
    word = pack_word(context, builder, signature.return_type, value)
    builder.ret(builder.select(status.is_error, WORD(FAILED), word))
    return function.module


def _strip_internal_symbols(module: Any) -> None:
    """Make all but the two exported symbols internal, and optimise, so that LLVM drops unused code."""
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in (ENTRY_SYMBOL, EXCEPTION_COUNTS_SYMBOL):
            symbol.linkage = llvm.Linkage.internal
    builder = llvm.create_pass_builder(
        create_target_machine(), llvm.create_pipeline_tuning_options(speed_level=2)
    )
    builder.getModulePassManager().run(module, builder)
