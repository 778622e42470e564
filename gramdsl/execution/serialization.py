"""JSON with NumPy arrays in it, as the bytes of one `.npz` file. Nothing is pickled."""

import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

TREE_FILE_NAME = "tree.json"
ARRAY_KEY = "$array"


def pack_archive(value: Any) -> bytes:
    """Return a zip archive with the JSON tree of `value`, and a `.npy` member for each array in it."""
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def encode_value(item: object) -> Any:
        if isinstance(item, np.ndarray):
            return {ARRAY_KEY: arrays.setdefault(id(item), (f"{len(arrays)}.npy", item))[0]}
        if isinstance(item, np.generic):
            return item.item()
        raise TypeError(f"a {type(item).__name__} is neither a JSON value nor an array")

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(TREE_FILE_NAME, json.dumps(value, default=encode_value, separators=(",", ":")))
        for name, array in arrays.values():
            content = io.BytesIO()
            np.save(content, array, allow_pickle=False)
            archive.writestr(name, content.getvalue())
    return buffer.getvalue()


def unpack_archive(packed: bytes) -> Any:
    """Return the value in the archive `packed`. Raise `ValueError` if it is corrupt."""

    def decode_object(item: dict[str, Any]) -> Any:
        if item.keys() != {ARRAY_KEY}:
            return item
        return np.load(io.BytesIO(archive.read(item[ARRAY_KEY])), allow_pickle=False)

    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return json.loads(archive.read(TREE_FILE_NAME), object_hook=decode_object)
    except (EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(error) from None
