"""Plain-Python views of structs that native code owns. Their kernel methods run as Python."""

import ctypes
import functools
import typing
from typing import Any

import numpy as np

from gramdsl.native.fingerprint import get_kernel_methods
from gramdsl.native.structs import Array, cache_result, get_scalar_dtype, get_type_annotations


@cache_result
def create_view_class(hint: Any) -> Any:
    """Return a ctypes class for a struct of numbers and arrays. Its fields read as Python integers."""
    if (scalar := get_scalar_dtype(hint)) is not None:
        return np.ctypeslib.as_ctypes_type(scalar)
    fields = []
    members: dict[str, Any] = dict(get_kernel_methods(hint))
    for name, field in get_type_annotations(hint).items():
        if typing.get_origin(field) is Array:
            fields.append((f"_{name}", ctypes.c_int64 * 2))
            members[name] = _create_array_property(f"_{name}", create_view_class(typing.get_args(field)[0]))
        else:
            fields.append((name, create_view_class(field)))
    return type(hint.__name__, (ctypes.Structure,), members | {"_fields_": fields})


def _create_array_property(field_name: str, item_type: Any) -> Any:
    """Return a property that reads the address and length in `field_name` as a ctypes array."""

    def get_array(view: Any) -> Any:
        address, length = getattr(view, field_name)
        return (item_type * length).from_address(address)

    return functools.cached_property(get_array)
